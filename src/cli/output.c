#include "cli/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"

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

void say_if_halted(const char *id, const json_t *answer)
{
    if (!get_bool(answer, "halted"))
        return;
    char *text = describe_halt(id, answer);
    say("%s", text);
    free(text);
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

void print_element_text(char *text, size_t *count)
{
    printf("%s%s", (*count)++ ? ",\n" : "[\n", text);
    free(text);
}

int print_element(json_t *value, void *count, struct error *err)
{
    (void)err;
    print_element_text(json_to_text(value), count);
    return 0;
}

void print_array_end(size_t count)
{
    puts(count ? "\n]" : "[]");
}

static bool is_plain_number(const char *text)
{
    char *end;
    return isfinite(strtod(text, &end)) && end > text && !*end && !strpbrk(text, "xX");
}

/* A spreadsheet evaluates a cell that begins like a formula, unless an apostrophe comes first. */
char *csv_cell(const char *text)
{
    struct buffer out = {0};
    char *inert = text_inert(text);
    const char *cell = inert, *start = cell + strspn(cell, " ");
    bool formula = !is_plain_number(cell) && *start && strchr("=+-@", *start);
    const char *quote = strpbrk(cell, ",\";") ? "\"" : "";
    buffer_printf(&out, "%s%s", quote, formula ? "'" : "");
    for (; *cell; cell++) {
        buffer_add_char(&out, *cell);
        if (*cell == '"')
            buffer_add_char(&out, '"');
        /* A spreadsheet that separates cells with semicolons may start a new cell here. */
        if (*cell == ';' && cell[1] && strchr("=+-@", cell[1]))
            buffer_add_char(&out, '\'');
    }
    buffer_add_text(&out, quote);
    free(inert);
    return buffer_take(&out);
}

void print_csv_row(const struct strings *cells)
{
    for (size_t i = 0; i < cells->count; i++) {
        char *cell = csv_cell(cells->items[i]);
        printf("%s%s", i ? "," : "", cell);
        free(cell);
    }
    putchar('\n');
}

static int assumed_columns[STDERR_FILENO + 1];

int terminal_columns(int fd)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) < 0)
        return fd <= STDERR_FILENO ? assumed_columns[fd] : 0;
    return size.ws_col ? size.ws_col : 80;
}

int output_columns(void)
{
    const char *text = getenv("COLUMNS");
    int64_t columns;
    return text && parse_integer("COLUMNS", text, 1, INT32_MAX, &columns, NULL) == 0
               ? columns
               : terminal_columns(STDOUT_FILENO);
}

void terminal_assume(int output_width, int error_width)
{
    assumed_columns[STDOUT_FILENO] = output_width;
    assumed_columns[STDERR_FILENO] = error_width;
}

int save_file(const char *path, const struct buffer *bytes, struct error *err)
{
    if (streq(path, "-"))
        return write_all(STDOUT_FILENO, bytes->data, bytes->length) < 0
                   ? fail_errno(err, "cannot write the output")
                   : 0;
    /*
     * A rename would replace a link or a device such as /dev/stdout, so those are written in place.
     */
    struct stat info;
    bool in_place = lstat(path, &info) == 0 && !S_ISREG(info.st_mode);
    char *temporary = in_place ? xstrdup(path) : xasprintf("%s.%d.new", path, getpid());
    int fd = create_file(temporary, O_TRUNC, NULL), result = 0;
    if (fd < 0 || write_all(fd, bytes->data, bytes->length) < 0 ||
        (!in_place && rename(temporary, path) < 0))
        result = fail_errno(err, "cannot write %s", path);
    if (result < 0 && !in_place)
        unlink(temporary);
    close_fd(&fd);
    free(temporary);
    return result;
}

struct label describe_forecast(const json_t *time)
{
    struct label label;
    time_t when = json_number_value(time);
    double hours = (when - clock_wall()) / 3600;
    size_t length =
        snprintf(label.text, sizeof label.text, "in about %.12s", describe_wait(time).text);
    struct tm local;
    if (hours > 0.1 && localtime_r(&when, &local))
        strftime(label.text + length, sizeof label.text - length,
                 hours < 12 ? ", at %H:%M" : ", on %a %d %b at %H:%M", &local);
    return label;
}

char *describe_others(const json_t *gpu)
{
    struct buffer out = {0};
    const json_t *processes = get(gpu, "strangers");
    for (size_t i = 0; i < json_array_size(get(gpu, "claims")); i++) {
        const json_t *claim = json_array_get(get(gpu, "claims"), i);
        buffer_printf(&out, "%s%s's job %s %s", out.length ? "; " : "", get_text(claim, "user"),
                      get_text(claim, "job"), describe_size(get(claim, "memory"), "").text);
    }
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        buffer_printf(&out, "%s%s (pid %" PRId64 "%s%s) %s", out.length ? "; " : "",
                      get(process, "name") ? get_text(process, "name") : "another process",
                      get_int(process, "pid"), get(process, "user") ? ", " : "",
                      get_text(process, "user"), describe_size(get(process, "memory"), "").text);
    }
    return buffer_take(&out);
}
