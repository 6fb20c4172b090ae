"""Faster inference for PyTorch models on the CPU."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from . import _torch_operator as operator
from . import _weights

__all__ = ["Linear", "QuantizedLinear", "convert"]


class Linear(nn.Module):
    """A linear layer with floating weights. A Conv1D's are stored transposed, as it had them."""

    def __init__(
        self, weight: nn.Parameter, bias: nn.Parameter | None, is_transposed: bool
    ) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.t().shape if is_transposed else weight.shape
        self.is_transposed = is_transposed
        self.weight = weight
        self.register_parameter("bias", bias)

    def forward(self, input: Tensor) -> Tensor:
        return operator.linear(input, self._lines(), None, self.bias, self.in_features, 0)

    def _lines(self) -> Tensor:
        return self.weight.t() if self.is_transposed else self.weight

    def _prepack(self) -> None:
        operator.packed(self._lines(), None, self.in_features, 0)

    def _load_from_state_dict(self, *arguments: Any, **keywords: Any) -> None:
        operator.forget(self.weight)
        super()._load_from_state_dict(*arguments, **keywords)

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}, weights={self.weight.dtype}"


class QuantizedLinear(nn.Module):
    """A linear layer with int8 or int4 weights, which are its buffers `codes` and `scales`."""

    codes: Tensor
    scales: Tensor

    def __init__(
        self, weight: Tensor, bias: nn.Parameter | None, format: str, group: int | None
    ) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        rounded = _weights.quantize(weight.detach().t(), format, group=group)
        self.group, self.weight_dtype = rounded.group, weight.dtype
        codes, scales = (
            each.view("uint8" if each.itemsize == 1 else "int16") for each in rounded._held[3:5]
        )
        self.register_buffer(
            "codes", torch.from_numpy(codes).view(torch.int8 if format == "int8" else torch.uint8)
        )
        self.register_buffer("scales", torch.from_numpy(scales).view(torch.bfloat16))
        self.register_parameter("bias", bias)
        self._widened: tuple[Any, Tensor] | None = None

    def forward(self, input: Tensor) -> Tensor:
        # As attributes, these would each take a microsecond to find.
        codes, scales = self._buffers["codes"], self._buffers["scales"]
        return operator.linear(input, codes, scales, self.bias, self.in_features, self.group)

    @property
    def weight(self) -> Tensor:
        """The values of the codes, for models that look at a layer's weight. Once asked for, they
        are kept. Writing to them changes nothing in the layer."""
        if torch.compiler.is_compiling():
            return self._widen()
        state = operator.identity(self.codes), operator.identity(self.scales)
        if self._widened is None or self._widened[0] != state:
            self._widened = state, self._widen()
        return self._widened[1]

    def _widen(self) -> Tensor:
        codes = self.codes.view(torch.int8)
        if self.codes.dtype == torch.uint8:
            codes = torch.stack([codes << 4 >> 4, codes >> 4], -1).flatten(1)
        scales = self.scales.float().repeat_interleave(self.group, 1)
        return (codes[:, : self.in_features] * scales[:, : self.in_features]).to(self.weight_dtype)

    def _prepack(self) -> None:
        operator.packed(self.codes, self.scales, self.in_features, self.group)

    def _load_from_state_dict(self, *arguments: Any, **keywords: Any) -> None:
        operator.forget(self.codes)
        self._widened = None
        super()._load_from_state_dict(*arguments, **keywords)

    def _apply(self, *arguments: Any, **keywords: Any) -> Any:
        """A cast of the model would round the scales, or take them to a type that matmul lacks."""
        scales = self.scales
        super()._apply(*arguments, **keywords)
        if self.scales.dtype != scales.dtype:
            self.weight_dtype, self._widened = self.scales.dtype, None
            self.scales = scales.to(self.scales.device)
        return self

    def extra_repr(self) -> str:
        weights = operator.FORMATS[self.codes.dtype]
        return f"{self.in_features}, {self.out_features}, weights={weights}, group={self.group}"


def _is_conv1d(kind: type) -> bool:
    return (kind.__module__, kind.__name__) == ("transformers.pytorch_utils", "Conv1D")


def _obstacle(layer: Any, parent: nn.Module | None) -> str | None:
    """Why replacing the layer could change what the model does, or would gain nothing."""
    if isinstance(parent, nn.MultiheadAttention | nn.TransformerEncoderLayer):
        return f"{type(parent).__name__} reads its weights instead of calling it"
    if type(layer) is not nn.Linear and not _is_conv1d(type(layer)):
        return f"it is a {type(layer).__name__}, which may compute something else"
    if layer._forward_hooks or layer._forward_pre_hooks or "forward" in vars(layer):
        return "it has hooks, or a forward of its own"
    for tensor in (layer.weight, layer.bias):
        if tensor is None:
            continue
        if type(tensor) is not nn.Parameter or tensor.layout != torch.strided:
            return "its weights are not plain parameters"
        if not tensor.is_cpu or tensor.dtype not in operator.TYPES:
            return f"it is {tensor.dtype} on {tensor.device}"
    return None


def _replacement(layer: Any, weights: str | None, group: int | None) -> nn.Module:
    weight, is_transposed = layer.weight, _is_conv1d(type(layer))
    if weights == "bfloat16" and weight.dtype != torch.bfloat16:
        weight = nn.Parameter(weight.detach().bfloat16(), weight.requires_grad)
    made: Linear | QuantizedLinear
    if weights is None or weights == "bfloat16":
        made = Linear(weight, layer.bias, is_transposed)
    else:
        made = QuantizedLinear(weight.t() if is_transposed else weight, layer.bias, weights, group)
    made._prepack()
    return made.train(layer.training)


def convert(
    model: nn.Module,
    weights: str | None = None,
    *,
    group: int | None = 32,
    progress: Callable[[int, int], object] | None = None,
) -> nn.Module:
    """Replaces the model's nn.Linear and transformers' Conv1D layers, in place, and returns it.

    weights is "int4", "int8", "bfloat16", or None to keep them as they are. `group` integer weights
    share a scale: a power of two from 32, or None for all that feed an output. A warning names the
    layers that are left alone. progress(done, total) is called after each layer.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"convert: model is a {type(model).__name__}; expected a torch.nn.Module")
    if weights is not None:
        weights = _weights.choice("convert: weights", weights, ("int4", "int8", "bfloat16"))
    # With any other size, a checkpoint's shapes would not tell its groups apart from another's.
    if group is not None and (not isinstance(group, int) or group < 32 or group.bit_count() != 1):
        raise ValueError(f"convert: group is {group!r}; expected a power of two from 32, or None")

    paths: dict[nn.Module, list[str]] = {}
    left: dict[str, list[str]] = {}
    for path, layer in model.named_modules(remove_duplicate=False):
        if isinstance(layer, nn.Linear) or any(map(_is_conv1d, type(layer).__mro__)):
            reason = _obstacle(
                layer, model.get_submodule(path.rpartition(".")[0]) if path else None
            )
            (left.setdefault(reason, []) if reason else paths.setdefault(layer, [])).append(path)
    if left:
        lines = (
            f"\n  {', '.join(name or 'the model' for name in names)}: {why}"
            for why, names in left.items()
        )
        warnings.warn(f"ridgeblas.torch.convert left alone{''.join(lines)}", stacklevel=2)

    total = len(paths)
    # Tensors made in inference mode would not count their changes.
    with torch.inference_mode(False), torch.no_grad():
        for done in range(1, total + 1):
            layer, names = paths.popitem()  # So that its weights are freed as we go.
            made = _replacement(layer, weights, group)
            for name in names:
                if not name:
                    model = made
                    continue
                parent, _, child = name.rpartition(".")
                setattr(model.get_submodule(parent), child, made)
            if progress is not None:
                progress(done, total)
    return model
