"""What counts as an array, when it is copied, and how a wrong one is refused."""

import array
import re
import sys
import tracemalloc

import numpy as np
import pytest
import ridgeblas as rb
from strategies import BF16, E4M3


class OnlyDLPack:
    def __init__(self, values, device=(1, 0)):
        self.__dlpack__ = values.__dlpack__
        self.__dlpack_device__ = lambda: device


def test_lists_buffers_and_dlpack():
    a = [[1, 2], [99, 3]]
    assert rb.symv(a, (1, 1)).tolist() == [3, 5]
    out = array.array("f", [0, 0])
    assert rb.symv(OnlyDLPack(np.float32(a)), array.array("f", [1, 1]), out=out) is out
    assert list(out) == [3, 5]
    memory = np.zeros(2)
    rb.symv(a, memoryview(np.ones(2)).toreadonly(), out=OnlyDLPack(memory))
    assert memory.tolist() == [3, 5]


class Producer:
    """It passes on the keywords that it knows, and lends what `lent` makes of its values."""

    def __init__(self, lent, keywords=("max_version", "copy")):
        self.values, self.lent, self.keywords = np.zeros(2), lent, keywords

    def __dlpack__(self, **options):
        known = {name: options[name] for name in self.keywords if name in options}
        return self.lent(self.values, known.get("copy")).__dlpack__(**known)

    def __dlpack_device__(self):
        return 1, 0


def test_an_out_that_lends_a_copy_is_written_or_refused():
    staging = np.zeros(2)

    def staged(values, copy):
        if copy is False:
            raise BufferError("a copy is needed")
        return staging

    willing = Producer(lambda values, copy: values if copy is False else values.copy())
    rb.copy([1, 2], out=willing)
    assert willing.values.tolist() == [1, 2]
    for producer in (
        Producer(staged),
        Producer(lambda values, copy: values.copy()),
        Producer(lambda values, copy: values.copy(), keywords=["max_version"]),
        Producer(lambda values, copy: values.copy(), keywords=[]),
    ):
        with pytest.raises(ValueError, match="out cannot be used: .*copy"):
            rb.copy([1, 2], out=producer)
        with pytest.raises(ValueError, match="x cannot be used: .*copy"):
            rb.swap(producer, np.ones(2))
        assert rb.axpy(producer, [1, 2]).tolist() == [1, 2]


@pytest.mark.parametrize("dtype", ["=f8", ">f8", ">c8", ">f2"])
@pytest.mark.parametrize("offset", [0, 1])
def test_out_is_refused_exactly_if_its_bytes_overlap(dtype, offset):
    size = np.dtype(dtype).itemsize
    values = np.arange(6.0).reshape(2, 3)
    for across in (0, 1, size - 1, size, size + 1, 2 * size):
        for down in (0, across, 2 * across, 2 * across + size - 1, 2 * across + size):
            out = np.ndarray((2, 3), dtype, bytearray(200), offset, (down, across))
            if across >= size and down == 2 * across + size:
                assert (rb.copy(values, out=out[::-1]) == values).all()
            else:
                with pytest.raises(ValueError, match="out overlaps itself"):
                    rb.copy(values, out=out[::-1])


@pytest.mark.parametrize("order", [2**32, 2**32 + 1, 2**33, 2**62])
def test_a_packed_size_that_overflows(order):
    x = np.broadcast_to(np.int8(1), order)
    a = np.broadcast_to(np.int8(1), order * (order + 1) % 2**64 // 2)  # What it would wrap to.
    for function in (rb.symv, rb.trmv, rb.trsv, lambda a, x: rb.syr2(x, x, a)):
        with pytest.raises(ValueError, match=f"a has shape .* order {order} is too large"):
            function(a, x)


def test_a_result_whose_size_overflows():
    tall = np.empty((2**32, 0))
    for call in (lambda: rb.gemm(tall, tall.T), lambda: rb.matmul(tall[:, None, None], tall.T)):
        with pytest.raises(ValueError, match="the result would have shape .* too large"):
            call()


def test_a_factors_type_decides_whether_the_result_is_complex():
    x = np.ones(2, np.float32)
    for alpha in (2, 2.0, np.float64(2), np.int64(2), np.array(2.0), BF16(2)):
        assert rb.scal(x, alpha).dtype == np.float32
    for alpha in (2 + 0j, np.complex64(2), np.complex128(2), np.array(2 + 0j)):
        assert rb.scal(x, alpha).dtype == np.complex64


def test_options_in_any_case():
    for uplo in ("lower", "L", "l", " LOWER ", "\tlower\r\n"):
        assert rb.symv([[1, 99], [2, 3]], [1, 1], uplo=uplo).tolist() == [3, 5]


@pytest.mark.parametrize(
    "function, dtype", [(rb.symm, np.float32), (rb.add, BF16), (rb.matmul, BF16), (rb.matmul, E4M3)]
)
def test_nothing_is_copied_if_one_stride_is_1(function, dtype):
    room = np.ones((300, 300), dtype)
    room.flags.writeable = False
    out = np.empty((300, 300), dtype)[:200, :200].T

    def peak_bytes(a):
        tracemalloc.start()
        function(a, room[50:250, 7:207].T, out=out)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(room[:200, :200]) < 2000
    assert peak_bytes(room[:200, 199::-1]) >= 40000


def test_a_large_copy_keeps_every_bit():
    bits = np.random.default_rng(0).integers(0, 2**16, 2**19 + 1, np.uint16)
    for part in (bits[:-1].view(np.float64), bits[:-1].view(BF16), bits[1:].view(BF16)):
        assert rb.copy(part).tobytes() == part.tobytes()


def test_blocks_of_one_matrix_do_not_overlap():
    m = np.arange(24.0).reshape(4, 6)
    expected = m[:, :2] @ m[:2, 2:4]
    rb.gemm(m[:, :2], m[:2, 2:4], out=m[:, 4:])
    assert (m[:, 4:] == expected).all()


def test_out_may_have_another_floating_dtype():
    for dtype in (np.float16, BF16, np.float32, np.complex128):
        assert (rb.gemv([[1, 2]], [3, 4], out=np.empty(1, dtype)) == 11).all()


A, X = np.ones((3, 3)), np.ones(3)
READ_ONLY = np.broadcast_to(np.ones(3), 3)
REPEATING = np.lib.stride_tricks.as_strided(np.ones(3), strides=[0])
WINDOWS = np.lib.stride_tricks.sliding_window_view(np.ones(5), 3, writeable=True)
ON_A_GPU = OnlyDLPack(X, device=(2, 0))


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda o: rb.symv(A[:2], X, X, out=o), ValueError, "a has shape (2, 3); expected (3, 3)"),
        (lambda o: rb.trmv(np.ones(5), X, out=o), ValueError, "a has shape (5,); expected (6,)"),
        (lambda o: rb.gemv(A, A, out=o), ValueError, "gemv: x has shape (3, 3); expected (3,)"),
        (lambda o: rb.gemv(X, X, out=o), ValueError, "a has shape (3,); expected a matrix"),
        (lambda o: rb.gemm(A, A, out=o), ValueError, "out has shape (3,); expected (3, 3)"),
        (lambda o: rb.matmul(A, X[:2], out=o), ValueError, "(2,), which does not fit a's (3, 3)"),
        (lambda o: rb.matmul(A, 2, out=o), ValueError, "b is a scalar"),
        (lambda o: rb.matmul(A, X, bias=A, out=o), ValueError, "bias has shape (3, 3); expected"),
        (lambda o: rb.matmul(np.ones([1] * 9), X), ValueError, "a has 9 axes"),
        (lambda o: rb.symv(A, o, out=o), ValueError, "out overlaps x; expected separate memory"),
        (lambda o: rb.trmv(A, o[::-1], out=o), ValueError, "or the very same elements"),
        (lambda o: rb.symv(A, X, out=A[1]), ValueError, "out overlaps a"),
        (lambda o: rb.swap(o, o[::-1]), ValueError, "x overlaps y"),
        (lambda o: rb.symv(A, X, out=READ_ONLY), ValueError, "out is read-only"),
        (lambda o: rb.symv(A, X, out=REPEATING), ValueError, "out overlaps itself"),
        (lambda o: rb.symm(A, A, out=WINDOWS), ValueError, "out overlaps itself"),
        (lambda o: rb.swap(A, o), ValueError, "x has shape (3, 3); expected a vector"),
        (lambda o: rb.swap(o, np.ones(2)), ValueError, "y has shape (2,); expected (3,)"),
        (lambda o: rb.symv(A, X, uplo=" ", out=o), ValueError, "uplo is ''; expected one of"),
        (lambda o: rb.symv(A, X, X, uplo="up", out=o), ValueError, "uplo is 'up'; expected one of"),
        (lambda o: rb.symv(A, X, beta=1, out=o), ValueError, "beta multiplies y, which is missing"),
        (lambda o: rb.syr(X, A, alpha=1j, hermitian=True), ValueError, "alpha must be real"),
        (lambda o: rb.symv([[1], [1, 2]], X, out=o), ValueError, "symv: a cannot be used"),
        (lambda o: rb.iamax([]), ValueError, "x is empty"),
        (lambda o: rb.symv(A, X, alpha=1j, out=o), TypeError, "cannot hold a result of complex128"),
        (lambda o: rb.symv(A, X, out=np.ones(3, "i4")), TypeError, "out has dtype int32"),
        (lambda o: rb.symv(A, X, out=[0, 0, 0]), TypeError, "must be an array, not list"),
        (lambda o: rb.rot(o, np.ones(3), 1, 1j), TypeError, "s must be real"),
        (lambda o: rb.rotm(o, X.copy(), [-1, 1]), ValueError, "param must be five numbers"),
        (lambda o: rb.rotm(o, X.copy(), [2, 1, 1, 1, 1]), ValueError, "start with a flag of"),
        (lambda o: rb.rotm(X * 1j, X * 1j, [0] * 5), TypeError, "x and y must be real"),
        (lambda o: rb.gemv(A, X, banded=True, out=o), ValueError, "two counts of diagonals"),
        (lambda o: rb.gemv(A, X, banded=(-1, 3), out=o), ValueError, "two counts of diagonals"),
        (lambda o: rb.gemv(A, X, banded=(2, 1), out=o), ValueError, "(3, 3); expected (4, 3)"),
        (lambda o: rb.gemv(A, X, banded=(1, 1), rows=-1), ValueError, "rows is negative"),
        (lambda o: rb.gemv(A, X, rows=3, out=o), ValueError, "rows is only for a banded a"),
        (lambda o: rb.matmul(A * 1j, X, activation="relu"), TypeError, "activation needs real"),
        (lambda o: rb.convert(X * 1j, "c8"), TypeError, "needs real operands"),
        (lambda o: rb.symv(A, X, alpha="2", out=o), TypeError, "alpha must be one number"),
        (lambda o: rb.symv(A, ["a"] * 3, out=o), TypeError, "x has dtype <U1"),
        (lambda o: rb.symv(A, X.astype(np.longdouble), out=o), TypeError, "x has dtype float128"),
        (lambda o: rb.symv(A, ON_A_GPU, out=o), TypeError, "only PyTorch's and CuPy's"),
        (lambda o: rb.swap(o, np.ones(3, "f4")), TypeError, "y is overwritten, so it must be"),
        (lambda o: rb.add(A, out_dtype=int), TypeError, "out_dtype is int64"),
        (lambda o: rb.matmul(A, X, out_dtype="f4", out=o), TypeError, "but out_dtype is float32"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(call, error, message):
    out = np.arange(3.0)
    with pytest.raises(error, match=re.escape(message)):
        call(out)
    assert out.tolist() == [0, 1, 2] and (A == 1).all()


def test_no_reference_is_kept_or_lost():
    a, x, out = np.ones((3, 3), "f4"), np.ones(3), np.ones(6)[::2]
    watched = (a, x, out, a.dtype, x.dtype)
    before = [sys.getrefcount(each) for each in watched]
    for _ in range(100):
        rb.symv(a, x, out=out), rb.dot(x, x), rb.syrk(a), rb.swap(x, out)
        with pytest.raises(ValueError):
            rb.symv(a, x, out=x)
    assert [sys.getrefcount(each) for each in watched] == before
