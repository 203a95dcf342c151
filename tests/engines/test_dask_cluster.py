import pytest
from dask_rig import MARKS, dask_host, run_scenario

pytestmark = MARKS


@pytest.mark.parametrize(
    ("scenario", "machine"),
    [
        ("a_worker_for_each_gpu", "4x24G"),
        ("part_of_a_node", "1x24G,1x40G,hidden=0,cpus=1:1000-1003"),
        ("capped_workers_share_a_card", "2x24G"),
        ("leftovers_are_reclaimed", "1x24G"),
        ("results_on_the_gpu_are_handed_over", "1x24G"),
        ("every_task_leaks", "2x24G"),
        ("a_worker_waits_for_the_queue", "2x24G"),
        ("a_worker_class", "2x24G"),
        ("rmm_is_set_up", "1x24G"),
        ("bad_arguments_are_named", "2x24G"),
        ("a_worker_that_cannot_start_is_an_error", "1x24G"),
    ],
)
def test_scenario(berth, scenario, machine):
    run_scenario(dask_host(berth, machine), "dask_scenarios", scenario)
