"""Sends this process's BLAS and LAPACK calls to ridgeblas."""

import ctypes
import gc
import os
from dataclasses import dataclass, field
from pathlib import Path

import threadpoolctl  # type: ignore[import-untyped]

_Visitor = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_char_p)


@dataclass(repr=False)
class Acceleration:
    """For each library's path, the routines taken; and those left, by the reason."""

    taken: dict[str, list[str]] = field(default_factory=dict)
    left: dict[str, dict[str, list[str]]] = field(default_factory=dict)

    def __repr__(self) -> str:
        lines = [
            f"took {_some(names)} from {Path(path).name}" for path, names in self.taken.items()
        ]
        for path, reasons in self.left.items():
            lines += [
                f"left {_some(names)} with {Path(path).name}: {why}"
                for why, names in reasons.items()
            ]
        return "\n".join(lines) or "no BLAS or LAPACK is loaded yet"


def _some(names: list[str]) -> str:
    return f"{len(names)} routines" if len(names) > 4 else ", ".join(names) or "everything"


def _join_earlier_lists() -> None:
    """scikit-learn makes one list of the libraries to limit, and keeps it."""
    kind = threadpoolctl.ThreadpoolController
    for kept in gc.get_referrers(kind):
        if type(kept) is kind and kept.select(user_api="blas"):
            if not kept.select(internal_api="ridgeblas"):
                kept.lib_controllers += kind().select(internal_api="ridgeblas").lib_controllers


def accelerate() -> Acceleration:
    """Takes the BLAS and LAPACK calls of NumPy, SciPy, PyTorch and the like, for good.

    That covers modules that are loaded later. The result is about those loaded so far, so another
    call gives a new one.
    """
    # An idle worker of OpenBLAS's otherwise spins for a tenth of a second, on a core that we need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    loader = ctypes.CDLL(None)  # Under `ridgeblas run` it is there already.
    if not hasattr(loader, "ridgeblas_survey"):
        loader = ctypes.CDLL(str(Path(__file__).parent / "lib/ridgeblas/libridgeblas_run.so"))
    found: set[tuple[bytes, bytes, bytes]] = set()
    loader.ridgeblas_survey(_Visitor(lambda path, name, why: found.add((path, name, why or b""))))
    _join_earlier_lists()

    result = Acceleration()
    paths = {path: os.path.realpath(os.fsdecode(path or b"/proc/self/exe")) for path, _, _ in found}
    for path, name, why in sorted(found):
        if why:
            result.left.setdefault(paths[path], {}).setdefault(why.decode(), []).append(
                name.decode()
            )
        else:
            result.taken.setdefault(paths[path], []).append(name.decode())
    for library in threadpoolctl.threadpool_info():
        is_other = library["user_api"] == "blas" and library["internal_api"] != "ridgeblas"
        if is_other and library["filepath"] not in paths.values():
            result.left[library["filepath"]] = {"no call to it has a name that we know": []}
    return result
