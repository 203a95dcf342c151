#include "daemon/requests/actions.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/cluster/supervision.h"
#include "daemon/dispatch/finished.h"
#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/paths.h"
#include "model/edit.h"

static bool apply(struct target *target, enum job_event event, const struct slice *slice)
{
    return batch_apply_to(target->batch, event, &target->selection, slice);
}

static int64_t stop(struct target *target, enum stop why)
{
    struct attempts *attempts = target->control->server->attempts;
    struct selection running = {target->id.number, STATE_BIT(JOB_RUNNING)};
    int64_t count = 0;
    attempts_each (attempt, attempts)
        if (selection_has(target->batch, running, attempt->job)) {
            attempt_stop(attempt, why);
            count++;
        }
    return count + clusters_stop(attempts->clusters, target->id, why);
}

static bool cancel_to_remove(struct target *target, const struct slice *slice)
{
    batch_set_leaving(target->batch);
    return apply(target, ON_CANCEL, slice);
}

/* Between slices, a running job could queue again, and another machine could start one. */
static bool cancel(struct target *target, const struct slice *slice)
{
    bool done = apply(target, ON_CANCEL, slice);
    if (!target->begun)
        target->selection.changed += stop(target, STOP_CANCEL);
    else if (done)
        stop(target, STOP_CANCEL);
    return done;
}

static int check_hold(struct target *target, struct error *err)
{
    if (job_count_in(target->counts, JOB_STATES_WAITING) > 0)
        return 0;
    return refuse(err, "%s has %s, so there is nothing to hold%s", job_id_format(target->id).text,
                  target->counts[JOB_RUNNING] ? "started" : "finished",
                  target->counts[JOB_RUNNING] ? "; 'berth cancel' ends it" : "");
}

static bool hold(struct target *target, const struct slice *slice)
{
    return apply(target, ON_HOLD, slice);
}

static bool release(struct target *target, const struct slice *slice)
{
    return apply(target, ON_RELEASE, slice);
}

static bool is_named(const struct control *control, struct job_id id)
{
    const struct batch *batch = map_get(&control->server->jobs->batches, id.batch);
    return batch && batch->locked_by == control;
}

/* `verb` is what the user would do to the head's job instead. */
static int check_own(const struct target *target, const char *verb, struct error *err)
{
    if (!target->batch->for_head)
        return 0;
    return refuse(err, "%s %s for job %s of another queue, with --dask; %s that job instead",
                  job_id_format(target->id).text, batch_is_finished(target->batch) ? "ran" : "runs",
                  job_id_format(batch_own_id(target->batch, 0)).text, verb);
}

static void note_running(struct job *job, void *running)
{
    map_put(running, job->record.id.number, running);
}

/* A job that ends during a long request has not been given the request's options. */
static void leave_out_running(struct target *target)
{
    struct selection running = {target->id.number, STATE_BIT(JOB_RUNNING)};
    if (target->counts[JOB_RUNNING] > 0)
        selection_each(target->batch, &running, NULL, note_running, &target->running);
    target->selection.except = &target->running;
}

static int check_retry(struct target *target, struct error *err)
{
    struct job_id blocker;
    struct label id = job_id_format(target->id);
    if (check_own(target, "retry", err) < 0)
        return -1;
    target->selection.reasons = get_int(target->control->request, "reasons");
    bool only_failed = get_bool(target->control->request, "failed") || target->selection.reasons;
    target->selection.states = only_failed ? STATE_BIT(JOB_FAILED) : JOB_STATES_FINAL;
    if (target->batch->kind == BATCH_RUN)
        return refuse(err, "%s ran in a terminal, with 'berth run'; run it there again", id.text);
    if (job_count_in(target->counts, JOB_STATES_FINAL) == 0)
        return refuse(err, "%s has not finished; wait for it or cancel it first", id.text);
    if ((dependency_has_failed(target->batch, &blocker) ||
         (target->id.number &&
          trial_readiness(target->batch, target->id.number, &blocker) == DEPENDENCIES_FAILED)) &&
        !is_named(target->control, blocker))
        return refuse(err, "%s runs after %s, which did not finish well; retry that too", id.text,
                      job_id_format(blocker).text);
    leave_out_running(target);
    return 0;
}

static bool retry(struct target *target, const struct slice *slice)
{
    if (!target->begun && job_state_in(JOB_DONE, target->selection.states))
        finished_retract(target->batch, target->id.number);
    return jobs_retry(target->batch, &target->selection, slice);
}

static int check_not_doomed(const struct target *target, struct error *err)
{
    const struct attempt *attempt = attempt_of_job(target->control->server->attempts, target->id);
    struct label id = job_id_format(target->id);
    if (!attempt || !attempt_is_doomed(attempt))
        return 0;
    return refuse(err,
                  "%s is already being ended; once it has, 'berth retry %s' takes the same options",
                  id.text, id.text);
}

static int check_requeue(struct target *target, struct error *err)
{
    struct label id = job_id_format(target->id);
    target->selection.states = STATE_BIT(JOB_RUNNING);
    if (check_own(target, "requeue", err) < 0)
        return -1;
    if (target->batch->kind == BATCH_RUN)
        return refuse(err, "%s belongs to a 'berth run'; end it there, and run it again", id.text);
    if (target->counts[JOB_RUNNING] > 0)
        return check_not_doomed(target, err);
    return job_count_in(target->counts, JOB_STATES_WAITING) > 0
               ? refuse(err, "%s is not running, so it is in the queue already", id.text)
               : refuse(err, "%s has finished; 'berth retry %s' queues it again", id.text, id.text);
}

static bool requeue(struct target *target, const struct slice *slice)
{
    (void)slice;
    target->selection.changed = stop(target, STOP_REQUEUE);
    return true;
}

/* A search can be given more trials once it has finished, and any batch another name. */
static bool matters_after_end(const json_t *changes)
{
    bool matters = changes_affect(changes, "max-trials");
    return matters || (json_array_size(changes) == 1 && changes_affect(changes, "name"));
}

static int check_edit(struct target *target, struct error *err)
{
    const json_t *changes = get(target->control->request, "options");
    const char *for_start = changes_find(changes, EDIT_RESOURCES | EDIT_LAUNCH);
    struct label id = job_id_format(target->id);
    bool in_terminal = target->batch->kind == BATCH_RUN;
    if (check_own(target, "edit", err) < 0)
        return -1;
    if (json_array_size(changes) == 0)
        return refuse(err, "there is nothing to change; give an option, such as --priority 5");
    if (target->batch->holder && changes_find(changes, EDIT_RESOURCES))
        return refuse(err, "%s is the lease of a Python program, which expects what it asked for",
                      id.text);
    if (job_count_in(target->counts, JOB_STATES_WAITING) > 0 || matters_after_end(changes))
        return 0;
    if (in_terminal && target->counts[JOB_RUNNING] == 0)
        return refuse(err, "%s has finished; give the options to a new 'berth run'", id.text);
    if (target->counts[JOB_RUNNING] == 0)
        return refuse(err,
                      "%s has finished; 'berth retry %s' takes the same options, and runs it again",
                      id.text, id.text);
    if (in_terminal && (for_start || changes_affect(changes, "retries")))
        return refuse(err, "%s has started, so its --%s is fixed; end it, and run it again",
                      id.text, for_start ? for_start : "retries");
    if (for_start)
        return refuse(err,
                      "%s has started, so its --%s is fixed; 'berth requeue %s' takes the same "
                      "options, and starts it again",
                      id.text, for_start, id.text);
    return changes_affect(changes, "timeout") ? check_not_doomed(target, err) : 0;
}

static bool count_unfinished(struct target *target, const struct slice *slice)
{
    (void)slice;
    target->selection.changed = job_count_in(target->counts, JOB_STATES_UNFINISHED);
    return true;
}

static int check_rm(struct target *target, struct error *err)
{
    struct label id = job_id_format(target->id);
    if (target->id.number)
        return refuse(err, "%s is part of a batch, which is removed whole: berth rm %" PRId64,
                      id.text, target->id.batch);
    if (target->batch->counts[JOB_RUNNING] > 0)
        return refuse(err, "%s is running; end it first with 'berth cancel %s'", id.text, id.text);
    return 0;
}

/* Each time that a head sends a job here, it gets the same folder. It may still be in use. */
static bool owns_folder(struct batch *batch)
{
    if (!batch->for_head)
        return true;
    struct job *job = job_open(batch, 0);
    bool owns = job->record.attempt_count > 0;
    job_close(job);
    char *folder = batch_folder(batch, 0);
    for (struct batch *other = NULL;
         owns && (other = batch_next_unfinished(batch->owner, other));) {
        char *theirs = other->for_head && other != batch ? batch_folder(other, 0) : NULL;
        owns = !theirs || !streq(theirs, folder);
        free(theirs);
    }
    free(folder);
    return owns;
}

/* The client deletes the files, because deleting those of a large batch would stall the loop. */
json_t *target_list_files(const struct target *target, char *folder)
{
    json_t *files = json_object();
    put_owned_text(files, "logs",
                   batch_log_folder(target->control->server->jobs, target->id.batch));
    put_owned_text(files, "folder", folder);
    json_array_append_new(get(target->control->reply, "files"), files);
    return files;
}

static int rm(struct target *target, const struct slice *slice, struct error *err)
{
    struct batch *batch = target->batch;
    target->selection.changed = 0;
    if (batch->removed)
        return 0;
    if (check_rm(target, err) < 0) /* Another machine may have started a job since the check. */
        return -1;
    if (!jobs_prepare_removal(batch, slice))
        return ANSWER_LATER;
    finished_retract(batch, 0);
    json_t *files = target_list_files(target, owns_folder(batch) ? batch_folder(batch, 0) : NULL);
    if (batch->cluster)
        put(files, "archive", json_incref(get(batch_spec(batch)->code, "archive")));
    jobs_remove(batch);
    target->selection.changed = batch->record.size;
    return 0;
}

static const struct action actions[] = {
    {"cancel", NULL, cancel},
    {"hold", check_hold, hold},
    {"release", NULL, release, true},
    {"retry", check_retry, retry, true, true},
    {"requeue", check_requeue, requeue, true, true},
    {"edit", check_edit, count_unfinished, false, true},
    {"rm", check_rm, cancel_to_remove, .finish = rm},
};

const struct action *action_find(const char *name)
{
    for (size_t i = 0; i < LENGTH(actions); i++)
        if (streq(actions[i].name, name))
            return &actions[i];
    return NULL;
}
