"""ridgeblas.linalg gives what numpy.linalg gives."""

import itertools

import numpy as np
import pytest
from ridgeblas import linalg

TYPES = "fdFD"


def random(code, *shape):
    generator = np.random.default_rng(shape)
    a = generator.standard_normal(shape) + 1j * generator.standard_normal(shape)
    return (a if code in "FD" else a.real).astype(code)


def expect_same(name, *arguments, **options):
    before = [np.array(each) for each in arguments]
    try:
        wanted = getattr(np.linalg, name)(*arguments, **options)
    except Exception as error:
        with pytest.raises(TypeError if isinstance(error, TypeError) else type(error)):
            getattr(linalg, name)(*arguments, **options)
        return
    got = getattr(linalg, name)(*arguments, **options)
    assert getattr(got, "_fields", None) == getattr(wanted, "_fields", None)
    for x, y in zip(
        *((each if isinstance(each, tuple) else [each]) for each in (got, wanted)), strict=True
    ):
        assert (type(x), x.dtype, x.shape) == (type(y), y.dtype, y.shape)
        precision = 2e-4 if x.dtype.char in "fF" else 1e-11
        # A logarithm's error is absolute.
        size = np.abs(y[np.isfinite(y)]).max(initial=name == "slogdet")
        np.testing.assert_allclose(x, y, 0, precision * size)
    for each, old in zip(arguments, before):
        np.testing.assert_array_equal(each, old)


@pytest.mark.parametrize("code", TYPES)
def test_square_matrices(code):
    for n, batch in itertools.product([0, 1, 3, 20, 90], [(), (0,), (2, 3)]):
        a = random(code, *batch, n, n) / (1 + n) + np.eye(n, dtype=code)[::-1]
        for layout in a, a.swapaxes(-1, -2), a[..., ::-1, :]:
            for name in "inv", "det", "slogdet":
                expect_same(name, layout)
            for shape in (n,), (n, 2), (4, 1, 1, n, 0), (1, n, 3):
                expect_same("solve", layout, random(code, *shape))
        definite = random(code, *batch, n, n) / (1 + n) + 4 * np.eye(n, dtype=code)
        expect_same("cholesky", definite)
        expect_same("cholesky", definite, upper=True)


@pytest.mark.parametrize("code", TYPES)
def test_any_shape(code):
    for shape in (0, 0), (3, 0), (0, 3), (1, 1), (5, 3), (3, 5), (4, 4), (70, 40):
        for batch, mode in itertools.product([(), (2,)], ["reduced", "complete", "r", "raw"]):
            expect_same("qr", random(code, *batch, *shape), mode=mode)
        for more in (), (2,):
            expect_same("lstsq", random(code, *shape), random(code, shape[0], *more))
    deficient, b = random(code, 9, 2) @ random(code, 2, 4), random(code, 9)
    expect_same("lstsq", deficient, b, rcond=1e-5)
    expect_same("lstsq", np.zeros((9, 4), code), b)
    expect_same("lstsq", random(code, 9, 4), b, rcond=0.6)
    expect_same("lstsq", random(code, 9, 4) * (np.finfo(code).max / 64), b * 1e10)


@pytest.mark.parametrize("code", TYPES)
def test_spectra(code):
    """Vectors may differ in their signs, so they are judged by what they rebuild."""

    def expect_alike(name, a, rebuild, **options):
        got, wanted = (getattr(each, name)(a, **options) for each in (linalg, np.linalg))
        assert got._fields == wanted._fields
        assert [(x.dtype, x.shape) for x in got] == [(x.dtype, x.shape) for x in wanted]
        np.testing.assert_allclose(*rebuild(*got), atol=500 * np.finfo(code).eps)

    for batch, (m, n) in itertools.product(
        [(), (2,), (0,)], [(0, 0), (0, 2), (1, 1), (4, 4), (5, 3), (30, 41)]
    ):
        a, k = random(code, *batch, m, n), min(m, n)
        expect_same("svd", a, compute_uv=False)
        for full in False, True:
            expect_alike(
                "svd",
                a,
                lambda u, s, vh: (u[..., :k] * s[..., None, :] @ vh[..., :k, :], a),  # noqa: B023
                full_matrices=full,
            )
        square = a[..., :k, :k]
        expect_same("svd", square, compute_uv=False, hermitian=True)
        whole = square + square.conj().swapaxes(-1, -2)
        for triangle in "UL":
            expect_same("eigvalsh", square, triangle)
            half = (np.triu if triangle == "U" else np.tril)(whole)
            expect_alike("eigh", half, lambda w, z: (whole @ z, z * w[..., None, :]), UPLO=triangle)  # noqa: B023
        for general in square, np.triu(square):
            expect_alike("eig", general, lambda w, z: (general @ z, z * w[..., None, :]))  # noqa: B023
        expect_same("eigvals", np.triu(square))
    expect_same("svd", np.ones((0, 2), code))
    for name in "eigh", "eigvalsh", "eig", "eigvals", "svd":
        expect_same(name, np.ones(3))
        with pytest.raises(linalg.LinAlgError):
            getattr(linalg, name)(np.full((3, 3), np.inf, code))


def test_types_are_promoted():
    for first, second in itertools.product("?ilfdFDe", repeat=2):
        expect_same("solve", np.eye(2, dtype=first), np.ones(2, second))
    expect_same("solve", [[2, 1], [1, 3]], [1, 2])
    expect_same("inv", np.eye(2, dtype=">f8"))


def test_errors_and_special_values():
    singular, nan = np.ones((2, 3, 3)), np.full((2, 2), np.nan)
    for name in "inv", "cholesky", "det", "slogdet":
        for a in singular, np.ones(3), np.ones((2, 3)), np.float64(1), [["a"]], -np.eye(2):
            expect_same(name, a)
    for b in np.ones(2), np.ones((3, 1)), np.ones((5, 3, 1)), 1.0:
        expect_same("solve", singular, b)
        expect_same("lstsq", np.arange(3.0)[:, None], b)
    expect_same("qr", singular, mode="thin")
    expect_same("qr", np.ones(3))
    expect_same("det", np.diag([1e200, 1e200, 1e-200, 1e-199]))
    expect_same("inv", nan)
    with pytest.raises(linalg.LinAlgError):
        linalg.lstsq(nan, np.ones(2))
    with pytest.raises(TypeError, match="mask"):
        linalg.inv(np.ma.masked_equal(np.eye(2), 0))


def test_a_tall_fit_in_single_precision_keeps_its_rank():
    t = np.linspace(0, 100, 20000)
    expect_same("lstsq", np.float32(np.c_[t**0, t, t * t]), np.float32(5 + t / 10 + t * t / 1000))


def test_signs_at_the_ends_of_the_range():
    expect_same("slogdet", np.diag([-1, np.inf]))
    assert linalg.slogdet([[1e-320 + 1e-320j]]).sign == pytest.approx((1 + 1j) / np.sqrt(2))
