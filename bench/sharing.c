/*
 * Compares --gpu-mem auto with a GPU a trial, and with the best fixed number of trials on a GPU,
 * over loads and profiles of sharing, on a virtual clock. The argument is the first seed.
 */
#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "virtual.h"

/* The policy's constants were tuned on the seeds from 1001. */
enum { SEEDS = 8 };

#define OVER_BEST_TARGET 0.93
#define OVER_WHOLE_TARGET 0.97

static const struct profile {
    const char *name;
    double sharing;
} profiles[] = {
    {"friendly", FRIENDLY}, {"typical", TYPICAL}, {"hostile", HOSTILE}, {"collapse", COLLAPSE}};

static const double loads[] = {12, 30, 50, 70, 95};

/* Sweeps outside the targets, which show where the policy does less well. */
static const struct hard_case {
    const char *name;
    struct busy_sweep sweep;
    bool launches_only, silent;
} hard_cases[] = {
    {"70%, hostile, launches only", {4, 64, HOUR, 70, HOSTILE}, .launches_only = true},
    {"30%, typical, launches only", {4, 64, HOUR, 30, TYPICAL}, .launches_only = true},
    {"30%, typical, no signal", {4, 64, HOUR, 30, TYPICAL}, .silent = true},
    {"50%, collapse, no signal", {4, 64, HOUR, 50, COLLAPSE}, .silent = true},
    {"95%, friendly, no signal", {4, 64, HOUR, 95, FRIENDLY}, .silent = true},
    {"12%, friendly, 16 fit", {4, 64, HOUR, 12, FRIENDLY, 1400 * MIB}},
    {"12%, typical, 16 trials", {4, 16, HOUR, 12, TYPICAL}},
    {"70%, hostile, one GPU", {1, 16, HOUR, 70, HOSTILE}},
    {"50%, typical, one GPU", {1, 16, HOUR, 50, TYPICAL}},
};

/* Speeds as ratios: the mean over the seeds, and the lowest of any seed. */
struct cell {
    double over_whole, over_best, lowest_over_whole, lowest_over_best;
};

static struct cell measure(const struct hard_case *row, uint64_t first_seed)
{
    struct cell cell = {0, 0, INFINITY, INFINITY};
    double restarts = 0;
    int per_gpu = 0;
    for (uint64_t seed = first_seed; seed < first_seed + SEEDS; seed++) {
        struct virtual_machine *machine = busy_sweep_create(&row->sweep, 0, seed);
        for (size_t j = 0; j < machine->job_count; j++) {
            machine->jobs[j].signals.prints_steps = !row->launches_only && !row->silent;
            machine->jobs[j].signals.hides_launches = row->silent;
        }
        double seconds = virtual_run(machine);
        double over_whole = busy_sweep_time(&row->sweep, 1, seed) / seconds;
        double over_best = busy_sweep_best_time(&row->sweep, seed, &per_gpu) / seconds;
        for (size_t j = 0; j < machine->job_count; j++)
            restarts += (double)machine->jobs[j].restarts / SEEDS;
        virtual_destroy(machine);
        cell.over_whole += over_whole / SEEDS;
        cell.over_best += over_best / SEEDS;
        cell.lowest_over_whole = MIN(cell.lowest_over_whole, over_whole);
        cell.lowest_over_best = MIN(cell.lowest_over_best, over_best);
    }
    printf("  %-30s %7.3f (%.3f) %9.3f (%.3f) %8d %9.1f\n", row->name, cell.over_whole,
           cell.lowest_over_whole, cell.over_best, cell.lowest_over_best, per_gpu, restarts);
    return cell;
}

static void print_target(const char *name, double value, double least)
{
    printf("  %-58s %8.3f x   >= %.2f  %s\n", name, value, least,
           value >= least ? "met" : "MISSED");
}

int main(int argc, char **argv)
{
    uint64_t first_seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    double over_whole = INFINITY, over_best = INFINITY;
    printf(
        "auto by load and profile, on a virtual clock (simulated; 64 trials of an hour, 4 GPUs)\n"
        "Each ratio of speeds is the mean of %d seeds, with the lowest in brackets.\n",
        SEEDS);
    printf("  %-30s %15s %17s %8s %9s\n", "load, profile", "vs a GPU each", "vs best number",
           "which is", "restarts");
    for (size_t p = 0; p < LENGTH(profiles); p++)
        for (size_t l = 0; l < LENGTH(loads); l++) {
            char name[32];
            snprintf(name, sizeof name, "%.0f%%, %s", loads[l], profiles[p].name);
            struct cell cell =
                measure(&(struct hard_case){name, {4, 64, HOUR, loads[l], profiles[p].sharing}},
                        first_seed);
            over_whole = MIN(over_whole, cell.lowest_over_whole);
            over_best = MIN(over_best, cell.lowest_over_best);
        }
    print_target("the worst run, over the best fixed number", over_best, OVER_BEST_TARGET);
    print_target("the worst run, over a GPU a trial", over_whole, OVER_WHOLE_TARGET);
    printf("Harder cases, which have no target\n");
    for (size_t i = 0; i < LENGTH(hard_cases); i++)
        measure(&hard_cases[i], first_seed);
    return 0;
}
