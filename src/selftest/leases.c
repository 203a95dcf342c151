/* Checks that an auto lease shrinks and grows, and that a killed job's memory is released. */
#include <math.h>
#include <signal.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "selftest/checks.h"
#include "selftest/job/protocol.h"

#define CURE_FIXED "use fixed shares for now, and " CURE_REPORT

static int take_all(struct target *target, int64_t bytes, struct error *note)
{
    struct taken taken;
    if (target_take(target, "runtime", "plain", bytes, &taken, note) < 0)
        return -1;
    if (taken.refused)
        return fail(note, "an auto job was refused memory that the card has; " CURE_FIXED);
    return 0;
}

/* A command's first auto job is leased the whole GPU until its usage settles. */
static int await_trim(struct target *target, int64_t most, int64_t *lease, struct error *note)
{
    double until = session_until(target->session, target->session->step_timeout);
    do {
        if (test_job_number(&target->job, "gpu_mem", lease, note) < 0)
            return -1;
    } while (*lease > most && pause_before(until));
    if (*lease > most)
        return fail(note, "an auto job that needs little kept a lease of %s; " CURE_FIXED,
                    format_size(*lease).text);
    return 0;
}

int check_auto(struct target *target, const struct check *check, struct error *note)
{
    (void)check;
    const struct profile *profile = &target->profile;
    int64_t first = 2 * SELFTEST_BLOCK, more = profile->room * 3 / 2, seen, before, after;
    if (target_start(target, "gpu-mem=auto", false, note) < 0)
        return FAILED;
    if (get_int(target->opened, "total") != profile->total)
        return fail(note, "an auto job sees %s of a card of %s; " CURE_FIXED,
                    format_size(get_int(target->opened, "total")).text,
                    format_size(profile->total).text);
    if (take_all(target, first, note) < 0 ||
        test_job_number(&target->job, "gpu_mem_peak", &seen, note) < 0)
        return FAILED;
    if (seen < first)
        return fail(note, "berth did not see the memory that an auto job took; " CURE_WHOLE);
    if (await_trim(target, profile->share, &before, note) < 0 || take_all(target, more, note) < 0 ||
        test_job_number(&target->job, "gpu_mem", &after, note) < 0)
        return FAILED;
    if (after <= before || after < first + more)
        return fail(note, "an auto job holds %s, but its lease is %s; " CURE_FIXED,
                    format_size(first + more).text, format_size(after).text);
    target_stop(target);
    return pass(note, "a lease shrank to %s while its job needed little, and grew to %s with it",
                format_size(before).text, format_size(after).text);
}

static int fill_and_die(struct target *target, struct taken *taken, struct error *note)
{
    if (target_take(target, "runtime", "plain", target->profile.room - 2 * SELFTEST_BLOCK, taken,
                    note) < 0)
        return -1;
    channel_send(&target->job.channel, message_create("die"));
    return 0;
}

/* The job runs two processes in turn. Each nearly fills the share and is then killed. */
int check_kill(struct target *target, const struct check *check, struct error *note)
{
    (void)check;
    struct taken first, second;
    if (target_start(target, share_option(target->profile.share).text, true, note) < 0 ||
        fill_and_die(target, &first, note) < 0 || target_open(target, note) < 0 ||
        fill_and_die(target, &second, note) < 0)
        return FAILED;
    double killed = clock_steady();
    json_t *view = test_job_outcome(&target->job, note);
    if (!view)
        return FAILED;
    bool reported = get_int(view, "signal") == SIGKILL;
    json_decref(view);

    struct reading now;
    int released = target_clear(target, &now, note);
    struct label waited = format_duration(ceil((clock_steady() - killed) * 10) / 10);
    if (released < 0)
        return FAILED;
    if (!released) {
        int64_t kept = MAX(now.used - target->idle.used, 0);
        target->idle.used = now.used; /* so that no later check waits for it again */
        return fail(note,
                    "the card still holds %s, %s after its job was killed; look in dmesg for a "
                    "fault of the driver",
                    format_size(kept).text, waited.text);
    }
    if (second.bytes < first.bytes - SELFTEST_BLOCK)
        return fail(note, "a killed process's memory was not refunded to its share; " CURE_WHOLE);
    if (!reported)
        return fail(note, "a killed job was not shown as killed; " CURE_REPORT);
    return pass(note, "a killed process's memory came back to its share, and within %s to the card",
                waited.text);
}
