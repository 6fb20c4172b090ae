"""usage: symm.py ridgeblas|accelerate|numpy|scipy    It fails unless the core is loaded."""

import sys
from pathlib import Path

import numpy as np

a, b = np.float32([[1, 2], [99, 3]]), np.float32([[1, 0], [1, 1]])
if sys.argv[1] == "ridgeblas":
    import ridgeblas

    c = ridgeblas.symm(a, b)
elif sys.argv[1] == "accelerate":
    import ridgeblas

    assert any("gesdd" in name for names in ridgeblas.accelerate().taken.values() for name in names)
    c = np.linalg.solve(np.float32([[-3, 2], [2, -1]]), b).round()
elif sys.argv[1] == "numpy":
    c = np.linalg.solve(np.float32([[-3, 2], [2, -1]]), b).round()
else:
    from scipy.linalg.blas import ssymm

    c = ssymm(1, a, b)
    assert (np.float32([[1, 2], [2, 3]]) @ b == c).all()
assert "libridgeblas.so" in Path("/proc/self/maps").read_text()
print(*c.T.astype(int).flat)
