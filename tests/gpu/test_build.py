"""What nvcc is made to do. usage: test_build.py CMAKE BUILD_DIR"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

CMAKE, BUILD = sys.argv[1], Path(sys.argv[2])


class Build(unittest.TestCase):
    def test_the_driver_gets_no_option_with_the_ptx_but_that_of_the_bits(self):
        for name in "libridgeblas_cuda.so", "libridgeblas_probes.so":
            stored = re.findall(rb"[ -~]*--fmad [ -~]*", (BUILD / "lib" / name).read_bytes())
            self.assertEqual({options.strip() for options in stored}, {b"--fmad false"})

    def test_local_memory_fails_the_build(self):
        command = [CMAKE, "--build", BUILD, "--target", "spilling_kernel"]
        built = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertNotEqual(built.returncode, 0)
        self.assertRegex(built.stdout + built.stderr, r"spilling\w* uses local memory")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
