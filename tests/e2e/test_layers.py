"""scripts/check-layers, on small made-up source trees."""

import json
import shlex
import subprocess
import sys

import pytest
from rig import REPO

TABLE = """
# A comment.
low:
side: low
high: low  # another
    side
"""


def function(name, *callees):
    declarations = "".join(f"void {callee}(void);\n" for callee in callees)
    return f"{declarations}void {name}(void) {{ {''.join(f'{c}();' for c in callees)} }}\n"


def run_check(root):
    script = [sys.executable, REPO / "scripts/check-layers", root / "build", "--src", root / "src"]
    return subprocess.run(script, capture_output=True, text=True)


@pytest.fixture
def check(tmp_path):
    """Write and compile a tree, check it, and return what the check printed."""

    def check(files, code, table=TABLE, flags=()):
        src, build, commands = tmp_path / "src", tmp_path / "build", []
        build.mkdir(exist_ok=True)
        for name, text in (files | {"layers.txt": table}).items():
            (src / name).parent.mkdir(parents=True, exist_ok=True)
            (src / name).write_text(text)
        for number, path in enumerate(src / name for name in files if name.endswith(".c")):
            words = ["gcc", *flags, f"-I{src}", "-o", f"{number}.o", "-c", str(path)]
            subprocess.run(words, cwd=build, check=True)
            commands.append({"directory": build, "command": shlex.join(words), "file": path})
        (build / "compile_commands.json").write_text(json.dumps(commands, default=str))
        done = run_check(tmp_path)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    return check


def test_downward_calls_and_includes_pass(check):
    files = {
        "low/a.h": "#include <stdio.h>\n",
        "low/a.c": '#include "a.h"\n' + function("a"),
        "side/b.c": '#include "low/a.h"\n' + function("b", "a"),
        "high/c.c": function("c", "a", "b", "d", "from_libc"),
        "high/d.c": function("d", "a"),
    }
    assert check(files, 0) == ""


@pytest.mark.parametrize("flags", [[], ["-flto"]])
def test_a_cycle_within_a_folder_is_traced(check, flags):
    files = {
        "low/a.c": function("a", "b"),
        "low/b.c": function("b", "c"),
        "low/c.c": function("c", "a"),
        "low/caller.c": function("caller", "a"),
    }
    first, *steps = check(files, 1, flags=flags).splitlines()
    assert "call cycle; move what they share" in first
    assert [step.strip() for step in steps] == [
        "src/low/a.c uses b of src/low/b.c",
        "src/low/b.c uses c of src/low/c.c",
        "src/low/c.c uses a of src/low/a.c",
    ]


@pytest.mark.parametrize(
    ("user", "definer"),
    [
        (function("a", "up"), function("up")),
        ("void up(void); void (*table[])(void) = {up};", function("up")),
        ("extern int up; int a(void) { return up; }", "int up = 1;"),
    ],
)
def test_an_upward_call_or_reference_is_refused(check, user, definer):
    said = check({"low/a.c": user, "high/b.c": definer}, 1)
    assert said.startswith("src/low/a.c uses up of src/high/b.c, but low may not use high; move")


@pytest.mark.parametrize("spelling", ['"high/b.h"', '"../high/b.h"', "<high/b.h>"])
def test_an_upward_include_is_refused(check, spelling):
    files = {"low/a.c": function("a"), "low/a.h": f"\n# include {spelling}\n", "high/b.h": ""}
    assert check(files, 1).startswith("src/low/a.h:2 includes src/high/b.h, but low may not use")


def test_permission_is_not_inherited(check):
    files = {"low/a.c": function("a"), "high/b.c": function("b", "a")}
    said = check(files, 1, "low:\nside: low\nhigh: side")
    assert "add low to the row for high in src/layers.txt" in said


def test_a_subfolder_needs_a_row_unless_its_parent_covers_it(check):
    files = {"low/a.c": function("a"), "low/inner/b.c": function("b", "a")}
    assert check(files, 1).startswith("src/low/inner has no row in src/layers.txt")
    assert "low/inner may not use low" in check(files, 1, "low/inner:\nlow: low/inner")
    assert check(files, 0, "low/**:") == ""


def test_a_name_that_another_program_also_defines_is_no_call(check):
    files = {
        "low/a.c": function("a", "shared", "dlsym"),
        "low/b.c": function("shared"),
        "high/c.c": function("shared", "a"),
        "guard/d.c": function("dlsym"),
    }
    assert check(files, 0, TABLE + "guard:") == ""


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ("low: high\nhigh: low", "low uses high, which has no row above it"),
        ("low:\nlow:", "write each row once"),
        ("low", "write each row once"),
    ],
)
def test_a_bad_table_is_refused(check, table, complaint):
    assert complaint in check({"low/a.c": function("a")}, 2, table)


def test_an_incomplete_build_is_never_a_pass(check, tmp_path):
    assert "is not a build of" in check({"low/a.h": ""}, 2)
    check({"low/a.c": function("a")}, 0)
    for missing in ("0.o", "compile_commands.json"):
        (tmp_path / "build" / missing).unlink()
        done = run_check(tmp_path)
        assert (done.returncode, missing in done.stderr) == (2, True)
