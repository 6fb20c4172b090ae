"""The headers and the library against functions.tsv and constants.tsv, as a program sees them."""

import csv
import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ["BUILD_DIR"])
LIBRARY = BUILD / "lib/libridgeblas_aclblas.so"
EXAMPLE = ROOT / "examples/aclblas/core.cpp"
FUNCTIONS, CONSTANTS = (
    list(csv.DictReader((HERE / name).read_text().splitlines(), delimiter="\t"))
    for name in ("functions.tsv", "constants.tsv")
)
COMPILERS = {
    "c": [os.environ["C_COMPILER"], "-std=c11"],
    "c++": [os.environ["CXX_COMPILER"], "-std=c++17"],
}
SIZES = {
    "cann_ops_blas_common.h": dict(aclblasComplex=8, aclblasDoubleComplex=16, aclblasLtStatus=4),
    "cann_ops_blas.h": dict(aclblasHandle=8, aclblasLogCallback=8),
    "acl/acl.h": dict(aclFloat16=2, aclrtMemLocation=8, aclrtPtrAttributes=28),
    "cann_ops_blasLt.h": dict(
        aclblasLtMatrixLayoutOpaque_t=64,
        aclblasLtMatrixTransformDescOpaque_t=64,
        aclblasLtMatmulPreferenceOpaque_t=64,
        aclblasLtMatmulDescOpaque_t=192,
        aclblasLtMatmulAlgo_t=24,
        aclblasLtMatmulHeuristicResult_t=56,
    ),
}


def run(*command, text=None, **variables):
    done = subprocess.run(
        command, input=text, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def proof(header):
    """A program that compiles and links only if the header, by itself, is as the tables say."""
    lines = [f"#include <{header}>", "#include <assert.h>"]
    facts = [f"sizeof({name}) == {size}" for name, size in SIZES[header].items()]
    for f in (f for f in FUNCTIONS if f["header"] == header):
        lines.append(f"{f['return_type']} (*uses_{f['name']})({f['parameters']}) = {f['name']};")
    at_run_time = ["1"]
    for _, tag, typedef, name, value in (c.values() for c in CONSTANTS if c["header"] == header):
        if tag == "(macro)":
            lines.append(f"#ifndef {name}\n#error {name}\n#endif")
        elif tag != "(static const int)":
            facts.append(f"sizeof({typedef}) == 4")
            lines.append(f"{typedef} is_{name} = {name};")
            if tag != "(anonymous)":
                lines.append(f"enum {tag}* in_{name} = &is_{name}; {tag}* at_{name} = &is_{name};")
        at_run_time += [] if value == "(empty)" else [f"{name} == {value}"]
    lines += [f'static_assert({fact}, "");' for fact in facts]
    return "\n".join(lines + [f"int main(void) {{ return !({' && '.join(at_run_time)}); }}\n"])


class Interface(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def build_and_run(self, language, source):
        strict = "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include/ridgeblas"
        link = "-xnone", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}", "-o", self.scratch / "proof"
        run(*COMPILERS[language], *strict, "-x", language, "-", *link, text=source)
        run(self.scratch / "proof")

    def test_each_header_has_its_functions_types_and_constants_in_c_and_cxx(self):
        for header in SIZES:
            for language in COMPILERS:
                self.build_and_run(language, proof(header))

    def test_cxx_gets_defaults_and_may_declare_the_operations_itself(self):
        source = """#define ACLBLAS_OPERATION_DECLARED
            typedef enum aclblasOperation { ACLBLAS_OP_N = 111 } aclblasOperation_t;
            #include <cann_ops_blas.h>
            #include <cann_ops_blasLt.h>
            constexpr aclblasLtMatmulHeuristicResult_t result;
            static_assert(result.wavesCount == 1 && result.state == 0 && result.algo.data[15] == 0);
            int main() { return std::size_t{0} + std::int32_t{0} + std::fflush(stdout); }"""
        self.build_and_run("c++", source)

    def test_the_library_exports_those_functions_and_no_others(self):
        listed = run("nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARY).stdout
        self.assertEqual(set(listed.split()), {f["name"] for f in FUNCTIONS})

    def test_an_option_leaves_it_out_of_the_build_the_tests_and_the_installation(self):
        options = "-DRIDGEBLAS_ACLBLAS=OFF", "-DRIDGEBLAS_TESTS=ON", "-DRIDGEBLAS_CUDA=OFF"
        run(os.environ["CMAKE"], "-S", ROOT, "-B", self.scratch, *options)
        for name, kept in [
            ("compile_commands.json", "cli/bench/report.cpp"),
            ("CTestTestfile.cmake", "cli.Info"),
            ("cmake_install.cmake", "cblas.h"),
        ]:
            text = "".join(file.read_text() for file in self.scratch.rglob(name))
            self.assertIn(kept, text)
            self.assertNotRegex(text.replace(str(ROOT), ""), "aclblas|cann_ops")

    def test_pkg_config_and_cmake_find_an_installation(self):
        prefix, program = self.scratch / "prefix", self.scratch / "example"
        run(os.environ["CMAKE"], "--install", BUILD / "src", "--prefix", prefix)
        search = dict(PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
        flags = run("pkg-config", "--cflags", "--libs", "ridgeblas-aclblas", **search).stdout
        run(*COMPILERS["c++"], EXAMPLE, "-o", program, *shlex.split(flags))
        run(program)
        self.assertEqual(run("ldd", program).stdout.count(str(prefix)), 2)

        (self.scratch / "main.c").write_text(proof("cann_ops_blas.h"))
        (self.scratch / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.25)\nproject(client C)\n"
            "find_package(ridgeblas REQUIRED)\n"
            "add_executable(client main.c)\ntarget_link_libraries(client ridgeblas::aclblas)\n"
        )
        build = self.scratch / "build"
        run(os.environ["CMAKE"], "-S", self.scratch, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
        run(os.environ["CMAKE"], "--build", build)
        run(build / "client")
