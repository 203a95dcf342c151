/* Holds the ledgers against the driver's figures, so that what the guard cannot see is budgeted. */
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/keepers.h"
#include "daemon/monitor.h"
#include "daemon/neighbours.h"
#include "daemon/queue.h"
#include "daemon/run.h"
#include "ledger/ledger.h"
#include "sched/elastic.h"

/* A context that is being made or destroyed is in one book and not the other, but not for long. */
#define SAMPLES_TO_CALL_ESCAPE 3

static bool is_accounted(const struct run *run)
{
    return !run->job->batch->parent; /* an inner job's processes are charged to the outer one too */
}

/* What our jobs account for on one GPU, in one sample. */
struct findings {
    const json_t *reading;
    int jobs;                      /* that may hold memory there */
    uint64_t unlisted;             /* in their ledgers, but not under their pids */
    struct run *unseen;            /* one of which the driver lists nothing, */
    struct ledger_account account; /* and its account */
};

/* Fills `held` by the position of each GPU. */
static void read_ledger(struct daemon *daemon, struct run *run,
                        struct ledger_account held[MAX_GPUS])
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    size_t count =
        run->ledger && ledger_was_charged(run->ledger) ? ledger_read(run->ledger, accounts) : 0;
    memset(held, 0, daemon->machine.count * sizeof *held);
    for (size_t i = 0; i < count; i++) {
        int g = gpu_find(daemon->machine.gpus, daemon->machine.count, accounts[i].uuid);
        if (g >= 0)
            held[g] = accounts[i];
    }
}

void accounts_mark(struct daemon *daemon)
{
    list_each (run, &daemon->runs, struct run, link) {
        struct ledger_account held[MAX_GPUS];
        if (!run->ledger || !is_accounted(run))
            continue;
        ledger_begin_reconcile(run->ledger);
        read_ledger(daemon, run, held);
        for (int g = 0; g < daemon->machine.count; g++)
            run->held_before[g] = held[g].used;
    }
}

/* What the driver lists under the run's keeper on one GPU. `unguarded` is set if any has escaped.
 */
static uint64_t listed_bytes(struct run *run, const json_t *reading, bool *unguarded)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < json_array_size(get(reading, "processes")); i++) {
        const json_t *process = json_array_get(get(reading, "processes"), i);
        if (get_int(process, "keeper") != run_root(run) || !get(process, "bytes"))
            continue;
        bytes += get_int(process, "bytes");
        *unguarded |= run->ledger && get_bool(process, "compute") &&
                      ledger_reconcile(run->ledger, get_text(reading, "uuid"),
                                       get_int(process, "pid"), get_int(process, "bytes")) < 0;
    }
    return bytes;
}

/* One process may hold several leases, and what it has on the GPUs of one is no escape from
 * another. */
static bool root_has_lease_on(struct daemon *daemon, const struct run *run, int g)
{
    list_each (other, &daemon->runs, struct run, link)
        if (run_root(other) == run_root(run) && gpuset_has(other->active.lease.gpus, g))
            return true;
    return false;
}

static void add_findings(struct findings *findings, struct run *run, int g,
                         const struct ledger_account *account, uint64_t listed)
{
    uint64_t throughout = MIN(account->used, run->held_before[g]);
    findings->jobs += account->used || run->held_before[g] || listed ||
                      (!run->ledger && gpuset_has(run->active.lease.gpus, g));
    if (listed) {
        /* The driver counts managed memory in the card's use, but not in the process's. */
        findings->unlisted += MIN(account->managed, throughout - MIN(throughout, listed));
    } else if (throughout) {
        findings->unlisted += throughout;
        findings->unseen = run;
        findings->account = *account;
    }
}

static void reconcile_run(struct daemon *daemon, struct run *run, struct findings findings[])
{
    struct ledger_account accounts[MAX_GPUS];
    uint64_t listed[MAX_GPUS] = {0}, most = 0;
    bool escaped = false;
    for (int g = 0; g < daemon->machine.count; g++)
        listed[g] = listed_bytes(run, findings[g].reading, &escaped);
    read_ledger(daemon, run, accounts);
    for (int g = 0; g < daemon->machine.count; g++) {
        uint64_t held = accounts[g].used, bytes = MAX(listed[g], held);
        struct gpu_watch *watch = &daemon->monitor->gpus[g];
        add_findings(&findings[g], run, g, &accounts[g], listed[g]);
        contexts_note_measured(daemon, g, accounts[g].context_size);
        if (gpuset_has(run->active.lease.gpus, g)) {
            most = MAX(most, escaped || !run->ledger ? bytes : held);
        } else if (run->job->batch->request.peers && listed[g] <= held + GIB) {
            watch->peer_contexts += bytes;
        } else if (bytes > 0 && !root_has_lease_on(daemon, run, g)) {
            watch->escaped += bytes;
            escaped = true;
        }
    }
    gpuset_each (g, run->active.lease.gpus)
        if (most != run->measured || (most > 0 && daemon->machine.states[g].utilization > 0))
            run->gpu_active_at = clock_steady();
    run->measured = most;
    if (run->active.lease.kind != LEASE_AUTO)
        run->active.used = most;
    run->escapes = escaped ? run->escapes + 1 : 0;
    if (run->escapes >= SAMPLES_TO_CALL_ESCAPE)
        put_bool(job_last_attempt(&run->job->record), "escaped", true);
}

/* A GPU's load is shared out evenly, and only while no job on it is still starting. */
static void measure_load(struct daemon *daemon)
{
    int leases[MAX_GPUS] = {0};
    gpuset starting = 0;
    double now = clock_steady();
    list_each (run, &daemon->runs, struct run, link) {
        const struct active_lease *active = &run->active;
        gpuset_each (g, is_accounted(run) ? active->lease.gpus : 0)
            leases[g]++;
        if (active->lease.kind == LEASE_AUTO ? !active_lease_settled(active, now) : !active->used)
            starting |= active->lease.gpus;
    }
    list_each (run, &daemon->runs, struct run, link) {
        int g = gpuset_next(run->active.lease.gpus & ~starting, 0);
        if (g < 0 || !is_accounted(run) || daemon->machine.states[g].utilization == UNKNOWN)
            continue;

        double load = (double)daemon->machine.states[g].utilization / leases[g];
        run->needs.load += (load - run->needs.load) / ++run->load_samples;
    }
}

/* Returns the cores that our jobs keep busy. */
static double measure_trees(struct daemon *daemon, const json_t *trees, double now)
{
    double cores = 0;
    list_each (run, &daemon->runs, struct run, link) {
        char pid[16];
        snprintf(pid, sizeof pid, "%d", run_root(run));
        const json_t *tree = get(trees, pid);
        if (!get(tree, "rss"))
            continue;
        double seconds = get_real(tree, "cpu_seconds");
        if (run->cpu_measured_at > 0)
            run->needs.cores = MAX(seconds - run->cpu_seconds, 0) / (now - run->cpu_measured_at);
        run->cpu_seconds = seconds;
        run->cpu_measured_at = now;
        run->needs.rss = MAX(run->needs.rss, (uint64_t)get_int(tree, "rss"));
        run->active.cores = run->needs.cores;
        run->active.rss = get_int(tree, "rss");
        cores += run->needs.cores;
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

static void measure_host(struct daemon *daemon, const json_t *host)
{
    struct monitor *monitor = daemon->monitor;
    double now = clock_steady(), idle = 0, busy = measure_trees(daemon, get(host, "trees"), now);
    cpu_set_t cpus = {0};
    int quota = 0;
    list_each (run, &daemon->runs, struct run, link)
        add_auto_cpus(&run->job->batch->demand, &cpus, &quota);
    list_each (lane, &daemon->lanes, struct lane, link)
        add_auto_cpus(&lane_head(lane)->demand, &cpus, &quota);
    cpuset_each (cpu, &cpus) {
        char key[16];
        snprintf(key, sizeof key, "%d", cpu);
        idle += get_real(get(host, "idle_seconds"), key);
    }
    double idle_cores = quota - busy;
    if (CPU_EQUAL(&cpus, &monitor->idle_cpus) && now - monitor->idle_measured_at < 5)
        idle_cores =
            MIN(idle_cores, (idle - monitor->idle_seconds) / (now - monitor->idle_measured_at));
    monitor->idle_cpus = cpus;
    monitor->idle_seconds = idle;
    monitor->idle_measured_at = now;
    monitor->host = (struct host){
        .known = true,
        .mem_total = get_int(host, "mem_total"),
        .mem_available = get_int(host, "mem_available"),
        .shm_total = get_int(host, "shm_total"),
        .shm_free = get_int(host, "shm_free"),
        .idle_cores = idle_cores,
    };
}

static void find_strangers(struct daemon *daemon, int g, const struct findings *findings)
{
    struct gpu_view theirs = {0};
    uint64_t unlisted = findings->unlisted;
    uint64_t hidden = neighbours_account(daemon, g, findings->reading);
    neighbours_apply(daemon, g, &theirs);
    contexts_note_jobs(daemon, g, findings->reading, findings->jobs + theirs.claims);
    if (findings->unseen && findings->unlisted == findings->account.used)
        unlisted =
            contexts_infer(daemon, g, findings->reading, findings->unseen, &findings->account);
    daemon->monitor->gpus[g].pids_in_doubt = findings->unseen;
    foreign_usage_update(&daemon->machine.states[g].foreign, findings->reading, unlisted + hidden,
                         findings->unseen || hidden);
}

void accounts_reconcile(struct daemon *daemon, const json_t *sample)
{
    struct machine *machine = &daemon->machine;
    struct findings findings[MAX_GPUS] = {0};
    for (size_t i = 0; i < json_array_size(get(sample, "gpus")); i++) {
        const json_t *reading = json_array_get(get(sample, "gpus"), i);
        int g = gpu_find(machine->gpus, machine->count, get_text(reading, "uuid"));
        if (g >= 0)
            findings[g].reading = reading;
    }
    for (int g = 0; g < machine->count; g++)
        daemon->monitor->gpus[g].escaped = daemon->monitor->gpus[g].peer_contexts = 0;
    list_each (run, &daemon->runs, struct run, link)
        if (is_accounted(run))
            reconcile_run(daemon, run, findings);
    for (int g = 0; g < machine->count; g++)
        if (findings[g].reading)
            find_strangers(daemon, g, &findings[g]);
    measure_load(daemon);
    if (get(sample, "host"))
        measure_host(daemon, get(sample, "host"));
}
