"""Dask workers that hold leases: LocalCUDACluster here, and CUDAWorker on any cluster."""

import importlib.util

if not importlib.util.find_spec("distributed"):
    raise ImportError("Dask is not installed; add it with: pip install 'berth-gpu[dask]'")

from ._cluster import LocalCUDACluster
from ._workers import CUDAWorker

__all__ = ["CUDAWorker", "LocalCUDACluster"]
