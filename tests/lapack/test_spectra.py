"""Eigenvalues and singular values, on the matrices that are hard for them."""

import itertools
import mmap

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
    workspace,
)


def real(dtype, count):
    return np.zeros(max(count, 1), np.finfo(dtype).dtype)


def rooms(dtype, length, *, reals=None, integers=None):
    """work and its length; for complex types `reals`; and `integers`."""
    return (
        workspace(dtype, length),
        length,
        *(reals if is_complex(dtype) else []),
        *(integers or []),
    )


def eigh(library, driver, a, uplo="L", what="V"):
    n, dtype = len(a), a.dtype
    own, values, size = only(a, uplo), real(dtype, n), 2 * n * n + 30 * n + 30
    reals, integers = [real(dtype, size), size], [library.pivots(size), size]
    if driver == "syevr":
        z, found = stored(np.zeros_like(a)), library.pivots(1)
        room = rooms(dtype, size, reals=reals, integers=integers)
        subset = 0.0, 0.0, 0, 0, 0.0, found
        info = library(
            driver, what, "A", uplo, n, own, *subset, values, z, library.pivots(2 * n + 2), *room
        )
        assert found == n or info != 0
    else:
        z, more = (
            own,
            {"reals": reals, "integers": integers} if driver == "syevd" else {"reals": reals[:1]},
        )
        info = library(driver, what, uplo, n, own, values, *rooms(dtype, size, **more))
    if driver == "syevr" or what == "N":
        assert np.isnan(own[~triangle(np.ones(a.shape, bool), uplo)]).all()
    assert has_kept_its_margin(z)
    return values[:n], z, info


def svd(library, driver, a, what="S"):
    (m, n), count, dtype = a.shape, min(a.shape), a.dtype
    u = stored(np.zeros((m, m if what == "A" else count), dtype))
    vt = stored(np.zeros((n if what == "A" else count, n), dtype))
    values, size = real(dtype, count), 6 * max(m, n) * (count + 20) + 20
    integers = [library.pivots(8 * count + 1)] if driver == "gesdd" else []
    room = rooms(dtype, size, reals=[real(dtype, size)], integers=integers)
    info = library(driver, *what * (1 + (driver == "gesvd")), m, n, stored(a), values, u, vt, *room)
    return u, values[:count], vt, info


def lstsq(a, b, limit=-1.0):
    x, values, rank = (
        stored(np.zeros((max(a.shape), b.shape[1]), a.dtype)),
        real(a.dtype, min(a.shape)),
        ours.pivots(1),
    )
    x[: len(b)], size = b, 400 * max(a.shape) + 2000
    room = rooms(a.dtype, size, reals=[real(a.dtype, size)], integers=[ours.pivots(size)])
    info = ours("gelsd", *a.shape, b.shape[1], stored(a), x, values, limit, rank, *room)
    return x[: a.shape[1]], int(rank[0]), info


def eig(a):
    n, dtype = len(a), a.dtype
    parts, z = [np.zeros(n, dtype) for _ in range(2 - is_complex(dtype))], stored(np.zeros_like(a))
    info = ours(
        "geev",
        "N",
        "V",
        n,
        stored(a),
        *parts,
        z,
        z,
        *rooms(dtype, 140 * n, reals=[real(dtype, 2 * n)]),
    )
    values, vectors = parts[0] + (0 if is_complex(dtype) else 1j * parts[1]), z.astype(complex)
    for j in np.flatnonzero((values.imag > 0) & (not is_complex(dtype))):
        vectors[:, j : j + 2] = np.array([z[:, j] + 1j * z[:, j + 1], z[:, j] - 1j * z[:, j + 1]]).T
    return values, vectors, info


def with_values(dtype, values, rows=None):
    q = np.linalg.qr(wide(random(dtype, len(values), len(values))))[0]
    left = q if rows is None else np.linalg.qr(wide(random(dtype, rows, len(values), seed=2)))[0]
    return (left * values) @ adjoint(q)


def spectra(dtype, n):
    precision, ones = np.finfo(dtype).eps, np.ones(n)
    yield from (np.linspace(-1, 1, n), np.logspace(0, -30, n), 1 + precision * np.arange(n))
    yield from (np.arange(n) % 3 * 1.0, np.where(np.arange(n) < 2, 1, 0.0), 0 * ones, ones)
    yield 1 + np.sqrt(precision) * np.arange(n) * (np.arange(n) % 2)


def symmetric_matrices(dtype, n):
    def tridiagonal(d, e):
        return np.diag(d) + np.diag(e[1:], 1) + np.diag(e[1:], -1)

    a, places, grades = wide(random(dtype, n, n)), np.arange(n), np.logspace(0, -15, n)
    far = 2.0 ** (100 if np.finfo(dtype).bits == 32 else 960)
    matrices = [
        a,
        a * far,
        a / far,
        a * grades * grades[:, None],
        (a * grades * grades[:, None])[::-1, ::-1],
    ]
    matrices += [with_values(dtype, values) for values in spectra(dtype, n)]
    glued = tridiagonal(np.abs(places % 21 - 10.0), np.where(places % 21 == 0, 1e-7, 1))
    matrices += [
        glued,
        tridiagonal(2 + 0 * grades, -1 + 0 * grades),
        np.ones((n, n)),
        np.diag(a.diagonal()),
    ]
    return [((each + adjoint(each)) / 2).astype(dtype) for each in matrices]


def errors(a, u, values, vt):
    """Of the residual and of orthogonality, in roundings."""
    count, size = len(values), float(np.abs(values).max()) or 1
    residual = (wide(u[:, :count]) * (values / size)) @ vt[:count] - wide(a) / size
    others = [adjoint(wide(x)) @ x - np.eye(x.shape[1]) for x in (u, adjoint(vt))]
    return (
        np.array([np.linalg.norm(residual), max(map(np.linalg.norm, others))])
        / np.finfo(a.dtype).eps
    )


def assert_as_accurate(found):
    """For each order and each kind of matrix: our errors, and the reference's. One matrix's are
    partly luck, so each kind is within twice the reference's in geometric mean, and no matrix is
    far out."""
    logarithms = np.log(np.maximum(list(found.values()), 1)).mean(axis=0)
    assert np.exp(logarithms[:, 0] - logarithms[:, 1]).max() <= 2
    for n, both in found.items():
        our_worst, its_worst = np.max(both, axis=(0, 2))
        assert our_worst <= max(4 * (n + 1), 2 * its_worst)


@pytest.mark.parametrize(
    ("driver", "uplo"), list(itertools.product(["syev", "syevd", "syevr"], "UL"))
)
def test_symmetric(dtype, driver, uplo):
    found = {n: [] for n in (1, 2, 3, 7, 12, 17, 42, 105)}
    for n in found:
        for a in symmetric_matrices(dtype, n):
            values, z, info = eigh(ours, driver, a, uplo)
            assert info == 0 and (np.diff(values) >= 0).all()
            wanted, y, _ = eigh(reference, "syev", a, uplo)
            found[n].append([errors(a, z, values, adjoint(z)), errors(a, y, wanted, adjoint(y))])
            assert_near(eigh(ours, driver, a, uplo, "N")[0], values)
    assert_as_accurate(found)


@pytest.mark.parametrize("driver", ["gesdd", "gesvd"])
def test_svd(dtype, driver):
    far = 2.0 ** (100 if np.finfo(dtype).bits == 32 else 960)
    found = {}
    for m, n in (1, 1), (3, 2), (26, 26), (45, 37), (100, 9), (90, 83):
        a = random(dtype, m, n)
        matrices = [
            a,
            a * far,
            a / far,
            np.ones((m, n)),
            np.eye(m, n) + np.eye(m, n, 1),
            np.eye(m, n, 1),
        ]
        matrices += [with_values(dtype, values, m) for values in spectra(dtype, n)]
        for i, tall in enumerate(matrices):
            a, what = (tall if i % 2 else tall.T).astype(dtype), "AS"[i // 2 % 2]
            *factors, info = svd(ours, driver, a, what)
            assert info == 0 and (np.diff(factors[1]) <= 0).all() and factors[1][-1] >= 0
            wanted = svd(reference, "gesvd", a, what)[:3]
            found.setdefault(m, []).append([errors(a, *factors), errors(a, *wanted)])
            assert_near(svd(ours, driver, a, "N")[1], factors[1])
    assert_as_accurate(found)


def test_the_bidiagonal_form_is_the_references(dtype):
    far = 2.0 ** (100 if np.finfo(dtype).bits == 32 else 960)
    for shape, scale in itertools.product(
        [(1, 1), (1, 4), (4, 1), (5, 5), (19, 8), (8, 19)], [1, far, 1 / far]
    ):
        results = []
        for library in ours, reference:
            a, count = stored(random(dtype, *shape) * scale), min(shape)
            lists = [real(dtype, count), real(dtype, count), *np.zeros((2, count), dtype)]
            assert library("gebrd", *shape, a, *lists, workspace(dtype, 20), 20) == 0
            band = np.triu(np.tril(np.ones(shape), shape[0] >= shape[1]), -(shape[0] < shape[1]))
            results.append(
                [
                    (a / np.where(band, scale, 1)).astype(dtype),
                    lists[0] / scale,
                    lists[1] / scale,
                    *lists[2:],
                ]
            )
        for got, wanted in zip(*results):
            assert_near(got, wanted, 16)


def test_norms_and_rotations(dtype):
    far = 2.0 ** (100 if np.finfo(dtype).bits == 32 else 960)
    for library in ours, reference:
        library.function("lange", dtype).restype = np.ctypeslib.as_ctypes_type(
            np.finfo(dtype).dtype
        )
    for shape, norm, scale in itertools.product(
        [(0, 2), (1, 1), (37, 5)], "M1oIFe", [1, far, 1 / far, np.nan, np.inf]
    ):
        a = stored(random(dtype, *shape))
        (a if np.isfinite(scale) else a[-1:, :1].real)[...] *= scale
        got, wanted = (
            each("lange", norm, *shape, a, real(dtype, 37), info=False)
            for each in (ours, reference)
        )
        assert got == pytest.approx(wanted, rel=8 * float(np.finfo(dtype).eps), abs=0, nan_ok=True)
    for side, direction, shape in itertools.product("LR", "FB", [(9, 8), (150, 131)]):
        angles = random(np.finfo(dtype).dtype, 150)
        got, wanted = (stored(random(dtype, *shape)) for _ in range(2))
        for library, a in (ours, got), (reference, wanted):
            library(
                "lasr",
                side,
                "V",
                direction,
                *shape,
                np.cos(angles),
                np.sin(angles),
                a,
                info=False,
                dtype=dtype,
            )
        assert_near(got, wanted)
        assert has_kept_its_margin(got)


def test_the_rank_of_a_fit(dtype):
    for shape, rank in itertools.product([(60, 40), (40, 60)], [0, 1, 20]):
        a = (wide(random(dtype, shape[0], rank)) @ random(dtype, rank, shape[1])).astype(dtype)
        b = random(dtype, shape[0], 2)
        x, found, info = lstsq(a, b, 1e-4)
        assert (found, info) == (rank, 0)
        assert_near(x, np.linalg.pinv(wide(a), 1e-4) @ b, 16)


def test_general_eigenvalues(dtype):
    for n in 1, 2, 5, 20, 60, 130:
        for a in (
            random(dtype, n, n),
            np.roll(np.eye(n, dtype=dtype), 1, 0),
            np.triu(random(dtype, n, n), -1),
        ):
            values, z, info = eig(a)
            assert info == 0
            assert np.abs(a @ z - z * values).max() <= 8 * np.sqrt(n) * np.finfo(
                dtype
            ).eps * np.linalg.norm(a, 2)
            assert np.linalg.norm(z, axis=0) == pytest.approx(1, rel=1e-5)
            for j in np.flatnonzero((values.imag > 0) & (not is_complex(dtype))):
                assert values[j + 1] == values[j].conjugate()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_what_is_not_finite_is_reported_at_once(dtype, value, capfd):
    for n, (i, j) in itertools.product([1, 2, 3, 40], [(0, 0), (-1, 0)]):
        a = positive_definite(dtype, n)
        a[i, j] = a[j, i] = value
        for driver, what in itertools.product(["syev", "syevd", "syevr"], "NV"):
            assert eigh(ours, driver, a, "L", what)[-1] > 0
        for what in "NS":
            _, values, _, info = svd(ours, "gesdd", a, what)
            assert np.isnan(values).all() and info == (0 if what == "N" and np.isinf(value) else -4)
            assert svd(ours, "gesvd", a, what)[-1] == 1
        assert lstsq(a, random(dtype, n, 1))[-1] > 0 and eig(a)[-1] > 0
        x, _, info = lstsq(
            positive_definite(dtype, n), np.hstack([a[:, :1], np.ones((n, 1), dtype)])
        )
        assert info == 0 and np.isnan(x[:, 0]).all() and np.isfinite(x[:, 1]).all()
    assert capfd.readouterr().err == ""


def test_queries_are_never_too_small(dtype):
    def query(n):
        work, reals, integers = workspace(dtype, 1), real(dtype, 1), ours.pivots(1)
        room = work, -1, *([reals, -1] if is_complex(dtype) else []), integers, -1
        assert ours("syevd", "V", "L", n, work, n, reals, *room) == 0
        return int(work[0].real)

    assert query(2897) >= (2 * 2897 + 2897**2 if is_complex(dtype) else 1 + 6 * 2897 + 2 * 2897**2)
    assert 32767**2 <= query(32767) < 2**31
    n, work = 27000, workspace(dtype, 1)
    room = work, -1, *[real(dtype, 1)] * is_complex(dtype), ours.pivots(1)
    assert ours("gesdd", "S", n, n, work, n, real(dtype, 1), work, n, work, n, *room) == -12
    room, (m, n) = room[:-1], (100000, 50000)
    assert ours("gesvd", "S", "S", m, n, work, m, real(dtype, 1), work, m, work, n, *room) == -13
    if not is_complex(dtype):  # SciPy rounds this one up again, and its suite pins the result.
        n, room = 9537, (*room, ours.pivots(1))
        assert ours("gesdd", "A", n, n, work, n, work, work, n, work, n, *room) == 0
        assert 0 <= int(work[0]) - (3 * n + 7) * n <= np.spacing(work[0])


def test_a_singular_pair_has_an_exact_zero(dtype):
    """Octave's lscov takes the sign of such an eigenvalue for the rank."""
    a = np.eye(11, dtype=dtype)
    a[-1, -2] = a[-2, -1] = 1
    for driver, uplo in itertools.product(["syev", "syevd"], "UL"):
        assert eigh(ours, driver, a, uplo)[0][0] == 0


def test_offsets_past_32_bits(dtype):
    ld, no_reserve = 2**26 + 8, 0x4000

    def far(a):
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve
        pages = mmap.mmap(-1, a.itemsize * ld * a.shape[1], flags)
        pages.madvise(mmap.MADV_NOHUGEPAGE)
        part = np.ndarray((ld, a.shape[1]), dtype, pages, order="F")[: len(a)]
        part[...] = a
        return part

    size, integers = 40000, [ours.pivots(40000)]
    for m, n in (100, 40), (40, 100):
        a, values = random(dtype, m, n), real(dtype, 40)
        wanted, room = np.linalg.svd(a)[1], rooms(dtype, size, reals=[real(dtype, size)])
        for driver, *what in (
            ["gesdd", "O"],
            ["gesdd", "S"],
            *(["gesvd", *x] for x in ("SS", "OS", "SO")),
        ):
            own, u, vt = far(a), stored(np.zeros((m, 40), dtype)), stored(np.zeros((40, n), dtype))
            more = integers * (driver == "gesdd")
            assert ours(driver, *what, m, n, own, values, u, vt, *room, *more) == 0
            in_place = "".join(what) if len(what) == 2 or what == ["S"] else "OS" if m > n else "SO"
            u, vt = (
                own[:, :40] if in_place[0] == "O" else u,
                own[:40] if in_place[-1] == "O" else vt,
            )
            assert_near(u * values @ vt, a, 4)
        x = stored(np.ones((100, 1), dtype))
        assert (
            ours("gelsd", m, n, 1, far(a), x, values, -1.0, ours.pivots(1), *room, *integers) == 0
        )
        assert_near(values, wanted)


def test_large_problems_have_the_same_bits_on_any_threads(dtype):
    a, general = positive_definite(dtype, 560), random(dtype, 330, 300)

    def results():
        return [
            *eigh(ours, "syevd", a, "U"),
            *eigh(ours, "syev", a[:400, :400]),
            *svd(ours, "gesdd", general),
        ]

    with threads(1):
        wanted = results()
    assert errors(a, wanted[1], wanted[0], adjoint(wanted[1])).max() < 2 * len(a)
    assert errors(general, *wanted[6:9]).max() < 2 * len(general)
    with threads(3):
        for got, same in zip(results(), wanted):
            assert np.array_equal(got, same)
