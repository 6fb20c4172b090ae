"""matmul, convert and add on narrow types, against NumPy and ml_dtypes."""

import itertools
import math

import ml_dtypes
import numpy as np
import pytest
import ridgeblas as rb
from hypothesis import given, settings
from strategies import BF16, E4M3, E5M2, assert_holds, check, drawn, exact, laid_out, promoted

FUSED = [np.float32, BF16, np.float16, E4M3, E5M2]
ROOT = math.sqrt(2 / math.pi)
many = settings(max_examples=4 * settings.default.max_examples)
narrow = drawn(FUSED, FUSED)


def operands(d):
    """Shapes as numpy.matmul takes them: vectors, matrices and batches that broadcast."""
    m, n, k = d.size(), d.size(), d.size()
    batch = [d.pick(2, 3, 1, 2, 3, 0) for _ in range(d.pick(0, 1, 2))]

    def shape(*matrix):
        own = [d.pick(size, size, 1) for size in batch][d.pick(0, 0, 1, 2) :]
        return d.pick(*[[*own, *matrix]] * 4, [k])

    a, b = d.array(*shape(m, k)), d.array(*shape(k, n))
    if a.ndim > 2 and d.pick(False, True):
        a = a[::-1]
    product = np.asarray(exact(a) @ exact(b))
    return a, b, product


@many
@given(drawn())
def test_matmul_follows_numpy(d):
    a, b, product = operands(d)
    bias, alpha = d.array(*product.shape[-1:]) if d.pick(False, True) else None, d.factor()
    expected = np.asarray(alpha * product + (0 if bias is None else exact(bias)))
    dtype = promoted([a, b], alpha, 1j if np.iscomplexobj(bias) else 0)
    options = {"bias": bias, "alpha": alpha}
    if dtype.kind == "f" and d.pick(False, True):
        options["activation"], expected = "relu", np.asarray(np.maximum(expected.real, 0))
    check(d, rb.matmul, [a, b], options, expected, dtype)


@many
@given(narrow)
def test_matmul_on_narrow_types_rounds_once(d):
    a, b, product = operands(d)
    bias, dtype = d.array(*product.shape[-1:]), d.pick(*FUSED, np.float64)
    expected = np.asarray(np.maximum(product.real + exact(bias).real, 0))
    options = {"bias": bias, "activation": "relu", "out_dtype": dtype}
    assert_holds(rb.matmul(a, b, **options), expected, dtype)
    assert_holds(rb.matmul(a, b, **options, out=np.empty(product.shape, dtype)), expected, dtype)


@pytest.mark.parametrize(
    "name, function",
    {
        "relu": lambda z: max(z, 0),
        "gelu": lambda z: z * (1 + math.erf(z / math.sqrt(2))) / 2,
        "gelu_erf": lambda z: z * (1 + math.erf(z / math.sqrt(2))) / 2,
        "gelu_tanh": lambda z: z * (1 + math.tanh((z + 0.044715 * z**3) * ROOT)) / 2,
        "sigmoid": lambda z: 1 / (1 + math.exp(-z)),
        "SiLU": lambda z: z / (1 + math.exp(-z)),
        " Swish": lambda z: z / (1 + math.exp(-z)),
    }.items(),
)
@pytest.mark.parametrize("dtype, error", [(np.float32, 1e-6), (np.float64, 2e-15)])
def test_activations(name, function, dtype, error):
    def activated(z):
        return rb.matmul(np.ones(1, dtype), np.array([z], dtype), activation=name)

    z = np.arange(-4, 4, 0.125)
    assert activated(z).dtype == dtype
    np.testing.assert_allclose(activated(z), list(map(function, z)), error, error)
    limits = [0, 1 if name == "sigmoid" else np.inf, np.nan]
    np.testing.assert_allclose(activated([-np.inf, np.inf, np.nan]), limits, 0, 1e-36)


@pytest.mark.parametrize(
    "a, b, expected",
    [
        (BF16, BF16, BF16),
        (BF16, np.float16, np.float32),
        (BF16, np.int8, BF16),
        (E4M3, np.float16, np.float16),
        (E4M3, E4M3, np.float32),
        (E4M3, E5M2, np.float32),
        (BF16, np.float64, np.float64),
    ],
)
def test_the_default_dtype_of_narrow_operands(a, b, expected):
    for function in (rb.matmul, rb.gemm):
        result = function(np.full((2, 3), 2, a), np.full((3, 2), 3, b))
        assert_holds(result, np.full((2, 2), 18), expected)


def any_shape(d):
    return [d.pick(2, 3, 1), d.pick(2, 3, 1), d.size(), d.size()][d.pick(0, 1, 2, 3, 4) :]


@many
@given(drawn([*FUSED, np.float64, np.int64], [*FUSED, np.float64]))
def test_convert(d):
    x, dtype = d.array(*any_shape(d)), d.pick(*FUSED, np.float64)
    check(d, rb.convert, [x, dtype], {"alpha": 9.25}, np.asarray(9.25 * exact(x)), dtype)


@given(narrow)
def test_a_copy_keeps_its_type_and_shape(d):
    x = d.array(*any_shape(d))
    check(d, rb.copy, [x], {}, exact(x), x.dtype.newbyteorder("="), start=0)


@pytest.mark.parametrize("dtype", FUSED[1:])
def test_float64_is_rounded_once(dtype):
    """Next to a tie, a first rounding to float32 would land on it."""
    bits = np.dtype(f"u{np.dtype(dtype).itemsize}")
    largest = int(np.array(ml_dtypes.finfo(dtype).max, dtype).view(bits))
    values = np.arange(largest + 1, dtype=bits).view(dtype).astype(np.float64)
    below, above = values[:-1], values[1:]
    ties, evens = (below + above) / 2, np.where(np.arange(largest) % 2, above, below)
    near = np.array([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    expected = np.array([below, evens, above])
    assert_holds(rb.convert([near, -near], dtype), np.array([expected, -expected]), dtype)
    assert_holds(rb.add(near, out_dtype=dtype), expected, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_convert_does_not_read_what_zero_multiplies(dtype):
    assert rb.convert(np.array([np.nan], dtype), BF16, alpha=0) == 0


@pytest.mark.parametrize("r, c, d", list(itertools.product([np.float32, BF16], repeat=3)))
def test_add_rounds_once(r, c, d):
    raw, old = np.random.default_rng(1).integers(-9999, 9999, (2, 7, 19)).astype(np.float32)
    raw, old = raw.astype(r), old.astype(c)
    result = rb.add(raw, old, alpha=3, beta=-0.5, out_dtype=d)
    assert_holds(result, 3 * exact(raw) - exact(old) / 2, d)


def test_saturation():
    large = np.float32([[3.4e38]])
    for function, dtype in [
        (lambda **options: rb.add(large, **options), BF16),
        (lambda **options: rb.convert(large, **options), E5M2),
        (lambda **options: rb.matmul(large, np.float32([[1]]), **options), np.float16),
        (lambda **options: rb.add(large, **options), np.float16),
        (lambda **options: rb.add([[1e300]], **options), BF16),
        (lambda **options: rb.convert([1e300], **options), E5M2),
    ]:
        assert np.isinf(function(out_dtype=dtype)).all()
        assert function(out_dtype=dtype, saturate=True) == ml_dtypes.finfo(dtype).max


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("source", [np.float64, *FUSED])
@pytest.mark.parametrize("dtype", [np.float64, np.complex64, *FUSED])
def test_with_saturate_no_type_overflows(source, dtype):
    largest = float(ml_dtypes.finfo(dtype).max)
    huge = np.array([[1], [-1], [np.nan], [0]]) * float(ml_dtypes.finfo(source).max)
    huge, one = huge.astype(source), np.ones((1, 1), source)
    expected = np.array([[largest], [-largest], [np.nan], [0]])
    for function, operands in ((rb.add, [huge]), (rb.convert, [huge]), (rb.matmul, [huge, one])):
        options = {"alpha": 1e38, "saturate": True, "out_dtype": dtype}
        assert_holds(function(*operands, **options), expected, dtype)
        for layout in ("every other", "swapped", "unaligned"):
            out = laid_out(np.zeros((4, 1), dtype), layout)
            assert_holds(function(*operands, **options, out=out), expected, out.dtype)


@pytest.mark.filterwarnings("error")
def test_saturation_of_float64_to_float32():
    largest = float(np.finfo(np.float32).max)
    assert rb.convert([1e300, -1e300, 3], "f4", saturate=True).tolist() == [largest, -largest, 3]
    assert rb.convert(1e300, "f4", saturate=True) == largest
    result = rb.add([[1e300 + 2j, 2 - 1e300j]], out_dtype="c8", saturate=True)
    assert result.tolist() == [[complex(largest, 2), complex(2, -largest)]]
    assert np.signbit(rb.convert(-0.0, "f4", saturate=True))
