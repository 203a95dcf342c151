/*
 * The requests by which users change work that they have submitted. Each goes through the stages at
 * the end of this file, and takes every id through one stage before it begins the next.
 */
#include "base/alloc.h"
#include "base/text.h"
#include "daemon/dispatch/events.h"
#include "daemon/jobs/paths.h"
#include "daemon/jobs/values.h"
#include "daemon/requests/actions.h"
#include "daemon/requests/continuation.h"
#include "daemon/requests/gpu_options.h"
#include "model/edit.h"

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

/* A client repeats its request if the daemon dies, which may have removed some batches by then. */
static bool pass_if_removed(const struct target *target)
{
    const struct control *control = target->control;
    struct jobs *jobs = control->server->jobs;
    if (!streq(control->action->name, "rm") || !get_bool(control->request, "again") ||
        job_id_parse(target->text, &(struct job_id){0}, NULL) < 0 || target->id.number)
        return false;
    target_list_files(target, job_folder(jobs->home, store_tag(jobs->store), target->id));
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
    /* The consequences of many ids would be too much for the end of the iteration. */
    if (target->control->count > 1)
        dispatcher_settle(target->control->server->dispatcher);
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
    dispatcher_settle(target->control->server->dispatcher); /* This counts against the slice. */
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
 * {action, ids, failed, reasons, options, hook_context} applies an action of actions.h. The reply
 * counts the jobs that it "changed", and has "notices". With "can_repack", the reply may instead
 * list code to "repack" before the request is repeated.
 */
int handle_control(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    const struct action *action = action_find(get_text(request, "action"));
    const json_t *changes = get(request, "options");
    if (!action)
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
