#include "daemon/attempts/messages.h"

#include "base/text.h"
#include "daemon/attempts/ending.h"
#include "daemon/attempts/foreground.h"
#include "daemon/attempts/progress.h"
#include "daemon/attempts/recovery.h"

/* An idle keeper still has the tag of its last job, which another keeper may be running by now. */
static struct attempt *attempt_of_keeper(struct attempts *attempts,
                                         const struct keeper_link *keeper)
{
    struct attempt *attempt = attempt_of_job(attempts, job_id_of_key(keeper->tag));
    return attempt && attempt->keeper == keeper ? attempt : NULL;
}

static void note_metrics(struct attempt *attempt, const json_t *message)
{
    struct attempt_record *record = attempt_record(attempt);
    if (json_is_object(get(message, "metrics"))) {
        json_decref(record->metrics);
        record->metrics = json_incref(get(message, "metrics"));
    }
    job_note_rungs(attempt->job, get(message, "rungs"), get_int(message, "first_rung"));
}

void attempts_on_message(void *user, struct keeper_link *keeper, json_t *message)
{
    struct attempts *attempts = user;
    struct attempt *attempt = attempt_of_keeper(attempts, keeper);
    const char *op = get_text(message, "op");
    if (streq(op, "suspended") && foreground_batch(attempts, keeper))
        batch_set_suspended(foreground_batch(attempts, keeper), get_bool(message, "now"));
    if (!attempt)
        return;
    if (streq(op, "ended") && streq(get_text(get(message, "outcome"), "token"), attempt->token))
        attempt_end_encoded(attempt, get(message, "outcome"));
    else if (streq(op, "metrics"))
        note_metrics(attempt, message);
    else if (streq(op, "progress"))
        attempt_note_progress(attempt, message);
    else if (streq(op, "quiet"))
        attempt_note_quiet(attempt, get_real(message, "seconds"));
    else if (streq(op, "grow"))
        loop_post(attempts->loop, (struct event){EVENT_MEMORY_WANTED, attempt->job->record.id});
    else if (streq(op, "hello") && keeper_confirm(keeper) &&
             !streq(get_text(message, "running"), attempt->token))
        attempt_settle_from_journal(attempt);
}

void attempts_on_close(void *user, struct keeper_link *keeper)
{
    struct attempt *attempt = attempt_of_keeper(user, keeper);
    if (attempt)
        attempt_lose_keeper(attempt);
    else
        attempts_drop_keeper(user, keeper);
}
