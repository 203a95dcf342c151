/*
 * The list of checks, and the first check. The first runs without the guard, so that the others can
 * tell a fault in berth from a feature that this driver or GPU lacks.
 */
#include "selftest/checks.h"

#include "base/alloc.h"
#include "ledger/ledger.h"
#include "selftest/job/protocol.h"

#define AMPLE_ROOM ((int64_t)GIB)
#define MIN_ROOM ((int64_t)(384 * MIB))

const struct check driver_checks[] = {
    {"driver", check_driver},
    {"sizes", check_sizes, SAME_JOB | EACH_GPU},
    {"pids", check_pids, SAME_JOB},
    {"linked", check_share, SAME_JOB, "linked", "plain", "a program linked with the driver"},
    {"dlsym", check_share, SAME_JOB, "dlsym", "plain", "a program that uses dlsym"},
    {"lookup", check_share, SAME_JOB, "lookup", "plain", "a program that uses cuGetProcAddress"},
    {"per-thread", check_share, SAME_JOB, "per-thread", "pools",
     "a program with per-thread streams"},
    {"plain", check_share, SAME_JOB | EACH_GPU, "runtime", "plain", "plain memory"},
    {"pitched", check_share, SAME_JOB, "runtime", "pitched", "pitched memory"},
    {"managed", check_share, SAME_JOB, "runtime", "managed", "managed memory"},
    {"arrays", check_share, SAME_JOB, "runtime", "arrays", "memory in arrays"},
    {"pools", check_share, SAME_JOB, "runtime", "pools", "memory from pools"},
    {"virtual", check_share, SAME_JOB, "runtime", "virtual", "virtual memory"},
    {"graphs", check_share, SAME_JOB, "runtime", "graphs", "memory in graphs"},
    {"auto", check_auto},
    {"kill", check_kill},
    {NULL},
};

int target_prepare(struct target *target, bool keep_job, struct error *note)
{
    struct reading now;
    bool running = keep_job && target->opened;
    target->driver_failed = false;
    if (session_is_late(target->session))
        return skip(note, OUT_OF_TIME);
    if (target->profile.known && !target->profile.share)
        return skip(note, "the GPU has too little memory beside a context; test a larger one");
    if ((running ? session_read(target->session, target->label, &now, note)
                 : target_clear(target, &now, note)) < 0)
        return FAILED;
    if (now.claimed || (!running && now.foreign >= IDLE_FOREIGN_LIMIT)) {
        target_stop(target);
        return skip(note, NOT_IDLE);
    }
    if (!running)
        target->idle = now;
    return PASSED;
}

static int64_t context_estimate(void)
{
    const char *given = getenv("BERTH_CONTEXT_SIZE");
    int64_t mebibytes;
    if (!given || parse_integer("", given, 0, 1 << 20, &mebibytes, NULL) < 0)
        return DEFAULT_CONTEXT_SIZE;
    return mebibytes * MIB;
}

/* The GPU must have `room` free beyond the share, so that only the guard can refuse. */
static void choose_share(struct profile *profile, int64_t free_on_gpu)
{
    int64_t estimate = context_estimate();
    int64_t context = roundup(MAX(profile->context, estimate), SELFTEST_BLOCK);
    profile->room = MIN((free_on_gpu - context) / 2 / SELFTEST_BLOCK * SELFTEST_BLOCK, AMPLE_ROOM);
    profile->share = profile->room < MIN_ROOM ? 0 : context + profile->room;
}

/* Fails only if the job is lost. A driver error is recorded under the check's name. */
static int try_unguarded(struct target *target, const struct check *check, struct error *note)
{
    struct taken taken;
    if (target_take(target, check->route, check->kind, SELFTEST_BLOCK, &taken, note) < 0 ||
        target_free(target, note) < 0) {
        if (!target->driver_failed)
            return -1;
        put_text(target->profile.unsupported, check->name, note->text);
    } else if (taken.refused) {
        put_text(target->profile.unsupported, check->name, "the driver is out of memory");
    }
    return 0;
}

int check_driver(struct target *target, const struct check *check, struct error *note)
{
    struct profile profile = {.unsupported = target->profile.unsupported = json_object()};
    if (target_start(target, "no-guard", false, note) < 0) {
        if (!target->driver_failed)
            return FAILED;
        return fail(note,
                    "CUDA does not start, even without the guard: %s; check that the driver's "
                    "CUDA library is installed, and that a container was given it",
                    note->text);
    }
    if (target_growth(target, &profile.context, note) < 0)
        return FAILED;
    for (const struct check *later = check; later->name; later++)
        if (later->route && try_unguarded(target, later, note) < 0)
            return FAILED;
    if (get(profile.unsupported, "plain"))
        return fail(note,
                    "CUDA cannot allocate, even without the guard: %s; see what nvidia-smi "
                    "and dmesg say",
                    get_text(profile.unsupported, "plain"));
    profile.total = get_int(target->opened, "total");

    /* Memory that outlasts the context, such as an MPS server's, is not part of its size. */
    struct reading after;
    int released = target_clear(target, &after, note);
    if (released < 0)
        return FAILED;
    if (released)
        profile.context = MAX(profile.context - MAX(after.used - target->idle.used, 0), 0);
    choose_share(&profile, get_int(target->gpu, "memory_free"));
    profile.known = true;
    target->profile = profile;
    return pass(note, "a job gets its GPU, and a context there takes %s",
                format_size(profile.context).text);
}
