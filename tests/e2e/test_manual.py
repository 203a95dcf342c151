"""The man page, the command reference and completion must agree with --help."""

import os
import re
import shlex
import signal

import pytest
from rig import BUILD, REPO

SHARE = BUILD / "share"
REFERENCE = REPO / "docs/reference/commands.md"
BASH = """
source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
_berth berth "${COMP_WORDS[-1]}"; printf '%s\\n' "${COMPREPLY[@]}"
"""
# A real line editor, on a terminal of its own, with each candidate printed as it is offered.
ZSH = r"""
zmodload zsh/zpty; zpty shell zsh -f -i
zpty -w shell "fpath=($0 \$fpath); autoload compinit; compinit -u -D; source ./spy; print REA''DY"
zpty -r shell out '*READY*'; zpty -w -n shell "$1"$'\t'; zpty -r shell out '*FINISHED*'
print -r -- $out; zpty -d shell
"""
SPY = r"""
compadd() {
    local -a found
    [[ " $* " == *" -"[OAD]" "* ]] || { builtin compadd -O found "$@"; print -l "<<"$^found">>" }
    builtin compadd "$@"
}
finished() { print FINI''SHED }
_spy() { comppostfuncs=(finished); _complete }
zstyle ':completion:*' completer _spy
"""


def commands(berth):
    listing = berth("--help").stdout.partition("Commands:")[2].partition("Options:")[0]
    return re.findall(r"^  (\w+) ", listing, re.M)


def options(berth, command):
    listing = berth(command, "--help").stdout.partition("\nOptions:")[2].partition("Example:")[0]
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", listing, re.M))


def complete_in_bash(berth, line):
    words = [*shlex.split(line), *([""] if line.endswith(" ") else [])]
    script = SHARE / "bash-completion/completions/berth"
    return set(berth.run("bash", "-c", BASH, script, *words).stdout.split())


def complete_in_zsh(berth, line):
    (berth.cwd / "spy").write_text(SPY)
    screen = berth.run("zsh", "-f", "-c", ZSH, SHARE / "zsh/site-functions", line).stdout
    return set(re.findall(r"<<(\S+)>>", screen))


def test_the_man_page_has_every_command_and_option(berth):
    page = berth.run("groff", "-ww", "-man", "-Tascii", "-P-cbou", SHARE / "man/man1/berth.1")
    assert page.stderr == ""
    assert len(commands(berth)) >= 20
    for command in commands(berth):
        assert f"berth {command}" in page.stdout
        assert options(berth, command) <= set(re.findall(r"--[\w-]+", page.stdout))


def test_the_checked_in_command_reference_is_current(berth):
    berth.run(BUILD / "src/cli/manual/berth-manual", "markdown", "commands.md")
    current = REFERENCE.read_text() == (berth.cwd / "commands.md").read_text()
    assert current, f"{REFERENCE} is stale; refresh it with: cmake --build {BUILD} --target docs"


def test_the_command_reference_has_every_command_and_option(berth):
    sections = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", REFERENCE.read_text(), re.M))
    for command in commands(berth):
        text = sections[f"berth {command}"] + sections["Global options"]
        if "(#job-options)" in text:
            text += sections["Job options"]
        listed = re.findall(r"^\| (?:`-\w`, )?`(--[\w-]+)", text, re.M)
        assert sorted(listed) == sorted(options(berth, command))


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_zsh])
def test_completion(berth, complete):
    assert complete(berth, "berth ") == set(commands(berth))
    assert complete(berth, "berth --simulate 2x24G sw") == {"sweep"}
    assert complete(berth, "berth sweep --") == options(berth, "sweep")
    assert complete(berth, "berth run --name ls --gpu-") == {"--gpu-mem"}
    assert complete(berth, "berth daemon st") == {"start", "status", "stop"}
    assert "puppet" in complete(berth, "berth run -- pupp")
    assert not complete(berth, "berth run -- puppet --gpu-")


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_zsh])
def test_completion_of_ids_names_states_and_reasons(berth, complete):
    assert complete(berth, "berth why ") == {"last"}
    berth("daemon", "status", code=1)
    berth.submit("--hold", "--name", "base", "--", "true")
    berth.sweep("--hold", "--name", "grid", "n=range:1:12", "--", "true")
    berth("rm", berth.submit("--hold", "--", "true"))
    everything = {"last", "1", "2", "base", "grid"}
    assert complete(berth, "berth cancel 1 ") == everything
    assert complete(berth, "berth sweep --learn-from ") == everything
    assert complete(berth, "berth logs --tail 3 2.1") == {"2.1", "2.10", "2.11", "2.12"}
    assert complete(berth, "berth submit --after-any 1,g") in ({"grid"}, {"1,grid"})
    assert complete(berth, "berth ls --state c") == {"cancelled"}
    assert complete(berth, "berth ls --reason l") == {"launch", "lost"}
    assert complete(berth, "berth --remote far why ") == {"last"}
    assert complete(berth, "berth --simulate 1x8G why ") == {"last"}
    assert "last" not in complete(berth, "berth fetch 1 ") | complete(berth, "berth logs --tail ")


def test_completion_gives_up_on_a_daemon_that_does_not_answer(berth):
    berth.submit("--hold", "--", "true")
    os.kill(berth.daemon_pid(), signal.SIGSTOP)
    answer = berth("ls", "--complete", "")
    assert (answer.stdout, answer.stderr) == ("last\n", "")


# The shell's own line editor completes each line and then runs it, with `berth why` only printing.
TYPIST = r"""
zmodload zsh/zpty; zpty shell $0; zpty -w shell "source ./setup; echo REA''DY"
zpty -r shell out '*READY*'
for line; do zpty -w shell "$line"$'\t'; zpty -r shell out '*TYPED*'; done; zpty -d shell
"""
STAND_IN = """
berth() { [[ $1 == why ]] || { command berth "$@"; return; }
          printf '%s\\0' "${@:2}" >>typed; echo TYPED; }
"""


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        ("bash --norc -i", f"source {SHARE}/bash-completion/completions/berth"),
        (
            "zsh -f -i",
            f"fpath=({SHARE}/zsh/site-functions $fpath); autoload compinit; compinit -uD",
        ),
    ],
    ids=["bash", "zsh"],
)
def test_completed_names_stay_text(berth, shell, setup):
    names = ["a b  c", "b$(touch harm)", "c`touch harm`", "d'e\"f\\", "e;* >harm !!", "f g:h=i"]
    for name in [*names, "g\ntouch harm", "h\033[2J"]:
        berth.submit("--hold", "--name", name, "--", "true")
    (berth.cwd / "setup").write_text(setup + STAND_IN)
    words = [*"abcdefgh", r"a\ b", "'b", '"a']
    berth.run("zsh", "-f", "-c", TYPIST, shell, *(f"berth why {word}" for word in words))
    typed = (berth.cwd / "typed").read_text().split("\0")[:-1]
    assert typed == [*names, "g", "h", names[0], names[1], names[0]]
    assert not (berth.cwd / "harm").exists()
