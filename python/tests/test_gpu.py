"""Arrays on a GPU: the emulated one, under a stand-in for what the package uses of CuPy."""

import contextlib
import ctypes
import os
import sys
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import ridgeblas as rb

memory = ctypes.CDLL(os.environ["RIDGEBLAS_EMULATED_MEMORY"])
memory.adopt.argtypes = [ctypes.c_void_p, ctypes.c_int64]
memory.finish.restype = memory.is_capturing.restype = ctypes.c_bool
memory.free_bytes.restype = ctypes.c_int64
memory.create_stream.restype = memory.end_capture.restype = ctypes.c_void_p
for each in (memory.is_capturing, memory.begin_capture, memory.end_capture):
    each.argtypes = [ctypes.c_void_p]
memory.replay.argtypes = [ctypes.c_void_p, ctypes.c_void_p]
capsule_pointer = ctypes.pythonapi.PyCapsule_GetPointer
capsule_pointer.argtypes = [ctypes.py_object, ctypes.c_char_p]
capsule_pointer.restype = ctypes.c_void_p
alive = []  # A real framework's allocator keeps memory until the stream is done with it.
PER_THREAD = 2  # cudaStreamPerThread.


class CurrentStream(threading.local):
    ptr = 0

    def is_capturing(self):
        return memory.is_capturing(self.ptr)

    @contextlib.contextmanager
    def using(self, stream):
        before, self.ptr = self.ptr, stream
        try:
            yield
        finally:
            self.ptr = before


current = CurrentStream()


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
        if not current.is_capturing():  # The stand-in cannot put a copy in a graph.
            self.get()[key] = getattr(values, "values", values)

    def clip(self, least, most, out):
        self.get().clip(least, most, out=out.values)

    def get(self):
        assert memory.finish()
        return self.values


def on_gpu(values):
    alive.append(np.array(values))
    memory.adopt(alive[-1].ctypes.data, max(alive[-1].nbytes, 1))
    return DeviceArray(alive[-1])


sys.modules["cupy"] = types.SimpleNamespace(
    ndarray=DeviceArray,
    empty=lambda shape, dtype, order: on_gpu(np.full(shape, 77, dtype, order)),
    cuda=types.SimpleNamespace(get_current_stream=lambda: current),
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
        lambda: rb.add(wide, out_dtype=np.float32, saturate=True),
    ):
        with pytest.raises(TypeError, match="on a GPU"):
            call()


def test_float32_saturates():
    result = rb.add(on_gpu(np.float32([[3e38, -3e38, 1]])), alpha=2, saturate=True)
    assert result.get().tolist() == [[np.finfo("f4").max, np.finfo("f4").min, 2]]


def test_a_subclass_that_redefines_arithmetic_is_refused():
    x = on_gpu(A[0])
    assert rb.dot(type("Bare", (DeviceArray,), {})(x.values), x).get() == A[0] @ A[0]
    with pytest.raises(TypeError, match="Length redefines arithmetic"):
        rb.dot(type("Length", (DeviceArray,), {"__add__": None})(x.values), x)


class Product:
    """A gemv that is long enough to leave partial sums in the workspace."""

    def __init__(self):
        a, x = (random.integers(-3, 4, shape).astype("f4") for shape in [(300, 300), 300])
        self.a, self.x, self.out, self.expected = on_gpu(a), on_gpu(x), on_gpu(0 * x), a @ x

    def queue(self, stream):
        with current.using(stream):
            rb.gemv(self.a, self.x, out=self.out)

    def capture(self, stream, meanwhile=lambda: None):
        memory.begin_capture(stream)
        try:
            self.queue(stream)
            meanwhile()
        finally:
            graph = memory.end_capture(stream)
        assert graph
        return graph

    def check(self):
        np.testing.assert_array_equal(self.out.get(), self.expected)


def in_a_new_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


@pytest.mark.parametrize("during_the_capture", [False, True])
def test_a_graph_outlives_calls_on_many_streams(during_the_capture):
    product, x = Product(), on_gpu(A[0])

    def use_many_streams():
        for _ in range(70):
            free_bytes = memory.free_bytes()
            with current.using(memory.create_stream()):
                rb.scal(x, 1, out=x)
            # A replay alone may not tell, since the next allocation can have the same address.
            assert memory.free_bytes() <= free_bytes

    if during_the_capture:
        graph = product.capture(memory.create_stream(), use_many_streams)
    else:
        graph = product.capture(memory.create_stream())
        use_many_streams()
    memory.replay(None, graph)
    product.check()


def test_a_graph_may_run_beside_calls_on_the_stream_that_captured_it():
    captured, other, stream = Product(), Product(), memory.create_stream()
    memory.replay(memory.create_stream(), captured.capture(stream))
    other.queue(stream)
    captured.check(), other.check()


def test_graphs_from_one_stream_may_run_side_by_side():
    products, stream = (Product(), Product()), memory.create_stream()
    for graph in [product.capture(stream) for product in products]:
        memory.replay(memory.create_stream(), graph)
    for product in products:
        product.check()


def test_a_thread_may_end_during_anothers_capture():
    captured, other = Product(), Product()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(other.queue, PER_THREAD).result()
        memory.replay(None, captured.capture(memory.create_stream(), pool.shutdown))
    captured.check(), other.check()


def test_a_graph_keeps_its_temporary_arrays(monkeypatch):
    x, out, copy = on_gpu(np.int8([1, 2])), on_gpu(np.zeros(2)), on_gpu(np.float64([1, 2]))
    pool, watched = [copy], weakref.ref(copy)
    del copy
    monkeypatch.setattr(sys.modules["cupy"], "empty", lambda *description: pool.pop())
    a, stream = on_gpu(np.eye(2)), memory.create_stream()
    memory.begin_capture(stream)
    with current.using(stream):
        rb.gemv(a, x, out=out)
    memory.replay(stream, memory.end_capture(stream))
    assert watched() is not None and out.get().tolist() == [1, 2]


def test_each_thread_has_its_own_per_thread_stream():
    first, second = Product(), Product()
    first.queue(PER_THREAD)
    in_a_new_thread(second.queue, PER_THREAD)
    free_bytes = memory.free_bytes()
    for _ in range(3):
        in_a_new_thread(second.queue, PER_THREAD)
    first.check(), second.check()
    assert memory.free_bytes() == free_bytes


def test_a_graph_outlives_the_thread_that_captured_it():
    Product().capture(PER_THREAD)
    product = Product()
    memory.replay(None, in_a_new_thread(product.capture, PER_THREAD))
    product.check()


@pytest.mark.parametrize("device", [(3, 0), (11, 0)])
def test_pinned_memory_is_the_cpus(device):
    class Pinned:
        def __init__(self, values):
            self.values = values

        def __dlpack__(self, **options):
            capsule = self.values.__dlpack__(max_version=(1, 0))
            tensor = capsule_pointer(capsule, b"dltensor_versioned") + 32
            (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = device
            return capsule

        def __dlpack_device__(self):
            return device

    out = Pinned(np.zeros(9, np.float32))
    assert rb.gemv(Pinned(A), B[0], out=out) is out
    np.testing.assert_array_equal(out.values, A @ B[0])
