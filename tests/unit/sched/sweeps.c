#include <math.h>

#include "base/alloc.h"
#include "draws.h"
#include "virtual.h"

/* Of 64 trials, 52 are small, 8 are middling and 4 are large. */
static uint64_t reference_size(size_t trial)
{
    static const int small[] = {1500, 2500, 3500, 5000}, middling[] = {7000, 9000};
    trial %= 64;
    return (trial < 52 ? small[trial % 4] : trial < 60 ? middling[trial % 2] : 14000) * MIB;
}

static void shape_trial(struct virtual_job *job, const struct sweep_shape *shape, uint64_t size)
{
    uint64_t early = shape->late_growth > 0 ? size / 2 : size;
    for (int step = 0; step < 4; step++) {
        job->steps[step].at = shape->loading + shape->ramp * step / 3;
        job->steps[step].bytes = VIRTUAL_CONTEXT + (early - VIRTUAL_CONTEXT) * (step + 1) / 4;
    }
    job->steps[4].at = shape->late_growth;
    job->steps[4].bytes = shape->late_growth > 0 ? size : 0;
    job->load = shape->load;
}

struct virtual_machine *sweep_create(const struct sweep_shape *shape, enum lease_kind kind,
                                     uint64_t seed)
{
    struct virtual_machine *machine = virtual_create(4, 24 * GIB, shape->trials);
    uint64_t *sizes = xcalloc(shape->trials, sizeof *sizes);
    for (size_t i = 0; i < shape->trials; i++) {
        /* A grid whose first parameter sets the size gives every small trial before any large. */
        bool rising = shape->sizes == SIZES_RISING;
        size_t other = rising ? i : (size_t)draw_below(&seed, i + 1);
        size_t size_class = rising ? i * 8 / shape->trials : i % 8;
        sizes[i] = sizes[other];
        sizes[other] = shape->sizes == SIZES_REFERENCE
                           ? reference_size(i)
                           : (uint64_t)(1400 * pow(10, size_class / 7.0)) * MIB;
    }
    for (size_t i = 0; i < shape->trials; i++) {
        struct virtual_job *job = &machine->jobs[i];
        job->demand = virtual_demand(machine, kind, 1, kind == LEASE_SHARE ? sizes[i] : 0);
        job->demand_group = kind == LEASE_SHARE ? sizes[i] / MIB : 0;
        job->duration = shape->duration * pow(MAX(shape->unevenness, 1), draw_between(&seed, 0, 1));
        shape_trial(job, shape, sizes[i]);

        json_t *params = json_object();
        put_owned_text(params, "seed", xasprintf("%zu", i));
        put_owned_text(params, "rate", xasprintf("%d", draw_below(&seed, 3)));
        /* The value is a name, so that no straight line predicts the size. */
        if (shape->follows_parameter)
            put_owned_text(params, "model", xasprintf("m%d", (int)(sizes[i] / MIB)));
        param_vector_from_json(&job->params, params);
        json_decref(params);
    }
    free(sizes);
    return machine;
}

double sweep_waste(const struct virtual_machine *machine)
{
    double lost = 0, useful = 0;
    for (size_t j = 0; j < machine->job_count; j++) {
        lost += machine->jobs[j].lost;
        useful += machine->jobs[j].duration;
    }
    return lost / useful;
}

#define EIGHT_TO_A_GPU (2800 * MIB)

static uint64_t busy_size(const struct busy_sweep *sweep)
{
    return sweep->size ? sweep->size : EIGHT_TO_A_GPU;
}

struct virtual_machine *busy_sweep_create(const struct busy_sweep *sweep, int per_gpu,
                                          uint64_t seed)
{
    struct virtual_machine *machine = virtual_create(sweep->gpus, 24 * GIB, sweep->trials);
    double length = sweep->duration;
    struct sweep_shape shape = {.loading = length / 60, .ramp = length / 180, .load = sweep->load};
    machine->sharing = sweep->sharing;
    for (struct virtual_job *job = machine->jobs; job < machine->jobs + sweep->trials; job++) {
        job->demand = per_gpu ? virtual_demand(machine, LEASE_SHARE, 1,
                                               machine->view.states[0].capacity / per_gpu)
                              : virtual_demand(machine, LEASE_AUTO, 1, 0);
        job->duration = length * draw_between(&seed, 0.97, 1.03);
        shape_trial(job, &shape, busy_size(sweep));
        /* Trials step at rates over a fourfold range, as with different batch sizes. */
        job->signals = (struct virtual_signals){
            .prints_steps = true,
            .rate = MAX(100 / length, 2) * pow(4, draw_between(&seed, 0, 1)),
            .noise = 0.1,
            .warm_up = length / 120,
            .validate_every = length / 12,
            .validation = length / 120,
        };
    }
    return machine;
}

double busy_sweep_time(const struct busy_sweep *sweep, int per_gpu, uint64_t seed)
{
    struct virtual_machine *machine = busy_sweep_create(sweep, per_gpu, seed);
    double seconds = virtual_run(machine);
    virtual_destroy(machine);
    return seconds;
}

double busy_sweep_best_time(const struct busy_sweep *sweep, uint64_t seed, int *per_gpu)
{
    double best = INFINITY;
    for (int count = 1; count * busy_size(sweep) <= 24 * GIB - VIRTUAL_RESERVE; count++) {
        double seconds = busy_sweep_time(sweep, count, seed);
        if (seconds < best) {
            best = seconds;
            *per_gpu = count;
        }
    }
    return best;
}
