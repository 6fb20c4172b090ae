"""LU, Cholesky and triangles, at sizes that take every route."""

import itertools

import numpy as np
import pytest
from library import (
    adjoint,
    assert_near,
    has_kept_its_margin,
    is_complex,
    only,
    ours,
    positive_definite,
    random,
    reference,
    stored,
    threads,
    triangle,
    wide,
    with_op,
    workspace,
)

ORDERS = [*range(20), 23, 31, 32, 33, 47, 65, 100, 161, 310]
SHAPES = [(n, n) for n in ORDERS] + [
    (1, 5),
    (5, 1),
    (3, 7),
    (7, 3),
    (30, 9),
    (9, 30),
    (0, 4),
    (4, 0),
    (50, 21),
    (21, 41),
    (3, 90),
    (9000, 29),
    (2500, 70),
    (130, 700),
    (420, 390),
]


def lu(library, a):
    factors, pivots = stored(a), library.pivots(min(a.shape))
    info = library("getrf", *a.shape, factors, pivots)
    assert has_kept_its_margin(factors)
    return factors, pivots, info


def assert_is_lu(a, factors, pivots):
    count, swapped = len(pivots), a.copy()
    for i, row in enumerate(pivots - 1):
        swapped[[i, row]] = swapped[[row, i]]
    lower, upper = triangle(wide(factors[:, :count]), "L", "U"), np.triu(wide(factors[:count]))
    assert_near(swapped, lower @ upper, size=np.abs(upper).max(initial=0))
    assert np.abs(lower).max(initial=0) <= (1.42 if is_complex(a.dtype) else 1)


def cholesky(a, uplo):
    factor = only(a, uplo)
    return factor, ours("potrf", uplo, len(a), factor)


def assert_other_triangle_is_nan(a, uplo, diag="N"):
    assert (np.isnan(a) == np.isnan(only(np.ones_like(a), uplo, diag))).all()
    assert has_kept_its_margin(a)


def test_lu(dtype):
    for shape in SHAPES:
        a = random(dtype, *shape)
        factors, pivots, info = lu(ours, a)
        assert info == 0
        assert_is_lu(a, factors, pivots)
        if np.finfo(dtype).bits == 64 or min(shape) < 50:
            assert (pivots == lu(reference, a)[1]).all(), shape


def test_ties_go_to_the_first_row(dtype):
    # Hadamard matrices keep every step exact.
    a = np.ones((1, 1))
    while len(a) < 256:
        a = np.block([[a, a], [a, -a]])
        shuffled = a[np.random.default_rng(0).permutation(len(a))][:, :16].astype(dtype)
        if len(a) <= 8:
            assert (lu(ours, shuffled)[1] == lu(reference, shuffled)[1]).all()
        column = np.repeat(a[-1:].T, 3, axis=1).astype(dtype) * [0, 1, 1]
        column = column.astype(dtype)
        assert (lu(ours, column)[1] == lu(reference, column)[1]).all()


def test_a_zero_pivot_anywhere_leaves_the_factors_whole(dtype):
    for shape in (3, 7), (7, 14), (9, 5), (40, 50):
        for zero in range(min(shape)):
            a = random(dtype, *shape)
            a[:, zero] = 0
            factors, pivots, info = lu(ours, a)
            assert info == zero + 1
            assert_is_lu(a, factors, pivots)


def test_solves(dtype):
    for n, count, op in itertools.product(ORDERS[:-1], [0, 1, 3, 20], "NTC"):
        a, b = random(dtype, n, n), random(dtype, n, count, seed=1)
        factors, pivots, _ = lu(ours, a)
        x = stored(b)
        assert ours("getrs", op, n, count, factors, pivots, x) == 0
        assert_near(b, with_op(op, wide(a)) @ x, 4, np.abs(x).max(initial=0) * 4)
        if op == "N":
            again = stored(b)
            assert ours("gesv", n, count, stored(a), pivots, again) == 0
            assert (again == x).all() and has_kept_its_margin(again)


def test_inverse(dtype):
    for n in ORDERS:
        a = random(dtype, n, n)
        x, pivots, _ = lu(ours, a)
        assert ours("getri", n, x, pivots, workspace(dtype, n), max(n, 1)) == 0
        assert_near(np.eye(n, dtype=dtype), wide(x) @ a, 4, np.abs(x).max(initial=0) * 4)
        assert has_kept_its_margin(x)


@pytest.mark.parametrize("step", [1, -1, 2, -3, 0])
def test_swaps(dtype, step):
    pivots = np.random.default_rng(0).integers(1, 41, 130, dtype=np.int32)
    got, wanted = (stored(random(dtype, 40, 15)) for _ in range(2))
    ours("laswp", 15, got, 3, 30, pivots, step, info=False)
    reference("laswp", 15, wanted, 3, 30, pivots, step, info=False)
    assert (got == wanted).all()


@pytest.mark.parametrize("uplo", "UL")
def test_cholesky(dtype, uplo):
    for n in [*ORDERS, 705]:
        a = positive_definite(dtype, n)
        factor, info = cholesky(a + 5j * np.eye(n, dtype=dtype) if is_complex(dtype) else a, uplo)
        assert info == 0
        assert_other_triangle_is_nan(factor, uplo)
        lower = triangle(wide(factor), uplo) if uplo == "L" else adjoint(triangle(factor, uplo))
        assert_near(a, wide(lower) @ adjoint(lower))
        assert (factor.diagonal().imag == 0).all()

        b = random(dtype, n, 2)
        x = stored(b)
        assert ours("posv", uplo, n, 2, only(a, uplo), x) == 0
        assert_near(b, wide(a) @ x, 4)
        assert ours("potri", uplo, n, factor) == 0
        assert_other_triangle_is_nan(factor, uplo)
        assert_near(triangle(factor, uplo), triangle(np.linalg.inv(wide(a)), uplo), 4)


@pytest.mark.parametrize(("uplo", "diag"), ["UN", "UU", "LN", "LU"])
def test_triangles(dtype, uplo, diag):
    for n in ORDERS:
        a = triangle(random(dtype, n, n) / (2 * n + 2) + np.eye(n, dtype=dtype), uplo, diag)
        x = only(a, uplo, diag)
        for op, count in itertools.product("NTC", [1, 9]):
            b = stored(random(dtype, n, count))
            assert ours("trtrs", uplo, op, diag, n, count, x, b) == 0
            assert_near(random(dtype, n, count), with_op(op, wide(a)) @ b)
        assert ours("trtri", uplo, diag, n, x) == 0
        assert_other_triangle_is_nan(x, uplo, diag)
        assert_near(triangle(x, uplo, diag), np.linalg.inv(wide(a)))
        # The reference takes the diagonal as real, as a Cholesky factor's is.
        np.fill_diagonal(a, a.diagonal().real)
        x = only(a, uplo)
        assert ours("lauum", uplo, n, x) == 0
        assert_other_triangle_is_nan(x, uplo)
        product = wide(a) @ adjoint(a) if uplo == "U" else adjoint(a) @ wide(a)
        assert_near(triangle(x, uplo), triangle(product, uplo))


def test_condition_estimates_are_the_references(dtype):
    far = 2.0 ** (100 if np.finfo(dtype).bits == 32 else 960)
    for n, scale in itertools.product([0, 1, 2, 5, 9, 40, 150], [1, far, 1 / far]):
        general, definite = random(dtype, n, n), positive_definite(dtype, n)
        for name, option in [("gecon", "1"), ("gecon", "I"), ("pocon", "U"), ("pocon", "l")]:
            a = (general if name == "gecon" else definite) * scale
            factors = lu(ours, a)[0] if name == "gecon" else cholesky(a, option.upper())[0]
            norm = float(np.abs(wide(a)).sum(axis=int(option == "I")).max(initial=0))
            got, wanted = np.zeros((2, 1), np.finfo(dtype).dtype)
            for library, result in (ours, got), (reference, wanted):
                work = workspace(dtype, (2 if is_complex(dtype) else 4) * n), np.zeros(2 * n + 1)
                assert library(name, option, n, factors, norm, result, *work) == 0
            assert got == pytest.approx(wanted, rel=1e-2)


@pytest.mark.parametrize("n", [3, 12, 40, 400])
def test_a_subnormal_pivot_changes_only_its_column(dtype, n):
    a = random(dtype, n, n)
    pivots = lu(ours, a)[1]
    a[:, 1] *= 2.0 ** (-130 if np.finfo(dtype).bits == 32 else -1040)
    factors, own, info = lu(ours, a)
    assert info == 0 and np.isfinite(factors).all()
    assert (own[:3] == pivots[:3]).all()


@pytest.mark.parametrize(("n", "zero"), [(4, 2), (14, 9), (160, 101), (500, 333)])
def test_info_is_the_first_zero_pivot(dtype, n, zero):
    a = random(dtype, n, n)
    a[:, [zero - 1, n - 1]] = 0
    factors, pivots, info = lu(ours, a)
    assert info == zero
    assert_is_lu(a, factors, pivots)
    b = stored(random(dtype, n, 2))
    assert ours("gesv", n, 2, stored(a), pivots, b) == zero
    assert ours("trtrs", "U", "N", "N", n, 2, factors, b) == zero
    assert (b == random(dtype, n, 2)).all()
    assert ours("getri", n, factors, pivots, workspace(dtype, n), n) == zero
    assert ours("trtri", "U", "N", n, factors) == ours("potri", "U", n, factors) == zero
    assert ours("gels", "N", n, n, 2, stored(a), b, workspace(dtype, 2 * n), 2 * n) == zero


@pytest.mark.parametrize("n", [1, 3, 7, 30, 70, 330])
def test_nan_reaches_the_inverse(dtype, n):
    for place, value in itertools.product(
        [np.s_[:], (0, 0), (n - 1, n // 2), (0, n - 1)], [np.nan]
    ):
        a = random(dtype, n, n)
        a[place] = value
        factors, pivots, _ = lu(ours, a)
        assert ((np.arange(n) < pivots) & (pivots <= n)).all()
        ours("getri", n, factors, pivots, workspace(dtype, n), n)
        assert np.isnan(factors).any()


@pytest.mark.parametrize(("n", "bad"), [(5, 1), (8, 8), (20, 14), (300, 215), (750, 1), (750, 702)])
@pytest.mark.parametrize("uplo", "UL")
def test_info_is_the_first_pivot_that_is_not_positive(dtype, n, bad, uplo):
    good = positive_definite(dtype, n)
    for value in -1, 0, np.nan:
        a = good.copy()
        a[bad - 1, : bad - 1] = a[: bad - 1, bad - 1] = 0
        a[bad - 1, bad - 1] = value
        factor, info = cholesky(a, uplo)
        assert info == bad
        # Octave returns what has been factored.
        leading = np.s_[: bad - 1, : bad - 1]
        assert_near(
            triangle(factor[leading], uplo), triangle(cholesky(good[leading], uplo)[0], uplo)
        )
        with threads(1):
            assert np.array_equal(factor, cholesky(a, uplo)[0], equal_nan=True)


@pytest.mark.parametrize("n", [3, 12, 60, 400])
def test_extreme_scales_give_the_scaled_answer(dtype, n):
    a, definite, b = random(dtype, n, n), positive_definite(dtype, n), random(dtype, n, 9)
    plain, pivots, _ = lu(ours, a)
    for power in [70, -70, 100, -100] if np.finfo(dtype).bits == 32 else [540, -540, 960, -960]:
        scale = 2.0**power
        factors, own, info = lu(ours, a * scale)
        assert info == 0 and (own == pivots).all()
        assert_near(np.tril(factors, -1) + np.triu(factors) / scale, plain, n)
        for name, first, last in (
            ("gesv", [], [stored(a * scale), own]),
            ("posv", ["L"], [stored(definite * scale)]),
        ):
            x = stored(b * scale)
            assert ours(name, *first, n, 9, *last, x) == 0
            assert_near(b, wide(a if name == "gesv" else definite) @ x, 4, np.abs(x).max() * 4)


def test_the_bits_are_the_same_on_any_threads(dtype):
    def results():
        for m, n in (530, 530), (3000, 100), (150, 800):
            yield from lu(ours, random(dtype, m, n))[:2]
        for uplo, n in itertools.product("UL", [290, 730]):
            factor = cholesky(positive_definite(dtype, n), uplo)[0]
            yield factor.copy()
            ours("potri", uplo, n, factor)
            yield factor

    with threads(1):
        wanted = list(results())
    for count in 2, 3, 7:
        with threads(count):
            for got, same in zip(results(), wanted):
                assert np.array_equal(got, same, equal_nan=True)
