"""usage: symm.py ridgeblas|scipy    It fails unless the core is loaded."""

import sys
from pathlib import Path

import numpy as np

a, b = np.float32([[1, 2], [99, 3]]), np.float32([[1, 0], [1, 1]])
if sys.argv[1] == "ridgeblas":
    import ridgeblas

    c = ridgeblas.symm(a, b)
else:
    from scipy.linalg.blas import ssymm

    c = ssymm(1, a, b)
    assert (np.float32([[1, 2], [2, 3]]) @ b == c).all()
assert "libridgeblas.so" in Path("/proc/self/maps").read_text()
print(*c.T.astype(int).flat)
