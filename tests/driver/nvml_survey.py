"""Prints as JSON what nvidia-ml-py reads of every GPU. A query that fails gives "error N"."""

import json

import pynvml as nvml


def attempt(query, *arguments):
    try:
        return query(*arguments)
    except nvml.NVMLError as error:
        return f"error {error.value}"


def fields(value, names):
    return [getattr(value, name) for name in names.split()]


def present(query, handle, count):
    answers = (attempt(query, handle, index) for index in range(count))
    return [answer for answer in answers if not isinstance(answer, str)]


def describe(gpu, others):
    queries = {
        "uuid": nvml.nvmlDeviceGetUUID,
        "name": nvml.nvmlDeviceGetName,
        "index": nvml.nvmlDeviceGetIndex,
        "minor": nvml.nvmlDeviceGetMinorNumber,
        "mode": nvml.nvmlDeviceGetComputeMode,
        "capability": nvml.nvmlDeviceGetCudaComputeCapability,
        "instance": nvml.nvmlDeviceGetGpuInstanceId,
        "bus": lambda it: nvml.nvmlDeviceGetPciInfo(it).busId,
        "memory": lambda it: fields(nvml.nvmlDeviceGetMemoryInfo(it), "total free used"),
        "memory2": lambda it: fields(
            nvml.nvmlDeviceGetMemoryInfo(it, nvml.nvmlMemory_v2), "total reserved free used"
        ),
        "utilization": lambda it: nvml.nvmlDeviceGetUtilizationRates(it).gpu,
        "processes": lambda it: [
            fields(process, "pid usedGpuMemory")
            for process in nvml.nvmlDeviceGetComputeRunningProcesses(it)
        ],
        "mps_clients": lambda it: [
            process.pid for process in nvml.nvmlDeviceGetMPSComputeRunningProcesses(it)
        ],
        "affinity": lambda it: list(nvml.nvmlDeviceGetCpuAffinity(it, 2)),
        "topology": lambda it: [nvml.nvmlDeviceGetTopologyCommonAncestor(it, o) for o in others],
        "links": lambda it: [
            pci.busId for pci in present(nvml.nvmlDeviceGetNvLinkRemotePciInfo, it, 18)
        ],
        "slices": lambda it: [
            describe(part, []) for part in present(nvml.nvmlDeviceGetMigDeviceHandleByIndex, it, 7)
        ],
    }
    return {name: attempt(query, gpu) for name, query in queries.items()}


def survey():
    nvml.nvmlInit()
    gpus = [attempt(nvml.nvmlDeviceGetHandleByIndex, i) for i in range(nvml.nvmlDeviceGetCount())]
    opened = [gpu for gpu in gpus if not isinstance(gpu, str)]
    return [gpu if isinstance(gpu, str) else describe(gpu, opened) for gpu in gpus]


if __name__ == "__main__":
    print(json.dumps(attempt(survey)))
