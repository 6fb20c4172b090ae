"""The logic of scripts/gpu, on a kit whose `ridgeblas` only pretends to time."""

import json
import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
sys.path.insert(0, str(SCRIPTS))
from gpu_kit import cases, peers, pytests, schedule, timings  # noqa: E402
from gpu_kit.kit import Kit  # noqa: E402

# A case's name says what becomes of it. A peer works unless its file is empty.
PRETENDER = """
import json, os, sys, time
if sys.argv[1] == "info":
    sys.exit(print(json.dumps({"threads": 6})))
options = [word[2:].split("=") for word in sys.argv[2:] if word.startswith("--")]
files = [option[-1] for option in options if option[0] == "peer"]
if not all(map(os.path.getsize, files)):
    sys.exit(2)
peers = [{"name": file, "path": file, "description": "", "problem": None} for file in files]
given = {option[0]: option[-1] for option in options}
if not files and "no-search" not in given:
    peers = [{"name": "absent", "problem": "not found"}]
report = {"gpu": "pretended", "threads": given.get("threads"), "peers": peers, "cases": []}
def save():
    with open(given["save"], "w") as file:
        json.dump(report, file)
save()
problem = None
for case in [word for word in sys.argv[2:] if not word.startswith("--")]:
    if case == "hangs":
        time.sleep(600)
    if case == "crashes":
        os.kill(os.getpid(), 9)
    problem = "illegal address" if case == "faults" else problem
    result = dict.fromkeys(["seconds", "ratio", "gflops", "gbytes_per_second"], 1)
    results = {"ridgeblas": result | {"problem": problem}} | dict.fromkeys(files, result)
    report["cases"].append({"case": case, "results": results})
    save()
sys.exit(bool(problem))
"""


class Base(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.folder / "results.json"
        self.make("kit.json", "{}")
        self.make("bin/ridgeblas", f"#!{sys.executable}\n{PRETENDER}").chmod(0o755)

    def make(self, name, text="a library"):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file


class Timings(Base):
    def time(self, listed, seconds=60, peer="a library"):
        options = [f"--peer={self.make('peer', peer)}"]
        bench = timings.Bench(Kit(self.folder, False), options, {})
        result = bench.time(time.monotonic() + seconds, listed.split())
        rows = [row["case"] for row in result["report"]["cases"]]
        return result["status"], rows, result["failures"], result["unfinished"]

    def test_a_step_that_times_out_keeps_its_finished_cases(self):
        self.assertEqual(
            self.time("a b hangs c", 3), ("unfinished", ["a", "b"], {}, ["hangs", "c"])
        )

    def test_the_cases_after_a_fault_or_a_crash_get_a_new_process(self):
        failures = {"faults": "illegal address", "crashes": "exit status -9"}
        expected = "failed", ["a", "faults", "b", "c"], failures, []
        self.assertEqual(self.time("a faults b crashes c"), expected)

    def test_a_command_that_cannot_start_is_not_tried_again(self):
        expected = "failed", [], {"a": "exit status 2"}, ["a", "b"]
        self.assertEqual(self.time("a b", peer=""), expected)

    def test_thread_counts_run_from_one_to_all(self):
        counts = [timings.thread_counts(cores) for cores in (1, 2, 6, 16)]
        self.assertEqual(counts, [[1], [2, 1], [6, 1, 4, 2], [16, 1, 8, 4, 2]])


class Command(Base):
    def run_only(self, *steps):
        """With no packages but those in the folder `site`."""
        command = [sys.executable, "-BS", SCRIPTS / "gpu", "run", f"--kit={self.folder}"]
        return subprocess.run(
            [*command, f"--out={self.out}", "--only", *steps],
            env=os.environ | {"PYTHONPATH": str(self.folder / "site")},
            capture_output=True,
            text=True,
        )

    def steps(self, status, *only):
        ended = self.run_only(*only)
        self.assertEqual(ended.returncode, status, ended.stdout + ended.stderr)
        return json.loads(self.out.read_text())["steps"]

    def test_without_a_peer_a_step_keeps_its_times_and_fails(self):
        for step in self.steps(1, "bench.core", "cpu.1").values():
            self.assertEqual((step["status"], list(step["failures"])), ("failed", ["peers"]))
            self.assertEqual(step["unfinished"], [])

    def test_every_gpu_benchmark_has_the_first_of_pips_cublas_that_works(self):
        self.make("site/nvidia/cu13/lib/libcublas.so.13", "")
        working = self.make("site/nvidia/cublas/lib/libcublas.so.12")
        steps = self.steps(0, "bench")
        self.assertLess({"bench.matmul", "bench.batches"}, steps.keys())
        for name, step in steps.items():
            self.assertEqual([peer["path"] for peer in step["report"]["peers"]], [str(working)])
            timed = [row["case"] for row in step["report"]["cases"]]
            self.assertEqual(timed, cases.ON_GPU[name.removeprefix("bench.")])

    def test_the_cpu_is_timed_on_one_to_all_cores_beside_the_wheels(self):
        names = "numpy.libs/libscipy_openblas64_-0f.so", "torch/lib/libtorch_cpu.so"
        files = [str(self.make(f"site/{name}")) for name in names]
        self.make("site/scipy.libs/libscipy_openblas-0f.so")
        reports = [step["report"] for step in self.steps(0, "cpu").values()]
        self.assertEqual([report["threads"] for report in reports], ["6", "1", "4", "2"])
        for report in reports:
            self.assertEqual([peer["path"] for peer in report["peers"]], files)

    def test_a_framework_is_skipped_only_if_it_is_missing(self):
        self.make("site/cupy/__init__.py", "")
        steps = self.steps(1, "python")  # This kit has no sources to build the package from.
        statuses = {name: step["status"] for name, step in steps.items()}
        self.assertEqual(statuses, {"python.torch": "skipped", "python.cupy": "failed"})

    def test_an_unknown_step_is_named(self):
        ended = self.run_only("bench.fft")
        self.assertEqual(ended.returncode, 2)
        self.assertRegex(ended.stderr, "bench.fft: expected .* bench.core")


class Parts(Base):
    def test_scipys_openblas_stands_in_for_numpys(self):
        file = self.make("scipy.libs/libscipy_openblas-0f.so")
        self.assertEqual(peers.cpu_peers([str(self.folder)]), {"openblas": file})

    def test_pytests_outcomes_are_read_up_to_where_it_was_killed(self):
        log = "../a/t.py::one[x y] PASSED [ 1%]\nt.py::two FAILED [ 2%]\nt.py::three "
        outcomes = {"t.py::one[x y]": "PASSED", "t.py::two": "FAILED"}
        self.assertEqual(pytests.outcomes_in(log), outcomes)

    def test_a_step_that_raises_leaves_its_time_to_the_others(self):
        def look(deadline):
            saved = json.loads(self.out.read_text())["steps"]
            statuses = [step["status"] for step in saved.values()]
            return {"status": "passed", "left": deadline - time.monotonic(), "saw": statuses}

        steps = [("broken", lambda _: 1 / 0, 4), ("next", look, 1), ("last", look, 3)]
        report = {}
        end = time.monotonic() + 4e6
        self.assertFalse(schedule.follow([schedule.Step(*s) for s in steps], report, self.out, end))
        broken, following, last = report["steps"].values()
        self.assertIn("ZeroDivisionError", broken["log"])
        self.assertEqual(following["saw"], ["failed", "unfinished", "unfinished"])
        self.assertEqual([round(step["left"], -4) for step in (following, last)], [1e6, 4e6])


if __name__ == "__main__":
    unittest.main(buffer=True)
