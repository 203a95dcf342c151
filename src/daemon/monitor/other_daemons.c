#include "daemon/monitor/other_daemons.h"

#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"

/* An announced wait lapses unless it is renewed, so a stopped daemon cannot keep GPUs idle. */
#define RENEW_SECONDS 1.0
#define LAPSE_SECONDS 5.0

enum { MAX_NAMED = 3 };

void other_daemons_init(struct other_daemons *others, const struct machine *machine,
                        const struct home *home, const char *store_tag)
{
    others->machine = machine;
    others->self = (struct claim){
        .machine = home->simulator ? hash_text(HASH_SEED, home->simulator) >> 32 | 1 : 0,
        .daemon = hash_text(hash_text(HASH_SEED, home->store), store_tag) >> 32,
        .uid = geteuid(),
    };
}

/* Returns their next claim on the GPU after `claim`, or their first if that is NULL. */
static const struct claim *next_on(const struct other_daemons *others, int g,
                                   const struct claim *claim)
{
    if (others->count == 0)
        return NULL;
    uint64_t gpu = claim_gpu(others->machine->gpus[g].uuid);
    for (claim = claim ? claim + 1 : others->claims; claim < others->claims + others->count;
         claim++)
        if (claim->gpu == gpu)
            return claim;
    return NULL;
}

#define claims_each(claim, others, g)                                                              \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration takes none */                     \
    for (const struct claim *claim = NULL; ((claim) = next_on(others, g, claim));)

static uint64_t hash_leases(const struct other_daemons *others, int g)
{
    uint64_t hash = HASH_SEED;
    claims_each (claim, others, g)
        if (claim->kind != CLAIM_WAIT)
            hash = hash_bytes(hash, (uint64_t[]){claim->daemon, claim->key, claim->amount},
                              3 * sizeof hash);
    return hash;
}

gpuset other_daemons_refresh(struct other_daemons *others)
{
    uint64_t before[MAX_GPUS];
    int gpus = others->machine->count;
    for (int g = 0; g < gpus; g++)
        before[g] = hash_leases(others, g);

    size_t count;
    free(others->claims);
    others->claims = claims_read(&count);
    others->count = 0;
    for (const struct claim *claim = others->claims; count > 0; claim++, count--) {
        bool lapsed =
            claim->kind == CLAIM_WAIT && claim->key / 1e3 < clock_steady() - LAPSE_SECONDS;
        if (claim->machine == others->self.machine && claim->daemon != others->self.daemon &&
            !lapsed)
            others->claims[others->count++] = *claim;
    }

    gpuset changed = 0;
    for (int g = 0; g < gpus; g++)
        changed |= hash_leases(others, g) != before[g] ? gpuset_of(g) : 0;
    return changed;
}

static bool is_before_us(const struct other_daemons *others, const struct claim *wait)
{
    uint64_t ours = (others->waiting_since ? others->waiting_since : clock_steady()) * 1e3;
    return wait->amount < ours || (wait->amount == ours && wait->daemon < others->self.daemon);
}

static uint64_t leased(const struct other_daemons *others, int g, const struct claim *claim)
{
    return claim->kind == CLAIM_WHOLE   ? others->machine->states[g].capacity
           : claim->kind == CLAIM_SHARE ? claim->amount * MIB
                                        : 0;
}

void other_daemons_apply(const struct other_daemons *others, int g, struct gpu_view *gpu)
{
    claims_each (claim, others, g) {
        gpu->claims += claim->kind != CLAIM_WAIT;
        gpu->claimed += leased(others, g, claim);
        gpu->other_daemon_next |= claim->kind == CLAIM_WAIT && is_before_us(others, claim);
    }
    if (gpu->claims)
        gpu->claimed += others->excess[g];
}

json_t *other_daemons_pids(const struct other_daemons *others)
{
    json_t *pids = json_array();
    for (size_t i = 0; i < others->count; i++)
        if (others->claims[i].kind != CLAIM_WAIT)
            json_array_append_new(pids, json_integer(others->claims[i].pid));
    return pids;
}

uint64_t other_daemons_account(struct other_daemons *others, int g, const json_t *reading)
{
    const json_t *processes = get(reading, "processes");
    uint64_t hidden = 0;
    others->excess[g] = 0;
    claims_each (claim, others, g) {
        uint64_t used = 0, lease = leased(others, g, claim);
        struct process holder;
        for (size_t i = 0; lease && i < json_array_size(processes); i++) {
            json_t *process = json_array_get(processes, i);
            if (claim->pid > 0 && get_int(process, "neighbour") == claim->pid &&
                !get(process, "claimed")) {
                used += get_int(process, "bytes");
                put_bool(process, "claimed", true);
            }
        }
        others->excess[g] += used - MIN(used, lease);
        if (lease && (!processes || process_read(claim->pid, &holder) < 0))
            hidden += lease;
    }
    return hidden;
}

json_t *other_daemons_claim_names(const struct other_daemons *others, const struct lease *lease,
                                  uint64_t key, pid_t pid)
{
    struct claim claim = others->self;
    json_t *names = json_array();
    claim.kind = lease->kind == LEASE_WHOLE ? CLAIM_WHOLE : CLAIM_SHARE;
    claim.amount = (lease->bytes + MIB - 1) / MIB;
    claim.key = key;
    claim.pid = MAX(pid, 0);
    gpuset_each (g, lease->gpus) {
        claim.gpu = claim_gpu(others->machine->gpus[g].uuid);
        claim_add_name(names, &claim);
    }
    return names;
}

bool other_daemons_claim(struct other_daemons *others, struct held_claims *held,
                         const json_t *names, gpuset gpus)
{
    claims_hold(held, names);
    return !(other_daemons_refresh(others) & gpus);
}

bool other_daemons_come_first(const struct other_daemons *others, gpuset gpus)
{
    gpuset_each (g, gpus) {
        struct gpu_view gpu = {0};
        other_daemons_apply(others, g, &gpu);
        if (gpu.other_daemon_next)
            return true;
    }
    return false;
}

void other_daemons_announce_wait(struct other_daemons *others, bool waiting, gpuset wanted)
{
    double now = clock_steady();
    if (!waiting || !others->waiting_since)
        others->waiting_since = waiting ? now : 0;
    if (wanted == others->wanted && (!wanted || (others->wanted_since == others->waiting_since &&
                                                 now < others->renewed_at + RENEW_SECONDS)))
        return;
    others->wanted = wanted;
    others->wanted_since = others->waiting_since;
    others->renewed_at = now;

    struct claim claim = others->self;
    json_t *names = json_array();
    claim.kind = CLAIM_WAIT;
    claim.amount = others->waiting_since * 1e3;
    claim.key = now * 1e3;
    gpuset_each (g, wanted) {
        claim.gpu = claim_gpu(others->machine->gpus[g].uuid);
        claim_add_name(names, &claim);
    }
    claims_hold(&others->waits, names);
    json_decref(names);
}

static struct label user_of(const struct claim *claim)
{
    struct label label;
    const struct passwd *entry = getpwuid(claim->uid);
    if (entry)
        copy_text(label.text, sizeof label.text, entry->pw_name);
    else
        snprintf(label.text, sizeof label.text, "user %u", claim->uid);
    return label;
}

void other_daemons_describe(struct buffer *out, const struct other_daemons *others, int g,
                            bool waits)
{
    int count = 0;
    claims_each (claim, others, g) {
        if ((claim->kind == CLAIM_WAIT) != waits || count++ >= MAX_NAMED)
            continue;
        buffer_printf(out, "%s%s", count > 1 ? ", " : "", user_of(claim).text);
        if (!waits)
            buffer_printf(out, "'s job %s (%s)", job_id_format(job_id_of_key(claim->key)).text,
                          claim->kind == CLAIM_WHOLE ? "all of it"
                                                     : format_size(claim->amount * MIB).text);
    }
    if (count > MAX_NAMED)
        buffer_printf(out, " and %d more", count - MAX_NAMED);
}

json_t *other_daemons_to_json(const struct other_daemons *others, int g)
{
    json_t *array = json_array();
    claims_each (claim, others, g) {
        if (claim->kind == CLAIM_WAIT)
            continue;
        json_t *json = json_object();
        put_text(json, "user", user_of(claim).text);
        put_text(json, "job", job_id_format(job_id_of_key(claim->key)).text);
        put_int(json, "memory", leased(others, g, claim));
        json_array_append_new(array, json);
    }
    return array;
}
