"""From what trials print to a ranked table."""

import csv
import io
import re
from pathlib import Path

from rig import GIB, MIB, until


def sweep_printing(berth, *series):
    """A trial for each series, which prints its words as `acc`."""
    script = "for value in {values}; do echo acc: $value; done"
    berth("sweep", "values=" + ",".join(series), "--", "sh", "-c", script)


def ranked(berth, *options):
    return [job["id"] for job in berth.json("results", 1, *options)]


def test_best_and_last_values_rank_differently(berth):
    sweep_printing(berth, "0.9 0.7", "0.8 0.8")
    assert ranked(berth, "--max", "acc") == ["1.1", "1.2"]
    assert ranked(berth, "--max", "acc", "--last") == ["1.2", "1.1"]
    assert ranked(berth, "--min", "acc", "--top", 1) == ["1.1"]
    assert berth.json("results", 1) == berth.jobs(1)


def test_nan_and_silence_never_win(berth):
    sweep_printing(berth, "nan", "none", "0.1 nan", "0.5")
    assert ranked(berth, "--min", "acc") == ["1.4", "1.3", "1.1", "1.2"]
    assert ranked(berth, "--max", "acc") == ["1.4", "1.3", "1.1", "1.2"]
    assert ranked(berth, "--min", "acc", "--last")[0] == "1.4"


def test_the_table_has_what_varies_and_what_was_measured(berth):
    berth("sweep", "same=x", "n=1,2", "--", "puppet", "alloc={n}G", "say=loss: {n}.5 {same}")
    heading, best, _ = map(str.split, berth("results", 1, "--max", "loss").stdout.splitlines())
    assert heading == ["ID", "n", "loss", "STATE", "GPU", "PEAK", "TIME"]
    assert best[:4] == ["1.2", "2", "2.5", "done"]
    assert best[5:7] == ["2.4", "GiB"]


def test_wrong_questions_are_refused_with_the_cure(berth):
    sweep_printing(berth, "1")
    for options, hint in (
        (["--min", "accuracy"], "are: acc"),
        (["--last"], "--min METRIC"),
        (["--min", "acc", "--max", "acc"], "only one"),
        (["--csv", "--json"], "only one"),
        (["--top", 0], "--top"),
    ):
        assert hint in berth("results", 1, *options, code=2).stderr


def test_csv_is_inert_in_a_spreadsheet(berth):
    values = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", 'a"b', "x;=1", "a\n=1", "\x1b[2J", "-0.5"]
    rows = io.StringIO()
    csv.writer(rows, quoting=csv.QUOTE_ALL).writerows([["@v"], *([value] for value in values)])
    (berth.cwd / "trials.csv").write_text(rows.getvalue())
    berth("sweep", "@trials.csv", "--", "sh", "-c", """echo '{"=cmd": -2}'""")
    text = berth("results", 1, "--csv").stdout
    heading, *table = csv.reader(io.StringIO(text))
    assert heading[:3] == ["id", "'@v", "'=cmd"]
    assert [row[2] for row in table] == ["-2.0"] * len(values)
    assert [row[1] for row in table] == [
        *("'=1+1", "'+A1", "'-A1", "'@SUM(A1)", r"\t=1"),
        *('a"b', "x;'=1", r"a\n=1", r"\x1b[2J", "-0.5"),
    ]


def test_metrics_show_while_a_job_runs_at_the_step_chosen(berth):
    job = berth.submit("--step", "epoch", "--", "puppet", "say=epoch: 7 loss: 0.5", "await=never")
    stats = until(lambda: berth.show(job)["metric_stats"].get("loss"), "the metric")
    assert (stats["step"], stats["last"]) == (7, 0.5)


def test_a_huge_line_and_binary_output_harm_nothing(berth):
    script = f"""
        echo loss: 1; head -c {GIB} /dev/zero | tr '\\0' x; echo
        head -c {4 * MIB} /bin/bash; printf '\\nloss: 2\\n'; echo $PPID > keeper
        exec puppet await=gate"""
    job = berth.submit("--", "sh", "-c", script)
    log = Path(berth.reach(job, "running")["log"])
    try:
        status = Path(f"/proc/{berth.read('keeper')}/status").read_text()
        berth.open()
        view = berth.finish(job)
        assert log.stat().st_size > GIB
    finally:
        log.unlink(missing_ok=True)
    assert (view["state"], view["metrics"]["loss"]) == ("done", 2)
    assert view["metric_stats"]["loss"]["count"] == 2
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 < 64 * MIB


def test_csv_has_a_counter_as_an_integer(berth):
    berth("submit", "--wait", "--", "echo", "epoch: 2 loss: 3")
    assert berth("results", 1, "--csv").stdout.splitlines()[1].startswith("1,2,3.0,done")


def test_a_piped_wait_names_the_best_trial(berth):
    berth.sweep("--rank-by", "acc:max", "n=1,3,2", "--", "echo", "acc: {n}")
    waited = berth("wait", 1)
    assert waited.stdout == "" and "best: acc 3 in 1.2 (n=3)\n" in waited.stderr
