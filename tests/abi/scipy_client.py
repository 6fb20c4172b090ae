"""Checks SciPy's ssymm, ssymv, ctrmv and sspr exactly, on small integers.

The expected values come from einsum, which calls no BLAS.
"""

from itertools import product

import numpy as np
from numpy.testing import assert_array_equal
from scipy.linalg import blas

random = np.random.default_rng(1)


def integers(*shape):
    return random.integers(-3, 4, shape).astype(np.float32)


def times(a, b):
    return np.einsum("ij,j...->i...", a, b)


for n, lower in product((1, 17, 300), (False, True)):
    stored = np.tri(n, dtype=bool) if lower else np.tri(n, dtype=bool).T
    a, b, c, x, y = integers(n, n), integers(n, 45), integers(n, 45), integers(n), integers(n)
    full = np.where(stored, a, a.T)
    half = np.where(stored, a, np.float32("nan"))

    expected = 2 * times(full, b) + 3 * c
    assert_array_equal(blas.ssymm(2, half, b, 3, c, side=0, lower=lower), expected)
    assert_array_equal(blas.ssymm(2, half, b.T, 3, c.T, side=1, lower=lower), expected.T)
    assert_array_equal(blas.ssymv(2, half, x, 3, y, lower=lower), 2 * times(full, x) + 3 * y)

    updated = (full + 2 * np.outer(x, x)).T[stored.T]
    assert_array_equal(blas.sspr(n, 2, x, full.T[stored.T], lower=lower), updated)

    z, w = a + 1j * integers(n, n), x + 1j * y
    for trans, unit in product(range(3), (False, True)):
        triangle = np.where(stored, z, 0)
        if unit:
            np.fill_diagonal(triangle, 1)
        expected = times((triangle, triangle.T, triangle.conj().T)[trans], w)
        assert_array_equal(blas.ctrmv(z, w, lower=lower, trans=trans, diag=unit), expected)
