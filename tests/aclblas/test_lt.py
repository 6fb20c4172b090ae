"""The results and the statuses of cann_ops_blasLt.h."""

import ctypes
import unittest
from contextlib import ExitStack
from itertools import product

import numpy as np
from cases import NAN, OPS, PAD, blank, cols, real, rows
from library import (
    IV,
    NI,
    NS,
    OK,
    Host,
    K,
    Typed,
    attempt,
    created,
    expect,
    lib,
    message,
    place,
    table,
)

E4M3, E5M2, FP4 = K.FLOAT8_E4M3FN, K.FLOAT8_E5M2, K.FLOAT4_E2M1
M, N, DEPTH = 5, 7, 96
WORKSPACE = 32 << 20


class Descriptor:
    """One kind of descriptor: its functions, and the sizes of its attributes."""

    def __init__(self, name, prefix, **defaults):
        self.prefix, self.defaults = prefix, defaults
        for verb in "Create", "Destroy", "SetAttribute", "GetAttribute":
            setattr(self, verb, getattr(lib, f"aclblasLt{name}{verb}", None))

    def code(self, attribute):
        return getattr(K, self.prefix + attribute)

    def size(self, attribute):
        wide = "POINTER", "LD", "ROWS", "COLS", "OFFSET", "STRIDE", "BYTES"
        return 8 if attribute.endswith(wide) else 4

    def set(self, descriptor, attribute, value, size=None):
        data = np.array([value, 0], np.float32 if isinstance(value, float) else np.int64)
        size = self.size(attribute) if size is None else size
        return self.SetAttribute(descriptor, self.code(attribute), data.ctypes.data, size)

    def get(self, descriptor, attribute, size=8):
        """The status, the value and the size that is reported."""
        data, written = np.zeros(1, f"i{self.size(attribute)}"), np.zeros(1, np.uint64)
        status = self.GetAttribute(
            descriptor, self.code(attribute), data.ctypes.data, size, written.ctypes.data
        )
        return status, data[0], written[0]


LAYOUT = Descriptor(
    "MatrixLayout",
    "MATRIX_LAYOUT_",
    TYPE=K.BF16,
    ROWS=3,
    COLS=4,
    LD=3,
    ORDER=K.ORDER_COL,
    BATCH_COUNT=1,
    STRIDED_BATCH_OFFSET=0,
)
MATMUL = Descriptor(
    "MatmulDesc",
    "MATMUL_DESC_",
    TRANSA=K.OP_N,
    TRANSB=K.OP_N,
    EPILOGUE=K.EPILOGUE_DEFAULT,
    BIAS_DATA_TYPE=-1,
    BIAS_POINTER=0,
    A_SCALE_POINTER=0,
    B_SCALE_POINTER=0,
    EPILOGUE_AUX_LD=0,
)
PREFERENCE = Descriptor(
    "MatmulPreference", "MATMUL_PREF_", SEARCH_MODE=0, MAX_WORKSPACE_BYTES=WORKSPACE
)
TRANSFORM = Descriptor(
    "MatrixTransformDesc",
    "MATRIX_TRANSFORM_DESC_",
    SCALE_TYPE=K.BF16,
    POINTER_MODE=0,
    TRANSA=K.OP_N,
    TRANSB=K.OP_N,
)
ALGO = Descriptor(
    "MatmulAlgoConfig",
    "ALGO_CONFIG_",
    ID=0x808201,
    TILE_ID=1,
    STAGES_ID=1,
    SPLITK_NUM=1,
    REDUCTION_SCHEME=0,
    CUSTOM_OPTION=0,
)


class Base(unittest.TestCase):
    def setUp(self):
        self.cleanup = ExitStack()
        self.addCleanup(self.cleanup.close)

    def make(self, kind, *arguments, **attributes):
        descriptor = created(kind.Create, *arguments)
        self.cleanup.callback(lambda: self.assertEqual(kind.Destroy(descriptor), OK))
        for attribute, value in attributes.items():
            self.assertEqual(kind.set(descriptor, attribute, value), OK, attribute)
        return descriptor

    def layout(self, kind, shape, ld=None, **attributes):
        return self.make(LAYOUT, kind, *shape, shape[1] + PAD if ld is None else ld, **attributes)

    def on_device(self, values, kind=K.FLOAT):
        return place(Typed(values, kind), self.cleanup)


class Descriptors(Base):
    def all_kinds(self):
        yield LAYOUT, self.make(LAYOUT, K.BF16, 3, 4, 0)
        yield MATMUL, self.make(MATMUL, 99, 99)
        yield PREFERENCE, self.make(PREFERENCE)
        yield TRANSFORM, self.make(TRANSFORM, K.BF16)
        owned = np.full(24, -1)
        self.assertEqual(lib.aclblasLtMatmulDescInit(owned.ctypes.data, K.COMPUTE_32F, K.FLOAT), OK)
        yield MATMUL, owned.ctypes.data

    def test_attributes_start_as_specified_and_keep_what_is_set(self):
        for kind, descriptor in self.all_kinds():
            for attribute, value in kind.defaults.items():
                size = kind.size(attribute)
                self.assertEqual(kind.get(descriptor, attribute), (OK, value, size))
                self.assertEqual(kind.set(descriptor, attribute, 2), OK)
                for wrong in size - 1, size + 1:
                    self.assertEqual(kind.set(descriptor, attribute, 1, wrong), IV)
                self.assertEqual(kind.get(descriptor, attribute, size), (OK, 2, size))
                reported = 0 if kind is LAYOUT else size
                self.assertEqual(kind.get(descriptor, attribute, size - 1), (IV, 0, reported))

    def test_null_pointers_and_unknown_attributes(self):
        data = ctypes.byref(ctypes.c_int64())
        for kind, descriptor in self.all_kinds():
            self.assertEqual(kind.Create(None, *[0] * (len(kind.Create.argtypes) - 1)), IV)
            self.assertEqual(kind.Destroy(None), IV)
            self.assertEqual(kind.GetAttribute(descriptor, 0, data, 8, None), OK)
            for function, *rest in [kind.SetAttribute], [kind.GetAttribute, None]:
                self.assertEqual(function(None, 0, data, 4, *rest), IV)
                self.assertEqual(function(descriptor, 0, None, 4, *rest), IV)
                self.assertEqual(
                    function(descriptor, 999, data, 4, *rest), IV if kind is LAYOUT else NS
                )
        self.assertEqual(lib.aclblasLtMatmulDescInit(None, 0, 0), IV)

    def test_the_rules_of_single_attributes(self):
        self.assertEqual(LAYOUT.Create(ctypes.byref(ctypes.c_void_p()), K.FLOAT, 2, 2, -1), IV)
        self.make(LAYOUT, 999, 0, 0, 0, ORDER=99)
        desc, preference = self.make(MATMUL, K.COMPUTE_32F, K.FLOAT), self.make(PREFERENCE)
        for mode in "A_SCALE_MODE", "B_SCALE_MODE":
            self.assertEqual((MATMUL.set(desc, mode, 1, 3), MATMUL.get(desc, mode)[0]), (OK, NS))
        self.assertEqual(MATMUL.set(desc, "COMPUTE_INPUT_TYPE_A_EXT", 0), NS)
        for attribute, value in ("SEARCH_MODE", 3), ("MAX_WORKSPACE_BYTES", -1):
            self.assertEqual(PREFERENCE.set(preference, attribute, value), IV)
            self.assertEqual(
                PREFERENCE.get(preference, attribute)[1], PREFERENCE.defaults[attribute]
            )

    def test_handle_and_version(self):
        self.assertEqual((lib.aclblasLtCreate(None), lib.aclblasLtDestroy(None)), (IV, IV))
        handle = ctypes.c_void_p(1)
        self.assertEqual(
            (lib.aclblasLtCreate(ctypes.byref(handle)), lib.aclblasLtDestroy(handle)), (OK, OK)
        )
        expect("LtGetVersion", dict(version=Host(np.array([9], np.uint64))), version=16777216)
        expect("LtGetVersion", dict(version=None), IV)
        for kind, part in enumerate([1, 0, 0]):
            expect("LtGetProperty", dict(type=kind, value=Host(np.array([9]))), value=part)
        expect("LtGetProperty", dict(type=3, value=Host(np.array([9]))), IV)
        expect("LtGetProperty", dict(type=0, value=None), IV)


class Algorithms(Base):
    TYPES = dict(computeType=K.COMPUTE_32F, scaleType=0, Atype=0, Btype=0, Ctype=0, Dtype=0)
    SIDES, DEPTHS = (128, 256), (64, 128, 256)
    IDS = sorted(
        (o << 28) + (m << 16) + (n << 8) + (k << 2) + s
        for o, m, n, k, s in product(range(3), SIDES, SIDES, DEPTHS, (1, 2, 3))
    )

    def init(self, status=OK, **changes):
        self.algo = np.zeros(3, np.uint64)
        expect(
            "LtMatmulAlgoInit",
            self.TYPES | dict(algoId=0, algo=self.algo.ctypes.data) | changes,
            status,
        )
        return self.algo.ctypes.data

    def heuristic(self, a=K.FLOAT, b=K.FLOAT, compute=K.COMPUTE_32F, shape=(2, 2), **changes):
        """The status, the count, and the first result as 32-bit words."""
        arguments = dict(
            matmulDesc=self.make(MATMUL, compute, K.FLOAT), pref=None, requestedAlgoCount=1
        )
        for name, kind in zip("ABCD", (a, b, K.FLOAT, K.BF16), strict=True):
            arguments[name + "desc"] = self.layout(kind, shape)
        arguments |= dict(
            heuristicResultsArray=Host(np.full(14, 9)), returnAlgoCount=Host(np.array([9]))
        )
        status, _, after = attempt("LtMatmulAlgoGetHeuristic", arguments | changes)
        return status, after["returnAlgoCount"], after["heuristicResultsArray"]

    def test_ids(self):
        arguments = self.TYPES | dict(
            algoIdsArray=Host(np.zeros(110, int)), numAlgoIds=Host(np.array([0]))
        )
        for length in 110, 5:
            ids = self.IDS[:length]
            found = dict(algoIdsArray=np.array(ids + [0] * (110 - len(ids))), numAlgoIds=len(ids))
            expect("LtMatmulAlgoGetIds", arguments | dict(algoIdsArrayLength=length), **found)
        arguments["algoIdsArrayLength"] = 1
        for parameter, value, status in [
            ("Ctype", K.BF16, NS),
            ("Atype", K.INT32, NS),
            ("algoIdsArrayLength", 0, IV),
            ("algoIdsArray", None, IV),
            ("lightHandle", None, NI),
            ("numAlgoIds", None, IV),
        ]:
            arguments[parameter] = value
            expect("LtMatmulAlgoGetIds", arguments, status)

    def test_init(self):
        for known in self.IDS:
            self.assertEqual(ALGO.get(self.init(algoId=known), "ID")[1], known)
            self.assertEqual(self.algo[2], WORKSPACE)
        self.init(scaleType=K.DT_UNDEFINED)
        self.init(IV, algo=None, lightHandle=None)
        self.init(NI, lightHandle=None, algoId=-1)
        self.init(IV, algoId=-1, Ctype=K.BF16)
        for wrong in "Ctype", "Btype", "scaleType":
            self.init(NS, algoId=5, **{wrong: K.BF16})
        self.init(IV, algoId=5)

    def test_configuration(self):
        algo = self.init()
        for attribute, value in ALGO.defaults.items():
            self.assertEqual(ALGO.get(algo, attribute), (OK, value, 4))
            self.assertEqual(ALGO.get(algo, attribute, 0), (OK, 0, 4))
            self.assertEqual(ALGO.get(algo, attribute, 3), (IV, 0, 4))
        self.assertEqual(ALGO.GetAttribute(algo, 0, None, 0, None), IV)
        self.algo[2] = 0
        for attribute, most in dict(
            TILE_ID=4, STAGES_ID=4, REDUCTION_SCHEME=2, CUSTOM_OPTION=2, SPLITK_NUM=255
        ).items():
            self.assertEqual(self.algo[2], 0)
            self.assertEqual(
                [ALGO.set(algo, attribute, v) for v in (most, most + 1, -1)], [OK, IV, IV]
            )
            self.assertEqual(ALGO.set(algo, attribute, 1, 8), IV)
            self.assertEqual(ALGO.get(algo, attribute)[1], most)
        self.assertEqual(
            [ALGO.set(algo, a, 0) for a in ("TILE_ID", "STAGES_ID", "SPLITK_NUM")], [OK, OK, IV]
        )
        self.assertEqual(ALGO.get(algo, "ID")[1], (2 << 28) + (256 << 16) + (256 << 8) + 512 + 255)
        self.assertEqual((ALGO.get(algo, "STAGES_ID")[1], self.algo[2]), (4, WORKSPACE))
        self.assertEqual([ALGO.set(algo, a, 1) for a in ("ID", "INNER_SHAPE_ID")], [NS, NS])
        self.assertEqual(ALGO.get(algo, "INNER_SHAPE_ID")[0], NS)
        self.algo[:] = 0
        for foreign in algo, None:
            self.assertEqual(
                (ALGO.set(foreign, "TILE_ID", 1), ALGO.get(foreign, "ID")[0]), (IV, IV)
            )

    def test_heuristic(self):
        for changes in (
            {},
            dict(shape=(0, 0)),
            dict(pref=self.make(PREFERENCE, MAX_WORKSPACE_BYTES=1)),
        ):
            status, count, words = self.heuristic(**changes)
            self.assertEqual(
                (status, count[0], list(words[4:9]), words.view(np.float32)[9]), (OK, 1, [0] * 5, 1)
            )
            self.assertEqual(ALGO.get(words.ctypes.data, "ID")[1], 0x808201)
        self.assertEqual(self.heuristic(returnAlgoCount=None)[0], IV)
        for (
            parameter
        ) in "heuristicResultsArray lightHandle matmulDesc Adesc Bdesc Cdesc Ddesc".split():
            self.assertEqual(self.heuristic(**{parameter: None})[:2], (IV, 0))
        self.assertEqual(self.heuristic(requestedAlgoCount=0)[:2], (IV, 0))

    def test_accepted_inputs(self):
        accepted = {(K.FLOAT,) * 2: (2, 3, 6), (K.FLOAT16,) * 2: range(5), (K.BF16,) * 2: (2, 3, 5)}
        accepted |= {(K.INT8,) * 2: (9, 10), (FP4, FP4): [2], (E4M3, E5M2): [2], (E5M2, E5M2): [2]}
        accepted |= {(E4M3, FP4): [], (K.FLOAT, K.FLOAT16): [], (K.DOUBLE,) * 2: []}
        for (types, computes), compute in product(accepted.items(), range(12)):
            status, _, words = self.heuristic(*types, compute)
            self.assertEqual((status, words[8]), (OK, OK) if compute in computes else (IV, IV))


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def gelu(z):
    return z * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3))) / 2


class Matmul(Base):
    def problem(
        self,
        types=(K.FLOAT,) * 4,
        ops=(K.OP_N, K.OP_N),
        order=None,
        count=1,
        mx_ld=lambda length: 1,
        **attributes,
    ):
        """Its arguments. self.z is 2 A B - 3 C, and self.stored lays that out as D. An MX operand
        is dense, with the LD that `mx_ld` makes of a line's length, or padded if that is None."""
        self.stored = cols if order == K.ORDER_COL else rows
        self.a, self.b, self.c = real(count, M, DEPTH), real(count, DEPTH, N), real(count, M, N)
        arguments = dict(alpha=2.0, beta=-3.0, algo=None, workspace=None, workspaceSizeInBytes=0)
        values = self.a, self.b, self.c, blank(count, M, N)
        for name, kind, op, x in zip("ABCD", types, (*ops, K.OP_N, K.OP_N), values, strict=True):
            members = np.array([self.stored(OPS[op](one)) for one in x])
            ld = members.shape[2]
            if name in "AB" and kind in (E4M3, E5M2, FP4):
                dense = self.scale(name, kind, op, order, x, members[:, :, :-PAD], attributes)
                if mx_ld is not None:
                    members, ld = dense, mx_ld(ld - PAD)
            layout = dict(BATCH_COUNT=count, STRIDED_BATCH_OFFSET=members[0].size)
            layout |= {} if order is None else dict(ORDER=order)
            arguments[name + "desc"] = self.layout(kind, OPS[op](x[0]).shape, ld, **layout)
            arguments[name] = Typed(members, kind)
        self.z = 2 * self.a @ self.b - 3 * self.c
        attributes |= dict(TRANSA=ops[0], TRANSB=ops[1])
        return arguments | dict(computeDesc=self.make(MATMUL, K.COMPUTE_32F, K.FLOAT, **attributes))

    def scale(self, name, kind, op, order, x, dense, attributes):
        """Gives an MX operand scales, applies them to `x`, and pads FP4's lines to whole bytes."""
        outer, pairs = M if name == "A" else N, (DEPTH + 63) // 64
        codes = 127 + abs(real(len(x), 2 * pairs * outer))
        o, p = np.indices((outer, DEPTH))
        along = ((name == "A") == (op == K.OP_N)) == (order != K.ORDER_COL)
        index = o * 2 * pairs + p // 32 if along else p // 64 * 2 * outer + 2 * o + p // 32 % 2
        x *= 2 ** (codes[:, index if name == "A" else index.T] - 127)
        attributes[name + "_SCALE_POINTER"] = self.on_device(codes, K.UINT8)[0]
        return np.pad(dense, [(0, 0), (0, 0), (0, dense.shape[2] % 2 if kind == FP4 else 0)])

    def check(self, arguments, d, tolerance=0):
        expect("LtMatmul", arguments, D=[self.stored(one) for one in d], tolerance=tolerance)

    def test_types_orders_and_batches(self):
        inputs = [(t, t) for t in (K.FLOAT, K.FLOAT16, K.BF16, FP4, E4M3)] + [(E5M2, E4M3)]
        orders = (None, 1), (K.ORDER_ROW, 2), (K.ORDER_COL, 1)
        for types, (order, count), *ops in product(inputs, orders, *[(K.OP_N, K.OP_T)] * 2):
            with self.subTest(types=types, order=order, ops=ops):
                self.check(self.problem((*types, K.BF16, K.FLOAT), ops, order, count), self.z)

    def test_padded_fp8_lines_are_honoured(self):
        orders = (None, 1), (K.ORDER_ROW, 2), (K.ORDER_COL, 2)
        for (order, count), *ops in product(orders, *[(K.OP_N, K.OP_T)] * 2):
            with self.subTest(order=order, ops=ops):
                types = E4M3, E5M2, K.FLOAT, K.FLOAT
                self.check(self.problem(types, ops, order, count, mx_ld=None), self.z)

    def test_an_ld_of_zero_is_dense_until_it_is_set(self):
        types = E4M3, E4M3, K.FLOAT, K.FLOAT  # B's LD reads back as its rows, which are the more.
        self.check(self.problem(types, mx_ld=lambda length: 0), self.z)
        arguments = self.problem(types, mx_ld=None) | dict(Bdesc=self.layout(E4M3, (DEPTH, N), 0))
        self.assertEqual(LAYOUT.set(arguments["Bdesc"], "LD", N + PAD), OK)
        self.check(arguments, self.z)

    def test_fp4_is_dense_in_bytes_or_elements_and_otherwise_refused(self):
        types = FP4, FP4, K.FLOAT, K.FLOAT
        for ld in (lambda n: (n + 1) // 2), (lambda n: n), (lambda n: n + n % 2):
            self.check(self.problem(types, mx_ld=ld), self.z)
        for ld in (lambda n: (n + 1) // 2 + 1), (lambda n: n + 2):
            expect("LtMatmul", self.problem(types, mx_ld=ld), NS)
            self.assertRegex(message(), "[AB]desc's LD")

    def test_c_may_be_d_or_absent(self):
        arguments = self.problem()
        self.check(arguments | dict(C="D", D=arguments["C"]), self.z)
        self.check(arguments | dict(C=None, beta=0.0), 2 * self.a @ self.b)

    def test_a_depth_of_zero_scales_c(self):
        empty = dict(Adesc=self.layout(K.FLOAT, (M, 0), 0), Bdesc=self.layout(K.FLOAT, (0, N), 0))
        self.check(self.problem() | empty, -3 * self.c)

    def test_a_bf16_result_is_rounded_once_and_saturates(self):
        largest = float.fromhex("0x1.fep127")
        c = np.array([256, 256.5, 258, 3.4e38, -np.inf, NAN, 0])
        arguments = self.problem((K.FLOAT, K.FLOAT, K.FLOAT, K.BF16)) | dict(alpha=1.0, beta=1.0)
        arguments |= dict(
            A=rows(np.eye(1, DEPTH).repeat(M, 0)),
            B=rows(np.ones((DEPTH, N))),
            C=rows(np.tile(c, (M, 1))),
        )
        self.check(arguments, [np.tile([256, 258, 260, largest, -largest, NAN, 1], (M, 1))])

    def test_scales_and_amax(self):
        scales = {
            f"{x}_SCALE_POINTER": self.on_device([v])[0]
            for x, v in zip("ABCD", (2, 3, 4, 0.5), strict=True)
        }
        amax, read = self.on_device([NAN])
        arguments = self.problem(AMAX_D_POINTER=amax, POINTER_MODE=1, **scales)
        y = 12 * self.a @ self.b - 12 * self.c
        self.check(arguments | dict(alpha=np.array([2.0]), beta=np.array([-3.0])), y / 2)
        self.assertEqual(read(), abs(y).max())

    def test_every_epilogue(self):
        names = [
            row["constant"]
            for row in table("constants.tsv")
            if row["enum_tag"] == "aclblasLtEpilogue"
        ]
        for name, order in product(names, (K.ORDER_ROW, K.ORDER_COL)):
            with self.subTest(name=name, order=order):
                self.check_epilogue(name.removeprefix("ACLBLASLT_"), order)

    def check_epilogue(self, name, order):
        words = name.split("_")
        is_mask = "RELU" in name

        def as_aux(x):
            lines = x.T if order == K.ORDER_COL else x
            if is_mask:
                return np.packbits(lines > 0, axis=1, bitorder="little")
            return np.hstack([lines, blank(len(lines), 8 - lines.shape[1])])

        bias, aux = real(N if "BGRADB" in words else M), real(M, N)
        bias_address, read_bias = self.on_device(bias)
        aux_address, read_aux = self.on_device(as_aux(aux), K.UINT8 if is_mask else K.FLOAT)
        attributes = dict(EPILOGUE=getattr(K, name), BIAS_POINTER=bias_address)
        attributes |= dict(EPILOGUE_AUX_POINTER=aux_address, EPILOGUE_AUX_LD=8)
        attributes |= dict(EPILOGUE_ACT_ARG0_EXT=0.5, EPILOGUE_ACT_ARG1_EXT=3.0)
        arguments = self.problem(order=order, **attributes) | dict(alpha=0.125, beta=0.5)
        z = (self.a @ self.b / 8 + self.c / 2)[0] + (bias[:, None] if "BIAS" in words else 0)
        d = dict(
            RELU=z.clip(0),
            GELU=gelu(z),
            SIGMOID=sigmoid(z),
            SWISH=z * sigmoid(z / 2),
            CLAMP=z.clip(0.5, 3),
            DRELU=z * (aux > 0),
            DGELU=z * (gelu(aux + 1e-5) - gelu(aux - 1e-5)) / 2e-5,
        ).get(words[1], z)
        self.check(arguments, [d], 2e-6)
        sums = dict(BGRAD=d.sum(1), BGRADA=self.a[0].sum(1), BGRADB=self.b[0].sum(0))
        np.testing.assert_allclose(read_bias(), sums.get(words[-1], bias), atol=2e-5)
        np.testing.assert_equal(read_aux(), as_aux(z if "AUX" in words else aux).ravel())

    def test_checks_in_order(self):
        algo = np.array([0, 0, 64], np.uint64)
        short = self.layout(E4M3, (M, 40))
        arguments = self.problem()
        empty = dict(Ddesc=self.layout(K.INT8, (0, N), 1))
        # Each fault is reported although all the later ones are there too.
        for faults, status in [
            ([dict(C=None)], IV),
            ([dict(Bdesc=self.layout(kind, (DEPTH, N))) for kind in (K.BF16, K.INT8, 99)], NS),
            ([dict(Adesc=short)], IV),
            (
                [
                    dict(A=None),
                    dict(B=None),
                    dict(D=None),
                    dict(workspace=8),
                    dict(algo=algo.ctypes.data),
                ],
                IV,
            ),
            ([dict(Ddesc=self.layout(K.FLOAT, (M, 0))), empty], OK),
            (
                [{name: None} for name in "computeDesc Adesc Bdesc Cdesc Ddesc alpha beta".split()],
                IV,
            ),
            ([dict(lightHandle=None)], NI),
        ]:
            for fault in faults:
                expect("LtMatmul", arguments | fault, status)
                if status == IV and fault != dict(Adesc=short):
                    self.assertRegex(message(), "|".join(fault))
            arguments |= fault
        self.check(
            self.problem() | dict(algo=algo.ctypes.data, workspace=16, workspaceSizeInBytes=64),
            self.z,
        )

    def test_nothing_is_silently_ignored(self):
        somewhere = self.on_device(real(M * 8))[0]
        with_aux = dict(EPILOGUE_AUX_POINTER=somewhere, EPILOGUE_AUX_LD=8)
        for attributes, status in [
            (dict(EPILOGUE=3), IV),
            (dict(EPILOGUE=K.EPILOGUE_BIAS), IV),
            (dict(EPILOGUE=K.EPILOGUE_BIAS, BIAS_POINTER=somewhere, BIAS_DATA_TYPE=K.INT8), NS),
            (dict(EPILOGUE=K.EPILOGUE_BGRADA, BIAS_POINTER=somewhere, count=2), NS),
            (dict(EPILOGUE=K.EPILOGUE_GELU_AUX), IV),
            (with_aux | dict(EPILOGUE=K.EPILOGUE_GELU_AUX, EPILOGUE_AUX_LD=N - 1), IV),
            (with_aux | dict(EPILOGUE=K.EPILOGUE_GELU_AUX, EPILOGUE_AUX_DATA_TYPE=99), NS),
            (with_aux | dict(EPILOGUE=K.EPILOGUE_RELU_AUX, EPILOGUE_AUX_LD=N), IV),
            (dict(POINTER_MODE=2), NS),
            (dict(order=99), NS),
            (dict(types=(K.INT8, K.INT8, K.INT32, K.INT32)), NS),
            (dict(types=(K.FLOAT, K.FLOAT, K.INT32, K.FLOAT)), NS),
            (dict(types=(E4M3, FP4, K.FLOAT, K.FLOAT)), NS),
        ]:
            expect("LtMatmul", self.problem(**attributes), status)
        for scale in "A_SCALE_POINTER", "B_SCALE_POINTER", "TRANSA", "TRANSB":
            kind = E4M3 if "SCALE" in scale else K.FLOAT
            arguments = self.problem((kind, kind, K.FLOAT, K.BF16))
            MATMUL.set(arguments["computeDesc"], scale, 0)
            expect("LtMatmul", arguments, IV)
            self.assertIn(scale, message())
        spoilt = (
            ("ROWS", 3),
            ("COLS", 3),
            ("COLS", -1),
            ("LD", 1),
            ("LD", 2**62),
            ("LD", 2**55),
            ("BATCH_COUNT", -1),
        )
        for name, (attribute, value) in product("ABCD", spoilt):
            arguments = self.problem()
            LAYOUT.set(arguments[name + "desc"], attribute, value)
            expect("LtMatmul", arguments, IV)
        expect(
            "LtMatmul", self.problem() | dict(computeDesc=self.make(MATMUL, K.COMPUTE_64F, 0)), NS
        )
        expect("LtMatmul", self.problem() | dict(stream=2**40), IV)


def laid_out(x, order):
    """`x` in an order, and the least leading dimension, to which two have been added."""
    r, c = np.indices(x.shape)
    height, width = x.shape
    line, place, least = {
        K.ORDER_COL: (c, r, height),
        K.ORDER_ROW: (r, c, width),
        K.ORDER_COL32: (c // 32, 32 * r + c % 32, 32 * height),
        K.ORDER_COL4_4R2_8C: (
            c // 32,
            256 * (r // 8) + 64 * (r % 8 // 2) + 8 * (c % 32 // 4) + 4 * (r % 2) + c % 4,
            256 * -(-height // 8),
        ),
        K.ORDER_COL32_2R_4R4: (
            c // 32,
            1024 * (r // 32) + 32 * (8 * (r % 8 // 2) + 2 * (r % 32 // 8) + r % 2) + c % 32,
            1024 * -(-height // 32),
        ),
    }[order]
    stored = np.zeros((line.max() + 1, least + least % 2 + 2))
    stored[line, place] = x
    return stored, least


class Transform(Base):
    SHAPE = 35, 37

    def problem(
        self,
        types=(K.FLOAT,) * 3,
        orders=(K.ORDER_COL,) * 3,
        ops=(K.OP_N,) * 2,
        values=None,
        scale_type=None,
    ):
        a, b = (np.sign(real(*self.SHAPE)) for _ in "ab")
        self.c = 2 * a - b
        is_integer = types[0] in (K.INT8, K.INT32)
        arguments = (
            dict(alpha=Host(np.array([2])), beta=Host(np.array([-1])))
            if is_integer
            else dict(alpha=2.0, beta=-1.0)
        )
        if values is not None:
            a = b = self.c = np.array([values])
            arguments |= dict(beta=None, B=None) | ({} if is_integer else dict(alpha=1.0))
        self.least = {}
        for name, x, kind, order, op in zip(
            "ABC", (a, b, np.zeros(a.shape)), types, orders, (*ops, K.OP_N), strict=True
        ):
            stored, least = laid_out(OPS[op](x), order)
            per_unit = 2 if kind == FP4 else 1
            self.least[name] = -(-least // per_unit)
            arguments.setdefault(name, Typed(stored, kind))
            arguments[name + "desc"] = self.layout(
                kind, OPS[op](x).shape, stored.shape[1] // per_unit, ORDER=order
            )
        if scale_type is None:
            scale_type = K.INT32 if is_integer else K.BF16 if FP4 in types else K.FLOAT
        return arguments | dict(
            transformDesc=self.make(TRANSFORM, scale_type, TRANSA=ops[0], TRANSB=ops[1])
        )

    def test_every_order_and_type(self):
        families = (
            (K.FLOAT, K.FLOAT16, K.BF16),
            (K.INT8, K.INT32, K.INT8),
            (E4M3, K.FLOAT, E5M2),
            (FP4, K.BF16, FP4),
        )
        for types, first, last in product(families, range(5), range(5)):
            ops = K.OP_N + (first + last) % 3, K.OP_N + last % 2
            arguments = self.problem(types, (first, last, last), ops)
            with self.subTest(types=types, orders=(first, last)):
                if types[0] == K.FLOAT and max(first, last) > K.ORDER_COL32:
                    expect("LtMatrixTransform", arguments, NS)
                    continue
                expect("LtMatrixTransform", arguments, C=laid_out(self.c, last)[0])
                for name in "ABC":
                    LAYOUT.set(arguments[name + "desc"], "LD", self.least[name] - 1)
                    expect("LtMatrixTransform", arguments, IV)
                    self.assertIn(
                        f"{name}desc's LD is {self.least[name] - 1}; expected {self.least[name]} ",
                        message(),
                    )
                    LAYOUT.set(arguments[name + "desc"], "LD", self.least[name])

    def test_conversions(self):
        inf = np.inf
        for source, target, values, results in [
            (K.FLOAT, K.FLOAT16, [2049, 2051, 65520, NAN], [2048, 2052, inf, NAN]),
            (K.FLOAT, K.BF16, [257, 259, -3.4e38], [256, 260, -inf]),
            (K.FLOAT, E4M3, [17, 19, 500, -inf, NAN], [16, 20, 448, -448, NAN]),
            (K.FLOAT, E5M2, [9, 11, 57344, 57345], [8, 12, 57344, inf]),
            (K.FLOAT, FP4, [0.25, 0.75, 2.5001, 5, -100], [0, 1, 2, 4, -6]),
            (K.INT32, K.INT8, [63, 64, -65], [126, 127, -128]),
            (K.INT32, K.INT32, [2**24 + 1, 2**30, -(2**31)], [2**25 + 2, 2**31 - 1, -(2**31)]),
        ]:
            arguments = self.problem((source, source, target), values=values) | dict(Bdesc=None)
            expect("LtMatrixTransform", arguments, C=laid_out(np.array([results]), K.ORDER_COL)[0])

    def test_checks_in_order(self):
        def layout(kind=K.FLOAT, shape=self.SHAPE, ld=64, **attributes):
            return self.layout(kind, shape, ld, **attributes)

        unsupported = [
            dict(transformDesc=self.make(TRANSFORM, K.FLOAT, **{t: 99}))
            for t in ("TRANSA", "TRANSB")
        ]
        for name in "Adesc", "Bdesc", "Cdesc":
            unsupported += [{name: layout(BATCH_COUNT=2)}, {name: layout(ORDER=99)}]
        unsupported += [
            dict(Cdesc=layout(K.DOUBLE)),
            dict(Bdesc=layout(K.INT8)),
            dict(Bdesc=layout(K.DOUBLE)),
        ]
        shapes = [{name: layout(shape=(3, 3))} for name in ("Adesc", "Bdesc")]
        arguments = self.problem()
        # Each fault is reported although all the later ones are there too.
        for faults, status in [
            ([dict(Cdesc=layout(ld=1))], IV),
            (unsupported, NS),
            (shapes + [{name: None} for name in ("A", "B", "Bdesc", "C")], IV),
            ([dict(transformDesc=self.make(TRANSFORM, kind)) for kind in (K.INT32, K.BF16)], NS),
            ([dict(Adesc=layout(K.UINT8))], NS),
            ([dict(Cdesc=layout(shape=shape)) for shape in ((0, 3), (3, 0))], OK),
            ([{name: None} for name in ("transformDesc", "Adesc", "Cdesc", "alpha")], IV),
            ([dict(lightHandle=None)], NI),
        ]:
            for fault in faults:
                expect("LtMatrixTransform", arguments | fault, status)
            arguments |= fault
        for types, scale_type in (
            ((K.INT8,) * 3, K.FLOAT),
            ((FP4,) * 3, K.INT32),
            ((FP4, FP4, E4M3), None),
        ):
            expect("LtMatrixTransform", self.problem(types, scale_type=scale_type), NS)
        huge = layout(shape=(2**40, 2**40), ld=2**40)
        expect("LtMatrixTransform", self.problem() | dict(Adesc=huge, Bdesc=huge, Cdesc=huge), IV)

    def test_b_is_not_inspected_if_beta_is_zero(self):
        arguments = self.problem(values=[1.0, 2]) | dict(beta=0.0, Bdesc=4096, B=4096)
        expect("LtMatrixTransform", arguments, C=laid_out(self.c, K.ORDER_COL)[0])
