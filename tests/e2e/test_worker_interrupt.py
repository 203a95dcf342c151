"""Ctrl-C while `berth worker` is still importing Dask."""

import signal

from rig import BERTH, PATIENCE, REPO


def test_an_early_interrupt_prints_no_traceback(berth):
    for module in "dask", "distributed":
        (berth.folder / f"{module}.py").write_text(
            "import time; print(flush=True); time.sleep(600)"
        )
    env = {"PYTHONPATH": f"{berth.folder}:{REPO}/python"}
    worker = berth.start(BERTH, "worker", "--sweeps", "tcp://127.0.0.1:9", env=env)
    assert worker.stdout.readline(), worker.stderr.read()
    worker.send_signal(signal.SIGINT)
    assert (worker.communicate(timeout=PATIENCE)[1], worker.returncode) == ("", -signal.SIGINT)
