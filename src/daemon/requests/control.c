/*
 * The requests by which users change work that they have submitted. Each goes through the stages at
 * the end of this file, and takes every id through one stage before it begins the next.
 */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/cluster/supervision.h"
#include "daemon/dispatch/events.h"
#include "daemon/dispatch/finished.h"
#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/paths.h"
#include "daemon/jobs/values.h"
#include "daemon/requests/continuation.h"
#include "daemon/requests/edit.h"
#include "daemon/requests/gpu_options.h"
#include "model/edit.h"

struct control {
    struct server *server;
    const struct action *action;
    const json_t *request;
    json_t *reply, *additions;
    struct target *targets; /* One for each id, as they were given. */
    struct target **by_id;
    size_t count;

    size_t stage, next; /* The stage that it is in, and how many targets are through that. */
    int result;
    struct error failure;
};

struct target {
    struct control *control;
    const char *text;
    struct job_id id;
    struct batch *batch; /* NULL if lock() has not found it. */
    bool has_lock;
    bool begun; /* The action has had a slice. */
    int64_t counts[JOB_STATE_COUNT];
    struct selection selection; /* The jobs that the action is for. */
    struct map running;         /* For a retry, the numbers of those that had not ended at first. */
    struct edit *edit;          /* It is NULL unless the request has options. */
};

/* Returns what a handler does. After ANSWER_LATER, it is called again with the next slice. */
typedef int target_step(struct target *target, const struct slice *slice, struct error *err);

/* Jobs that may now start must not be placed by an old sample of the GPUs. */
static void await_sample(const struct target *target)
{
    struct batch *batch = target->batch;
    revisions_each (revision, batch)
        if (revision->demand.gpus > 0 && !batch->cluster) {
            batch_await_sample(batch, monitor_want(target->control->server->monitor, false));
            return;
        }
}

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
static json_t *list_files(const struct target *target, char *folder)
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
    json_t *files = list_files(target, owns_folder(batch) ? batch_folder(batch, 0) : NULL);
    if (batch->cluster)
        put(files, "archive", json_incref(get(batch_spec(batch)->code, "archive")));
    jobs_remove(batch);
    target->selection.changed = batch->record.size;
    return 0;
}

static const struct action {
    const char *name;
    int (*check)(struct target *target, struct error *err);
    bool (*act)(struct target *target, const struct slice *slice); /* It returns true when done. */
    bool queues, takes_options;
    target_step *finish;
} actions[] = {
    {"cancel", NULL, cancel},
    {"hold", check_hold, hold},
    {"release", NULL, release, true},
    {"retry", check_retry, retry, true, true},
    {"requeue", check_requeue, requeue, true, true},
    {"edit", check_edit, count_unfinished, false, true},
    {"rm", check_rm, cancel_to_remove, .finish = rm},
};

/* A client repeats its request if the daemon dies, which may have removed some batches by then. */
static bool pass_if_removed(const struct target *target)
{
    const struct control *control = target->control;
    struct jobs *jobs = control->server->jobs;
    if (control->action->finish != rm || !get_bool(control->request, "again") ||
        job_id_parse(target->text, &(struct job_id){0}, NULL) < 0 || target->id.number)
        return false;
    list_files(target, job_folder(jobs->home, store_tag(jobs->store), target->id));
    return true;
}

static void start_locking_again(struct control *control)
{
    while (control->next > 0) {
        struct target *target = control->by_id[--control->next];
        if (target->has_lock)
            batch_unlock(target->batch);
        target->has_lock = false;
        target->batch = NULL;
    }
    json_array_clear(get(control->reply, "files"));
}

/*
 * A request holds no lock while it waits for another, as that one may be an rm that waits for a
 * locked batch. All lock in order of id, so one of two always gets through. None begins before the
 * queue is in memory, because a change must reach every follower.
 */
static int lock(struct target *target, const struct slice *slice, struct error *err)
{
    (void)slice;
    struct control *control = target->control;
    if (control->server->jobs->loading)
        return ANSWER_LATER;
    struct batch *batch = batch_find(control->server->jobs, target->text, &target->id, err);
    if (!batch)
        return pass_if_removed(target) ? 0 : -1;
    if (batch->locked_by && batch->locked_by != control) {
        start_locking_again(control);
        return ANSWER_LATER;
    }
    target->batch = batch;
    target->has_lock = !batch->locked_by;
    if (target->has_lock)
        batch_lock(batch, control);
    return 0;
}

/* A user who has mended a script and then retries expects the machines to run the new one. */
static void ask_to_repack(const struct target *target)
{
    const struct control *control = target->control;
    json_t *code = target->batch->cluster ? batch_spec(target->batch)->code : NULL;
    if (!control->action->queues || !get_bool(control->request, "can_repack") ||
        !get_bool(code, "live") || !target->has_lock)
        return;
    if (!get(control->reply, "repack"))
        put(control->reply, "repack", json_array());
    json_array_append(get(control->reply, "repack"), code);
}

/* This comes before any change, so that a job need not wait in the queue for its values. */
static int load(struct target *target, const struct slice *slice, struct error *err)
{
    (void)err;
    bool ready = !target->control->action->takes_options || batch_load_values(target->batch, slice);
    return ready ? 0 : ANSWER_LATER;
}

static int check(struct target *target, const struct slice *slice, struct error *err)
{
    (void)slice;
    const struct action *action = target->control->action;
    batch_count(target->batch, target->id.number, target->counts);
    target->selection = (struct selection){target->id.number, JOB_STATES_ALL};
    ask_to_repack(target);
    return action->check ? action->check(target, err) : 0;
}

static int plan(struct target *target, const struct slice *slice, struct error *err)
{
    struct control *control = target->control;
    if (!control->action->takes_options || json_array_size(get(control->request, "options")) == 0)
        return 0;
    if (!target->edit) {
        target->edit = xcalloc(1, sizeof *target->edit);
        *target->edit = (struct edit){control->server, target->batch,      control->request,
                                      control->reply,  control->additions, target->selection};
    }
    return edit_plan(target->edit, slice, err);
}

static int change_options(struct target *target, const struct slice *slice, struct error *err)
{
    (void)err;
    return target->edit ? edit_apply(target->edit, slice) : 0;
}

static int act(struct target *target, const struct slice *slice, struct error *err)
{
    (void)err;
    bool done = target->control->action->act(target, slice);
    target->begun = true;
    dispatcher_settle(target->control->server->dispatcher); /* This counts against the slice. */
    return done ? 0 : ANSWER_LATER;
}

static int finish(struct target *target, const struct slice *slice, struct error *err)
{
    const struct control *control = target->control;
    int result = control->action->finish ? control->action->finish(target, slice, err) : 0;
    if (result == 0 && (control->action->queues || target->edit))
        await_sample(target);
    return result;
}

static int unlock(struct target *target, const struct slice *slice, struct error *err)
{
    (void)slice, (void)err;
    if (target->edit)
        edit_free(target->edit);
    free(target->edit);
    map_free(&target->running);
    if (!target->has_lock)
        return 0;
    batch_unlock(target->batch);
    dispatcher_settle(target->control->server->dispatcher);
    return 0;
}

/* Every id is checked before any is acted on, so a mistake changes nothing. */
static const struct stage {
    target_step *step;
    bool by_id;   /* It takes the targets in order of id, and not as they were given. */
    bool changes; /* It is left out if the client must repack its code first. */
    bool always;  /* It is not left out after a failure. */
} stages[] = {
    {lock, .by_id = true},
    {load},
    {check},
    {plan},
    {change_options, .changes = true},
    {act, .changes = true},
    {finish, .changes = true},
    {unlock, .by_id = true, .always = true},
};

static bool is_left_out(const struct control *control, const struct stage *stage)
{
    return (control->result < 0 && !stage->always) ||
           (stage->changes && get(control->reply, "repack"));
}

static int conclude(struct control *control, struct error *err)
{
    const char *gpu_mem = options_value(get(control->request, "options"), "gpu-mem");
    int result = control->result;
    if (result < 0)
        *err = control->failure;
    else if (gpu_mem && streq(gpu_mem, "auto"))
        reply_notice(control->reply, xstrdup(AUTO_NOTICE));
    for (size_t i = 0; i < control->count; i++)
        json_array_append_new(get(control->reply, "changed"),
                              json_integer(control->targets[i].selection.changed));
    json_decref(control->additions);
    free(control->targets);
    free(control->by_id);
    free(control);
    return result;
}

static int proceed(void *state, const struct slice *slice, struct error *err)
{
    struct control *control = state;
    for (; control->stage < LENGTH(stages); control->stage++, control->next = 0) {
        const struct stage *stage = &stages[control->stage];
        for (; control->next < control->count && !is_left_out(control, stage); control->next++) {
            struct target *target =
                stage->by_id ? control->by_id[control->next] : &control->targets[control->next];
            if (!target->batch && stage->step != lock)
                continue;
            int result = slice_has_time(slice) ? stage->step(target, slice, &control->failure)
                                               : ANSWER_LATER;
            if (result == ANSWER_LATER)
                return ANSWER_LATER;
            control->result = MIN(control->result, result);
        }
    }
    return conclude(control, err);
}

static int compare_ids(const void *left, const void *right)
{
    int64_t a = (*(struct target *const *)left)->id.batch,
            b = (*(struct target *const *)right)->id.batch;
    return (a > b) - (a < b);
}

static void list_targets(struct control *control)
{
    const json_t *ids = get(control->request, "ids");
    control->count = json_array_size(ids);
    control->targets = xcalloc(control->count, sizeof *control->targets);
    control->by_id = xcalloc(control->count, sizeof *control->by_id);
    for (size_t i = 0; i < control->count; i++) {
        struct target *target = control->by_id[i] = &control->targets[i];
        *target = (struct target){control, text_of(json_array_get(ids, i))};
        job_id_parse(target->text, &target->id, NULL); /* lock() reports a bad one. */
    }
    qsort(control->by_id, control->count, sizeof *control->by_id, compare_ids);
}

/*
 * {action, ids, failed, reasons, options, hook_context} applies one of those actions. The reply
 * counts the jobs that it "changed", and has "notices". With "can_repack", the reply may instead
 * list code to "repack" before the request is repeated.
 */
int handle_control(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    const struct action *action = actions;
    const json_t *changes = get(request, "options");
    while (!streq(action->name, get_text(request, "action")))
        if (++action == actions + LENGTH(actions))
            return refuse(err, "there is no action '%s'", get_text(request, "action"));
    if (changes_check(changes, err) < 0)
        return -1;
    /* While a sample is taken, a daemon that has just started also hears from its keepers. */
    if ((changes_find(changes, EDIT_RESOURCES) || changes_affect(changes, "timeout")) &&
        !client_has_sample(client))
        return ANSWER_LATER;

    struct control *control = xcalloc(1, sizeof *control);
    *control = (struct control){client->server, action, request, reply, json_object()};
    list_targets(control);
    put(reply, "notices", json_array());
    put(reply, "files", json_array());
    put(reply, "changed", json_array());
    return answer_in_slices(client, request, reply, proceed, control, err);
}
