/*
 * Replays Alibaba's 2023 GPU trace through the scheduler, on a virtual clock. The trace is from
 * Weng et al., "Beware of Fragmentation", USENIX ATC 2023.
 *
 * Tasks keep their arrival, duration and GPU request. Their cores and RAM only separate demand
 * groups. Tasks are drawn at random from those that used a GPU in the trace's busy last 33 days,
 * until they ask for 90% of the machine's GPU time.
 */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/map.h"
#include "base/text.h"
#include "draws.h"
#include "virtual.h"

#define WINDOW (33 * 24 * HOUR)
#define LOAD 0.9

enum { SEEDS = 200 };
enum column { MILLICORES = 1, RAM, GPUS, THOUSANDTHS, CREATED = 8, DELETED, SCHEDULED, COLUMNS };

struct task {
    double arrival, duration;
    int gpus, thousandths;
    int request; /* Tasks that ask for the same GPUs, cores and RAM share this number. */
};

struct trace {
    struct task *tasks;
    size_t count;
};

static int read_trace(const char *path, struct trace *trace, struct error *err)
{
    struct buffer text = {0};
    if (read_file(path, GIB, &text, err) < 0)
        return -1;
    double end = 0;
    struct map requests = {0};
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        double cells[COLUMNS];
        for (int column = 0; column < COLUMNS; column++) {
            const char *cell = strsep(&line, ",");
            cells[column] = cell && *cell >= '0' && *cell <= '9' ? strtod(cell, NULL) : NAN;
        }
        if (cells[GPUS] > 0 && cells[DELETED] > cells[SCHEDULED]) {
            uint64_t key = hash_bytes(HASH_SEED, &cells[MILLICORES], 4 * sizeof *cells);
            if (!map_get(&requests, key))
                map_put(&requests, key, (void *)(uintptr_t)(requests.count + 1));
            APPEND(trace->tasks, trace->count) =
                (struct task){cells[CREATED], cells[DELETED] - cells[SCHEDULED], cells[GPUS],
                              cells[THOUSANDTHS], (uintptr_t)map_get(&requests, key)};
            end = MAX(end, cells[DELETED]);
        }
    }
    for (size_t i = 0; i < trace->count; i++)
        trace->tasks[i].arrival -= end - WINDOW;
    map_free(&requests);
    buffer_free(&text);
    return 0;
}

static int by_arrival(const void *left, const void *right)
{
    const struct task *a = left, *b = right;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static struct trace sample(const struct trace *trace, int gpus, uint64_t seed)
{
    struct trace drawn = {0};
    for (double asked = 0; asked < LOAD * gpus * WINDOW;) {
        struct task task = trace->tasks[draw(&seed) % trace->count];
        if (task.arrival < 0 || task.gpus > gpus)
            continue;
        APPEND(drawn.tasks, drawn.count) = task;
        asked += task.duration * task.gpus * task.thousandths / 1000;
    }
    if (drawn.count)
        qsort(drawn.tasks, drawn.count, sizeof *drawn.tasks, by_arrival);
    return drawn;
}

/* Starts the oldest job that fits, on the first GPUs with room. It reserves nothing. */
static struct candidate *first_fit(const struct machine_view *view, struct candidate **candidates,
                                   size_t count, double now, struct lease *lease)
{
    (void)now;
    uint64_t taken[MAX_GPUS] = {0}, capacity = view->states[0].capacity;
    for (size_t t = 0; t < view->lease_count; t++)
        gpuset_each (g, view->leases[t]->lease.gpus)
            taken[g] += view->leases[t]->lease.bytes ? view->leases[t]->lease.bytes : capacity;
    for (size_t i = 0; i < count; i++) {
        const struct demand *demand = candidates[i]->demand;
        *lease = (struct lease){demand->kind, 0, demand->bytes};
        gpuset_each (g, demand->allowed_gpus)
            if (gpuset_count(lease->gpus) < demand->gpus &&
                taken[g] + (demand->bytes ? demand->bytes : capacity) <= capacity)
                lease->gpus |= gpuset_of(g);
        if (gpuset_count(lease->gpus) == demand->gpus)
            return candidates[i];
    }
    return NULL;
}

struct score {
    double mean, p99, makespan, allocated, longest_large_wait;
    /* These accumulate `allocated`. */
    double waiting_time, allocated_time, last_look, last_allocated;
};

/* Sums what the running jobs asked for, whatever they were given, while some job waits. */
static void watch(struct virtual_machine *machine)
{
    struct score *score = machine->data;
    if (score->last_allocated >= 0) {
        score->waiting_time += machine->now - score->last_look;
        score->allocated_time += (machine->now - score->last_look) * score->last_allocated;
    }
    bool waiting = false;
    double asked = 0;
    for (size_t i = 0; i < machine->present_count; i++) {
        const struct virtual_job *job = machine->present[i];
        waiting |= !job->running;
        asked += job->running ? job->params.items[0].number : 0;
    }
    score->last_look = machine->now;
    score->last_allocated = waiting ? asked / machine->gpu_count : -1;
}

enum policy { FIFO, FIRST_FIT, BERTH, POLICIES };

static struct virtual_machine *load(const struct trace *drawn, int gpus, enum policy policy)
{
    struct virtual_machine *machine = virtual_create(gpus, 24 * GIB, drawn->count);
    for (size_t j = 0; j < drawn->count; j++) {
        const struct task *task = &drawn->tasks[j];
        struct virtual_job *job = &machine->jobs[j];
        bool share = task->thousandths < 1000 && policy != FIFO;
        job->demand =
            virtual_demand(machine, share ? LEASE_SHARE : LEASE_WHOLE, task->gpus,
                           share ? machine->view.states[0].capacity / 1000 * task->thousandths : 0);
        job->arrival = task->arrival;
        job->duration = task->duration;
        job->demand_group = policy == FIFO ? 0 : task->request;
        job->params.items[0].number = task->gpus * task->thousandths / 1000.0;
    }
    machine->place = policy == BERTH ? sched_place : first_fit;
    return machine;
}

static void replay(const struct trace *drawn, int gpus, enum policy policy, struct score *mean)
{
    struct virtual_machine *machine = load(drawn, gpus, policy);
    struct score score = {.last_allocated = -1};
    struct task *times = xcalloc(drawn->count, sizeof *times);
    machine->data = &score;
    machine->watch = watch;
    mean->makespan += virtual_run(machine) / SEEDS;
    for (size_t j = 0; j < drawn->count; j++) {
        const struct virtual_job *job = &machine->jobs[j];
        times[j].arrival = job->end - job->arrival;
        mean->mean += times[j].arrival / drawn->count / SEEDS;
        if (job->demand.gpus > 1)
            score.longest_large_wait =
                MAX(score.longest_large_wait, job->first_start - job->arrival);
    }
    qsort(times, drawn->count, sizeof *times, by_arrival);
    mean->p99 += times[drawn->count * 99 / 100].arrival / SEEDS;
    mean->allocated += score.allocated_time / MAX(score.waiting_time, 1) / SEEDS;
    mean->longest_large_wait += score.longest_large_wait / SEEDS;
    free(times);
    virtual_destroy(machine);
}

int main(void)
{
    static const char *const names[POLICIES] = {"whole GPUs, in order", "first fit", "berth"};
    struct trace trace = {0};
    struct error err = {.text = "it holds no task"};
    if (read_trace(TRACE, &trace, &err) < 0 || trace.count == 0) {
        printf("The trace's replay is skipped: %s\n", err.text);
        return 0;
    }
    printf("The production trace on a virtual clock (simulated; hours, mean of %d samples)\n",
           SEEDS);
    printf("  GPUs %-22s %8s %8s %9s %10s %12s\n", "policy", "mean", "p99", "makespan", "allocated",
           "large waits");
    for (int gpus = 4; gpus <= 16; gpus *= 2) {
        struct score scores[POLICIES] = {0};
        for (uint64_t seed = 1; seed <= SEEDS; seed++) {
            struct trace drawn = sample(&trace, gpus, seed);
            for (int policy = 0; policy < POLICIES; policy++)
                replay(&drawn, gpus, policy, &scores[policy]);
            free(drawn.tasks);
        }
        for (int policy = 0; policy < POLICIES; policy++) {
            const struct score *s = &scores[policy];
            printf("  %4d %-22s %8.1f %8.0f %9.0f %9.1f%% %12.0f\n", gpus, names[policy],
                   s->mean / HOUR, s->p99 / HOUR, s->makespan / HOUR, 100 * s->allocated,
                   s->longest_large_wait / HOUR);
        }
    }
    free(trace.tasks);
    return 0;
}
