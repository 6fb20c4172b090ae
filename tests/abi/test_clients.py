"""Programs that were built without us, run on the drop-in libraries. CTest sets the variables."""

import os
import re
import shlex
import shutil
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

    def test_lapack_has_debians_names(self):
        for name in ("lapack", "lapack64"):
            debian = set(exports(SYSTEM / f"{name}/lib{name}.so.3"))
            self.assertGreaterEqual(len(debian), 1951)
            ours = exports(OURS / f"lib{name}.so.3")
            self.assertEqual(debian - set(ours), set())
            self.assertIn(
                f"soname: [lib{name}.so.3]", run("readelf", "-d", OURS / f"lib{name}.so").stdout
            )

    def test_the_core_exports_only_its_interface(self):
        names = run("nm", "-DCj", "--defined-only", BUILD / "lib/libridgeblas.so").stdout
        for name in names.splitlines():
            self.assertRegex(name, r"\bridge(blas_|::)")
            if not name.startswith(("ridge::cpu::this_machine", "ridge::cpu::described")):
                self.assertNotRegex(name.partition("(")[0], r"ridge::(cpu|ops|mixed|job)::")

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


class NetlibLapack(unittest.TestCase):
    """With smaller matrices than scripts/outside-suites has."""

    def test_linear_equations(self):
        for library, letter in [*(("lapack", letter) for letter in "sdcz"), ("lapack64", "d")]:
            lines = (SYSTEM / f"{library}/{letter}test.in").read_text().splitlines()
            lines[1:5] = 2 * ["5", "0 1 3 7 14"]
            lines[16:] = [
                line for line in lines[16:] if line[1:3] in "GE PO TR QR LQ LS QP RQ QL QT"
            ]
            environment = {"LD_LIBRARY_PATH": OURS, "LD_DEBUG": "bindings"}
            done = run(
                SYSTEM / f"{library}/xlintst{letter}",
                input="\n".join(lines) + "\n",
                env=environment,
            )
            self.assertEqual(
                providers(done.stderr, "[sdcz]getrf_"), {(OURS / f"lib{library}.so").resolve()}
            )
            self.assertNotRegex(done.stdout, r"failed|\*\*\*|llegal")
            self.assertGreaterEqual(done.stdout.count("passed the threshold"), 12, done.stdout)
            self.assertGreaterEqual(done.stdout.count("passed the tests of the error exits"), 10)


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

    def test_a_program_that_calls_only_lapack_gets_our_blas(self):
        with tempfile.TemporaryDirectory() as scratch:
            prefix = Path(scratch)
            run(os.environ["CMAKE"], "--install", BUILD, "--prefix", prefix)
            source, lapack = prefix / "main.c", SYSTEM / "lapack/liblapack.so.3"
            source.write_text("void dgetrf_(void); int main(int n) { if (n > 1) dgetrf_(); }")
            search = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
            flags = shlex.split(run("pkg-config", "--libs", "ridgeblas-blas", env=search).stdout)
            compiler = [os.environ["C_COMPILER"], "-w", "-Wl,--as-needed,--gc-sections", source]
            run(*compiler, lapack, *flags, "-o", prefix / "after")
            run(*compiler, *flags, lapack, "-o", prefix / "before")

            manual = (HERE.parents[1] / "docs/drop-in.md").read_text()
            recipe = re.search(r"-DBLAS_LIBRARIES=[^`]+", manual)[0]
            (prefix / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.25)
                project(user C)
                find_package(BLAS REQUIRED)
                add_executable(main main.c)
                target_link_libraries(main {lapack} BLAS::BLAS)""")
            recipe = recipe.replace("$D", f"{prefix}/lib/ridgeblas")
            options = [recipe, "-DCMAKE_C_FLAGS=-w -Wl,--as-needed"]
            run(os.environ["CMAKE"], "-S", prefix, "-B", prefix / "build", *options)
            run(os.environ["CMAKE"], "--build", prefix / "build")
            for program in ("after", "before", "build/main"):
                loaded = run("ldd", prefix / program).stdout
                self.assertRegex(loaded, f"libblas.so.3 => {prefix}/", program)

    def test_each_way_to_link_to_lapack(self):
        with tempfile.TemporaryDirectory() as scratch:
            prefix = Path(scratch)
            run(os.environ["CMAKE"], "--install", BUILD, "--prefix", prefix)
            search = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
            source = HERE / "lapack_client.c"
            for name, more in (
                ("lapack", []),
                ("lapack64", []),
                ("lapack", ["-DLAPACKE", "-llapacke"]),
            ):
                flags = run(
                    "pkg-config", "--cflags", "--libs", f"ridgeblas-{name}", env=search
                ).stdout
                program = prefix / f"{name}{len(more)}"
                run(
                    os.environ["C_COMPILER"],
                    "-Wl,--as-needed",
                    source,
                    *more,
                    *shlex.split(flags),
                    "-o",
                    program,
                )

            manual = (HERE.parents[1] / "docs/drop-in.md").read_text()
            recipes = re.findall(r"-D(?:BLAS|LAPACK)_LIBRARIES=[^` ]+", manual)
            (prefix / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.25)
                project(user C)
                find_package(LAPACK REQUIRED)
                find_package(ridgeblas REQUIRED)
                foreach(library LAPACK::LAPACK ridgeblas::lapack ridgeblas::lapack64)
                  string(REPLACE :: - name ${{library}})
                  add_executable(${{name}} {source})
                  target_link_libraries(${{name}} ${{library}})
                endforeach()
                add_executable(blas {HERE / "client.c"})
                target_link_libraries(blas ridgeblas::blas)""")
            options = [recipe.replace("$D", f"{prefix}/lib/ridgeblas") for recipe in recipes]
            run(
                os.environ["CMAKE"],
                "-S",
                prefix,
                "-B",
                prefix / "build",
                f"-DCMAKE_PREFIX_PATH={prefix}",
                *options,
            )
            run(os.environ["CMAKE"], "--build", prefix / "build")
            self.assertEqual(run(prefix / "build/blas").stdout, "17 39\n")
            built = ["LAPACK-LAPACK", "ridgeblas-lapack", "ridgeblas-lapack64"]
            for program in [
                "lapack0",
                "lapack640",
                "lapack2",
                *(f"build/{name}" for name in built),
            ]:
                loaded = re.findall(
                    r"lib(?:blas|lapack)(?:64)?.so.3 => (\S+)", run("ldd", prefix / program).stdout
                )
                self.assertEqual(
                    [Path(path).is_relative_to(prefix) for path in loaded], [True] * 2, program
                )
                done = run(prefix / program)
                self.assertEqual(done.stdout, "1 2 -1 -1\n", program)
                self.assertEqual(done.stderr.count("has an illegal value"), 2)

    def test_the_deb_tells_dpkg_shlibdeps_of_each_library(self):
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch)
            cpack = Path(os.environ["CMAKE"]).with_name("cpack")
            quick = ["-DCPACK_DEBIAN_COMPRESSION_TYPE=none", "-DCPACK_DEBIAN_PACKAGE_SHLIBDEPS=OFF"]
            run(cpack, "--config", BUILD / "CPackConfig.cmake", *quick, "-B", root)
            (root / "debian").mkdir()
            run("dpkg-deb", "-R", next(root.glob("*.deb")), root / "debian/ridgeblas")
            (root / "debian/control").write_text("Source: user\n")
            lib = root / "debian/ridgeblas/usr/lib"
            libraries = [*lib.glob("libridgeblas*.so"), *lib.glob("ridgeblas/lib[bl]*.so")]
            libraries = [path for path in libraries if path.is_symlink()]
            (root / "main.c").write_text("int main(void) { return 0; }")
            run(os.environ["C_COMPILER"], "main.c", "-Wl,--no-as-needed", *libraries, cwd=root)
            paths = [f"-l{lib}", f"-l{lib}/ridgeblas"]
            found = run("dpkg-shlibdeps", "-O", *paths, "a.out", cwd=root).stdout
            for wanted in (
                "libblas3 | libblas.so.3",
                "libblas64-3 | ",
                "liblapack3 | ",
                "liblapack64-3 | ",
                "ridgeblas (>= ",
            ):
                self.assertIn(wanted, found)

    def test_the_benchmark_script_does_not_install_a_blas(self):
        """On a stand-in for a fresh machine, which notes what it is asked to do."""
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch)
            shutil.copytree(HERE.parents[1] / "scripts", root / "scripts")
            (root / "build/bin").mkdir(parents=True)
            for name in ("apt-get", "dpkg-query", "dpkg-deb", "cmake", "sudo", "ridgeblas"):
                tool = root / "build/bin" / name
                tool.write_text(f'#!/bin/sh\necho {name} "$@" >>{root}/log; touch fetched.deb\n')
                tool.chmod(0o755)
            run(root / "scripts/bench", env={"PATH": f"{root}/build/bin:{os.environ['PATH']}"})
            log = (root / "log").read_text()
            self.assertRegex(log, "download libopenblas0(.|\n)*ridgeblas bench")
            self.assertNotRegex(log, " install .*blas")


if __name__ == "__main__":
    unittest.main()
