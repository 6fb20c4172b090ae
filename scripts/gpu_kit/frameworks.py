"""The steps that try the Python package. It is built where it runs, for the Python that has
PyTorch and CuPy, against the kit's own core."""

import os
import sys
from pathlib import Path

from . import pytests
from .kit import Command, Json, Kit, execute, verdict

# All but the first file need a GPU.
TESTS = {
    "torch": ["python/tests/test_torch.py", "python/tests/test_torch_streams.py"],
    "cupy": ["python/tests/test_cupy.py"],
}

PROJECT = """cmake_minimum_required(VERSION 3.25)
project(ridgeblas VERSION {version} LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
add_compile_options(-ffp-contract=off)
add_library(ridgeblas SHARED IMPORTED)
file(GLOB soname RELATIVE ${{PROJECT_SOURCE_DIR}}/../lib ../lib/libridgeblas.so.*)
set_target_properties(ridgeblas PROPERTIES IMPORTED_SONAME ${{soname}}
                      IMPORTED_LOCATION ${{PROJECT_SOURCE_DIR}}/../lib/${{soname}}
                      INTERFACE_INCLUDE_DIRECTORIES ${{PROJECT_SOURCE_DIR}}/include)
add_subdirectory(python)
"""


class Package:
    def __init__(self, kit: Kit, scratch: Path) -> None:
        self.kit = kit
        self.source = kit.folder / "source"
        self.scratch = scratch
        self.built: Json | None = None
        paths = [str(scratch / "python"), str(self.source / "tools"), os.getenv("PYTHONPATH")]
        self.settings = kit.settings | {
            "PYTHONPATH": ":".join(filter(None, paths)),
            "PATH": f"{os.environ['PATH']}:{Path(sys.executable).parent}",  # pip's cmake.
        }

    def build(self, deadline: float) -> Json:
        options = [f"-DPython_EXECUTABLE={sys.executable}", "-DCMAKE_BUILD_TYPE=Release"]
        options.append(
            "-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON"
        )  # The files then build side by side.
        jobs = 1 if self.kit.is_emulated else len(os.sched_getaffinity(0))
        commands: list[Command] = [
            ["cmake", "-S", self.source, "-B", self.scratch, *options],
            ["cmake", "--build", self.scratch, f"-j{jobs}"],
        ]
        for command in commands:
            ended = execute(command, self.settings, deadline)
            if ended.status != 0:
                log = (ended.output + ended.errors)[-8000:]
                return {"status": verdict(bool(ended.status), False), "log": log}
        return {"status": "passed"}

    def test(self, deadline: float, framework: str) -> Json:
        files = TESTS[framework]
        if self.kit.is_emulated:
            files = [file for file in files if file.endswith("/test_torch.py")]
        if not pytests.is_installed(framework) or not files:
            return {"status": "skipped", "log": f"needs a GPU, and {framework} in {sys.executable}"}
        if self.built is None or self.built["status"] == "unfinished":
            self.built = self.build(deadline)
        if self.built["status"] != "passed":
            return self.built
        return pytests.run([self.source / file for file in files], self.settings, deadline)
