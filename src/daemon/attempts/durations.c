#include "daemon/attempts/durations.h"

#include "base/clock.h"
#include "base/text.h"
#include "sched/sharing.h"

#define SETTING "durations"
#define SAVE_SECONDS 1.0

void attempts_load_durations(struct attempts *attempts)
{
    json_t *setting = store_setting(attempts->jobs->store, SETTING);
    durations_load(&attempts->durations, get(setting, "groups"));
    run_times_load(&attempts->durations.run_times, get(setting, "run_times"));
    json_decref(setting);
}

void attempts_save_durations(struct attempts *attempts)
{
    if (!attempts->durations_unsaved)
        return;
    json_t *setting = json_object();
    put(setting, "groups", durations_save(&attempts->durations));
    put(setting, "run_times", run_times_save(&attempts->durations.run_times));
    store_set(attempts->jobs->store, SETTING, setting);
    json_decref(setting);
    attempts->durations_saved_at = clock_steady();
    attempts->durations_unsaved = false;
}

/* A batch goes by its own jobs, and a single job by earlier runs of just the same thing. */
static uint64_t kind_of_work(struct batch *batch)
{
    if (!batch->record.lone)
        return batch->record.id;
    uint64_t key = batch_history_key(batch);
    for (size_t i = 0; i < batch->base.request.env.count; i++)
        key = hash_text(key, batch->base.request.env.items[i]);
    int sizes[] = {batch->base.demand.gpus, batch->base.demand.cores};
    return hash_bytes(key, sizes, sizeof sizes);
}

const struct run_times *attempts_run_times(const struct attempts *attempts, struct batch *batch)
{
    const struct run_time_table *table = &attempts->durations.run_times;
    return table->count > 0 && !batch->holder ? run_times_find(table, kind_of_work(batch)) : NULL;
}

void attempts_note_run_time(struct attempt *attempt, enum job_state outcome)
{
    struct batch *batch = attempt->job->batch;
    const struct attempt_record *record = attempt_record(attempt);
    /* Some of a batch's later jobs will fail too, but failures alone say nothing of the others. */
    bool typical =
        outcome == JOB_DONE || outcome == JOB_PRUNED ||
        (outcome == JOB_FAILED && !batch->record.lone && attempts_run_times(attempt->owner, batch));
    double alone = sched_sharing_result(&attempt->active).seconds_alone;
    double seconds = alone > 0 ? alone : record->ended - record->started;
    if (typical && seconds > 0)
        run_times_observe(&attempt->owner->durations.run_times, kind_of_work(batch), seconds);
}

void attempts_note_duration(struct attempt *attempt)
{
    struct attempts *attempts = attempt->owner;
    double now = clock_steady();
    durations_observe(&attempts->durations, &attempt->active, now);
    attempts->durations_unsaved = true;
    if (now >= attempts->durations_saved_at + SAVE_SECONDS)
        attempts_save_durations(attempts);
}
