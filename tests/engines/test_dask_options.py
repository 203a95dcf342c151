"""The options of `berth worker`, CUDAWorker and LocalCUDACluster."""

import sys
from pathlib import Path

import pytest
from dask_rig import MARKS, dask_host

pytestmark = MARKS

SCENARIOS = Path(__file__).with_name("dask_option_scenarios.py")


@pytest.mark.parametrize(
    "scenario",
    [
        "options_take_effect",
        "one_worker_at_a_fixed_address",
        "a_forked_worker_has_signals_of_its_own",
        "a_lifetime_ends_or_restarts_the_worker",
        "the_command_of_dask_ssh",
        "the_command_of_dask_jobqueue_with_tls",
        "every_option_of_dask_worker_is_known",
        "refusals_name_the_option",
        "a_worker_takes_a_cluster",
        "a_cluster_sets_up_its_own_process",
    ],
)
def test_scenario(berth, scenario):
    dask_host(berth).run(sys.executable, SCENARIOS, scenario)


def test_a_dry_run_takes_the_switches_that_the_help_leaves_out(berth):
    words = "berth", "worker", "--dry-run", "--json", "--nanny", "--disable-nvlink", "--gpus=0.5"
    assert dask_host(berth).run(*words).stdout == '{"workers":4}\n'
