/* The policy tries out futures of the machine, and asks sched_place() what would start in each. */
#include "sched/preempt.h"

#include <limits.h>
#include <string.h>

#include "base/map.h"
#include "sched/totals.h"

/*
 * These bound the time of one call. It makes room for the rest when the next job has ended. Each
 * future that it tries takes one unit of effort for each lease.
 */
enum { MOST_HELPED = 16, MOST_PLACED = 256, MOST_EFFORT = 500000 };

/* As an argument for a GPU, this stands for all that a job needs. */
enum { WHOLE_MACHINE = -1 };

struct future {
    struct machine_view view; /* update_view() fills in its leases. */
    double now;
    struct active_lease **leases; /* The oldest comes first. */
    bool *ends;                   /* For each lease, whether it is chosen to give way. */
    size_t lease_count;
    struct active_lease *started; /* The leases of the jobs that start in this future. */
    size_t started_count;
    size_t effort;

    struct candidate *waiting, **order; /* Copies, as sched_place() changes what it is given. */
    size_t candidate_count;
    size_t waiting_count; /* Only so many of the first are considered yet. */
    int priority;         /* That of the last of those. */
};

/* The jobs of a group may need far less room once one of them has shown its size. */
static void await_profile(struct future *future, const struct active_lease *active)
{
    for (size_t i = 0; active->profiling && i < future->candidate_count; i++)
        if (future->waiting[i].demand_group == active->demand_group)
            future->waiting[i].queued = 0;
}

static void future_open(struct future *future, const struct machine_view *view,
                        struct candidate *const *candidates, size_t count, double now)
{
    size_t most = view->lease_count + MOST_PLACED;
    *future = (struct future){.view = *view,
                              .now = now,
                              .candidate_count = count,
                              .leases = xcalloc(most, sizeof *future->leases),
                              .ends = xcalloc(most, sizeof *future->ends),
                              .started = xcalloc(MOST_PLACED, sizeof *future->started),
                              .waiting = xcalloc(count, sizeof *future->waiting),
                              .order = xcalloc(count, sizeof *future->order)};
    future->view.leases = xcalloc(most, sizeof *future->view.leases);
    for (size_t i = 0; i < view->lease_count; i++)
        if (!view->leases[i]->ending)
            future->leases[future->lease_count++] = view->leases[i];
    for (struct gpu_view *gpu = future->view.states; gpu < future->view.states + MAX_GPUS; gpu++)
        if (gpu->status == GPU_CLEARING) {
            gpu->status = GPU_OPEN;
            gpu->foreign_bytes = 0;
            gpu->foreign_context = false;
        }
    /* Several candidates of one group all count its waiting jobs, so the first takes them. */
    struct map groups = {0};
    for (size_t i = 0; i < count; i++) {
        future->waiting[i] = *candidates[i];
        future->waiting[i].queued =
            map_get(&groups, candidates[i]->demand_group) ? 0 : MAX(candidates[i]->queued, 1);
        map_put(&groups, candidates[i]->demand_group, future);
    }
    map_free(&groups);
    for (size_t i = 0; i < future->lease_count; i++)
        await_profile(future, future->leases[i]);
}

static void future_close(struct future *future)
{
    free(future->view.leases);
    free(future->leases);
    free(future->ends);
    free(future->started);
    free(future->waiting);
    free(future->order);
}

static void update_view(struct future *future)
{
    future->effort += future->lease_count;
    future->view.lease_count = 0;
    for (size_t i = 0; i < future->lease_count; i++)
        if (!future->ends[i])
            future->view.leases[future->view.lease_count++] = future->leases[i];
}

/* Returns the waiting job that would start once the chosen jobs had ended, or NULL. */
static struct candidate *next_to_start(struct future *future, struct lease *lease)
{
    size_t count = 0;
    for (size_t i = 0; i < future->waiting_count; i++)
        if (future->waiting[i].queued > 0)
            future->order[count++] = &future->waiting[i];
    update_view(future);
    return sched_place(&future->view, future->order, count, future->now, lease);
}

static bool has_room(struct future *future, const struct candidate *candidate, int g)
{
    if (g == WHOLE_MACHINE)
        return next_to_start(future, &(struct lease){0});
    update_view(future);
    return sched_obstacle(&future->view, candidate, g, future->now) == OBSTACLE_NONE;
}

/* A job that may give way, and how much room its end would make. */
struct option {
    size_t index;
    double size;
};

static int compare_options(const void *left, const void *right)
{
    const struct option *a = left, *b = right;
    return a->size != b->size ? (a->size > b->size) - (a->size < b->size)
                              : (a->index > b->index) - (a->index < b->index);
}

static double size_of(const struct lease *lease, const struct demand *demand, int g)
{
    if (g != WHOLE_MACHINE)
        return lease->bytes;
    return (demand->cores ? (double)CPU_COUNT(&lease->cores) / demand->cores : 0) +
           (demand->host_mem ? (double)lease->host_mem / demand->host_mem : 0);
}

/* Lists the jobs that may give way and are not chosen yet, the smallest and oldest first. */
static size_t list_options(const struct future *future, const struct demand *demand, int g,
                           struct option **options)
{
    size_t count = 0;
    for (size_t i = 0; i < future->lease_count; i++) {
        const struct active_lease *active = future->leases[i];
        if (!future->ends[i] && active->preemptible && active->priority < future->priority &&
            (g == WHOLE_MACHINE || gpuset_has(active->lease.gpus, g)))
            APPEND(*options, count) = (struct option){i, size_of(&active->lease, demand, g)};
    }
    if (count > 1)
        qsort(*options, count, sizeof **options, compare_options);
    return count;
}

static void choose(struct future *future, const struct option *options, size_t count, bool ends)
{
    for (size_t i = 0; i < count; i++)
        future->ends[options[i].index] = ends;
}

/* Spares each job in turn if there is room without its end. A run of such jobs takes few tries. */
static void spare_all_possible(struct future *future, const struct candidate *candidate, int g,
                               const struct option *options, size_t count)
{
    for (size_t next = 0, run = 1; next < count; run = MIN(run, count - next)) {
        choose(future, options + next, run, false);
        if (has_room(future, candidate, g)) {
            next += run;
            run *= 2;
        } else {
            choose(future, options + next, run, true);
            next += run == 1;
            run = MAX(run / 2, 1);
        }
    }
}

/* Ends a younger job in place of each chosen one, wherever that makes room as well. */
static void prefer_younger(struct future *future, const struct candidate *candidate, int g,
                           const struct option *options, size_t count)
{
    for (size_t a = count; a-- > 0 && future->effort < MOST_EFFORT;)
        for (size_t chosen = options[a].index, b = 0; future->ends[chosen] && b < count; b++) {
            size_t younger = options[b].index;
            if (younger <= chosen || future->ends[younger])
                continue;
            future->ends[chosen] = false;
            future->ends[younger] = true;
            if (has_room(future, candidate, g)) {
                chosen = younger;
            } else {
                future->ends[chosen] = true;
                future->ends[younger] = false;
            }
        }
}

/* Chooses the fewest further jobs whose end makes room. Chooses none if that is impossible. */
static bool choose_victims(struct future *future, const struct candidate *candidate, int g)
{
    struct option *options = NULL;
    size_t count = list_options(future, candidate->demand, g, &options);
    choose(future, options, count, true);
    bool possible = has_room(future, candidate, g);
    if (possible)
        spare_all_possible(future, candidate, g, options, count);
    else
        choose(future, options, count, false);
    prefer_younger(future, candidate, g, options, count);
    free(options);
    return possible;
}

/* A lower cost means fewer jobs to end, or as many whose oldest is younger. */
static size_t cost_of_gpu(struct future *future, const struct candidate *candidate, int g)
{
    size_t count = future->lease_count, victims = 0, age = 0;
    bool *before = memcpy(xcalloc(count, sizeof *before), future->ends, count * sizeof *before);
    bool possible = choose_victims(future, candidate, g);
    for (size_t i = 0; i < count; i++) {
        if (future->ends[i] && !before[i] && victims++ == 0)
            age = count - i;
        future->ends[i] = before[i];
    }
    free(before);
    return possible ? victims * count + age : SIZE_MAX;
}

static void clear_cheapest_gpus(struct future *future, const struct candidate *candidate)
{
    gpuset others = candidate->demand->allowed_gpus;
    for (int n = 0; n < candidate->demand->gpus; n++) {
        size_t least = SIZE_MAX;
        int best = -1;
        gpuset_each (g, others) {
            size_t cost = cost_of_gpu(future, candidate, g);
            best = cost < least ? g : best;
            least = MIN(least, cost);
        }
        if (best < 0)
            return;
        choose_victims(future, candidate, best);
        others &= ~gpuset_of(best);
    }
}

/* Returns the first job that could start if every job that may give way did so, or NULL. */
static const struct candidate *find_beneficiary(struct future *future)
{
    for (size_t i = 0; i < future->lease_count; i++)
        future->ends[i] =
            future->leases[i]->preemptible && future->leases[i]->priority < future->priority;
    const struct candidate *candidate = next_to_start(future, &(struct lease){0});
    memset(future->ends, 0, future->lease_count * sizeof *future->ends);
    return candidate;
}

/* The cheapest GPUs may be reserved for an earlier job, or lack cores, so more may have to end. */
static void make_room(struct future *future, const struct candidate *candidate)
{
    clear_cheapest_gpus(future, candidate);
    choose_victims(future, candidate, WHOLE_MACHINE);
    for (size_t i = 0; i < future->lease_count; i++)
        if (future->ends[i])
            spare_all_possible(future, candidate, WHOLE_MACHINE, &(struct option){i}, 1);
}

static void take_victims(struct future *future, uint64_t for_job, struct preemption **preemptions,
                         size_t *count)
{
    size_t kept = 0;
    for (size_t i = 0; i < future->lease_count; i++) {
        if (future->ends[i])
            APPEND(*preemptions, *count) = (struct preemption){future->leases[i], for_job};
        else
            future->leases[kept++] = future->leases[i];
        future->ends[i] = false;
    }
    future->lease_count = kept;
}

static void start(struct future *future, struct candidate *candidate, const struct lease *lease)
{
    struct active_lease *active = &future->started[future->started_count++];
    *active = sched_admit(candidate, lease, future->now);
    future->leases[future->lease_count++] = active;
    candidate->queued--;
    await_profile(future, active);
    for (struct candidate *each = future->waiting; each < future->waiting + future->candidate_count;
         each++)
        if (candidate->batch && each->batch == candidate->batch && --each->allowance <= 0)
            each->queued = 0;
}

size_t sched_preempt(const struct machine_view *view, struct candidate *const *candidates,
                     size_t count, double now, struct preemption **preemptions)
{
    int lowest = INT_MAX;
    for (size_t i = 0; i < view->lease_count; i++)
        if (view->leases[i]->preemptible && !view->leases[i]->ending)
            lowest = MIN(lowest, view->leases[i]->priority);
    while (count > 0 && candidates[count - 1]->priority <= lowest)
        count--;
    if (count == 0)
        return 0;

    struct future future;
    struct lease lease;
    size_t victims = 0;
    future_open(&future, view, candidates, count, now);
    for (int helped = 0; helped < MOST_HELPED && future.started_count < MOST_PLACED &&
                         (!helped || future.effort < MOST_EFFORT);) {
        struct candidate *next = next_to_start(&future, &lease);
        const struct candidate *beneficiary = next ? NULL : find_beneficiary(&future);
        if (beneficiary) {
            make_room(&future, beneficiary);
            next = next_to_start(&future, &lease);
            take_victims(&future, (next ? next : beneficiary)->submit_order, preemptions, &victims);
            helped++;
        }
        if (next) {
            start(&future, next, &lease);
            continue;
        }
        if (future.waiting_count == count)
            break;
        future.priority = future.waiting[future.waiting_count].priority;
        while (future.waiting_count < count &&
               future.waiting[future.waiting_count].priority == future.priority)
            future.waiting_count++;
    }
    future_close(&future);
    return victims;
}
