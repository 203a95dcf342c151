/* Compares --gpu-mem auto with whole GPUs and exact shares, over many sweeps on a virtual clock. */
#include <stdio.h>

#include "base/alloc.h"
#include "virtual.h"

enum { SEEDS = 4 };

static const struct sweep_shape shapes[] = {
    {"reference, by a parameter", 64, 2, 1, 0.2, 0.4, 0, 12, SIZES_REFERENCE, true},
    {"reference, by none", 64, 2, 1, 0.2, 0.4, 0, 12, SIZES_REFERENCE, false},
    {"tenfold sizes, by a parameter", 128, HOUR, 1, 60, 20, 0, 12, SIZES_TENFOLD, true},
    {"tenfold sizes, by none", 128, HOUR, 1, 60, 20, 0, 12, SIZES_TENFOLD, false},
    {"tenfold sizes, small first", 32, HOUR, 1, 60, 20, 0, 12, SIZES_RISING, true},
    {"doubling at a sixth, by a parameter", 128, HOUR, 1, 60, 20, 600, 12, SIZES_REFERENCE, true},
    {"doubling at a sixth, by none", 128, HOUR, 1, 60, 20, 600, 12, SIZES_REFERENCE, false},
    {"doubling near the end, tenfold, by none", 128, HOUR, 1, 60, 20, 3000, 12, SIZES_TENFOLD,
     false},
    {"lengths 1 to 30, by a parameter", 128, 300, 30, 20, 10, 0, 12, SIZES_REFERENCE, true},
    {"lengths 1 to 30, tenfold, by none", 128, 300, 30, 20, 10, 0, 12, SIZES_TENFOLD, false},
    {"GPU 45% busy", 64, HOUR, 1, 60, 20, 0, 45, SIZES_REFERENCE, false},
};

static double makespan(const struct sweep_shape *shape, enum lease_kind kind, double *waste)
{
    double sum = 0;
    *waste = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct virtual_machine *machine = sweep_create(shape, kind, seed);
        sum += virtual_run(machine);
        *waste += sweep_waste(machine) / SEEDS;
        virtual_destroy(machine);
    }
    return sum;
}

int main(void)
{
    printf("auto on a virtual clock (simulated; 4 GPUs of 24 GiB, mean of %d orders)\n", SEEDS);
    printf("  %-42s %14s %14s %10s\n", "sweep", "vs a GPU each", "vs exact sizes", "restarted");
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        double waste, whole = makespan(&shapes[i], LEASE_WHOLE, &waste);
        double exact = makespan(&shapes[i], LEASE_SHARE, &waste);
        double learned = makespan(&shapes[i], LEASE_AUTO, &waste);
        printf("  %-42s %7.2fx faster %7.2fx as long %9.1f%%\n", shapes[i].name, whole / learned,
               learned / exact, 100 * waste);
    }
    return 0;
}
