"""scripts/ascend, with the self-test on the model and stand-ins for CANN's tools."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/ascend"
SELFTEST = sys.argv.pop()


class Script(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.home = Path(folder.name)
        self.report = self.home / "ascend-report.txt"
        (self.home / "bin").mkdir()
        self.tool("bisheng", "echo a stand-in")

    def tool(self, name, text):
        path = self.home / "bin" / name
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def run_script(self, *arguments, cann=True):
        settings = {
            "ASCEND_HOME_PATH": str(self.home) if cann else "",
            "PATH": f"{self.home}/bin:{os.environ['PATH']}",
            "RIDGEBLAS_TEST_THIN": "8",
        }
        options = {"cwd": self.home, "capture_output": True, "text": True}
        return subprocess.run([SCRIPT, *arguments], env=os.environ | settings, **options)

    def test_stops_without_cann(self):
        done = self.run_script(cann=False)
        self.assertEqual((done.returncode, self.report.exists()), (2, False))
        self.assertIn("CANN was not found", done.stderr)

    def test_reports_the_first_error_of_a_build_that_fails(self):
        self.tool("bisheng", 'case "$*" in *ftz*) exit 1;; esac')
        self.tool("cmake", 'echo "$*"; seq 100; exit 1')
        self.assertEqual(self.run_script().returncode, 1)
        report = self.report.read_text()
        self.assertIn("bisheng takes --cce-ftz=false: NO", report)
        self.assertIn("-DRIDGEBLAS_SIMT_FLAGS=-ffp-contract=off;--cce-prec-div=true;", report)
        self.assertTrue(report.endswith("RESULT: the build failed\n"), report)

    def test_passes_on_the_model_through_a_simulators_log(self):
        self.tool("cannsim", 'mkdir cannsim_1; "$2" >cannsim_1/cannsim.log; exit 0')
        done = self.run_script("--simulator", "--program", SELFTEST)
        report = self.report.read_text()
        self.assertEqual(done.returncode, 0, report)
        self.assertIn("note: 1 + 1 + 2^24 is 0x1.000002p+24", report)
        self.assertIn("srcDValue is 65544", report)
        self.assertIn("ask.rows-of-50: no,", report)
        self.assertTrue(report.endswith("RESULT: 24 passed, 0 failed\n"), report)

    def test_a_step_with_no_verdict_fails(self):
        program = self.tool("silent", "echo step: sweep.symm")
        self.assertEqual(self.run_script("--program", program).returncode, 1)
        self.assertIn("sweep.symm: FAILED", self.report.read_text())


if __name__ == "__main__":
    unittest.main()
