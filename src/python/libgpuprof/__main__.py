"""The command: `python -m libgpuprof`, and the script `gpuprof`."""

import os
import signal
import sys

from ._traces import COMMAND


def main() -> None:
    # Python ignores these, and the profiled program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(COMMAND, ["gpuprof", *sys.argv[1:]])


if __name__ == "__main__":
    main()
