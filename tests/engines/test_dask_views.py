"""Every view of a job with --dask names its host. The tests share one sweep, and only read it."""

import csv
import re
import shutil

import pytest
from dask_rig import MARKS
from lab import Lab
from rig import until
from test_report import needs_browser, probe
from test_top import Screen

pytestmark = MARKS

LONG = "gpu2.second-floor.lab.example.org"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Trials run on all three GPUs, and a fourth waits. One of them is on its second attempt."""
    lab = Lab(tmp_path_factory.mktemp("lab"))
    try:
        lab.add("gpu1", simulate="2x24G")
        lab.add(LONG, simulate="1x48G")
        fail_once = f"test {{n}} = 1 && mkdir {lab.folder}/failed && exit 1"
        job = f"{fail_once}; exec puppet alloc={{n}}G 'say=loss: {{n}}' await=never"
        lab.sweep("--hold", "--retries", 1, "n=1,2,3,4", "--", "sh", "-c", job)
        lab.head("release", "1.1", "1.2", "1.3")
        until(lambda: sum(job["gpu_mem_peak"] > 1 << 30 for job in lab.head.jobs(1)) == 3)
        lab.head("release", "1.4")
        yield lab
    finally:
        lab.close()


def running(lab):
    jobs = [job for job in lab.head.jobs(1) if job["state"] == "running"]
    places = sorted((job["host"], *job["gpus"]) for job in jobs)
    assert places == [("gpu1", 0), ("gpu1", 1), (LONG, 0)]
    return jobs


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_top_lines_up_trials_that_run_elsewhere(lab):
    screen = Screen(lab.head)
    screen.expect(r"3 running, 1 waiting")
    screen.expect(rf"^Jobs run on the machines of {lab.address}; this one shows no GPU")
    screen.expect(r"^  1 +queued +1 job; the next \w+")
    edge = screen.expect(r"^  ID .*MEMORY")[0]
    for job in running(lab):
        host = "gpu1" if job["host"] == "gpu1" else r"gpu2\.second-floor\.\S+"
        row = screen.expect(rf"^. {job['id']} +running +{host}:{job['gpus'][0]} +[\d.]+ GiB")[0]
        assert len(row) == len(edge)


def test_results_have_the_host(lab):
    head, jobs = lab.head, running(lab)
    table = head("results", 1).stdout
    rows = {
        row["id"]: row for row in csv.DictReader(head("results", 1, "--csv").stdout.split("\n"))
    }
    for job in jobs:
        assert re.search(rf"^{job['id']} .* {job['host']}:{job['gpus'][0]} ", table, re.MULTILINE)
        row = rows.pop(job["id"])
        assert (row["host"], row["gpus"]) == (job["host"], str(job["gpus"][0]))
    assert [(row["host"], row["gpus"]) for row in rows.values()] == [("", "")]

    chosen = head("results", 1, "--where", f"host={LONG}", "--columns", "host").stdout
    (there,) = (job["id"] for job in jobs if job["host"] == LONG)
    assert chosen.split() == ["ID", "HOST", there, LONG]
    (mean,) = head.json("results", 1, "--where", "host=gpu1", "--mean-over", "n")
    assert mean["ids"] == [job["id"] for job in jobs if job["host"] == "gpu1"]


def test_show_says_where_each_thing_is(lab):
    def fields(id):
        lines = lab.head("show", id).stdout.splitlines()
        return {line[:10].strip(): line[11:] for line in lines}

    job, shown = lab.head.show("1.1"), fields("1.1")
    assert (shown["dask"], shown["host"]) == (lab.address, job["host"])
    assert shown["gpus"] == str(job["gpus"][0])
    assert shown["folder"] == f"{job['folder']} on {job['host']}; 'berth fetch 1.1' copies it"
    hosts = [shown[f"attempt {number}"].rpartition(", on ")[2] for number in (1, 2)]
    assert hosts == [attempt["host"] for attempt in job["history"]]
    for id in ("1", "1.4"):
        assert fields(id).keys() & {"dask", "host", "folder"} == {"dask"}

    program = "import berth; job = berth.Client().job('1.1'); print(job.dask, job.host)"
    assert lab.head.run("python", "-c", program).stdout.split() == [lab.address, job["host"]]


@needs_browser
def test_the_report_has_a_chart_for_each_hosts_gpu(lab):
    jobs = lab.head.jobs(1)
    lab.head("report", 1, "-o", "page.html")
    captions, hosts = probe(
        lab.head,
        """const column = texts("#heading th").indexOf("host") + 1;
        return [texts("#timeline figcaption"), texts(`#rows td:nth-child(${column})`)];""",
    )
    assert hosts == [job["host"] or "" for job in jobs]
    places = sorted((job["host"], job["gpus"][0], job["gpu_model"]) for job in running(lab))
    assert [caption.partition(":")[0] for caption in captions] == [
        f"GPU {index} on {host}, {model}" for host, index, model in places
    ]
    assert sum(int(re.search(r"(\d+) started", caption)[1]) for caption in captions) == 4
