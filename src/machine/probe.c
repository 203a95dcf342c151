#include "machine/probe.h"

#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/clock.h"
#include "model/scope.h"
#include "model/slurm.h"

/* The probe looks this often for GPUs that were added, removed or given other MIG slices. */
#define RELIST_SECONDS 5.0

static json_t *describe_driver(const struct driver *driver, const char *problem)
{
    json_t *json = json_object();
    char version[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
    put_bool(json, "installed", driver->installed);
    put_text(json, "problem", problem);
    put_bool(json, "mps", access(MPS_DEFAULT_FOLDER "/control", F_OK) == 0);
    if (!problem &&
        NVML(driver, nvmlSystemGetDriverVersion, version, sizeof version) == NVML_SUCCESS)
        put_text(json, "version", version);
    return json;
}

static json_t *describe_inventory(const struct inventory *inventory)
{
    json_t *gpus = json_array();
    for (int g = 0; g < inventory->count; g++)
        json_array_append_new(gpus, gpu_to_json(&inventory->gpus[g]));
    return gpus;
}

/* NVML takes many seconds to start under a huge limit on open files. */
static void limit_files(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = MIN(files.rlim_cur, 4096);
    files.rlim_max = MIN(files.rlim_max, 4096);
    setrlimit(RLIMIT_NOFILE, &files);
}

int main(void)
{
    static struct inventory inventory;
    struct channel daemon;
    struct driver driver;
    struct error err;
    /* The probe ends with the daemon, which would blame the driver for an earlier end. */
    slurm_ignore_warnings();
    if (slurm_job())
        signal(SIGTERM, SIG_IGN);
    channel_open(&daemon, 3);
    limit_files();
    /* hwloc's plug-ins would start OpenCL and X to find devices that we do not need. */
    setenv("HWLOC_PLUGINS_BLACKLIST", "hwloc_gl,hwloc_opencl,hwloc_cuda,hwloc_nvml,hwloc_rsmi", 0);
    bool working = driver_open(&driver, &err) == 0;

    double listed = -INFINITY;
    for (json_t *request; (request = channel_receive(&daemon, INFINITY, NULL));) {
        json_t *reply = json_object();
        put(reply, "driver", describe_driver(&driver, working ? NULL : err.text));
        if (working && clock_steady() > listed + RELIST_SECONDS) {
            if (inventory_refresh(&inventory, &driver) || isinf(listed))
                put(reply, "inventory", describe_inventory(&inventory));
            listed = clock_steady();
        }
        if (working)
            put(reply, "gpus", sample_gpus(&inventory, &driver, request));
        if (get_bool(request, "host"))
            put(reply, "host", sample_host(get(request, "keepers")));
        json_decref(request);
        channel_send(&daemon, reply);
    }
    /* A failing driver can hang in its own clean-up, so the exit handlers must not run. */
    _exit(0);
}
