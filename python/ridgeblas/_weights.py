"""Operands of matmul that are not arrays: quantised matrices, and prepacked ones."""

import operator
from collections.abc import Collection
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from . import _core
from ._frameworks import lend, name_of
from ._plain import framework

Array = NDArray[Any]

# In the order of the library's Encoding.
_TYPES = (
    *("float32", "bfloat16", "float16", "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn"),
    *("float8_e8m0fnu", "bit", "int8", "int32", "uint8", "int4", "uint4"),
)
_FLOATING, _SCALES = _TYPES[:5], (*_TYPES[:3], "float8_e8m0fnu")
_BLOCK = 32


class _Format(NamedTuple):
    codes: str
    is_mx: bool = False

    @property
    def bits(self) -> int:
        return 4 if self.codes in ("int4", "uint4", "float4_e2m1fn") else 8


_FORMATS = {
    **{name: _Format(name) for name in ("int8", "uint8", "int4", "uint4")},
    "fp4": _Format("float4_e2m1fn"),
    "mxfp4": _Format("float4_e2m1fn", True),
    "mxfp8": _Format("float8_e4m3fn", True),
    "mxfp8_e5m2": _Format("float8_e5m2", True),
}


def choice(name: str, word: Any, choices: Collection[str]) -> str:
    """Whatever its case and the spaces around it."""
    if not isinstance(word, str) or word.strip().lower() not in choices:
        raise ValueError(f"{name} is {word!r}; expected one of {', '.join(map(repr, choices))}")
    return word.strip().lower()


def _array(name: str, value: Any, types: Collection[str] = (), axes: int | None = 2) -> Array:
    """As NumPy's, in the same memory if it can be."""
    try:
        value = lend(value, False)[0]
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} cannot be used: {error}") from None
    torch = framework("torch", "Tensor", value)
    if torch and value.is_cpu and name_of(value.dtype) in _TYPES:
        words = getattr(torch, f"int{8 * value.element_size()}")
        value = value.detach().view(words).numpy().view(name_of(value.dtype))
    elif torch and value.is_cpu:
        value = value.detach().numpy()
    if not isinstance(value, np.ndarray):
        raise ValueError(f"{name} is on a GPU; expected it on the CPU")
    if types and value.dtype.name not in types:
        raise TypeError(f"{name} has dtype {value.dtype}; expected one of {', '.join(types)}")
    if axes is not None and value.ndim != axes:
        raise ValueError(f"{name} has shape {value.shape}; expected a matrix")
    return np.require(value, value.dtype.newbyteorder("="), "A")


def _part(lines: Array, type_name: str = "", length: int | None = None) -> "_core._Part":
    """A contiguous array whose rows are a matrix's columns."""
    length = lines.shape[1] if length is None else length
    return (
        lines.ctypes.data,
        _TYPES.index(type_name or lines.dtype.name),
        length,
        len(lines),
        length,
    )


class _Plain(_core._Encoded):
    def __init__(self, matrix: Array) -> None:
        by_rows = not matrix.flags.f_contiguous
        self.lines = np.ascontiguousarray(matrix) if by_rows else matrix.T
        super().__init__(_part(self.lines), None, None, 0, by_rows)


def _checked_group(caller: str, format: str, group: Any, rows: int) -> int:
    try:
        size = max(rows, 1) if group is None else operator.index(group)
    except TypeError:
        raise TypeError(f"{caller}: group is {group!r}; expected an integer or None") from None
    if _FORMATS[format].is_mx and size != _BLOCK:
        raise ValueError(f"{caller}: group is {group}; expected 32 for {format!r}")
    if size < max(rows, 1) and (size <= 0 or size % _BLOCK):
        raise ValueError(
            f"{caller}: group is {group}; expected a multiple of 32, "
            "or None for one scale for each column"
        )
    return min(size, max(rows, _BLOCK))


def _groups(format: str, rows: int, group: int) -> int:
    return max(-(-rows // group), 0 if _FORMATS[format].is_mx else 1)


def _exactly(name: str, values: Array, dtype: str) -> Array:
    with np.errstate(all="ignore"):
        cast: Array = values.astype(dtype)
    if values.dtype != cast.dtype and not np.array_equal(
        cast.astype(np.float32), values.astype(np.float64)
    ):
        raise ValueError(f"{name} has values that {dtype} cannot hold")
    return cast


class Quantized(_core._Encoded):
    """A k x n matrix whose element (p, j) is (codes[p, j] - zero_points[g, j]) * scales[g, j],
    where g is p // group. It is for matmul's b, and is much faster once it is prepacked.

    `codes` has one value to an element, in any dtype. With `group=None`, the groups are the
    power of two that the scales imply; a vector of scales has one for each column.
    """

    _promotes_as = np.zeros((), ml_dtypes.float8_e4m3fn)

    def __init__(
        self,
        format: str,
        codes: Any,
        scales: Any,
        zero_points: Any = None,
        *,
        group: int | None = None,
    ) -> None:
        format = choice("Quantized: format", format, _FORMATS)
        kind = _FORMATS[format]
        codes = _exactly("Quantized: codes", _array("Quantized: codes", codes), kind.codes)
        rows, cols = codes.shape
        scales = np.atleast_2d(
            _array("Quantized: scales", scales, _SCALES[3:] if kind.is_mx else _SCALES, None)
        )
        if group is None:
            group = _BLOCK if kind.is_mx else max(rows // max(len(scales), 1), 1)
            # Two groups of 96 have the same shapes as one of 128 and a short one.
            is_clear = group >= _BLOCK and group.bit_count() == 1 and rows == group * len(scales)
            if len(scales) > 1 and not is_clear and not kind.is_mx:
                raise ValueError(
                    f"Quantized: scales has shape {scales.shape}, which does not cut the codes' "
                    f"{rows} rows into groups of a power of two from 32; give the group size"
                )
        group = _checked_group("Quantized", format, group, rows)
        if zero_points is not None:
            if not kind.codes.endswith(("int4", "int8")):
                raise ValueError(f"Quantized: zero_points is given; expected none for {format!r}")
            zero_points = np.atleast_2d(_array("Quantized: zero_points", zero_points, axes=None))
            zero_points = _exactly("Quantized: zero_points", zero_points, kind.codes[:-1] + "8")
        shape = (_groups(format, rows, group), cols)
        for name, part in (("scales", scales), ("zero_points", zero_points)):
            if part is not None and part.shape != shape:
                raise ValueError(
                    f"Quantized: {name} has shape {part.shape}; "
                    f"expected {shape}, for groups of {group}"
                )
        lines = codes.T.view(np.uint8)
        if kind.bits == 4:
            lines = np.pad(lines & 15, ((0, 0), (0, rows % 2)))
            lines = lines[:, ::2] | lines[:, 1::2] << 4
        zeros = None if zero_points is None else zero_points.T
        self._hold(format, rows, group, lines, scales.T.copy(), zeros)

    def _hold(
        self,
        format: str,
        rows: int,
        group: int,
        codes: Array,
        scales: Array,
        zero_points: Array | None,
        is_transposed: bool = False,
    ) -> None:
        """The arrays have a row for each column. 4-bit codes are two to a byte."""
        codes, scales = np.ascontiguousarray(codes), np.ascontiguousarray(scales)
        zero_points = None if zero_points is None else np.ascontiguousarray(zero_points)
        self._held = format, rows, group, codes, scales, zero_points, is_transposed
        self.format, self.group = format, group
        super().__init__(
            _part(codes, _FORMATS[format].codes, rows),
            _part(scales),
            None if zero_points is None else _part(zero_points),
            0 if _FORMATS[format].is_mx else group,
            is_transposed,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return holding, self._held

    def __repr__(self) -> str:
        return f"<Quantized {self.format} {self.shape}, in groups of {self.group}>"

    def _oriented(self, lines: Array) -> Array:
        return lines if self._held[-1] else lines.T

    @property
    def codes(self) -> Array:
        """A copy, with one code to an element."""
        format, rows, _, lines, *_ = self._held
        if _FORMATS[format].bits == 4:
            lines = np.stack([lines & 15, lines >> 4], -1).reshape(len(lines), 2 * lines.shape[1])[
                :, :rows
            ]
        return self._oriented(lines.copy().view(_FORMATS[format].codes))

    @property
    def scales(self) -> Array:
        return self._oriented(self._held[4])

    @property
    def zero_points(self) -> Array | None:
        return None if self._held[5] is None else self._oriented(self._held[5])

    @property
    def T(self) -> "Quantized":
        """Its groups run along the rows, as an MX matrix's must in matmul's a."""
        if not _FORMATS[self.format].is_mx:
            raise ValueError(f"Quantized: format is {self.format!r}; only MX can be transposed")
        return holding(*self._held[:-1], not self._held[-1])

    def dequantize(self) -> Array:
        """The values, as float32."""
        if self._held[-1]:
            return self.T.dequantize().T
        values = np.empty(self.shape, np.float32, order="F")
        _core._convert(self, _Plain(values))
        return values

    @staticmethod
    def from_ggml(blocks: Any, format: str) -> "Quantized":
        """From the bytes of a Q4_0, Q8_0 or MXFP4 tensor, with a row for each of its n rows, as
        the gguf package reads them. The result is k x n."""
        layouts = {"q4_0": ("int4", 2), "q8_0": ("int8", 2), "mxfp4": ("fp4", 1)}
        ours, start = layouts[choice("from_ggml: format", format, layouts)]
        size = start + _BLOCK * _FORMATS[ours].bits // 8
        blocks = _array("from_ggml: blocks", blocks, ["uint8"])
        cols, count = len(blocks), blocks.shape[1] // size
        if blocks.shape[1] % size or not count:
            raise ValueError(
                f"from_ggml: blocks has shape {blocks.shape}; expected rows of {size}-byte blocks"
            )
        blocks = blocks.reshape(cols, count, size)
        scales = blocks[..., :start].copy().view("float16" if start == 2 else "float8_e8m0fnu")
        codes = blocks[..., start:].copy()
        if ours != "int8":  # The low halves of a block's bytes come first, and Q4_0 adds 8.
            codes = np.concatenate([codes & 15, codes >> 4], -1) ^ np.uint8(8 * (ours == "int4"))
            codes = codes[..., ::2] | codes[..., 1::2] << 4
        return holding(
            ours,
            count * _BLOCK,
            _BLOCK,
            codes.reshape(cols, count * (size - start)),
            scales[..., 0],
            None,
        )


def holding(*parts: Any) -> Quantized:
    made = Quantized.__new__(Quantized)
    made._hold(*parts)
    return made


def quantize(
    b: Any,
    format: str,
    *,
    group: int | None = 32,
    zero_points: bool = False,
    scale_dtype: Any = "bfloat16",
) -> Quantized:
    """Rounds a k x n matrix to codes, of which each `group` down a column share a scale.

    format is 'int8', 'uint8', 'int4', 'uint4', 'fp4', 'mxfp4', 'mxfp8' or 'mxfp8_e5m2'. With
    group=None each column has one scale. Unsigned formats always have zero points. FP4 and MX have
    groups of 32, and scales that are powers of two.
    """
    format = choice("quantize: format", format, _FORMATS)
    b = _array("quantize: b", b, (*_FLOATING, "float64"))
    source = _Plain(b.astype(np.float32) if b.dtype == np.float64 else b)
    rows, cols = b.shape
    made = "mxfp4" if format == "fp4" else format
    kind = _FORMATS[made]
    group = _checked_group("quantize", made, group, rows)
    if zero_points and kind.is_mx:
        raise ValueError(f"quantize: zero_points is set; expected none for {format!r}")
    scale_name = choice(
        "quantize: scale_dtype",
        scale_dtype if isinstance(scale_dtype, str) else name_of(scale_dtype),
        _SCALES[:3],
    )
    shape = (cols, _groups(format, rows, group))
    parts = (
        np.zeros((cols, -(-rows * kind.bits // 8)), np.uint8),
        np.zeros(shape, _SCALES[3] if kind.is_mx else scale_name),
        np.zeros(shape, format[:-1] + "8") if zero_points or format[0] == "u" else None,
    )
    if rows:
        _core._convert(source, holding(made, rows, group, *parts))
    return holding(format, rows, group, *parts)


class Prepacked(_core._Encoded):
    """What prepack returns. It is good for this process only, and cannot be pickled."""

    def __init__(self, b: _core._Encoded, promotes_as: Array) -> None:
        self._promotes_as = promotes_as
        self._memory = np.empty(_core._prepacked_bytes(b), np.uint8)
        super().__init__(_core._prepack(b, self._memory.ctypes.data, self._memory.size))

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("Prepacked is good for this process only; store what it was made from")

    def __repr__(self) -> str:
        return f"<Prepacked {self.shape}>"


def prepack(b: Any) -> Prepacked:
    """A copy of matmul's b, a Quantized or a float32 or narrower matrix, in the layout that is read
    fastest. With it, a row of the result has the same bits however many rows a has."""
    if isinstance(b, Prepacked):
        return b
    if isinstance(b, Quantized):
        return Prepacked(b, b._promotes_as)
    b = _array("prepack: b", b, _FLOATING)
    return Prepacked(_Plain(b), np.zeros((), b.dtype))
