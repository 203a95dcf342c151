#include "daemon/attempts/accounts.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/attempts/attempt.h"
#include "daemon/attempts/course.h"
#include "sched/elastic.h"

/*
 * The ledger and the driver disagree briefly while a CUDA context is created or destroyed. A job is
 * marked as escaped only after this many such samples in a row.
 */
#define SAMPLES_TO_CALL_ESCAPE 3

/* On a peer GPU, a job may hold this much beyond its ledger before that counts as an escape. */
#define PEER_SLACK GIB

/* A GPU waits at most this long for an ended job's memory, and need not get the last bytes back. */
#define CLEARING_SECONDS 5.0
#define CLEARING_SLACK (64 * MIB)

/* The processes of a job inside another are charged to the outer job too, so only that counts. */
static bool is_accounted(const struct attempt *attempt)
{
    return !attempt->job->batch->parent;
}

/* What our jobs account for on one GPU, in one sample. */
struct findings {
    const json_t *reading;
    int jobs;               /* How many of them may hold memory there. */
    uint64_t unlisted;      /* What their ledgers show, but the driver does not list for them. */
    struct attempt *unseen; /* An attempt for which the driver lists nothing. */
    struct ledger_account account; /* That attempt's account. */
};

/* Fills `held` by the position of each GPU. */
static void read_ledger(struct attempts *attempts, struct attempt *attempt,
                        struct ledger_account held[MAX_GPUS])
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    size_t count = attempt->ledger && ledger_was_charged(attempt->ledger)
                       ? ledger_read(attempt->ledger, accounts)
                       : 0;
    memset(held, 0, attempts->machine->count * sizeof *held);
    for (size_t i = 0; i < count; i++) {
        int g = gpu_find(attempts->machine->gpus, attempts->machine->count, accounts[i].uuid);
        if (g >= 0)
            held[g] = accounts[i];
    }
}

void accounts_prepare(struct attempts *attempts)
{
    attempts_each (attempt, attempts) {
        struct ledger_account held[MAX_GPUS];
        if (!attempt->ledger || !is_accounted(attempt))
            continue;
        ledger_begin_reconcile(attempt->ledger);
        read_ledger(attempts, attempt, held);
        for (int g = 0; g < attempts->machine->count; g++)
            attempt->held_before[g] = held[g].used;
    }
}

static bool is_charged_for(const struct attempt *attempt, pid_t root)
{
    if (root == attempt_root(attempt))
        return true;
    attempts_each (inner, attempt->owner)
        if (root == attempt_root(inner))
            return attempt_is_queued_inside(inner, attempt);
    return false;
}

/* Returns what the driver lists for the attempt. Sets `unguarded` if a process has no guard. */
static uint64_t listed_bytes(struct attempt *attempt, const json_t *reading, bool *unguarded)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < json_array_size(get(reading, "processes")); i++) {
        const json_t *process = json_array_get(get(reading, "processes"), i);
        if (!get(process, "bytes") || !is_charged_for(attempt, get_int(process, "keeper")))
            continue;
        bytes += get_int(process, "bytes");
        *unguarded |= attempt->ledger && get_bool(process, "compute") &&
                      ledger_reconcile(attempt->ledger, get_text(reading, "uuid"),
                                       get_int(process, "pid"), get_int(process, "bytes")) < 0;
    }
    return bytes;
}

/* A process may hold several leases. Its memory under one is not an escape from another. */
static bool root_has_lease_on(struct attempts *attempts, const struct attempt *attempt, int g)
{
    attempts_each (other, attempts)
        if (attempt_root(other) == attempt_root(attempt) && gpuset_has(other->active.lease.gpus, g))
            return true;
    return false;
}

static void add_findings(struct findings *findings, struct attempt *attempt, int g,
                         const struct ledger_account *account, uint64_t listed)
{
    uint64_t throughout = MIN(account->used, attempt->held_before[g]);
    findings->jobs += account->used || attempt->held_before[g] || listed ||
                      (!attempt->ledger && gpuset_has(attempt->active.lease.gpus, g));
    if (listed) {
        /* The driver counts managed memory in the GPU's use, but not in the process's. */
        findings->unlisted += MIN(account->managed, throughout - MIN(throughout, listed));
    } else if (throughout) {
        findings->unlisted += throughout;
        findings->unseen = attempt;
        findings->account = *account;
    }
}

static void reconcile_attempt(struct attempts *attempts, struct attempt *attempt,
                              struct findings findings[])
{
    struct ledger_account accounts[MAX_GPUS];
    uint64_t listed[MAX_GPUS] = {0}, most = 0;
    bool escaped = false;
    for (int g = 0; g < attempts->machine->count; g++)
        listed[g] = listed_bytes(attempt, findings[g].reading, &escaped);
    read_ledger(attempts, attempt, accounts);
    for (int g = 0; g < attempts->machine->count; g++) {
        uint64_t held = accounts[g].used, bytes = MAX(listed[g], held);
        struct gpu_account *gpu = &attempts->accounts.gpus[g];
        add_findings(&findings[g], attempt, g, &accounts[g], listed[g]);
        contexts_note_measured(attempts, g, accounts[g].context_size);
        if (gpuset_has(attempt->active.lease.gpus, g)) {
            uint64_t used = escaped || !attempt->ledger ? bytes : held;
            course_note_memory(attempt, g, used, accounts[g].peak);
            most = MAX(most, used);
        } else if (attempt->request.peers && listed[g] <= held + PEER_SLACK) {
            gpu->peer_contexts += bytes;
        } else if (bytes > 0 && !root_has_lease_on(attempts, attempt, g)) {
            gpu->escaped += bytes;
            escaped = true;
        }
    }
    gpuset_each (g, attempt->active.lease.gpus)
        if (most != attempt->measured || (most > 0 && attempts->machine->states[g].utilization > 0))
            attempt->gpu_active_at = clock_steady();
    attempt->measured = most;
    if (attempt->active.lease.kind != LEASE_AUTO)
        attempt->active.used = most;
    attempt->escapes = escaped ? attempt->escapes + 1 : 0;
    if (attempt->escapes >= SAMPLES_TO_CALL_ESCAPE)
        attempt_record(attempt)->escaped = true;
}

/* A GPU's utilisation is divided evenly among its jobs, once none of them is still starting. */
static void measure_load(struct attempts *attempts)
{
    int leases[MAX_GPUS] = {0};
    gpuset starting = 0;
    double now = clock_steady();
    attempts_each (attempt, attempts) {
        const struct active_lease *active = &attempt->active;
        gpuset_each (g, is_accounted(attempt) ? active->lease.gpus : 0)
            leases[g]++;
        if (active->lease.kind == LEASE_AUTO ? !active_lease_settled(active, now) : !active->used)
            starting |= active->lease.gpus;
    }
    attempts_each (attempt, attempts) {
        int g = gpuset_next(attempt->active.lease.gpus & ~starting, 0);
        if (g < 0 || !is_accounted(attempt) || attempts->machine->states[g].utilization == UNKNOWN)
            continue;

        double load = (double)attempts->machine->states[g].utilization / leases[g];
        attempt->needs.load += (load - attempt->needs.load) / ++attempt->load_samples;
    }
}

static void find_foreign(struct attempts *attempts, int g, const struct findings *findings)
{
    struct monitor *monitor = attempts->monitor;
    struct gpu_view theirs = {0};
    uint64_t unlisted = findings->unlisted;
    uint64_t hidden = other_daemons_account(&monitor->others, g, findings->reading);
    other_daemons_apply(&monitor->others, g, &theirs);
    contexts_note_jobs(attempts, g, findings->reading, findings->jobs + theirs.claims);
    if (findings->unseen && findings->unlisted == findings->account.used)
        unlisted = contexts_infer(findings->unseen, g, findings->reading, &findings->account);
    attempts->accounts.gpus[g].pids_in_doubt = findings->unseen;
    monitor_update_foreign(monitor, g, findings->reading, unlisted + hidden,
                           findings->unseen || hidden);
}

void accounts_await_memory(struct attempts *attempts, gpuset gpus)
{
    gpuset_each (g, gpus) {
        struct gpu_account *gpu = &attempts->accounts.gpus[g];
        if (gpu->clearing_until == 0)
            gpu->clear_level = attempts->machine->states[g].foreign.unnamed + CLEARING_SLACK;
        gpu->clearing_until = clock_steady() + CLEARING_SECONDS;
        gpu->sample_needed = monitor_want(attempts->monitor, false);
    }
}

static void update_clearing(struct gpu_account *gpu, const struct monitor *monitor, int g)
{
    if (monitor->answered >= gpu->sample_needed &&
        (monitor->machine.states[g].foreign.unnamed <= gpu->clear_level ||
         monitor->answered_at >= gpu->clearing_until))
        gpu->clearing_until = 0;
}

void accounts_reconcile(struct attempts *attempts, const json_t *sample)
{
    const struct machine *machine = attempts->machine;
    struct findings findings[MAX_GPUS] = {0};
    for (size_t i = 0; i < json_array_size(get(sample, "gpus")); i++) {
        const json_t *reading = json_array_get(get(sample, "gpus"), i);
        int g = gpu_find(machine->gpus, machine->count, get_text(reading, "uuid"));
        if (g >= 0)
            findings[g].reading = reading;
    }
    for (int g = 0; g < machine->count; g++)
        attempts->accounts.gpus[g].escaped = attempts->accounts.gpus[g].peer_contexts = 0;
    attempts_each (attempt, attempts)
        if (is_accounted(attempt))
            reconcile_attempt(attempts, attempt, findings);
    for (int g = 0; g < machine->count; g++) {
        if (findings[g].reading)
            find_foreign(attempts, g, &findings[g]);
        update_clearing(&attempts->accounts.gpus[g], attempts->monitor, g);
    }
    measure_load(attempts);
    courses_record(attempts);
    if (get(sample, "host"))
        host_measure(attempts, get(sample, "host"));
}
