"""The results and the statuses of cann_ops_blas.h."""

import ctypes
import os
import re
import unittest
from itertools import product

import numpy as np
from cases import (
    CASES,
    COUNT,
    DEPTH,
    FIRST,
    GEMM_TYPES,
    NAN,
    PAD,
    SIDES,
    UPLOS,
    M,
    N,
    blank,
    cols,
    gemms,
    grouped,
    rows,
    spaced,
)
from library import (
    DEFAULTS,
    FUNCTIONS,
    HN,
    IE,
    IV,
    NI,
    NS,
    OK,
    ON_GPU,
    Host,
    K,
    Typed,
    attempt,
    expect,
    flat,
    lib,
    message,
    table,
)

INF, INT_MIN, INT_MAX = np.inf, -(2**31), 2**31 - 1
WILD = 0, 99, 120, 123, 255, 999, -7
ZERO = dict(result=0)
REFERENCE = os.environ["SYSTEM_LIB_DIR"]


def check(name, changes, status=OK, **changed):
    """Of the function's first case, with some arguments replaced."""
    return expect(name, FIRST[name] | changes, status, **changed)


def host(*values):
    return Host(np.array(values))


def each(pattern):
    """Every function and parameter where the parameter's name matches."""
    return [(f, p) for f in FIRST for p in FUNCTIONS[f][1] if re.fullmatch(pattern, p)]


def among(name, pattern):
    return re.fullmatch(pattern.replace(" ", "|"), name) is not None


def nulls(name):
    pointers = [p for p, kind in FUNCTIONS[name][1].items() if kind is ctypes.c_void_p]
    return dict.fromkeys(pointers[1:])


def is_rotation(given, d1, d2, x1, param):
    """Whether H takes (x, y) to (x1, 0), and the new weights back to the old."""
    flag, h11, h21, h12, h22 = map(float, param)
    h = np.array(
        {-1: [[h11, h12], [h21, h22]], 0: [[1, h12], [h21, 1]], 1: [[h11, 1], [-1, h22]]}[flag]
    )
    weights, before = np.diag([float(d1), float(d2)]), np.array(given[2:], float)
    slack = 8 * np.finfo(np.float32).eps
    return np.all(abs(h @ before - [x1, 0]) <= slack * abs(h) @ abs(before)) and np.all(
        abs(h.T @ weights @ h - np.diag(given[:2])) <= slack * abs(h.T) @ abs(weights) @ abs(h)
    )


class Results(unittest.TestCase):
    def test_every_function_has_a_case(self):
        declared = [
            row["name"] for row in table("functions.tsv") if row["header"] == "cann_ops_blas.h"
        ]
        self.assertEqual({"aclblas" + name for name in FIRST}, set(declared[9:]))

    def test_every_case(self):
        for name, arguments, changed in CASES:
            with self.subTest(name):
                expect(name, arguments, **changed)

    def test_a_beta_of_zero_does_not_read_the_old_output(self):
        for name, output in ("Sgemv", "y"), ("Ssymm", "C"), ("SgemmEx", "C"), ("Spmv", "y"):
            arguments = FIRST[name] | dict(beta=0.0)
            after = attempt(name, arguments)[2]
            written = "z" if name == "Spmv" else output
            expect(name, arguments | {output: arguments[output] * NAN}, **{written: after[written]})

    def test_operands_that_are_not_needed_are_not_touched(self):
        nowhere = 4096
        for name in "SgemmEx", "GemmEx":
            scaled = dict(C=-3 * flat(FIRST[name]["C"]))
            check(name, dict(alpha=0.0, A=nowhere, B=nowhere), **scaled)
            check(name, dict(k=0, A=None, B=None), **scaled)
        for name, zero in product(
            ["SgemmBatched", "CgemmBatched", "GemmBatchedEx"], ["alpha", "k"]
        ):
            arguments = FIRST[name]
            changes = {zero: arguments[zero] * 0, "Aarray": nowhere, "Barray": nowhere}
            check(name, changes, Carray=arguments["beta"] * flat(arguments["Carray"]))
        for name in "SgemvBatched", "HSHgemvBatched":
            changes = dict(alpha=0.0, Aarray=nowhere, xarray=nowhere)
            check(name, changes, yarray=-3 * flat(FIRST[name]["yarray"]))
        arguments, changed = grouped([gemms(K.OP_N, K.OP_N, alpha=0.0)])
        absent = Host([None] * COUNT)
        expect("SgemmGroupedBatched", arguments | dict(Aarray=absent, Barray=absent), **changed)
        for name, types in ("SgemmGroupedBatched", None), ("GemmGroupedBatchedEx", GEMM_TYPES[0]):
            arguments = grouped([gemms(K.OP_N, K.OP_N, types, m=0)], types)[0]
            expect(name, arguments | dict.fromkeys(["Aarray", "Barray", "Carray"], absent))
        for name in "Sger", "Sspr", "Sspr2":
            check(name, dict(alpha=0.0, x=blank(M)))
        check("Strmm", dict(alpha=0.0, A=nowhere, B=nowhere), C=rows(np.zeros((M, N))))
        for alpha in 0.0, np.zeros(1):
            check("Strsm", dict(alpha=alpha, A=None), B=cols(np.zeros((M, N))))

    def test_searches_pass_over_nan_and_take_the_first_of_equals(self):
        for x, largest, smallest in [
            ([NAN, 1, -3, NAN, 3, -1], 3, 2),
            ([NAN] * 700 + [2, INF, 1], 702, 703),
            ([NAN, INF, INF], 2, 2),
            ([NAN] * 9, 1, 1),
        ]:
            for step in 1, 3:
                arguments = dict(
                    x=spaced(np.array(x), step), n=len(x), incx=step, result=np.array([0])
                )
                expect("Isamax", arguments, result=largest)
                expect("Isamin", arguments, result=smallest)

    def test_sums_overflow_keep_nan_and_stay_accurate(self):
        for name in "Sasum", "Snrm2":
            check(name, dict(x=np.full(M, np.finfo(np.float32).max)), result=INF)
            check(name, dict(x=np.array([1, NAN] * M), result=host(1.0)), result=NAN)
        check("Snrm2", dict(x=np.full(16384, 0.1), n=16384), result=12.8, tolerance=5e-7)

    def test_halves_are_rounded_once_and_overflow_to_infinity(self):
        halves = dict(n=3, alpha=1.0, xType=K.FLOAT16, yType=K.FLOAT16)
        halves |= dict(x=Typed([1, 3, 65504], K.FLOAT16), y=Typed([2048, 2048, 65504], K.FLOAT16))
        check("AxpyEx", halves, y=np.array([2048, 2052, INF]))
        one = dict(m=1, n=1, k=3, lda=1, ldb=1, transB=K.OP_T, alpha=1.0, beta=0.0)
        for a, c in ([2048, 1, 1], 2050), ([65504, 65504, 0], INF), ([1, NAN, 1], NAN):
            operands = dict(
                A=Typed(a, K.FLOAT16), B=Typed([1, 1, 1], K.FLOAT16), C=Typed([0], K.FLOAT16)
            )
            expect("GemmEx", gemms(K.OP_N, K.OP_T, GEMM_TYPES[1])[0] | one | operands, C=c)

    def test_rot_takes_no_shortcut_and_steps_of_zero(self):
        plain = dict(n=2, x=np.array([1.0, 2]), y=np.array([INF, 3]), c=1.0, s=0.0)
        check("Srot", plain, x=np.array([NAN, 2]))
        repeated = plain | dict(y=np.array([5.0, 3]), incx=0, s=1.0)
        check("Srot", repeated, x=np.array([9, 2]), y=np.array([4, -3]))

    def test_rotg_follows_its_formula(self):
        for (a, b), (r, z, c, s) in [
            ((0, 0), (0, 0, 1, 0)),
            ((0, -2), (-2, 1, 0, 1)),
            ((-2, 0), (-2, 0, 1, 0)),
            ((INF, 0), (INF, 0, NAN, 0)),
            ((1, -INF), (-INF, 1, 0, NAN)),
            ((NAN, 1), (NAN, NAN, NAN, NAN)),
            ((1, -1), (-(2**0.5), -(2**0.5), -(0.5**0.5), 0.5**0.5)),
            ((4e37, 3e37), (5e37, 0.6, 0.8, 0.6)),
        ]:
            check("Srotg", dict(a=float(a), b=float(b)), a=r, b=z, c=c, s=s, tolerance=2e-7)

    def test_rotmg_has_the_bits_of_reference_blas_where_that_is_right(self):
        reference = ctypes.CDLL(f"{REFERENCE}/blas/libblas.so.3").srotmg_
        weights = -1, 0, 2**-24, 0.3, 1, 16777208, 1e15
        for given in product(weights, weights, (0, 0.7), (0, -1.3, 0.01)):
            scalars, param = np.array(given, np.float32), np.zeros(5, np.float32)
            reference(*(ctypes.c_void_p(x.ctypes.data) for x in [*scalars[:, None], param]))
            changes = dict(zip(["d1", "d2", "x1", "y1"], map(float, given), strict=True))
            after = attempt("Srotmg", FIRST["Srotmg"] | changes)[2]
            is_cleared = not param[1:].any()
            if not is_cleared and not is_rotation(given, *scalars[:3], param):
                self.assertTrue(is_rotation(given, *scalars[:3], after["param"]), given)
                param = after["param"]
            check("Srotmg", changes, d1=scalars[0], d2=scalars[1], x1=scalars[2], param=param)
        self.assertEqual(attempt("Srotmg", FIRST["Srotmg"] | dict(d1=INF))[0], OK)  # It must end.

    def test_rotmg_is_right_after_any_number_of_rescalings(self):
        weights = 1e-30, 1e-16, 3e-9, 1, 8e8, 1.6e9, 1e16, 1e30
        for d1, d2, (x, y) in product(weights, weights, [(8, 7), (-3, 11)]):
            given = d1, d2, x, y
            changes = dict(zip(["d1", "d2", "x1", "y1"], map(float, given), strict=True))
            status, _, after = attempt("Srotmg", FIRST["Srotmg"] | changes)
            found = *(after[name][0] for name in ("d1", "d2", "x1")), after["param"]
            if 1e-30 < d1 / d2 < 1e30:  # Beyond that, an entry of H underflows.
                self.assertTrue(status == OK and is_rotation(given, *found), (given, found))

    def test_infinities_spread_through_triangles_as_in_reference_blas(self):
        reference = ctypes.CDLL(f"{REFERENCE}/blas/libblas.so.3")
        random = np.random.default_rng(2)
        spoilt = ("Strmm", "A", INF), ("Strmm", "B", INF), ("Strmm", "A", NAN), ("Strsm", "B", INF)
        options = SIDES, UPLOS, (K.OP_N, K.OP_T), (K.NON_UNIT, K.UNIT)
        for (name, operand, value), n, *flags in product(spoilt, (5, 70), *options):
            given = {v: random.uniform(0.5, 1, (n, n)).astype(np.float32) for v in "AB"}
            # Mixed signs make most results NaN, so the larger order has those that make none.
            same = 2 * np.eye(n) - 1 if name == "Strsm" else 1
            given["A"] *= random.choice([-1, 1], (n, n)) if n == 5 else same
            given[operand][:] = value
            b = given["B"].copy()
            layout = 101 if name == "Strmm" else 102
            at = [ctypes.c_void_p(x.ctypes.data) for x in (given["A"], b)]
            reference["cblas_" + name.lower()](
                layout, *flags, n, n, ctypes.c_float(1), at[0], n, at[1], n
            )
            given |= dict(zip(["side", "uplo", "trans", "diag"], flags, strict=True))
            given |= dict.fromkeys(["m", "n", "lda", "ldb", "ldc"], n) | dict(alpha=1.0, C="B")
            with self.subTest(name=name, operand=operand, value=value, n=n, flags=flags):
                expect(name, given, B=b)

    def test_lu_stops_at_a_zero_pivot(self):
        singular = dict(
            n=3, lda=3, ldc=3, lda_inv=3, batchSize=1, infoArray=np.array([9]), info=np.array([9])
        )
        a = np.array([[1.0, 2, 4], [2, 4, 8], [1, 0, 1]])  # By columns.
        after = np.array([[4, 0.5, 0.25], [8, 0, 0], [1, -0.5, 0.75]])
        changes = singular | dict(Aarray=[a], PivotArray=np.zeros(3, int))
        check("SgetrfBatched", changes, Aarray=after, PivotArray=np.array([3, 2, 0]), infoArray=2)
        for name, info in ("SgetriBatched", "infoArray"), ("SmatinvBatched", "info"):
            status, _, found = attempt(name, FIRST[name] | singular | dict(Aarray=[after], A=[a]))
            self.assertEqual((status, found[info][0]), (OK, 2))
        least = FIRST["SgelsBatched"] | singular | dict(m=3, Aarray=[np.diag([1.0, 0, 1])])
        self.assertEqual(attempt("SgelsBatched", least)[2]["devInfo"][0], 2)

    def test_null_pivots_mean_no_interchanges(self):
        a, lu = np.array([[1.0, 2], [3, 4]]), np.array([[1.0, 2], [3, -2]])
        small = dict(
            n=2, lda=2, ldb=2, ldc=2, batchSize=1, batchCount=1, PivotArray=None, devIpiv=None
        )
        check("SgetrfBatched", small | dict(Aarray=[a], infoArray=None), Aarray=lu)
        small |= dict(Aarray=[lu], Barray=[a], Carray=[a], infoArray=np.array([0]), info=None)
        check("SgetriBatched", small, Carray=np.linalg.inv(a), tolerance=1e-7)
        check("SgetrsBatched", small, Barray=np.eye(2))

    def test_pivots_are_reference_lapacks_on_hilbert_matrices(self):
        reference = ctypes.CDLL(f"{REFERENCE}/lapack/liblapack.so.3").sgetrf_
        for n in 4, 8:
            a = (1 / np.add.outer(range(n), range(1, n + 1))).astype(np.float32)
            lu, pivots, size, info = a.copy(), np.zeros(n, np.int32), np.array([n]), np.array([0])
            reference(
                *(ctypes.c_void_p(x.ctypes.data) for x in (size, size, lu, size, pivots, info))
            )
            changes = dict(
                n=n, lda=n, batchSize=1, Aarray=[a], PivotArray=pivots * 0, infoArray=info
            )
            check("SgetrfBatched", changes, Aarray=lu, PivotArray=pivots, tolerance=1e-5)

    def test_a_workspace_that_is_too_small_fails_nothing(self):
        name, arguments, changed = next(case for case in CASES if case[0] == "SgemmGroupedBatched")
        self.assertEqual(lib.aclblasSetWorkspace(DEFAULTS["handle"], 4096, 8), OK)
        self.addCleanup(lib.aclblasSetStream, DEFAULTS["handle"], DEFAULTS["stream"])
        expect(name, arguments, **changed)


class GeneralRules(unittest.TestCase):
    """Each rule for every argument that it covers, with the functions that depart from it."""

    def refused(self, name, parameter, value, status=IV, **changes):
        with self.subTest(name=name, parameter=parameter, value=value):
            arguments = FIRST[name] | changes | {parameter: value}
            if among(name, "SgetrsBatched SgeqrfBatched") and parameter != "info":
                arguments["info"] = self.info.ctypes.data  # ArgumentNumbers looks at it.
            expect(name, arguments, status)
            if status != OK:
                self.assertRegex(message(), rf": {parameter}\b")

    info = np.zeros(1, np.int32)

    def test_null_handle(self):
        for name, _ in each("handle"):
            uninitialised = among(name, "Sasum Snrm2 Snrm2Ex Srotm Stpttr Strttp Cdot.")
            self.refused(name, "handle", None, NI if uninitialised else HN)

    def test_negative_size(self):
        for name, size in each("[mnk]|k[lu]|nrhs|batchCount|batchSize|groupCount"):
            if among(name, "Sdot Sasum Snrm2 Cdot."):
                check(name, {size: -1}, **ZERO)
            else:
                is_empty = among(name, "Saxpy Sscal Sswap Srotm? Ccopy .*_legacy") and size == "n"
                self.refused(name, size, -1, OK if is_empty else IV)

    def test_an_empty_problem_inspects_nothing_else(self):
        first = "Sgemv Stbsv Sdgmm GemmEx .gemmBatched GemmBatchedEx Sge...?Batched SmatinvBatched"
        for name, size in each("[mn]|batchCount|batchSize|groupCount"):
            if among(name, "(S|...)gemvBatched"):
                self.refused(name, size, 0)
            elif among(name, first) and not among(name, "SgemvStridedBatched"):
                check(
                    name, {size: 0}, **(dict(info=0) if among(name, "Sge(trs|qrf)Batched") else {})
                )
            elif among(name, "Sasum Snrm2 Cdot."):
                check(
                    name,
                    nulls(name) | {size: 0, "incx": 0, "result": FIRST[name]["result"]},
                    **ZERO,
                )
            else:
                spoilt = nulls(name) | dict.fromkeys(
                    ["lda", "ldb", "ldc", "strideA", "algo", "xType"], -5
                )
                spoilt |= dict.fromkeys(["incx", "incy"], INT_MIN)
                if not among(name, "Strsm Stpttr Strttp .*_legacy"):
                    spoilt |= dict.fromkeys(["uplo", "trans", "diag", "side", "transA"], 99)
                check(name, spoilt | {size: 0} | (dict(alpha=1.0) if name == "Strsm" else {}))

    def test_an_empty_reduction_stores_zero(self):
        for name, _ in each("result"):
            if not among(name, "ColwiseMul ComplexMatDot"):
                for result in FIRST[name]["result"], FIRST[name]["result"].content:
                    check(name, dict(n=0, x=None, result=result), **ZERO)
        halves = dict(n=0, resultType=K.BF16, result=Host(Typed([1, 1], K.BF16)))
        check("DotEx", halves, result=np.array([0, 1]))

    def test_wild_enum(self):
        for (name, option), value in product(each("uplo|trans[abAB]?|diag|side|mode"), WILD):
            is_enum = among(name, r"Ssymm (S|...)gemv\w*Batched SgetrsBatched SgelsBatched")
            self.refused(name, option, value, IE if is_enum else IV)
            self.assertIn(f" is {value};", message())
        for (name, option), value in product(each(".*[tT]ype|algo"), (99, 999, -7)):
            self.refused(name, option, value, IV if name == "Snrm2Ex" else NS)

    def test_leading_dimension_at_and_below_its_minimum(self):
        for name, ld in each("ld[abc]|lda_inv"):
            self.refused(name, ld, FIRST[name][ld] - PAD - 1)
            self.assertEqual(attempt(name, FIRST[name] | {ld: FIRST[name][ld] - PAD})[0], OK, name)

    def test_increment(self):
        for (name, inc), value in product(each("inc[xy]"), (0, INT_MIN)):
            if among(name, "Sasum Snrm2 Isam.."):
                for step in value, -1:
                    check(name, {inc: step, "x": None}, **ZERO)
            elif among(name, "Sscal Scalex"):
                for step in value, -1:
                    check(name, {inc: step})
            elif (name, value) != ("Srot", 0):
                self.refused(name, inc, value)
        for name, inc in ("Sswap", "incx"), ("Sswap", "incy"):
            self.refused(name, inc, -1)
        self.refused("Snrm2Ex", "incx", -(2**63))
        check("Cscal", dict(incx=-1))
        check("Csscal", dict(incx=-1))

    def test_null_pointer(self):
        for name in FIRST:
            for pointer in nulls(name):
                if pointer not in ("PivotArray", "devIpiv") and (name, pointer) != (
                    "SgetrsBatched",
                    "info",
                ):
                    self.refused(name, pointer, None)

    def test_null_member(self):
        """The last, so that a call which had done the others would show."""
        for name, array in each("[ABCxy]array|TauArray|Ainv"):
            given = FIRST[name][array]
            if isinstance(given, Host):
                self.refused(name, array, Host([*given.content[:-1], None]))
            elif not ON_GPU:  # There, the host cannot see into the array.
                check(name, {array: [*given[:-1], None], "info": self.info.ctypes.data}, IV)

    def test_an_overlap_is_refused_before_the_first_step(self):
        for name, output, others in [
            ("Strmm", "C", ["A"]),
            ("Spmv", "z", ["x", "aPacked"]),
            ("Stpmv_legacy", "y", ["aPacked"]),
            ("Stbmv_legacy", "y", ["x", "a"]),
        ]:
            for other in others:
                self.refused(name, output, other)
        # Only the last group reads its inputs.
        name, groups = "GemmGroupedBatchedEx", [(0.0, DEPTH), (2.0, 0), (2.0, DEPTH)]
        groups = [gemms(K.OP_N, K.OP_N, GEMM_TYPES[0], alpha=alpha, k=k) for alpha, k in groups]
        for array in "Aarray", "Barray":
            expect(name, grouped(groups, GEMM_TYPES[0])[0] | {array: "Carray"}, IV)

    def test_sizes_whose_product_overflows(self):
        for name, _ in each("n"):
            for largest in INT_MAX, 2**63 - 1:
                wanted = ctypes.c_int if largest == INT_MAX else ctypes.c_int64
                if FUNCTIONS[name][1]["n"] is wanted:
                    huge = dict.fromkeys(["m", "n", "lda", "ldb", "ldc", "incx", "incy"], largest)
                    self.assertEqual(attempt(name, FIRST[name] | huge)[0], IV, name)
        for name, stride in each("stride."):
            for value in 0, -1, 2**62:
                self.refused(name, stride, value)
        self.refused("CgemvBatched", "batchCount", 2**62)
        self.refused("Stbmv_legacy", "lda", 2**62)
        check("Stbmv_legacy", dict(k=2**63 - 1), IV)


class Departures(unittest.TestCase):
    """The rules of single functions, and the order of their checks."""

    def test_level_1(self):
        for name in "Sasum", "Snrm2", "Cdotu", "Cdotc":
            check(name, dict(n=0, result=None), IV)
        for name in "Sscal", "Scalex":
            check(name, dict(incx=0, x=None), IV)
        check("Scalex", dict(incx=0, xType=K.INT8), NS)
        check("Scalex", dict(x=None, xType=K.INT8), IV)
        check("AxpyEx", dict(x=None, incy=0, yType=K.BF16), NS)
        check("AxpyEx", dict(alphaType=K.FLOAT16), NS)
        check("DotEx", dict(resultType=K.FLOAT16), NS)
        check("DotEx", dict(resultType=K.FLOAT16, y=None), IV)
        check("RotEx", dict(csType=K.FLOAT16), NS)
        check("RotEx", dict(n=0, incy=0), IV)
        check("Snrm2Ex", dict(xtype=K.BF16), IV)
        check("Snrm2Ex", dict(n=2**32), IV)
        for name in "Srotg", "Srotmg":
            for pointer in nulls(name):
                check(name, {pointer: FIRST[name][pointer].content}, IV)

    def test_level_2(self):
        check("Sgemv", dict(m=0, lda=0), IV)
        check("Sgemv", dict(m=0, A=None, y=None))
        check("Sgemv", dict(n=0, A=None, x=None))
        check("Sgemv", dict(m=0, x=None), IV)
        check("Stbsv", dict(n=0, uplo=99), IV)
        check("Stbsv", dict(n=0, A=None, x=None))
        for name in "Stpttr", "Strttp":
            check(name, dict(n=0, uplo=99), IV)
        for letters in "S", "HSH", "HSS", "TST", "TSS":
            check(letters + "gemvBatched", dict(trans=K.OP_C), IE)
            check(letters + "gemvBatched", dict(trans=99, yarray=None), IV)
            check(letters + "gemvStridedBatched", dict(trans=99, lda=0), IE)
        for name in "Stpmv_legacy", "Stbmv_legacy":
            check(name, dict(handle=None, diag=99), IV)
            check(name, dict(handle=None, n=0), HN)
        one = dict(n=1, k=1, lda=1, a=np.array([NAN, 3]), x=np.array([2.0]), y=blank(1))
        check("Stbmv_legacy", one, y=6)

    def test_level_3(self):
        for size in "m", "n", "lda", "ldb", "ldc":
            check("Ssymm", {size: 2**32}, IV)
        check("Strmm", dict(alpha=0.0, A=None), IV)
        check("Strsm", dict(m=0, alpha=None), IV)
        check("Strsm", dict(m=0, diag=99), IV)
        check("Sdgmm", dict(m=0, incx=0), IV)
        check("Sdgmm", dict(m=0, mode=K.SIDE_RIGHT, A=None, x=None, C=None))
        check("SgemmEx", dict(m=0, n=-1, k=-1))
        for name in "SgemmEx", "GemmEx":
            check(name, dict(algo=K.GEMM_ALGO0), NS)
            check(name, dict(C=None, beta=0.0))
        check("GemmEx", dict(m=0, ldb=0, algo=K.GEMM_ALGO0), IV)
        check("GemmEx", dict(beta=None, algo=K.GEMM_ALGO0), IV)
        check("GemmEx", dict(m=0, Atype=K.INT8), NS)
        check("GemmEx", dict(m=0, A=None, B=None, C=None))
        for name in "SgemmBatched", "CgemmBatched", "GemmBatchedEx":
            check(name, dict(batchCount=0, Aarray=None, Barray=None, Carray=None))
            check(name, dict(batchCount=0, lda=0), IV)
            check(name, dict(m=0, Carray=None), IV)
        check("GemmBatchedEx", dict(lda=0, algo=K.GEMM_ALGO0), IV)
        check("GemmBatchedEx", dict(Aarray=None, Ctype=K.FLOAT), NS)

    def test_only_the_listed_types_are_multiplied(self):
        kinds = K.FLOAT, K.FLOAT16, K.BF16, K.FLOAT8_E4M3FN, K.INT8
        computes = K.COMPUTE_16F, K.COMPUTE_32F, K.COMPUTE_32F_PEDANTIC, K.COMPUTE_32F_FAST_16F
        floats = K.FLOAT, K.FLOAT, K.FLOAT, K.COMPUTE_32F
        for name in "GemmEx", "GemmBatchedEx", "GemmGroupedBatchedEx":
            empty = (
                FIRST[name]
                | nulls(name)
                | dict(m=0, batchCount=0, groupCount=0, alpha=1.0, beta=1.0)
            )
            for types in product(kinds, kinds, kinds, computes):
                given = dict(zip(["Atype", "Btype", "Ctype", "computeType"], types, strict=True))
                is_listed = types in GEMM_TYPES or (name, types) == ("GemmEx", floats)
                self.assertEqual(attempt(name, empty | given)[0], OK if is_listed else NS, given)

    def test_groups(self):
        def last(name, array, value):
            return {array: host(*flat(FIRST[name][array])[:-1].astype(int), value)}

        for name, sizes in (
            ("SgemmGroupedBatched", "groupSizeArray"),
            ("GemmGroupedBatchedEx", "groupSize"),
        ):
            is_ex = name.endswith("Ex")
            for array in "mArray", "nArray", "kArray", "ldaArray", "ldbArray", "ldcArray", sizes:
                check(name, last(name, array, -1), IV)
                self.assertIn(array, message())
            for array in "transaArray", "transbArray":
                check(name, last(name, array, 99), IV if is_ex else IE)
            conjugated = FIRST[name] | last(name, "transaArray", K.OP_C)
            self.assertEqual(attempt(name, conjugated)[0], OK if is_ex else IE)
            none = dict(groupCount=1) | {sizes: host(0)}
            check(name, none | dict(transaArray=host(99), ldaArray=host(0)), IV if is_ex else OK)
            check(name, none | dict(Aarray=None), OK if is_ex else IV)

    def test_lapack(self):
        for name in "SgetrfBatched", "SgetriBatched", "SmatinvBatched":
            check(name, nulls(name) | dict(batchSize=0))
            check(name, dict(batchSize=0, lda=0), IV)
        check("SmatinvBatched", dict(n=33, lda=33, lda_inv=33), IV)
        check("SgelsBatched", dict(trans=K.OP_C, m=-1), IE)
        check("SgelsBatched", dict(batchSize=0, devInfo=None), IV)
        check("SgelsBatched", dict(batchSize=0, Aarray=None, Carray=None))
        check("SgelsBatched", dict(m=0, Aarray=None), IV)


class ArgumentNumbers(unittest.TestCase):
    def in_order(self, name, faults):
        """Each fault is reported although all the later ones are there too."""
        spoilt = {}
        for parameter, value, number in reversed(faults):
            spoilt[parameter] = value
            check(name, spoilt, IE if parameter == "trans" else IV, info=-number)
        check(name, dict(handle=None), HN)

    def test_getrs(self):
        faults = [
            ("trans", 99, 2),
            ("n", -1, 3),
            ("nrhs", 257, 4),
            ("Aarray", None, 5),
            ("lda", 0, 6),
        ]
        self.in_order(
            "SgetrsBatched", faults + [("Barray", None, 8), ("ldb", 0, 9), ("batchCount", -1, 11)]
        )
        check("SgetrsBatched", dict(nrhs=0, Aarray=None, Barray=None), info=0)

    def test_geqrf(self):
        faults = [("m", -1, 1), ("n", -1, 2), ("lda", 0, 4), ("batchSize", -1, 6)]
        self.in_order("SgeqrfBatched", faults + [("Aarray", None, 3), ("TauArray", None, 5)])
        check("SgeqrfBatched", dict(m=0, TauArray=None), info=0)
        check("SgeqrfBatched", dict(m=0, Aarray=None), IV, info=-3)
