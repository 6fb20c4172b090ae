"""The steps that run the compiled tests."""

import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .kit import Command, Json, Kit, execute, verdict

SHARDS = 4  # Tests wait for the host more than for the GPU.

BITS = "GpuRoutine.GivesTheSameBits*"
SANITIZERS = ("memcheck", "racecheck", "synccheck", "initcheck")
# A filter, and RIDGEBLAS_TEST_THIN.
SAMPLES = {"blas": ("Gpu*.GivesTheSameBits*", 1), "batches": ("Batch*:HalfVectors.*", 50)}


def digests(program: Path, settings: Mapping[str, str], deadline: float) -> dict[str, str]:
    """Of each routine's results on seeded random data."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "bits.json")
        command: Command = [program, f"--gtest_filter={BITS}", f"--gtest_output=json:{file}"]
        execute(command, {**settings, "RIDGEBLAS_TEST_THIN": "1"}, deadline)
        suites = json.loads(file.read_text())["testsuites"] if file.exists() else []
    tests = [test for suite in suites for test in suite["testsuite"]]
    return {test["value_param"]: test["digest"] for test in tests if "digest" in test}


def run_shard(kit: Kit, program: Path, names: list[str], thin: int, deadline: float) -> Json:
    """A GPU refuses all work after a fault, so the tests after a failure get a new process."""
    outcomes: Json = dict.fromkeys(names, "unfinished")
    while names and time.monotonic() < deadline:
        options = ["--gtest_fail_fast", "--gtest_color=no", "--gtest_filter=" + ":".join(names)]
        ended = execute([program, *options], kit.thinned(thin), deadline)
        _, *logs = ended.output.split("[ RUN      ] ")
        if not logs and ended.status is not None:
            return outcomes | {names[0]: {"failure": ended.output + ended.errors}}
        for log in logs:
            name = log.split()[0]
            names.remove(name)
            if f"[       OK ] {name}" in log or f"[  SKIPPED ] {name}" in log:
                outcomes[name] = "passed" if "[       OK ]" in log else "skipped"
                continue
            if ended.status is not None or "Failure" in log:
                outcomes[name] = {"failure": log.split("[  FAILED")[0][:4000] + ended.errors}
            else:
                outcomes[name] = "interrupted"
            break
        else:
            if ended.status:  # As when CUDA's shutdown crashes.
                outcomes[name] = {"failure": f"exit status {ended.status}\n{ended.errors}"}
    return outcomes


def tests(kit: Kit, deadline: float, thin: int) -> Json:
    shards = []
    for suite in kit.packed["suites"].values():
        program = kit.bin / suite["program"]
        listing: Command = [program, "--gtest_list_tests", suite["filter"]]
        listed = execute(listing, kit.thinned(thin), time.monotonic() + 10)
        names = [
            group + test
            for group, lines in re.findall(r"^(\S+\.)(?: .*)?\n((?:  .*\n)+)", listed.output, re.M)
            for test in re.findall(r"^  (\S+)", lines, re.M)
        ]
        if not names:
            return {"status": "failed", "log": listed.output + listed.errors}
        shards += [(program, names[first::SHARDS]) for first in range(SHARDS)]
    with ThreadPoolExecutor(SHARDS) as pool:
        parts = pool.map(lambda shard: run_shard(kit, shard[0], shard[1], thin, deadline), shards)
        outcomes = {name: outcome for part in parts for name, outcome in part.items()}
    failures = {name: it["failure"] for name, it in outcomes.items() if isinstance(it, dict)}
    having = {
        state: [name for name, outcome in outcomes.items() if outcome == state]
        for state in ("passed", "skipped", "interrupted", "unfinished")
    }
    return {
        "status": verdict(bool(failures), not having["interrupted"] + having["unfinished"]),
        "passed": len(having["passed"]),
        "skipped": having["skipped"],
        "interrupted": having["interrupted"],
        "not_started": len(having["unfinished"]),
        "failures": failures,
    }


def bits(kit: Kit, deadline: float) -> Json:
    found = digests(kit.bin / "ridgeblas_tests", kit.settings, deadline)
    differing = [name for name, bits in found.items() if bits != kit.packed["bits"][name]]
    status = verdict(bool(differing), len(found) == len(kit.packed["bits"]))
    return {"status": status, "compared": len(found), "unlike_the_emulator": differing}


def sanitizers(kit: Kit, deadline: float) -> Json:
    tool = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    if tool is None or kit.is_emulated:
        return {"status": "skipped", "log": "needs a GPU, and compute-sanitizer on the PATH"}

    def check(kind: str, tests: str, thin: int) -> Json:
        command: Command = [tool, f"--tool={kind}", "--error-exitcode=9", "--print-limit=10"]
        command = [*command, kit.bin / "ridgeblas_tests", f"--gtest_filter={tests}"]
        ended = execute(command, kit.thinned(thin), deadline)
        lines = (ended.output + ended.errors).splitlines()
        log = [line for line in lines if not re.match(r"\[( RUN| +OK|-+|=+)|$", line)]
        has_failed = bool(ended.status) or any(re.match(r"=+ +at ", line) for line in log)
        return {
            "status": verdict(has_failed, ended.status == 0),
            "passed": ended.output.count("[       OK ]"),
            "log": log[:200],
        }

    with ThreadPoolExecutor(len(SANITIZERS) * len(SAMPLES)) as pool:
        jobs = {
            f"{kind}.{name}": pool.submit(check, kind, *sample)
            for kind in SANITIZERS
            for name, sample in SAMPLES.items()
        }
    runs = {name: job.result() for name, job in jobs.items()}
    statuses = {run["status"] for run in runs.values()}
    return {"status": verdict("failed" in statuses, "unfinished" not in statuses), "runs": runs}
