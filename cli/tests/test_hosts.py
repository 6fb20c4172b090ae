"""Programs built for other BLAS libraries, under `ridgeblas run` and on the drop-in.

usage: test_hosts.py RIDGEBLAS C_COMPILER
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
COMMAND, COMPILER = Path(sys.argv[1]).resolve(), sys.argv[2]
OURS = COMMAND.parent.parent / "lib/ridgeblas"
SYSTEM = Path("/usr/lib", f"{os.uname().machine}-linux-gnu")
PYTHON = "/usr/bin/python3"  # Debian's NumPy belongs to this one.
RUN = (COMMAND, "run", "--")
TAKEN = "gemm=9 rot=12 zdotu=-6+8j sdot=2.25 axpy=0\n"
LEFT = TAKEN.replace("gemm=9 rot=12", "gemm=-1 rot=-1")
OUR_LINE = "ridgeblas: argument 3 of DGEMM has an illegal value\n"
CONVENTIONS = [
    [],
    ["-DWIDE"],
    ["-DHIDDEN_RESULT"],
    ["-DHIDDEN_RESULT", "-DWIDE"],
    ["-DHIDDEN_RESULT", "-DF2C"],
    ["-DHIDDEN_RESULT", "-DWIDE", "-DSETTLES_LATE"],
]
# Loads each plug-in in turn, lazily or not, and then has each act.
LOADER = """import ctypes, sys
libc = ctypes.CDLL(None)
libc.dlopen.restype = ctypes.c_void_p
mode, what, *paths = sys.argv[1:]
handles = [libc.dlopen(path.encode(), int(mode)) for path in paths]
for handle in handles:
    ctypes.CDLL("", handle=handle).act(what.encode())"""


def run(*command, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout, done.stderr


class Base(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.numbers = itertools.count()

    def compile(self, source, *flags, shared=False):
        output = self.folder / f"lib{next(self.numbers)}.so"
        kind = ["-shared", "-fPIC"] if shared else []
        subprocess.run([COMPILER, *kind, HERE / source, *flags, "-o", output], check=True)
        return output

    def other_blas(self, *convention):
        return self.compile("other_blas.c", *convention, shared=True)

    def host(self, *flags, shared=False):
        return self.compile("host.c", *flags, shared=shared)

    def plug_in(self, *plug_ins, what="", mode=os.RTLD_NOW):
        return PYTHON, "-c", LOADER, str(mode), what, *plug_ins


class Conventions(Base):
    def test_a_program_is_right_in_any_convention_and_its_products_are_ours(self):
        for convention in CONVENTIONS:
            program = self.host(*convention, self.other_blas(*convention))
            self.assertEqual(run(program), (0, LEFT, ""), convention)
            self.assertEqual(run(*RUN, program), (0, TAKEN, ""), convention)

    def test_plug_ins_of_all_conventions_share_a_process(self):
        plug_ins = [self.host(*c, self.other_blas(*c), shared=True) for c in CONVENTIONS]
        for mode in (os.RTLD_NOW, os.RTLD_LAZY):
            found = run(*RUN, *self.plug_in(*plug_ins, mode=mode))
            self.assertEqual(found, (0, TAKEN * len(plug_ins), ""))

    def test_however_the_program_was_linked(self):
        other = self.other_blas()
        for flags in (
            ["-Wl,-z,now,-z,relro"],
            ["-fno-plt"],
            ["-DBY_POINTER"],
            ["-DBY_POINTER", "-no-pie", "-fno-pie"],
        ):
            self.assertEqual(run(*RUN, self.host(*flags, other)), (0, TAKEN, ""), flags)

    def test_debians_64_bit_blas_needs_no_option(self):
        program = self.host("-DWIDE", SYSTEM / "blas64/libblas64.so.3")
        report = self.folder / "report.json"
        self.assertEqual(run(COMMAND, "run", "--json", "--output", report, program)[1], TAKEN)
        self.assertEqual(json.loads(report.read_text())["calls"], 4)

    def test_the_option_overrules_the_library(self):
        program = self.host("-DWIDE", SYSTEM / "blas/libblas.so.3")
        self.assertEqual(run(COMMAND, "run", "--ilp64", program), (0, TAKEN, ""))

    def test_a_programs_own_libblas_keeps_its_convention(self):
        for convention in CONVENTIONS[1:3]:
            library = self.folder / "libblas.so.3"
            self.other_blas(*convention, "-Wl,-soname,libblas.so.3").rename(library)
            program = self.host(*convention, library, f"-Wl,-rpath,{self.folder}")
            self.assertEqual(run(*RUN, program), (0, TAKEN, ""), convention)

    def source(self, text):
        path = self.folder / f"source{next(self.numbers)}.c"
        path.write_text(text)
        return path

    def test_a_variable_with_a_routines_name_is_left(self):
        text = "int srot_[2] = {1, 2}; int step(void) { return ++srot_[1]; }"
        library = self.compile(self.source(text), shared=True)
        program = self.compile(self.source("int step(); int main() { return step(); }"), library)
        self.assertEqual(run(*RUN, program)[0], 3)

    def test_a_program_with_the_address_sanitizer_runs(self):
        program = self.host("-fsanitize=address", self.other_blas())
        self.assertEqual(run(*RUN, program, ASAN_OPTIONS="detect_leaks=0"), (0, TAKEN, ""))

    def test_a_constructor_may_wait_for_a_thread_that_makes_the_first_call(self):
        library = self.host(self.other_blas(), shared=True)
        text = """#include <pthread.h>
            int act(const char*);
            static void* work(void* none) { return act(""), none; }
            __attribute__((constructor)) static void start(void) {
              pthread_t thread;
              pthread_create(&thread, 0, work, 0), pthread_join(thread, 0);
            }"""
        plug_in = self.compile(self.source(text), library, shared=True)
        self.assertEqual(run(*RUN, *self.plug_in(library, plug_in)), (0, LEFT + 2 * TAKEN, ""))

    def test_what_is_not_known_is_left(self):
        program = self.host(self.other_blas())
        self.assertEqual(run(*RUN, program, "copy")[:2], (0, "-1\n"))
        no_probe = self.other_blas("-Ddaxpy_=other", "-Dcblas_daxpy=another")
        program = self.host("-Ddaxpy_=other", no_probe)
        status, output, errors = run(*RUN, program)
        self.assertEqual((status, output), (0, LEFT))
        self.assertIn(f"left alone {no_probe}: the width of its integers", errors)

    def test_lapack_is_taken_in_either_width(self):
        report = self.folder / "report.json"
        for name, width in (("lapack", []), ("lapack64", ["-DRIDGEBLAS_ILP64"])):
            flags = [
                *width,
                f"-I{HERE.parents[1]}/include/ridgeblas",
                "-DNO_ERRORS",
                f"-Wl,-rpath,{SYSTEM / name}",
            ]
            program = self.compile(
                "../../tests/abi/lapack_client.c", *flags, SYSTEM / f"{name}/lib{name}.so.3"
            )
            self.assertEqual(
                run(COMMAND, "run", "--json", "--output", report, program)[:2], (0, "1 2\n")
            )
            (shape,) = json.loads(report.read_text())["shapes"]
            self.assertEqual((shape["routine"], shape["sizes"]), ("dgesv", [[2, 2], [1, 1]]))

    def test_a_hosts_openmp_threads_are_borrowed_but_not_after_a_fork(self):
        text = """#include <dirent.h>
            #include <stdio.h>
            #include <stdlib.h>
            #include <sys/wait.h>
            #include <unistd.h>
            void dgemm_();
            static double a[500 * 500], c[500 * 500], one = 1, zero;
            static int n = 500;
            static int multiply(void) {
              dgemm_("N", "N", &n, &n, &n, &one, a, &n, a, &n, &zero, c, &n);
              int threads = -2;
              for (DIR* tasks = opendir("/proc/self/task"); readdir(tasks);) ++threads;
              for (int i = 0; i < n * n; ++i) threads += c[i] != n;
              return threads;
            }
            int main(void) {
              #pragma omp parallel for
              for (int i = 0; i < n * n; ++i) a[i] = 1;
              int own = multiply(), status;
              if (fork() == 0) _exit(multiply());
              wait(&status), printf("%d %d", own, WEXITSTATUS(status));
            }"""
        # The system's choice may be OpenBLAS, which starts threads of its own.
        netlib = SYSTEM / "blas/libblas.so.3"
        program = self.compile(self.source(text), "-fopenmp", netlib, f"-Wl,-rpath,{netlib.parent}")
        found = run(*RUN, program, OMP_NUM_THREADS=2, RIDGEBLAS_MACHINE="cores=2")
        self.assertEqual(found, (0, "2 2", ""))

    def test_a_limit_on_the_programs_own_blas_is_ours_too(self):
        library = self.compile(self.source("void openblas_set_num_threads(int n) {}"), shared=True)
        text = """#include <dlfcn.h>
            void openblas_set_num_threads(int);
            int main(void) {
              openblas_set_num_threads(7);
              return ((int (*)(void))dlsym(0, "ridgeblas_get_num_threads"))();
            }"""
        self.assertEqual(run(*RUN, self.compile(self.source(text), library))[0], 7)

    def test_a_comparison_runs_each_side_in_its_own_convention(self):
        for convention in CONVENTIONS:
            program = self.host(*convention, self.other_blas(*convention))
            status, output, errors = run(COMMAND, "run", "--compare", "--json", program)
            self.assertEqual((status, output), (0, 3 * (LEFT + TAKEN)), convention)
            calls = {row["routine"]: row["calls"] for row in json.loads(errors)["routines"]}
            self.assertEqual(calls["dgemm"], 1)

    def test_every_routine_of_the_drop_in_is_taken(self):
        listing = run("nm", "-Dj", "--defined-only", OURS / "libblas64.so.3")[1].split()
        spared = ("xerbla", "lsame", "RowMajorStrg", "CBLAS_CallFromC")
        names = [name for name in listing if not any(part in name for part in spared)]
        source = self.folder / "all.c"
        source.write_text(
            "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <stdio.h>\n"
            + "".join(f"void {name}(void);" for name in names)
            + f"void* all[] = {{{', '.join(names)}}};"
            + "int main(void) { Dl_info in;"
            + "for (int i = 0; i < sizeof all / 8; ++i) dladdr(all[i], &in), puts(in.dli_fname); }"
        )
        program = self.compile(source, OURS / "libblas64.so.3", f"-Wl,-rpath,{OURS}")
        owners = run(*RUN, program)[1].split()
        self.assertEqual(owners, [str(OURS / "libridgeblas_run.so")] * len(names))

    def test_dlopen_still_goes_by_its_callers_run_path(self):
        plug_in = self.host(self.other_blas(), shared=True)
        source = self.folder / "opens.c"
        source.write_text("""#include <dlfcn.h>
            int main(int count, char** words) {
              void* handle = dlopen(words[1], RTLD_NOW);
              return dlerror() ? 1 : ((int (*)(const char*))dlsym(handle, "act"))("");
            }""")
        program = self.compile(source, "-Wl,-rpath,$ORIGIN")
        for name in (plug_in.name, f"$ORIGIN/{plug_in.name}", plug_in):
            self.assertIn(run(*RUN, program, name)[:2], [(0, TAKEN), (0, LEFT)], name)
        self.assertEqual(run(*RUN, program, "libabsent.so")[0], 1)
        found = run(*RUN, self.compile(source), plug_in.name, LD_LIBRARY_PATH=self.folder)
        self.assertEqual(found, (0, TAKEN, ""))


class Handlers(Base):
    def test_a_handler_in_a_library_hears_under_run(self):
        for blas in (self.other_blas(), SYSTEM / "blas/libblas.so.3"):
            library = self.host("-DHANDLER", blas, shared=True)
            source = self.folder / "main.c"
            source.write_text('int act(const char*); int main(void) { return act("bad"); }')
            for program in (
                [self.compile(source, library)],
                self.plug_in(library, what="bad"),
                self.plug_in(library, what="bad", mode=os.RTLD_LAZY),
            ):
                status, output, errors = run(*RUN, *program)
                self.assertEqual((status, errors.count("illegal")), (0, 0))
                self.assertRegex(output, "^heard DGEMM:3 .*carried on")

    def test_numpys_errors_stay_exceptions(self):
        script = """import numpy.linalg.lapack_lite as lapack, numpy
a = numpy.zeros((1, 1))
try: lapack.dorgqr(1, 1, 1, a, 0, a, a, 0, 0)
except ValueError as error: print(error)"""
        lapack = {"LD_LIBRARY_PATH": SYSTEM / "lapack"}
        wanted = run(PYTHON, "-c", script, **lapack)[1]
        self.assertIn("DORGQR parameter number 5", wanted)
        self.assertEqual(run(*RUN, PYTHON, "-c", script, **lapack)[:2], (0, wanted))
        preloaded = run(PYTHON, "-c", script, LD_PRELOAD=OURS / "libblas.so.3", **lapack)
        self.assertEqual(preloaded, (0, wanted, ""))

    def test_another_blass_handlers_are_passed_over(self):
        other = self.other_blas()
        second = "ridgeblas: argument 3 of cblas_dgemv has an illegal value\n"
        for name, width in (("libblas.so.3", []), ("libblas64.so.3", ["-DWIDE"])):
            plug_in = self.host(*width, OURS / name, f"-Wl,-rpath,{OURS}", shared=True)
            # Its gemm is then ours, while the handlers that ours find are the other's.
            script = f"""import ctypes
ctypes.CDLL("{other}", ctypes.RTLD_GLOBAL)
ctypes.CDLL("{OURS / name}")
ctypes.CDLL("{plug_in}", {os.RTLD_DEEPBIND}).act(b"bad")"""
            self.assertEqual(run(PYTHON, "-c", script), (0, "carried on\n", OUR_LINE + second))
        status, output, errors = run(*RUN, self.host(other), "bad")
        self.assertEqual(
            (status, output, errors.splitlines(True)[0]), (0, "carried on\n", OUR_LINE)
        )


class Ending(Base):
    def test_the_process_ends_when_main_leaves_after_a_threaded_call(self):
        program = self.host(OURS / "libblas.so.3", f"-Wl,-rpath,{OURS}")
        self.assertEqual(run(program, "leave", RIDGEBLAS_NUM_THREADS=3), (0, "", ""))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
