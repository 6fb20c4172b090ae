"""Runs tests that are written in Python, with this machine's own pytest."""

import importlib.util
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from .kit import Json, Kit, execute, verdict


def is_installed(name: str) -> bool:
    return importlib.util.find_spec(name) is not None


def outcomes_in(log: str) -> dict[str, str]:
    """From what `pytest --verbose` prints, which survives its being killed."""
    return dict(re.findall(r"^\S*?(\w+\.py::.+?) (PASSED|FAILED|ERROR|SKIPPED)\b", log, re.M))


def run(files: list[Path], settings: Mapping[str, str], deadline: float) -> Json:
    pytest = [
        sys.executable,
        "-uB",
        "-m",
        "pytest",
        "--verbose",
        "--tb=short",
        "-pno:cacheprovider",
    ]
    ended = execute([*pytest, *files], settings, deadline)
    outcomes = outcomes_in(ended.output)
    failures = [name for name, outcome in outcomes.items() if outcome in ("FAILED", "ERROR")]
    return {
        "status": verdict(bool(failures or ended.status), ended.status == 0),
        "passed": list(outcomes.values()).count("PASSED"),
        "skipped": [name for name, outcome in outcomes.items() if outcome == "SKIPPED"],
        "failures": failures,
        "log": "" if ended.status == 0 else (ended.output + ended.errors)[-50_000:],
    }


def aclblas(kit: Kit, deadline: float) -> Json:
    """The results and statuses of that front's functions."""
    tests, reference = kit.folder / "source/tests/aclblas", kit.folder / "reference"
    if not tests.exists() or not is_installed("scipy"):
        return {"status": "skipped", "log": "needs a build with aclblas, and SciPy"}
    settings = kit.settings | {
        "BUILD_DIR": str(Path(kit.packed["twin"]).parents[2] if kit.is_emulated else kit.folder),
        "SYSTEM_LIB_DIR": str(reference),
        "LD_LIBRARY_PATH": f"{kit.settings['LD_LIBRARY_PATH']}:{reference / 'blas'}",
    }
    return run([tests / "test_blas.py", tests / "test_lt.py"], settings, deadline)
