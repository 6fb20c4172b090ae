"""Programs that were built without us, run on the drop-in libraries. CTest sets the variables."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["BUILD_DIR"])
SYSTEM = Path(os.environ["SYSTEM_LIB_DIR"])
OURS = BUILD / "lib/ridgeblas"
LIBRARIES = ("blas", "blas64")


def run(*command, env=None, **options):
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, **options)
    if done.returncode != 0:
        raise AssertionError(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def exports(library):
    """Each exported name and its address."""
    lines = run("nm", "-D", "--defined-only", library).stdout.splitlines()
    return {name: address for address, _, name in map(str.split, lines)}


def providers(loader_log, symbol):
    """The files to which the loader bound symbols that match, by its LD_DEBUG=bindings log."""
    found = re.findall(rf" to (\S+) \[\d+\]: normal symbol `(?:{symbol})'", loader_log)
    return {Path(path).resolve() for path in set(found)}


class Symbols(unittest.TestCase):
    def expected(self):
        debian = set(exports(SYSTEM / "blas/libblas.so.3"))
        self.assertGreaterEqual(len(debian), 324)
        patterns = ["{}gemmtr", "{}gemmt", "{}axpby", "i{}amin", "{}omatcopy", "{}imatcopy"]
        extensions = [pattern.format(letter) for pattern in patterns for letter in "sdcz"]
        extensions.append("sbgemm")
        debian |= {f"cblas_{t}gemm_batch{form}" for t in "sdcz" for form in ("", "_strided")}
        return debian | {f"{name}_" for name in extensions} | {f"cblas_{n}" for n in extensions}

    def test_lp64_exports_debians_names_and_the_extensions(self):
        self.assertEqual(set(exports(OURS / "libblas.so.3")), self.expected())

    def test_ilp64_also_exports_the_suffixed_names(self):
        ours = exports(OURS / "libblas64.so.3")
        plain = self.expected()
        aliases = {name + "64_": name for name in plain - {"RowMajorStrg", "CBLAS_CallFromC"}}
        aliases |= {name + "_64": name for name in plain if name.startswith("cblas_")}
        self.assertEqual(set(ours), plain | set(aliases))
        for alias, name in aliases.items():
            if not name.endswith(("xerbla", "xerbla_")):
                self.assertEqual(ours[alias], ours[name], alias)

    def test_the_core_exports_what_it_has_promised(self):
        """A name may join the list, and then stays for good."""
        promised = (HERE / "core_exports.txt").read_text().split()
        self.assertEqual(set(exports(BUILD / "lib/libridgeblas.so")), set(promised))

    def test_libraries_need_only_the_core_and_the_runtimes(self):
        for name in LIBRARIES:
            real = (OURS / f"lib{name}.so.3").resolve()
            self.assertEqual(real.name, f"libridgeblas_{name}.so")
            dynamic = run("readelf", "-d", real).stdout
            self.assertIn(f"soname: [lib{name}.so.3]", dynamic)
            needed = set(re.findall(r"^\s*(lib\S+?)\.so\S* =>", run("ldd", real).stdout, re.M))
            self.assertIn("libridgeblas", needed)
            self.assertLessEqual(needed, {"libridgeblas", "libstdc++", "libgcc_s", "libm", "libc"})


class Netlib(unittest.TestCase):
    """The testers exit with 0 whatever happens, so their text is the verdict."""

    def check(self, library, program, script, routines):
        directory = SYSTEM / library
        with tempfile.TemporaryDirectory() as scratch:
            done = run(
                directory / program,
                input=(directory / script).read_text() if script else "",
                env={"LD_LIBRARY_PATH": OURS, "LD_DEBUG": "bindings"},
                cwd=scratch,
            )
            text = done.stdout + "".join(file.read_text() for file in Path(scratch).glob("*.out"))
        ours = (OURS / f"lib{library}.so.3").resolve()
        self.assertEqual(providers(done.stderr, r"(?:cblas_)?[sdcz](?:axpy|gemv|gemm)_?"), {ours})
        self.assertNotRegex(text, r"FAIL|FATAL|SUSPECT|NOT TESTED|\*{5}", text)
        if not script:
            self.assertEqual(text.count("- PASS -"), text.count("Test of subprogram"), text)
            self.assertGreaterEqual(text.count("- PASS -"), routines, text)
            return
        layouts = 2 if "cblat" in program else 1
        self.assertEqual(text.count("PASSED THE TESTS OF ERROR-EXITS"), routines, text)
        self.assertEqual(text.count("COMPUTATIONAL TESTS ("), routines * layouts, text)
        self.assertIn("END OF TESTS", text)

    def check_all(self, library):
        for letter in "sdcz":
            counts = (10, 16, 6) if letter in "sd" else (10, 17, 9)
            for level, routines in enumerate(counts, start=1):
                for program, script in (
                    (f"xblat{level}{letter}", f"{letter}blat{level}.in"),
                    (f"x{letter}cblat{level}", f"{letter}in{level}"),
                ):
                    with self.subTest(program):
                        self.check(library, program, script if level > 1 else None, routines)

    def test_lp64(self):
        self.check_all("blas")

    def test_ilp64(self):
        self.check_all("blas64")


class SciPy(unittest.TestCase):
    def test_core_operations_under_preload(self):
        library = OURS / "libblas.so.3"
        environment = {"LD_PRELOAD": library, "LD_DEBUG": "bindings"}
        done = run(sys.executable, HERE / "scipy_client.py", env=environment)
        for symbol in ("ssymm_", "ssymv_", "ctrmv_", "sspr_"):
            self.assertEqual(providers(done.stderr, symbol), {library.resolve()}, symbol)


class Installation(unittest.TestCase):
    def build_and_run(self, prefix, library, *flags):
        search = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
        found = run("pkg-config", "--cflags", "--libs", f"ridgeblas-{library}", env=search).stdout
        program = prefix / "client"
        strict = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-o", program]
        run(os.environ["C_COMPILER"], *strict, *flags, HERE / "client.c", *shlex.split(found))
        self.assertIn(str(prefix), re.search(r"libridgeblas\.so.*", run("ldd", program).stdout)[0])
        done = run(program)
        return done.stdout, done.stderr

    def test_a_c_program_links_and_hears_of_bad_arguments(self):
        with tempfile.TemporaryDirectory() as scratch:
            prefix = Path(scratch)
            run(os.environ["CMAKE"], "--install", BUILD, "--prefix", prefix)
            printed = (
                "ridgeblas: argument 4 of cblas_dgemv has an illegal value\n"
                "ridgeblas: argument 8 of DGEMV has an illegal value\n"
            )
            for library in LIBRARIES:
                self.assertEqual(self.build_and_run(prefix, library), ("17 39\n", printed))
            for library, handler in (("blas", "xerbla_"), ("blas64", "xerbla_64_")):
                heard = self.build_and_run(prefix, library, f"-DHANDLER={handler}")
                self.assertEqual(heard, ("cblas_dgemv:4 DGEMV :8 17 39\n", ""))


if __name__ == "__main__":
    unittest.main()
