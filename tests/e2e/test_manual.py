"""The man page, the command reference and completion must agree with --help."""

import re
import shlex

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
