"""When a worker is replaced, and what its cluster sees meanwhile."""

import contextlib
import importlib.util
import sys

import pytest
from dask_rig import MARKS, dask_host, run_scenario
from rig import REPO
from slurm import Slurm

pytestmark = MARKS

JOBQUEUE = """\
import importlib.util, sys
import dask, tasks
from dask_jobqueue import SLURMCluster
from distributed import Client

assert not importlib.util.find_spec("berth"), "the scheduler must do without berth"
dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"})
with SLURMCluster(
    cores=1,
    memory="2GB",
    job_extra_directives=["--gres=gpu:1"],
    job_script_prologue=[f"export PYTHONPATH=$PYTHONPATH:{sys.argv[1]}"],
    worker_command="berth.dask.worker",
    scheduler_options={"host": "127.0.0.1", "dashboard_address": None},
) as cluster, Client(cluster) as client:
    cluster.scale(jobs=1)
    pids = {client.submit(tasks.leak, 15 << 30, pure=False).result() for _ in range(2)}
    print(len(pids), len(cluster.workers))
"""


@pytest.mark.parametrize(
    ("scenario", "machine"),
    [
        ("a_leak_during_a_transfer", "2x24G"),
        ("arriving_data_is_no_leak", "2x24G"),
        ("a_leak_beside_a_cpu_task", "1x24G"),
        ("a_fetched_result_hides_no_leak", "2x24G"),
        ("memory_in_use_is_no_leak", "1x24G"),
        ("a_task_that_waits_for_leaky_tasks", "1x24G"),
        ("a_successor_repeats_plugins_only", "1x24G"),
        ("client_run_delays_no_replacement", "1x24G"),
        ("a_leak_hidden_by_a_result_is_found_when_it_goes", "1x24G"),
    ],
)
def test_finding_leaks(berth, scenario, machine):
    run_scenario(dask_host(berth, machine), "dask_leak_scenarios", scenario)


@pytest.mark.parametrize(
    ("scenario", "machine"),
    [
        ("replacements_outlast_dasks_timeouts", "1x24G"),
        ("any_cluster_keeps_the_worker_until_it_is_lost", "1x24G"),
        ("a_successor_ends_with_the_scheduler", "1x24G"),
        ("pinned_tasks_follow_their_worker", "2x24G"),
        ("the_holder_keeps_to_the_workers_limits", "1x24G"),
        ("no_holder_takes_an_absent_workers_port", "2x24G"),
    ],
)
def test_replacing(berth, scenario, machine):
    run_scenario(dask_host(berth, machine), "dask_replacement_scenarios", scenario)


def test_a_scheduler_may_refuse_the_plugin(berth):
    host = dask_host(berth, "1x24G")
    log = run_scenario(host, "dask_replacement_scenarios", "a_scheduler_may_refuse_the_plugin")
    assert "take register_scheduler_plugin out of blocked_handlers" in log


def test_a_replacement_keeps_the_slurm_job(berth):
    if not importlib.util.find_spec("dask_jobqueue"):
        pytest.skip("dask-jobqueue is missing; pip install -r tests/engines/requirements-dask.txt")
    env = {"PYTHONPATH": f"{REPO}/tests/python", "TMPDIR": str(berth.folder)}
    with contextlib.closing(Slurm(berth)) as slurm:
        assert slurm(sys.executable, "-c", JOBQUEUE, REPO / "python", env=env).stdout == "2 1\n"


def test_leaky_tasks_among_other_work(berth):
    run_scenario(dask_host(berth), "dask_stress", 3)
