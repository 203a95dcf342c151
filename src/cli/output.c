#include "cli/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "model/job.h"

static void write_line(FILE *stream, const char *prefix, const char *format, va_list args)
{
    char *text;
    if (vasprintf(&text, format, args) < 0)
        return;
    struct buffer line = {0};
    buffer_add_text(&line, prefix);
    text_add_inert(&line, text);
    buffer_add_char(&line, '\n');
    fputs(line.data, stream);
    buffer_free(&line);
    free(text);
}

void say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fflush(stdout);
    write_line(stderr, "berth: ", format, args);
    va_end(args);
}

void print_line(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(stdout, "", format, args);
    va_end(args);
}

void print_json(const json_t *value)
{
    char *text = json_to_text(value);
    puts(text);
    free(text);
}

int print_element(json_t *value, void *count, struct error *err)
{
    (void)err;
    char *text = json_to_text(value);
    printf("%s%s", (*(size_t *)count)++ ? ",\n" : "[\n", text);
    free(text);
    return 0;
}

void print_array_end(size_t count)
{
    puts(count ? "\n]" : "[]");
}

static int assumed_columns[STDERR_FILENO + 1];

int terminal_columns(int fd)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) < 0)
        return fd <= STDERR_FILENO ? assumed_columns[fd] : 0;
    return size.ws_col ? size.ws_col : 80;
}

void terminal_assume(int output_columns, int error_columns)
{
    assumed_columns[STDOUT_FILENO] = output_columns;
    assumed_columns[STDERR_FILENO] = error_columns;
}

int save_file(const char *path, const struct buffer *bytes, struct error *err)
{
    if (streq(path, "-"))
        return write_all(STDOUT_FILENO, bytes->data, bytes->length) < 0
                   ? fail_errno(err, "cannot write the output")
                   : 0;
    /* Renaming would replace a link or a device, such as /dev/stdout, so those are written to. */
    struct stat info;
    bool in_place = lstat(path, &info) == 0 && !S_ISREG(info.st_mode);
    char *draft = in_place ? xstrdup(path) : xasprintf("%s.%d.new", path, getpid());
    int fd = create_file(draft, O_TRUNC, NULL), result = 0;
    if (fd < 0 || write_all(fd, bytes->data, bytes->length) < 0 ||
        (!in_place && rename(draft, path) < 0))
        result = fail_errno(err, "cannot write %s", path);
    if (result < 0 && !in_place)
        unlink(draft);
    close_fd(&fd);
    free(draft);
    return result;
}

char *describe_command(const json_t *words)
{
    struct buffer out = {0};
    for (size_t i = 0; i < json_array_size(words); i++) {
        buffer_add(&out, " ", i > 0);
        text_add_quoted(&out, text_of(json_array_get(words, i)));
    }
    return buffer_take(&out);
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

char *describe_gpus(const json_t *job)
{
    struct buffer out = {0};
    const json_t *gpus = get(job, "gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++)
        buffer_printf(&out, "%s%d", i ? "," : "", (int)json_integer_value(json_array_get(gpus, i)));
    if (!out.length)
        buffer_add_text(&out, "-");
    return buffer_take(&out);
}

char *describe_others(const json_t *gpu)
{
    struct buffer out = {0};
    const json_t *strangers = get(gpu, "strangers");
    for (size_t i = 0; i < json_array_size(get(gpu, "claims")); i++) {
        const json_t *claim = json_array_get(get(gpu, "claims"), i);
        buffer_printf(&out, "%s%s's job %s %s", out.length ? "; " : "", get_text(claim, "user"),
                      get_text(claim, "job"), describe_size(get(claim, "memory"), "").text);
    }
    for (size_t i = 0; i < json_array_size(strangers); i++) {
        const json_t *stranger = json_array_get(strangers, i);
        buffer_printf(&out, "%s%s (pid %" PRId64 "%s%s) %s", out.length ? "; " : "",
                      get(stranger, "name") ? get_text(stranger, "name") : "another process",
                      get_int(stranger, "pid"), get(stranger, "user") ? ", " : "",
                      get_text(stranger, "user"), describe_size(get(stranger, "memory"), "").text);
    }
    return buffer_take(&out);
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

struct label describe_state(const json_t *job)
{
    struct label label;
    const char *state = get_text(job, "state"), *reason = get_text(job, "reason");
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
