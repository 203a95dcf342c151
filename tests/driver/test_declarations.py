"""Holds src/driver's declarations, and the guard's table of versions, against NVIDIA's headers."""

import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
from driver_rig import CUDA_HOME, REPO

# Shows every version of each function under its exported name.
ALL_VERSIONS = ["-D__CUDA_API_VERSION_INTERNAL", "-DNVML_NO_UNVERSIONED_FUNC_DEFS", "-w"]


def nvidia_header(name):
    packages = Path(sysconfig.get_path("purelib"))
    for path in [*packages.glob(f"nvidia/*/include/{name}"), CUDA_HOME / "include" / name]:
        if path.exists():
            return path
    return pytest.skip(f"NVIDIA's {name} is not installed; set CUDA_HOME")


def own_header(name):
    return re.sub(r"/\*.*?\*/", "", (REPO / "src/driver" / name).read_text(), flags=re.DOTALL)


def compile_with(header, source, *options):
    command = ["cc", *ALL_VERSIONS, "-include", header, "-xc", "-", *options]
    run = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("name", ["cuda.h", "nvml.h"])
def test_prototypes(name):
    found = re.findall(
        r"^((?:CUresult |nvmlReturn_t |const char \*)(\w+)\(.*?;)",
        own_header(name),
        re.DOTALL | re.MULTILINE,
    )
    assert len(found) > 40
    source = "".join(f"void *has_{symbol} = {symbol};\n{line}\n" for line, symbol in found)
    compile_with(nvidia_header(name), source, "-fsyntax-only")


@pytest.mark.parametrize("name", ["cuda.h", "nvml.h"])
def test_constants_and_layouts(name, tmp_path):
    text = own_header(name)
    facts = re.findall(r"(\w+) = \w+", text) + re.findall(r"#define (\w+)", text)
    facts += [
        f"sizeof({it})"
        for it in re.findall(r"(?:^} |^typedef (?!struct \w+ \w).*[ *])(\w+);$", text, re.MULTILINE)
    ]
    for body, struct in re.findall(
        r"typedef struct {(.*?)^} (\w+);", text, re.DOTALL | re.MULTILINE
    ):
        for field in re.findall(r"(\w+)(?:\[\d+\])?;", body):
            facts += [f"offsetof({struct}, {field})", f"sizeof((({struct} *)0)->{field})"]
    facts = [re.sub("(NVML_NVLINK_MAX_LINKS)", r"(\1 <= 36)", it) for it in facts]  # it has grown
    assert len(facts) > 100
    prints = "".join(f'printf("%s %lld\\n", "{it}", (long long){it});\n' for it in facts)
    source = f"#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{prints}}}"

    def values(header):
        compile_with(header, source, "-o", tmp_path / "facts")
        return subprocess.check_output([tmp_path / "facts"], text=True).splitlines()

    assert values(REPO / "src/driver" / name) == values(nvidia_header(name))


def test_the_guard_has_the_right_wrapper_for_every_version():
    typedefs = nvidia_header("cudaTypedefs.h")
    table = (REPO / "src/guard/driver.h").read_text()
    rows = re.findall(r"X\((cu\w+), (\w*), (\d+)\)", table)
    ours = {(name, int(since), suffix.endswith("_ptsz")) for name, suffix, since in rows}
    known = int(re.search(r"KNOWN_VERSION = (\d+)", table)[1])
    theirs = {
        (name, int(since), bool(variant))
        for name, since, variant in re.findall(
            r"\*PFN_(\w+?)_v(\d+)(_ptsz)?\)", typedefs.read_text()
        )
        if name in {row[0] for row in rows} and int(since) <= known
    }
    thirty_two_bit = {(name, 2000, False) for name, since, _ in ours if since == 3020}
    assert ours == theirs - thirty_two_bit

    source = "".join(
        f"PFN_{name}_v{since}{'_ptsz' * suffix.endswith('_ptsz')} "
        f"is_{name}{suffix} = {name}{suffix};\n"
        for name, suffix, since in rows
    )
    checks = re.sub(r"(\w+) \w+ = (\w+);", r'_Static_assert(_Generic(\2, \1: 1), "");', source)
    compile_with(typedefs, checks, f"-I{typedefs.parent}", "-fsyntax-only")
