"""The usual rig, with the stand-ins for NVIDIA's runtime libraries on the loader's path."""

import json
import re
import textwrap

from rig import BUILD, REPO, Rig

RUNTIME = BUILD / "torch" / "lib"


def reports(output):
    """What a job's processes passed to models.report, in order."""
    return [json.loads(line) for line in re.findall(r"^report (.*)$", output, re.MULTILINE)]


def outcomes(job):
    return [attempt["outcome"] for attempt in job["history"]]


class TorchRig(Rig):
    """`python` in a job is the one that runs the tests, which has PyTorch."""

    def __init__(self, folder, simulate="4x24G"):
        super().__init__(folder, simulate)
        self.env |= {
            "LD_LIBRARY_PATH": str(RUNTIME),
            "PYTHONPATH": f"{REPO}/python:{REPO}/tests/torch",
            "OMP_NUM_THREADS": "1",
        }

    def script(self, source, name="script.py"):
        """Write a script, and return the command that runs it."""
        (self.cwd / name).write_text(textwrap.dedent(source))
        return "python", name
