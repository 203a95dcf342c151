/* "control" {action, ids, failed} and "pause" {on, gpus}: what users do to queued work. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/monitor.h"
#include "daemon/run.h"
#include "daemon/server.h"
#include "model/devices.h"

#define STATES_FINAL                                                                               \
    (STATE_BIT(JOB_DONE) | STATE_BIT(JOB_FAILED) | STATE_BIT(JOB_CANCELLED) | STATE_BIT(JOB_PRUNED))

struct target {
    struct batch *batch;
    struct job_id id;
    const json_t *request;
    json_t *reply;
    int64_t counts[JOB_STATE_COUNT];
};

static int64_t count_in(const struct target *target, unsigned states)
{
    int64_t sum = 0;
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        sum += states & STATE_BIT(state) ? target->counts[state] : 0;
    return sum;
}

static int64_t move(struct daemon *daemon, struct target *target, unsigned from, enum job_state to)
{
    struct batch *batch = target->batch;
    if (to == JOB_QUEUED && batch->demand.gpus > 0)
        batch->sample_needed = monitor_want(daemon);
    if (to == JOB_QUEUED)
        batch->halted = false;
    if (!target->id.number)
        return jobs_change_all(daemon, batch, from, to, REASON_NONE);
    struct job *job = job_open(daemon, batch, target->id.number);
    bool applies = from & STATE_BIT(job->record.state);
    if (applies)
        job_change(daemon, job, to, REASON_NONE);
    job_close(job);
    return applies;
}

static int64_t cancel(struct daemon *daemon, struct target *target)
{
    int64_t changed = move(daemon, target, STATES_WAITING, JOB_CANCELLED);
    list_each (run, &daemon->runs, struct run, link)
        if (run->job->batch == target->batch &&
            (!target->id.number || run->job->record.id.number == target->id.number)) {
            run_stop(daemon, run, STOP_CANCEL);
            changed++;
        }
    return changed;
}

static int check_hold(struct daemon *daemon, struct target *target, struct error *err)
{
    (void)daemon;
    if (count_in(target, STATES_WAITING) > 0)
        return 0;
    return refuse(err, "%s has %s, so there is nothing to hold%s", job_id_format(target->id).text,
                  target->counts[JOB_RUNNING] ? "started" : "finished",
                  target->counts[JOB_RUNNING] ? "; 'berth cancel' ends it" : "");
}

static int64_t hold(struct daemon *daemon, struct target *target)
{
    return move(daemon, target, STATE_BIT(JOB_QUEUED), JOB_HELD);
}

static int64_t release(struct daemon *daemon, struct target *target)
{
    return move(daemon, target, STATE_BIT(JOB_HELD), JOB_QUEUED);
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

static int check_retry(struct daemon *daemon, struct target *target, struct error *err)
{
    struct job_id blocker;
    struct label id = job_id_format(target->id);
    if (target->batch->kind == BATCH_RUN)
        return refuse(err, "%s ran in a terminal, with 'berth run'; run it there again", id.text);
    if (count_in(target, STATES_FINAL) == 0)
        return refuse(err, "%s has not finished; wait for it or cancel it first", id.text);
    if (batch_readiness(daemon, target->batch, &blocker) == DEPENDENCIES_FAILED &&
        !is_named(target->request, blocker))
        return refuse(err, "%s runs after %s, which did not finish well; retry that too", id.text,
                      job_id_format(blocker).text);
    return 0;
}

static int64_t retry(struct daemon *daemon, struct target *target)
{
    target->batch->record.ready = false;
    batch_touch(daemon, target->batch);
    return move(daemon, target,
                get_bool(target->request, "failed") ? STATE_BIT(JOB_FAILED) : STATES_FINAL,
                JOB_QUEUED);
}

static int check_rm(struct daemon *daemon, struct target *target, struct error *err)
{
    (void)daemon;
    struct label id = job_id_format(target->id);
    if (target->id.number)
        return refuse(err, "%s is part of a batch, which is removed whole: berth rm %" PRId64,
                      id.text, target->id.batch);
    if (target->counts[JOB_RUNNING] > 0)
        return refuse(err, "%s is running; end it first with 'berth cancel %s'", id.text, id.text);
    return 0;
}

/* The client deletes the files, as a large batch's would stall the loop. */
static int64_t rm(struct daemon *daemon, struct target *target)
{
    struct batch *batch = target->batch;
    if (batch->removed)
        return 0;
    move(daemon, target, STATES_WAITING, JOB_CANCELLED);
    batches_settle(daemon); /* those that depend on it must learn of its end while it exists */
    store_remove_batch(daemon->store, &batch->record);
    batch->removed = true;
    json_t *files = json_object();
    put_owned_text(files, "logs", batch_log_folder(daemon, batch->record.id));
    put_owned_text(files, "folder", job_folder(daemon, target->id));
    json_array_append_new(get(target->reply, "files"), files);
    return batch->record.size;
}

static const struct action {
    const char *name;
    int (*check)(struct daemon *daemon, struct target *target, struct error *err);
    int64_t (*act)(struct daemon *daemon, struct target *target);
} actions[] = {
    {"cancel", NULL, cancel},      {"hold", check_hold, hold}, {"release", NULL, release},
    {"retry", check_retry, retry}, {"rm", check_rm, rm},
};

int handle_control(struct daemon *daemon, struct client *client, const json_t *request,
                   json_t *reply, struct error *err)
{
    (void)client;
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
        *target = (struct target){.request = request, .reply = reply};
        target->batch =
            batch_find(daemon, text_of(json_array_get(get(request, "ids"), i)), &target->id, err);
        if (!target->batch)
            goto out;
        jobs_count(daemon, target->batch, target->id.number, target->counts);
        if (action->check && action->check(daemon, target, err) < 0)
            goto out;
    }
    put(reply, "files", json_array());
    put(reply, "changed", json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append_new(get(reply, "changed"),
                              json_integer(action->act(daemon, &targets[i])));
    result = 0;
out:
    free(targets);
    return result;
}

int handle_pause(struct daemon *daemon, struct client *client, const json_t *request, json_t *reply,
                 struct error *err)
{
    struct machine *machine = &daemon->machine;
    bool on = get_bool(request, "on"), all = !get(request, "gpus");
    gpuset named = ~(gpuset)0;
    if (!all && !client_has_sample(daemon, client))
        return ANSWER_LATER;
    if (!all &&
        devices_parse(machine->gpus, machine->present, get_text(request, "gpus"), &named, err) < 0)
        return -1;

    if (all)
        daemon->paused = on;
    if (on && !all)
        daemon->paused_gpus |= named;
    if (!on) {
        daemon->paused_gpus &= ~named;
        gpuset_each (g, named & machine->present)
            machine->states[g].xid = 0;
        if (machine->driver != DRIVER_UNASKED)
            monitor_want(daemon);
    }
    json_t *setting = json_object();
    put_bool(setting, "all", daemon->paused);
    put(setting, "gpus", machine_set_to_json(machine, daemon->paused_gpus));
    store_set(daemon->store, "pause", setting);
    json_decref(setting);
    put_bool(reply, "paused", daemon->paused);
    daemon->reschedule = true;
    return 0;
}
