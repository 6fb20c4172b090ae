"""Refuses whatever means more than the numbers in its memory, which are all that the library sees:
masks, units, other arithmetic, derivatives and traces."""

import array
import functools
import inspect
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

_MOST_AXES = 8
_NUMBERS = frozenset({bool, int, float, complex, *(np.dtype(code).type for code in "ilfdFD")})
_FLAT = (str, bytes, bytearray, memoryview, range, array.array)
_ARITHMETIC = (
    "__array_ufunc__",
    "__array_function__",
    "__torch_dispatch__",
    "__torch_function__",
    "__neg__",
    *(
        f"__{form}{name}__"
        for name in ("add", "sub", "mul", "matmul", "truediv")
        for form in ("", "r", "i")
    ),
)


def framework(name: str, class_name: str, value: Any) -> Any:
    """The module, if value is of that class in it. Whoever has such a value has imported it."""
    module = sys.modules.get(name)
    return module if isinstance(value, getattr(module, class_name, ())) else None


def expect_plain(value: Any, depth: int = 0) -> None:
    """For an operand, a factor or an output, and whatever it holds."""
    if torch := framework("torch", "Tensor", value):
        _expect_plain_tensor(torch, value)
    elif isinstance(value, np.ndarray | np.generic):
        _expect_plain_numpy(value)
    elif cupy := framework("cupy", "ndarray", value):
        _expect_arithmetic_of(cupy.ndarray, value, "view(cupy.ndarray)")
    elif isinstance(value, int | float | complex):
        base = next(each for each in (int, float, complex) if isinstance(value, each))
        _expect_arithmetic_of(base, value, f"value as a {base.__name__}")
    elif depth <= _MOST_AXES:  # Any deeper is refused for its axes, and a list may hold itself.
        if type(value) not in (list, tuple):
            _expect_no_units(value)
        for part in _parts(value):
            expect_plain(part, depth + 1)


def _parts(value: Any) -> Sequence[Any]:
    """What numpy.asarray would strip without a word."""
    if isinstance(value, Sequence) and not isinstance(value, _FLAT):
        return () if _NUMBERS.issuperset(map(type, value)) else value
    is_wrapper = hasattr(type(value), "__array_ufunc__") and hasattr(type(value), "data")
    return (value.data,) if is_wrapper else ()  # As xarray's are.


def _expect_no_units(value: Any) -> None:
    """Every array of another library has its own operators, so here they alone tell nothing."""
    kind = type(value)
    if hasattr(kind, "__torch_function__"):
        raise TypeError(f"{kind.__name__} only stands in for a tensor")
    if not any(hasattr(kind, name) for name in ("__array_ufunc__", "__add__", "__mul__")):
        return
    for holder in (value, getattr(value, "dtype", None)):
        for name in ("units", "unit"):
            # Statically, or a table's column of that name would count.
            if inspect.getattr_static(holder, name, None) is not None:
                raise TypeError(
                    f"{kind.__name__} has units, which its arithmetic obeys and ours would "
                    "ignore; pass its magnitude"
                )


def _expect_plain_numpy(value: Any) -> None:
    if framework("numpy.ma", "MaskedArray", value):
        raise TypeError("it is a masked array, and the mask would be ignored; pass its filled()")
    if value.dtype.kind in "mM":
        raise TypeError(f"it has dtype {value.dtype}, whose units would be ignored")
    if isinstance(value, np.generic):
        base = value.dtype.type
    else:  # A matrix only spells the same product in another way.
        base = np.matrix if isinstance(value, np.matrix) else np.ndarray
    _expect_arithmetic_of(base, value, "values, by numpy.asarray")


def _expect_arithmetic_of(base: type, value: Any, remedy: str) -> None:
    kind: type = type(value)
    if kind is not base and (method := _redefined(kind, base)):
        raise TypeError(
            f"{kind.__name__} redefines arithmetic ({method}), as arrays with units or masks do, "
            f"and that would be ignored; pass its {remedy}"
        )


@functools.lru_cache(maxsize=256)
def _redefined(kind: type, base: type) -> str | None:
    for name in _ARITHMETIC:
        owner = next((each for each in kind.__mro__ if name in vars(each)), base)
        # That is how Parameter and its like ask for a plain tensor's behaviour.
        is_disabled = getattr(vars(owner).get(name), "__name__", "").startswith("_disabled_torch")
        if owner not in base.__mro__ and not is_disabled:
            return name
    return None


def _expect_plain_tensor(torch: Any, tensor: Any) -> None:
    if _is_traced(torch):
        raise ValueError(
            "PyTorch is tracing, and would not record this call; make it a torch.library.custom_op"
        )
    _expect_arithmetic_of(torch.Tensor, tensor, "values as a plain tensor")
    if _is_transformed(torch, tensor):
        raise ValueError("it is under a torch.func transform, which would not see this call")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError("it requires grad, and none is recorded; detach it or use no_grad()")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError("it is sparse, nested or otherwise not strided")
    if tensor.is_meta:
        raise ValueError("it is on the meta device, and has no values")
    forward = torch.autograd.forward_ad
    if forward._current_level >= 0 and forward.unpack_dual(tensor).tangent is not None:
        raise ValueError("it has a forward-mode tangent, which would be lost; detach it")
    _expect_storage(tensor)


def _expect_storage(tensor: Any) -> None:
    """Sharded training shrinks a storage under its views, and DLPack still gives an address."""
    span = tensor.numel()
    if span and not tensor.is_contiguous():
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        span = 1 + sum((size - 1) * step for size, step in steps)
    needed = (tensor.storage_offset() + span) * tensor.element_size()
    if span and tensor.untyped_storage().nbytes() < needed:
        raise ValueError("it has no memory for its elements: its storage was freed or shrunk")


def _is_transformed(torch: Any, tensor: Any) -> bool:
    is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor
    if is_wrapped(tensor):
        return True
    # Some transforms claim every new tensor, and so would claim the result.
    return bool(torch._C._are_functorch_transforms_active() and is_wrapped(tensor.new_empty(0)))


def _is_traced(torch: Any) -> bool:
    """Modes that only watch, such as a counter of flops, do no harm. Tracers' modes have a key."""
    native = torch._C
    if torch.jit.is_tracing():
        return True
    if native._dispatch_tls_is_dispatch_key_included(native.DispatchKey.PreDispatch):
        if torch._ops._len_torch_dispatch_stack_pre_dispatch():
            return True
    modes = native._len_torch_dispatch_stack()
    return modes > 0 and any(
        hasattr(native._get_dispatch_stack_at(index), "_mode_key") for index in range(modes)
    )
