#include "daemon/dispatch/summary.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/jobs/best.h"
#include "daemon/jobs/job.h"

/* A name may be longer than a variable can be, or than any notice should be. */
#define NAME_FORMAT "%.200s"

enum job_state state_at_end(const struct batch *batch)
{
    return batch->counts[JOB_FAILED] || batch->halted ? JOB_FAILED
           : batch->counts[JOB_CANCELLED]             ? JOB_CANCELLED
                                                      : JOB_DONE;
}

static void describe_job(struct buffer *out, struct batch *batch)
{
    struct job *job = job_open(batch, 0);
    const struct job_record *record = &job->record;
    const struct attempt_record *last = job_last_attempt(record);
    buffer_add_text(out, job_state_name(record->state));
    if (last && record->reason == REASON_EXIT)
        buffer_printf(out, " (exit %d)", (int)last->exit_code.value);
    else if (record->reason)
        buffer_printf(out, " (%s)", job_reason_name(record->reason));
    if (last)
        buffer_printf(out, " after %s", format_duration(last->ended - last->started).text);
    job_close(job);
}

static void describe_batch(struct buffer *out, struct batch *batch)
{
    buffer_printf(out, "%s after %s", batch->halted ? "halted" : "ended",
                  format_duration(clock_wall() - batch->record.submitted).text);
    const char *separator = " with ";
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        if (batch->counts[state] > 0) {
            buffer_printf(out, "%s%" PRId64 " %s", separator, batch->counts[state],
                          job_state_name(state));
            separator = ", ";
        }
    json_t *best = best_read(batch);
    if (best)
        buffer_printf(
            out, "; the best " NAME_FORMAT " is %g, from %s", batch->base.request.objective.metric,
            get_real(best, "value"),
            job_id_format((struct job_id){batch->record.id, get_int(best, "number")}).text);
    json_decref(best);
}

char *summarize_end(struct batch *batch)
{
    struct buffer line = {0};
    buffer_printf(&line, "%s %" PRId64,
                  batch->record.lone           ? "job"
                  : batch->kind == BATCH_SWEEP ? "sweep"
                                               : "batch",
                  batch->record.id);
    if (batch->base.request.name)
        buffer_printf(&line, " (" NAME_FORMAT ")", batch->base.request.name);
    buffer_add_text(&line, ": ");
    (batch->record.lone ? describe_job : describe_batch)(&line, batch);
    char *inert = text_inert(line.data);
    buffer_free(&line);
    return inert;
}
