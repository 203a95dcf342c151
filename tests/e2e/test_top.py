"""berth top, in a real terminal."""

import os
import re
import shutil
import signal

import pytest
from rig import until

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")


class Screen:
    """`berth top` in a tmux server of the rig's own, which ends with the rig."""

    def __init__(self, berth, columns=80, lines=24, **env):
        self.berth = berth
        command = ["sh", "-c", 'berth top; echo "exit $?"; read line']
        size = ["-x", columns, "-y", lines]
        self.tmux("new-session", "-d", *size, *command, env={"LANG": "C.UTF-8"} | env)

    def tmux(self, *args, **options):
        socket = self.berth.runtime / "tmux"
        return self.berth.run(
            "tmux", "-u", "-f", "/dev/null", "-S", socket, *args, **options
        ).stdout

    def text(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def expect(self, pattern):
        return until(lambda: re.search(pattern, self.text(), re.MULTILINE), pattern)


def fill_gpu_zero(berth):
    """Of its 23.5 GiB: about 6 in use, 6 more promised, 6 held by a stranger, and the rest free."""
    berth.simulate("4x24G,stranger=0:6G")
    steps = ["alloc=5744M", "say=loss: 0.25", "await=gate"]
    berth.submit("--devices", 0, "--gpu-mem", "12G", "--", "puppet", *steps)
    until(lambda: berth.show(1)["metrics"], "the job's memory and metric")


def test_memory_is_split_and_each_wait_has_its_reason(berth):
    fill_gpu_zero(berth)
    berth.submit("--devices", 0, "--", "true")
    berth.sweep("--hold", "w=range:100000", "--", "true")
    berth.sweep("--gpus", 0, "--max-parallel", 1, "n=7,8", "--", "puppet", "await={n}")
    screen = Screen(berth)
    bar = screen.expect(r"^GPU 0 +(█+)(░+)(▒+)(·+) +12\.0/23\.5 +GiB +\d+% busy$")
    assert all(9 <= len(part) <= 12 for part in bar.groups())
    screen.expect(r"^GPU 3 +·+ ")
    screen.expect(r"^> 1 +running +0 +6 GiB")
    screen.expect(r"^  4\.1 +running .* n=7")
    screen.expect(r"^  2 +queued +waits for a free GPU")
    screen.expect(r"^  3 +held +100000 jobs")
    screen.expect(r"2 running, 100002 waiting")
    assert re.search(r"\x1b\[3[1-6]m", screen.text("-e"))


def test_other_holders_are_named_and_idle_jobs_flagged(berth):
    berth.submit(
        "--idle-timeout", "1s", "--grace", "1h", "--", "sh", "-c", "trap '' TERM; sleep 999"
    )
    other = {"BERTH_HOME": str(berth.folder / "other")}
    berth.submit("--devices", 2, "--gpu-mem", "8G", "--", *berth.gate(), env=other)
    screen = Screen(berth)
    screen.expect(r"^GPU 2 .*\n +.*'s job 1 8 GiB$")
    screen.expect(r"^> 1 +idle ")


def test_keys_read_a_log_hold_and_cancel(berth):
    fill_gpu_zero(berth)
    berth.submit("--after", 1, "--", "true")
    screen = Screen(berth)
    screen.expect("^> 1 ")
    screen.press("Enter")
    screen.expect(r"Log of job 1, running\nloss: 0.25")
    screen.press("q", "j", "h")
    berth.reach(2, "held")
    screen.press("h")
    berth.reach(2, "queued")
    screen.press("c", "n", "k", "c")
    screen.expect(r"Cancel job 1\?")
    assert berth.states() == ["running", "queued"]
    screen.press("y")
    berth.reach(1, "cancelled")
    screen.press("q")
    screen.expect("^exit 0")


def test_waiting_jobs_stay_in_sight_below_a_long_list(berth):
    berth.sweep("--gpus", "1/8", "w=range:40", "--", "puppet", "await={w}")
    screen = Screen(berth)
    screen.expect(r"^> 1\.1 (.*\n)+  1 +queued +8 jobs")
    screen.press("End", "Up")
    screen.expect(r"^> 1\.32 ")


def test_it_follows_a_resize_and_needs_no_colour_or_unicode(berth):
    fill_gpu_zero(berth)
    screen = Screen(berth, NO_COLOR="1", LANG="C")
    screen.expect(r"^GPU 0 +#+\++x+\.+ ")
    assert not re.search(r"\x1b\[[0-9;]*3[0-8][;m]", screen.text("-e"))
    screen.tmux("resize-window", "-x", 5, "-y", 2)
    screen.expect(r"\Abe\.\.\.\nar\.\.\.$")
    screen.tmux("resize-window", "-x", 140, "-y", 40)
    screen.expect(r"^GPU 3 +\.{100,} ")
    screen.expect(r"\A(.*\n){39}arrows choose")


def test_hostile_text_is_shown_and_does_not_act(berth):
    name = "\x1b]0;hit\x07\udcff%n"
    script = r"printf '\033[31mred\033[0m\n10%%\r99%%\n\033]0;hit\007\0\n'; exec puppet await=gate"
    berth.sweep("--name", name, "w=\x1b[2J", "--", "sh", "-c", script)
    screen = Screen(berth, columns=120)
    screen.expect(re.escape(r"\x1b]0;hit\x07\xff%n: w=$'\x1b[2J'"))
    screen.press("Enter")
    screen.expect(r"^red\n99%\n" + re.escape(r"\x1b]0;hit\x07\x00"))
    assert "hit" not in screen.tmux("display-message", "-p", "#{pane_title}")


def test_without_a_terminal_it_says_what_to_use(berth):
    assert "berth gpus" in berth("top", code=2).stderr


def test_the_screen_outlasts_an_outage(berth):
    berth.submit("--hold", "--", "true")
    screen = Screen(berth)
    screen.expect(r"^> 1 +held")
    daemon, database = berth.daemon_pid(), next(berth.store.glob("*.db"))
    aside = database.rename(database.with_name("aside"))
    database.symlink_to(berth.cwd)
    os.kill(daemon, signal.SIGKILL)
    screen.expect(r"^Not current: ")
    assert re.search(r"^> 1 +held", screen.text(), re.MULTILINE)
    aside.rename(database)
    screen.expect(r"^arrows choose")
