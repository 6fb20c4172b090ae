"""The steps that run `ridgeblas bench`."""

import json
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from . import peers
from .kit import Command, Finished, Json, Kit, execute, fail, verdict

CANNOT_RUN = 2


def thread_counts(cores: int) -> list[int]:
    """All and one come first, in case time runs out."""
    between = [1 << power for power in range(1, cores.bit_length())]
    return list(dict.fromkeys([cores, 1, *reversed(between)]))


def has_peer(row: Json) -> bool:
    others = (it for name, it in row["results"].items() if name not in ("ridgeblas", "memcpy"))
    return any(it["seconds"] for it in others)


def summary(row: Json) -> str:
    ours, *_ = (results := row["results"]).values()
    if ours["problem"]:
        return f"{row['case']:44} {ours['problem']}"
    ratios = [
        f"{it['ratio']:.2f}x {name}" if it["ratio"] else f"{name} {it['problem']}"
        for name, it in results.items()
    ]
    rates = f"{ours['gflops']:.0f} GFLOP/s, {ours['gbytes_per_second']:.0f} GB/s"
    return f"{row['case']:44} " + ", ".join([rates, *ratios[1:]])


class Bench:
    """One device, with its peers."""

    def __init__(self, kit: Kit, options: list[str], settings: Mapping[str, str]) -> None:
        self.command: Command = [kit.bin / "ridgeblas", "bench", "--json", *options]
        self.settings = kit.settings | dict(settings)

    def attempt(self, arguments: list[str], deadline: float) -> tuple[Finished, Json | None]:
        """The report holds the cases that were finished, however the process ended."""
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder, "report.json")
            ended = execute([*self.command, f"--save={saved}", *arguments], self.settings, deadline)
            return ended, json.loads(saved.read_text()) if saved.exists() else None

    def time(self, deadline: float, cases: list[str]) -> Json:
        """A GPU refuses all work after a fault, so the cases after a failure get a new process."""
        report: Json = {"peers": []}
        rows: list[Json] = []
        failures: dict[str, str] = {}
        errors = ""
        while cases:
            ended, saved = self.attempt(cases, deadline)
            errors += ended.errors
            report |= saved or {}
            for row in saved["cases"] if saved else []:
                rows.append(row)
                case, *cases = cases
                if problem := row["results"]["ridgeblas"]["problem"]:
                    failures[case] = problem
                    break
            else:
                if ended.status:
                    failures[cases[0] if cases else "at exit"] = f"exit status {ended.status}"
                if not ended.status or ended.status == CANNOT_RUN:
                    break
                cases = cases[1:]
        if rows and not any(map(has_peer, rows)):
            failures["peers"] = "no other library was timed, so there is no ratio"

        for peer in report["peers"]:
            state = f"left out: {peer['problem']}" if peer["problem"] else peer["description"]
            print(f"  {peer['name']}: {state or peer['path']}")
        for row in rows:
            print(" ", summary(row))
        # These two would be of the last process alone.
        report = {key: it for key, it in report.items() if key not in ("geomean", "worst")}
        return {
            "status": verdict(bool(failures), not cases),
            "failures": failures,
            "unfinished": cases,
            "errors": errors,
            "report": report | {"cases": rows},
        }


def on_gpu(kit: Kit, deadline: float) -> tuple[Bench, str]:
    """With the first cuBLAS that works, if any does; and the GPU's name."""
    options = ["--device=cuda"]
    settings = {}
    # With no --peer, the command looks where the loader does.
    choices = [[], *([f"--peer={file}"] for file in peers.cublas_files(sys.path))]
    if kit.is_emulated:
        options += ["--rounds=1", "--turn=10", "--no-search"]
        settings = {"LD_PRELOAD": kit.packed["twin"]}
        choices = [[f"--peer={kit.packed['mock_cublas']}"]]

    def probe(more: list[str]) -> tuple[Finished, Json | None]:
        bench = Bench(kit, ["--device=cuda", "--rounds=0", *more], settings)
        return bench.attempt(["sspr 1"], deadline)

    ended, alone = probe(["--no-search"])
    if alone is None:
        fail(ended.errors.strip() or "the GPU does not answer")
    for choice in choices:
        _, found = probe(choice)
        if found and found["cases"] and not found["peers"][0]["problem"]:
            return Bench(kit, options + choice, settings), alone["gpu"]
    return Bench(kit, options, settings), alone["gpu"]


def on_cpu(kit: Kit, threads: int) -> Bench:
    named = [f"--peer={name}={file}" for name, file in peers.cpu_peers(sys.path).items()]
    options = ["--rounds=1", "--turn=10"] if kit.is_emulated else ["--rounds=3"]
    return Bench(kit, [f"--threads={threads}", *options, *named], {})
