"""QR, LQ and reflectors, beside the reference: other routines read what these leave."""

import itertools

import numpy as np
import pytest
from library import (
    adjoint,
    adjoint_letter,
    assert_near,
    has_kept_its_margin,
    is_complex,
    ours,
    random,
    reference,
    stored,
    threads,
    triangle,
    wide,
    with_op,
    workspace,
)

SHAPES = [(n, n) for n in (0, 1, 2, 3, 4, 5, 8, 9, 17, 33, 70, 203)] + [
    (1, 6),
    (6, 1),
    (7, 3),
    (5, 11),
    (0, 3),
    (3, 0),
    (41, 30),
    (30, 150),
    (2300, 37),
    (520, 490),
]
KINDS = ["qr", "lq"]


def factor(library, kind, a):
    factors, tau, length = stored(a), np.zeros(min(a.shape), a.dtype), max(a.shape[kind == "qr"], 1)
    work = workspace(a.dtype, length + 1)
    assert library(f"ge{kind}f", *a.shape, factors, tau, work, length) == 0
    assert has_kept_its_margin(factors) and np.isnan(work[-1])
    return factors, tau


def generate(library, kind, factors, tau, made):
    """The first `made` columns of a QR's Q, or rows of an LQ's."""
    shape = (len(factors), made) if kind == "qr" else (made, factors.shape[1])
    q = stored(np.full(shape, np.nan, factors.dtype))
    part = np.s_[:, : len(tau)] if kind == "qr" else np.s_[: len(tau)]
    q[part] = factors[part]
    assert (
        library(f"org{kind}", *shape, len(tau), q, tau, workspace(q.dtype, made), max(made, 1)) == 0
    )
    assert has_kept_its_margin(q)
    return q


def fit(library, op, a, b):
    x = stored(np.full((max(a.shape), b.shape[1]), np.nan, a.dtype))
    x[: len(b)] = b
    length = max(min(a.shape) + max(min(a.shape), b.shape[1]), 1)
    assert (
        library("gels", op, *a.shape, b.shape[1], stored(a), x, workspace(a.dtype, length), length)
        == 0
    )
    assert has_kept_its_margin(x)
    return x


@pytest.mark.parametrize("kind", KINDS)
def test_factors_and_q(dtype, kind):
    for shape in SHAPES:
        tall = random(dtype, *shape)
        a = tall if kind == "qr" else tall.T
        factors, tau = factor(ours, kind, a)
        if min(shape) < 100 or np.finfo(dtype).bits == 64:
            for got, wanted in zip((factors, tau), factor(reference, kind, a)):
                assert_near(got, wanted, 2 + min(shape))
        for made in {len(tau), min(shape[0], 560)}:
            q = wide(generate(ours, kind, factors, tau, made))
            q, r = (q, factors) if kind == "qr" else (q.T, factors.T)
            assert_near(np.eye(made, dtype=dtype), adjoint(q) @ q, 2)
            assert_near(tall, q[:, : len(tau)] @ np.triu(r[: len(tau)]), 2)


@pytest.mark.parametrize(("kind", "side"), list(itertools.product(KINDS, "LR")))
def test_products_with_q(dtype, kind, side):
    for order, count, others in [
        (1, 1, 1),
        (4, 0, 2),
        (7, 5, 3),
        (40, 40, 1),
        (90, 37, 101),
        (1100, 9, 100),
        (450, 70, 410),
    ]:
        factors, tau = factor(
            ours, kind, random(dtype, *(order, count)[:: 1 if kind == "qr" else -1])
        )
        c = random(dtype, *(order, others)[:: 1 if side == "L" else -1], seed=1)
        for op in "N", adjoint_letter(dtype):
            got, wanted = stored(c), stored(c)
            for library, out in (ours, got), (reference, wanted):
                work = workspace(dtype, others)
                assert (
                    library(
                        f"orm{kind}", side, op, *c.shape, count, factors, tau, out, work, others
                    )
                    == 0
                )
            assert_near(got, wanted, 2)
            assert has_kept_its_margin(got)


def test_least_squares(dtype):
    far = 2.0 ** (120 if np.finfo(dtype).bits == 32 else 1000)
    for shape, count in [
        ((1, 1), 1),
        ((5, 3), 2),
        ((3, 5), 2),
        ((90, 20), 1),
        ((20, 90), 30),
        ((700, 60), 5),
    ]:
        for op in "N", adjoint_letter(dtype):
            a = random(dtype, *shape)
            system = with_op(op, wide(a))
            b = random(dtype, len(system), count, seed=1)
            wanted = np.linalg.pinv(system) @ b
            residual = np.linalg.norm(system @ wanted - b, axis=0)
            for scale in 1, far, 1 / far:
                x = fit(ours, op, a * scale, b * scale)
                assert_near(x[: len(wanted)], wanted, 8)
                assert np.linalg.norm(x[len(wanted) :] / scale, axis=0) == pytest.approx(
                    residual, abs=1e-3
                )
    assert (fit(ours, "N", np.zeros((5, 3), dtype), random(dtype, 5, 2)) == 0).all()
    assert (fit(ours, "N", np.zeros((0, 3), dtype), random(dtype, 0, 2)) == 0).all()
    assert np.isnan(fit(ours, "N", np.full((5, 3), np.nan, dtype), random(dtype, 5, 2))).any()


def test_the_householder_convention(dtype):
    factors, tau = factor(ours, "qr", np.array([[3], [4]], dtype))
    assert [*factors[:, 0], *tau] == pytest.approx([-5, 0.5, 1.6])
    for n in 3, 50:
        a = np.triu(random(np.finfo(dtype).dtype, n, n)).astype(dtype)
        factors, tau = factor(ours, "qr", a)
        assert (factors == a).all() and (tau == 0).all()


def test_a_column_near_overflow_stays_finite(dtype):
    a = np.array([[0.61, 1e-3], [0.006, 2e-3]]) * float(np.finfo(dtype).max)
    factors, tau = factor(ours, "qr", a.astype(dtype))
    assert np.isfinite(factors).all() and np.isfinite(tau).all()
    assert factors[0, 0] == pytest.approx(-np.hypot(*a[:, 0]))


@pytest.mark.parametrize("shape", [(3, 3), (30, 13), (1500, 20)])
def test_extreme_scales_give_the_scaled_answer(dtype, shape):
    a = random(dtype, *shape)
    plain, tau = factor(ours, "qr", a)
    for power in [70, -70, 100, -100] if np.finfo(dtype).bits == 32 else [540, -540, 960, -960]:
        factors, own = factor(ours, "qr", a * 2.0**power)
        assert_near(np.tril(factors, -1) + np.triu(factors) / 2.0**power, plain, 4)
        assert_near(own, tau, 4)


def test_one_reflector(dtype):
    for n, step in itertools.product([0, 1, 2, 3, 9, 300], [1, 2]):
        results = []
        for library in ours, reference:
            x, tau = random(dtype, n * step + 2), workspace(dtype, 1)
            library("larfg", n, x, x[1:], step, tau, info=False)
            results.append(np.append(x, tau))
        assert_near(*results)
    for side, step, shape in itertools.product("LR", [1, -2], [(1, 1), (6, 9), (700, 300)]):
        v, tau = random(dtype, 2 * max(shape)) / 10, random(dtype, 1)
        got, wanted = (stored(random(dtype, *shape)) for _ in range(2))
        for library, c in (ours, got), (reference, wanted):
            library("larf", side, *shape, v, step, tau, c, workspace(dtype, max(shape)), info=False)
        assert_near(got, wanted)


@pytest.mark.parametrize(("direction", "storage"), ["FC", "FR", "BC", "BR"])
def test_blocks_of_reflectors(dtype, direction, storage):
    for order, count, others in (1, 1, 1), (5, 5, 2), (30, 7, 11), (200, 40, 90), (300, 260, 3):
        v, tau = random(dtype, order, count) / order, random(dtype, count) / 2
        tau[count // 2] *= count == 1
        square = v[:count] if direction == "F" else v[order - count :]
        square[triangle(np.ones((count, count), bool), "U" if direction == "F" else "L")] = np.nan
        v = stored(v if storage == "C" else v.T)
        t, wanted = (stored(np.full((count, count), np.nan, dtype)) for _ in range(2))
        for library, out in (ours, t), (reference, wanted):
            library("larft", direction, storage, order, count, v, tau, out, info=False)
        assert (np.isnan(t) == np.isnan(wanted)).all()
        assert_near(np.nan_to_num(t), np.nan_to_num(wanted))
        for side, op in itertools.product("LR", ["N", adjoint_letter(dtype)]):
            c = random(dtype, *(order, others)[:: 1 if side == "L" else -1])
            got, wanted = stored(c), stored(c)
            for library, out in (ours, got), (reference, wanted):
                work = stored(np.zeros((others, count), dtype))
                library(
                    "larfb",
                    side,
                    op,
                    direction,
                    storage,
                    *c.shape,
                    count,
                    v,
                    t,
                    out,
                    work,
                    info=False,
                )
            assert_near(got, wanted)


def test_a_query_is_rounded_up_and_writes_nothing_else(dtype):
    n, work, a = 2**24 + 1, workspace(dtype, 2), workspace(dtype, 1)
    assert ours("geqrf", 1, n, a, 1, a, work, -1) == 0
    assert int(work[0].real) >= n and np.isnan([work[1], a[0]]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_the_bits_are_the_same_on_any_threads(dtype, kind):
    def results():
        for shape in (4000, 70), (250, 230), (100, 600), (640, 560):
            factors, tau = factor(ours, kind, random(dtype, *shape[:: 1 if kind == "qr" else -1]))
            yield from (factors, tau, generate(ours, kind, factors, tau, len(tau)))
            if is_complex(dtype) == (kind == "qr"):
                yield fit(ours, "N", random(dtype, *shape), random(dtype, shape[0], 50))

    with threads(1):
        wanted = list(results())
    for count in 2, 5:
        with threads(count):
            for got, same in zip(results(), wanted):
                assert np.array_equal(got, same)
