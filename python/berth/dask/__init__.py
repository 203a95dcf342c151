"""Dask workers that cooperate with berth.

LocalCUDACluster starts a cluster on this machine. CUDAWorker adds this machine to any cluster.
SweepWorker offers this machine to `berth sweep --dask`, and holds no lease.
"""

# These private names reach processes that may run another version of berth, so they cannot change:
#   main in _join, _survey and _relay
#                                The berth program calls them.
#   _machine.answer              A head calls it on the workers of other machines.
#   _nanny                       It is the command of each worker's lease.
#   _rapids and _reclaim         Their classes are pickled, with their attributes.

import importlib.util

if not importlib.util.find_spec("distributed"):
    raise ImportError("Dask is not installed; add it with: pip install 'berth-gpu[dask]'")

from ._cluster import LocalCUDACluster
from ._sweep_worker import SweepWorker
from ._workers import CUDAWorker

__all__ = ["CUDAWorker", "LocalCUDACluster", "SweepWorker"]
