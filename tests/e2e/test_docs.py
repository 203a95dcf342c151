"""The pages under docs/ are checked against each other and against the programs."""

import re
import shutil

from rig import REPO

DOCS = REPO / "docs"
PAGES = [REPO / "README.md", *sorted(DOCS.rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """Return the anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Yield the file and the anchor of each relative link."""
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_relative_link_and_anchor_resolves():
    found = [(page, *link) for page in PAGES for link in links(page)]
    broken = [
        f"{page.relative_to(REPO)} links to {target}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert found
    assert not broken


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert {target for target, _ in links(index)} == set(DOCS.rglob("*.md")) - {index}


def test_the_troubleshooting_page_quotes_real_messages():
    files = [*(REPO / "src").rglob("*.c"), *(REPO / "python").rglob("*.py")]
    source = "".join(path.read_text() for path in files)
    source = re.sub(r'"\s+f?"', "", source)  # Both languages join adjacent string literals.
    page = (DOCS / "guides/troubleshooting.md").read_text()
    messages = re.findall(r"^\| `([^`]+)` \|", page, re.M)
    pieces = [piece.strip() for message in messages for piece in message.split("...")]
    assert messages
    assert not [piece for piece in pieces if piece not in source]


def tutorial_steps():
    """Return each command of the tutorial, with the output that the page shows for it."""
    page = (DOCS / "start/tutorial.md").read_text()
    session = "".join(re.findall(r"^```console\n(.*?)^```", page, re.M | re.S))
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.M)


def without_variation(output):
    """Blank out what the tutorial says may differ: times, GPU numbers and column widths."""
    output = re.sub(r" +", " ", output)
    output = re.sub(r"\b(\d+m)?[\d.]+s\b", "TIME", output)
    return re.sub(r" (done|running) [\d,]+ ", r" \1 GPU ", output)


def test_the_tutorial_prints_what_it_shows(berth):
    berth.simulate(None)
    shutil.copytree(REPO / "examples", berth.cwd / "examples")
    steps = tutorial_steps()
    # One shell runs all the commands, because they set variables and change folder.
    script = "exec 2>&1\n" + "".join(f"{command}\nprintf '\\0'\n" for command, _ in steps)
    outputs = berth.run("bash", "-ec", script).stdout.split("\0")[:-1]
    assert steps
    for (command, shown), output in zip(steps, outputs, strict=True):
        pattern = "(?:.*\n)*".join(map(re.escape, without_variation(shown).split("...\n")))
        assert re.fullmatch(pattern, without_variation(output)), f"$ {command}\n{output}"
