"""Shares a run's time among its steps, and keeps their results."""

import json
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .kit import Json


class Step(NamedTuple):
    name: str
    act: Callable[[float], Json]  # Given a deadline, it returns its results, with a `status`.
    weight: float


def follow(steps: list[Step], report: Json, out: Path, end: float) -> bool:
    """Each step gets its weight's share of the time that is left, so a hang in one costs the others
    nothing, and what one leaves over goes to the rest. Returns whether all is well."""
    results = report["steps"] = {step.name: {"status": "unfinished"} for step in steps}
    out.write_text(json.dumps(report, indent=1))
    for place, step in enumerate(steps):
        began = time.monotonic()
        share = step.weight / sum(later.weight for later in steps[place:])
        try:
            result = step.act(began + share * (end - began))
        except Exception:  # The machine may be hard to get again, so the other steps go on.
            result = {"status": "failed", "log": traceback.format_exc()}
        results[step.name] = result = result | {"seconds": round(time.monotonic() - began, 1)}
        out.write_text(json.dumps(report, indent=1))
        print(f"{step.name}: {result['status']} in {result['seconds']} s", flush=True)
    return all(result["status"] in ("passed", "skipped") for result in results.values())
