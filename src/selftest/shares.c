/* Checks a fixed share against NVML's figures for the GPU, which are independent of berth's. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "selftest/checks.h"
#include "selftest/job/protocol.h"

/* berth's estimate for a context that it cannot measure may be wrong by this much. */
#define CONTEXT_TOLERANCE ((int64_t)(384 * MIB))

/* NVML and berth are read at different times, so a difference counts only if it lasts this long. */
#define SETTLING_SECONDS 1.0

/* A job's memory according to NVML, and according to the ledger. */
struct counts {
    int64_t card, charged;
};

/* Read the GPU first, because that makes the daemon reconcile the ledger. */
static int count(struct target *target, struct counts *counts, struct error *err)
{
    if (target_growth(target, &counts->card, err) < 0)
        return -1;
    return test_job_number(&target->job, "gpu_mem_used", &counts->charged, err);
}

/* Starts the job, unless an earlier check has left it running. */
static int share_job(struct target *target, struct error *note)
{
    struct counts counts;
    if (target->opened)
        return 0;
    if (target_start(target, share_option(target->profile.share).text, false, note) < 0 ||
        count(target, &counts, note) < 0)
        return -1;
    target->uncharged = counts.card - counts.charged;
    return 0;
}

static int hold_room(struct target *target, int64_t *held, struct error *note)
{
    struct taken taken;
    int64_t wanted = target->profile.room - 2 * SELFTEST_BLOCK;
    if (target_take(target, "runtime", "plain", wanted, &taken, note) < 0)
        return -1;
    *held = taken.bytes;
    if (taken.refused)
        return fail(note, "a job was refused at %s, with a share that has room for %s; " CURE_WHOLE,
                    format_size(taken.bytes).text, format_size(target->profile.room).text);
    return 0;
}

static int check_totals(const struct target *target, struct error *note)
{
    static const char *const reports[][2] = {
        {"total", "cuMemGetInfo"}, {"device_total", "cuDeviceTotalMem"}, {"nvml_total", "NVML"}};
    for (size_t i = 0; i < LENGTH(reports); i++) {
        int64_t total = get_int(target->opened, reports[i][0]);
        if (total && total != target->profile.share)
            return fail(note, "in a share of %s, %s reports a total of %s; " CURE_WHOLE,
                        format_size(target->profile.share).text, reports[i][1],
                        format_size(total).text);
    }
    return 0;
}

int check_sizes(struct target *target, const struct check *check, struct error *note)
{
    (void)check;
    int64_t held, gap;
    struct counts counts;
    if (share_job(target, note) < 0 || check_totals(target, note) < 0 ||
        hold_room(target, &held, note) < 0)
        return FAILED;
    double until = session_until(target->session, SETTLING_SECONDS);
    do {
        if (count(target, &counts, note) < 0)
            return FAILED;
        gap = counts.card - counts.charged;
    } while (llabs(gap) > SELFTEST_BLOCK && pause_before(until));
    if (target_free(target, note) < 0)
        return FAILED;

    struct label charged = format_size(counts.charged), card = format_size(counts.card);
    int64_t context = target->profile.context;
    if (llabs(counts.card - context - held) > MEMORY_TOLERANCE)
        return fail(note, "NVML counts %s for a context of %s and %s of data; " CURE_WHOLE,
                    card.text, format_size(context).text, format_size(held).text);
    if (llabs(gap) > CONTEXT_TOLERANCE)
        return fail(
            note,
            "berth counts %s for a job where NVML counts %s, as it cannot measure a context "
            "here; set BERTH_CONTEXT_SIZE=%" PRId64,
            charged.text, card.text, context / (int64_t)MIB);
    if (llabs(gap) > SELFTEST_BLOCK)
        return pass(note,
                    "berth counts %s for a job and NVML %s; BERTH_CONTEXT_SIZE=%" PRId64
                    " would bring them closer",
                    charged.text, card.text, context / (int64_t)MIB);
    return pass(note,
                "berth counts %s for a job and NVML %s, and the job sees its share as the card",
                charged.text, card.text);
}

int check_pids(struct target *target, const struct check *check, struct error *note)
{
    (void)check;
    int64_t held, twice;
    struct reading now;
    if (share_job(target, note) < 0 || hold_room(target, &held, note) < 0)
        return FAILED;
    /* berth rightly counts a context that it could not measure as foreign memory. */
    double until = session_until(target->session, SETTLING_SECONDS);
    do {
        if (session_read(target->session, target->label, &now, note) < 0)
            return FAILED;
        twice = now.foreign - target->idle.foreign - MAX(target->uncharged, 0);
    } while (twice > MEMORY_TOLERANCE && pause_before(until));
    if (target_free(target, note) < 0)
        return FAILED;

    const char *pids = get_text(target->opened, "pids");
    const char *how = streq(pids, "ours")      ? "NVML lists a job under its own process id"
                      : streq(pids, "foreign") ? "NVML lists a job under another process id"
                                               : "NVML does not list a job's processes";
    if (twice > MEMORY_TOLERANCE)
        return fail(note,
                    "%s, and %s of it is counted twice, so fewer jobs will fit; in a container, "
                    "try Docker's --pid=host, and " CURE_REPORT,
                    how, format_size(twice).text);
    return pass(note, "%s, and berth counts the job once", how);
}

/* Fills the share and empties it. */
static int fill(struct target *target, const struct check *check, int64_t *held, struct error *note)
{
    const struct profile *profile = &target->profile;
    struct label share = format_size(profile->share);
    struct taken taken;
    int64_t card;
    if (target_take(target, check->route, check->kind, profile->share, &taken, note) < 0 ||
        target_growth(target, &card, note) < 0 || target_free(target, note) < 0)
        return -1;
    *held = taken.bytes;
    if (!taken.refused || card > profile->share + MAX(target->uncharged, 0) + MEMORY_TOLERANCE)
        return fail(note, "%s took %s in a share of %s; %s", check->subject,
                    format_size(MAX(card, taken.bytes + profile->context)).text, share.text,
                    getenv("LD_PRELOAD") ? "try without LD_PRELOAD, or else " CURE_WHOLE
                                         : CURE_WHOLE);
    if (taken.bytes < profile->room / 2)
        return fail(note, "%s was refused at %s, with a share that has room for %s; " CURE_WHOLE,
                    check->subject, format_size(taken.bytes).text, format_size(profile->room).text);
    return 0;
}

int check_share(struct target *target, const struct check *check, struct error *note)
{
    const char *unsupported = get_text(target->profile.unsupported, check->name);
    if (*unsupported)
        return skip(note, "%s does not work here even without the guard: %s", check->subject,
                    unsupported);
    /* Filling the share a second time shows that the freed memory was refunded. */
    int64_t held;
    if (share_job(target, note) < 0 || fill(target, check, &held, note) < 0 ||
        fill(target, check, &held, note) < 0)
        return FAILED;
    return pass(note, "a share of %s stops %s at %s", format_size(target->profile.share).text,
                check->subject, format_size(held).text);
}
