#include "daemon/jobs/earlier.h"

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/jobs/bulk.h"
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
    const struct space *space;
    size_t dimensions;
    int64_t repeats;
    uint64_t history_key;
    int64_t own_hash; /* See hash_settings(). */
    struct setting **settings;
    size_t count;
    struct map by_point;
    struct map seen;    /* The jobs so far, as two ids may name one. */
    struct map sources; /* The ids so far, as one may be given twice. */
    struct earlier_counts counts;

    size_t source; /* It has read so many of the ids of --learn-from, */
    int64_t next;  /* and of the next one the jobs below this number. */
    size_t taught; /* How many settings it has passed on. */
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
static void add_trial(struct job *job, void *data)
{
    struct lesson *lesson = data;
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
static bool add_sweep(struct lesson *lesson, struct job_id id, const struct slice *slice)
{
    struct batch *other = batch_open(lesson->batch->owner, id.batch);
    if (!other || other->removed || map_get(&lesson->sources, job_id_key(id)))
        return true;
    struct selection ended = {id.number, JOB_STATES_FINAL, .next = lesson->next};
    if (other->counts[JOB_DONE] > 0 && !selection_each(other, &ended, slice, add_trial, lesson)) {
        lesson->next = ended.next;
        return false;
    }
    int64_t counts[JOB_STATE_COUNT];
    batch_count(other, id.number, counts);
    lesson->counts.unfinished += job_count_in(counts, JOB_STATES_UNFINISHED);
    lesson->next = 0;
    map_put(&lesson->sources, job_id_key(id), lesson);
    return true;
}

struct lesson *lesson_create(const struct batch *batch, const struct trials *trials,
                             const struct space *space, uint64_t history_key)
{
    struct lesson *lesson = xcalloc(1, sizeof *lesson);
    *lesson =
        (struct lesson){batch, space, .repeats = trials_repeats(trials), .history_key = history_key,
                        .own_hash = hash_settings(&batch->base.request, trials)};
    space_dimensions(space, &lesson->dimensions);
    return lesson;
}

void lesson_destroy(struct lesson *lesson)
{
    if (!lesson)
        return;
    for (size_t i = lesson->taught; i < lesson->count; i++)
        free(lesson->settings[i]);
    free(lesson->settings);
    map_free(&lesson->by_point);
    map_free(&lesson->seen);
    map_free(&lesson->sources);
    free(lesson);
}

bool lesson_teach(struct lesson *lesson, struct tpe *tpe, const struct slice *slice)
{
    const struct request *request = &lesson->batch->base.request;
    for (; lesson->source < request->learn_from_count; lesson->source++)
        if (!slice_has_time(slice) ||
            !add_sweep(lesson, request->learn_from[lesson->source], slice))
            return false;
    for (; lesson->taught < lesson->count && slice_has_time(slice); lesson->taught++) {
        struct setting *setting = lesson->settings[lesson->taught];
        struct tpe_result result = score_result(&setting->score);
        result.foreign = setting->same < lesson->repeats;
        lesson->counts.taken += !result.foreign;
        if (tpe)
            tpe_tell(tpe, lesson->taught, setting->point, result);
        free(setting);
    }
    return lesson->taught == lesson->count;
}

struct earlier_counts lesson_counts(const struct lesson *lesson)
{
    return lesson->counts;
}
