"""matmul, convert and add on narrow types, against NumPy and ml_dtypes."""

import itertools
import math

import ml_dtypes
import numpy as np
import pytest
import ridgeblas as rb
from hypothesis import given, settings
from strategies import BF16, E4M3, E5M2, assert_holds, check, drawn, exact, promoted

FUSED = [np.float32, BF16, np.float16, E4M3, E5M2]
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
    check(d, rb.matmul, [a, b], {"bias": bias, "alpha": alpha}, expected, dtype)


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
        "gelu_tanh": lambda z: z * (1 + math.tanh((z + 0.044715 * z**3) * 0.7978845608)) / 2,
        "sigmoid": lambda z: 1 / (1 + math.exp(-z)),
        " Swish": lambda z: z / (1 + math.exp(-z)),
    }.items(),
)
def test_activations(name, function):
    z = np.arange(-4, 4, 0.125, dtype=np.float32)
    result = rb.matmul(np.ones((1, 1), np.float32), z[None], activation=name)
    np.testing.assert_allclose(result[0], [function(float(each)) for each in z], 1e-6, 1e-6)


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


@given(narrow)
def test_convert(d):
    x, dtype = d.array(*[d.size() for _ in range(d.pick(1, 2))]), d.pick(*FUSED)
    check(d, rb.convert, [x, dtype], {"alpha": 9.25}, 9.25 * exact(x), dtype)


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
    ]:
        assert np.isinf(function(out_dtype=dtype)).all()
        assert function(out_dtype=dtype, saturate=True) == ml_dtypes.finfo(dtype).max
    with pytest.raises(TypeError, match="saturate cannot be had from float64 to bfloat16"):
        rb.add([[1e300]], out_dtype=BF16, saturate=True)


def test_an_activation_is_refused_in_double():
    with pytest.raises(TypeError, match="activation needs a and b in float32 or narrower"):
        rb.matmul([[1.0]], [[1.0]], activation="relu")
