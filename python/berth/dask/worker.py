"""Runs `berth worker` as a module, for dask-jobqueue's `worker_command="berth.dask.worker"`."""

import os
import sys

from .. import _native

if __name__ == "__main__":
    program = str(_native.prefix() / "bin/berth")
    environment = {**os.environ, "BERTH_PYTHON": sys.executable}
    os.execve(program, [program, "worker", *sys.argv[1:]], environment)
