"""Problems for every BLAS function: (name, arguments, what changes).

Small integers keep every result exact, and NaN lies wherever a function must not read or write.
Each function's first case is also what test_blas.py spoils, one argument at a time.
"""

from itertools import product

import numpy as np
import scipy.linalg.lapack as lapack
from library import Host, K, Typed

random = np.random.default_rng(1)
NAN = np.nan
OPS = {K.OP_N: lambda a: a, K.OP_T: lambda a: a.T, K.OP_C: lambda a: a.conj().T}
UPLOS = K.UPPER, K.LOWER
SIDES = K.SIDE_LEFT, K.SIDE_RIGHT
STEPS = (1, 1), (2, -3)
HALVES = K.FLOAT16, K.BF16
M, N, DEPTH, COUNT = 7, 5, 6, 3
PAD = 2


def real(*shape):
    return random.integers(-2, 3, shape).astype(float)


def cplx(*shape):
    return real(*shape) + 1j * real(*shape)


def blank(*shape):
    return np.full(shape, NAN)


def spaced(x, step):
    stored = np.full(len(x) * abs(step), NAN, x.dtype)
    stored[:: abs(step)] = x[:: np.sign(step)]
    return stored


def rows(a):
    return np.hstack([a, blank(len(a), PAD)])


def cols(a):
    return rows(a.T)


def inside(n, uplo, width=None, unit=False):
    distance = np.subtract.outer(range(n), range(n)) * (1 if uplo == K.LOWER else -1)
    return (distance >= unit) & (distance <= (n if width is None else width))


def band(a, below, above):
    stored = blank(below + above + 1, a.shape[1])
    for i, j in np.ndindex(a.shape):
        if -above <= i - j <= below:
            stored[above + i - j, j] = a[i, j]
    return cols(stored)


def storages(a, uplo, k, unit=False):
    """The arguments that hold one triangle of `a`, whichever storage a function takes."""
    n = len(a)
    held = np.where(inside(n, uplo, None, unit), a, NAN)
    packed = held.T[inside(n, uplo).T]
    if k is None:
        return dict(n=n, uplo=uplo, A=cols(held), lda=n + PAD, AP=packed, ap=packed)
    stored = band(held, *((k, 0) if uplo == K.LOWER else (0, k)))
    return dict(n=n, uplo=uplo, k=k, A=stored, lda=k + 1 + PAD)


def symmetric(n, k=None):
    lower = real(n, n) * inside(n, K.LOWER, k)
    return lower + np.tril(lower, -1).T


def triangles(n, k=None, make=real):
    for uplo, trans, diag in product(UPLOS, OPS, (K.NON_UNIT, K.UNIT)):
        a = make(n, n) * inside(n, uplo, k, unit=True) + np.eye(n) * (1 if diag == K.UNIT else 2)
        yield a, OPS[trans](a), storages(a, uplo, k, diag == K.UNIT) | dict(trans=trans, diag=diag)


def vectors(x, y, incx, incy):
    return dict(x=spaced(x, incx), y=spaced(y, incy), incx=incx, incy=incy)


def level1():
    for (incx, incy), where in zip(STEPS, (Host, lambda x: x), strict=True):
        # Scalars and results are on the host first, and then on the device.
        def scalar(value, kind=K.FLOAT, where=where):
            return where(Typed([value], kind))

        x, y = real(M), real(M)
        x[2] = 2
        two = vectors(x, y, incx, incy) | dict(n=M, alpha=scalar(2), result=scalar(NAN))
        forwards = two | vectors(x, y, incx, abs(incy))
        turned = vectors(2 * x + 3 * y, 2 * y - 3 * x, incx, incy)
        turned = dict(x=turned["x"], y=turned["y"])
        yield "Scopy", two, dict(y=spaced(x, incy))
        yield "Scopy_legacy", two, dict(y=spaced(x, incy))
        yield "Saxpy", two, dict(y=spaced(2 * x + y, incy))
        yield "Sscal", two, dict(x=spaced(2 * x, incx))
        yield "Sswap", forwards, dict(x=spaced(y, incx), y=spaced(x, abs(incy)))
        yield "Sdot", two, dict(result=x @ y)
        yield "Sasum", two, dict(result=abs(x).sum())
        yield "Snrm2", two, dict(result=np.linalg.norm(x), tolerance=1e-7)
        index = two | dict(result=where(np.array([-1])))
        yield "Isamax", index, dict(result=abs(x).argmax() + 1)
        yield "Iamax", index, dict(result=abs(x).argmax() + 1)
        yield "Isamin", index, dict(result=abs(x).argmin() + 1)
        yield "Srot", two | dict(c=scalar(2), s=Host(np.array([3.0]))), turned
        for flag, h in (
            (-1, (2, 3, 4, 5)),
            (0, (1, 3, 4, 1)),
            (1, (2, -1, 1, 5)),
            (-2, (1, 0, 0, 1)),
        ):
            moved = dict(x=spaced(h[0] * x + h[2] * y, incx), y=spaced(h[1] * x + h[3] * y, incy))
            yield "Srotm", two | dict(param=where(np.array([flag, 2.0, 3, 4, 5]))), moved
        rotation = dict(a=scalar(3), b=scalar(-4), c=scalar(NAN), s=scalar(NAN))
        yield "Srotg", rotation, dict(a=-5, b=-5 / 3, c=-0.6, s=0.8, tolerance=2e-7)
        scaled = dict(d1=scalar(4), d2=scalar(1), x1=scalar(1), y1=scalar(2), param=where(blank(5)))
        yield "Srotmg", scaled, dict(d1=0.5, d2=2, x1=4, param=np.array([1, 2, 0, 0, 0.5]))

        for kind in K.FLOAT, *HALVES:
            ex = two | dict(x=Typed(two["x"], kind), y=Typed(two["y"], kind))
            ex |= dict.fromkeys(["xType", "xtype", "yType", "resultType", "csType"], kind)
            ex |= dict(alphaType=K.FLOAT, executionType=K.FLOAT)
            yield "AxpyEx", ex, dict(y=spaced(2 * x + y, incy))
            yield "Scalex", ex, dict(x=spaced(2 * x, incx))
            yield "DotEx", ex | dict(result=scalar(NAN, kind)), dict(result=x @ y)
            yield "RotEx", ex | dict(c=scalar(2, kind), s=scalar(3, kind)), turned
            if kind != K.BF16:
                norm = dict(result=np.linalg.norm(x), tolerance=1e-7)
                yield "Snrm2Ex", ex | dict(incx=incx * int(np.sign(incy))), norm

        x, y = cplx(M), cplx(M)
        two = vectors(x, y, incx, incy) | dict(n=M, alpha=2 - 1j, result=where(np.array([9j])))
        yield "Ccopy", two, dict(y=spaced(x, incy))
        yield "Caxpy", two, dict(y=spaced((2 - 1j) * x + y, incy))
        yield "Cscal", two, dict(x=spaced((2 - 1j) * x, incx))
        yield "Csscal", two | dict(alpha=3.0), dict(x=spaced(3 * x, incx))
        yield "Cswap", two, dict(x=spaced(y, incx), y=spaced(x, incy))
        yield "Cdotu", two, dict(result=x @ y)
        yield "Cdotc", two, dict(result=x.conj() @ y)
        yield (
            "Scnrm2",
            two | dict(result=scalar(NAN)),
            dict(result=np.linalg.norm(x), tolerance=1e-7),
        )
        turned = dict(x=spaced(2 * x + 3 * y, incx), y=spaced(2 * y - 3 * x, incy))
        yield "Csrot", two | dict(c=2.0, s=3.0), turned


def products(a, incx, incy, make=real, alpha=2.0, beta=-3.0):
    x, y = make(a.shape[1]), make(len(a))
    arguments = vectors(x, y, incx, incy) | dict(alpha=alpha, beta=beta)
    return arguments, dict(y=spaced(alpha * a @ x + beta * y, incy))


def general_level2():
    for (incx, incy), trans in product(STEPS, OPS):
        shape = dict(trans=trans, m=M, n=N, lda=M + PAD)
        a = real(M, N)
        arguments, changed = products(OPS[trans](a), incx, incy)
        yield "Sgemv", arguments | shape | dict(A=cols(a)), changed
        for kl, ku in (2, 1), (M, N + 1):
            narrow = np.triu(np.tril(a, ku), -kl)
            arguments, changed = products(OPS[trans](narrow), incx, incy)
            stored = dict(A=band(narrow, kl, ku), kl=kl, ku=ku, lda=kl + ku + 1 + PAD)
            yield "Sgbmv", arguments | shape | stored, changed
        z = cplx(M, N)
        arguments, changed = products(OPS[trans](z), incx, incy, cplx, 2 - 1j, 1j)
        yield "Cgemv", arguments | shape | dict(A=cols(z)), changed

        x, y = real(M), real(N)
        update = vectors(x, y, incx, incy) | shape | dict(alpha=2.0, A=cols(a))
        yield "Sger", update, dict(A=cols(a + 2 * np.outer(x, y)))
        x, y = cplx(M), cplx(N)
        update = vectors(x, y, incx, incy) | shape | dict(alpha=2j, A=rows(z), lda=N + PAD)
        yield "Cgerc", update, dict(A=rows(z + 2j * np.outer(x, y.conj())))


def batched_level2():
    letters = dict(S=K.FLOAT, H=K.FLOAT16, T=K.BF16)
    for (incx, incy), trans in product(STEPS, OPS):
        shape = dict(trans=trans, m=M, n=N, lda=M + PAD, batchCount=COUNT)
        a = [real(M, N) for _ in range(COUNT)]
        members, changed = zip(*(products(OPS[trans](one), incx, incy) for one in a), strict=True)
        stored = dict(A=[cols(one) for one in a]) | {v: [one[v] for one in members] for v in "xy"}
        y = [one["y"] for one in changed]
        for name in "S", "HSH", "HSS", "TST", "TSS":
            kinds = dict(A=letters[name[0]], x=letters[name[0]], y=letters[name[-1]])
            arguments = members[0] | shape
            for v, kind in kinds.items():
                arguments[v + "array"] = [Typed(one, kind) for one in stored[v]]
                arguments[v] = Typed(stored[v], kind)
                arguments["stride" + v] = stored[v][0].size
            yield name + "gemvStridedBatched", arguments, dict(y=y)
            if trans != K.OP_C:
                yield name + "gemvBatched", arguments, dict(yarray=y)

        z = [cplx(M, N) for _ in range(COUNT)]
        problems = (products(OPS[trans](one), incx, incy, cplx, 2 - 1j, 1j) for one in z)
        members, changed = zip(*problems, strict=True)
        stored = {v: np.concatenate([one[v] for one in members]) for v in "xy"}
        stored |= dict(A=rows(np.vstack(z)), lda=N + PAD)
        yield "CgemvBatched", members[0] | shape | stored, dict(y=[one["y"] for one in changed])


def symmetric_level2():
    for (incx, incy), uplo in product(STEPS, UPLOS):
        for name, k in ("Ssymv", None), ("Sspmv", None), ("Ssbmv", 2), ("Ssbmv", M + 1):
            a = symmetric(M, k)
            arguments, changed = products(a, incx, incy)
            yield name, arguments | storages(a, uplo, k), changed
        stored = storages(a, uplo, None)
        legacy = dict(aPacked=a[np.tril_indices(M)], n=M, z=blank(M * abs(incy)))
        yield "Spmv", arguments | legacy, dict(z=changed["y"])
        yield "Stpttr", stored | dict(A=blank(M, M + PAD)), dict(A=stored["A"])
        yield "Strttp", stored | dict(AP=stored["AP"] * NAN), dict(AP=stored["AP"])

        x, y = real(M), real(M)
        alpha = 2.0 if incx == 1 else np.array([2.0])
        update = stored | vectors(x, y, incx, incy) | dict(alpha=alpha)
        for rank, term in ("", np.outer(x, x)), ("2", np.outer(x, y) + np.outer(y, x)):
            after = storages(a + 2 * term, uplo, None)
            yield "Ssyr" + rank, update, dict(A=after["A"])
            yield "Sspr" + rank, update, dict(ap=after["ap"])


def triangular_level2():
    for letters, k in ("tr", None), ("tp", None), ("tb", 2), ("tb", N + 1):
        for step, (a, op_a, stored) in product((1, -2), triangles(N, k)):
            x = real(N)
            before, after = spaced(x, step), spaced(op_a @ x, step)
            yield f"S{letters}mv", stored | dict(x=before, incx=step), dict(x=after)
            yield f"S{letters}sv", stored | dict(x=after, incx=step), dict(x=before)

            legacy = stored | dict(x=before, y=before * NAN, incx=step)
            held = np.where(inside(N, stored["uplo"], k, stored["diag"] == K.UNIT), a, NAN)
            if letters == "tp":
                by_rows = (held if stored["uplo"] == K.LOWER else held.T)[np.tril_indices(N)]
                yield "Stpmv_legacy", legacy | dict(aPacked=by_rows), dict(y=after)
            if letters == "tb":
                diagonals = rows(stored["A"].T[: k + 1])
                yield "Stbmv_legacy", legacy | dict(a=diagonals, lda=N + PAD), dict(y=after)
    for step, (_, op_a, stored) in product((1, -2), triangles(N, None, cplx)):
        x = cplx(N)
        yield "Ctrmv", stored | dict(x=spaced(x, step), incx=step), dict(x=spaced(op_a @ x, step))


def level3():
    for side, order in zip(SIDES, (M, N), strict=True):

        def times(a, b, side=side):
            return a @ b if side == K.SIDE_LEFT else b @ a

        b, c = real(M, N), real(M, N)
        shape = dict(side=side, mode=side, m=M, n=N, alpha=2.0, lda=order + PAD)
        by_rows = shape | dict(B=rows(b), ldb=N + PAD, C=rows(c), ldc=N + PAD)
        for uplo, beta in product(UPLOS, (-3.0, np.array([-3.0]))):
            a = symmetric(order)
            held = dict(uplo=uplo, beta=beta, A=rows(np.where(inside(order, uplo), a, NAN)))
            yield "Ssymm", by_rows | held, dict(C=rows(2 * times(a, b) - 3 * c))
        for _, op_a, stored in triangles(order):
            arguments = stored | by_rows | dict(A=rows(stored["A"][:, :order].T))
            yield "Strmm", arguments, dict(C=rows(2 * times(op_a, b)))
            yield "Strmm", arguments | dict(C="B"), dict(B=rows(2 * times(op_a, b)))
            arguments = stored | shape | dict(B=cols(times(op_a, b)), ldb=M + PAD)
            yield "Strsm", arguments, dict(B=cols(2 * b))
        for step in 1, -2:
            x = real(order)
            arguments = shape | dict(A=cols(b), lda=M + PAD, C=cols(c), ldc=M + PAD)
            scaled = dict(C=cols(times(np.diag(x), b)))
            yield "Sdgmm", arguments | dict(x=spaced(x, step), incx=step), scaled

    a, b, x = cplx(M, N), cplx(M, N), cplx(M)
    dense = dict(m=M, n=N, mat=a, vec=x, matx=a, maty=b, result=a * NAN)
    yield "ColwiseMul", dense, dict(result=x[:, None] * a)
    yield "ComplexMatDot", dense, dict(result=a * b)
    yield "ComplexMatDot", dense | dict(result="matx"), dict(matx=a * b)
    yield "ComplexMatDot", dense | dict(result="maty"), dict(maty=a * b)


# A, B, C and the compute type.
GEMM_TYPES = [
    (K.FLOAT16, K.FLOAT16, K.FLOAT16, K.COMPUTE_32F),
    (K.FLOAT16, K.FLOAT16, K.FLOAT16, K.COMPUTE_16F),
    (K.BF16, K.BF16, K.BF16, K.COMPUTE_32F),
    *product(*[(K.FLOAT8_E4M3FN, K.FLOAT8_E5M2)] * 2, [K.FLOAT16], [K.COMPUTE_32F]),
]
FLOATS = K.FLOAT, K.FLOAT, K.FLOAT, K.COMPUTE_32F


def gemms(transa, transb, types=None, m=M, k=DEPTH, count=COUNT, make=real, alpha=2.0, beta=-3.0):
    """The arguments of a batch, with its first member as A, B and C; and every new C."""
    a, b, c = ([make(*shape) for _ in range(count)] for shape in ((m, k), (k, N), (m, N)))
    result = [cols(alpha * a[i] @ b[i] + beta * c[i]) for i in range(count)]
    arguments = dict(m=m, n=N, k=k, alpha=alpha, beta=beta, batchCount=count, algo=K.GEMM_DEFAULT)
    arguments |= dict(transa=transa, transA=transa, transb=transb, transB=transb, ldc=m + PAD)
    arguments |= dict(
        lda=PAD + (m if transa == K.OP_N else k), ldb=PAD + (k if transb == K.OP_N else N)
    )
    for i, (v, members, op) in enumerate([("A", a, transa), ("B", b, transb), ("C", c, K.OP_N)]):
        stored = [cols(OPS[op](one)) for one in members]
        if types:
            stored = [Typed(one, types[i]) for one in stored]
            arguments |= {v + "type": types[i], "computeType": types[3]}
        arguments |= {v + "array": stored, v: stored[0] if stored else None}
    return arguments, result


def grouped(groups, types=None):
    parts, results = zip(*groups, strict=True)
    arguments = parts[0] | dict(groupCount=len(parts))
    for key in "transa", "transb", "m", "n", "k", "lda", "ldb", "ldc", "batchCount":
        arguments[key + "Array"] = Host(np.array([part[key] for part in parts]))
    arguments["groupSize"] = arguments["groupSizeArray"] = arguments["batchCountArray"]
    kind = K.FLOAT16 if types and types[3] == K.COMPUTE_16F else K.FLOAT
    for key in "alpha", "beta":
        arguments[key + "Array"] = Host(Typed([part[key] for part in parts], kind))
    for key in "Aarray", "Barray", "Carray":
        members = [member for part in parts for member in part[key]]
        arguments[key] = members if types else Host(members)
    return arguments, dict(Carray=[c for result in results for c in result])


def general_level3():
    for transa, transb in product(OPS, OPS):
        arguments, result = gemms(transa, transb)
        yield "SgemmEx", arguments, dict(C=result[0])
        yield "SgemmBatched", arguments, dict(Carray=result)
        arguments, result = gemms(transa, transb, make=cplx, alpha=2 - 1j, beta=1j)
        yield "CgemmBatched", arguments, dict(Carray=result)
    for types, ops in product([None, *GEMM_TYPES], [(K.OP_N, K.OP_T), (K.OP_T, K.OP_N)]):
        arguments, result = gemms(*ops, types or FLOATS)
        yield "GemmEx", arguments, dict(C=result[0])
        if types:
            yield "GemmBatchedEx", arguments, dict(Carray=result)
        groups = [gemms(*ops, types), gemms(*ops, types, count=0), gemms(*ops, types, k=0)]
        groups.append(gemms(*reversed(ops), types, m=3, count=2, alpha=-1.0, beta=0.0))
        yield "GemmGroupedBatchedEx" if types else "SgemmGroupedBatched", *grouped(groups, types)


def batched_lapack():
    close = dict(tolerance=1e-5)
    a = [random.permutation(real(N, N) + 12 * np.eye(N)) for _ in range(COUNT)]
    lu, pivots, _ = zip(*map(lapack.dgetrf, a), strict=True)
    stored, factors = [cols(one) for one in a], [cols(one) for one in lu]
    pivots, unset, zeros = np.array(pivots) + 1, np.full(COUNT, -1), np.zeros(COUNT)
    inverses = [cols(np.linalg.inv(one)) for one in a]
    square = dict(n=N, batchSize=COUNT, batchCount=COUNT, infoArray=unset, info=unset)
    square |= dict.fromkeys(["lda", "ldb", "ldc", "lda_inv"], N + PAD)
    square |= dict.fromkeys(["Carray", "Ainv"], [blank(N, N + PAD)] * COUNT)
    changed = dict(Aarray=factors, PivotArray=pivots, infoArray=zeros)
    yield "SgetrfBatched", square | dict(Aarray=stored, PivotArray=pivots * 0), changed | close
    factored = square | dict(Aarray=factors, PivotArray=pivots, devIpiv=pivots)
    yield "SgetriBatched", factored, dict(Carray=inverses, infoArray=zeros) | close
    yield "SmatinvBatched", square | dict(A=stored), dict(Ainv=inverses, info=zeros) | close
    host_info = dict(info=Host(np.array([7])))
    for trans, op in OPS.items():
        x = real(N, 2)
        system = (
            factored
            | host_info
            | dict(trans=trans, nrhs=2, Barray=[cols(op(one) @ x) for one in a])
        )
        yield "SgetrsBatched", system, dict(Barray=[cols(x)] * COUNT, info=0) | close

    for m, n in (M, N), (N, M):
        a = [real(m, n) + 8 * np.eye(m, n) for _ in range(COUNT)]
        shape = dict(m=m, n=n, Aarray=[cols(one) for one in a], lda=m + PAD, batchSize=COUNT)
        qr, tau, _, _ = zip(*map(lapack.dgeqrf, a), strict=True)
        changed = dict(Aarray=[cols(one) for one in qr], TauArray=list(tau), info=0)
        yield (
            "SgeqrfBatched",
            shape | host_info | dict(TauArray=[blank(N)] * COUNT),
            changed | close,
        )
        for trans in K.OP_N, K.OP_T:
            b = real(M, 2)
            solved = [lapack.dgels(one, b, trans="NT"[trans - K.OP_N]) for one in a]
            system = shape | dict(trans=trans, nrhs=2, Carray=[cols(b)] * COUNT, ldc=M + PAD)
            changed = dict(Aarray=[cols(one[0]) for one in solved], devInfo=zeros)
            changed["Carray"] = [cols(one[1]) for one in solved]
            yield "SgelsBatched", system | dict(devInfo=unset), changed | close


CASES = [
    case
    for family in (
        level1,
        general_level2,
        batched_level2,
        symmetric_level2,
        triangular_level2,
        level3,
        general_level3,
        batched_lapack,
    )
    for case in family()
]
FIRST = {name: arguments for name, arguments, _ in reversed(CASES)}
