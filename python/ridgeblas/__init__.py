"""BLAS and fused matrix products for NumPy, PyTorch and CuPy arrays.

Each function returns a new array of its operands' kind, on their device, or fills `out`.
"""

from . import _threadpoolctl  # noqa: F401
from . import linalg as linalg
from ._accelerate import accelerate as accelerate
from ._core import *  # noqa: F403
from ._core import __version__ as __version__
