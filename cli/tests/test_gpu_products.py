"""matmul and batches on the emulated GPU. usage: test_gpu_products.py RIDGEBLAS MOCK_CUBLAS"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
import unittest
from itertools import product
from pathlib import Path

COMMAND, MOCK = Path(sys.argv[1]), sys.argv[2]
ENVIRONMENT = os.environ | {
    "LD_PRELOAD": str(COMMAND.parents[1] / "lib/emulated/libridgeblas_cuda.so")
}
BENCH = COMMAND, "bench", "--device=cuda", "--no-search", "--json", "--turn=10"
FLAGS = "NN", "NT", "TN", "TT"
PEER = [f"--peer={MOCK}"] if MOCK else []


def run(*arguments):
    return subprocess.run([*BENCH, *arguments], env=ENVIRONMENT, capture_output=True, text=True)


class Base(unittest.TestCase):
    def bench(self, *arguments):
        result = run(*arguments)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        report = json.loads(result.stdout)
        self.assertEqual(report["gpu"], "emulator")
        return report

    def problems(self, library, *cases):
        report = self.bench("--rounds=0", *PEER, *cases)
        return [case["results"][library]["problem"] for case in report["cases"]]

    def assert_all_are_timed(self, case):
        (found,) = self.bench("--rounds=1", *PEER, case)["cases"]
        self.assertEqual(len(found["results"]), 3 if MOCK else 1)
        for result in found["results"].values():
            self.assertGreater(result["seconds"], 0)
            self.assertGreater(result["roofline_share"], 0)


class Matmul(Base):
    def test_every_type_and_layout_passes(self):
        types = "fp32", "bf16", "fp16", "e4m3", "e5m2", "mxfp8", "mxfp4"
        ways = "NN", "TT packed", "NT packed gelu"
        cases = [f"matmul {kind} {way} 9x67x35" for kind, way in product(types, ways)]
        self.assertEqual(self.problems("ridgeblas", *cases), [None] * 21)

    @unittest.skipUnless(MOCK, "needs cuBLAS's header")
    def test_cublas_gets_its_arguments_or_sits_out(self):
        types = "fp32", "bf16", "fp16 fp16 fp16"
        cases = [f"matmul {kind} {flags} 9x17x35" for kind, flags in product(types, FLAGS)]
        others = "matmul e4m3 9", "matmul bf16 fp16 9", "matmul bf16 9 relu"
        lacks = ["lacks this mixture of types"] * 2 + ["lacks activations"]
        self.assertEqual(self.problems("cublas", *cases, *others), [None] * 12 + lacks)

    def test_every_library_is_timed_on_copies_that_are_each_packed(self):
        self.assert_all_are_timed("matmul bf16 2x512x256 packed")


class Batches(Base):
    def test_every_routine_and_flag_passes(self):
        kinds = [f"{t}gemm_batch {flags} beta=-1" for t, flags in product("sd", FLAGS)]
        cases = [f"{kind} 5 count=70" for kind in (*kinds, "sgetrf_batch", "dgetrf_batch")]
        self.assertEqual(self.problems("ridgeblas", *cases), [None] * 10)

    @unittest.skipUnless(MOCK, "needs cuBLAS's header")
    def test_cublas_gets_its_arguments_or_sits_out(self):
        cases = [f"dgemm_batch {flags} 5 count=7 beta=0.5" for flags in FLAGS]
        found = self.problems("cublas", *cases, "sgetrf_batch 5 count=7 dgetrf_batch 2 count=1")
        self.assertEqual(found, [None] * 5 + ["lacks cublasDgetrfBatched"])

    def test_every_library_is_timed(self):
        self.assert_all_are_timed("dgemm_batch 8 count=50")
        self.assert_all_are_timed("sgetrf_batch 8 count=100")


class FirstRun(unittest.TestCase):
    def test_its_cases_are_all_understood(self):
        """They are too large to emulate, but are read before the GPU is looked for."""
        lists = runpy.run_path(Path(__file__).parents[2] / "scripts/gpu_kit/cases.py")
        for cases in *lists["ON_GPU"].values(), lists["ON_CPU"]:
            hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
            result = subprocess.run([*BENCH, *cases], env=hidden, capture_output=True, text=True)
            self.assertRegex(result.stderr, "driver|back end is not installed|GB are free")


class Saving(Base):
    def setUp(self):
        self.file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "report.json"

    def test_the_file_ends_as_what_is_printed(self):
        printed = self.bench("--rounds=0", f"--save={self.file}", "saxpy 9 sdot 9")
        self.assertEqual(json.loads(self.file.read_text()), printed)

    def test_a_run_that_is_killed_keeps_its_finished_cases(self):
        command = [*BENCH, "--rounds=0", f"--save={self.file}", "saxpy 9 sgemm 3000"]
        saved = []
        with subprocess.Popen(command, env=ENVIRONMENT) as process:
            while not saved and process.poll() is None:
                time.sleep(0.01)
                saved = self.file.exists() and json.loads(self.file.read_text())["cases"]
            process.kill()
        self.assertEqual([case["case"] for case in saved], ["saxpy 9"])

    def test_a_file_that_cannot_be_written_is_named(self):
        result = run(f"--save={self.file}/below", "saxpy 9")
        self.assertEqual((result.returncode, result.stdout), (2, ""))
        self.assertIn(f"cannot write {self.file}", result.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
