/* The requests by which users change work that they have submitted. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/cluster/supervision.h"
#include "daemon/dispatch/finished.h"
#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/paths.h"
#include "daemon/requests/edit.h"
#include "daemon/requests/gpu_options.h"
#include "model/edit.h"

struct target {
    struct server *server;
    struct batch *batch;
    struct job_id id;
    const json_t *request;
    json_t *reply, *additions;
    int64_t counts[JOB_STATE_COUNT];
    struct selection selection; /* The jobs that the action is for. */
    struct edit edit;           /* It is zeroed unless the request has options. */
};

/* Jobs that may now start must not be placed by an old sample of the GPUs. */
static void await_sample(const struct target *target)
{
    struct batch *batch = target->batch;
    revisions_each (revision, batch)
        if (revision->demand.gpus > 0 && !batch->cluster) {
            batch_await_sample(batch, monitor_want(target->server->monitor, false));
            return;
        }
}

static int64_t apply(struct target *target, enum job_event event)
{
    return batch_apply_to(target->batch, event, target->selection);
}

static int64_t stop(struct target *target, enum stop why)
{
    int64_t count = 0;
    attempts_each (attempt, target->server->attempts)
        if (attempt->job->batch == target->batch &&
            (!target->id.number || attempt->job->record.id.number == target->id.number)) {
            attempt_stop(attempt, why);
            count++;
        }
    return count + clusters_stop(target->server->attempts->clusters, target->id, why);
}

static int64_t cancel(struct target *target)
{
    return apply(target, ON_CANCEL) + stop(target, STOP_CANCEL);
}

static int check_hold(struct target *target, struct error *err)
{
    if (job_count_in(target->counts, JOB_STATES_WAITING) > 0)
        return 0;
    return refuse(err, "%s has %s, so there is nothing to hold%s", job_id_format(target->id).text,
                  target->counts[JOB_RUNNING] ? "started" : "finished",
                  target->counts[JOB_RUNNING] ? "; 'berth cancel' ends it" : "");
}

static int64_t hold(struct target *target)
{
    return apply(target, ON_HOLD);
}

static int64_t release(struct target *target)
{
    return apply(target, ON_RELEASE);
}

static bool is_named(const json_t *request, struct job_id id)
{
    for (size_t i = 0; i < json_array_size(get(request, "ids")); i++) {
        struct job_id named;
        if (job_id_parse(text_of(json_array_get(get(request, "ids"), i)), &named, NULL) == 0 &&
            named.batch == id.batch)
            return true;
    }
    return false;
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

static int check_retry(struct target *target, struct error *err)
{
    struct job_id blocker;
    struct label id = job_id_format(target->id);
    if (check_own(target, "retry", err) < 0)
        return -1;
    target->selection.reasons = get_int(target->request, "reasons");
    bool only_failed = get_bool(target->request, "failed") || target->selection.reasons;
    target->selection.states = only_failed ? STATE_BIT(JOB_FAILED) : JOB_STATES_FINAL;
    if (target->batch->kind == BATCH_RUN)
        return refuse(err, "%s ran in a terminal, with 'berth run'; run it there again", id.text);
    if (job_count_in(target->counts, JOB_STATES_FINAL) == 0)
        return refuse(err, "%s has not finished; wait for it or cancel it first", id.text);
    if ((batch_readiness(target->batch, &blocker) == DEPENDENCIES_FAILED ||
         (target->id.number &&
          trial_readiness(target->batch, target->id.number, &blocker) == DEPENDENCIES_FAILED)) &&
        !is_named(target->request, blocker))
        return refuse(err, "%s runs after %s, which did not finish well; retry that too", id.text,
                      job_id_format(blocker).text);
    return 0;
}

static int64_t retry(struct target *target)
{
    if (job_state_in(JOB_DONE, target->selection.states))
        finished_retract(target->batch, target->id.number);
    return jobs_retry(target->batch, &target->selection);
}

static int check_not_doomed(const struct target *target, struct error *err)
{
    const struct attempt *attempt = attempt_of_job(target->server->attempts, target->id);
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

static int64_t requeue(struct target *target)
{
    return stop(target, STOP_REQUEUE);
}

/* A search can be given more trials once it has finished, and any batch another name. */
static bool matters_after_end(const json_t *changes)
{
    bool matters = changes_affect(changes, "max-trials");
    return matters || (json_array_size(changes) == 1 && changes_affect(changes, "name"));
}

static int check_edit(struct target *target, struct error *err)
{
    const json_t *changes = get(target->request, "options");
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

static int64_t count_unfinished(struct target *target)
{
    return job_count_in(target->counts, JOB_STATES_UNFINISHED);
}

static int check_rm(struct target *target, struct error *err)
{
    struct label id = job_id_format(target->id);
    if (target->id.number)
        return refuse(err, "%s is part of a batch, which is removed whole: berth rm %" PRId64,
                      id.text, target->id.batch);
    if (target->counts[JOB_RUNNING] > 0)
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
static int64_t rm(struct target *target)
{
    struct batch *batch = target->batch;
    if (batch->removed)
        return 0;
    finished_retract(batch, 0);
    json_t *files = json_object();
    put_owned_text(files, "logs", batch_log_folder(batch->owner, batch->record.id));
    put_owned_text(files, "folder", owns_folder(batch) ? batch_folder(batch, 0) : NULL);
    if (batch->cluster)
        put(files, "archive", json_incref(get(batch_detail(batch)->spec.code, "archive")));
    jobs_remove(batch->owner, batch);
    json_array_append_new(get(target->reply, "files"), files);
    return batch->record.size;
}

static const struct action {
    const char *name;
    int (*check)(struct target *target, struct error *err);
    int64_t (*act)(struct target *target);
    bool queues, takes_options;
} actions[] = {
    {"cancel", NULL, cancel},
    {"hold", check_hold, hold},
    {"release", NULL, release, true},
    {"retry", check_retry, retry, true, true},
    {"requeue", check_requeue, requeue, true, true},
    {"edit", check_edit, count_unfinished, false, true},
    {"rm", check_rm, rm},
};

/* A user who has mended a script and then retries expects the machines to run the new one. */
static bool ask_to_repack(const struct target *targets, size_t count, json_t *reply)
{
    for (size_t i = 0; i < count; i++) {
        struct batch *batch = targets[i].batch;
        json_t *code = batch->cluster ? batch_detail(batch)->spec.code : NULL;
        if (!get_bool(code, "live") || (i > 0 && batch == targets[i - 1].batch))
            continue;
        if (!get(reply, "repack"))
            put(reply, "repack", json_array());
        json_array_append(get(reply, "repack"), code);
    }
    return get(reply, "repack") != NULL;
}

static int prepare(const struct action *action, struct target *target, const char *id,
                   struct error *err)
{
    if (!(target->batch = batch_find(target->server->jobs, id, &target->id, err)))
        return -1;
    batch_count(target->batch, target->id.number, target->counts);
    target->selection = (struct selection){target->id.number, JOB_STATES_ALL};
    if (action->check && action->check(target, err) < 0)
        return -1;
    if (!action->takes_options || json_array_size(get(target->request, "options")) == 0)
        return 0;
    target->edit = (struct edit){target->server, target->batch,     target->request,
                                 target->reply,  target->additions, target->selection};
    return edit_plan(&target->edit, err);
}

static int64_t carry_out(const struct action *action, struct target *target)
{
    if (target->edit.batch)
        edit_apply(&target->edit);
    if (action->queues || target->edit.batch)
        await_sample(target);
    return action->act(target);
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

    /* Every id is checked before any is acted on, so a mistake changes nothing. */
    size_t count = json_array_size(get(request, "ids"));
    struct target *targets = xcalloc(count, sizeof *targets);
    json_t *additions = json_object();
    int result = -1;
    put(reply, "notices", json_array());
    for (size_t i = 0; i < count; i++) {
        targets[i] = (struct target){
            .server = client->server, .request = request, .reply = reply, .additions = additions};
        if (prepare(action, &targets[i], text_of(json_array_get(get(request, "ids"), i)), err) < 0)
            goto out;
    }
    result = 0;
    if (action->queues && get_bool(request, "can_repack") && ask_to_repack(targets, count, reply))
        goto out;
    put(reply, "files", json_array());
    put(reply, "changed", json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append_new(get(reply, "changed"), json_integer(carry_out(action, &targets[i])));
    if (options_value(changes, "gpu-mem") && streq(options_value(changes, "gpu-mem"), "auto"))
        reply_notice(reply, xstrdup(AUTO_NOTICE));
out:
    for (size_t i = 0; i < count; i++)
        edit_free(&targets[i].edit);
    json_decref(additions);
    free(targets);
    return result;
}
