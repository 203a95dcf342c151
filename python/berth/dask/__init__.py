"""Dask workers that hold leases.

LocalCUDACluster starts a cluster on this machine. CUDAWorker adds this machine to any cluster.
"""

# These private names reach processes that may run another version of berth, so they cannot change:
#   _join.main and _sweep.main   The berth program calls them.
#   _trial.run                   A sweep's tasks call it on remote workers.
#   _nanny                       It is the command of each worker's lease.
#   _rapids and _reclaim         Their classes are pickled, with their attributes.

import importlib.util

if not importlib.util.find_spec("distributed"):
    raise ImportError("Dask is not installed; add it with: pip install 'berth-gpu[dask]'")

from ._cluster import LocalCUDACluster
from ._workers import CUDAWorker

__all__ = ["CUDAWorker", "LocalCUDACluster"]
