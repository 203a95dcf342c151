#include "daemon/neighbours.h"

#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"

/* A wait is renewed, so that a daemon which is stopped does not keep GPUs idle for long. */
#define RENEW_SECONDS 1.0
#define LAPSE_SECONDS 5.0

enum { MOST_NAMED = 3 };

void neighbours_start(struct daemon *daemon)
{
    const char *simulator = daemon->home.simulator;
    daemon->neighbours = xcalloc(1, sizeof *daemon->neighbours);
    daemon->neighbours->self = (struct claim){
        .machine = simulator ? hash_text(HASH_SEED, simulator) >> 32 | 1 : 0,
        .daemon =
            hash_text(hash_text(HASH_SEED, daemon->home.store), store_tag(daemon->store)) >> 32,
        .uid = geteuid(),
    };
}

/* The next of their claims on a GPU after `claim`, or the first for NULL. */
static const struct claim *next_on(const struct daemon *daemon, int g, const struct claim *claim)
{
    const struct neighbours *neighbours = daemon->neighbours;
    if (neighbours->count == 0)
        return NULL;
    uint64_t gpu = claim_gpu(daemon->machine.gpus[g].uuid);
    for (claim = claim ? claim + 1 : neighbours->claims;
         claim < neighbours->claims + neighbours->count; claim++)
        if (claim->gpu == gpu)
            return claim;
    return NULL;
}

#define claims_each(claim, daemon, g)                                                              \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration takes none */                     \
    for (const struct claim *claim = NULL; ((claim) = next_on(daemon, g, claim));)

static uint64_t hash_promises(const struct daemon *daemon, int g)
{
    uint64_t hash = HASH_SEED;
    claims_each (claim, daemon, g)
        if (claim->kind != CLAIM_WAIT)
            hash = hash_bytes(hash, (uint64_t[]){claim->daemon, claim->key, claim->amount},
                              3 * sizeof hash);
    return hash;
}

gpuset neighbours_refresh(struct daemon *daemon)
{
    struct neighbours *neighbours = daemon->neighbours;
    uint64_t before[MAX_GPUS];
    int gpus = daemon->machine.count;
    for (int g = 0; g < gpus; g++)
        before[g] = hash_promises(daemon, g);

    size_t count;
    free(neighbours->claims);
    neighbours->claims = claims_read(&count);
    neighbours->count = 0;
    for (const struct claim *claim = neighbours->claims; count > 0; claim++, count--) {
        bool lapsed =
            claim->kind == CLAIM_WAIT && claim->key / 1e3 < clock_steady() - LAPSE_SECONDS;
        if (claim->machine == neighbours->self.machine &&
            claim->daemon != neighbours->self.daemon && !lapsed)
            neighbours->claims[neighbours->count++] = *claim;
    }

    gpuset changed = 0;
    for (int g = 0; g < gpus; g++)
        changed |= hash_promises(daemon, g) != before[g] ? gpuset_of(g) : 0;
    return changed;
}

static bool is_before_us(const struct neighbours *neighbours, const struct claim *wait)
{
    uint64_t ours = (neighbours->waiting_since ? neighbours->waiting_since : clock_steady()) * 1e3;
    return wait->amount < ours || (wait->amount == ours && wait->daemon < neighbours->self.daemon);
}

static uint64_t promised(const struct daemon *daemon, int g, const struct claim *claim)
{
    return claim->kind == CLAIM_WHOLE   ? daemon->machine.states[g].capacity
           : claim->kind == CLAIM_SHARE ? claim->amount * MIB
                                        : 0;
}

void neighbours_apply(const struct daemon *daemon, int g, struct gpu_view *card)
{
    const struct neighbours *neighbours = daemon->neighbours;
    claims_each (claim, daemon, g) {
        card->claims += claim->kind != CLAIM_WAIT;
        card->claimed += promised(daemon, g, claim);
        card->other_daemon_next |= claim->kind == CLAIM_WAIT && is_before_us(neighbours, claim);
    }
    if (card->claims)
        card->claimed += neighbours->excess[g];
}

json_t *neighbours_pids(const struct daemon *daemon)
{
    json_t *pids = json_array();
    for (size_t i = 0; i < daemon->neighbours->count; i++)
        if (daemon->neighbours->claims[i].kind != CLAIM_WAIT)
            json_array_append_new(pids, json_integer(daemon->neighbours->claims[i].pid));
    return pids;
}

uint64_t neighbours_account(struct daemon *daemon, int g, const json_t *reading)
{
    const json_t *processes = get(reading, "processes");
    uint64_t hidden = 0;
    daemon->neighbours->excess[g] = 0;
    claims_each (claim, daemon, g) {
        uint64_t used = 0, promise = promised(daemon, g, claim);
        struct process holder;
        for (size_t i = 0; promise && i < json_array_size(processes); i++) {
            json_t *process = json_array_get(processes, i);
            if (claim->pid > 0 && get_int(process, "neighbour") == claim->pid &&
                !get(process, "claimed")) {
                used += get_int(process, "bytes");
                put_bool(process, "claimed", true);
            }
        }
        daemon->neighbours->excess[g] += used - MIN(used, promise);
        if (promise && (!processes || process_read(claim->pid, &holder) < 0))
            hidden += promise;
    }
    return hidden;
}

json_t *neighbours_names(const struct daemon *daemon, const struct lease *lease, uint64_t key,
                         pid_t pid)
{
    struct claim claim = daemon->neighbours->self;
    json_t *names = json_array();
    claim.kind = lease->kind == LEASE_WHOLE ? CLAIM_WHOLE : CLAIM_SHARE;
    claim.amount = (lease->bytes + MIB - 1) / MIB;
    claim.key = key;
    claim.pid = MAX(pid, 0);
    gpuset_each (g, lease->gpus) {
        claim.gpu = claim_gpu(daemon->machine.gpus[g].uuid);
        claim_add_name(names, &claim);
    }
    return names;
}

bool neighbours_stake(struct daemon *daemon, struct held_claims *held, const json_t *names,
                      gpuset gpus)
{
    claims_hold(held, names);
    return !(neighbours_refresh(daemon) & gpus);
}

bool neighbours_come_first(const struct daemon *daemon, gpuset gpus)
{
    gpuset_each (g, gpus) {
        struct gpu_view card = {0};
        neighbours_apply(daemon, g, &card);
        if (card.other_daemon_next)
            return true;
    }
    return false;
}

void neighbours_wait(struct daemon *daemon, bool waiting, gpuset wanted)
{
    struct neighbours *neighbours = daemon->neighbours;
    double now = clock_steady();
    if (!waiting || !neighbours->waiting_since)
        neighbours->waiting_since = waiting ? now : 0;
    if (wanted == neighbours->wanted &&
        (!wanted || (neighbours->wanted_since == neighbours->waiting_since &&
                     now < neighbours->renewed_at + RENEW_SECONDS)))
        return;
    neighbours->wanted = wanted;
    neighbours->wanted_since = neighbours->waiting_since;
    neighbours->renewed_at = now;

    struct claim claim = neighbours->self;
    json_t *names = json_array();
    claim.kind = CLAIM_WAIT;
    claim.amount = neighbours->waiting_since * 1e3;
    claim.key = now * 1e3;
    gpuset_each (g, wanted) {
        claim.gpu = claim_gpu(daemon->machine.gpus[g].uuid);
        claim_add_name(names, &claim);
    }
    claims_hold(&neighbours->waits, names);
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

void neighbours_describe(struct buffer *out, const struct daemon *daemon, int g, bool waits)
{
    int count = 0;
    claims_each (claim, daemon, g) {
        if ((claim->kind == CLAIM_WAIT) != waits || count++ >= MOST_NAMED)
            continue;
        buffer_printf(out, "%s%s", count > 1 ? ", " : "", user_of(claim).text);
        if (!waits)
            buffer_printf(out, "'s job %s (%s)", job_id_format(job_id_of_key(claim->key)).text,
                          claim->kind == CLAIM_WHOLE ? "all of it"
                                                     : format_size(claim->amount * MIB).text);
    }
    if (count > MOST_NAMED)
        buffer_printf(out, " and %d more", count - MOST_NAMED);
}

json_t *neighbours_to_json(const struct daemon *daemon, int g)
{
    json_t *array = json_array();
    claims_each (claim, daemon, g) {
        if (claim->kind == CLAIM_WAIT)
            continue;
        json_t *json = json_object();
        put_text(json, "user", user_of(claim).text);
        put_text(json, "job", job_id_format(job_id_of_key(claim->key)).text);
        put_int(json, "memory", promised(daemon, g, claim));
        json_array_append_new(array, json);
    }
    return array;
}
