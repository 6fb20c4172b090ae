"""Arrays on a GPU: the emulated one, under a stand-in for what the package uses of CuPy."""

import contextlib
import ctypes
import os
import sys
import types

import numpy as np
import pytest
import ridgeblas as rb

memory = ctypes.CDLL(os.environ["RIDGEBLAS_EMULATED_MEMORY"])
memory.adopt.argtypes = [ctypes.c_void_p, ctypes.c_int64]
capsule_pointer = ctypes.pythonapi.PyCapsule_GetPointer
capsule_pointer.argtypes = [ctypes.py_object, ctypes.c_char_p]
capsule_pointer.restype = ctypes.c_void_p
alive = []  # A real framework's allocator keeps memory until the stream is done with it.


class DeviceArray:
    device = contextlib.nullcontext()

    def __init__(self, values, gpu=0):
        self.values, self.dtype, self.gpu = values, values.dtype, gpu

    def __dlpack__(self, stream):
        assert stream == -1
        capsule = self.values.__dlpack__()
        device = (ctypes.c_int32 * 2).from_address(capsule_pointer(capsule, b"dltensor") + 8)
        device[:] = 2, self.gpu
        return capsule

    def __getitem__(self, key):
        return DeviceArray(self.values[key])

    def __setitem__(self, key, values):
        memory.finish()
        self.values[key] = getattr(values, "values", values)

    def get(self):
        memory.finish()
        return self.values


def on_gpu(values):
    alive.append(np.array(values))
    memory.adopt(alive[-1].ctypes.data, max(alive[-1].nbytes, 1))
    return DeviceArray(alive[-1])


sys.modules["cupy"] = types.SimpleNamespace(
    ndarray=DeviceArray,
    empty=lambda shape, dtype, order: on_gpu(np.full(shape, 77, dtype, order)),
    cuda=types.SimpleNamespace(get_current_stream=lambda: types.SimpleNamespace(ptr=0)),
)

random = np.random.default_rng(0)
A, B = random.integers(-3, 4, (2, 9, 9)).astype(np.float32)
STACK = random.integers(-3, 4, (3, 9, 9)).astype(np.float16)


@pytest.mark.parametrize(
    "function, arguments, options",
    [
        (rb.symm, [A, B.T, B], {"beta": 2}),
        (rb.symv, [A, B[0].astype(np.int32)], {}),
        (rb.trmv, [A * 1j, B[0]], {"trans": "C"}),
        (rb.syr, [A[0], np.ones(45, np.float32)], {}),
        (rb.syrk, [A], {}),
        (rb.add, [A, B], {"out_dtype": np.float16}),
        (rb.gemv, [A[:4], B[0]], {"banded": (1, 2)}),
        (rb.convert, [STACK], {"out_dtype": np.float32, "alpha": 2}),
        (rb.dot, [A[0], B[0]], {}),
        (rb.iamax, [A[0]], {}),
        (rb.matmul, [STACK, A.astype(np.float64)], {}),
        (rb.matmul, [STACK, STACK], {"activation": "relu"}),
    ],
)
def test_the_result_is_on_the_gpu_and_is_the_cpus(function, arguments, options):
    expected = function(*arguments, **options)
    result = function(*map(on_gpu, arguments), **options)
    assert isinstance(result, DeviceArray) and result.dtype == expected.dtype
    np.testing.assert_array_equal(result.get(), expected)


def test_strides_that_need_a_copy():
    out = on_gpu(np.zeros((18, 18), np.float32))
    rb.gemm(on_gpu(A)[::-1], on_gpu(B), out=out[::2, ::2])
    np.testing.assert_array_equal(out.get()[::2, ::2], A[::-1] @ B)


def test_operands_are_checked_there_too():
    a = on_gpu(A)
    with pytest.raises(ValueError, match="b is on the CPU, but a is on GPU 0"):
        rb.gemm(a, B)
    with pytest.raises(ValueError, match="out is on GPU 1, but a is on GPU 0"):
        rb.gemm(a, a, out=DeviceArray(B, gpu=1))
    with pytest.raises(ValueError, match="out overlaps a"):
        rb.gemv(a, on_gpu(B[0]), out=a[:, 0])


def test_what_only_the_cpu_does_is_refused():
    wide = on_gpu(np.float64(A))
    for call in (
        lambda: rb.matmul(wide, wide, activation="relu"),
        lambda: rb.convert(wide, np.float16),
        lambda: rb.add(wide, out_dtype=np.float16, saturate=True),
    ):
        with pytest.raises(TypeError, match="on a GPU"):
            call()
