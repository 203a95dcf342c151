import argparse
import contextlib
import shutil
import tempfile
import time
from pathlib import Path

from lab import Lab
from rig import Rig

import chaos
from chaos.cluster import ClusterStorm
from chaos.storm import Storm

PLACES = {"machine": (Rig, Storm), "cluster": (Lab, ClusterStorm)}

parser = argparse.ArgumentParser(description=chaos.__doc__.partition("\n")[0])
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--daemon-kills", type=int, default=1000, help="in each place")
parser.add_argument("--only", choices=PLACES, help="the cluster needs root, and Dask")
arguments = parser.parse_args()

for name in [arguments.only] if arguments.only else PLACES:
    make_place, make_storm = PLACES[name]
    began, folder = time.monotonic(), Path(tempfile.mkdtemp(prefix="berth-chaos-"))
    print(f"{name}, seed {arguments.seed}; a failure leaves its files in {folder}", flush=True)
    with contextlib.closing(make_place(folder)) as place:
        storm = make_storm(place, arguments.seed)
        seen = storm.survive(arguments.daemon_kills)
    shutil.rmtree(folder)
    print(f"every promise was kept, in {time.monotonic() - began:.0f} s")
    for what, count in sorted(seen.items()):
        print(f"  {count:5} {what}")
    for (role, how), count in sorted(storm.blows.items()):
        places = [f"{n} on {host}" for host, n in storm.places[role, how].items() if host]
        print(f"  {count:5} {how} to {role}", *sorted(places), sep=", ")
