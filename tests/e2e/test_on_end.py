"""--on-end: the command that runs when a job or batch has ended."""

from pathlib import Path

import pytest
from rig import alive, until

NOTE = 'printf "%s|%s|%s\\n" "$BERTH_JOB_ID" "$BERTH_STATE" "$BERTH_SUMMARY" >>notes'


def notes(berth, count=1):
    path = berth.cwd / "notes"
    until(lambda: path.exists() and path.read_text().count("\n") >= count, "the hook")
    return [line.split("|", 2) for line in path.read_text().splitlines()]


def barrier(berth):
    """Return once any hook that is due has had its turn."""
    (berth.cwd / "barrier").unlink(missing_ok=True)
    berth.submit("--gpus", "0", "--cpus", "0", "--on-end", "echo >barrier", "--", "true")
    berth.read("barrier")


@pytest.mark.parametrize(
    ("command", "state", "summary"),
    [("true", "done", "job 1: done after "), ("exit 3", "failed", "job 1: failed (exit 3) after ")],
)
def test_a_job_reports_its_end_once_after_its_last_retry(berth, command, state, summary):
    berth.submit("--retries", "2", "--on-end", NOTE, "--", "sh", "-c", command)
    notes(berth)
    barrier(berth)
    ((job, told, line),) = notes(berth)
    assert (job, told) == ("1", state) and line.startswith(summary)


def test_a_sweep_reports_once_and_again_after_a_retry(berth):
    script = "echo loss={n}; [ {n} != 2 ] || [ -e mended ]"
    sweep = berth.sweep(
        "--on-end", NOTE, "--rank-by", "loss:min", "n=1,2,3", "--", "sh", "-c", script
    )
    ((job, state, line),) = notes(berth)
    assert (job, state) == (sweep, "failed")
    assert line.endswith(" with 2 done, 1 failed; the best loss is 1, from 1.1")
    berth.open("mended")
    berth("retry", sweep, "--failed")
    assert notes(berth, 2)[1][1] == "done"


def test_a_halted_sweep_reports_and_its_cancellation_does_not_report_again(berth):
    sweep = berth.sweep("--on-end", NOTE, "--max-parallel", "1", "n=range:1:9", "--", "false")
    ((_, state, line),) = notes(berth)
    assert state == "failed" and "halted after" in line and line.endswith("5 held, 4 failed")
    berth("edit", sweep, "--unset", "on-end")
    berth("edit", sweep, "--on-end", NOTE)
    berth("cancel", sweep)
    barrier(berth)
    assert len(notes(berth)) == 1


def test_work_that_never_ran_reports_unless_it_was_removed(berth):
    held = berth.submit("--hold", "--on-end", NOTE, "--", "true")
    berth.submit("--after", held, "--on-end", NOTE, "--", "true")
    berth("rm", berth.submit("--hold", "--on-end", NOTE, "--", "true"))
    berth("cancel", held)
    notes(berth, 2)
    barrier(berth)
    assert sorted(notes(berth)) == [
        ["1", "cancelled", "job 1: cancelled"],
        ["2", "failed", "job 2: failed (dependency)"],
    ]


def test_a_name_stays_text_and_on_one_line(berth):
    berth.submit("--name", "$(touch x)\n`touch x`;\x1b[2J'\"", "--on-end", NOTE, "--", "true")
    assert notes(berth)[0][2].startswith("job 1 ($(touch x)\\n`touch x`;\\x1b[2J'\"): done")
    assert not (berth.cwd / "x").exists()


def test_a_failing_hook_has_a_log_and_leaves_the_outcome_alone(berth):
    job = berth.submit("--on-end", "echo sending; exit 7", "--", "echo", "work")
    assert "has not ended" not in berth("wait", job).stderr
    until(lambda: "exit code" in berth.log(job, "--on-end"))
    assert (
        berth.log(job, "--on-end")
        == "sending\nberth: the command of --on-end failed with exit code 7\n"
    )
    view = berth.show(job)
    assert view["state"] == "done" and berth.log(job) == "work\n"
    berth("rm", job)
    assert not Path(view["on_end_log"]).exists()


def test_the_time_limit_ends_the_hooks_whole_tree_and_the_queue_does_not_wait_for_it(berth):
    berth.simulate("1x24G")
    hook = "setsid sleep 1000 & echo $! >child; wait"
    job = berth.submit("--on-end", hook, "--on-end-timeout", "1s", "--", "true")
    berth("wait", berth.submit("--", "true"))
    child = int(berth.read("child"))
    until(lambda: not alive(child))
    until(lambda: "raise --on-end-timeout" in berth.log(job, "--on-end"))


def test_a_hook_runs_once_although_the_daemon_dies_before_and_during_it(berth):
    job, _ = berth.start_job("--on-end", f"{NOTE}; puppet await=go; echo >finished")
    berth.kill_daemon()
    berth.open()
    notes(berth)
    berth.kill_daemon()
    berth("wait", job)
    berth.open("go")
    berth.read("finished")
    barrier(berth)
    assert len(notes(berth)) == 1


def test_a_hook_whose_log_cannot_be_made_waits_for_that_even_across_a_restart(berth):
    job, _ = berth.start_job("--on-end", NOTE)
    folder = Path(berth.show(job)["log"]).parent
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.touch()
    berth.open()
    berth("wait", job)
    berth("daemon", "stop")
    until(lambda: not berth.processes())
    assert not (berth.cwd / "notes").exists()
    folder.unlink()
    berth("daemon", "start")
    assert notes(berth)[0][1] == "done"


def test_a_hook_that_is_added_later_has_the_editors_folder_and_variables(berth):
    job, _ = berth.start_job()
    (berth.cwd / "other").mkdir()
    berth("edit", job, "--on-end", "echo $WORD >said", env={"WORD": "hi"}, cwd=berth.cwd / "other")
    berth.open()
    assert berth.read("other/said") == "hi"


def test_a_hook_can_use_berth_and_follows_a_run_in_the_terminal(berth):
    berth("run", "--on-end", "berth why $BERTH_JOB_ID >said", "--", "true")
    assert berth.read("said") == "job 1 is done"
