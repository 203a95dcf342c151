"""Five real machines' hwloc files, behind a simulated driver that has their GPUs and links."""

import re
from pathlib import Path

import pytest
from rig import BUILD

PAIRS = "nvlink=0:1,nvlink=0:1,nvlink=2:3,nvlink=2:3"

# Each has its GPUs' bus ids in the driver's order, their links, and the last one's socket.
MACHINES = {
    "xe8640-4xh100": ("0:4e 0:5f 0:cb 0:db", "nvswitch=all", "56-111,168-223"),
    "dgx2h-16xv100": (
        "0:34 0:36 0:39 0:3b 0:57 0:59 0:5c 0:5e 0:b7 0:b9 0:bc 0:be 0:e0 0:e2 0:e5 0:e7",
        "nvswitch=all",
        "24-25",
    ),
    "power8-4xp100": ("2:01 3:01 a:01 b:01", PAIRS, "80-81,88-89,96-97,104-105"),
    "sierra-4xv100": ("4:04 4:05 35:03 35:04", PAIRS, "88-175"),
    "epyc7401-4xmi25": ("0:13 0:23 0:53 0:73", "unsupported=topology", "24-47,72-95"),
}


@pytest.mark.parametrize("name", MACHINES)
def test_half_the_gpus_are_chosen_on_one_socket(berth, name):
    data = re.search(r"BERTH_DATA:PATH=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    topology = Path(data) / "topologies" / f"{name}.xml"
    if not topology.exists():
        pytest.skip(f"{topology} is absent")
    buses, links, last_socket = MACHINES[name]
    places = [f"bus={g}:{bus.zfill(7)}:00.0" for g, bus in enumerate(buses.split())]
    count = len(places)
    berth.simulate(",".join([f"{count}x16G", *places, links]))
    berth.env["HWLOC_XMLFILE"] = str(topology)
    assert berth.json("gpus")[-1]["near_cpus"] == last_socket

    # With one GPU of the first socket taken, only the second has enough that are close together.
    berth.submit("--devices", 0, "--", *berth.gate())
    job = berth.finish(berth.submit("--gpus", count // 2, "--", "true"))
    assert (job["state"], job["gpus"]) == ("done", list(range(count // 2, count)))
