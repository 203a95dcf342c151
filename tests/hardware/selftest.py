"""python selftest.py FILE: saves the report of `berth doctor --test`, and exits as that does."""

import contextlib
import json
import shutil
import sys
from pathlib import Path

from hardware_rig import Berth

if __name__ == "__main__":
    with contextlib.closing(Berth()) as berth:
        # The doctor tries the frameworks of the Python on the PATH, which should be this one.
        ahead = [Path(shutil.which("berth")).parent, Path(sys.executable).parent]
        berth.env["PATH"] = ":".join([*map(str, ahead), berth.env["PATH"]])
        report = berth("doctor", "--test", "--json", check=False)
        Path(sys.argv[1]).write_text(report)
        print(berth("doctor", check=False), report, sep="\n")
    sys.exit(0 if json.loads(report)["ok"] else 1)
