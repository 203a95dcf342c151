"""The local tests of sweeps, unchanged, with --dask added to each submission.

Two machines of two GPUs each stand in for the four GPUs at home. They share the head's files.
"""

import contextlib
import importlib
import json
import subprocess

import pytest
from dask_rig import MARKS
from lab import IDLE_QUIETLY
from rig import BERTH, REPO, Rig, until

pytestmark = MARKS

MODULES = (
    *("sweep_course", "halted_wait", "sweep_grammar"),
    *("snapshot", "metrics", "results", "ranking"),
    *("search", "pipelines"),
)

LOCAL_ONLY = {
    "test_first_trials_that_fail_together_halt_the_sweep_once": (
        "it reads the journals of the daemon's own keepers, and needs trials to start in order"
    ),
    "test_values_are_drawn_only_when_a_trial_is_about_to_start": "each machine has one in waiting",
    "test_an_auto_search_draws_one_setting_ahead": "each machine has one in waiting",
    "test_a_trial_that_is_lost_or_cancelled_teaches_nothing": "a lost trial runs again elsewhere",
    "test_a_follower_does_not_wait_behind_the_rest_of_its_sweep": "it needs a single GPU",
    "test_a_large_finished_sweep_is_taken_up_in_slices": "it is slow, and only the head has a part",
    "test_a_search_that_would_start_all_at_once_is_warned_of": "the head knows no machine's room",
    "test_the_logs_of_real_programs_are_read": "it submits no job",
    "test_a_saved_log_is_read_without_a_daemon": "it submits no job",
    "test_bad_use_is_explained": "it submits no job",
}

PACKAGE = f"{REPO}/python"
LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")


class Head(Rig):
    """A rig that sends whatever it submits to a cluster."""

    def __init__(self, folder, address):
        super().__init__(folder)
        self.address = address
        self.env["PYTHONPATH"] = PACKAGE

    def start(self, *argv, env=None, **options):
        if argv[:2] in ((BERTH, "sweep"), (BERTH, "submit")):
            argv = (*argv[:2], "--dask", self.address, *argv[2:])
        if env and "PYTHONPATH" in env:
            env = env | {"PYTHONPATH": f"{env['PYTHONPATH']}:{PACKAGE}"}
        return super().start(*argv, env=env, **options)

    def close(self):
        self.kill_everything()  # A relay that saw its daemon die would start another.
        super().close()


class Cluster(contextlib.ExitStack):
    """A scheduler on loopback, and machines that each have a state folder and a worker."""

    def __init__(self, folders):
        super().__init__()
        self.folders, self.machines = folders, []

    def _new_rig(self, simulate):
        rig = Rig(self.folders.mktemp("host"), simulate)
        self.callback(rig.close)
        rig.env |= IDLE_QUIETLY | {"PYTHONPATH": PACKAGE, "TMPDIR": str(rig.folder)}
        return rig

    def start(self, *simulated):
        host = self._new_rig(None)
        file = host.cwd / "scheduler.json"
        common = ("--scheduler-file", file, *LOOPBACK)
        scheduler = ("dask", "scheduler", "--port", 0, "--no-dashboard", *common)
        host.start(*scheduler, stderr=subprocess.DEVNULL)
        self.machines = [self._new_rig(simulate) for simulate in simulated]
        for machine in self.machines:
            with open(machine.cwd / "said", "w") as said:
                machine.start(BERTH, "worker", "--sweeps", *common, stderr=said)
        for machine in self.machines:
            assert "offers this machine" in machine.read("said")
        self.address = json.loads(file.read_text())["address"]

    def clear(self):
        """End and forget the jobs that a head has left behind."""
        for machine in self.machines:
            machine("cancel", "--all")
            if jobs := machine.jobs():
                machine("rm", *(job["id"] for job in jobs))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory) as cluster:
        cluster.start("2x24G", "2x24G")
        yield cluster


@pytest.fixture
def berth(cluster, tmp_path):
    with contextlib.ExitStack() as stack:
        stack.callback(cluster.clear)
        yield stack.enter_context(contextlib.closing(Head(tmp_path, cluster.address)))


def find_tests(module):
    tests = vars(importlib.import_module(f"test_{module}"))
    return {name: test for name, test in tests.items() if name.startswith("test_")}


def class_of(module):
    """Collected here, the module's tests get the `berth` above."""
    tests = {name: it for name, it in find_tests(module).items() if name not in LOCAL_ONLY}
    return type(module, (), {name: staticmethod(test) for name, test in tests.items()})


globals().update({f"Test_{module}": class_of(module) for module in MODULES})


def test_each_exception_names_a_test():
    assert LOCAL_ONLY.keys() <= {name for module in MODULES for name in find_tests(module)}


def test_the_jobs_run_on_both_machines_and_none_at_the_head(berth, cluster):
    script = ("--", "sh", "-c", "echo $HOME >home-$BERTH_JOB_ID; exec puppet await=gate")
    berth.sweep("n=1,2,3", *script)
    berth.submit(*script)
    until(lambda: berth.states() == ["running"] * 4)
    homes = sorted(berth.read(f"home-{job['id']}") for job in berth.jobs())
    assert homes == sorted(2 * [str(machine.folder) for machine in cluster.machines])


@pytest.mark.parametrize("options", [[], ["--snapshot"]])
def test_only_the_projects_part_of_pythonpath_goes_with_a_job(berth, options):
    for folder in ("src", "lib", "../installed"):
        (berth.cwd / folder).mkdir()
        (berth.cwd / folder / "module.py").touch()
    env = {"PYTHONPATH": f"src:{berth.folder}/installed:{berth.cwd}/lib:."}
    job = berth.submit("--wait", *options, "--", "sh", "-c", "echo $PWD $PYTHONPATH", env=env)
    folder, path = berth.log(job).split()
    assert path.split(":") == [f"{folder}/src", f"{folder}/lib", folder, PACKAGE]


def test_each_shard_of_a_file_runs_its_own_lines(berth):
    (berth.cwd / "lines").write_text("".join(f"echo {n} >> ran\n" for n in range(5)))
    for shard in "1/2", "2/2":
        berth.submit("--wait", "--from", "lines", "--shard", shard)
    assert sorted(map(int, berth.read("ran").split())) == list(range(5))


def test_free_gpus_all_go_to_the_sweep_with_the_higher_priority(berth, cluster):
    def waiting_batches():
        jobs = [job for machine in cluster.machines for job in machine.jobs()]
        return [job["name"].split(":")[-1][0] for job in jobs if job["state"] == "queued"]

    trials = ("n=range:1:7", "--", "sh", "-c", "exec puppet await=gate-${BERTH_JOB_ID%.*}")
    berth.sweep(*trials)
    until(lambda: berth.states().count("running") == 4 and waiting_batches() == ["1", "1"])
    berth.sweep("--priority", 1, *trials)
    until(lambda: waiting_batches() == ["2", "2"])
    until(lambda: "behind job 2." in berth.why("1.7"))
    berth.open("gate-1")
    until(lambda: berth.states(2).count("running") == 4)
    assert sorted(berth.states(1)) == ["done"] * 4 + ["queued"] * 3
    berth.open("gate-2")
    berth("wait", 1, 2)
