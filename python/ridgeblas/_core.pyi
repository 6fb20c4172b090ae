from typing import Any, Literal, Protocol, TypeAlias, overload

from numpy.typing import ArrayLike

class _DLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...

# A result is of the operands' kind, which no annotation can say, so it is Any.
_Array: TypeAlias = ArrayLike | _DLPack
_Uplo: TypeAlias = Literal["upper", "lower", "U", "L"]
_Side: TypeAlias = Literal["left", "right", "L", "R"]
_Trans: TypeAlias = Literal["N", "T", "C"]
_Activation: TypeAlias = Literal[
    "relu", "gelu", "gelu_erf", "gelu_tanh", "sigmoid", "silu", "swish"
]

__version__: str

def copy(x: _Array, *, out: Any = None) -> Any: ...
def swap(x: Any, y: Any) -> None: ...
def rot(x: Any, y: Any, c: float, s: float) -> None: ...
def rotg(a: complex, b: complex) -> tuple[float, Any, Any]: ...
def rotm(x: Any, y: Any, param: _Array) -> None: ...
def rotmg(
    d1: float, d2: float, x: float, y: float
) -> tuple[float, float, float, tuple[float, float, float, float, float]]: ...
def scal(x: _Array, alpha: complex, *, out: Any = None) -> Any: ...
def axpy(
    x: _Array, y: _Array, *, alpha: complex = 1.0, beta: complex = 1.0, out: Any = None
) -> Any: ...
def dot(x: _Array, y: _Array, *, conjugate: bool = False) -> Any: ...
def nrm2(x: _Array) -> Any: ...
def asum(x: _Array) -> Any: ...
def iamax(x: _Array) -> Any: ...
def iamin(x: _Array) -> Any: ...
def gemv(
    a: _Array,
    x: _Array,
    y: _Array | None = None,
    *,
    trans: _Trans = "N",
    banded: tuple[int, int] | Literal[False] = False,
    rows: int | None = None,
    alpha: complex = 1.0,
    beta: complex | None = None,
    out: Any = None,
) -> Any: ...
def symv(
    a: _Array,
    x: _Array,
    y: _Array | None = None,
    *,
    uplo: _Uplo = "upper",
    hermitian: bool = False,
    banded: bool = False,
    alpha: complex = 1.0,
    beta: complex | None = None,
    out: Any = None,
) -> Any: ...
def trmv(
    a: _Array,
    x: _Array,
    *,
    uplo: _Uplo = "upper",
    trans: _Trans = "N",
    unit_diagonal: bool = False,
    banded: bool = False,
    out: Any = None,
) -> Any: ...
def trsv(
    a: _Array,
    x: _Array,
    *,
    uplo: _Uplo = "upper",
    trans: _Trans = "N",
    unit_diagonal: bool = False,
    banded: bool = False,
    out: Any = None,
) -> Any: ...
def ger(
    x: _Array,
    y: _Array,
    a: _Array,
    *,
    conjugate: bool = False,
    alpha: complex = 1.0,
    out: Any = None,
) -> Any: ...
def syr(
    x: _Array,
    a: _Array,
    *,
    uplo: _Uplo = "upper",
    hermitian: bool = False,
    alpha: complex = 1.0,
    out: Any = None,
) -> Any: ...
def syr2(
    x: _Array,
    y: _Array,
    a: _Array,
    *,
    uplo: _Uplo = "upper",
    hermitian: bool = False,
    alpha: complex = 1.0,
    out: Any = None,
) -> Any: ...
def gemm(
    a: _Array,
    b: _Array,
    c: _Array | None = None,
    *,
    trans_a: _Trans = "N",
    trans_b: _Trans = "N",
    alpha: complex = 1.0,
    beta: complex | None = None,
    out: Any = None,
) -> Any: ...
def gemmt(
    a: _Array,
    b: _Array,
    c: _Array | None = None,
    *,
    uplo: _Uplo = "upper",
    trans_a: _Trans = "N",
    trans_b: _Trans = "N",
    alpha: complex = 1.0,
    beta: complex | None = None,
    out: Any = None,
) -> Any: ...
def symm(
    a: _Array,
    b: _Array,
    c: _Array | None = None,
    *,
    side: _Side = "left",
    uplo: _Uplo = "upper",
    hermitian: bool = False,
    alpha: complex = 1.0,
    beta: complex | None = None,
    out: Any = None,
) -> Any: ...
def syrk(
    a: _Array,
    c: _Array | None = None,
    *,
    uplo: _Uplo = "upper",
    hermitian: bool = False,
    trans: _Trans = "N",
    alpha: complex = 1.0,
    beta: complex | None = None,
    out: Any = None,
) -> Any: ...
def syr2k(
    a: _Array,
    b: _Array,
    c: _Array | None = None,
    *,
    uplo: _Uplo = "upper",
    hermitian: bool = False,
    trans: _Trans = "N",
    alpha: complex = 1.0,
    beta: complex | None = None,
    out: Any = None,
) -> Any: ...
def trmm(
    a: _Array,
    b: _Array,
    *,
    side: _Side = "left",
    uplo: _Uplo = "upper",
    trans: _Trans = "N",
    unit_diagonal: bool = False,
    alpha: complex = 1.0,
    out: Any = None,
) -> Any: ...
def trsm(
    a: _Array,
    b: _Array,
    *,
    side: _Side = "left",
    uplo: _Uplo = "upper",
    trans: _Trans = "N",
    unit_diagonal: bool = False,
    alpha: complex = 1.0,
    out: Any = None,
) -> Any: ...
def dgmm(x: _Array, a: _Array, *, side: _Side = "left", out: Any = None) -> Any: ...
def add(
    r: _Array,
    c: _Array | None = None,
    *,
    alpha: complex = 1.0,
    beta: complex | None = None,
    saturate: bool = False,
    out_dtype: Any = None,
    out: Any = None,
) -> Any: ...
def convert(
    x: _Array, out_dtype: Any = None, *, alpha: float = 1.0, saturate: bool = False, out: Any = None
) -> Any: ...
def matmul(
    a: _Array | _Encoded,
    b: _Array | _Encoded,
    *,
    bias: _Array | None = None,
    residual: _Array | None = None,
    activation: _Activation | None = None,
    alpha: complex = 1.0,
    saturate: bool = False,
    out_dtype: Any = None,
    out: Any = None,
) -> Any: ...
def get_num_threads() -> int: ...
def set_num_threads(threads: int) -> None: ...
def info() -> dict[str, str | int]: ...

# For ridgeblas.linalg.
def _lu(a: Any, pivots: Any) -> None: ...
def _solve(a: Any, b: Any) -> int: ...
def _cholesky(a: Any, is_upper: bool) -> int: ...
def _qr(a: Any, tau: Any) -> None: ...
def _form_q(q: Any, tau: Any) -> None: ...
def _least_squares(a: Any, b: Any) -> int: ...
def _eigh(a: Any, is_upper: bool, values: Any, vectors: Any) -> int: ...
def _svd(a: Any, values: Any, u: Any, vh: Any) -> int: ...
def _eig(a: Any, values: Any, vectors: Any) -> int: ...

# For quantized and prepacked weights.
_Part: TypeAlias = tuple[int, int, int, int, int]

class _Encoded:
    @overload
    def __init__(self, other: _Encoded, /) -> None: ...
    @overload
    def __init__(
        self,
        codes: _Part,
        scales: _Part | None,
        zero_points: _Part | None,
        group: int,
        is_transposed: bool,
        /,
    ) -> None: ...
    @property
    def shape(self) -> tuple[int, int]: ...

def _convert(source: _Encoded, target: _Encoded) -> None: ...
def _prepacked_bytes(b: _Encoded) -> int: ...
def _prepack(b: _Encoded, memory: int, size: int) -> _Encoded: ...
def _linear(
    b: _Encoded, rows: int, type: int, x: int, y: int, bias_type: int, bias: int, threads: int
) -> None: ...
def _sample(address: int, size: int) -> int: ...
def _lend_openmp(library: str) -> int: ...
