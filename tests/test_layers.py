"""Includes point downwards only, and never from one back end or front to another."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Each may use itself and those after it.
CPU = [
    f"cpu/{name}"
    for name in "eigen lapack batch level3 mixed level2 level1 runtime simd machine".split()
]
ALLOWED = {
    "job": [],
    **{layer: CPU[i:] for i, layer in enumerate(CPU)},
    "cpu": CPU,
    "device/simt": [],
    "device/ascend": ["device/simt"],
    "device/cuda": ["device/simt"],
    "trace": [],
    "ops": ["cpu", "cpu/machine"],
    "fronts/blas": ["ops"],
    "fronts/lapack": ["fronts/blas", "ops"],
    "fronts/loader": ["fronts/blas"],
    # It also offers a device's memory, streams and events.
    "fronts/aclblas": ["ops", "cpu/machine", "device/simt"],
}


def layer_of(path):
    return max((layer for layer in ALLOWED if path.startswith(layer + "/")), key=len)


def upward_includes(path, text):
    own = layer_of(path)
    for included in re.findall(r'^\s*#\s*include ["<]([^">]+)[">]', text, re.MULTILINE):
        beside = (ROOT / "src" / path).parent / included
        if beside.exists():
            included = beside.resolve().relative_to(ROOT / "src").as_posix()
        if (ROOT / "src" / included).exists():
            if layer_of(included) not in [own, "job", *ALLOWED[own]]:
                yield f"{path} includes {included}"


def sources(folder):
    return [path for path in folder.rglob("*") if path.suffix in (".h", ".c", ".cpp", ".cu")]


class Layers(unittest.TestCase):
    def test_no_include_points_upwards(self):
        files = sources(ROOT / "src")
        self.assertGreater(len(files), 100)
        found = [
            fault
            for file in files
            for fault in upward_includes(
                file.relative_to(ROOT / "src").as_posix(), file.read_text()
            )
        ]
        self.assertEqual(found, [])

    def test_one_that_did_would_be_found(self):
        for path, included in [
            ("job/jobs.h", "ops/meaning.h"),
            ("cpu/level1/run.h", "cpu/level2/run.h"),
            ("cpu/level1/run.h", "../level2/run.h"),
            ("cpu/level3/run.h", "cpu/backend.h"),
            ("device/simt/queue.h", "cpu/runtime/lease.h"),
            ("device/simt/queue.h", "device/cuda/dialect.h"),
        ]:
            self.assertEqual(len(list(upward_includes(path, f'#include "{included}"'))), 1)

    def test_public_headers_include_nothing_private(self):
        for file in sources(ROOT / "include"):
            for included in re.findall(r'#include ["<]([^">]+)[">]', file.read_text()):
                self.assertFalse((ROOT / "src" / included).exists(), file)


if __name__ == "__main__":
    unittest.main()
