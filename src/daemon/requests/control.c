/* The requests by which users change work that they have submitted. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/cluster/supervision.h"
#include "daemon/dispatch/finished.h"
#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/paths.h"
#include "daemon/requests/client.h"
#include "model/devices.h"

struct target {
    struct server *server;
    struct batch *batch;
    struct job_id id;
    const json_t *request;
    json_t *reply;
    int64_t counts[JOB_STATE_COUNT];
};

static int64_t apply(struct target *target, enum job_event event, unsigned states)
{
    struct batch *batch = target->batch;
    if (job_transitions[event].to == JOB_QUEUED && batch->demand.gpus > 0 && !batch->cluster)
        batch_await_sample(batch, monitor_want(target->server->monitor, false));
    return event == ON_RETRY ? jobs_retry(batch, target->id.number, states)
                             : batch_apply_to(batch, event, target->id.number, states);
}

static int64_t cancel(struct target *target)
{
    int64_t changed = apply(target, ON_CANCEL, JOB_STATES_ALL);
    attempts_each (attempt, target->server->attempts)
        if (attempt->job->batch == target->batch &&
            (!target->id.number || attempt->job->record.id.number == target->id.number)) {
            attempt_stop(attempt, STOP_CANCEL);
            changed++;
        }
    return changed + clusters_stop(target->server->attempts->clusters, target->id, STOP_CANCEL);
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
    return apply(target, ON_HOLD, JOB_STATES_ALL);
}

static int64_t release(struct target *target)
{
    return apply(target, ON_RELEASE, JOB_STATES_ALL);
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

static int check_retry(struct target *target, struct error *err)
{
    struct job_id blocker;
    struct label id = job_id_format(target->id);
    if (target->batch->kind == BATCH_RUN)
        return refuse(err, "%s ran in a terminal, with 'berth run'; run it there again", id.text);
    if (target->batch->for_head)
        return refuse(err,
                      "%s ran for job %s of another queue, with --dask; retry that job instead",
                      id.text, job_id_format(batch_own_id(target->batch, 0)).text);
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
    if (get_bool(target->request, "failed"))
        return apply(target, ON_RETRY, STATE_BIT(JOB_FAILED));
    finished_retract(target->batch, target->id.number);
    return apply(target, ON_RETRY, JOB_STATES_ALL);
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
    bool queues;
} actions[] = {
    {"cancel", NULL, cancel},
    {"hold", check_hold, hold},
    {"release", NULL, release, true},
    {"retry", check_retry, retry, true},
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

/*
 * {action, ids, failed} applies one of those actions. The reply counts the jobs that it changed.
 * With "can_repack", the reply may instead list code to "repack" before the request is repeated.
 */
int handle_control(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    const struct action *action = actions;
    while (!streq(action->name, get_text(request, "action")))
        if (++action == actions + LENGTH(actions))
            return refuse(err, "there is no action '%s'", get_text(request, "action"));

    /* Every id is checked before any is acted on, so a mistake changes nothing. */
    size_t count = json_array_size(get(request, "ids"));
    struct target *targets = xcalloc(count, sizeof *targets);
    int result = -1;
    for (size_t i = 0; i < count; i++) {
        struct target *target = &targets[i];
        *target = (struct target){.server = client->server, .request = request, .reply = reply};
        target->batch =
            batch_find(client->server->jobs, text_of(json_array_get(get(request, "ids"), i)),
                       &target->id, err);
        if (!target->batch)
            goto out;
        batch_count(target->batch, target->id.number, target->counts);
        if (action->check && action->check(target, err) < 0)
            goto out;
    }
    result = 0;
    if (action->queues && get_bool(request, "can_repack") && ask_to_repack(targets, count, reply))
        goto out;
    put(reply, "files", json_array());
    put(reply, "changed", json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append_new(get(reply, "changed"), json_integer(action->act(&targets[i])));
out:
    free(targets);
    return result;
}

/* {on, gpus} pauses or resumes the named GPUs. Without `gpus`, it applies to the whole queue. */
int handle_pause(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    struct jobs *jobs = client->server->jobs;
    const struct machine *machine = jobs->machine;
    bool on = get_bool(request, "on"), all = !get(request, "gpus");
    gpuset named = ~(gpuset)0;
    if (!all && !client_has_sample(client))
        return ANSWER_LATER;
    if (!all &&
        devices_parse(machine->gpus, machine->present, get_text(request, "gpus"), &named, err) < 0)
        return -1;

    gpuset paused_gpus = !on ? jobs->paused_gpus & ~named : jobs->paused_gpus | (all ? 0 : named);
    jobs_set_paused(jobs, all ? on : jobs->paused, paused_gpus);
    if (!on)
        monitor_clear_faults(client->server->monitor, named);
    put_bool(reply, "paused", jobs->paused);
    return 0;
}
