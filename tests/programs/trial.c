/*
 * The reference trial. It prepares without the GPU for a tenth of its length. The rest is a fixed
 * number of 20 ms steps with one launch each, so waiting for the GPU lengthens it. It takes its
 * memory in four parts over the first fifth of its length after preparing.
 *
 *   --mib=N             what it needs in all, with 400 MiB for its context (1500)
 *   --seconds=S         its length, if nothing holds it up (2)
 *   --busy=PERCENT      its load on the GPU (12)
 *   --greedy            take nearly all free memory at once, unless TF_FORCE_GPU_ALLOW_GROWTH=true
 *   --search=PART       after that part, from 1 to 4, hold 4/5 of the free memory for 0.1 s;
 *                       5 means at its end, long after its size has settled
 *   --spike=N           before its first part, hold this many MiB, which it needs, for 0.1 s
 *   --steps             print "step: N loss: X" after each step
 *   --unseen            launch past the guard, so that berth cannot count its launches
 *
 * These add to its length:
 *
 *   --idle=S            take all its memory first, and then idle for S seconds as if loading data
 *   --warm-up=S         for its first S seconds of steps, each takes twice as long; this adds S/2
 *   --validate=EVERY:S  after each EVERY seconds of steps, spend S seconds at the same load in
 *                       which it prints nothing and launches four times as often
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "gpu.h"

enum { CONTEXT_MIB = 400, PARTS = 4, WARM_UP_SLOWDOWN = 2 };

#define BRIEF_SECONDS 0.1
#define VALIDATION_STEP_SECONDS (STEP_SECONDS / 4)

/* Sums of steps are inexact, so less work than this counts as none. */
#define NEGLIGIBLE_SECONDS 1e-6

struct trial {
    uint64_t need; /* beyond the context */
    double seconds;
    int busy;
    bool greedy;
    int search_after;
    uint64_t spike;
    bool prints_steps;
    double idle, warm_up, validate_every, validate_for;
};

struct progress {
    double clock; /* when the next step is due */
    long steps;
    double done, validated; /* seconds of steps: in all, and at the last validation */
};

static void parse_validation(struct trial *trial, const char *value)
{
    char *end;
    trial->validate_every = strtod(value, &end);
    if (*end != ':' || !(trial->validate_every > 0))
        errx(2, "write --validate=%s as EVERY:SECONDS, such as --validate=2:0.5", value);
    trial->validate_for = strtod(end + 1, NULL);
}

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
        } else if ((value = value_of(*arguments, "--idle"))) {
            trial.idle = strtod(value, NULL);
        } else if ((value = value_of(*arguments, "--warm-up"))) {
            trial.warm_up = strtod(value, NULL);
        } else if ((value = value_of(*arguments, "--validate"))) {
            parse_validation(&trial, value);
        } else if (strcmp(*arguments, "--steps") == 0) {
            trial.prints_steps = true;
        } else if (strcmp(*arguments, "--unseen") == 0) {
            gpu_hide_launches();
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
static uint64_t held_after(const struct trial *trial, int parts)
{
    return trial->need * parts / PARTS / (2 * MIB) * (2 * MIB);
}

static void take_part(const struct trial *trial, int part)
{
    CUdeviceptr address;
    if (part == 0)
        start(trial);
    if (!trial->greedy && trial->need)
        MUST(cuMemAlloc_v2, &address, held_after(trial, part + 1) - held_after(trial, part));
    if (trial->search_after == part + 1)
        search();
}

static bool has_reached(double seconds, double goal)
{
    return seconds + NEGLIGIBLE_SECONDS > goal;
}

static void validate(const struct trial *trial, struct progress *progress)
{
    for (int i = 0; !has_reached(i * VALIDATION_STEP_SECONDS, trial->validate_for); i++)
        progress->clock = gpu_step(progress->clock, VALIDATION_STEP_SECONDS, trial->busy);
    progress->validated = progress->done;
}

/* Takes steps until `goal` seconds of them are done. Only the last of `total` may be short. */
static void train(const struct trial *trial, struct progress *progress, double goal, double total)
{
    while (!has_reached(progress->done, goal)) {
        if (trial->validate_every &&
            has_reached(progress->done - progress->validated, trial->validate_every))
            validate(trial, progress);
        double length = MIN(STEP_SECONDS, total - progress->done);
        int slowdown =
            has_reached(progress->done * WARM_UP_SLOWDOWN, trial->warm_up) ? 1 : WARM_UP_SLOWDOWN;
        progress->clock = gpu_step(progress->clock, length * slowdown, trial->busy);
        progress->done += length;
        progress->steps++;
        if (trial->prints_steps) {
            printf("step: %ld loss: %.4f\n", progress->steps, 1 / (1 + progress->done));
            fflush(stdout);
        }
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    struct progress progress = {now()};
    struct trial trial = parse(argv + 1);
    double total = trial.seconds * 0.9, growing = trial.idle ? 0 : trial.seconds / 5;
    sleep_until(progress.clock += trial.seconds - total);
    for (int part = 0; part < PARTS; part++) {
        train(&trial, &progress, growing * part / (PARTS - 1), total);

        /* Time spent waiting for memory is lost, as it is for a real trial. */
        double asked = now();
        take_part(&trial, part);
        double waited = now() - asked;
        if (waited > 0.002)
            progress.clock += waited;
    }
    sleep_until(progress.clock += trial.idle);
    train(&trial, &progress, total, total);
    if (trial.search_after > PARTS)
        search();
    return 0;
}
