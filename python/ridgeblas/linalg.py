"""Factorisations, solves and spectra, with the names, results and errors of numpy.linalg.

Leading axes are a batch, and broadcast. Results are NumPy arrays.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._plain import expect_plain

__all__ = [
    "LinAlgError",
    "cholesky",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "qr",
    "slogdet",
    "solve",
    "svd",
]

Array = NDArray[Any]


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def _array(value: ArrayLike) -> Array:
    if type(value) is not np.ndarray:
        expect_plain(value)
    return np.asarray(value)


def _matrices(value: ArrayLike, square: bool = True) -> Array:
    a = _array(value)
    if a.ndim < 2:
        raise LinAlgError(
            f"{a.ndim}-dimensional array given. Array must be at least two-dimensional"
        )
    if square and a.shape[-1] != a.shape[-2]:
        raise LinAlgError("Last 2 dimensions of the array must be square")
    return a


def _type_of(*arrays: Array) -> str:
    codes = {"d" if a.dtype.kind in "biu" else a.dtype.char for a in arrays}
    if not codes <= set("fdFD"):
        name = next(
            a.dtype.name for a in arrays if a.dtype.kind not in "biu" and a.dtype.char not in "fdFD"
        )
        raise TypeError(f"array type {name} is unsupported in linalg")
    return codes.pop() if len(codes) == 1 else np.result_type(*codes).char


def _stack(a: Array, code: str, batch: tuple[int, ...] | None = None) -> Array:
    """A copy with one batch axis, and then the columns."""
    batch = a.shape[:-2] if batch is None else batch
    copy = np.empty((*batch, a.shape[-1], a.shape[-2]), code)
    copy[...] = a.swapaxes(-1, -2)
    return copy.reshape(math.prod(batch), a.shape[-1], a.shape[-2])


def _unstack(stack: Array, batch: tuple[int, ...]) -> Array:
    return stack.reshape(batch + stack.shape[1:]).swapaxes(-1, -2)


def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """The x of a @ x = b. A b with one axis is a vector, and any other a stack of matrices."""
    a, b = _matrices(a), _array(b)
    columns = b[:, None] if b.ndim == 1 else b
    if b.ndim == 0 or columns.shape[-2] != a.shape[-1]:
        raise ValueError(f"solve: b has shape {b.shape}, but a has order {a.shape[-1]}")
    code, batch = _type_of(a, b), a.shape[:-2]
    if columns.shape[:-2] != batch:
        batch = np.broadcast_shapes(batch, columns.shape[:-2])
    x = _stack(columns, code, batch)
    if _core._solve(_stack(a, code, batch), x):
        raise LinAlgError("Singular matrix")
    return _unstack(x, batch)[..., 0] if b.ndim == 1 else _unstack(x, batch)


def inv(a: ArrayLike) -> Array:
    """The inverse."""
    a = _matrices(a)
    return solve(a, np.eye(a.shape[-1], dtype=_type_of(a)))


def cholesky(a: ArrayLike, /, *, upper: bool = False) -> Array:
    """The lower factor, from the lower triangle; or the upper one, from the upper."""
    a = _matrices(a)
    # A's rows are the columns of its transpose, whose factor is the transpose of A's.
    factor = _stack(a.swapaxes(-1, -2), _type_of(a))
    if _core._cholesky(factor, not upper):
        raise LinAlgError("Matrix is not positive definite")
    return factor.reshape(a.shape)


def slogdet(a: ArrayLike) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its size."""
    sign, diagonal = _diagonal_of_lu(a)
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = np.abs(diagonal)
        if np.iscomplexobj(diagonal):
            near_one = _scaled(diagonal, -np.frexp(sizes)[1])
            signs = np.where(sizes == 0, diagonal, near_one / np.abs(near_one))
        else:
            signs = np.sign(diagonal)
        return SlogdetResult(sign * signs.prod(axis=-1) + 0, np.log(sizes).sum(axis=-1))


def det(a: ArrayLike) -> Any:
    """The determinant."""
    sign, diagonal = _diagonal_of_lu(a)
    # The powers of two are summed apart, so that only the result itself can overflow.
    powers = np.frexp(np.abs(diagonal))[1]
    product, power = sign, powers.sum(axis=-1)
    for start in range(0, diagonal.shape[-1], 64):
        part = np.s_[..., start : start + 64]
        product = product * _scaled(diagonal[part], -powers[part]).prod(axis=-1)
        own = np.frexp(np.abs(product))[1]
        product, power = _scaled(product, -own), power + own
    return _scaled(product, power) + 0


def _scaled(x: Any, power: Any) -> Any:
    result = np.empty_like(x)
    result.real = np.ldexp(x.real, power)
    if np.iscomplexobj(x):
        result.imag = np.ldexp(x.imag, power)
    return result


def _diagonal_of_lu(a: ArrayLike) -> tuple[Any, Array]:
    """The permutation's sign, and U's diagonal."""
    a = _matrices(a)
    factors, order = _stack(a, _type_of(a)), a.shape[-1]
    pivots = np.empty((len(factors), 1, order), np.int64)
    _core._lu(factors, pivots)
    swaps = (pivots != np.arange(order)).sum(axis=-1).reshape(a.shape[:-2])
    diagonal = _unstack(factors, a.shape[:-2]).diagonal(axis1=-2, axis2=-1)
    return np.asarray(1 - 2 * (swaps % 2), factors.dtype), diagonal


def qr(a: ArrayLike, mode: str = "reduced") -> Any:
    """Q and R for the modes "reduced" and "complete"; R for "r"; LAPACK's own form for "raw"."""
    if mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError(f"Unrecognized mode '{mode}'")
    a = _matrices(a, square=False)
    batch, rows, count = a.shape[:-2], a.shape[-2], min(a.shape[-2:])
    factors = _stack(a, _type_of(a))
    tau = np.empty((len(factors), 1, count), factors.dtype)
    _core._qr(factors, tau)
    if mode == "raw":
        return factors.reshape(batch + factors.shape[1:]), tau.reshape(*batch, count)
    made = rows if mode == "complete" else count
    r = np.triu(_unstack(factors, batch)[..., :made, :])
    if mode == "r":
        return r
    q = factors
    if made != a.shape[-1]:
        q = np.empty((len(factors), made, rows), factors.dtype)
        q[:, :count] = factors[:, :count]
    _core._form_q(q, tau)
    return QRResult(_unstack(q, batch), r)


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[Array, Array, Any, Array]:
    """The least x that minimises |a @ x - b|, squared residuals, rank and singular values.

    Those under rcond times the largest count as zero. As in NumPy, there is no batch.
    """
    a, b = _array(a), _array(b)
    columns = b[:, None] if b.ndim == 1 else b
    for each in a, columns:
        if each.ndim != 2:
            raise LinAlgError(f"{each.ndim}-dimensional array given. Array must be two-dimensional")
    (m, n), count, code = a.shape, min(a.shape), _type_of(a, b)
    if len(b) != m:
        raise LinAlgError("Incompatible dimensions")
    # Under this, our precision cannot tell the rank. NumPy's is double, for every type.
    doubtful = max(float(np.finfo(code).eps) * max(m, n), rcond or 0)

    factors, x = _stack(a, code), np.zeros((1, columns.shape[1], max(m, n)), code)
    x[0, :, :m] = columns.T
    is_singular = _core._least_squares(factors, x)
    triangle = (np.triu if m >= n else np.tril)(factors[0, :count, :count].T)
    values = np.linalg.svd(triangle, compute_uv=False) if np.isfinite(triangle).all() else None
    if is_singular or values is None or count == 0 or values[-1] <= doubtful * values[0]:
        return np.linalg.lstsq(a.astype(code), b.astype(code), rcond)
    residuals = (np.abs(x[0, :, n:]) ** 2).sum(axis=1)[: None if m > n else 0]
    return x[0, 0, :n] if b.ndim == 1 else x[0, :, :n].T, residuals, np.int32(count), values


def _eigh(a: ArrayLike, triangle: str, has_vectors: bool) -> tuple[Array, Any]:
    if triangle.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    a = _matrices(a)
    own = _stack(a, _type_of(a))
    values = np.empty((len(own), 1, a.shape[-1]), own.dtype.char.lower())
    vectors = np.empty_like(own) if has_vectors else None
    if _core._eigh(own, triangle.upper() == "U", values, vectors):
        raise LinAlgError("Eigenvalues did not converge")
    columns = None if vectors is None else _unstack(vectors, a.shape[:-2])
    return values.reshape(a.shape[:-1]), columns


def eigh(a: ArrayLike, UPLO: str = "L") -> EigResult:
    """The eigenvalues of a Hermitian matrix, ascending, and their vectors as columns."""
    return EigResult(*_eigh(a, UPLO, True))


def eigvalsh(a: ArrayLike, UPLO: str = "L") -> Array:
    """The eigenvalues of a Hermitian matrix, ascending."""
    return _eigh(a, UPLO, False)[0]


def _eig(a: ArrayLike, has_vectors: bool) -> list[Array]:
    a = _matrices(a)
    own = _stack(a, _type_of(a))
    values = np.empty((len(own), 1, a.shape[-1]), own.dtype.char.upper())
    vectors = np.empty_like(own, values.dtype) if has_vectors else None
    if _core._eig(own, values, vectors):
        is_finite = np.isfinite(a).all()
        raise LinAlgError(
            "Eigenvalues did not converge" if is_finite else "Array must not contain infs or NaNs"
        )
    results = [
        values.reshape(a.shape[:-1]),
        *([] if vectors is None else [_unstack(vectors, a.shape[:-2])]),
    ]
    is_real = own.dtype.kind == "f" and not values.imag.any()
    return [each.real for each in results] if is_real else results


def eig(a: ArrayLike) -> EigResult:
    """The eigenvalues, and their vectors as columns. They are real if `a` and all values are."""
    return EigResult(*_eig(a, True))


def eigvals(a: ArrayLike) -> Array:
    """The eigenvalues."""
    return _eig(a, False)[0]


def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """U, the singular values in descending order, and V^H; or the values alone.

    If `hermitian`, only the lower triangle is read.
    """
    a = _matrices(a, square=hermitian)
    if hermitian:
        below = np.tril(a, -1)
        a = np.asarray(below + below.conj().swapaxes(-1, -2) + np.triu(np.tril(a.real)))
    own, batch, (m, n) = _stack(a, _type_of(a)), a.shape[:-2], a.shape[-2:]
    count = min(m, n)
    values = np.empty((len(own), 1, count), own.dtype.char.lower())
    shapes = [(m, m), (n, n)] if full_matrices else [(count, m), (n, count)]
    u, vh = (np.empty((len(own), *shape), own.dtype) if compute_uv else None for shape in shapes)
    if _core._svd(own, values, u, vh):
        raise LinAlgError("SVD did not converge")
    if u is None or vh is None:
        return values.reshape(*batch, count)
    return SVDResult(_unstack(u, batch), values.reshape(*batch, count), _unstack(vh, batch))
