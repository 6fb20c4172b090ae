"""Builds everything that a run needs, and gathers it in one folder."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path

from . import frameworks
from .kit import Json, fail
from .suites import digests

PACKAGES = """g++ cmake ninja-build libcli11-dev libfmt-dev nlohmann-json3-dev libgtest-dev
    libboost-context-dev libblas-test libblas64-test liblapack3 python3-scipy pkgconf"""
# These belong to the machine, whose driver and cuBLAS use them too.
SYSTEM_LIBRARIES = re.compile(r"lib(c|m|stdc\+\+|gcc_s)\.so")
# No program is linked to these.
LOADED = (
    "libridgeblas_cuda.so",
    "libridgeblas_probes.so",
    "ridgeblas/libblas.so.3",
    "ridgeblas/libridgeblas_as_intel.so",
)
NO_BYTECODE = shutil.ignore_patterns("__pycache__")


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def build_tests(root: Path, build: Path) -> Json:
    """Returns each suite's program and filter."""
    subprocess.run([root / "scripts/packages", *PACKAGES.split()], check=True)
    options = ["--log-level=WARNING", "-DRIDGEBLAS_TESTS=ON", "-DRIDGEBLAS_CUDA=ON"]
    subprocess.run(["cmake", "-S", root, "-B", build, "-G", "Ninja", *options], check=True)
    known = output("ninja", "-C", build, "-t", "targets", "all")
    # One is absent without the aclblas front, and the other without cuBLAS's header.
    optional = re.findall(r"^(aclblas_runtime_test|ridgeblas_mock_cublas):", known, re.M)
    targets = ["ridgeblas_cli", "ridgeblas_tests", "emulator_tests", *optional]
    subprocess.run(["cmake", "--build", build, "--target", *targets], check=True)

    listed = json.loads(output("ctest", "--test-dir", build, "-L", "^cuda$", "--show-only=json-v1"))
    return {
        test["name"]: {"program": Path(test["command"][0]).name, "filter": test["command"][-1]}
        for test in listed["tests"]
        if test.get("command", [""])[-1].startswith("--gtest_filter=")
    }


def copy_with_libraries(file: Path, to: Path, libraries: Path) -> None:
    for folder in (to.parent, libraries):
        folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, to)
    # The system's choice of BLAS stays behind: reference LAPACK is to run on the reference.
    for name, path in re.findall(r"(\S+) => (.+) \(0x", output("ldd", file)):
        if not SYSTEM_LIBRARIES.match(name) and not name.startswith(("libblas.", "libopenblas.")):
            shutil.copy(path, libraries / name)


def copy_aclblas(root: Path, kit: Path) -> None:
    shutil.copytree(root / "tests/aclblas", kit / "source/tests/aclblas", ignore=NO_BYTECODE)
    shutil.copy(root / "build/lib/libridgeblas_aclblas.so", kit / "lib")
    system = Path("/usr/lib", output("c++", "-print-multiarch").strip())
    for file in ("lapack/liblapack.so.3", "blas/libblas.so.3"):
        copy_with_libraries(system / file, kit / "reference" / file, kit / "reference/blas")


def copy_python_package(root: Path, source: Path, version: str) -> None:
    shutil.rmtree(source, ignore_errors=True)
    for folder in ("include", "python"):
        shutil.copytree(root / folder, source / folder, ignore=NO_BYTECODE)
    python = output(root / "scripts/python-environment").strip()
    nanobind = Path(output(python, "-c", "import nanobind; print(nanobind.__path__[0])").strip())
    shutil.copytree(nanobind, source / "tools/nanobind", ignore=NO_BYTECODE)
    (source / "CMakeLists.txt").write_text(frameworks.PROJECT.format(version=version))


def pack(root: Path, kit: Path) -> None:
    if kit.exists() and any(kit.iterdir()) and not (kit / "kit.json").exists():
        fail(f"{kit} holds something else; expected an empty folder or an earlier kit")
    build = root / "build"
    suites = build_tests(root, build)
    bits = digests(
        build / "bin/ridgeblas_tests", {"RIDGEBLAS_TEST_DEVICE": "emulated"}, time.monotonic() + 600
    )
    if not suites or not bits:
        fail("the tests do not run on the emulator; see scripts/test")

    kit.mkdir(parents=True, exist_ok=True)
    rehearsal = {
        "twin": str(build / "lib/emulated/libridgeblas_cuda.so"),
        "mock_cublas": str(build / "lib/libridgeblas_mock_cublas.so"),
    }
    (kit / "kit.json").write_text(json.dumps({"suites": suites, "bits": bits, **rehearsal}))
    programs = {"ridgeblas", *(suite["program"] for suite in suites.values())}
    for file in [*(f"bin/{name}" for name in programs), *(f"lib/{name}" for name in LOADED)]:
        copy_with_libraries(build / file, kit / file, kit / "lib")
    copy_python_package(root, kit / "source", output(build / "bin/ridgeblas", "--version").strip())
    if "aclblas_runtime_test" in programs:
        copy_aclblas(root, kit)
    shutil.copy(root / "scripts/gpu", kit)
    shutil.copytree(Path(__file__).parent, kit / "gpu_kit", ignore=NO_BYTECODE, dirs_exist_ok=True)
    print(f"Copy {kit} to the machine with the GPU, and there run {kit.name}/gpu run")
