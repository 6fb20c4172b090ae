"""Lets threadpoolctl, and so scikit-learn and joblib, see and limit the library's threads."""

import threadpoolctl  # type: ignore[import-untyped]

from ._core import __version__


class Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = "blas"
    internal_api = "ridgeblas"
    filename_prefixes = ("libridgeblas.so",)
    check_symbols = ("ridgeblas_get_num_threads",)

    def get_num_threads(self) -> int:
        return int(self.dynlib.ridgeblas_get_num_threads())

    def set_num_threads(self, num_threads: int) -> None:
        self.dynlib.ridgeblas_set_num_threads(num_threads)

    def get_version(self) -> str:
        return __version__


threadpoolctl.register(Controller)
