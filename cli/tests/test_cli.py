"""Runs the command as a user would. usage: test_cli.py RIDGEBLAS MOCK_BLAS [GROUP...]"""

import contextlib
import itertools
import json
import os
import pty
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

COMMAND, MOCK = Path(sys.argv[1]), sys.argv[2]
LIB = COMMAND.parent.parent / "lib"
TWIN = LIB / "emulated" / "libridgeblas_cuda.so"
QEMU = os.uname().machine == "x86_64" and shutil.which("qemu-x86_64")
CHECK_ONLY = ("--no-search", "--rounds", "0")


def run(*arguments, command=COMMAND, stderr=subprocess.PIPE, **environment):
    return subprocess.run(
        [command, *arguments],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        check=False,
    )


class Base(unittest.TestCase):
    def expect_refused(self, causes):
        for typed, cause in causes.items():
            with self.subTest(typed):
                result = run("bench", *typed.split())
                self.assertEqual((result.returncode, result.stdout), (2, ""))
                self.assertIn(cause, result.stderr)

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def bench(self, *arguments, status=0, **settings):
        result = run("bench", "--json", *arguments, **settings)
        self.assertEqual(result.returncode, status, result.stderr)
        return json.loads(result.stdout)

    def problems(self, report, library):
        return [case["results"][library]["problem"] for case in report["cases"]]


class Info(Base):
    @unittest.skipUnless(QEMU, "needs qemu-user on x86-64")
    def test_kernels_go_by_feature_bits_whoever_made_the_cpu(self):
        for cpu, isa in {
            "Dhyana": "avx2",
            "Haswell,vendor=CentaurHauls": "avx2",
            "Haswell,vendor=  Shanghai  ": "avx2",
            "Haswell,-xsave": "baseline",
            "Haswell,-bmi2": "baseline",
        }.items():
            done = run("-cpu", cpu, COMMAND, "info", "--json", command=QEMU, RIDGEBLAS_ISA="")
            self.assertEqual(json.loads(done.stdout)["isa"], isa, cpu)

    def test_text_and_json_agree_and_give_the_reason(self):
        facts = json.loads(run("info", "--json", RIDGEBLAS_NUM_THREADS="3").stdout)
        text = run("INFO", RIDGEBLAS_NUM_THREADS="3").stdout
        self.assertEqual(facts["threads"], 3)
        self.assertIn("RIDGEBLAS_NUM_THREADS", facts["threads_reason"])
        for key in ("version", "cpu", "isa", "isa_reason", "threads_reason"):
            self.assertTrue(facts[key])
            self.assertIn(facts[key], text)
        self.assertEqual(run("--version").stdout.strip(), facts["version"])

    def test_names_the_device_of_aclblas(self):
        if os.getenv("HAS_ACLBLAS") == "0":
            return self.assertIn("none (built without aclblas)", run("info").stdout)
        self.assertIn("cpu (the default)", run("info", RIDGEBLAS_DEVICE="").stdout)
        facts = json.loads(run("info", "--json", RIDGEBLAS_DEVICE=" CPU").stdout)
        self.assertEqual((facts["device"], facts["device_reason"]), ("cpu", "RIDGEBLAS_DEVICE"))
        result = run("info", RIDGEBLAS_DEVICE="cuda", CUDA_VISIBLE_DEVICES="")
        self.assertRegex(result.stdout, "device +cpu .*cannot be used")
        self.assertRegex(result.stderr, r"\A.*ignoring RIDGEBLAS_DEVICE=cuda: .*no GPU.*\n\Z")

    def test_no_subcommand_gets_the_help(self):
        result = run()
        self.assertEqual(result.returncode, 2)
        self.assertIn("bench", result.stderr)


class Routines(Base):
    # Names (? is any type, % a real one, @ a complex one), flags, sizes and options.
    KINDS = (
        ("?copy ?swap ?axpy ?axpby %rot csrot zdrot %rotm", "", "37 inc=-2"),
        ("%dot @dotu @dotc dsdot sdsdot", "", "37 inc=-2"),
        ("?scal csscal zdscal %nrm2 scnrm2 dznrm2", "", "37 inc=3"),
        ("%asum scasum dzasum i?amax i?amin", "", "37 inc=3"),
        ("?gemv", "NTC", "19 11 inc=-2 pad=3"),
        ("?gbmv", "NTC", "19 11 2 4 inc=-2 pad=3"),
        ("%symv @hemv %syr @her %syr2 @her2", "UL", "19 inc=-2 pad=3"),
        ("%spmv @hpmv %spr @hpr %spr2 @hpr2", "UL", "19 inc=2"),
        ("%sbmv @hbmv", "UL", "19 3 pad=1 beta=0"),
        ("?trmv ?trsv", "UL NTC NU", "19 inc=-2 pad=3"),
        ("?tpmv ?tpsv", "UL NTC NU", "19"),
        ("?tbmv ?tbsv", "UL NTC NU", "19 3 pad=1"),
        ("%ger @geru @gerc", "", "19 11 inc=-2 pad=3"),
        ("?gemm", "NTC NTC", "19 11 7 pad=3 offset=8"),
        ("?gemmt ?gemmtr", "UL NTC NTC", "19 7 pad=3"),
        ("?symm @hemm", "LR UL", "19 11 pad=3"),
        ("?syrk ?syr2k", "UL NT", "19 7 pad=3"),
        ("@herk @her2k", "UL NC", "19 7 beta=-1"),
        ("?trmm ?trsm", "LR UL NTC NU", "19 11 pad=3"),
        ("add", "FB FB FB", "19 11 pad=3"),
    )

    @classmethod
    def every_case(cls):
        cases = []
        for names, flags, rest in cls.KINDS:
            for pattern, s, r, c in itertools.product(names.split(), "sdcz", "sd", "cz"):
                name = pattern.replace("?", s).replace("%", r).replace("@", c)
                for chosen in itertools.product(*flags.split()):
                    cases.append(" ".join(f"{name} {''.join(chosen)} {rest}".split()))
        return sorted(set(cases))

    def test_every_routine_and_flag_passes_without_a_peer(self):
        cases = self.every_case()
        report = json.loads(run("bench", "--json", *CHECK_ONLY, " ".join(cases)).stdout)
        passed = [c["case"] for c in report["cases"] if not c["results"]["ridgeblas"]["problem"]]
        self.assertEqual(set(cases) ^ set(passed), set())


class Gpu(Base):
    """On the emulator. MOCK is a stand-in for cuBLAS, if it could be built."""

    def on_gpu(self, *arguments):
        return self.bench("--device=cuda", *arguments, LD_PRELOAD=str(TWIN))

    def test_every_routine_and_flag_passes(self):
        cases = [case for case in Routines.every_case() if "dsdot" not in case]
        report = self.on_gpu(*CHECK_ONLY, " ".join(cases))
        passed = [c["case"] for c in report["cases"] if not c["results"]["ridgeblas"]["problem"]]
        self.assertEqual((report["gpu"], set(cases) ^ set(passed)), ("emulator", set()))

    @unittest.skipUnless(MOCK, "needs cuBLAS's header")
    def test_cublas_gets_its_arguments_in_both_modes(self):
        cases = "dnrm2 9 inc=2 ctrmv LCU 9 pad=1 ctrmv UTN 9 sspr U 9 strmm RLTN 9 5 strmm LUNU 9 5"
        last = "add FFF 9 5 pad=2 ssymv L 9 inc=-2 saxpy 9"
        report = self.on_gpu("--rounds=0", f"--peer={MOCK}", cases, last)
        self.assertEqual(report["peers"][0]["description"], "cuBLAS 12.3.4, atomics not allowed")
        for peer, ssymv in (("cublas", None), ("cublas-atomics", "wrong result")):
            expected = [None] * 7 + [ssymv, "lacks cublasSaxpy_v2"]
            self.assertEqual(self.problems(report, peer), expected)

    def test_every_library_is_timed(self):
        peer = [f"--peer={MOCK}"] if MOCK else []
        (case,) = self.on_gpu("sspr L 40", "--rounds=1", "--no-search", *peer)["cases"]
        self.assertEqual(len(case["results"]), 3 if MOCK else 1)
        for result in case["results"].values():
            self.assertGreater(result["seconds"], 0)
            self.assertGreater(result["roofline_share"], 0)

    def test_what_cannot_run_is_named(self):
        for typed, cause in (
            ("--device tpu", "tpu"),
            ("--turn 0", "--turn"),
            ("--device cuda --threads 2", "--threads"),
            ("--device cuda dsdot 9 --no-search", "dsdot is not timed"),
            ("--device cuda sdot 9 --peer libm.so.6", "lacks cublasCreate_v2"),
        ):
            result = run("bench", *typed.split(), LD_PRELOAD=str(TWIN))
            self.assertEqual((result.returncode, result.stdout), (2, ""))
            self.assertIn(cause, result.stderr)

    def test_a_missing_gpu_is_an_error(self):
        result = run("bench", "--device=cuda", "sdot 9", CUDA_VISIBLE_DEVICES="")
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertRegex(result.stderr, "driver|back end is not installed")


class Figures(Base):
    def test_work_is_counted_by_the_usual_rules(self):
        expected = {
            "dgemm NT 10 20 30": (2 * 6000, 8 * (300 + 600 + 2 * 200)),
            "ssymm RU 10 20 beta=0": (2 * 4000, 4 * (210 + 200 + 200)),
            "ssyrk LT 10 30": (2 * 55 * 30, 4 * (300 + 2 * 55)),
            "sgemv T 10 20": (2 * 200, 4 * (200 + 10 + 2 * 20)),
            "sgbmv N 5 4 1 2": (2 * 13, 4 * (13 + 4 + 2 * 5)),
            "ctrmv UNN 10": (8 * 55, 8 * (55 + 2 * 10)),
            "sspr L 10": (2 * 55, 4 * (10 + 2 * 55)),
            "zdotc 10": (8 * 10, 16 * 20),
            "add FBB 10 20": (3 * 200, 200 * (4 + 2 + 2)),
        }
        report = self.bench(*CHECK_ONLY, *expected)
        self.assertEqual({c["case"]: (c["flops"], c["bytes"]) for c in report["cases"]}, expected)

    def test_figures_follow_from_the_times(self):
        options = ("--no-search", "--rounds=1", "--turn=50", f"--peer=p={MOCK}")
        report = self.bench("saxpy 99 add BFB 9", *options)
        for case, peer in zip(report["cases"], ("p", "memcpy"), strict=True):
            ours, theirs = case["results"]["ridgeblas"], case["results"][peer]
            self.assertAlmostEqual(ours["gflops"] * ours["seconds"] * 1e9, case["flops"])
            self.assertAlmostEqual(ours["gbytes_per_second"] * ours["seconds"] * 1e9, case["bytes"])
            self.assertAlmostEqual(theirs["ratio"], theirs["seconds"] / ours["seconds"])
            self.assertGreater(ours["roofline_share"], 0)
        self.assertAlmostEqual(report["geomean"], report["cases"][0]["results"]["p"]["ratio"])

    def test_the_table_has_a_column_for_each_peer(self):
        result = run("bench", "saxpy 99", "--no-search", "--rounds=1", f"--peer=p={MOCK}")
        self.assertRegex(result.stdout, r"GFLOP/s +GB/s +roofline +vs p")
        self.assertRegex(result.stdout, r"saxpy 99 +ok +[\d.]+ +[\d.]+ +\d+% +[\d.]+x\n")

    def test_progress_is_for_terminals_only(self):
        self.assertEqual(run("bench", "saxpy 9", *CHECK_ONLY).stderr, "")
        reader, terminal = pty.openpty()
        run("bench", "saxpy 9", *CHECK_ONLY, stderr=terminal)
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # How a terminal says that it has no more.
            while chunk := os.read(reader, 4096):
                shown += chunk
        os.close(reader)
        self.assertIn(b"[1/1] saxpy 9", shown)


class Faults(Base):
    PLANTED = ("sgemm", "ssyr", "strsv", "ddot", "cdotc", "sswap", "sasum", "isamax")

    def test_a_small_error_of_ours_is_found_and_fails_the_run(self):
        (self.folder / "bin").mkdir()
        (self.folder / "lib/ridgeblas").mkdir(parents=True)
        moved = {"command": shutil.copy(COMMAND, self.folder / "bin"), "LD_LIBRARY_PATH": str(LIB)}
        self.assertIn("libblas.so.3", run("bench", "saxpy 9", **moved).stderr)
        shutil.copy(MOCK, self.folder / "lib/ridgeblas/libblas.so.3")
        for size, status, problem in ((8, 0, None), (100, 1, "wrong result")):
            cases = [f"{name} {size}" for name in self.PLANTED]
            report = self.bench(*CHECK_ONLY, *cases, status=status, **moved)
            self.assertEqual(self.problems(report, "ridgeblas"), [problem] * len(cases))
        result = run("bench", "--no-search", "ddot 100", **moved)
        self.assertRegex(result.stdout, r"ddot 100 +FAIL +- +- +-")

    def test_a_failing_peer_is_reported_and_harms_no_other(self):
        good = LIB / "ridgeblas/libblas.so.3"
        peers = (f"--peer=bad={MOCK}", f"--peer=good={good}")
        report = self.bench("sscal 9 zaxpy 9 daxpy 9 saxpy 9", *CHECK_ONLY, *peers)
        expected = ["crashed: Killed", "lacks zaxpy", "wrong result", None]
        self.assertEqual(self.problems(report, "bad"), expected)
        self.assertEqual(self.problems(report, "good"), [None] * 4)

    def test_a_file_that_does_not_load_is_left_out(self):
        report = self.bench("saxpy 9", *CHECK_ONLY, "--peer", __file__)
        self.assertIn("ELF", report["peers"][0]["problem"])


class Batches(Base):
    def test_every_routine_and_flag_passes(self):
        kinds = [f"{t}gemm_batch {a}{b}" for t in "sd" for a in "NT" for b in "NT"]
        cases = [f"{kind} 5 count=70" for kind in (*kinds, "sgetrf_batch", "dgetrf_batch")]
        typed = "CBLAS_SGEMM_BATCH_STRIDED nt 2 3 beta=-1"
        report = self.bench(*CHECK_ONLY, *cases, typed)
        cases += [f"sgemm_batch NT {n} count=1000 beta=-1" for n in (2, 3)]
        self.assertEqual([case["case"] for case in report["cases"]], cases)
        self.assertEqual(report["cases"][0]["flops"], 70 * 2 * 125)

    def test_a_fault_in_the_last_member_is_found_and_not_timed(self):
        cases = [f"{name}_batch 1 count={n}" for name in ("sgemm", "sgetrf") for n in (8, 99)]
        report = self.bench(*cases, "--no-search", "--rounds=1", f"--peer=p={MOCK}")
        self.assertEqual(self.problems(report, "p"), [None, "wrong result"] * 2)
        timed = [case["results"]["p"]["seconds"] is not None for case in report["cases"]]
        self.assertEqual(timed, [True, False] * 2)

    def test_a_refusal_names_the_cause(self):
        causes = {
            "zgemm_batch": "[sd]gemm_batch",
            "sgemm 4 sgemm_batch": "sgemm: a run of batches",
            "sgemm_batch 0": "from 1 to 512",
            "sgetrf_batch beta=1": "'beta=1'",
            "sgemm_batch 512": "2^27",
        }
        self.expect_refused(causes)


class Lapack(Base):
    CASES = """getrf 7 7,getrf 40 9,getrf 9 40,gesv 40 3,potrf L 40,potrf U 7,posv U 40 2,
        potri L 40,potri U 7,trtri UN 40,trtri LU 40,geqrf 40 9,geqrf 9 40,gels N 40 9 2,
        gels N 9 40 1"""
    CASES = [case.strip() for case in CASES.split(",")]

    def test_every_routine_passes_here_and_in_the_reference(self):
        cases = [letter + case for letter in "sdcz" for case in self.CASES]
        system = Path("/usr/lib", f"{os.uname().machine}-linux-gnu")
        peers = [f"--peer={name}={system}/{name}/lib{name}.so.3" for name in ("lapack", "lapack64")]
        report = self.bench(*CHECK_ONLY, *peers, *cases, "DGELS 30x20", "dpotrf u")
        typed = ["dgels N 30 20 1", *(f"dpotrf U {n}" for n in (8, 100, 1000))]
        self.assertEqual([case["case"] for case in report["cases"]], cases + typed)
        for name in ("lapack", "lapack64"):
            self.assertEqual(set(self.problems(report, name)), {None})

    def test_a_routine_that_is_slightly_wrong_is_found(self):
        # Each calls ours, and then changes one element of the result.
        results = {
            "getrf": 2,
            "gesv": 5,
            "potrf": 2,
            "posv": 5,
            "potri": 2,
            "trtri": 3,
            "geqrf": 2,
            "gels": 6,
        }
        words = ", ".join(f"double* p{i}" for i in range(11))
        text = "#include <dlfcn.h>\n" + "".join(
            f"""void d{name}_({words}) {{
              void* ours = dlopen("{LIB}/ridgeblas/libridgeblas_whole.so", RTLD_NOW);
              ((void (*)())dlsym(ours, "d{name}_"))({words.replace("double* ", "")});
              *p{place} += 1e-9;
            }}"""
            for name, place in results.items()
        )
        peer = self.folder / "libwrong.so"
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-xc", "-", "-o", peer], input=text.encode(), check=True
        )
        cases = [f"d{case}" for case in self.CASES if "LU" not in case]
        report = self.bench(*CHECK_ONLY, f"--peer=p={peer}", *cases)
        self.assertEqual(set(self.problems(report, "p")), {"wrong result"})

    def test_a_refusal_names_the_cause(self):
        causes = {
            "dgetri 5": "?getrf ?gesv",
            "dgemm 4 dgetrf": "dgemm: a run of LAPACK",
            "dpotrf X 5": "one of LU",
            "dpotrf 5 5": "too many",
            "dgetrf 0": "from 1",
            "dgetrf 20000": "2^27",
        }
        self.expect_refused(causes)


class Explain(Base):
    def plans(self, typed):
        result = run("explain", "--json", *typed.split())
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)["plans"]

    def test_it_prints_the_route_the_blocks_and_the_threads(self):
        text = run("explain", *"dgemm NN 500 8 300 --machine isa=avx2,cores=2".split()).stdout
        self.assertRegex(text, r"route +stream\nthreads +2\n")
        self.assertRegex(text, r"blocks +\d+ x 8 x 32\npacks +nothing\n")

    def test_a_described_machine_changes_the_schedule_and_not_the_order(self):
        (small,) = self.plans("dgemm 100000 --machine isa=avx512,l2=512k,cores=4 --threads 3")
        (large,) = self.plans("dgemm 100000 --machine ISA=AVX512,L2=2M,Cores=256,nodes=2")
        self.assertEqual((small["threads"], large["threads"]), (3, 256))
        self.assertLess(small["blocks"][0], large["blocks"][0])
        self.assertEqual((small["route"], small["blocks"][2]), (large["route"], large["blocks"][2]))

    def test_every_kind_of_job_has_a_plan(self):
        names = """scopy zswap cscal daxpby srotm zdotc sdsdot dnrm2 izamax cgemv dgbmv zhpmv stbmv
            dtrsv zgerc sspr2 zgemm sgemmt chemm zherk dsyr2k ctrmm dtrsm"""
        for size in (2, 70, 3000):
            for plan in self.plans(" ".join(f"{name} {size}" for name in names.split())):
                self.assertNotEqual(plan["route"], "none", plan)
                self.assertGreaterEqual(plan["threads"], 1, plan)

    def test_a_refusal_names_the_cause(self):
        for typed, cause in {
            "dgemm 9 --machine sockets=2": "'sockets=2'",
            "dgemn 9": "not a routine",
            "add 9": "has no plan",
            "": "required",
        }.items():
            result = run("explain", *typed.split())
            self.assertEqual((result.returncode, result.stdout), (2, ""))
            self.assertIn(cause, result.stderr)


class Fairness(Base):
    def test_peers_get_our_thread_count_and_lose_other_settings(self):
        names = "OPENBLAS_NUM_THREADS OPENBLAS_L2_SIZE MKL_ENABLE_INSTRUCTIONS BLIS_ARCH_TYPE"
        settings = dict.fromkeys(names.split(), "1")
        for threads, problem in (("3", None), ("2", "wrong result")):
            arguments = ("scopy 9", *CHECK_ONLY, f"--peer=p={MOCK}", "--threads", threads)
            self.assertEqual(self.problems(self.bench(*arguments, **settings), "p"), [problem])

    def test_openblas_is_moved_to_kernels_that_fit_the_cpu(self):
        features = Path("/proc/cpuinfo").read_text().split()
        core = "Haswell" if "avx2" in features else "Prescott"
        core = "SkylakeX" if "avx512vl" in features else core
        report = self.bench("saxpy 9", *CHECK_ONLY, "--peer", MOCK, OPENBLAS_CORETYPE="Atom")
        self.assertEqual(report["peers"][0]["description"], f"OpenBLAS 0.0.1, {core} kernels")

    def test_calls_take_turns_on_two_sets_of_operands(self):
        report = self.bench("dscal 9", "--no-search", "--rounds=2", f"--peer=p={MOCK}")
        self.assertEqual(self.problems(report, "p"), [None])

    def test_a_wheels_openblas_is_called_by_its_own_names(self):
        report = self.bench("zcopy 9", "ccopy 9", *CHECK_ONLY, f"--peer=p={MOCK}")
        self.assertEqual(self.problems(report, "p"), [None, None])

    @unittest.skipUnless(QEMU, "needs qemu-user on x86-64")
    def test_mkl_also_runs_the_kernels_that_it_keeps_for_intel(self):
        for cpu, kernels in (("EPYC", ["others", "Intel"]), ("Haswell", ["Intel"])):
            arguments = ("-cpu", cpu, COMMAND, "bench", "--json", "saxpy 9", *CHECK_ONLY)
            done = run(*arguments, f"--peer=p={MOCK}", command=QEMU, MOCK_IS_MKL=kernels[0])
            found = [peer["description"] for peer in json.loads(done.stdout)["peers"]]
            self.assertEqual(found, [f"MKL 1.0, kernels for {name}" for name in kernels])

    def test_a_library_is_stopped_while_another_runs(self):
        callers = self.folder / "callers"
        peers = (f"--peer=p={MOCK}", f"--peer=p={shutil.copy(MOCK, self.folder)}")
        report = self.bench("dcopy 9", "--no-search", "--rounds=1", *peers, MOCK_CALLERS=callers)
        self.assertEqual(self.problems(report, "p") + self.problems(report, "p-2"), [None, None])
        statuses = callers.read_text().split()
        self.assertEqual([Path(status).exists() for status in statuses], [False, False])

    def test_condas_prefix_is_searched(self):
        (self.folder / "lib").mkdir()
        path = shutil.copy(MOCK, self.folder / "lib/libopenblas.so.0")
        report = self.bench("saxpy 9", "--rounds=0", CONDA_PREFIX=self.folder)
        found = {peer["name"]: peer["path"] for peer in report["peers"]}
        self.assertEqual(found["conda-openblas"], str(path.resolve()))


class Input(Base):
    def test_cases_may_be_typed_in_many_ways(self):
        for typed, meant in {
            "DGEMM nt 12X11x10": ["dgemm NT 12 11 10"],
            "  cblas_dgemm N T 12 x11 × 10 ": ["dgemm NT 12 11 10"],
            "dgemm_ 12, 11, 10; ssymm 1e1": ["dgemm NN 12 11 10", "ssymm LU 10 10"],
            "saxpy - 10 INC = -2": ["saxpy 10 inc=-2"],
            "sgbmv 40 ssbmv 4 0": ["sgbmv N 40 40 16 16", "ssbmv U 4 0"],
            "add fp32 bf16 bf16 4*5": ["add FBB 4 5"],
            "add 4": [f"add {''.join(t)} 4 4" for t in itertools.product("FB", repeat=3)],
            "stbmv": ["stbmv UNN 64 16", "stbmv UNN 512 16", "stbmv UNN 4096 16"],
        }.items():
            with self.subTest(typed):
                report = self.bench(*CHECK_ONLY, *typed.split(" "))
                self.assertEqual([case["case"] for case in report["cases"]], meant)

    def test_a_refusal_names_the_cause_and_prints_no_report(self):
        causes = {
            "gemm 10": "sgemm dgemm",
            "fft 10": "fft: not a routine",
            "100": "100: not a routine",
            ";": "names no routine",
            "drotg": "scalars",
            "dgemm NX 10": "[NTC][NTC], not 'NX'",
            "dgemm N 10": "[NTC][NTC], not 'N'",
            "zherk UT 10": "[UL][NC]",
            "saxpy U 10": "no flags",
            "dgemm 10 10": "sizes m n k",
            "dgemm 10 0 10": "n must not be 0",
            "dgemm -5": "'-5'",
            "dgemm 1.5": "'1.5'",
            "dgemm 1,024": "'1,024'",
            "saxpy 99999999999": "2147483647",
            "zgemm 2000000000": "memory",
            "saxpy 2000000000 inc=2000000000": "memory",
            "sgemv 10 pad=2147483647": "leading dimension",
            "saxpy 10 inc=0": "inc: must not be 0",
            "sscal 10 inc=-1": "'-1'",
            "dgemm 10 inc=2": "no 'inc'",
            "dgemm 10 beta=nan": "'nan'",
            "dgemm 10 offset=4": "multiple of 8",
            "saxpy 10 --threads 0": "--threads",
            "saxpy 10 --thread 2": "--thread",
            f"saxpy 10 --peer {self.folder}/absent.so": "absent.so",
        }
        self.expect_refused(causes)


class Matmul(Base):
    def test_every_type_and_way_is_checked(self):
        types = ["fp32", "bf16", "fp16", "e4m3", "e5m2", "mxfp8", "mxfp4"]
        cases = [f"matmul {t} {flags} 9x67x35" for t in types for flags in ("NN", "TT packed")]
        cases += ["MATMUL fp32 mxfp4 NT 1 70 99", "matmul e4m3 fp16 bf16 20 gelu_erf"]
        report = self.bench(*cases, *CHECK_ONLY)
        self.assertEqual(self.problems(report, "ridgeblas"), [None] * 16)
        ways = [{n: r["problem"] for n, r in c["results"].items()} for c in report["cases"]]
        self.assertEqual(ways[0], dict.fromkeys(["ridgeblas", "sgemm"]))
        self.assertEqual(ways[-2], dict.fromkeys(["ridgeblas", "bf16"]))
        self.assertEqual(ways[-1], dict.fromkeys(["ridgeblas", "plain", "unfused"]))
        self.assertEqual(report["cases"][-2]["case"], "matmul fp32 mxfp4 fp32 NT 1x70x99")

    def test_the_summary_counts_peers_alone(self):
        peer = f"twin={LIB / 'ridgeblas' / 'libblas.so.3'}"
        cases = ("matmul bf16 16", "matmul fp16 16")
        report = self.bench(*cases, "--no-search", "--rounds", "1", "--peer", peer)
        self.assertAlmostEqual(report["geomean"], report["cases"][0]["results"]["twin"]["ratio"])

    def test_a_bad_case_is_named(self):
        for case, message in [
            ("matmul int8", "'int8'"),
            ("matmul 3x4", "m, n and k"),
            ("matmul fp32 fp32 mxfp4", "with D fp32"),
            ("matmul 100000", "over 2^29"),
            ("sgemm matmul", "sgemm: a run of matmul"),
        ]:
            result = run("bench", case, *CHECK_ONLY)
            self.assertEqual(result.returncode, 2)
            self.assertIn(message, result.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
