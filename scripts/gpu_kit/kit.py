"""The folder that `pack` makes, and how its programs are run."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

Json = dict[str, Any]
Command = Sequence[str | Path]


class Finished(NamedTuple):
    status: int | None  # None if time ran out.
    output: str
    errors: str


def fail(message: str) -> NoReturn:
    print(f"scripts/gpu: {message}", file=sys.stderr)
    sys.exit(2)


def execute(command: Command, settings: Mapping[str, str], deadline: float) -> Finished:
    """Keeps what was printed even if time runs out, and leaves no child on the GPU."""
    if time.monotonic() >= deadline:
        return Finished(None, "", "")
    with subprocess.Popen(
        command,
        env={**os.environ, **settings},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output, errors = process.communicate(timeout=deadline - time.monotonic())
            return Finished(process.returncode, output, errors)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            return Finished(None, *process.communicate())


def verdict(has_failed: bool, is_finished: bool) -> str:
    return "failed" if has_failed else "passed" if is_finished else "unfinished"


class Kit:
    def __init__(self, folder: Path, is_emulated: bool) -> None:
        if not (folder / "kit.json").exists():
            fail(f"{folder} is not a folder that `scripts/gpu pack` has made")
        self.folder = folder
        self.bin = folder / "bin"
        self.packed: Json = json.loads((folder / "kit.json").read_text())
        self.is_emulated = is_emulated
        paths = [str(folder / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        self.settings = {
            "LD_LIBRARY_PATH": ":".join(paths),
            "RIDGEBLAS_TEST_DEVICE": "emulated" if is_emulated else "cuda",
            "RIDGEBLAS_TEST_SEED": "1",
        }

    def thinned(self, thin: int) -> dict[str, str]:
        return self.settings | {"RIDGEBLAS_TEST_THIN": str(200 if self.is_emulated else thin)}
