"""Client and acquire()."""

import concurrent.futures
import math
import os
import signal
import subprocess
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path

import pytest
from berth import Executor, Group, Refused, acquire
from rig import BUILD, FINAL, GIB, until


def test_a_job_from_submission_to_its_log(client):
    odd = b"caf\xe9 $HOME"
    id = client.submit(["echo", odd], gpus=Fraction(1, 3), timeout=90, name="odd", devices=1)
    assert client.wait(id)
    job = client.job(id)
    assert (job.state, job.exit_code, job.name, job.gpus) == ("done", 0, "odd", [1])
    assert os.fsencode(job.command[1]) == odd and os.fsencode(client.logs(id)) == odd + b"\n"
    assert client.jobs() == [job]


def test_filters_the_tail_and_disk_use(client):
    id = client.sweep({"n": [0, 1]}, ["sh", "-c", r"printf 'a\nb\rc\0d'; exit {n}"], name="pair")
    held = client.submit(["true"], hold=True)
    client.wait(id)
    assert [job.id for job in client.jobs(state=["failed", "held"])] == [f"{id}.2", held]
    assert [job.id for job in client.jobs(reason="exit", name="pair")] == [f"{id}.2"]
    assert client.logs(f"{id}.1", tail=1) == "c\0d" and client.logs(held, tail=1) == ""
    assert client.logs(f"{id}.1") == "a\nb\rc\0d"
    assert client.disk_use().logs > 0 == client.disk_use().snapshots
    for mistake in ({"state": "lost"}, {"reason": []}):
        with pytest.raises(Refused):
            client.jobs(**mistake)


def test_patterns_and_log_files_give_curves(client, tmp_path):
    script = f"echo got 1, 2; printf 'step,f1\\n5,nan\\n' > {tmp_path}/a,b.csv"
    options = {
        "metric": {"a": r"got (\d{1,2}),", "b": r", (\d)"},
        "metrics_from": [tmp_path / "a,b.csv", "unused"],
    }
    id = client.submit(["sh", "-c", script], gpus=0, **options)
    assert client.wait(id)
    curves = client.curves(id)
    assert (curves["a"], curves["b"]) == ([(1, 1)], [(1, 2)])
    assert curves["f1"][0][0] == 5 and math.isnan(curves["f1"][0][1])


def test_a_sweep_is_ranked(client):
    def order(**ranking):
        return [job.params["x"] for job in client.results(id, **ranking)]

    sweep = ["x=2,nan,3,1"], ["sh", "-c", "echo loss: {x}; echo loss: -{x}"]
    id = client.sweep(*sweep, gpu_mem="1G")
    assert client.wait(id)
    assert order() == ["2", "nan", "3", "1"]
    assert order(min="loss") == order(max="loss") == ["3", "2", "1", "nan"]
    assert order(max="loss", last=True) == ["1", "2", "3", "nan"]
    assert math.isnan(client.job(f"{id}.2").metrics["loss"])
    assert client.sweep(*sweep, skip_done=True) == ""
    with pytest.raises(Refused, match="so far are: loss"):
        order(min="lost")
    with pytest.raises(Refused, match="is a batch"):
        client.logs(id)


def test_sweeps_are_averaged_and_filtered(client):
    script = "echo loss: {seed}; echo loss: {lr}; test {lr}{seed} != 1e-052 # {amp}"
    grid = {"lr": [1e-5, 0.5], "amp": [False, True]}
    ids = [client.sweep(grid | {"seed": seed}, ["sh", "-c", script]) for seed in (1, 2)]
    assert [client.wait(id) for id in ids] == [True, False]
    best, broken = client.results(ids, min="loss", mean_over="seed", where={"amp": True})
    assert best == Group(
        {"lr": "0.5", "amp": "on"}, ["1.4", "2.4"], 2, {"loss": 0.5}, {"loss": 0}, None
    )
    assert (broken.flaw, broken.count) == ("failed", 1) and math.isnan(broken.std["loss"])
    jobs = client.results(ids, min="loss", where={"lr": 1e-5, "seed": [2, 1], "amp": "off"})
    assert [(job.id, job.flaw) for job in jobs] == [("1.1", None), ("2.1", "failed")]
    assert len(client.results(ids, mean_over=["seed", "amp"])) == 2
    assert client.results(ids, min="loss", top=3) == client.results(ids, min="loss")[:3]
    assert len(client.results(ids, mean_over=["seed", "amp"], top=1)) == 1
    assert "2.4" in client.report(ids, max="loss", mean_over="seed", where={"lr": 0.5})


def test_a_wait_for_a_halted_sweep_returns(client):
    id = client.sweep({"x": range(9)}, ["false"], max_parallel=1)
    after = client.submit(["true"], after=id)
    assert [client.wait(each) for each in (id, f"{id}.9", after)] == [False] * 3


@pytest.mark.parametrize("limit", [60, 60.0, "1m", timedelta(minutes=1)])
def test_an_idle_timeout_is_an_option_of_jobs_and_sweeps(client, limit):
    assert client.wait(client.submit(["true"], gpus=0, idle_timeout=limit))
    assert client.wait(client.sweep({"x": [1]}, ["true"], gpus=0, idle_timeout=limit))


def test_hold_release_cancel_and_retry(rig, client):
    id = client.submit(rig.gate(), hold=True)
    assert "held" in client.why(id) and client.logs(id) == ""
    with pytest.raises(TimeoutError):
        client.wait(id, timeout=0)
    client.release(id)
    rig.reach(id, "running")
    client.cancel(id)
    assert not client.wait(id)
    rig("pause")
    client.retry(id)
    client.hold(id)
    assert client.job(id).state == "held"


def test_a_file_of_commands_is_a_batch(rig, client):
    (rig.cwd / "jobs.txt").write_text("echo one\n# skipped\necho two | tr a-z A-Z\n")
    id = client.submit_file(Path("jobs.txt"), gpus=0, max_parallel=1)
    assert client.wait(id)
    assert [client.logs(job.id) for job in client.jobs(id)] == ["one\n", "TWO\n"]


@pytest.mark.parametrize("folders", [False, True])
def test_removing_deletes_logs_and_folders_only_on_request(client, folders):
    id = client.submit(["sh", "-c", "echo hi; mkdir -p {berth.dir}; touch {berth.dir}/model"])
    assert client.wait(id)
    job = client.job(id)
    assert Path(job.log).exists()
    client.remove(id, folders=folders)
    assert client.jobs() == [] and not Path(job.log).exists()
    assert Path(job.folder, "model").exists() != folders


def test_removing_spares_what_runs_or_is_recent(rig, client):
    running, _ = rig.start_job()
    held = client.submit(["true"], hold=True)
    batch = client.sweep({"x": [1, 2]}, ["true"])
    assert client.wait(batch)
    with pytest.raises(Refused, match="is running"):
        client.remove(running)
    with pytest.raises(Refused, match="removed whole"):
        client.remove(f"{batch}.1")
    assert [client.remove_older_than(age) for age in ("1h", 3600, timedelta(hours=1))] == [0] * 3
    assert client.remove_older_than(0) == 1
    assert [job.id for job in client.jobs()] == [running, held]


def test_pause_and_resume(client, caplog):
    client.pause(0)
    client.pause([2, 3])
    assert [gpu.state for gpu in client.gpus()] == ["paused", "ok", "paused", "paused"]
    client.resume(2)
    assert [gpu.state for gpu in client.gpus()] == ["paused", "ok", "ok", "paused"]
    assert caplog.text == ""
    client.pause()
    id = client.submit(["true"], devices=3)
    client.resume(3)
    assert "still paused" in caplog.text and "paused" in client.why(id)
    client.resume()
    assert client.wait(id) and {gpu.state for gpu in client.gpus()} == {"ok"}


def test_the_report_is_the_command_lines_page(rig, client):
    id = client.sweep({"x": [1, 2]}, ["echo", "loss: {x}"], name=b"caf\xc3\xa9 \xff")
    assert client.wait(id)
    page = rig("report", id, "--max", "loss", "-o", "-").stdout
    assert client.report(id, max="loss") == page != client.report(id)
    path = rig.cwd / "page.html"
    client.report(id, path, max="loss")
    with pytest.raises(Refused, match="so far are: loss"):
        client.report(id, path, min="lost")
    assert path.read_bytes() == page.encode() and path.stat().st_mode & 0o777 == 0o600


def test_other_threads_run_during_a_wait(rig, client):
    id = client.submit(rig.gate(), gpu_mem="8G", devices=2)
    with concurrent.futures.ThreadPoolExecutor() as threads:
        waiting = threads.submit(client.wait, id)
        until(lambda: client.gpus()[2].memory_granted == 8 * GIB, "the grant")
        assert [gpu.memory_total for gpu in client.gpus()] == [24 * GIB] * 4
        assert not waiting.done()
        rig.open()
    assert waiting.result()


@pytest.mark.parametrize(
    "wait", ["client.wait(client.submit(['true'], name='waits'))", "berth.acquire(name='waits')"]
)
def test_ctrl_c_ends_a_wait(rig, script, wait):
    rig("pause")
    handler = "signal.signal(signal.SIGINT, signal.default_int_handler)"
    waiter = rig.start(*script(f"import berth, signal; {handler}; client = berth.Client(); {wait}"))
    until(rig.jobs, "the request")
    waiter.send_signal(signal.SIGINT)
    assert waiter.wait() == -signal.SIGINT


@pytest.mark.parametrize(
    ("call", "kind", "told"),
    [
        (lambda client: client.submit("echo hi"), TypeError, "list of words"),
        (lambda client: client.submit(["echo", "a\0b"]), Refused, "NUL"),
        (lambda client: client.submit(["no-such-program"]), Refused, "not found"),
        (lambda client: client.submit(["true"], gpus=9), Refused, "9"),
        (lambda client: client.sweep("a=1", ["true"]), TypeError, "list of words"),
        (lambda client: client.sweep([{"a": 1}], ["true"]), TypeError, "are a dict"),
        (lambda client: client.submit(["true"], gpu=1), TypeError, "unknown option 'gpu'.* gpus"),
        (lambda client: client.submit(["true"], max_trials=1), TypeError, "unknown option"),
        (lambda client: client.submit_file("missing.txt"), Refused, "missing.txt"),
        (lambda client: client.remove("99"), Refused, "no job 99"),
        (lambda client: client.remove_older_than("30"), Refused, "needs a unit"),
        (lambda client: client.remove_older_than(-1), Refused, "needs a duration"),
        (lambda client: client.pause(9), Refused, "'9' does not name one GPU"),
        (lambda client: client.pause([]), Refused, "does not name one GPU"),
        (lambda client: client.resume("x"), Refused, "does not name one GPU"),
        (lambda client: client.report("99"), Refused, "no job 99"),
        (lambda client: client.report("1", min="a", max="b"), Refused, "only one"),
        (lambda client: client.results([]), Refused, "at least one"),
        (lambda client: client.results("1", where={"x": []}), Refused, "no value for 'x'"),
        (lambda client: client.results("1", mean_over=[]), Refused, "no parameter"),
        (lambda client: client.results("1", best=1), TypeError, "unknown option 'best'"),
        (lambda client: client.results("1", top=0), Refused, "--top"),
        (lambda client: client.job("99"), Refused, "99"),
        (lambda _: acquire(gpus=9), Refused, "9"),
        (lambda _: acquire(gpu_mem="auto"), Refused, "give a size"),
    ],
)
def test_bad_requests(client, call, kind, told):
    with pytest.raises(kind, match=told):
        call(client)
    assert client.jobs() == []


def test_a_booking_lasts_until_it_is_released(rig, client):
    with concurrent.futures.ThreadPoolExecutor() as brief_thread:
        booking = brief_thread.submit(acquire, devices=2).result()
    with booking:
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "2"
        assert booking.gpu_uuids == [client.gpus()[2].uuid]
        rival = client.submit(["true"], devices=2)
        assert f"job {booking.id}" in client.why(rival)
        with Executor(gpus=0.5) as pool:
            assert pool.submit(os.getenv, "CUDA_VISIBLE_DEVICES").result() == "2"
        with pytest.raises(Refused, match="release"):
            acquire()
    assert "CUDA_VISIBLE_DEVICES" not in os.environ
    assert client.wait(rival) and client.wait(booking.id)


def test_a_booked_share_says_that_it_is_not_enforced(rig, caplog):
    with acquire(gpus=0.25):
        assert "not enforced" in caplog.text


def test_a_booking_ends_with_its_process(rig, script):
    command = script("import berth; berth.acquire(); print(flush=True); input()")
    holder = rig.start(*command, stdin=subprocess.PIPE)
    holder.stdout.readline()
    assert rig.states() == ["running"]
    holder.kill()
    until(lambda: set(rig.states()) <= FINAL, "the booking to end")


def test_a_booking_after_cuda_has_started_warns(rig, script):
    command = script("import berth, tasks; tasks.cuda(); berth.acquire()")
    result = rig.run(*command, env={"LD_LIBRARY_PATH": f"{BUILD}/lib/berth/sim"})
    assert "CUDA has started" in result.stderr and rig.states() == ["done"]


def test_a_search_and_the_work_that_follows_it(client):
    train = ["sh", "-c", "echo loss: {n}{seed}"]
    first = client.sweep({"n": [5, 6], "seed": [1, 2]}, train, mean_over="seed")
    search = client.sweep(
        ["n=uniform:1:6:1", "seed=1,2"],
        train,
        optimize="loss:min",
        mean_over=["seed"],
        learn_from=[first],
        after_any=[first],
        target=11.5,
        hold=True,
    )
    assert client.results(search) == []
    follower = client.submit(["echo", "{n}"], after_each=search)
    client.release(search)
    assert client.wait(follower)
    best = client.results(search, min="loss", mean_over="seed")[0]
    assert (best.params, best.metrics["loss"]) == ({"n": "1"}, 11.5)
    assert [job.params for job in client.jobs(follower)] == [
        job.params for job in client.jobs(search)
    ]


def test_a_searchs_range_in_a_dict_is_refused(client):
    with pytest.raises(Refused, match=r"\['lr=uniform:0:1'\]"):
        client.sweep({"lr": "uniform:0:1", "n": [1, 2]}, ["true"], optimize="loss:min")


def test_options_change_through_names(rig, client):
    limits = {"timeout": 60, "max_parallel": 1, "preemptible": True}
    id = client.submit(
        ["puppet", "alloc=3G", "await=gate"],
        cwd=rig.cwd,
        name="fit",
        gpu_mem="2G",
        start_at=datetime(2100, 1, 1),
        **limits,
    )
    assert "waits until 2100-01-01T00:00:00" in client.why("last")
    client.edit("fit", start_at=timedelta(0), preemptible=False, unset=["timeout", "max_parallel"])
    assert not client.wait("fit")
    client.retry("fit", reason=["gpu-memory", "lost"], gpu_mem="4G")
    rig.reach(id, "running")
    client.requeue("last", devices=[2])
    until(lambda: client.job("fit").attempts == 3)
    job = client.job("fit")
    assert (job.gpus, job.gpu_mem, job.preemptions) == ([2], 4 << 30, 0)
    assert [option.partition("=")[0] for option in rig.show(id)["options"]] == [
        "name",
        "start-at",
        "gpu-mem",
        "devices",
    ]
    assert [job.id for job in client.results("fit")] == [id]
    with pytest.raises(TypeError, match="unknown option 'after'"):
        client.edit(id, after="1")
    with pytest.raises(Refused, match="berth requeue"):
        client.edit(id, gpus=2)


def test_a_job_has_expected_times_once_its_command_has_run(client):
    later = client.submit(["true"], start_at=datetime(2100, 1, 1))
    start = datetime(2100, 1, 1).timestamp()
    assert (client.expected_start(later), client.expected_end(later)) == (start, None)
    assert client.wait(client.submit(["true"]))
    for end in (client.expected_end(later), client.job(later).expected_end):
        assert start <= end < start + 600


def test_a_listing_names_pythons_leases_by_what_they_are_for(rig):
    script = """
import berth
with berth.acquire():
    pass
with berth.Executor(max_workers=1) as pool:
    pool.submit(abs, 1).result()
"""
    rig.run("python", "-c", script)
    _, held, worker = rig("ls").stdout.splitlines()
    assert held.endswith("  berth.acquire()") and worker.endswith("  berth.Executor: builtins:abs")
