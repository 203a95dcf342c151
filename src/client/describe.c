#include "client/describe.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/job.h"

/* A list in a message leaves room for the cure that follows it. */
enum { LONGEST_LIST = 320 };

char *describe_command(const json_t *words)
{
    struct buffer out = {0};
    for (size_t i = 0; i < json_array_size(words); i++) {
        buffer_add(&out, " ", i > 0);
        text_add_quoted(&out, text_of(json_array_get(words, i)));
    }
    return buffer_take(&out);
}

char *describe_listed_command(const json_t *words)
{
    size_t count = json_array_size(words);
    const char *last = text_of(json_array_get(words, count - 1));
    if (count > 3 && streq(text_of(json_array_get(words, count - 2)), "berth._server")) {
        char *function = text_inert(last), *text = xasprintf("berth.Executor: %s", function);
        free(function);
        return text;
    }
    if (count == 3 && streq(last, "berth.dask._nanny"))
        return xstrdup("a Dask worker");
    if (count == 3 && skip_prefix(last, "echo \"$BERTH_JOB_ID ") && strstr(last, "; read -r _"))
        return xstrdup("berth.acquire()");
    return describe_command(words);
}

char *describe_counts(const json_t *counts)
{
    static const enum job_state order[] = {JOB_DONE,    JOB_FAILED, JOB_PRUNED, JOB_CANCELLED,
                                           JOB_RUNNING, JOB_QUEUED, JOB_HELD};
    struct buffer out = {0};
    for (size_t i = 0; i < LENGTH(order); i++) {
        const char *name = job_state_name(order[i]);
        if (get_int(counts, name))
            buffer_printf(&out, "%s%" PRId64 " %s", out.length ? ", " : "", get_int(counts, name),
                          name);
    }
    return buffer_take(&out);
}

const char *dask_host_of(const json_t *job)
{
    return get(job, "dask") && get(job, "started") ? get_text(job, "host") : "";
}

char *describe_gpu_indices(const json_t *job)
{
    struct buffer out = {0};
    const json_t *gpus = get(job, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++)
        buffer_printf(&out, "%s%d", i ? "," : "", (int)json_integer_value(json_array_get(gpus, i)));
    return buffer_take(&out);
}

char *describe_gpus(const json_t *job)
{
    const char *host = dask_host_of(job);
    char *indices = describe_gpu_indices(job);
    const char *between = *host && *indices ? ":" : *host || *indices ? "" : "-";
    char *text = xasprintf("%s%s%s", host, between, indices);
    free(indices);
    return text;
}

char *describe_pairs(const json_t *object)
{
    struct buffer out = {0};
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value) {
        buffer_printf(&out, "%s%s=", out.length ? " " : "", name);
        if (json_is_string(value))
            text_add_quoted(&out, text_of(value));
        else
            buffer_add_text(&out, describe_number(value).text);
    }
    return buffer_take(&out);
}

char *describe_names(const json_t *object)
{
    struct buffer out = {0};
    size_t left = json_object_size(object);
    const char *name;
    json_t *unused;
    json_object_foreach ((json_t *)object, name, unused) {
        if (out.length + strlen(name) > LONGEST_LIST)
            break;
        buffer_add_text(&out, out.length ? ", " : "");
        text_add_quoted(&out, name);
        left--;
    }
    if (left)
        buffer_printf(&out, "%s%zu more", out.length ? " and " : "", left);
    return out.length ? buffer_take(&out) : xstrdup("none");
}

char *describe_halt(const char *id, const json_t *answer)
{
    /* The daemon of an earlier release reports only a batch's own halt, and names no sweep. */
    const char *sweep = get(answer, "sweep") ? get_text(answer, "sweep") : id;
    struct buffer out = {0};
    if (!streq(id, sweep))
        buffer_printf(&out, "%s waits for sweep %s, in which ", id, sweep);
    else
        buffer_printf(&out, "in sweep %s, ", sweep);
    if (get(answer, "unreported"))
        buffer_printf(
            &out,
            "none of the first trials reported '%s', so the rest are held; 'berth metrics %s' "
            "shows what they did report. Cancel it and name another metric, or mend the script and "
            "'berth release %s'",
            get_text(answer, "unreported"), sweep, sweep);
    else
        buffer_printf(
            &out,
            "the first trials all failed at once, so the rest are held; mend the cause, then "
            "'berth release %s' and 'berth retry %s --failed'",
            sweep, sweep);
    return buffer_take(&out);
}

struct label describe_state(const json_t *job)
{
    struct label label;
    const char *state = get_text(job, "state"), *reason = get_text(job, "reason");
    const char *flaw = get_text(job, "flaw");
    if (streq(flaw, "diverged") || streq(flaw, "missing"))
        reason = flaw;
    if (streq(reason, "exit") || streq(reason, "signal"))
        snprintf(label.text, sizeof label.text, "%s (%s %d)", state, reason,
                 (int)get_int(job, *reason == 'e' ? "exit_code" : "signal"));
    else if (*reason || get_bool(job, "escaped") || get(job, "idle"))
        snprintf(label.text, sizeof label.text, "%s (%s)", state,
                 *reason            ? reason
                 : get(job, "idle") ? "idle"
                                    : "escaped");
    else
        copy_text(label.text, sizeof label.text, state);
    return label;
}

struct label describe_time(const json_t *job)
{
    if (!get(job, "started"))
        return (struct label){"-"};
    return format_duration((get(job, "ended") ? get_real(job, "ended") : clock_wall()) -
                           get_real(job, "started"));
}

struct label describe_wait(const json_t *time)
{
    if (!time)
        return (struct label){"-"};
    double seconds = MAX(round(json_number_value(time) - clock_wall()), 1);
    struct label label = format_duration(seconds);
    if (seconds >= 600 && seconds < 3570)
        snprintf(label.text, sizeof label.text, "%.0fm", seconds / 60);
    return label;
}

struct label describe_size(const json_t *bytes, const char *otherwise)
{
    struct label label = format_size(json_integer_value(bytes));
    if (json_integer_value(bytes) == 0)
        copy_text(label.text, sizeof label.text, otherwise);
    return label;
}

struct label describe_number(const json_t *number)
{
    struct label label = {"nan"};
    double value = json_number_value(number);
    bool whole = value > -1e15 && value < 1e15 && value == (double)(int64_t)value;
    if (json_is_number(number))
        snprintf(label.text, sizeof label.text, whole ? "%.0f" : "%.6g", value);
    return label;
}
