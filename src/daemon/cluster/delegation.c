#include "daemon/cluster/delegation.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon/loop/log.h"
#include "model/edit.h"

/* Each delegation is a setting whose name is this and its token. */
#define SETTING_PREFIX "delegation "

static const struct field record_fields[] = {
    FIELD(delegation_record, token, TEXT, REQUIRED),
    FIELD(delegation_record, job, TEXT, REQUIRED),
    FIELD(delegation_record, cluster, OBJECT, REQUIRED),
    FIELD(delegation_record, machine, TEXT, REQUIRED),
    FIELD(delegation_record, host, TEXT, REQUIRED),
    FIELD(delegation_record, remote, TEXT, OPTIONAL),
    FIELD(delegation_record, earlier_attempts, INT, OPTIONAL),
    FIELD(delegation_record, revision, INT, OPTIONAL),
    FIELD(delegation_record, options, ARRAY, OPTIONAL),
    FIELD(delegation_record, new_timeout, BOOL, OPTIONAL),
    FIELD(delegation_record, stop, ENUM, OPTIONAL, &stop_names),
    FIELD(delegation_record, abandoned, REAL, OPTIONAL),
    FIELD(delegation_record, attempts_at_silence, OPTIONAL_INT, OPTIONAL),
    {NULL},
};

static struct clusters *owner_of(const struct delegation *delegation)
{
    return delegation->machine->cluster->owner;
}

static void mark_changed(struct delegation *delegation)
{
    delegation->machine->plan_changed = owner_of(delegation)->changed = true;
}

static void store(struct delegation *delegation)
{
    char *name = xasprintf(SETTING_PREFIX "%s", delegation->record.token);
    json_t *json = record_encode(record_fields, &delegation->record, NULL);
    store_set(owner_of(delegation)->jobs->store, name, json);
    json_decref(json);
    free(name);
    mark_changed(delegation);
}

/* Takes over the record's members. */
static struct delegation *add(struct cluster_machine *machine, struct delegation_record record)
{
    struct delegation *delegation = xcalloc(1, sizeof *delegation);
    *delegation = (struct delegation){record, machine};
    job_id_parse(record.job, &delegation->job, NULL);
    list_append(&machine->delegations, &delegation->link);
    if (record.abandoned == 0)
        map_put(&owner_of(delegation)->by_job, job_id_key(delegation->job), delegation);
    return delegation;
}

void delegation_create(struct cluster_machine *machine, const struct job *job)
{
    struct delegation_record record = {
        .token = xasprintf("%016" PRIx64, unique_bits()),
        .job = xstrdup(job_id_format(job->record.id).text),
        .cluster = record_encode(cluster_spec_fields, &machine->cluster->spec, NULL),
        .machine = xstrdup(machine->id),
        .host = xstrdup(machine->host),
        .earlier_attempts = job->record.attempt_count,
        .revision = job->record.revision,
        .options = json_incref(job_revision(job)->record.options),
    };
    struct delegation *delegation = add(machine, record);
    delegation->fresh = true;
    store(delegation);
}

void delegation_destroy(struct delegation *delegation)
{
    char *name = xasprintf(SETTING_PREFIX "%s", delegation->record.token);
    store_unset(owner_of(delegation)->jobs->store, name);
    free(name);
    mark_changed(delegation);
    if (delegation->record.abandoned == 0)
        map_remove(&owner_of(delegation)->by_job, job_id_key(delegation->job));
    list_remove(&delegation->machine->delegations, &delegation->link);
    record_free(record_fields, &delegation->record);
    json_decref(delegation->status);
    free(delegation);
}

static int recover(struct clusters *clusters, const json_t *json, struct error *err)
{
    struct delegation_record record = {0};
    struct cluster_spec spec = {0};
    if (record_decode(record_fields, json, &record, err) < 0 ||
        record_decode(cluster_spec_fields, record.cluster, &spec, err) < 0) {
        record_free(record_fields, &record);
        return -1;
    }
    struct cluster *cluster = cluster_open(clusters, &spec);
    record_free(cluster_spec_fields, &spec);
    struct delegation *delegation =
        add(cluster_machine_open(cluster, record.machine, record.host), record);
    struct job *job = delegation_open_job(delegation);
    if (job) {
        delegation->running = job->record.state == JOB_RUNNING;
        job_close(job);
    }
    return 0;
}

void delegations_recover(struct clusters *clusters)
{
    json_t *stored = store_settings_under(clusters->jobs->store, SETTING_PREFIX);
    struct error err;
    for (size_t i = 0; i < json_array_size(stored); i++)
        if (recover(clusters, json_array_get(stored, i), &err) < 0)
            daemon_log("a job on another machine has a record that cannot be read: %s", err.text);
    json_decref(stored);
}

struct delegation *delegation_of_job(const struct clusters *clusters, struct job_id id)
{
    return map_get(&clusters->by_job, job_id_key(id));
}

static struct job *open_if_unfinished(const struct delegation *delegation)
{
    struct batch *batch = map_get(&owner_of(delegation)->jobs->batches, delegation->job.batch);
    if (!batch || batch->removed || delegation->job.number > batch->record.size)
        return NULL;
    struct job *job = job_open(batch, delegation->job.number);
    if (!job_state_is_final(job->record.state))
        return job;
    job_close(job);
    return NULL;
}

struct job *delegation_open_job(const struct delegation *delegation)
{
    return delegation->record.abandoned > 0 ? NULL : open_if_unfinished(delegation);
}

static int64_t fit_key_of(const struct delegation *delegation)
{
    return job_id_key((struct job_id){delegation->job.batch, delegation->record.revision});
}

struct revision *delegation_revision(const struct delegation *delegation)
{
    return revision_of_fit(owner_of(delegation), fit_key_of(delegation));
}

bool delegation_is_outdated(const struct delegation *delegation, const struct job *job)
{
    json_t *options = job_revision(job)->record.options;
    return options != delegation->record.options &&
           !json_equal(options, delegation->record.options);
}

void delegation_set_timeout(struct delegation *delegation, const struct job *job,
                            const char *duration)
{
    json_t *options =
        options_with_timeout(job_attempt_options(job, job_last_attempt(&job->record)), duration);
    json_decref(delegation->record.options);
    delegation->record.options = options;
    delegation->record.new_timeout = true;
    store(delegation);
}

void delegation_stop(struct delegation *delegation, enum stop why)
{
    if (!delegation->running || (delegation->record.stop && why != STOP_CANCEL))
        return;
    delegation->record.stop = why;
    store(delegation);
}

void delegation_withdraw(struct delegation *delegation)
{
    if (!delegation->withdrawing)
        mark_changed(delegation);
    delegation->withdrawing = true;
}

static int count_machine_faults(const struct job_record *job)
{
    int count = 0;
    for (size_t i = job->attempt_count - 1; i-- > 0; count++)
        if (!job->attempts[i].outcome || !outcome_is_machine_fault(job->attempts[i].outcome))
            break;
    return count;
}

/* Returns whether the machine is to run the job again. */
static bool end_attempt(struct delegation *delegation, struct job *job, const char *outcome)
{
    struct batch *batch = job->batch;
    struct verdict verdict = sched_judge_delegated(&(struct delegated_end){
        .outcome = outcome,
        .requested = delegation->record.stop,
        .has_retries = job->record.retries < job_revision(job)->request.retries,
        .machine_faults = count_machine_faults(&job->record),
    });
    struct fit *fit = fit_open(delegation->machine, fit_key_of(delegation));
    fit->proven |= verdict.state == JOB_DONE || verdict.state == JOB_PRUNED;
    fit->quick_failures += verdict.state == JOB_FAILED && job->record.attempt_count == 1 &&
                           attempt_was_quick(job_last_attempt(&job->record));
    fit->has_failed_often = fit->quick_failures >= batch_first_trials(batch);
    loop_post(batch->owner->loop,
              (struct event){EVENT_ATTEMPT_ENDED, job->record.id, .ended = {verdict.state}});
    /* The outcome may be the text that job_conclude() frees. */
    bool stays = outcome_stays_on_machine(outcome) && !delegation->record.stop;
    job_conclude(job, &verdict);
    delegation->running = false;
    mark_changed(delegation);
    return stays;
}

void delegation_abandon(struct delegation *delegation, const char *cause)
{
    struct job *job = delegation->running ? delegation_open_job(delegation) : NULL;
    if (job) {
        struct attempt_record *attempt = job_last_attempt(&job->record);
        attempt->ended = MAX(clock_wall(), attempt->started);
        free(attempt->message);
        attempt->message = xstrdup(cause);
        end_attempt(delegation, job, job_reason_name(REASON_LOST));
        job_close(job);
    }
    if (delegation->record.abandoned > 0)
        return;
    map_remove(&owner_of(delegation)->by_job, job_id_key(delegation->job));
    delegation->record.abandoned = clock_wall();
    delegation->record.stop = STOP_CANCEL;
    store(delegation);
}

void delegation_give_up(struct delegation *delegation, const char *cause)
{
    struct job *job = delegation->record.stop ? NULL : delegation_open_job(delegation);
    if (job) {
        delegation->record.attempts_at_silence = present_int(job->record.attempt_count);
        job_close(job);
    }
    delegation_abandon(delegation, cause);
}

static void start_job(struct delegation *delegation, struct job *job)
{
    job_apply(job, ON_RELEASE, REASON_NONE); /* A hold may have come too late. */
    job_apply(job, ON_START, REASON_NONE);
    delegation->running = true;
    delegation->withdrawing = false;
    fit_open(delegation->machine, fit_key_of(delegation))->room = false;
    mark_changed(delegation);
}

/* Undoes delegation_give_up(). The next report then concludes the job, once its log is here. */
static bool take_up_again(struct delegation *delegation, const json_t *attempts)
{
    struct delegation_record *record = &delegation->record;
    const json_t *last = json_array_get(attempts, json_array_size(attempts) - 1);
    bool done = streq(get_text(last, "outcome"), job_state_name(JOB_DONE));
    struct job *job =
        done && record->attempts_at_silence.present ? open_if_unfinished(delegation) : NULL;
    if (!job)
        return false;
    bool unchanged = (int64_t)job->record.attempt_count == record->attempts_at_silence.value;
    if (unchanged) {
        struct delegation *newer = delegation_of_job(owner_of(delegation), delegation->job);
        if (newer)
            delegation_abandon(newer, NULL);
        record->abandoned = 0;
        record->stop = STOP_NONE;
        record->attempts_at_silence.present = false;
        map_put(&owner_of(delegation)->by_job, job_id_key(delegation->job), delegation);
        store(delegation);
        /* The attempt that we took for lost goes on, so that the machine's record replaces it. */
        if (job->record.attempt_count > (size_t)record->earlier_attempts)
            start_job(delegation, job);
    }
    job_close(job);
    return unchanged;
}

/* Replaces the job's newest record with the machine's. The job takes over its members. */
static void copy_attempt(struct delegation *delegation, struct job *job,
                         struct attempt_record theirs)
{
    struct attempt_record *ours = job_last_attempt(&job->record);
    json_t *rungs = theirs.rungs;
    theirs.rungs = json_incref(ours->rungs);
    record_free(live_fields, &theirs.live);
    json_decref(theirs.options);
    theirs.options = json_incref(delegation->record.options);
    free(theirs.machine);
    theirs.machine = xstrdup(delegation->record.machine);
    record_free(attempt_fields, ours);
    *ours = theirs;
    if (!delegation->running)
        start_job(delegation, job);
    job_note_rungs(job, rungs, theirs.first_rung);
    json_decref(rungs);
}

/* The machine takes back an attempt whose keeper never began it. */
static void undo_attempt(struct delegation *delegation, struct job *job)
{
    job_remove_attempt(job);
    job_apply(job, delegation->record.stop ? ON_STOPPED_TO_CANCEL : ON_NEVER_STARTED, REASON_NONE);
    delegation->running = false;
    mark_changed(delegation);
}

/* Returns 1 if the machine is to go on with the job, 0 if it is not, and -1 for a bad record. */
static int follow_attempts(struct delegation *delegation, struct job *job, const json_t *attempts,
                           struct error *err)
{
    size_t known = job->record.attempt_count - delegation->record.earlier_attempts;
    size_t next = known - delegation->running;
    if (delegation->running && json_array_size(attempts) < known)
        undo_attempt(delegation, job);
    for (; next < json_array_size(attempts); next++) {
        struct attempt_record theirs = {0};
        int decoded = record_decode(attempt_fields, json_array_get(attempts, next), &theirs, err);
        /* An attempt that cannot be read still counts, or the job would be sent without end. */
        if (decoded < 0)
            theirs = (struct attempt_record){clock_wall(), .gpus = json_array(),
                                             .gpu_uuids = json_array()};
        if (!delegation->running)
            job_add_attempt(job);
        copy_attempt(delegation, job, theirs);
        if (decoded < 0)
            return -1;
        if (!theirs.outcome)
            break;
        if (!end_attempt(delegation, job, theirs.outcome))
            return 0;
    }
    return !job_state_is_final(job->record.state);
}

static void follow(struct delegation *delegation, const json_t *report)
{
    struct job *job = delegation_open_job(delegation);
    struct error err = {.text = "it is no longer wanted"};
    int going_on = job ? follow_attempts(delegation, job, get(report, "attempts"), &err) : 0;
    if (going_on < 0)
        fail(&err, "berth cannot read the report from %s, because %s; use one version on both",
             delegation->record.host, err.text);
    if (job)
        job_close(job);
    if (going_on <= 0)
        delegation_abandon(delegation, err.text);
}

void delegation_apply_report(struct delegation *delegation, const json_t *report)
{
    if (take_up_again(delegation, get(report, "attempts")))
        return;
    if (get(report, "refusal"))
        fit_set_refusal(fit_open(delegation->machine, fit_key_of(delegation)),
                        get_text(report, "refusal"));
    if (get(report, "id") && !delegation->record.remote) {
        delegation->record.remote = xstrdup(get_text(report, "id"));
        store(delegation);
    }
    if (get(report, "id"))
        follow(delegation, report);
    else
        delegation_abandon(delegation, "its machine no longer has the job");
    if (get_bool(report, "unfinished")) {
        owner_of(delegation)->changed |= !get_int(delegation->status, "cause");
        json_decref(delegation->status);
        delegation->status = json_incref(get(report, "status"));
    } else {
        if (delegation->running)
            delegation_abandon(delegation, "its machine did not say how the job ended");
        delegation_destroy(delegation);
    }
}
