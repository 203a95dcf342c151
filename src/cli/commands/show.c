#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/best.h"
#include "cli/command.h"
#include "cli/output.h"

static void field(const char *name, const char *text)
{
    if (*text)
        print_line("%-10s %s", name, text);
}

static void owned_field(const char *name, char *text)
{
    field(name, text);
    free(text);
}

static void time_field(const json_t *view, const char *name)
{
    char text[64];
    time_t when = get_real(view, name);
    if (when && strftime(text, sizeof text, "%F %T", localtime(&when)))
        field(name, text);
}

static char *describe_options(const json_t *options)
{
    struct buffer out = {0};
    for (size_t i = 0; i < json_array_size(options); i++) {
        buffer_add_text(&out, i ? " --" : "--");
        text_add_quoted(&out, text_of(json_array_get(options, i)));
    }
    return buffer_take(&out);
}

static void show_memory(const json_t *job)
{
    const char *lease = get_text(job, "lease");
    if (json_array_size(get(job, "gpus")) == 0)
        return;
    owned_field("gpus", describe_gpu_indices(job));
    field("model", get_text(job, "gpu_model"));
    owned_field("share", xasprintf("%s%s", describe_size(get(job, "gpu_mem"), "the whole GPU").text,
                                   streq(lease, "auto") ? " (auto)" : ""));
    field("peak", describe_size(get(job, "gpu_mem_peak"), "none seen").text);
    owned_field("refusals", xasprintf("%" PRId64, get_int(job, "refusals")));
    if (get_bool(job, "escaped"))
        field("escaped",
              "it took GPU memory outside the guard or its own GPUs, and is charged there");
}

static void show_attempts(const json_t *job)
{
    const json_t *history = get(job, "history");
    const json_t *first = get(json_array_get(history, 0), "options");
    bool telling =
        json_array_size(history) > 1 || (first && !json_equal(first, get(job, "options")));
    for (size_t i = 0; telling && i < json_array_size(history); i++) {
        const json_t *attempt = json_array_get(history, i);
        const char *host = get(job, "dask") ? get_text(attempt, "host") : "";
        bool differs =
            get(attempt, "options") && !json_equal(get(attempt, "options"), get(job, "options"));
        char *options = describe_options(get(attempt, "options"));
        print_line("attempt %-2zu %s, %s%s%s%s%s", i + 1,
                   get(attempt, "outcome") ? get_text(attempt, "outcome") : "running",
                   describe_time(attempt).text, *host ? ", on " : "", host,
                   differs ? ", with " : "",
                   !differs   ? ""
                   : *options ? options
                              : "no options");
        free(options);
    }
}

/* With --dask, a job has no folder until a machine starts it, and a batch has none at all. */
static void show_folder(const json_t *view)
{
    if (!get(view, "dask"))
        field("folder", get_text(view, "folder"));
    else if (get(view, "host"))
        owned_field("folder",
                    xasprintf("%s on %s; 'berth fetch %s' copies it", get_text(view, "folder"),
                              get_text(view, "host"), get_text(view, "id")));
}

static void show_view(struct berth *client, const json_t *view)
{
    field("id", get_text(view, "id"));
    field("name", get_text(view, "name"));
    field("state", describe_state(view).text);
    owned_field("jobs", describe_counts(get(view, "counts")));
    if (streq(get_text(view, "state"), "queued")) {
        json_t *why = client_why(client, get_text(view, "id"), NULL);
        field("why", get_text(why, "why"));
        json_decref(why);
    }
    if (get(view, "best"))
        owned_field("best", describe_best(get(view, "best")));
    field("message", get_text(view, "message"));
    owned_field("command", describe_command(get(view, "command")));
    owned_field("options", describe_options(get(view, "options")));
    owned_field("params", describe_pairs(get(view, "params")));
    field("params", json_is_false(get(view, "drawn")) ? "the search has not chosen them" : "");
    owned_field("metrics", describe_pairs(get(view, "metrics")));
    field("dask", get_text(view, "dask"));
    field("host", get_text(view, "host"));
    show_memory(view);
    field("cpus", get_text(view, "cpus"));
    time_field(view, "submitted");
    time_field(view, "started");
    time_field(view, "ended");
    field("time", get(view, "started") ? describe_time(view).text : "");
    if (get(view, "expected_end"))
        field("ends", describe_forecast(get(view, "expected_end")).text);
    show_attempts(view);
    field("cwd", get_text(view, "cwd"));
    const json_t *history = get(view, "history");
    const char *there = get_text(json_array_get(history, json_array_size(history) - 1), "host_cwd");
    field("ran in", streq(there, get_text(view, "cwd")) ? "" : there);
    if (get(view, "git_commit"))
        owned_field("commit", xasprintf("%s%s", get_text(view, "git_commit"),
                                        get_bool(view, "git_dirty") ? " (dirty)" : ""));
    show_folder(view);
    field("log", get_text(view, "log"));
    field("on-end log", get_text(view, "on_end_log"));
}

static int show(struct invocation *invocation, struct error *err)
{
    json_t *view = client_show(invocation->client, invocation->arguments.items[0], err);
    if (!view)
        return -1;
    if (has_flag(invocation, "json"))
        print_json(view);
    else
        show_view(invocation->client, view);
    json_decref(view);
    return 0;
}

const struct command command_show = {
    .name = "show",
    .usage = "ID",
    .summary = "Show the details of one job or batch",
    .example = "berth show 17.3",
    .flags = (const struct flag[]){JSON_FLAG, {NULL}},
    .least_arguments = 1,
    .most_arguments = 1,
    .run = show,
};
