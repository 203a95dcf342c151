#include "daemon/jobs/earlier.h"

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/jobs/score.h"
#include "daemon/jobs/trial_hash.h"

/* Earlier trials at one point, such as those that differ only in a seed, count as one setting. */
struct setting {
    struct score score;
    int64_t same; /* How many of its trials ran just what the search would run there. */
    double point[];
};

struct lesson {
    const struct batch *batch;
    struct space *space;
    size_t dimensions;
    uint64_t history_key;
    int64_t own_hash; /* See hash_settings(). */
    struct setting **settings;
    size_t count;
    struct map by_point;
    struct map seen; /* The jobs so far, as two ids may name one. */
    struct earlier_counts counts;
};

static struct setting *setting_at(struct lesson *lesson, const double *point)
{
    size_t bytes = lesson->dimensions * sizeof *point;
    uint64_t key = hash_bytes(HASH_SEED, point, bytes);
    struct setting *setting = map_get(&lesson->by_point, key);
    if (!setting) {
        APPEND(lesson->settings, lesson->count) = setting = xcalloc(1, sizeof *setting + bytes);
        memcpy(setting->point, point, bytes);
        map_put(&lesson->by_point, key, setting);
    }
    return setting;
}

/* A trial that lacks the metric may have been written to report another, so it is not bad. */
static void add_trial(struct lesson *lesson, const struct job *job)
{
    const struct objective *objective = &lesson->batch->base.request.objective;
    struct score alone = {0};
    score_add(&alone, job, objective);
    if (alone.silent || alone.counts[TPE_UNKNOWN] ||
        map_get(&lesson->seen, job_id_key(job->record.id)))
        return;
    map_put(&lesson->seen, job_id_key(job->record.id), lesson);
    double point[TPE_MAX_DIMENSIONS];
    json_t *params = batch_params(job->batch, job->record.id.number);
    enum location location = space_locate(lesson->space, params, point);
    json_decref(params);
    if (location == OUTSIDE_SPACE) {
        lesson->counts.outside++;
        return;
    }
    struct setting *setting = setting_at(lesson, point);
    score_add(&setting->score, job, objective);
    const struct batch_detail *detail = batch_detail(job->batch);
    setting->same += location == AT_POINT && detail->history_key == lesson->history_key &&
                     detail->trials &&
                     hash_job_settings(job->batch, job->record.id.number) == lesson->own_hash;
    lesson->counts.used++;
}

/* If no trial of a sweep is done, its script was broken, and its failures teach nothing. */
static void add_sweep(struct lesson *lesson, struct job_id id)
{
    struct batch *other = batch_open(lesson->batch->owner, id.batch);
    if (!other || other->removed)
        return;
    int64_t counts[JOB_STATE_COUNT];
    batch_count(other, id.number, counts);
    lesson->counts.unfinished += job_count_in(counts, JOB_STATES_UNFINISHED);
    struct job_id next = id;
    for (; other->counts[JOB_DONE] > 0 &&
           (next.number = store_next_job(other->owner->store, next, JOB_STATES_FINAL)) >= 0 &&
           (!id.number || next.number == id.number);
         next.number++) {
        struct job *job = job_open(other, next.number);
        add_trial(lesson, job);
        job_close(job);
    }
}

struct earlier_counts earlier_teach(const struct batch *batch, const struct trials *trials,
                                    uint64_t history_key, struct tpe *tpe)
{
    struct lesson lesson = {batch, space_create(trials), .history_key = history_key,
                            .own_hash = hash_settings(&batch->base.request, trials)};
    space_dimensions(lesson.space, &lesson.dimensions);
    for (size_t i = 0; i < batch->base.request.learn_from_count; i++)
        add_sweep(&lesson, batch->base.request.learn_from[i]);
    for (size_t i = 0; i < lesson.count; i++) {
        struct tpe_result result = score_result(&lesson.settings[i]->score);
        result.foreign = lesson.settings[i]->same < trials_repeats(trials);
        lesson.counts.taken += !result.foreign;
        if (tpe)
            tpe_tell(tpe, i, lesson.settings[i]->point, result);
        free(lesson.settings[i]);
    }
    free(lesson.settings);
    map_free(&lesson.by_point);
    map_free(&lesson.seen);
    space_destroy(lesson.space);
    return lesson.counts;
}
