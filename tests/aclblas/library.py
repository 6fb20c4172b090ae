"""Calls the library as functions.tsv declares it, with arguments given by name.

A NumPy array goes to the device and comes back, and a list becomes a device array of pointers.
Host(...) keeps either on the host. A float in a pointer's place is a scalar on the host.
"""

import csv
import ctypes
import os
import re
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np

HERE = Path(__file__).parent
LIBRARIES = Path(os.environ["BUILD_DIR"]) / "lib"
EMULATED = os.environ.get("RIDGEBLAS_TEST_DEVICE") == "emulated"
if EMULATED:  # The core takes a CUDA library that is already loaded.
    ctypes.CDLL(LIBRARIES / "emulated/libridgeblas_cuda.so")
os.environ["RIDGEBLAS_DEVICE"] = "cuda" if EMULATED else os.getenv("RIDGEBLAS_TEST_DEVICE", "cpu")
ON_GPU = os.environ["RIDGEBLAS_DEVICE"] == "cuda"
lib = ctypes.CDLL(LIBRARIES / "libridgeblas_aclblas.so")


def table(name):
    return list(csv.DictReader((HERE / name).read_text().splitlines(), delimiter="\t"))


# Without their prefixes: K.OP_N, K.FLOAT16.
K = SimpleNamespace(
    **{
        row["constant"].split("_", 1)[1]: int(row["value"])
        for row in table("constants.tsv")
        if row["value"] != "(empty)"
    }
)
OK, NI, IV, NS, HN, IE = 0, 1, 3, 7, 9, 10


class Complex(ctypes.Structure):
    _fields_ = [("real", ctypes.c_float), ("imag", ctypes.c_float)]


def c_type(text):
    if re.search(
        r"\*|\[|Handle|Callback|Layout_t|Desc_t|Preference_t|rt(Stream|Event|Context) ", text
    ):
        return ctypes.c_void_p
    wide = {"int64_t": ctypes.c_int64, "uint64_t": ctypes.c_uint64, "size_t": ctypes.c_size_t}
    others = {"float": ctypes.c_float, "aclblasComplex": Complex}
    return (wide | others).get(text.split()[-2], ctypes.c_int)


# By the name without "aclblas": the function, and the C type of each parameter.
FUNCTIONS = {}
for row in table("functions.tsv"):
    declared = [] if row["parameters"] == "void" else row["parameters"].split(", ")
    function = lib[row["name"]]
    function.argtypes = [c_type(text) for text in declared]
    function.restype = {"const char*": ctypes.c_char_p, "size_t": ctypes.c_size_t}.get(
        row["return_type"], ctypes.c_int
    )
    setattr(lib, row["name"], function)
    names = [text.split()[-1].removesuffix("[]") for text in declared]
    FUNCTIONS[row["name"].removeprefix("aclblas")] = (
        function,
        dict(zip(names, function.argtypes, strict=True)),
    )


def message():
    return lib.aclGetRecentErrMsg().decode()


def created(function, *arguments):
    result = ctypes.c_void_p()
    assert function(ctypes.byref(result), *arguments) == OK, message()
    return result.value


def minifloats(bits, mantissa):
    code = np.arange(1 << (bits - 1))
    exponent, bias = code >> mantissa, (1 << (bits - mantissa - 2)) - 1
    fraction = code % (1 << mantissa) / (1 << mantissa) + (exponent > 0)
    return fraction * 2.0 ** (np.maximum(exponent, 1) - bias)


# The value of every code.
VALUES = {K.FLOAT8_E4M3FN: minifloats(8, 3), K.FLOAT8_E5M2: minifloats(8, 2)}
VALUES |= {
    K.FLOAT16: minifloats(16, 10),
    K.BF16: minifloats(16, 7),
    K.FLOAT4_E2M1: minifloats(4, 1),
}
VALUES[K.FLOAT8_E4M3FN][0x7F] = np.nan
for kind, infinity in (K.FLOAT8_E5M2, 0x7C), (K.FLOAT16, 0x7C00), (K.BF16, 0x7F80):
    VALUES[kind][infinity:] = np.nan
    VALUES[kind][infinity] = np.inf
PLAIN = {K.FLOAT: np.float32, K.INT8: np.int8, K.INT32: np.int32, K.UINT8: np.uint8}


class Typed:
    """Values that the type holds exactly. Where it has no NaN, that stands for padding."""

    def __init__(self, values, kind):
        self.values, self.kind = np.asarray(values, float).ravel(), kind

    def encoded(self):
        if self.kind in PLAIN:
            values = self.values if self.kind == K.FLOAT else np.nan_to_num(self.values)
            return values.astype(PLAIN[self.kind])
        known = VALUES[self.kind]
        codes = np.searchsorted(known, np.abs(self.values)).clip(max=len(known) - 1)
        assert np.all((known[codes] == np.abs(self.values)) | np.isnan(self.values))
        codes += len(known) * (self.values < 0)
        if self.kind == K.FLOAT4_E2M1:
            codes = codes[::2] + 16 * codes[1::2]
        return codes.astype(np.uint16 if len(known) > 128 else np.uint8)

    def decoded(self, codes):
        if self.kind in PLAIN:
            return codes.astype(float)
        if self.kind == K.FLOAT4_E2M1:
            codes = np.stack([codes % 16, codes // 16], axis=1).ravel()
        return np.concatenate([VALUES[self.kind], -VALUES[self.kind]])[codes]


class Host:
    def __init__(self, content):
        self.content = content


def place(value, cleanup, on_host=False):
    """The address of a copy of `value`, and a function that reads it back."""
    if isinstance(value, Host):
        return place(value.content, cleanup, True)
    if isinstance(value, float | complex):
        return place(np.array([value]), cleanup, True)
    if isinstance(value, Typed):
        address, read = place(value.encoded(), cleanup, on_host)
        return address, lambda: value.decoded(read())
    if isinstance(value, list):
        members = [place(member, cleanup) for member in value]
        pointers = np.array([address or 0 for address, _ in members], np.uint64)
        return place(pointers, cleanup, on_host)[0], lambda: [read() for _, read in members]
    if not isinstance(value, np.ndarray):
        return value, lambda: None
    narrower = {"float64": np.float32, "complex128": np.complex64, "int64": np.int32}
    host = value.astype(narrower.get(value.dtype.name, value.dtype)).ravel()
    if on_host:
        cleanup.callback(host.copy)  # Keeps it alive.
        return host.ctypes.data, host.copy
    size = host.nbytes
    address = created(lib.aclrtMalloc, max(size, 1), 0)
    cleanup.callback(lib.aclrtFree, address)
    assert lib.aclrtMemcpy(address, size, host.ctypes.data, size, K.MEMCPY_HOST_TO_DEVICE) == OK

    def read():
        assert lib.aclrtMemcpy(host.ctypes.data, size, address, size, K.MEMCPY_DEVICE_TO_HOST) == OK
        return host.copy()

    return address, read


def attempt(name, arguments):
    """The status, and each pointer's content before and after. A string names an alias."""
    function, parameters = FUNCTIONS[name]
    arguments = DEFAULTS | arguments
    with ExitStack() as cleanup:
        passed, readers = {}, {}
        for parameter, kind in parameters.items():
            value = arguments[parameter]
            if kind is ctypes.c_void_p and not isinstance(value, str):
                value, readers[parameter] = place(value, cleanup)
            passed[parameter] = Complex(value.real, value.imag) if kind is Complex else value
        before = {parameter: read() for parameter, read in readers.items()}
        status = function(*(passed[v] if isinstance(v, str) else v for v in passed.values()))
        assert lib.aclrtSynchronizeDevice() == OK, message()
        return status, before, {parameter: read() for parameter, read in readers.items()}


def flat(value):
    if isinstance(value, Host):
        return flat(value.content)
    if isinstance(value, list):
        return np.concatenate([flat(member) for member in value] + [[]])
    return np.zeros(0) if value is None else np.ravel(getattr(value, "values", value))


def expect(name, arguments, status=OK, tolerance=0, **changed):
    """That the call gives `status`, and changes what is named and nothing else."""
    found, before, after = attempt(name, arguments)
    options = {
        key: value for key, value in arguments.items() if isinstance(value, int | float | None)
    }
    assert found == status, f"{name} {options}: {found}, not {status}; {found and message()}"
    assert changed.keys() <= after.keys()
    for parameter, content in after.items():
        np.testing.assert_allclose(
            flat(content),
            flat(changed.get(parameter, before[parameter])),
            rtol=tolerance if parameter in changed else 0,
            atol=tolerance if parameter in changed else 0,
            err_msg=f"{parameter} of {name} {options}",
        )
    if status != OK:
        assert message().startswith(f"aclblas{name}: "), message()
    return after


assert lib.aclInit(None) == OK and lib.aclrtSetDevice(0) == OK
heard = []
listener = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(heard.append)
lib.aclblasSetLoggerCallback(listener)
DEFAULTS = {"handle": created(lib.aclblasCreate), "stream": created(lib.aclrtCreateStream)}
lib.aclblasSetLoggerCallback(None)
assert (b"device is cuda" in heard[0]) == ON_GPU, heard
DEFAULTS["lightHandle"] = created(lib.aclblasLtCreate)
assert lib.aclblasSetStream(DEFAULTS["handle"], DEFAULTS["stream"]) == OK
