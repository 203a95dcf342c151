"""pip's ways of installing berth, each used outside the checkout by a user who is not root."""

import os
import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest
from rig import REPO, Rig

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

# The system's own, as the interpreter that runs the tests may lie in root's home.
PYTHON = "/usr/bin/python3"
NOBODY = 65534
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*")
SCRIPT = """
import os, berth
with berth.Executor(gpu_mem="6G") as gpus:
    futures = [gpus.submit(lambda n: (n * n, os.getuid() != 0), n) for n in range(3)]
    berth.progress(futures)
print([future.result() for future in futures], berth.Client().results("1", min="loss")[0].params)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return Path(run(REPO / "scripts/build-wheel", tmp_path_factory.mktemp("dist")).strip())


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


def install(folder, *arguments, **options):
    # pip allows --user only in an environment that sees beyond itself.
    flags = ["--system-site-packages"] if "--user" in arguments else []
    run(PYTHON, "-m", "venv", *flags, folder / "env", umask=0o22)
    run(folder / "env/bin/pip", "install", "--ignore-installed", *arguments, umask=0o22, **options)
    return folder / "env"


def use(folder, prefix, **env):
    assert (prefix / "bin/berth").read_bytes().startswith(b"\x7fELF")
    (folder / "home").mkdir()
    rig = Rig(folder / "home")
    rig.env |= {"PATH": f"{prefix}/bin:{folder}/env/bin:/usr/bin:/bin", **env}
    user = {}
    if os.geteuid() == 0:
        run("chown", "-R", str(NOBODY), rig.folder, rig.runtime)
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    try:
        sweep = "berth sweep --gpu-mem 4G lr=0.3,0.1,0.2 -- echo loss: {lr}"
        assert rig.run(*sweep.split(), **user).stdout.count("done") == 3
        assert "0 failed" in rig.run("berth", "doctor", "--test", **user).stdout
        printed = rig.run("python", "-c", SCRIPT, **user).stdout
        assert printed == "[(0, True), (1, True), (4, True)] {'lr': '0.1'}\n"
    finally:
        rig.close()


def test_the_wheel_needs_only_an_old_glibc_and_carries_its_notices(wheel, tmp_path):
    assert "-py3-none-manylinux_2_28_" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    names = {path.name for path in files}
    assert {"py.typed", "berth.h", "berth.pc", "berth.1", "_berth", "libberth-guard.so"} <= names
    notices = {path.name for path in files if path.parent.name == "licenses"}
    linked = {"hwloc", "jansson", "libcsv", "libev", "ncurses", "sqlite3", "utf8proc"}
    linked |= {"civetweb", "libyaml", "nanopb", "pcre2"}
    assert notices == {"LICENSE", *linked}

    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    dynamic = run("readelf", "--dynamic", *binaries)
    needed = set(re.findall(r"Shared library: \[(.*)\]", dynamic))
    assert {name for name in needed if not GLIBC.fullmatch(name)} <= names
    assert set(re.findall(r"Library r\w*path: \[(.*)\]", dynamic)) == {"$ORIGIN"}


def test_the_wheel_in_a_virtual_environment(wheel, folder):
    use(folder, install(folder, wheel))


def test_the_wheel_for_one_user(wheel, folder):
    base = {"PYTHONUSERBASE": str(folder / "local")}
    install(folder, "--user", wheel, env=os.environ | base)
    use(folder, folder / "local", **base)


def test_a_source_install_from_git(folder):
    use(folder, install(folder, f"git+file://{REPO}"))


def test_a_source_install_names_each_package_that_it_lacks(folder):
    nothing = f"--config-settings=cmake.define.BERTH_BUNDLE={folder}"
    with pytest.raises(AssertionError) as failure:
        install(folder, REPO, nothing)
    assert {"libjansson-dev", "libhwloc-dev", "libutf8proc-dev"} <= set(str(failure.value).split())
