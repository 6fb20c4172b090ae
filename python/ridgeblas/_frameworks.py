"""What the extension needs of arrays that are not NumPy's. It imports neither PyTorch nor CuPy:
whoever has one of their arrays has done that."""

import sys
from typing import Any

import numpy as np

_DLPACK_CPU = 1


def _framework(name: str, array_class: str, array: Any) -> Any:
    module = sys.modules.get(name)
    return module if module and isinstance(array, getattr(module, array_class)) else None


def refuse_grad(value: Any) -> None:
    torch = _framework("torch", "Tensor", value)
    if torch and value.requires_grad and torch.is_grad_enabled():
        raise ValueError("it requires grad, and none is recorded; detach it or use no_grad()")


def is_complex(value: Any) -> bool:
    return "complex" in str(getattr(value, "dtype", ""))


def lend(array: Any, is_output: bool) -> tuple[Any, Any]:
    """A PyTorch or CuPy array and its DLPack capsule, or else a NumPy array and None."""
    if torch := _framework("torch", "Tensor", array):
        if array.requires_grad:
            refuse_grad(array)
        if array.is_conj() or array.is_neg():
            if is_output:
                raise ValueError("it is a conjugated or negated view")
            array = array.resolve_conj().resolve_neg()
        if is_output:  # So that a backward pass that saved the old values refuses to run.
            torch.autograd.graph.increment_version(array)
        return array, torch.to_dlpack(array)
    if _framework("cupy", "ndarray", array):
        with array.device:
            return array, array.__dlpack__(stream=-1)  # The work goes on CuPy's own stream.
    if hasattr(array, "__dlpack__"):
        if array.__dlpack_device__()[0] != _DLPACK_CPU:
            raise TypeError("outside the CPU, only PyTorch's and CuPy's arrays are known")
        if is_output or not hasattr(array, "__array__"):  # Which, unlike DLPack, carries bfloat16.
            return np.from_dlpack(array), None
    if is_output:
        try:
            array = memoryview(array)
        except TypeError:
            raise TypeError(f"it must be an array, not {type(array).__name__}") from None
    return np.asarray(array), None


def empty(like: Any, shape: list[int], dtype: str, by_columns: bool) -> tuple[Any, Any]:
    """As lend, for a new array of like's framework on like's device."""
    if torch := _framework("torch", "Tensor", like):
        array = like.new_empty(shape[::-1] if by_columns else shape, dtype=getattr(torch, dtype))
        array = array.T if by_columns else array
        return array, torch.to_dlpack(array)
    with like.device:
        order = "F" if by_columns else "C"
        return lend(sys.modules["cupy"].empty(shape, np.dtype(dtype), order), True)


def assign(to: Any, values: Any) -> None:
    """For arrays on a GPU. `values` may be a number, or the other framework's array."""
    if torch := _framework("torch", "Tensor", to):
        to[...] = torch.from_dlpack(values) if _framework("cupy", "ndarray", values) else values
        return
    with to.device:
        is_tensor = _framework("torch", "Tensor", values)
        to[...] = sys.modules["cupy"].from_dlpack(values.detach()) if is_tensor else values


def stream(array: Any) -> int:
    """The cudaStream_t on which the array's framework queues work."""
    if torch := _framework("torch", "Tensor", array):
        return int(torch.cuda.current_stream(array.device).cuda_stream)
    with array.device:
        return int(sys.modules["cupy"].cuda.get_current_stream().ptr)


def share_memory(one: Any, other: Any) -> bool:
    return bool(np.shares_memory(one, other))


def name_of(dtype: Any) -> str:
    if _framework("torch", "dtype", dtype):
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)
