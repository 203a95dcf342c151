"""Help, and what bad input gets."""

import re

import pytest


def test_every_command_has_help_with_an_example(berth):
    listing = berth("--help").stdout.split("Commands:")[1].split("Options:")[0]
    names = re.findall(r"^  (\w+) ", listing, re.MULTILINE)
    assert {"run", "submit", "sweep", "ls", "doctor", "daemon"} < set(names)
    for name in names:
        assert re.search(rf"Example:\n  berth .*{name}", berth(name, "--help").stdout), name
    assert berth("help", "ls").stdout == berth("ls", "-h").stdout
    assert berth.processes() == []


BAD = [
    ("submit --gpu 1 -- true", "did you mean --gpus?"),
    ("submit --tiemout 1h -- true", "did you mean --timeout?"),
    ("sumbit -- true", "did you mean 'submit'?"),
    ("stop 1", "did you mean 'cancel'?"),
    ("submit --time 1h -- true", "did you mean --timeout?"),
    ("results 1 --head 3", "did you mean --top?"),
    ("show 1 --limit 3", "'berth show --help' lists them"),
    ("submit --gpu-mem 8 -- true", "needs a unit"),
    ("submit --gpu-mem lots -- true", "such as 8G"),
    ("submit --timeout soon -- true", "such as 90s"),
    ("submit --timeout -- true", "needs a value"),
    ("submit --gpus 0,1 -- true", "--devices 0,1"),
    ("submit -- no-such-program", "command not found: 'no-such-program'"),
    ("submit", "there is no command"),
    ("submit --from missing.txt", "missing.txt"),
    ("submit --after 9 -- true", "there is no job 9"),
    ("submit --gpus 5 -- true", "needs 5 GPUs, but may use only 4"),
    ("submit --gpu-mem 24G -- true", "needs 24 GiB of GPU memory, but the largest .* 23.5 GiB"),
    ("submit --gpus 2 --devices 1 -- true", "needs 2 GPUs, but may use only 1"),
    ("submit --devices 7 -- true", "this machine has 0,1,2,3"),
    ("submit --cpus 1000 -- true", "needs 1000 cores"),
    ("submit --host-mem 900T -- true", "needs 900 TiB of RAM"),
    ("sweep w=[1,2 -- true", "w"),
    ("sweep w=1,2 true", "needs -- before its command"),
    ("sweep -- true", "needs a parameter, such as lr="),
    ("sweep --lr=0.1,0.2 -- true", "without dashes: lr=0.1,0.2"),
    ("results --min loss", "needs an id from 'berth ls', or 'last'"),
    ("daemon", "needs an argument; the form is: berth daemon"),
    ("show 9", "there is no job 9"),
    ("logs 1.x", "not a job id"),
    ("wait 9", "there is no job 9"),
    ("cancel", "ids or --all"),
    ("pause 9", "'9' does not name one GPU"),
    ("daemon restart", "start, stop and status"),
    ("doctor --timeout 5m", "the time for --test"),
    ("doctor --test --timeout soon", "such as 90s"),
    ("doctor --test --timeout 0", "too short"),
    ("--simulate 4x24 gpus", "4x24"),
]


def test_bad_input_gets_one_line_and_queues_nothing(berth):
    for line, cause in BAD:
        done = berth(*line.split(), code=2)
        assert re.fullmatch(rf"berth: .*{cause}.*\n", done.stderr), (line, done.stderr)
        assert done.stdout == ""
    assert berth.jobs() == []


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["--gpus", "9", "--", "true"], 125),
        (["--nonsense", "--", "true"], 125),
        (["--gpu-mem", "auto", "--", "true"], 125),
        (["--", "/etc/passwd"], 126),
        (["--", "no-such-program"], 127),
    ],
)
def test_run_keeps_125_to_127_for_itself(berth, words, code):
    assert berth("run", *words, code=code).stderr.count("\n") == 1
    assert berth.jobs() == []


def test_columns_line_up_whatever_the_script(berth):
    widths = {b"ok": 2, "\u2705": 2, "\u0e07\u0e39": 1, "\u65e5\u672c\u8a9e": 6, b"\xff": 4}
    for name in widths:
        berth.submit("--hold", "--name", name, "--", "true")
    rows = berth("ls").stdout.splitlines()[1:]
    gaps = [len(re.search(r"( +)true$", row)[1]) for row in rows]
    assert gaps == [8 - width for width in widths.values()]


def test_text_arrives_byte_for_byte_and_is_inert_when_shown(berth):
    nasty = b"caf\xc3\xa9 \xff\xfe '\"$x `y` \x1b[2J \xf4\x8f\xba\x80 \\udc80\n"
    script = 'printf "%s|%s" "$1" "$V" >out'
    options = ["--name", nasty, "--env", b"V=" + nasty]
    berth("submit", "--wait", *options, "--", "sh", "-c", script, "sh", nasty)
    assert (berth.cwd / "out").read_bytes() == nasty + b"|" + nasty
    berth("daemon", "stop")
    job = berth.show("1")
    assert job["name"].encode(errors="surrogateescape") == nasty
    assert job["command"][-1] == job["name"]
    for report in ("ls", "show", "why"):
        for form in ([], ["--json"]):
            assert not re.search("[\x1b\udc80-\udcff]", berth(report, "1", *form).stdout)
