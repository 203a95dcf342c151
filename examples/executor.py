"""Maps a function over quarters of the GPUs. With none: BERTH_SIMULATE=2x24G python executor.py"""

import collections
import os
import time

import berth


def segment(scan):
    time.sleep(0.3)
    return scan, os.environ["CUDA_VISIBLE_DEVICES"]


with berth.Executor(gpus=0.25) as gpus:
    futures = [gpus.submit(segment, scan) for scan in range(16)]
    berth.progress(futures)

for gpu, count in sorted(collections.Counter(future.result()[1] for future in futures).items()):
    print(f"GPU {gpu} took {count} scans")
