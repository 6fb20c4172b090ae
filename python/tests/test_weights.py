"""Quantized and prepacked operands of matmul, and its residual."""

import pickle

import ml_dtypes
import numpy as np
import pytest
import ridgeblas as rb

RANGES = {"int8": (-128, 128), "uint8": (0, 256), "int4": (-8, 8), "uint4": (0, 16)}
FORMATS = [*RANGES, "fp4", "mxfp4", "mxfp8", "mxfp8_e5m2"]


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def whole(*shape):
    """Each block of 32 has a 127, so that rounding to int8 changes nothing."""
    values = np.random.default_rng(shape).integers(-127, 128, shape).astype(np.float32)
    values[..., ::32] = 127
    return values


@pytest.mark.parametrize("format", RANGES)
@pytest.mark.parametrize("rows, group", [(96, 32), (101, 64), (45, None)])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_codes_mean_what_they_say(format, rows, group, has_zero_points):
    random = np.random.default_rng(rows)
    codes = random.integers(*RANGES[format], (rows, 21))
    shape = (-(-rows // (group or rows)), 21)
    scales = np.float16(2) ** random.integers(-1, 1, shape).astype(np.float16)
    zeros = random.integers(*RANGES[format], shape) * has_zero_points
    b = rb.Quantized(format, codes, scales, zeros if has_zero_points else None, group=group)
    groups = np.arange(rows) // (group or rows)
    values = (codes - zeros[groups]) * scales[groups].astype(np.float64)
    assert np.array_equal(b.dequantize(), values) and np.array_equal(b.codes.astype(int), codes)
    a = whole(2, 3, rows)
    for each in (b, rb.prepack(b), pickle.loads(pickle.dumps(b))):
        assert each.shape == (rows, 21)
        assert np.array_equal(rb.matmul(a, each), a @ values)
        assert np.array_equal(rb.matmul(a[0, 0], each), a[0, 0] @ values)


def test_a_vector_of_scales_has_one_for_each_column():
    b = rb.Quantized("int8", np.int8([[1, 2], [3, 4]]), np.float32([0.5, 2]))
    assert rb.matmul(np.float32([127, 1]), b).tolist() == [65, 516]


@pytest.mark.parametrize(
    "format, most",
    # Normal values in blocks of 32 span about 4.2 standard deviations. A step of that over the
    # number of codes gives an error of step / sqrt(12). A float's is 2^-bits / sqrt(12) or so.
    [*zip(FORMATS, [0.006, 0.006, 0.09, 0.09, 0.13, 0.13, 0.036, 0.072], strict=True)],
)
@pytest.mark.parametrize("order", "CF")
def test_quantize_loses_what_its_bits_imply(format, most, order):
    b = normal(333, 50).copy(order)
    rounded = rb.quantize(b, f" {format.upper()}")
    assert 0 < np.std(rounded.dequantize() - b) < most
    again = rb.Quantized(format, rounded.codes, rounded.scales, rounded.zero_points, group=32)
    assert np.array_equal(again.dequantize(), rounded.dequantize())


@pytest.mark.parametrize("format", ["mxfp4", "mxfp8", "mxfp8_e5m2"])
def test_mx_on_both_sides(format):
    a, b = (np.random.default_rng(n).integers(-2, 3, (70, n)).astype(np.float32) for n in (5, 9))
    left, right = rb.quantize(a, format).T, rb.quantize(b, format)
    assert left.shape == (5, 70) and np.array_equal(left.dequantize(), a.T)
    for pair in [(left, right), (left, b), (a.T, right), (left, rb.prepack(right))]:
        assert np.array_equal(rb.matmul(*pair), a.T @ b)


@pytest.mark.parametrize("format", ["q4_0", "q8_0", "mxfp4"])
def test_ggmls_blocks_are_read_as_the_gguf_package_reads_them(format):
    gguf = pytest.importorskip("gguf")
    kind = gguf.GGMLQuantizationType[format.upper()]
    blocks = gguf.quants.quantize(normal(7, 96), kind)
    values = rb.Quantized.from_ggml(blocks, format).dequantize()
    assert np.array_equal(values.T, gguf.quants.dequantize(blocks, kind))


def test_a_block_of_q4_0():
    block = np.uint8([[*np.float16([0.5]).view(np.uint8), *(0xF0 + np.arange(16))]])
    values = rb.Quantized.from_ggml(block, "Q4_0").dequantize()
    assert values[:, 0].tolist() == [*(np.arange(-8, 8) / 2), *[3.5] * 16]


@pytest.mark.parametrize("format", ["float32", "bfloat16", "float8_e4m3fn", "int4", "mxfp4"])
def test_a_row_has_the_same_bits_in_any_batch(format):
    a, b = normal(130, 700), normal(700, 90)
    packed = rb.prepack(rb.quantize(b, format) if format in FORMATS else b.astype(format))
    together = rb.matmul(a, packed)
    assert np.abs(together - a @ b).max() < 20
    for rows in (1, 2, 12, 13, 25, 129):
        assert np.array_equal(rb.matmul(a[-rows:], packed), together[-rows:])


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, np.float64, np.complex64])
def test_a_residual_is_added_before_the_activation_and_may_be_out(dtype):
    a, b, r, bias = (
        np.round(normal(*s)).astype(dtype) for s in [(2, 3, 8), (8, 5), (2, 3, 5), (5,)]
    )
    wanted = 2 * (a.astype(complex) @ b.astype(complex)).real + (r + bias).astype(complex).real
    activation = None if dtype == np.complex64 else "relu"
    wanted = np.maximum(wanted, 0) if activation else wanted
    options = {"bias": bias, "alpha": 2, "activation": activation}
    assert np.array_equal(rb.matmul(a, b, residual=r, **options), wanted)
    assert rb.matmul(a, b, residual=r, out=r, **options) is r and np.array_equal(r, wanted)


def test_empty_weights():
    for k, n in [(0, 3), (3, 0)]:
        b = rb.quantize(np.zeros((k, n), np.float32), "int4")
        for each in (b, rb.prepack(b), rb.prepack(b.dequantize())):
            assert np.array_equal(rb.matmul(np.ones((2, k), np.float32), each), np.zeros((2, n)))


B, CODES, SCALES = normal(64, 3), np.zeros((64, 3), int), np.ones((2, 3), np.float32)
INT4 = rb.quantize(B, "int4")


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: rb.quantize(B, "int3"), "format is 'int3'; expected one of 'int8'"),
        (lambda: rb.quantize(B, "int4", group=48), "group is 48; expected a multiple of 32"),
        (lambda: rb.quantize(B, "int4", group=-32), "group is -32"),
        (lambda: rb.quantize(B, "int4", group=32.0), "group is 32.0; expected an integer"),
        (lambda: rb.quantize(B, "mxfp4", group=64), "group is 64; expected 32"),
        (lambda: rb.quantize(B, "fp4", zero_points=True), "zero_points is set"),
        (lambda: rb.quantize(B, "int8", scale_dtype=np.float64), "scale_dtype is 'float64'"),
        (lambda: rb.quantize(B[0], "int4"), r"b has shape \(3,\); expected a matrix"),
        (lambda: rb.quantize(CODES, "int4"), "b has dtype int64"),
        (lambda: rb.quantize(np.ma.masked_array(B), "int4"), "b cannot be used"),
        (lambda: rb.Quantized("int4", CODES + 8, SCALES), "codes has values that int4 cannot"),
        (lambda: rb.Quantized("int4", CODES, SCALES[:, :2]), r"scales has shape \(2, 2\)"),
        (lambda: rb.Quantized("int4", CODES[:60], SCALES), "give the group size"),
        (lambda: rb.Quantized("int4", np.tile(CODES, (3, 1)), SCALES), "give the group size"),
        (lambda: rb.Quantized("int4", CODES, SCALES, CODES), r"zero_points has shape \(64, 3\)"),
        (lambda: rb.Quantized("mxfp4", CODES, SCALES), "scales has dtype float32"),
        (lambda: rb.Quantized.from_ggml(np.zeros((2, 20), np.uint8), "q4_0"), "18-byte blocks"),
        (lambda: rb.prepack(B.astype(float)), "b has dtype float64"),
        (lambda: pickle.dumps(rb.prepack(B)), "for this process only"),
        (lambda: INT4.T, "only MX"),
        (lambda: rb.matmul(B, INT4), r"b has shape \(64, 3\), which does not fit"),
        (lambda: rb.matmul(B.T.astype(float), INT4), "would be float64"),
        (lambda: rb.matmul(INT4, B.T), "a is quantized"),
        (lambda: rb.matmul(B.T, INT4, residual=B), r"residual has shape \(64, 3\)"),
        (lambda: rb.matmul(B.T, INT4, out_dtype=np.int32), "int32"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
