"""--start-at. tests/unit/test_moment.c tests the forms of a time."""

from datetime import datetime

import pytest


def start_time(view):
    (text,) = (option[9:] for option in view["options"] if option.startswith("start-at="))
    return datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z")


def test_a_job_starts_by_itself_when_its_time_comes_and_holds_up_no_other(berth):
    berth.simulate("1x24G")
    far = berth.submit("--start-at", "+3h", "--priority", "1", "--", "true")
    soon = berth.submit("--start-at", "+1s", "--", "true")
    berth.kill_daemon()
    view = berth.finish(soon)
    assert view["started"] >= start_time(view).timestamp() >= view["submitted"] + 0.5
    assert "(--start-at), which is in " in berth.why(far)
    berth("edit", far, "--start-at", "now")
    berth("wait", far)


def test_a_time_of_day_is_the_submitters_and_is_fixed_at_submission(berth):
    berth("daemon", "start", env={"TZ": "UTC0"})
    said = berth("submit", "--start-at", "22:00", "--", "true", env={"TZ": "JST-9"})
    view = berth.show("1")
    assert start_time(view).strftime("%H:%M%z") == "22:00+0900"
    assert -1 <= start_time(view).timestamp() - view["submitted"] <= 86400
    assert "nothing starts before" in said.stderr


def test_one_trial_can_be_put_off(berth):
    sweep = berth.sweep("--hold", "n=1,2", "--", "true")
    berth("edit", f"{sweep}.1", "--start-at", "+1d")
    berth("release", sweep)
    berth("wait", f"{sweep}.2")
    assert "waits until" in berth.why(sweep)


def test_a_date_in_the_past_runs_at_once_with_a_warning(berth):
    assert (
        "has passed" in berth("submit", "--wait", "--start-at", "2020-01-01", "--", "true").stderr
    )


@pytest.mark.parametrize(
    ("text", "cure"), [("3h", "write +3h"), ("+3", "needs a unit"), ("10pm", "such as 22:00")]
)
def test_a_time_that_could_be_misread_is_refused(berth, text, cure):
    assert cure in berth("submit", "--start-at", text, "--", "true", code=2).stderr
