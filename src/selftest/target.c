#include "selftest/target.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"

static bool memory_is_released(const struct reading *now, const struct reading *idle)
{
    return now->used - now->listed <= idle->used - idle->listed + MEMORY_TOLERANCE / 2;
}

void target_stop(struct target *target)
{
    test_job_end(&target->job);
    json_decref(target->opened);
    target->opened = NULL;
}

int target_clear(struct target *target, struct reading *now, struct error *err)
{
    target_stop(target);
    double until = session_until(target->session, target->session->step_timeout / 2);
    do {
        if (session_read(target->session, target->label, now, err) < 0)
            return -1;
    } while (!memory_is_released(now, &target->idle) && !now->claimed && pause_before(until));
    return memory_is_released(now, &target->idle);
}

bool target_was_disturbed(struct target *target)
{
    struct reading now;
    target_stop(target);
    return session_read(target->session, target->label, &now, &(struct error){0}) == 0 &&
           (now.claimed || llabs(now.listed - target->idle.listed) > MEMORY_TOLERANCE / 2);
}

/* Turns an answer that has an "error" into a failure. */
static json_t *ask(struct target *target, json_t *request, struct error *err)
{
    json_t *answer = test_job_ask(&target->job, request, err);
    target->driver_failed = get(answer, "error");
    if (!target->driver_failed)
        return answer;
    fail(err, "%s", get_text(answer, "error"));
    json_decref(answer);
    return NULL;
}

int target_open(struct target *target, struct error *err)
{
    json_decref(target->opened);
    target->opened = NULL;
    if (test_job_accept(&target->job, target->session->step_timeout, err) < 0)
        return -1;
    if (!(target->opened = ask(target, message_create("open"), err)))
        return -1;
    if (!strstr(get_text(target->gpu, "uuid"), get_text(target->opened, "uuid")))
        return fail(err, "CUDA gave the job another GPU than the one that berth leased to it; set "
                         "BERTH_EXPORT_UUIDS=1, and " CURE_REPORT);
    return 0;
}

int target_start(struct target *target, const char *lease, bool twice, struct error *err)
{
    char *program = installed_path("berth-selftest-job");
    char *once[] = {program, NULL};
    char *in_turn[] = {"/bin/sh", "-c", "\"$0\"; exec \"$0\"", program, NULL};
    int result = test_job_submit(&target->job, target->session, target->label, lease,
                                 twice ? in_turn : once, err);
    free(program);
    return result < 0 ? -1 : target_open(target, err);
}

struct label share_option(int64_t bytes)
{
    struct label option;
    snprintf(option.text, sizeof option.text, "gpu-mem=%" PRId64 "M", bytes / (int64_t)MIB);
    return option;
}

int target_growth(struct target *target, int64_t *growth, struct error *err)
{
    struct reading now;
    if (session_read(target->session, target->label, &now, err) < 0)
        return -1;
    *growth = MAX(now.used - target->idle.used, 0);
    return 0;
}

int target_take(struct target *target, const char *route, const char *kind, int64_t most,
                struct taken *taken, struct error *err)
{
    json_t *request = message_create("take");
    put_text(request, "route", route);
    put_text(request, "kind", kind);
    put_int(request, "most", most);
    json_t *answer = ask(target, request, err);
    if (!answer)
        return -1;
    *taken = (struct taken){get_int(answer, "bytes"), get_bool(answer, "refused")};
    json_decref(answer);
    return 0;
}

int target_free(struct target *target, struct error *err)
{
    json_t *answer = ask(target, message_create("free"), err);
    if (!answer)
        return -1;
    json_decref(answer);
    return 0;
}
