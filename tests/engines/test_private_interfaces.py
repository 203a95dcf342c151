"""The bounds on the engines' versions are tested, and Dask's private parts stay in one module."""

import ast
import re

import pytest
from rig import REPO

PACKAGE = REPO / "python/berth/dask"

# Dask's manual describes what berth takes from these modules.
DOCUMENTED_MODULES = {"dask", "dask.utils", "distributed", "distributed.comm"}
DOCUMENTED_NAMES = {"distributed.core.Server"}


@pytest.mark.parametrize("package", ["distributed", "ray[tune]"])
def test_the_oldest_allowed_release_is_pinned(package):
    name = re.escape(package)
    [bound] = re.findall(rf'"{name}>=([\d.]+)', (REPO / "pyproject.toml").read_text())
    pins = (REPO / "tests/engines/oldest-requirements.txt").read_text().splitlines()
    assert {f"{package}=={bound}{patch}" for patch in ("", ".0", ".*")} & {*pins}


def private_uses(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and not node.level:
            is_dask = node.module.partition(".")[0] in ("dask", "distributed")
            if is_dask and node.module not in DOCUMENTED_MODULES:
                yield from {f"{node.module}.{name.name}" for name in node.names} - DOCUMENTED_NAMES
        elif isinstance(node, ast.Attribute) and re.fullmatch("_[a-z].*", node.attr):
            is_ours = re.search(rf"(def |self\.){node.attr}\b", source)
            yield from [] if is_ours or ast.unparse(node) == "os._exit" else [node.attr]


def test_only_one_module_uses_private_parts_of_dask():
    users = {path.name for path in PACKAGE.glob("*.py") if any(private_uses(path.read_text()))}
    assert users == {"_internals.py"}
