/*
 * The reference trial. It prepares without the GPU for a tenth of its length, takes its memory in
 * four steps over the next fifth, and keeps the GPU busy from its first step to its end.
 *
 *   --mib=N          what it needs in all, with 400 MiB for its context (1500)
 *   --seconds=S      its length, if nothing holds it up (2)
 *   --busy=PERCENT   its load on the GPU (12)
 *   --greedy         take nearly all free memory at once, unless TF_FORCE_GPU_ALLOW_GROWTH=true
 *   --search=STEP    after that step, from 1 to 4, hold 4/5 of the free memory for 0.1 s;
 *                    5 means at its end, long after its size has settled
 *   --spike=N        before its first step, hold this many MiB, which it needs, for 0.1 s
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "gpu.h"

enum { CONTEXT_MIB = 400, STEPS = 4 };

#define BRIEF_SECONDS 0.1

struct trial {
    uint64_t need; /* beyond the context */
    double seconds;
    int busy;
    bool greedy;
    int search_after;
    uint64_t spike;
};

static struct trial parse(char **arguments)
{
    struct trial trial = {(1500 - CONTEXT_MIB) * MIB, 2, 12, false};
    for (const char *value; *arguments; arguments++) {
        if ((value = value_of(*arguments, "--mib"))) {
            long mib = strtol(value, NULL, 10);
            trial.need = mib > CONTEXT_MIB ? (mib - CONTEXT_MIB) * MIB : 0;
        } else if ((value = value_of(*arguments, "--seconds"))) {
            trial.seconds = strtod(value, NULL);
        } else if ((value = value_of(*arguments, "--busy"))) {
            trial.busy = strtol(value, NULL, 10);
        } else if ((value = value_of(*arguments, "--search"))) {
            trial.search_after = strtol(value, NULL, 10);
        } else if ((value = value_of(*arguments, "--spike"))) {
            trial.spike = strtol(value, NULL, 10) * MIB;
        } else if (strcmp(*arguments, "--greedy") == 0) {
            const char *growth = getenv("TF_FORCE_GPU_ALLOW_GROWTH");
            trial.greedy = !growth || strcmp(growth, "true") != 0;
        } else if (strncmp(*arguments, "--", 2) != 0 || !strchr(*arguments, '=')) {
            errx(2, "unknown argument '%s'", *arguments);
        }
    }
    return trial;
}

static uint64_t free_memory(void)
{
    size_t available, total;
    MUST(cuMemGetInfo_v2, &available, &total);
    return available;
}

/* Like TensorFlow, this asks for all but a reserve, and for a tenth less after each refusal. */
static void preallocate(uint64_t need)
{
    uint64_t available = free_memory();
    CUdeviceptr address;
    for (uint64_t size = available > 225 * MIB ? available - 225 * MIB : 0; size > need;
         size = size / 10 * 9)
        if (CUDA(cuMemAlloc_v2)(&address, size) == CUDA_SUCCESS)
            return;
    if (need)
        MUST(cuMemAlloc_v2, &address, need);
}

/* Like cudnn.benchmark, this sizes a workspace by the free memory and halves it on a refusal. */
static void search(void)
{
    CUdeviceptr address = 0;
    uint64_t size = free_memory() / 5 * 4;
    while (size && CUDA(cuMemAlloc_v2)(&address, size) != CUDA_SUCCESS)
        size /= 2;
    sleep_until(now() + BRIEF_SECONDS);
    MUST(cuMemFree_v2, address);
}

static void start(const struct trial *trial)
{
    CUdeviceptr address;
    gpu_use(0);
    if (trial->spike) {
        MUST(cuMemAlloc_v2, &address, trial->spike);
        sleep_until(now() + BRIEF_SECONDS);
        MUST(cuMemFree_v2, address);
    }
    if (trial->greedy)
        preallocate(trial->need);
}

/* The result is a whole number of the driver's pages, so that rounding adds nothing. */
static uint64_t held_after(const struct trial *trial, int steps)
{
    return trial->need * steps / STEPS / (2 * MIB) * (2 * MIB);
}

static void take_step(const struct trial *trial, int step)
{
    CUdeviceptr address;
    if (step == 0)
        start(trial);
    if (!trial->greedy && trial->need)
        MUST(cuMemAlloc_v2, &address, held_after(trial, step + 1) - held_after(trial, step));
    if (trial->search_after == step + 1)
        search();
}

int main(int argc, char **argv)
{
    (void)argc;
    double clock = now();
    struct trial trial = parse(argv + 1);
    sleep_until(clock += trial.seconds / 10);
    for (int step = 0; step < STEPS; step++) {
        /* Time spent waiting for memory is lost, as it is for a real trial. */
        double asked = now();
        take_step(&trial, step);
        double waited = now() - asked;
        if (waited > 0.002)
            clock += waited;
        double length = trial.seconds * (step == STEPS - 1 ? 0.7 : 0.2 / (STEPS - 1));
        gpu_work(clock, clock + length, trial.busy);
        clock += length;
    }
    if (trial.search_after > STEPS)
        search();
    return 0;
}
