"""Arrays of small integers, which keep every product exact, in every layout that NumPy has."""

import os

import ml_dtypes
import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

settings.register_profile(
    "ridgeblas",
    max_examples=int(os.environ.get("RIDGEBLAS_TEST_EXAMPLES", "60")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("ridgeblas")

BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
WIDE = [np.float32, np.float64, np.complex64, np.complex128]
NUMPYS = WIDE + [np.float16, np.int8, np.uint8, np.int16, np.int32, np.int64, np.bool_]
LAYOUTS = ["C", "F", "padded", "every other", "reversed", "swapped", "unaligned"]

sizes = st.sampled_from([3, 2, 5, 1, 0, 17, 35])


def laid_out(values, layout):
    """The same values, in other memory. Whatever lies between them is 77."""
    if layout in ("C", "F") or values.ndim == 0:
        return np.array(values, order="F" if layout == "F" else "C")
    if layout == "swapped" and values.dtype in NUMPYS:
        return values.astype(values.dtype.newbyteorder())
    if layout == "unaligned":
        view = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    else:
        step = {"every other": 2, "reversed": -1}.get(layout, 1)
        room = np.full([2 * size + 3 for size in values.shape], 77, values.dtype)
        view = room[tuple(slice(None, None, step) for _ in values.shape)]
        view = view[tuple(slice(size) for size in values.shape)]
    view[...] = values
    return view


class Drawn:
    """The operands of one call. Most often they share a dtype."""

    def __init__(self, data, dtypes=NUMPYS, usual=WIDE):
        self.draw = data.draw
        self.random = np.random.default_rng(self.draw(st.integers(0, 1000)))
        self.dtypes = self.pick([self.pick(*usual)], dtypes)

    def pick(self, *choices):
        return self.draw(st.sampled_from(choices))

    def size(self):
        return self.draw(sizes)

    def factor(self, real=False):
        return self.pick(1, 2.0, -1, 0, np.float32(0.5), *([] if real else [1 - 2j]))

    def values(self, *shape):
        dtype = np.dtype(self.pick(*self.dtypes))
        values = self.random.integers(0 if dtype.kind in "ub" else -3, 4, shape)
        if dtype.kind == "c":
            values = values + 1j * self.random.integers(-3, 4, shape)
        return np.asarray(values).astype(dtype)

    def place(self, values):
        array = laid_out(values, self.pick(*LAYOUTS))
        array.flags.writeable = False
        return array

    def array(self, *shape):
        values = self.values(*shape)
        if values.size and shape and self.pick(*[False] * 7, True):
            return np.broadcast_to(values[:1], shape)
        return self.place(values)


def drawn(*dtypes):
    return st.builds(Drawn, st.data(), *map(st.just, dtypes))


def exact(array):
    return np.asarray(array).astype(np.complex128)


def promoted(arrays, *factors):
    """What NumPy makes of them, with float64 for integers."""
    dtype = np.result_type(*[a.dtype.newbyteorder("=") for a in arrays if a is not None])
    dtype = dtype if dtype.kind in "fc" else np.dtype(np.float64)
    is_complex = any(isinstance(factor, complex) for factor in factors)
    return np.result_type(dtype, np.complex64) if is_complex else dtype


def assert_holds(result, expected, dtype):
    assert result.dtype == dtype and result.shape == np.shape(expected)
    rounded = np.asarray(expected if np.dtype(dtype).kind == "c" else np.real(expected))
    np.testing.assert_array_equal(exact(result), exact(rounded.astype(dtype)))


def check(d, function, arguments, options, expected, dtype, start=None, written=None):
    """As a new array, into any `out`, and over the argument at the index `start`."""
    assert_holds(function(*arguments, **options), expected, dtype)

    out = laid_out(np.full(expected.shape, 9, dtype), d.pick(*LAYOUTS))
    assert function(*arguments, **options, out=out) is out
    assert_holds(out, expected if written is None else np.where(written, expected, 9), out.dtype)

    if start is not None and arguments[start] is not None:
        arguments = list(arguments)
        out = arguments[start] = laid_out(arguments[start].astype(dtype), d.pick(*LAYOUTS))
        function(*arguments, **options, out=out)
        assert_holds(out, expected, out.dtype)
