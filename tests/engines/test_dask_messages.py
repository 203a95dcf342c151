"""The relay and a machine outlive whatever the other sends."""

import sys
from pathlib import Path

from dask_rig import MARKS
from rig import REPO

pytestmark = MARKS


def test_a_malformed_plan_or_report_stops_neither_the_relay_nor_the_machine(berth):
    daemon = berth.daemon_pid()
    script = Path(__file__).with_name("malformed_messages.py")
    log = berth.run(sys.executable, script, env={"PYTHONPATH": f"{REPO}/python"}).stderr
    assert log.count("cannot be read") == 1 and "Traceback" not in log
    assert berth.daemon_pid() == daemon
