"""The Python package on real CuPy. It needs a GPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import ridgeblas as rb

cupy = pytest.importorskip("cupy")

A, B = np.random.default_rng(0).integers(-3, 4, (2, 70, 70)).astype(np.float32)


@pytest.mark.parametrize(
    "function, arguments, options",
    [
        (rb.symm, [A, B.T, B], {"beta": 2}),
        (rb.symv, [A, B[0].astype(np.int32)], {}),
        (rb.trmv, [A * 1j, B[0]], {"trans": "C"}),
        (rb.syr, [A[0], np.ones(70 * 71 // 2, np.float32)], {}),
        (rb.add, [A, B], {"out_dtype": np.float16}),
        (rb.dot, [A[0], B[0]], {}),
        (rb.iamax, [A[0]], {}),
        (rb.matmul, [A.astype(np.float16), B.astype(np.float16)], {"activation": "relu"}),
    ],
)
def test_the_result_is_cupys_and_has_the_cpus_values(function, arguments, options):
    expected = function(*arguments, **options)
    result = function(*map(cupy.asarray, arguments), **options)
    assert isinstance(result, cupy.ndarray) and result.dtype == expected.dtype
    np.testing.assert_array_equal(result.get(), expected)


def test_strides_that_need_a_copy():
    out = cupy.zeros((140, 140), np.float32)
    rb.gemm(cupy.asarray(A)[::-1], cupy.asarray(B), out=out[::2, ::2])
    np.testing.assert_array_equal(out.get()[::2, ::2], A[::-1] @ B)


def multiply_on(stream):
    with stream:
        np.testing.assert_array_equal(rb.gemm(cupy.asarray(A), cupy.asarray(B)).get(), A @ B)


def test_the_per_thread_stream_serves_every_thread():
    multiply_on(cupy.cuda.Stream.ptds)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(multiply_on, cupy.cuda.Stream.ptds).result()


def test_a_graph_outlasts_many_later_streams():
    stream = cupy.cuda.Stream(non_blocking=True)
    with stream:
        a, x, y = cupy.asarray(A), cupy.asarray(B[0]), cupy.zeros(70, np.float32)
        stream.begin_capture()
        rb.symv(a, x, out=y)
        graph = stream.end_capture()
    for later in [cupy.cuda.Stream(non_blocking=True) for _ in range(100)]:
        multiply_on(later)
    with stream:
        graph.launch()
        np.testing.assert_array_equal(y.get(), rb.symv(A, B[0]))
