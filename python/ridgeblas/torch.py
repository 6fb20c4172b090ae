"""Faster inference for PyTorch models on the CPU."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from . import _torch_operator as operator
from . import _weights
from ._frameworks import name_of

__all__ = ["Linear", "QuantizedLinear", "convert"]


class Linear(nn.Module):
    """A linear layer on the parameters that it had. A Conv1D's weights stay transposed."""

    def __init__(
        self, weight: nn.Parameter, bias: nn.Parameter | None, is_transposed: bool
    ) -> None:
        super().__init__()
        self.is_transposed = is_transposed
        self.weight = weight
        self.register_parameter("bias", bias)
        self.out_features, self.in_features = self.lines().shape

    def forward(self, input: Tensor) -> Tensor:
        return operator.linear(input, self.lines(), None, self.bias, self.in_features, 0)

    def lines(self) -> Tensor:
        """The weights, with a row for each output."""
        return self.weight.t() if self.is_transposed else self.weight

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}"


class QuantizedLinear(nn.Module):
    """A linear layer with rounded weights: its buffers `codes`, and for integers `scales`."""

    codes: Tensor
    scales: Tensor | None

    def __init__(
        self, weight: Tensor, bias: nn.Parameter | None, format: str, group: int | None
    ) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        self.format, self.weight_dtype = format, weight.dtype
        if format == "bfloat16":
            self.group, scales = max(self.in_features, 1), None
            codes = torch.empty(weight.shape, dtype=torch.bfloat16).copy_(weight)
        else:
            rounded = _weights.quantize(weight.detach().t(), format, group=group)
            self.group, lines, factors = rounded._held[2:5]
            codes = torch.from_numpy(lines.view("int8" if format == "int8" else "uint8"))
            scales = torch.from_numpy(factors.view("int16")).view(torch.bfloat16)
        self.register_buffer("codes", codes)
        self.register_buffer("scales", scales)
        self.register_parameter("bias", bias)
        self._widened: tuple[Any, Tensor] | None = None
        operator.packed(codes, scales, self.in_features, self.group)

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
        state = [operator.identity(each) for each in self.buffers()]
        if self._widened is None or self._widened[0] != state:
            self._widened = state, self._widen()
        return self._widened[1]

    def _widen(self) -> Tensor:
        if self.scales is None:
            return self.codes.to(self.weight_dtype, copy=True)
        codes = self.codes.view(torch.int8)
        if self.format == "int4":
            codes = torch.stack([codes << 4 >> 4, codes >> 4], -1).flatten(1)
        scales = self.scales.float().repeat_interleave(self.group, 1)
        return (codes[:, : self.in_features] * scales[:, : self.in_features]).to(self.weight_dtype)

    def _forget(self) -> None:
        operator.forget(self.codes)
        self._widened = None

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "weight":
            raise AttributeError(
                "a QuantizedLinear's weight cannot be replaced; tie or resize it before converting"
            )
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_widened": None}

    def _load_from_state_dict(self, *arguments: Any, **keywords: Any) -> None:
        self._forget()
        super()._load_from_state_dict(*arguments, **keywords)

    def _apply(self, change: Callable[[Tensor], Tensor], *arguments: Any, **keywords: Any) -> Any:
        """A cast of the model is one of `weight`, and must not round the buffers again."""
        self._forget()
        before = dict(self.named_buffers())
        super()._apply(change, *arguments, **keywords)
        for name, now in self.named_buffers():
            if now.dtype != before[name].dtype:
                self._buffers[name] = before[name].to(now.device)
        self.weight_dtype = change(torch.empty(0, dtype=self.weight_dtype)).dtype
        return self

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}, weights={self.format}, group={self.group}"


def _is_conv1d(kind: type) -> bool:
    return (kind.__module__, kind.__name__) == ("transformers.pytorch_utils", "Conv1D")


def _obstacle(layer: Any, parent: nn.Module | None) -> str | None:
    """Why replacing the layer could change what the model does, or would gain nothing."""
    if isinstance(parent, nn.MultiheadAttention | nn.TransformerEncoderLayer):
        return f"{type(parent).__name__} reads its weights instead of calling it"
    if isinstance(layer, QuantizedLinear):
        return f"it is {layer.format} already"
    if type(layer) not in (nn.Linear, Linear) and not _is_conv1d(type(layer)):
        return f"it is a {type(layer).__name__}, which may compute something else"
    if layer._forward_hooks or layer._forward_pre_hooks or "forward" in vars(layer):
        return "it has hooks, or a forward of its own"
    if layer._buffers or layer._modules or layer._parameters.keys() - {"weight", "bias"}:
        return "it holds more than a weight and a bias"
    for tensor in (layer.weight, layer.bias):
        if tensor is None:
            continue
        if type(tensor) is not nn.Parameter or tensor.layout != torch.strided:
            return "its weights are not plain parameters"
        if not tensor.is_cpu or tensor.dtype not in operator.TYPES:
            return f"it is {tensor.dtype} on {tensor.device}"
    return None


def _replacement(layer: Any, weights: str | None, group: int | None) -> nn.Module:
    is_transposed = layer.is_transposed if type(layer) is Linear else _is_conv1d(type(layer))
    made: Any = Linear(layer.weight, layer.bias, is_transposed)
    if weights is not None:
        made = QuantizedLinear(made.lines(), layer.bias, weights, group)
    # Such as Conv1D's nf, and the marks that libraries leave on a layer.
    vars(made).update(
        {name: value for name, value in vars(layer).items() if name not in vars(made)}
    )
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
        weights = name_of(weights) if isinstance(weights, torch.dtype) else weights
        weights = _weights.choice("convert: weights", weights, ("int4", "int8", "bfloat16"))
    # With any other size, a checkpoint's shapes would not tell its groups apart from another's.
    if group is not None and (not isinstance(group, int) or group < 32 or group.bit_count() != 1):
        raise ValueError(f"convert: group is {group!r}; expected a power of two from 32, or None")

    paths: dict[nn.Module, list[str]] = {}
    left: dict[str, list[str]] = {}
    for path, layer in model.named_modules(remove_duplicate=False):
        if isinstance(layer, nn.Linear | Linear | QuantizedLinear) or any(
            map(_is_conv1d, type(layer).__mro__)
        ):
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
