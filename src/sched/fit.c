#include "sched/fit.h"

#include "base/alloc.h"
#include "base/text.h"
#include "sched/elastic.h"
#include "sched/spike.h"

#define BUSY_PERCENT 85
#define LEAST_AUTO_LEASE (512 * MIB)

/* Until a run has finished, a small size may only mean that its data is still loading. */
#define UNPROVEN_JOBS_PER_CARD 8

static double stagger(const struct forecast *forecast)
{
    /* The cap matters for jobs that grow all their lives, which would otherwise never pack. */
    double half_ramp = forecast->needs.ramp / 2;
    return forecast->firm     ? 0
           : forecast->proven ? MIN(half_ramp, forecast->needs.duration / 12)
                              : half_ramp;
}

static void count_auto(struct usage_totals *totals, struct gpu_totals *tally,
                       const struct active_lease *active, double now)
{
    const struct needs *needs = &active->forecast.needs;
    tally->growing |= active->wanted > active->lease.bytes && !active->ending;
    tally->profiling |= active->profiling;
    tally->load += needs->load;
    tally->spike = MAX(tally->spike, spike_reserve(active, active_lease_age(active, now)));
    tally->borrowed += spike_borrowed(active, active_lease_age(active, now));
    if (active_lease_settled(active, now))
        return;
    tally->foreseen += minus(needs->bytes, active->lease.bytes);
    tally->next_start = MAX(tally->next_start, active->started + stagger(&active->forecast));
    totals->due.cores += MAX(needs->cores - active->cores, 0);
    totals->due.rss += minus(needs->rss, active->rss);
}

void usage_totals_compute(struct usage_totals *totals, const struct machine_view *view, double now)
{
    *totals = (struct usage_totals){0};
    for (size_t t = 0; t < view->lease_count; t++) {
        const struct active_lease *active = view->leases[t];
        const struct lease *lease = &active->lease;
        CPU_OR(&totals->cores, &totals->cores, &lease->cores);
        totals->host_mem += lease->host_mem;
        gpuset_each (g, lease->gpus) {
            struct gpu_totals *tally = &totals->tallies[g];
            if (tally->leases++ == 0)
                tally->oldest = t;
            tally->newest = t;
            tally->taken |= lease->kind == LEASE_WHOLE || active->alone;
            tally->granted += lease->kind == LEASE_WHOLE ? view->states[g].capacity
                                                         : MAX(lease->bytes, active->used);
            if (lease->kind == LEASE_AUTO)
                count_auto(totals, tally, active, now);
        }
    }
}

uint64_t card_room(const struct gpu_view *card, const struct gpu_totals *tally)
{
    return minus(card->capacity,
                 card->foreign_bytes + card->peer_contexts + card->claimed + tally->granted);
}

uint64_t card_room_to_spare(const struct gpu_view *card, const struct gpu_totals *tally,
                            uint64_t spike)
{
    uint64_t reservations = minus(MAX(tally->spike, spike), tally->borrowed);
    return minus(card_room(card, tally), tally->foreseen + reservations);
}

static bool is_exclusive(const struct gpu_view *card, const struct demand *demand)
{
    return card->exclusive && !(card->mps_server && demand->mps_client);
}

bool card_is_busy(const struct gpu_view *card, const struct gpu_totals *tally)
{
    return MAX(card->utilization, tally->load) >= BUSY_PERCENT;
}

static bool suits(const struct machine_view *view, const struct demand *demand,
                  uint64_t min_gpu_mem, int g)
{
    if (demand->gpus > 1 && view->gpus[g].slice != UNKNOWN)
        return false; /* a CUDA process can use only one slice */
    return demand->kind == LEASE_WHOLE ||
           view->states[g].capacity >= MAX(MAX(demand->bytes, min_gpu_mem), 1);
}

/* The size that a lease should have on this card, and the least that will do. */
struct want {
    uint64_t bytes, least;
};

static struct want want_fraction(const struct gpu_view *card, double fraction)
{
    /*
     * A fraction is of the card less its small strangers, so that four quarters always fit. If
     * those grow between the first quarter and the last, the last is cut by the difference.
     */
    uint64_t small = card->capacity - sched_ceiling(card);
    uint64_t bytes = (uint64_t)(fraction * (card->capacity - small)) / MIB * MIB;
    return (struct want){MAX(bytes, 1), MAX(bytes - MIN(small, bytes / 4), 1)};
}

static struct want want_auto(const struct gpu_view *card, const struct candidate *candidate,
                             bool empty)
{
    const struct forecast *forecast = &candidate->forecast;
    uint64_t ceiling = sched_ceiling(card);
    uint64_t min_gpu_mem = MIN(MAX(candidate->min_gpu_mem, LEAST_AUTO_LEASE), ceiling);
    if (candidate->alone || !forecast->known)
        return (struct want){ceiling, min_gpu_mem};
    uint64_t bytes = MIN(MAX(forecast->needs.bytes, min_gpu_mem), ceiling);
    uint64_t padded = forecast->proven ? bytes : MAX(bytes, ceiling / UNPROVEN_JOBS_PER_CARD);
    /* A guess is no reason to leave a card without work. */
    return (struct want){padded, !empty ? padded : forecast->firm ? bytes : min_gpu_mem};
}

static struct want want_of(const struct gpu_view *card, const struct candidate *candidate,
                           bool empty)
{
    const struct demand *demand = candidate->demand;
    if (demand->kind == LEASE_AUTO)
        return want_auto(card, candidate, empty);
    if (demand->fraction > 0)
        return want_fraction(card, demand->fraction);
    return (struct want){demand->bytes, demand->bytes};
}

/* Packing must not make a sweep slower, so these apply only where a job would join others. */
static enum obstacle packing_obstacle(const struct machine_view *view,
                                      const struct usage_totals *totals,
                                      const struct candidate *candidate, int g, double now)
{
    const struct gpu_totals *tally = &totals->tallies[g];
    const struct needs *needs = &candidate->forecast.needs;
    const struct host *host = &view->host;
    if (now < tally->next_start)
        return OBSTACLE_STARTING;
    if (card_is_busy(&view->states[g], tally))
        return OBSTACLE_BUSY;
    if (!host->known)
        return OBSTACLE_NONE;
    if (host->mem_available < needs->rss + totals->due.rss + host->mem_total / 20)
        return OBSTACLE_HOST_RAM;
    if (host->shm_free < host->shm_total / 5)
        return OBSTACLE_HOST_SHM;
    if (needs->cores >= 0.25 && host->idle_cores < totals->due.cores + needs->cores / 2)
        return OBSTACLE_HOST_CPU;
    return OBSTACLE_NONE;
}

static enum obstacle lasting_obstacle(const struct machine_view *view,
                                      const struct candidate *candidate, int g)
{
    const struct gpu_view *card = &view->states[g];
    if (card->status == GPU_OUT_OF_SERVICE)
        return OBSTACLE_OUT_OF_SERVICE;
    if (!suits(view, candidate->demand, candidate->min_gpu_mem, g))
        return OBSTACLE_UNSUITED;
    if (card->status == GPU_PAUSED)
        return OBSTACLE_PAUSED;
    bool crowded =
        candidate->demand->kind == LEASE_WHOLE
            ? card->foreign_bytes >= FOREIGN_ALLOWANCE
            : minus(card->capacity, card->foreign_bytes) < want_of(card, candidate, true).least;
    if (card->status == GPU_CLEARING)
        return OBSTACLE_MEMORY_NOT_FREED; /* what looks like a stranger may be the last job's memory
                                           */
    return crowded || (is_exclusive(card, candidate->demand) && card->foreign_context)
               ? OBSTACLE_FOREIGN
               : OBSTACLE_NONE;
}

enum obstacle fit(const struct machine_view *view, const struct usage_totals *totals,
                  const struct candidate *candidate, int g, double now, uint64_t *bytes)
{
    const struct gpu_view *card = &view->states[g];
    const struct gpu_totals *tally = &totals->tallies[g];
    enum lease_kind kind = candidate->demand->kind;
    enum obstacle obstacle = lasting_obstacle(view, candidate, g);
    if (obstacle != OBSTACLE_NONE)
        return obstacle;

    bool exclusive = is_exclusive(card, candidate->demand);
    bool needs_all = kind == LEASE_WHOLE || exclusive ||
                     (kind == LEASE_AUTO && (candidate->alone || !candidate->forecast.known));
    if (card->claims > 0 && (kind == LEASE_WHOLE || exclusive ||
                             minus(card->capacity, card->foreign_bytes + card->claimed) <
                                 want_of(card, candidate, true).least))
        return OBSTACLE_CLAIMED;
    if (card->other_daemon_next)
        return OBSTACLE_OTHER_DAEMON_NEXT;
    if (tally->profiling && kind != LEASE_WHOLE)
        return OBSTACLE_STARTING;
    if (tally->taken || (needs_all && tally->leases > 0))
        return OBSTACLE_TAKEN;
    if (tally->growing)
        return OBSTACLE_GROWING;
    struct want want = want_of(card, candidate, tally->leases == 0);
    const struct needs *needs = &candidate->forecast.needs;
    uint64_t spike = kind == LEASE_AUTO && tally->leases ? minus(needs->spike, want.least) : 0;
    uint64_t room = card_room_to_spare(card, tally, spike);
    *bytes = MAX(MIN(want.bytes, room), want.least);
    if (room < want.least)
        return OBSTACLE_FULL;
    return kind == LEASE_AUTO && tally->leases > 0
               ? packing_obstacle(view, totals, candidate, g, now)
               : OBSTACLE_NONE;
}

enum obstacle sched_obstacle(const struct machine_view *view, const struct candidate *candidate,
                             int g, double now)
{
    struct usage_totals totals;
    uint64_t bytes;
    usage_totals_compute(&totals, view, now);
    return fit(view, &totals, candidate, g, now, &bytes);
}

gpuset sched_contested(const struct machine_view *view, const struct candidate *candidate,
                       double now)
{
    struct usage_totals totals;
    gpuset attainable = 0, contested = 0, fitting = 0;
    usage_totals_compute(&totals, view, now);
    gpuset_each (g, candidate->demand->allowed_gpus) {
        uint64_t bytes;
        enum obstacle obstacle = fit(view, &totals, candidate, g, now, &bytes);
        if (obstacle_is_lasting(obstacle))
            continue;
        attainable |= gpuset_of(g);
        if (obstacle == OBSTACLE_NONE)
            fitting |= gpuset_of(g);
        else if (obstacle == OBSTACLE_CLAIMED || obstacle == OBSTACLE_OTHER_DAEMON_NEXT)
            contested |= gpuset_of(g);
    }
    return contested && gpuset_count(attainable) >= candidate->demand->gpus ? contested | fitting
                                                                            : 0;
}

uint64_t sched_room(const struct machine_view *view, int g)
{
    struct usage_totals totals;
    usage_totals_compute(&totals, view, 0);
    return card_room(&view->states[g], &totals.tallies[g]);
}

static int check_gpus(const struct machine_view *view, const struct demand *demand,
                      struct error *err)
{
    int allowed = gpuset_count(demand->allowed_gpus), working = 0, suited = 0, slices = 0;
    uint64_t largest = 0;
    gpuset_each (g, demand->allowed_gpus) {
        if (view->states[g].status == GPU_OUT_OF_SERVICE)
            continue;
        working++;
        suited += suits(view, demand, 0, g);
        slices += view->gpus[g].slice != UNKNOWN;
        largest = MAX(largest, view->states[g].capacity);
    }
    if (suited >= demand->gpus)
        return 0;
    if (allowed < demand->gpus)
        return refuse(err, "the job needs %d GPUs, but may use only %d; ask for fewer",
                      demand->gpus, allowed);
    if (working < demand->gpus)
        return refuse(err,
                      "the job needs %d GPU%s, but %d of the %d that it may use %s out of "
                      "service; 'berth doctor' says why",
                      demand->gpus, plural(demand->gpus), allowed - working, allowed,
                      allowed - working == 1 ? "is" : "are");
    if (demand->gpus > 1 && working - slices < demand->gpus)
        return refuse(err,
                      "the job needs %d GPUs, but %d of the %d here are MIG slices, which "
                      "cannot be combined; ask for fewer",
                      demand->gpus, slices, working);
    if (largest == 0)
        return refuse(err, "the driver does not report GPU memory here, so berth cannot share a "
                           "GPU; ask for whole GPUs");
    if (suited > 0)
        return refuse(err, "the job needs %s on each of %d GPUs, but only %d can give that much",
                      format_size(demand->bytes).text, demand->gpus, suited);
    return refuse(err,
                  "the job needs %s of GPU memory, but the largest GPU that it may use can "
                  "give %s; ask for less, or for a whole GPU",
                  format_size(demand->bytes).text, format_size(largest).text);
}

int sched_check(const struct machine_view *view, const struct demand *demand, struct error *err)
{
    if (demand->cores > demand->cpu_quota)
        return refuse(err, "the job needs %d cores, but may use only %d; lower --cpus",
                      demand->cores, demand->cpu_quota);
    if (demand->host_mem > demand->host_mem_limit)
        return refuse(err, "the job needs %s of RAM, but may use only %s; lower --host-mem",
                      format_size(demand->host_mem).text, format_size(demand->host_mem_limit).text);
    return demand->gpus > 0 ? check_gpus(view, demand, err) : 0;
}
