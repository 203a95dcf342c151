"""The usual rig, with the stand-ins for NVIDIA's runtime libraries on the loader's path."""

import json
import re
import textwrap

from rig import BUILD, REPO, Rig, until

RUNTIME = BUILD / "torch" / "lib"

# The values of PYTORCH_CUDA_ALLOC_CONF for its three allocator modes.
MODES = ["backend:native", "expandable_segments:True", "backend:cudaMallocAsync"]


def reports(output):
    """What a job's processes passed to models.report, in order."""
    return [json.loads(line) for line in re.findall(r"^report (.*)$", output, re.MULTILINE)]


def steps(output):
    return [facts["step"] for facts in reports(output) if "step" in facts]


class TorchRig(Rig):
    """`python` in a job is the one that runs the tests, which has PyTorch."""

    def __init__(self, folder, simulate="4x24G"):
        super().__init__(folder, simulate)
        self.env |= {
            "LD_LIBRARY_PATH": str(RUNTIME),
            "PYTHONPATH": f"{REPO}/python:{REPO}/tests/torch",
            "OMP_NUM_THREADS": "1",
            # Or transformers would fetch kernels for the GPU from the network.
            "HF_HUB_OFFLINE": "1",
            "USE_HUB_KERNELS": "0",
        }

    def script(self, source, name="script.py"):
        """Write a script, and return the command that runs it."""
        (self.cwd / name).write_text(textwrap.dedent(source))
        return "python", name

    def start_beside(self, puppet_steps, *command):
        """Start an `auto` puppet, then an `auto` job on its card. Return both ids once that steps.

        They are trials of one sweep, since a job of unknown size would wait for a card of its own.
        """
        either = f'if [ $0 = 1 ]; then exec puppet {puppet_steps}; else exec "$@"; fi'
        options = ["--gpu-mem", "auto", "--grace", "1m"]
        sweep = self.sweep(*options, "n=1,2", "--", "sh", "-c", either, "{n}", *command)
        older, younger = f"{sweep}.1", f"{sweep}.2"
        self.reach(younger, "running")
        until(lambda: steps(self.log(younger)), "a training step")
        return older, younger
