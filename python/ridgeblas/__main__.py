"""The `ridgeblas` command, which is a program inside the package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these two, and a program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin/ridgeblas", ["ridgeblas", *sys.argv[1:]])


if __name__ == "__main__":
    main()
