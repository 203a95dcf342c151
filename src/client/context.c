/* Reads what the calling process may use, and what its jobs inherit from it. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cgroup.h"
#include "base/files.h"
#include "base/text.h"
#include "client/client.h"
#include "model/slurm.h"

/* access() obeys a device cgroup, and unlike open() does not wake the GPU. */
static uint64_t denied_minors(void)
{
    uint64_t denied = 0;
    if (access("/dev/nvidiactl", F_OK) < 0)
        return 0;
    for (int minor = 0; minor < 64; minor++) {
        char path[32];
        snprintf(path, sizeof path, "/dev/nvidia%d", minor);
        if (access(path, R_OK | W_OK) < 0 && errno != ENOENT)
            denied |= UINT64_C(1) << minor;
    }
    return denied;
}

static uint64_t slurm_number(const char *name)
{
    const char *value = getenv(name);
    return value ? strtoull(value, NULL, 10) : 0;
}

/* Slurm's variables say how much memory it granted, even where no cgroup enforces that. */
static uint64_t slurm_memory(int cpus)
{
    /* Where Slurm binds no task to cores, the mask is the whole node. */
    uint64_t granted = slurm_number("SLURM_CPUS_ON_NODE");
    if (granted && granted < (uint64_t)cpus)
        cpus = granted;
    uint64_t bytes = slurm_number("SLURM_MEM_PER_NODE") * MIB;
    if (!bytes)
        bytes = slurm_number("SLURM_MEM_PER_CPU") * MIB * cpus;
    /* A bare srun or --mem-per-gpu sets neither, but Slurm sets this limit to each step's size. */
    struct rlimit resident = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_RSS, &resident);
    return bytes ? bytes : resident.rlim_max;
}

static bool finds_mps(void)
{
    const char *folder = getenv(MPS_VARIABLE);
    char *path = xasprintf("%s/control", folder ? folder : MPS_DEFAULT_FOLDER);
    bool found = access(path, W_OK) == 0;
    free(path);
    return found;
}

void scope_capture(struct scope *scope)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES"), *order = getenv("CUDA_DEVICE_ORDER");
    const char *lease = getenv(LEASE_VARIABLE);
    *scope = (struct scope){
        .visible_devices = visible ? xstrdup(visible) : NULL,
        .by_bus = order && streq(order, "PCI_BUS_ID"),
        .in_slurm = slurm_job() != NULL,
        .slurm_step = *slurm_step() ? xstrdup(slurm_step()) : NULL,
        .finds_mps = finds_mps(),
        .denied_minors = getenv("BERTH_SIMULATE") ? 0 : denied_minors(),
        .lease = lease ? xstrdup(lease) : NULL,
        .namespaces = own_namespaces(),
    };
    if (sched_getaffinity(0, sizeof scope->cpus, &scope->cpus) < 0)
        for (int cpu = 0; cpu < MIN(sysconf(_SC_NPROCESSORS_ONLN), CPU_SETSIZE); cpu++)
            CPU_SET(cpu, &scope->cpus);
    struct cgroup_limits limits = cgroup_limits_read("", false);
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int cpus = CPU_COUNT(&scope->cpus);
    scope->cpu_quota = limits.cpus < cpus ? MAX((int)(limits.cpus + 0.999), 1) : cpus;
    scope->host_mem = MIN(physical, limits.memory);
    if (scope->in_slurm)
        scope->host_mem = MIN(scope->host_mem, slurm_memory(cpus));
}

/* Inside a job, removes the default variables that berth added, unless the job has changed them. */
static void drop_added(struct strings *env)
{
    struct strings added = {0};
    const char *list = env_get(env, ADDED_VARIABLE);
    strings_split(&added, list ? list : "", " ");
    for (size_t i = 0; i < added.count; i++) {
        char *name = added.items[i], *value = strchr(name, '=');
        if (!value)
            continue;
        *value++ = '\0';
        const char *now = env_get(env, name);
        if (now && streq(now, value))
            env_unset(env, name);
    }
    env_unset(env, ADDED_VARIABLE);
    strings_free(&added);
}

static void drop_guard(struct strings *env)
{
    if (!env_get(env, "BERTH_LEDGER"))
        return;
    char *guard = installed_path(GUARD_LIBRARY);
    env_remove_item(env, "LD_PRELOAD", guard);
    env_unset(env, "BERTH_LEDGER");
    free(guard);
}

/* umask() can only read the mask by changing it, which would affect other threads. */
static int read_umask(void)
{
    char text[512];
    const char *at = read_short_file("/proc/self/status", text, sizeof text) == 0
                         ? strstr(text, "Umask:")
                         : NULL;
    if (at)
        return strtol(at + strlen("Umask:"), NULL, 8);
    mode_t mask = umask(077);
    umask(mask);
    return mask;
}

static json_t *read_limits(void)
{
    json_t *limits = json_array();
    struct rlimit limit;
    for (int resource = 0; resource < RLIM_NLIMITS && getrlimit(resource, &limit) == 0;
         resource++) {
        json_array_append_new(limits, json_integer(limit.rlim_cur));
        json_array_append_new(limits, json_integer(limit.rlim_max));
    }
    return limits;
}

json_t *context_capture(const struct home *home, const char *queued_in)
{
    struct strings env = {0};
    strings_add_all(&env, environ);
    drop_added(&env);
    home_export(home, &env);
    json_t *context = json_object();
    if (queued_in) {
        drop_guard(&env);
        put_int(context, "umask", read_umask());
        put_int(context, "nice", getpriority(PRIO_PROCESS, 0));
        put(context, "limits", read_limits());
    }
    put_owned_text(context, "cwd", queued_in ? xstrdup(queued_in) : getcwd(NULL, 0));
    put(context, "env", json_from_strings(env.items));
    strings_free(&env);
    return context;
}
