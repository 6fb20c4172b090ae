"""Levels 1, 2 and 3 against NumPy, over shapes, strides and dtypes."""

import numpy as np
import pytest
import ridgeblas as rb
from hypothesis import given
from strategies import WIDE, assert_holds, check, drawn, exact, laid_out, promoted

cases = given(drawn())
TRANS = {"N": lambda a: a, "T": lambda a: a.T, "C": lambda a: a.conj().T}


def half(n, uplo, width=None):
    rows, cols = np.indices((n, n))
    distance = cols - rows if uplo == "upper" else rows - cols
    return (distance >= 0) & (distance <= (n if width is None else width))


def mirror(a, hermitian):
    return a.conj().T if hermitian else a.T


def whole(triangle, hermitian):
    diagonal = np.diag(np.diag(triangle))
    off = triangle - diagonal
    return off + mirror(off, hermitian) + (diagonal.real if hermitian else diagonal)


def stored(d, values, uplo, storages=("full", "packed", "banded")):
    """One triangle of `values` as an argument, its options, and as a matrix."""
    n, storage = len(values), d.pick(*storages)
    if storage == "full":
        return d.place(values), {}, exact(values) * half(n, uplo)
    if storage == "packed":
        return d.place(values.T[half(n, uplo).T]), {}, exact(values) * half(n, uplo)
    width = d.pick(0, 1, 4)
    band = np.ones((width + 1, n), values.dtype)
    rows, cols = np.nonzero(half(n, uplo, width))
    band[rows - cols + (width if uplo == "upper" else 0), cols] = values[rows, cols]
    return d.place(band), {"banded": True}, exact(values) * half(n, uplo, width)


def addend(d, *shape, real=False):
    """The array or None, the options, the factor and the term."""
    if d.pick(False, True):
        return None, {}, 0, np.zeros(shape)
    c, beta = d.array(*shape), d.pick(None, d.factor(real))
    return c, {"beta": beta}, beta, (1 if beta is None else beta) * exact(c)


@cases
def test_copy_scal_and_axpy(d):
    n, alpha, beta = d.size(), d.factor(), d.factor()
    x, y = d.array(n), d.array(n)
    check(d, rb.copy, [x], {}, exact(x), promoted([x]), start=0)
    check(d, rb.scal, [x, alpha], {}, alpha * exact(x), promoted([x], alpha), start=0)
    expected, options = alpha * exact(x) + beta * exact(y), {"alpha": alpha, "beta": beta}
    check(d, rb.axpy, [x, y], options, expected, promoted([x, y], alpha, beta), start=1)


@cases
def test_swap_and_rot(d):
    d.dtypes = [d.pick(*WIDE)]
    n = d.size()
    old_x, old_y = d.values(n), d.values(n)
    x, y = (laid_out(v, d.pick("C", "every other", "reversed")) for v in (old_x, old_y))
    assert rb.swap(x, y) is None
    rb.rot(y, x, 2, 0.5)
    assert_holds(y, 2 * old_x + 0.5 * old_y, y.dtype)
    assert_holds(x, 2 * old_y - 0.5 * old_x, x.dtype)


@pytest.mark.parametrize(
    "a, b, expected",
    [(3, 4, (0.6, 0.8, 5.0)), (-2, 0, (1.0, 0.0, -2.0)), (3, 4j, (0.6, -0.8j, 5 + 0j))],
)
def test_rotg(a, b, expected):
    found = rb.rotg(a, b)
    assert found == pytest.approx(expected, rel=1e-15)
    assert list(map(type, found)) == list(map(type, expected))


@cases
def test_rotm(d):
    d.dtypes, n, flag = [d.pick(np.float32, np.float64)], d.size(), d.pick(-2, -1, 0, 1)
    old = d.values(2, n)
    x, y = (laid_out(v, d.pick("C", "every other", "reversed")) for v in old)
    rb.rotm(x, y, d.pick(tuple, np.float32)([flag, 2, 3, 4, 5]))
    h = {-2: np.eye(2), -1: [[2, 4], [3, 5]], 0: [[1, 4], [3, 1]], 1: [[2, 1], [-1, 5]]}[flag]
    assert_holds(np.stack([x, y]), h @ old, old.dtype)


@pytest.mark.parametrize("given", [(2, 3, 4, 1), (2, 3, 1, 4), (1e-12, 1, 4, 1)])
def test_rotmg_zeroes_y_and_keeps_the_length(given):
    d1, _, x, param = rb.rotmg(*given)
    pair = np.float64(given[2:])
    rb.rotm(pair[:1], pair[1:], param)
    assert pair == pytest.approx([x, 0], rel=1e-14)
    assert d1 * x**2 == pytest.approx(np.dot(given[:2], np.square(given[2:])), rel=1e-14)


@cases
def test_reductions(d):
    n, conjugate = d.size(), d.pick(False, True)
    x, y = d.array(n), d.array(n)
    result = rb.dot(x, y, conjugate=conjugate)
    assert isinstance(result, np.generic)
    assert_holds(result, (np.vdot if conjugate else np.dot)(exact(x), exact(y)), promoted([x, y]))
    sizes, real = abs(exact(x).real) + abs(exact(x).imag), np.finfo(promoted([x]))
    assert_holds(rb.asum(x), sizes.sum(), real.dtype)
    assert rb.nrm2(x).dtype == real.dtype
    np.testing.assert_allclose(rb.nrm2(x), np.linalg.norm(exact(x)), rtol=2 * real.eps)
    if n > 0:
        assert (rb.iamax(x), rb.iamin(x)) == (sizes.argmax(), sizes.argmin())


@cases
def test_gemv(d):
    a, trans, alpha = d.array(d.size(), d.size()), d.pick(*TRANS), d.factor()
    matrix = TRANS[trans](exact(a))
    x = d.array(matrix.shape[1])
    y, options, beta, term = addend(d, len(matrix))
    options |= {"alpha": alpha, "trans": trans}
    expected = alpha * matrix @ exact(x) + term
    check(d, rb.gemv, [a, x, y], options, expected, promoted([a, x, y], alpha, beta), start=2)


@cases
def test_gemv_on_a_band(d):
    values, trans, alpha = d.values(d.size(), d.size()), d.pick(*TRANS), d.factor()
    below, above = d.pick(0, 1, 4), d.pick(0, 2, 6)
    inside = np.triu(np.tril(np.ones(values.shape, bool), above), -below)
    band = np.ones((below + above + 1, values.shape[1]), values.dtype)
    rows, cols = np.nonzero(inside)
    band[above + rows - cols, cols] = values[rows, cols]
    matrix = TRANS[trans](exact(values) * inside)
    a, x = d.place(band), d.array(matrix.shape[1])
    y, options, beta, term = addend(d, len(matrix))
    options |= {"alpha": alpha, "trans": trans, "banded": (below, above)}
    if len(values) != values.shape[1]:
        options["rows"] = len(values)
    expected = alpha * matrix @ exact(x) + term
    check(d, rb.gemv, [a, x, y], options, expected, promoted([a, x, y], alpha, beta), start=2)


@cases
def test_symv(d):
    n, uplo, hermitian, alpha = d.size(), d.pick("upper", "lower"), d.pick(False, True), d.factor()
    a, storage, triangle = stored(d, d.values(n, n), uplo)
    x = d.array(n)
    y, options, beta, term = addend(d, n)
    options |= storage | {"alpha": alpha, "uplo": uplo, "hermitian": hermitian}
    expected = alpha * whole(triangle, hermitian) @ exact(x) + term
    check(d, rb.symv, [a, x, y], options, expected, promoted([a, x, y], alpha, beta), start=2)


def triangular(d, n, storages):
    """A diagonal of ones and twos keeps substitution exact."""
    values, uplo = d.values(n, n), d.pick("upper", "lower")
    np.fill_diagonal(values, d.random.integers(1, 3, n))
    a, options, matrix = stored(d, values, uplo, storages)
    options |= {"uplo": uplo, "trans": d.pick(*TRANS), "unit_diagonal": d.pick(False, True)}
    if options["unit_diagonal"]:
        np.fill_diagonal(matrix, 1)
    return a, options, TRANS[options["trans"]](matrix)


def as_dtype(values, dtype):
    return (values if dtype.kind == "c" else values.real).astype(dtype)


@cases
def test_trmv_and_trsv(d):
    n = d.size()
    a, options, matrix = triangular(d, n, ["full", "packed", "banded"])
    x = d.array(n)
    product, dtype = matrix @ exact(x), promoted([a, x])
    check(d, rb.trmv, [a, x], options, product, dtype, start=1)
    check(d, rb.trsv, [a, d.place(as_dtype(product, dtype))], options, exact(x), dtype, start=1)


@cases
def test_trmm_and_trsm(d):
    b, side, alpha = d.array(d.size(), d.size()), d.pick("left", "right"), d.factor()
    a, options, matrix = triangular(d, b.shape[side == "right"], ["full"])
    options |= {"side": side, "alpha": alpha}
    product = matrix @ exact(b) if side == "left" else exact(b) @ matrix
    dtype = promoted([a, b], alpha)
    check(d, rb.trmm, [a, b], options, alpha * product, dtype, start=1)
    right = d.place(as_dtype(product, dtype))
    check(d, rb.trsm, [a, right], options, alpha * exact(b), dtype, start=1)


@cases
def test_ger(d):
    x, y, alpha, conjugate = d.array(d.size()), d.array(d.size()), d.factor(), d.pick(False, True)
    a = d.array(len(x), len(y))
    expected = exact(a) + alpha * np.outer(exact(x), exact(y).conj() if conjugate else exact(y))
    options = {"alpha": alpha, "conjugate": conjugate}
    check(d, rb.ger, [x, y, a], options, expected, promoted([x, y, a], alpha), start=2)


def with_real_diagonal(values):
    np.fill_diagonal(values, np.diag(values).real)
    return values


@cases
def test_syr_and_syr2(d):
    n, uplo, hermitian = d.size(), d.pick("upper", "lower"), d.pick(False, True)
    vectors = [d.array(n) for _ in range(d.pick(1, 2))]
    alpha = d.factor(real=hermitian and len(vectors) == 1)
    values = with_real_diagonal(d.values(n, n))
    a = stored(d, values, uplo, ["full", "packed"])[0]
    term = alpha * exact(vectors[0])[:, None] * mirror(exact(vectors[-1])[:, None], hermitian)
    term = term + mirror(term, hermitian) if len(vectors) == 2 else term
    expected = exact(values) + term * half(n, uplo)
    expected = expected if a.ndim == 2 else expected.T[half(n, uplo).T]
    function, arguments = (rb.syr, rb.syr2)[len(vectors) - 1], [*vectors, a]
    options = {"alpha": alpha, "uplo": uplo, "hermitian": hermitian}
    check(d, function, arguments, options, expected, promoted(arguments, alpha), start=-1)


def test_a_long_update_gives_the_same_bits_into_a_copy_as_in_place():
    x, packed = np.linspace(0, 1, 256), np.linspace(1, 2, 256 * 257 // 2)
    copy = rb.syr(x, packed)
    assert copy[-1] == 3 and (rb.syr(x, packed, out=packed) == copy).all()


@cases
def test_gemm_and_gemmt(d):
    uplo, trans_a, trans_b = d.pick(None, "upper", "lower"), d.pick(*TRANS), d.pick(*TRANS)
    m, k, alpha = d.size(), d.size(), d.factor()
    n = m if uplo else d.size()
    a = d.array(*((m, k) if trans_a == "N" else (k, m)))
    b = d.array(*((k, n) if trans_b == "N" else (n, k)))
    c, options, beta, term = addend(d, m, n)
    options |= {"alpha": alpha, "trans_a": trans_a, "trans_b": trans_b}
    expected = alpha * TRANS[trans_a](exact(a)) @ TRANS[trans_b](exact(b)) + term
    dtype = promoted([a, b, c], alpha, beta)
    if uplo is None:
        return check(d, rb.gemm, [a, b, c], options, expected, dtype, start=2)
    expected = np.where(half(n, uplo), expected, 0 if c is None else exact(c))
    written = half(n, uplo) if c is None else None
    check(d, rb.gemmt, [a, b, c], options | {"uplo": uplo}, expected, dtype, 2, written)


@cases
def test_symm(d):
    b, side, alpha = d.array(d.size(), d.size()), d.pick("left", "right"), d.factor()
    n, uplo, hermitian = b.shape[side == "right"], d.pick("upper", "lower"), d.pick(False, True)
    a, _, triangle = stored(d, d.values(n, n), uplo, ["full"])
    c, options, beta, term = addend(d, *b.shape)
    options |= {"alpha": alpha, "uplo": uplo, "hermitian": hermitian, "side": side}
    matrix = whole(triangle, hermitian)
    expected = alpha * (matrix @ exact(b) if side == "left" else exact(b) @ matrix) + term
    check(d, rb.symm, [a, b, c], options, expected, promoted([a, b, c], alpha, beta), start=2)


@cases
def test_syrk_and_syr2k(d):
    shape, trans = (d.size(), d.size()), d.pick(*TRANS)
    uplo, hermitian, n = d.pick("upper", "lower"), d.pick(False, True), shape[trans != "N"]
    factors = [d.array(*shape) for _ in range(d.pick(1, 2))]
    alpha, beta = d.factor(real=hermitian and len(factors) == 1), d.factor(real=hermitian)
    c = d.pick(False, True) and d.place(with_real_diagonal(d.values(n, n)))
    c, beta, old = (None, 0, 0) if c is False else (c, beta, exact(c))
    left, right = TRANS[trans](exact(factors[0])), TRANS[trans](exact(factors[-1]))
    term = alpha * left @ mirror(right, hermitian)
    term = term + mirror(term, hermitian) if len(factors) == 2 else term
    expected = np.where(half(n, uplo), term + beta * old, old)
    function, arguments = (rb.syrk, rb.syr2k)[len(factors) - 1], [*factors, c]
    options = {"alpha": alpha, "beta": beta, "uplo": uplo, "hermitian": hermitian, "trans": trans}
    dtype, written = promoted(arguments, alpha, beta), half(n, uplo) if c is None else None
    check(d, function, arguments, options, expected, dtype, -1, written)


@cases
def test_dgmm(d):
    a, side = d.array(d.size(), d.size()), d.pick("left", "right")
    x = d.array(a.shape[side == "right"])
    expected = exact(a) * (exact(x)[:, None] if side == "left" else exact(x))
    check(d, rb.dgmm, [x, a], {"side": side}, expected, promoted([x, a]), start=1)


@cases
def test_add(d):
    r, alpha = d.array(d.size(), d.size()), d.factor()
    c, options, beta, term = addend(d, *r.shape)
    expected, dtype = alpha * exact(r) + term, promoted([r, c], alpha, beta)
    check(d, rb.add, [r, c], options | {"alpha": alpha}, expected, dtype, start=d.pick(0, 1))
