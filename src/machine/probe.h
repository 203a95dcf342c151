/*
 * berth-probe makes every call that may be slow or hang: NVML, hwloc and scans of /proc. The daemon
 * starts it with a socket as descriptor 3, kills it at a deadline, and ends it when idle.
 *
 *   daemon: {"op": "sample", "keepers": [PID...], "neighbours": [PID...], "host": BOOL}
 *   probe:  {"driver": {"installed", "problem", "version", "mps"},
 *            "inventory": [GPU...],   only when it differs from the last
 *            "gpus": [{"uuid", "problem", "denied", "xid", "exclusive", "used", "reserved",
 *                      "utilization", "mps_server",
 *                      "processes": [{"pid", "bytes", "compute", "keeper", "name", "uid"}]}],
 *            "host": {..., "trees": {PID: {"cpu_seconds", "rss"}}}}
 *
 * A member that is missing is unknown. A process has a "keeper" if it descends from one of the
 * "keepers". It has a "name" if it is alive and certainly not ours. A named process has a
 * "neighbour" if it descends from one of the "neighbours", which hold other daemons' claims.
 */
#pragma once

#include "base/process.h"
#include "machine/driver.h"
#include "model/gpu.h"

struct inventory {
    int count;
    struct gpu gpus[MAX_GPUS];
    nvmlDevice_t handles[MAX_GPUS], cards[MAX_GPUS]; /* NULL for a GPU that did not answer. */
    nvmlReturn_t failures[MAX_GPUS];                 /* Why each missing handle is missing. */
};

/* Lists the GPUs again, and returns whether they differ from those listed before. */
bool inventory_refresh(struct inventory *inventory, const struct driver *driver);

json_t *sample_gpus(const struct inventory *inventory, const struct driver *driver,
                    const json_t *request);
json_t *sample_host(const json_t *keepers);
