#include "sched/fit.h"

#include "base/alloc.h"
#include "base/text.h"
#include "sched/packing.h"

/* The smallest auto lease still holds a CUDA context, which takes about 400 MiB. */
#define LEAST_AUTO_LEASE (512 * MIB)

/*
 * A small size may only mean that data is still loading. This limit holds until an attempt has
 * finished, or attempts of one size have been seen to work.
 */
#define EARLY_JOBS_PER_GPU 8

/* A fraction gives up at most this part of its size to foreign processes that have grown. */
#define FRACTION_CUT_DIVISOR 4

static bool is_exclusive(const struct gpu_view *gpu, const struct demand *demand)
{
    return gpu->exclusive && !(gpu->mps_server && demand->mps_client);
}

static bool suits(const struct machine_view *view, const struct demand *demand,
                  uint64_t min_gpu_mem, int g)
{
    if (demand->gpus > 1 && view->gpus[g].slice != UNKNOWN)
        return false; /* A CUDA process can use only one MIG slice. */
    return demand->kind == LEASE_WHOLE ||
           view->states[g].capacity >= MAX(MAX(demand->bytes, min_gpu_mem), 1);
}

/* The size that a lease should have on one GPU, and the least that will do. */
struct want {
    uint64_t bytes, least;
};

static struct want want_fraction(const struct gpu_view *gpu, double fraction)
{
    /*
     * Small foreign usage is subtracted first, so that four quarters always fit. If that usage
     * grows between the first quarter and the last, the last is cut by the difference.
     */
    uint64_t small = gpu->capacity - sched_ceiling(gpu);
    uint64_t bytes = (uint64_t)(fraction * (gpu->capacity - small)) / MIB * MIB;
    return (struct want){MAX(bytes, 1), MAX(bytes - MIN(small, bytes / FRACTION_CUT_DIVISOR), 1)};
}

static struct want want_auto(const struct gpu_view *gpu, const struct candidate *candidate,
                             bool empty)
{
    const struct forecast *forecast = &candidate->forecast;
    uint64_t ceiling = sched_ceiling(gpu);
    uint64_t min_gpu_mem = MIN(MAX(candidate->min_gpu_mem, LEAST_AUTO_LEASE), ceiling);
    if (candidate->alone || !forecast->known)
        return (struct want){ceiling, min_gpu_mem};
    uint64_t bytes = MIN(MAX(forecast->needs.bytes, min_gpu_mem), ceiling);
    bool seen_working = forecast->uniform && forecast->speeds && forecast->speeds->own.has_baseline;
    uint64_t padded =
        forecast->any_finished || seen_working ? bytes : MAX(bytes, ceiling / EARLY_JOBS_PER_GPU);
    /* An uncertain forecast must not leave an empty GPU without work. */
    return (struct want){padded, !empty ? padded : forecast->confident ? bytes : min_gpu_mem};
}

static struct want want_of(const struct gpu_view *gpu, const struct candidate *candidate,
                           bool empty)
{
    const struct demand *demand = candidate->demand;
    if (demand->kind == LEASE_AUTO)
        return want_auto(gpu, candidate, empty);
    if (demand->fraction > 0)
        return want_fraction(gpu, demand->fraction);
    return (struct want){demand->bytes, demand->bytes};
}

/*
 * Returns whether similar jobs have needed more than this GPU has, and another GPU has that much.
 */
static bool needs_larger_gpu(const struct machine_view *view, const struct candidate *candidate,
                             int g)
{
    uint64_t need = candidate->forecast.least_peak;
    if (need <= view->states[g].capacity)
        return false;
    gpuset_each (other, candidate->demand->allowed_gpus) {
        const struct gpu_view *gpu = &view->states[other];
        if ((gpu->status == GPU_OPEN || gpu->status == GPU_CLEARING) &&
            minus(gpu->capacity, gpu->status == GPU_OPEN ? gpu->foreign_bytes : 0) >= need)
            return true;
    }
    return false;
}

static enum obstacle lasting_obstacle(const struct machine_view *view,
                                      const struct candidate *candidate, int g)
{
    const struct gpu_view *gpu = &view->states[g];
    if (gpu->status == GPU_OUT_OF_SERVICE)
        return OBSTACLE_OUT_OF_SERVICE;
    if (!suits(view, candidate->demand, candidate->min_gpu_mem, g) ||
        needs_larger_gpu(view, candidate, g))
        return OBSTACLE_UNSUITED;
    if (gpu->status == GPU_PAUSED)
        return OBSTACLE_PAUSED;
    /* While a GPU is clearing, what looks like foreign memory may be the last job's. */
    if (gpu->status == GPU_CLEARING)
        return OBSTACLE_MEMORY_NOT_FREED;
    bool crowded =
        candidate->demand->kind == LEASE_WHOLE
            ? gpu->foreign_bytes >= FOREIGN_ALLOWANCE
            : minus(gpu->capacity, gpu->foreign_bytes) < want_of(gpu, candidate, true).least;
    return crowded || (is_exclusive(gpu, candidate->demand) && gpu->foreign_context)
               ? OBSTACLE_FOREIGN
               : OBSTACLE_NONE;
}

enum obstacle fit(const struct machine_view *view, const struct usage_totals *totals,
                  const struct candidate *candidate, int g, double now, uint64_t *bytes)
{
    const struct gpu_view *gpu = &view->states[g];
    const struct gpu_totals *sum = &totals->gpus[g];
    enum lease_kind kind = candidate->demand->kind;
    enum obstacle obstacle = lasting_obstacle(view, candidate, g);
    if (obstacle != OBSTACLE_NONE)
        return obstacle;

    bool exclusive = is_exclusive(gpu, candidate->demand);
    bool needs_all = kind == LEASE_WHOLE || exclusive ||
                     (kind == LEASE_AUTO && (candidate->alone || !candidate->forecast.known));
    if (gpu->claims > 0 && (kind == LEASE_WHOLE || exclusive ||
                            minus(gpu->capacity, gpu->foreign_bytes + gpu->claimed) <
                                want_of(gpu, candidate, true).least))
        return OBSTACLE_CLAIMED;
    if (gpu->other_daemon_next)
        return OBSTACLE_OTHER_DAEMON_NEXT;
    if (sum->profiling && kind != LEASE_WHOLE)
        return OBSTACLE_STARTING;
    if (sum->taken || (needs_all && sum->leases > 0))
        return OBSTACLE_TAKEN;
    if (sum->growing)
        return OBSTACLE_GROWING;
    struct want want = want_of(gpu, candidate, sum->leases == 0);
    const struct needs *needs = &candidate->forecast.needs;
    uint64_t spike = kind == LEASE_AUTO && sum->leases ? minus(needs->spike, want.least) : 0;
    uint64_t room = gpu_uncommitted_room(gpu, sum, spike);
    *bytes = MAX(MIN(want.bytes, room), want.least);
    if (room < want.least)
        return OBSTACLE_FULL;
    if (sum->leases == 0)
        return OBSTACLE_NONE;
    return packing_obstacle(view, totals, candidate, g, room / MAX(want.least, 1), now);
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
