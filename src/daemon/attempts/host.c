#include "daemon/attempts/host.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/attempts/attempt.h"
#include "daemon/jobs/queue.h"

/* Idle time is compared with the previous measurement only if that is at most this old. */
#define RECENT_SECONDS 5.0

/* Returns the cores that our jobs keep busy. */
static double measure_trees(struct attempts *attempts, const json_t *trees, double now)
{
    double cores = 0;
    attempts_each (attempt, attempts) {
        char pid[16];
        snprintf(pid, sizeof pid, "%d", attempt_root(attempt));
        const json_t *tree = get(trees, pid);
        if (!get(tree, "rss"))
            continue;
        double seconds = get_real(tree, "cpu_seconds");
        if (attempt->cpu_measured_at > 0)
            attempt->needs.cores =
                MAX(seconds - attempt->cpu_seconds, 0) / (now - attempt->cpu_measured_at);
        attempt->cpu_seconds = seconds;
        attempt->cpu_measured_at = now;
        attempt->needs.rss = MAX(attempt->needs.rss, (uint64_t)get_int(tree, "rss"));
        attempt->active.cores = attempt->needs.cores;
        attempt->active.rss = get_int(tree, "rss");
        cores += attempt->needs.cores;
    }
    return cores;
}

static void add_auto_cpus(const struct demand *demand, cpu_set_t *cpus, int *quota)
{
    if (demand->kind != LEASE_AUTO)
        return;
    CPU_OR(cpus, cpus, &demand->allowed_cpus);
    *quota = MAX(*quota, demand->cpu_quota);
}

void host_measure(struct attempts *attempts, const json_t *host)
{
    struct host_account *account = &attempts->accounts.host;
    double now = clock_steady(), idle = 0, busy = measure_trees(attempts, get(host, "trees"), now);
    cpu_set_t cpus = {0};
    int quota = 0;
    attempts_each (attempt, attempts)
        add_auto_cpus(&job_revision(attempt->job)->demand, &cpus, &quota);
    list_each (group, &attempts->jobs->groups, struct demand_group, link)
        add_auto_cpus(&group_head(group)->demand, &cpus, &quota);
    cpuset_each (cpu, &cpus) {
        char key[16];
        snprintf(key, sizeof key, "%d", cpu);
        idle += get_real(get(host, "idle_seconds"), key);
    }
    double idle_cores = quota - busy;
    if (CPU_EQUAL(&cpus, &account->cpus) && now - account->measured_at < RECENT_SECONDS)
        idle_cores = MIN(idle_cores, (idle - account->idle_seconds) / (now - account->measured_at));
    account->cpus = cpus;
    account->idle_seconds = idle;
    account->measured_at = now;
    account->view = (struct host){
        .known = true,
        .mem_total = get_int(host, "mem_total"),
        .mem_available = get_int(host, "mem_available"),
        .shm_total = get_int(host, "shm_total"),
        .shm_free = get_int(host, "shm_free"),
        .idle_cores = idle_cores,
    };
}
