"""The operator ridgeblas::linear. Its arguments are plain tensors, so graphs and checkpoints never
hold the packed layout: that is a copy, made at the first call and kept while they are unchanged.

With a `group` of 0 there is no copy. That is for a model's own parameters, which people change
through `.data`, where PyTorch counts no writes."""

import weakref
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad, profiler

from . import _core, _weights

# As the library numbers them.
TYPES = {torch.float32: 0, torch.bfloat16: 1, torch.float16: 2}
FORMATS = {torch.int8: "int8", torch.uint8: "int4"}

_library = torch.library.Library("ridgeblas", "DEF")
_library.define(
    "linear(Tensor x, Tensor weight, Tensor? scales, Tensor? bias, int inputs, int group) -> Tensor"
)
_library.define("refuse_gradient(Tensor gradient, SymInt[] shape) -> Tensor")

# By the weights' address.
_packed: dict[int, tuple[Any, _weights.Prepacked]] = {}


def identity(tensor: Tensor) -> tuple[Any, ...]:
    """It changes when the tensor does. PyTorch counts no writes through `.data` or in inference
    mode, so a sample of the memory is in it too."""
    address = tensor.data_ptr()
    version = 0 if tensor.is_inference() else tensor._version
    is_dense = tensor.is_contiguous() or tensor.t().is_contiguous()
    sample = _core._sample(address, tensor.nbytes) if is_dense else 0
    return address, version, sample, tensor.dtype, tensor.shape, tensor.stride()


def quantized(codes: Tensor, scales: Tensor, inputs: int, group: int) -> _weights.Quantized:
    """Checks the tensors of a layer, and shares their memory."""
    format = FORMATS.get(codes.dtype)
    if format is None or scales.dtype not in TYPES:
        raise TypeError(
            f"linear: the codes and scales are {codes.dtype} and {scales.dtype}; "
            "expected int8 or uint8, and float32 or narrower"
        )
    group = _weights._checked_group("linear", format, group, inputs)
    length = inputs if format == "int8" else (inputs + 1) // 2
    shapes = (len(codes), length), (len(codes), _weights._groups(format, inputs, group))
    if (codes.shape, scales.shape) != shapes:
        raise ValueError(
            f"linear: the codes and scales have shapes {tuple(codes.shape)} and "
            f"{tuple(scales.shape)}; expected {shapes[0]} and {shapes[1]}"
        )
    lines = (_weights._array("linear: weight", each.detach()) for each in (codes, scales))
    return _weights.holding(format, inputs, group, *lines, None)


def _check_shape(weight: Tensor, inputs: int) -> None:
    if weight.shape[1:] != (inputs,):
        raise ValueError(
            f"linear: weight has shape {tuple(weight.shape)}; expected {inputs} columns"
        )


def packed(weight: Tensor, scales: Tensor | None, inputs: int, group: int) -> _weights.Prepacked:
    state = identity(weight), None if scales is None else identity(scales), inputs, group
    address = state[0][0]
    known = _packed.get(address)
    if known is not None and known[0] == state:
        return known[1]
    if scales is not None:
        copy = _weights.prepack(quantized(weight, scales, inputs, group))
    else:
        _check_shape(weight, inputs)
        copy = _weights.prepack(weight.detach().t())
    if known is None:
        weakref.finalize(weight.untyped_storage(), _packed.pop, address, None)
    _packed[address] = state, copy
    return copy


def forget(weight: Tensor) -> None:
    _packed.pop(weight.data_ptr(), None)


def _type_of(name: str, tensor: Tensor) -> int:
    if tensor.dtype not in TYPES:
        raise TypeError(
            f"linear: {name} has dtype {tensor.dtype}; expected float32, bfloat16 or float16"
        )
    return TYPES[tensor.dtype]


def _result(
    x: Tensor, weight: Tensor, scales: Tensor | None, bias: Tensor | None, inputs: int, group: int
) -> Tensor:
    shape = x.shape
    if not shape or shape[-1] != inputs:
        raise ValueError(f"linear: x has shape {tuple(shape)}; expected a last axis of {inputs}")
    return x.new_empty((*shape[:-1], weight.shape[0]))


def _linear(
    x: Tensor, weight: Tensor, scales: Tensor | None, bias: Tensor | None, inputs: int, group: int
) -> Tensor:
    y = _result(x, weight, scales, bias, inputs, group)
    outputs, bias_type, bias_address = y.shape[-1], 0, 0
    b: _core._Encoded
    if group or scales is not None:
        b = packed(weight, scales, inputs, group)
    else:
        _check_shape(weight, inputs)
        by_inputs = weight.stride() == (1, outputs)
        weight = weight if by_inputs else weight.contiguous()
        length, lines = (outputs, inputs) if by_inputs else (inputs, outputs)
        part = weight.data_ptr(), _type_of("weight", weight), length, lines, length
        b = _core._Encoded(part, None, None, 0, by_inputs)
    if bias is not None:
        if bias.shape != (outputs,):
            raise ValueError(f"linear: bias has shape {tuple(bias.shape)}; expected ({outputs},)")
        bias = bias.contiguous()
        bias_type, bias_address = _type_of("bias", bias), bias.data_ptr()
    x = x.contiguous()
    rows = y.numel() // max(outputs, 1)
    _core._linear(
        b,
        rows,
        _type_of("x", x),
        x.data_ptr(),
        y.data_ptr(),
        bias_type,
        bias_address,
        torch.get_num_threads(),
    )
    return y


def _refuse_gradient(gradient: Tensor, shape: list[int]) -> Tensor:
    raise RuntimeError(
        "a layer that ridgeblas.torch.convert made is for inference, and cannot be trained "
        "through; train the model first, and convert it afterwards"
    )


def _remember_shapes(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.like = [(each.shape, each.dtype) if isinstance(each, Tensor) else None for each in inputs]


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    """The refusal is an operator, so that torch.compile can trace a pass that will never run."""
    refuse = torch.ops.ridgeblas.refuse_gradient
    wanted = zip(ctx.like, ctx.needs_input_grad, strict=True)
    return tuple(refuse(gradient, like[0]).to(like[1]) if needs else None for like, needs in wanted)


_library.impl("linear", _linear, "CPU")
_library.impl("refuse_gradient", _refuse_gradient, "CPU")
torch.library.register_fake("ridgeblas::linear", _result, lib=_library)
torch.library.register_fake(
    "ridgeblas::refuse_gradient", lambda gradient, shape: gradient.new_empty(shape), lib=_library
)
torch.library.register_autograd(
    "ridgeblas::linear", _backward, setup_context=_remember_shapes, lib=_library
)
_registered = torch.ops.ridgeblas.linear.default
_PLAIN, _native = (Tensor, torch.nn.Parameter), torch._C


def _is_plain(*tensors: Tensor | None) -> bool:
    for each in tensors:
        if each is not None and not (type(each) in _PLAIN and each.is_cpu):
            return False
    return True


def linear(
    x: Tensor, weight: Tensor, scales: Tensor | None, bias: Tensor | None, inputs: int, group: int
) -> Tensor:
    """Goes round the dispatcher when that has nothing to do: it takes as long as a small layer."""
    # PyTorch would drop the tangent without a word.
    if forward_ad._current_level >= 0:
        for each in (x, weight, bias):
            if each is not None and forward_ad.unpack_dual(each).tangent is not None:
                _refuse_gradient(each, [])
    is_watched = (
        torch.compiler.is_compiling()
        or torch.is_grad_enabled()
        or not _is_plain(x, weight, scales, bias)
        or x.is_nested
        or x.is_neg()
        or _native._is_torch_function_mode_enabled()
        or _native._len_torch_dispatch_stack()
        or _native._is_tracing()
        or _native._are_functorch_transforms_active()
        or profiler._is_profiler_enabled
    )
    return (_registered if is_watched else _linear)(x, weight, scales, bias, inputs, group)


# Two pools that spin on the same cores halve each other's speed.
_core._lend_openmp("libtorch_cpu.so")
