"""The relay and a machine cope with messages that are malformed or stale."""

import sys
from pathlib import Path

from dask_rig import MARKS
from rig import REPO

pytestmark = MARKS


def run_case(berth, name):
    script = Path(__file__).with_name("relay_scenarios.py")
    return berth.run(sys.executable, script, name, env={"PYTHONPATH": f"{REPO}/python"}).stderr


def test_an_order_that_was_refused_does_not_run_when_it_is_repeated(berth):
    run_case(berth, "refused")
    assert len(berth.jobs()) == 1


def test_a_malformed_plan_or_report_stops_neither_the_relay_nor_the_machine(berth):
    daemon = berth.daemon_pid()
    log = run_case(berth, "malformed")
    assert log.count("cannot be read") == 1 and "Traceback" not in log
    assert berth.daemon_pid() == daemon
