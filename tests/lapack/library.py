"""Calls a LAPACK through its Fortran interface, and makes matrices to call it on."""

import contextlib
import ctypes
import os
from pathlib import Path

import numpy as np

BUILD = Path(os.environ["BUILD_DIR"])
SYSTEM = Path(os.environ["SYSTEM_LIB_DIR"])
LETTERS = {"s": np.float32, "d": np.float64, "c": np.complex64, "z": np.complex128}
COMPLEX_NAMES = {"or": "un", "sy": "he"}


class Lapack:
    def __init__(self, path, integer=np.int32, handle=None):
        self.library, self.integer = ctypes.CDLL(str(path), handle=handle), integer

    def function(self, name, dtype):
        letter = next(letter for letter, own in LETTERS.items() if own == dtype)
        if letter in "cz" and not name.startswith("="):
            name = COMPLEX_NAMES.get(name[:2], name[:2]) + name[2:]
        return getattr(self.library, f"{letter}{name.lstrip('=')}_")

    def __call__(self, name, *arguments, info=True, dtype=None):
        """A matrix stands for itself and its leading dimension. Returns info."""
        arrays = [x for x in arguments if isinstance(x, np.ndarray) and x.dtype.kind in "fc"]
        dtype = np.dtype(dtype or arrays[0].dtype)
        values, status = [], np.full(1, 77, self.integer)
        for x in arguments:
            if isinstance(x, str):
                values.append(np.array(x.encode()))
            elif isinstance(x, float):
                values.append(np.array(x, np.finfo(dtype).dtype))
            elif not isinstance(x, np.ndarray):
                values.append(np.array(x, self.integer))
            else:
                values += [x, np.array(leading(x), self.integer)] if x.ndim == 2 else [x]
        pointers = [ctypes.c_void_p(x.ctypes.data) for x in values + [status] * info]
        lengths = [ctypes.c_size_t(1) for x in arguments if isinstance(x, str)]
        result = self.function(name, dtype)(*pointers, *lengths)
        return int(status[0]) if info else result

    def pivots(self, count):
        return np.zeros(count, self.integer)


ours = Lapack(BUILD / "lib/ridgeblas/libridgeblas_lapack.so")
core = ctypes.CDLL(str(BUILD / "lib/libridgeblas.so"))


def netlib():
    """In a namespace of its own, where it finds netlib's BLAS rather than ours."""
    libc, space, get_space = ctypes.CDLL(None), ctypes.c_long(-1), 1
    libc.dlmopen.restype = ctypes.c_void_p
    for name in "blas/libblas.so.3", "lapack/liblapack.so.3":
        handle = libc.dlmopen(space, bytes(SYSTEM / name), os.RTLD_NOW)
        assert handle and libc.dlinfo(ctypes.c_void_p(handle), get_space, ctypes.byref(space)) == 0
    return Lapack(name, handle=handle)


reference = netlib()


@contextlib.contextmanager
def threads(count):
    before = core.ridgeblas_get_num_threads()
    core.ridgeblas_set_num_threads(count)
    yield
    core.ridgeblas_set_num_threads(before)


def leading(a):
    padded = a.base is not None and a.base.ndim == 2
    return max(a.base.shape[0] if padded else a.shape[0], 1)


def stored(a, pad=3):
    """A copy by columns, with NaN between them."""
    whole = np.full((a.shape[0] + pad, a.shape[1] + 1), np.nan, a.dtype, order="F")
    part = whole[: a.shape[0], : a.shape[1]]
    part[...] = a
    return part


def has_kept_its_margin(a):
    return np.isnan(a.base[a.shape[0] :]).all() and np.isnan(a.base[:, a.shape[1] :]).all()


def random(dtype, *shape, seed=0):
    generator = np.random.default_rng([seed, *shape])
    a = generator.standard_normal(shape)
    return (a + 1j * generator.standard_normal(shape) if is_complex(dtype) else a).astype(dtype)


def is_complex(dtype):
    return np.dtype(dtype).kind == "c"


def wide(a):
    return a.astype(np.result_type(a.dtype, np.float64))


def adjoint(a):
    return a.conj().T


def with_op(op, a):
    return {"N": a, "T": a.T, "C": adjoint(a)}[op]


def adjoint_letter(dtype):
    return "C" if is_complex(dtype) else "T"


def positive_definite(dtype, n):
    a = wide(random(dtype, n, n))
    a = (a @ adjoint(a) / max(n, 1) + np.eye(n)).astype(dtype)
    return np.tril(a, -1) + adjoint(np.tril(a, -1)) + np.diag(a.diagonal().real)


def triangle(a, uplo, diag="N"):
    part = np.triu(a) if uplo == "U" else np.tril(a)
    if diag == "U":
        np.fill_diagonal(part, 1)
    return part


def only(a, uplo, diag="N"):
    """With NaN wherever a routine may neither look nor write."""
    held = triangle(np.ones(a.shape, bool), uplo)
    np.fill_diagonal(held, diag == "N")
    return stored(np.where(held, a, np.nan).astype(a.dtype))


def workspace(dtype, length):
    return np.full(max(length, 1), np.nan, dtype)


def assert_near(got, wanted, units=1.0, size=None):
    """To within that many roundings of the largest element, for each root of the order."""
    assert got.shape == wanted.shape
    if got.size:
        size = np.abs(wanted).max() if size is None else size
        bound = 8 * units * np.sqrt(max(got.shape)) * np.finfo(got.dtype).eps * size
        assert np.abs(got - wanted).max() <= bound
