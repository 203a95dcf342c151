"""`last` and a --name in place of an id."""

from rig import until


def test_every_command_that_takes_an_id_takes_a_name_and_last(berth):
    sweep = berth.sweep("--name", "my run", "n=1,2", "--", "sh", "-c", "echo loss={n}")
    berth("wait", "my run")
    for name in ("last", "my run"):
        for command in ("ls", "show", "why", "logs", "results", "metrics"):
            assert berth(command, name).stdout == berth(command, sweep).stdout
        assert berth.show(f"{name}.2")["id"] == f"{sweep}.2"
        berth("report", name, "-o", "page.html")
    berth("fetch", "last", "last")
    assert (berth.cwd / "last" / f"{sweep}.1").is_dir()
    berth("pause")
    for words in ("retry", "hold", "edit --priority 1", "release", "cancel", "rm"):
        berth(*words.split(), "my run")
    assert "there is no job yet" in berth("show", "last", code=2).stderr


def test_a_name_means_the_newest_job_that_still_has_it(berth):
    for name in ("a", "a", "a", "1", "a.2", "\udcff"):
        berth.submit("--hold", "--name", name, "--", "true")
    assert [berth.show(name)["id"] for name in ("a", "1", "a.2", "\udcff")] == ["3", "1", "5", "6"]
    berth("rm", "a")
    berth("edit", "a", "--name", "b")
    assert [berth.show(name)["id"] for name in "ab"] == ["1", "2"]
    assert "or any job's --name" in berth("cancel", "a", "c", code=2).stderr
    assert berth.show("a")["state"] == "held"


def test_dependencies_keep_the_ids_that_their_names_had_at_submission(berth):
    for name in ("prepare", "x, y"):
        berth.submit("--hold", "--name", name, "--", "true")
    job = berth.submit("--after", "prepare, last", "--after-any", "x, y", "--", "true")
    assert berth.show(job)["options"] == ["after=1,2", "after-any=2"]
    follower = berth.submit("--after-each", "prepare", "--", "true")
    assert berth.show(follower)["options"] == ["after-each=1"]
    assert "--after: 'nope' is not" in berth("submit", "--after", "1,nope", "true", code=2).stderr


def test_a_wait_for_last_is_not_led_astray_by_later_jobs(berth):
    berth.submit("--", "sh", "-c", "echo up; exec puppet await=gate say=first")
    follower = berth.start(berth.program, "logs", "-f", "last")
    until(lambda: follower.stdout.readline() == "up\n")
    berth.submit("--hold", "--", "true")
    berth.open()
    assert follower.stdout.read() == "first\n" and follower.wait() == 0
