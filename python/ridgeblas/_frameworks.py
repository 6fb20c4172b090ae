"""What the extension needs of arrays that are not NumPy's. It imports neither PyTorch nor CuPy:
whoever has one of their arrays has done that."""

import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ._plain import expect_plain, framework

# DLPack's ordinary memory, and that which CUDA or ROCm has pinned.
_DLPACK_HOST = (1, 3, 11)
# Slices of one array take a few steps, but arbitrary strides can take exponentially many.
_MOST_OVERLAP_STEPS = 1_000_000

_used_by_graphs: list[Any] = []


def hidden_from_compiler() -> Any:
    """This module's functions, such that torch.compile runs them as they are. It would otherwise
    compile each one that the extension calls, and keep the answers about PyTorch's state."""
    disable = sys.modules["torch"].compiler.disable
    functions = {name: f for name, f in globals().items() if isinstance(f, types.FunctionType)}
    return types.SimpleNamespace(**{name: disable(f) for name, f in functions.items()})


def is_complex_factor(value: Any) -> bool:
    expect_plain(value)
    return isinstance(value, complex) or "complex" in str(getattr(value, "dtype", ""))


def lend(array: Any, is_output: bool) -> tuple[Any, Any]:
    """A PyTorch or CuPy array and its DLPack capsule, or else a NumPy array and None."""
    expect_plain(array)
    if torch := framework("torch", "Tensor", array):
        return _lend_tensor(torch, array, is_output)
    if framework("cupy", "ndarray", array):
        with array.device:
            return array, array.__dlpack__(stream=-1)  # The work goes on CuPy's own stream.
    if isinstance(array, np.ndarray):
        return np.asarray(array), None
    if hasattr(array, "__dlpack__") and hasattr(array, "__dlpack_device__"):
        if array.__dlpack_device__()[0] not in _DLPACK_HOST:
            raise TypeError("outside the CPU, only PyTorch's and CuPy's arrays are known")
        if is_output:
            return _own_memory(_from_dlpack_uncopied, array), None
        if not hasattr(array, "__array__"):  # Which, unlike DLPack, carries bfloat16.
            return np.from_dlpack(array), None
    if is_output:
        return _own_memory(_from_buffer, array), None
    values = np.asanyarray(array)
    if type(values) is not np.ndarray:
        expect_plain(values)
    return np.asarray(values), None


def _lend_tensor(torch: Any, tensor: Any, is_output: bool) -> tuple[Any, Any]:
    if tensor.is_conj() or tensor.is_neg():
        if is_output:
            raise ValueError("it is a conjugated or negated view")
        tensor = tensor.resolve_conj().resolve_neg()
    if is_output:  # So that a backward pass that saved the old values refuses to run.
        torch.autograd.graph.increment_version(tensor)
    return tensor, torch.to_dlpack(tensor)


def _own_memory(export: Callable[[Any], Any], array: Any) -> Any:
    """Not every producer says that it has copied, but two live copies have two addresses."""
    first, second = export(array), export(array)
    if first.size and first.ctypes.data != second.ctypes.data:
        raise ValueError("it lends only a copy of its memory, so the result would not reach it")
    return first


def _from_dlpack_uncopied(array: Any) -> Any:
    try:
        return np.from_dlpack(array, copy=False)
    except TypeError:  # The producer, or NumPy, is older than that keyword.
        return np.from_dlpack(array)
    except BufferError as error:
        raise ValueError(f"it cannot lend its memory without a copy: {error}") from None


def _from_buffer(array: Any) -> Any:
    try:
        return np.asarray(memoryview(array))
    except TypeError:
        raise TypeError(f"it must be an array, not {type(array).__name__}") from None


def empty(like: Any, shape: list[int], dtype: str, by_columns: bool) -> tuple[Any, Any]:
    """As lend, for a new array of like's framework on like's device."""
    if torch := framework("torch", "Tensor", like):
        array = like.new_empty(shape[::-1] if by_columns else shape, dtype=getattr(torch, dtype))
        array = array.T if by_columns else array
        return array, torch.to_dlpack(array)
    with like.device:
        order = "F" if by_columns else "C"
        return lend(sys.modules["cupy"].empty(shape, np.dtype(dtype), order), True)


def assign(to: Any, values: Any) -> None:
    """For arrays on a GPU. `values` may be a number, or the other framework's array."""
    if torch := framework("torch", "Tensor", to):
        to[...] = torch.from_dlpack(values) if framework("cupy", "ndarray", values) else values
        return
    with to.device:
        is_tensor = framework("torch", "Tensor", values)
        to[...] = sys.modules["cupy"].from_dlpack(values.detach()) if is_tensor else values


def clamp(array: Any, largest: float) -> None:
    """In place, and each part of a complex number by itself. NaN stays."""
    for part in (array.real, array.imag) if "complex" in str(array.dtype) else (array,):
        if framework("torch", "Tensor", part):
            part.clamp_(-largest, largest)
        elif framework("cupy", "ndarray", part):
            with part.device:
                part.clip(-largest, largest, out=part)
        else:
            part.clip(-largest, largest, out=part)


def stream(array: Any) -> int:
    """The cudaStream_t on which the array's framework queues work."""
    if torch := framework("torch", "Tensor", array):
        return int(torch.cuda.current_stream(array.device).cuda_stream)
    with array.device:
        return int(sys.modules["cupy"].cuda.get_current_stream().ptr)


def is_capturing(array: Any) -> bool:
    """Whether that work may be going into a graph."""
    if torch := framework("torch", "Tensor", array):
        with torch.cuda.device(array.device):
            return bool(torch.cuda.is_current_stream_capturing())
    with array.device:
        current = sys.modules["cupy"].cuda.get_current_stream()
        return not hasattr(current, "is_capturing") or bool(current.is_capturing())


def keep_for_graph(array: Any) -> None:
    """PyTorch reserves a graph's temporary arrays for it, but CuPy would hand them out again."""
    if framework("cupy", "ndarray", array):
        _used_by_graphs.append(array)


def may_share_memory(one: Any, other: Any) -> bool:
    try:
        return bool(np.shares_memory(one, other, _MOST_OVERLAP_STEPS))  # type: ignore[arg-type]
    except RuntimeError:  # TooHardError, whose module depends on NumPy's version.
        return True


def name_of(dtype: Any) -> str:
    if framework("torch", "dtype", dtype):
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)
