"""BLAS and fused matrix products for NumPy, PyTorch and CuPy arrays.

Each function returns a new array of its operands' kind, on their device, or fills `out`.
"""

from importlib import import_module as _import_module

from . import _threadpoolctl  # noqa: F401
from . import linalg as linalg
from ._accelerate import accelerate as accelerate
from ._core import *  # noqa: F403
from ._core import __version__ as __version__
from ._weights import Prepacked as Prepacked
from ._weights import Quantized as Quantized
from ._weights import prepack as prepack
from ._weights import quantize as quantize


def __getattr__(name: str) -> object:
    """ridgeblas.torch, which imports PyTorch, is loaded at its first use."""
    if name != "torch":
        raise AttributeError(f"module 'ridgeblas' has no attribute {name!r}")
    return _import_module(".torch", __name__)
