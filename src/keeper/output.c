#include "keeper/output.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "model/curves.h"

/* Log files are read this often. Curves are saved as often, unless that takes 1% of the time. */
#define POLL_SECONDS 1.0
#define CURVES_TIME_PART 0.01

static void note_change(struct output *output)
{
    output->metrics_changed = true;
    if (isinf(output->curves_at))
        output->curves_at = clock_steady() + output->curves_period;
}

static void record_value(const struct log_value *value, void *data)
{
    struct output *output = data;
    metrics_record(value, output->metrics);
    output->unread_path = NULL;
    note_change(output);
}

static int open_metrics(struct output *output, const struct launch_spec *spec, struct error *err)
{
    json_t *curves =
        spec->earlier_log ? curves_read(spec->earlier_log) : json_incref(spec->earlier_curves);
    output->metrics =
        metrics_create((struct metrics_options){spec->step, spec->watch, &spec->patterns,
                                                spec->earlier_metrics, curves, spec->rungs},
                       err);
    json_decref(curves);
    if (!output->metrics)
        return -1;
    output->poll_at = clock_steady() + POLL_SECONDS;
    output->curves_at = INFINITY;
    output->curves_period = POLL_SECONDS;
    output->logfiles = logfiles_create(record_value, output);
    logfiles_follow(output->logfiles, spec->folder);
    for (size_t i = 0; i < spec->metrics_from.count; i++)
        logfiles_follow(output->logfiles, spec->metrics_from.items[i]);
    output->unread_path = spec->metrics_from.count ? spec->metrics_from.items[0] : NULL;
    return 0;
}

int output_open(struct output *output, const struct launch_spec *spec, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    output->pipe = ends[0];
    output->path = spec->log;
    if (open_metrics(output, spec, err) < 0)
        close_fd(&ends[1]);
    return ends[1];
}

/* A full disk loses output, but must not stall or kill the job. */
static void append(struct output *output, const char *bytes, size_t length)
{
    struct error err;
    if (output->log < 0)
        output->log = create_file(output->path, O_TRUNC | O_APPEND, &err);
    if (output->log >= 0 && write_all(output->log, bytes, length) == 0) {
        output->mid_line = bytes[length - 1] != '\n';
        return;
    }
    if (!output->problem)
        output->problem = xasprintf("some output is missing from the log: %s", strerror(errno));
}

bool output_pump(struct output *output)
{
    static char bytes[64 * KIB];
    if (output->pipe < 0)
        return false;
    ssize_t got = read(output->pipe, bytes, sizeof bytes);
    if (got == 0)
        close_fd(&output->pipe);
    if (got <= 0)
        return false;
    append(output, bytes, got);
    output->written = true;
    if (metrics_feed(output->metrics, bytes, got))
        note_change(output);
    return true;
}

void output_note(struct output *output, const char *text)
{
    struct buffer line = {0};
    buffer_printf(&line, "%sberth: ", output->mid_line ? "\n" : "");
    text_add_inert(&line, text);
    buffer_add_char(&line, '\n');
    if (output->path)
        append(output, line.data, line.length);
    else
        write_all(STDERR_FILENO, line.data, line.length);
    buffer_free(&line);
}

static void save_curves(struct output *output)
{
    double started = clock_steady();
    json_t *curves = metrics_curves(output->metrics);
    curves_write(output->path, curves);
    json_decref(curves);
    output->curves_period = MAX(POLL_SECONDS, (clock_steady() - started) / CURVES_TIME_PART);
    output->curves_at = INFINITY;
}

void output_advance(struct output *output)
{
    if (!output->metrics)
        return;
    if (clock_steady() >= output->poll_at)
        output->poll_at = clock_steady() + (logfiles_poll(output->logfiles) ? 0 : POLL_SECONDS);
    if (clock_steady() >= output->curves_at)
        save_curves(output);
}

double output_deadline(const struct output *output)
{
    return output->metrics ? MIN(output->poll_at, output->curves_at) : INFINITY;
}

static char *find_problem(const struct output *output)
{
    if (logfiles_warning(output->logfiles))
        return xstrdup(logfiles_warning(output->logfiles));
    if (!output->unread_path)
        return metrics_problem(output->metrics);
    return xasprintf(
        "the job wrote no TensorBoard, CSV or W&B log at %s; give --metrics-from the place "
        "where it logs",
        output->unread_path);
}

void output_finish(struct output *output, struct outcome *outcome)
{
    /* The loop is bounded, because a process outside the tree may have been handed the pipe. */
    for (int pieces = 0; pieces < 64 && output_pump(output); pieces++)
        continue;
    metrics_finish(output->metrics);
    logfiles_finish(output->logfiles);
    json_t *summary = metrics_summary(output->metrics);
    if (json_object_size(summary) > 0) {
        outcome->metrics = json_incref(summary);
        outcome->rungs = metrics_rungs(output->metrics, &outcome->first_rung);
        save_curves(output);
    }
    json_decref(summary);
    /* A job that ended early has a reason to lack a metric. */
    bool completed = outcome->exit_code.present && !outcome->exit_code.value && !outcome->stopped;
    if (completed && !outcome->message)
        outcome->message = find_problem(output);
}

void output_close(struct output *output)
{
    close_fd(&output->pipe);
    close_fd(&output->log);
    free(output->problem);
    logfiles_destroy(output->logfiles);
    metrics_destroy(output->metrics);
    *output = (struct output){.pipe = -1, .log = -1};
}
