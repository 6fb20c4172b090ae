"""Lets threadpoolctl, and so scikit-learn and joblib, see and limit the library's threads.

`ridgeblas run` also executes this in Pythons that lack the package, so it imports nothing from it.
"""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from typing import Any


class Count(int):
    """A number of threads, which remembers the limit that its reader had set, if any."""

    reader: int
    own: int | None

    def __reduce__(self) -> Any:
        return int, (int(self),)


class Limits:
    """threadpoolctl ends a limit by setting what it read before. If two threads' limits overlap,
    the second has read the first's, which would then stay for ever. So each undoes only its own."""

    def __init__(self) -> None:
        self.by_thread: dict[int, int] = {}  # The latest comes last, and holds for the process.
        self.before = 0

    def read(self, library: Any) -> Count:
        count = Count(library.ridgeblas_get_num_threads())
        count.reader = threading.get_ident()
        count.own = self.by_thread.get(count.reader)
        return count

    def set(self, library: Any, count: int) -> None:
        if isinstance(count, Count):
            thread, own = count.reader, count.own
        else:
            thread, own = threading.get_ident(), int(count)
        if not self.by_thread:
            local = library.ridgeblas_set_num_threads_local(0)
            self.before = library.ridgeblas_get_num_threads()
            library.ridgeblas_set_num_threads_local(local)
        self.by_thread.pop(thread, None)
        if own is not None:
            self.by_thread[thread] = own
        library.ridgeblas_set_num_threads([self.before, *self.by_thread.values()][-1])


def register(threadpoolctl: Any) -> None:
    if not hasattr(threadpoolctl, "register") or hasattr(threadpoolctl, "_ridgeblas"):
        return
    limits = threadpoolctl._ridgeblas = Limits()
    lock = threading.RLock()
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = "blas"
        internal_api = "ridgeblas"
        filename_prefixes = ("libridgeblas.so",)
        check_symbols = ("ridgeblas_get_num_threads",)

        def get_num_threads(self) -> int:
            return limits.read(self.dynlib)

        def set_num_threads(self, num_threads: int) -> None:
            with lock:
                limits.set(self.dynlib, num_threads)

        def get_version(self) -> str:
            self.dynlib.ridgeblas_get_version.restype = ctypes.c_char_p
            return str(self.dynlib.ridgeblas_get_version().decode())

        def set_additional_attributes(self) -> None:
            """There are none."""

    threadpoolctl.register(Controller)


class Finder:
    """Waits for threadpoolctl to be imported, since the program may never need it."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "threadpoolctl":
            return None
        others = (
            each for each in sys.meta_path if not type(each).__module__.endswith("_threadpoolctl")
        )
        found = (each.find_spec(name, path) for each in others if hasattr(each, "find_spec"))
        spec: Any = next(filter(None, found), None)
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_register(module: Any) -> None:
                execute(module)
                if module.__name__ == name:
                    register(module)

            spec.loader.exec_module = execute_and_register
        return spec


if "threadpoolctl" in sys.modules:
    register(sys.modules["threadpoolctl"])
else:
    sys.meta_path.insert(0, Finder())
