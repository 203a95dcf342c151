#include "daemon/attempts/course.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/jobs/paths.h"
#include "model/curves.h"

/*
 * A point sums up the samples of a part of the attempt's age, within these bounds. The lower bound
 * is a little under the usual time between samples, so that none of those is skipped.
 */
#define PART_OF_AGE 0.01
#define LEAST_SECONDS 0.9
#define MOST_SECONDS 5.0

/* The recording of one attempt on one GPU. Its times are seconds since the attempt's start. */
struct recording {
    struct recording *next; /* for the attempt's next GPU */
    int g;
    char *path;
    uint64_t used, peak;
    double sampled_at, due_at;
    struct course_point written; /* At first it is unlike any real point. */

    /* These sum up the samples that are in no point yet. */
    struct span {
        double since;
        uint64_t most;
        int samples, loads;
        double load;
    } span;
};

static double age_of(const struct attempt *attempt)
{
    return clock_steady() - attempt->active.started;
}

static uint64_t key_of(const struct attempt *attempt)
{
    return job_id_key(attempt->job->record.id);
}

static struct recording *recordings_of(const struct attempt *attempt)
{
    return map_get(&attempt->owner->accounts.recordings, key_of(attempt));
}

static char *path_of(const struct attempt *attempt, int g)
{
    const struct machine *machine = attempt->owner->machine;
    const struct job_record *job = &attempt->job->record;
    size_t index;
    json_t *uuid;
    json_array_foreach (attempt_record(attempt)->gpu_uuids, index, uuid)
        if (gpu_find(machine->gpus, machine->count, text_of(uuid)) == g)
            break;
    char *logs = logs_folder(attempt->owner->jobs);
    char *path = course_path(logs, job->id, job->attempt_count, index);
    free(logs);
    return path;
}

static struct recording *begin_recording(struct attempt *attempt, int g, uint64_t peak)
{
    struct recording *recording = xcalloc(1, sizeof *recording);
    *recording = (struct recording){recordings_of(attempt), g, path_of(attempt, g)};
    recording->written = (struct course_point){.mib = UINT32_MAX, .load = UNKNOWN};
    if (access(recording->path, F_OK) == 0) {
        /* An earlier daemon has recorded the peak, and may have written a point just now. */
        recording->peak = peak;
        recording->written.tenths = age_of(attempt) * 10;
    } else {
        recording->span.samples = 1; /* The first point then begins at 0. */
    }
    map_put(&attempt->owner->accounts.recordings, key_of(attempt), recording);
    return recording;
}

/* A rise of the peak shows what the job held between two samples. */
static void add_memory(struct recording *recording, uint64_t peak)
{
    struct span *span = &recording->span;
    if (span->samples++ == 0)
        span->since = recording->sampled_at;
    span->most = MAX(span->most, MAX(recording->used, peak > recording->peak ? peak : 0));
    recording->peak = MAX(recording->peak, peak);
}

static void write_point(struct recording *recording)
{
    const struct span *span = &recording->span;
    struct course_point point = {
        .tenths = span->since * 10,
        .mib = (span->most + MIB - 1) / MIB,
        .load = span->loads ? MIN((int)(span->load / span->loads), 100) : recording->written.load,
    };
    if (span->since > 0)
        point.tenths = MAX(point.tenths, recording->written.tenths + 1);
    if (point.mib != recording->written.mib || point.load != recording->written.load)
        course_append(recording->path, recording->written = point);
    recording->span = (struct span){0};
}

void course_note_memory(struct attempt *attempt, int g, uint64_t used, uint64_t peak)
{
    double age = age_of(attempt);
    if (age < LEAST_SECONDS)
        return;
    struct recording *recording = recordings_of(attempt);
    while (recording && recording->g != g)
        recording = recording->next;
    if (!recording)
        recording = begin_recording(attempt, g, peak);
    recording->used = used;
    recording->sampled_at = age;
    add_memory(recording, peak);
}

/* The driver gives one figure for a GPU, which is divided among the jobs that hold memory there. */
void courses_record(struct attempts *attempts)
{
    int holders[MAX_GPUS] = {0};
    attempts_each (attempt, attempts)
        for (const struct recording *each = recordings_of(attempt); each; each = each->next)
            holders[each->g] += each->used > 0;
    attempts_each (attempt, attempts)
        for (struct recording *each = recordings_of(attempt); each; each = each->next) {
            double load = attempts->machine->states[each->g].utilization, age = each->sampled_at;
            each->span.loads += load != UNKNOWN;
            each->span.load += load != UNKNOWN && each->used ? load / holders[each->g] : 0;
            if (age < each->due_at)
                continue;
            write_point(each);
            each->due_at = age + MIN(MAX(PART_OF_AGE * age, LEAST_SECONDS), MOST_SECONDS);
        }
}

/* The outcome has a peak that came after the last sample, but does not say on which GPU. */
void course_close(struct attempt *attempt)
{
    const struct attempt_record *record = attempt_record(attempt);
    struct recording *first = recordings_of(attempt);
    if (!first)
        return;
    if (!first->next && record && (uint64_t)record->gpu_mem_peak.value > first->peak)
        add_memory(first, record->gpu_mem_peak.value);
    for (struct recording *each = first, *next; each; each = next) {
        next = each->next;
        if (each->span.samples)
            write_point(each);
        free(each->path);
        free(each);
    }
    map_remove(&attempt->owner->accounts.recordings, key_of(attempt));
}
