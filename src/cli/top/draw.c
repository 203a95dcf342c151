/* Draws the screen. All text goes through put_at(), which escapes it and cuts it to its line. */
#include <curses.h>
#include <inttypes.h>
#include <langinfo.h>
#include <stdarg.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/table.h"
#include "cli/top/top.h"

/* Each part of a GPU's memory has its own glyph, so the bar can be read without colour. */
enum part { PART_USED, PART_PROMISED, PART_FOREIGN, PART_FREE, PART_COUNT };

static const struct {
    const char *name, *glyph, *ascii;
    short color;
} parts[PART_COUNT] = {
    {"our jobs", "█", "#", COLOR_GREEN},
    {"promised", "░", "+", COLOR_CYAN},
    {"strangers", "▒", "x", COLOR_RED},
    {"free", "·", ".", -1},
};

enum { BAR_LEFT = 8, BAR_RIGHT = 30, LEAST_JOB_LINES = 7, STATE_COLUMN = 10 };

/* The GPU column is as wide as its text, such as gpu1:0, within these limits. */
enum { NARROWEST_GPU_COLUMN = 4, WIDEST_GPU_COLUMN = 24 };

static bool unicode, colored;

void draw_prepare(void)
{
    const char *no_color = getenv("NO_COLOR");
    unicode = streq(nl_langinfo(CODESET), "UTF-8");
    colored = !(no_color && *no_color) && has_colors() && start_color() == OK &&
              use_default_colors() == OK;
    for (int part = 0; colored && part < PART_COUNT; part++)
        init_pair(part + 1, parts[part].color, -1);
}

/* Returns the column after the text. */
PRINTF(4, 5) static int put_at(int line, int column, attr_t style, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = line < LINES && column < COLS ? vasprintf(&text, format, args) : -1;
    va_end(args);
    if (length < 0)
        return column;
    char *shown = text_inert(text);
    for (char *c = shown; !unicode && *c; c++)
        *c = *c & 0x80 ? '?' : *c;
    text_cut(shown, COLS - column);
    attrset(style);
    mvaddstr(line, column, shown);
    column += text_width(shown);
    free(shown);
    free(text);
    return column;
}

static int put_glyph(int line, int column, enum part part)
{
    return put_at(line, column, colored ? COLOR_PAIR(part + 1) : A_NORMAL, "%s",
                  unicode ? parts[part].glyph : parts[part].ascii);
}

/* The parts add up to the capacity. If they would exceed it, memory in use counts before grants. */
static void divide_memory(const json_t *gpu, int64_t bytes[PART_COUNT])
{
    int64_t used = 0, left = get_int(gpu, "memory_capacity");
    for (size_t i = 0; i < json_array_size(get(gpu, "jobs")); i++)
        used += get_int(json_array_get(get(gpu, "jobs"), i), "gpu_mem_used");
    left -= bytes[PART_USED] = MIN(used, left);
    left -= bytes[PART_FOREIGN] = MIN(get_int(gpu, "memory_strangers"), left);
    left -= bytes[PART_PROMISED] = MIN(MAX(get_int(gpu, "memory_granted") - used, 0), left);
    bytes[PART_FREE] = left;
}

static void draw_bar(int line, int width, const json_t *gpu)
{
    int64_t bytes[PART_COUNT], sum = 0, capacity = get_int(gpu, "memory_capacity");
    int column = BAR_LEFT;
    divide_memory(gpu, bytes);
    for (int part = 0; part < PART_COUNT; part++) {
        sum += bytes[part];
        while (column < MIN(BAR_LEFT + (sum * width + capacity / 2) / capacity, COLS))
            column = put_glyph(line, column, part);
    }
    put_at(line, column + 1, A_NORMAL, "%5.1f/%-5.1f GiB",
           (double)(bytes[PART_USED] + bytes[PART_FOREIGN]) / GIB, (double)capacity / GIB);
}

static void draw_gpu(int line, const json_t *gpu)
{
    int width = MAX(COLS - BAR_LEFT - BAR_RIGHT, 4), last = BAR_LEFT + width + 18;
    put_at(line, 0, A_BOLD, "GPU %s", get_text(gpu, "label"));
    if (get(gpu, "problem")) {
        put_at(line, BAR_LEFT, A_NORMAL, "out of service: %s", get_text(gpu, "problem"));
        return;
    }
    if (get_int(gpu, "memory_capacity") > 0)
        draw_bar(line, width, gpu);
    else
        put_at(line, BAR_LEFT, A_NORMAL, "memory unknown");
    if (streq(get_text(gpu, "state"), "paused"))
        put_at(line, last, A_BOLD, "   paused");
    else if (get(gpu, "utilization"))
        put_at(line, last, A_NORMAL, "%3" PRId64 "%% busy", get_int(gpu, "utilization"));
    else
        put_at(line, last, A_NORMAL, "   ? busy");
}

static bool all_rows_use_dask(const struct top *top)
{
    for (size_t i = 0; i < json_array_size(top->rows); i++)
        if (!get(json_array_get(top->rows, i), "dask"))
            return false;
    return json_array_size(top->rows) > 0;
}

/* Returns the next free line. */
static int draw_gpus(const struct top *top, int line)
{
    const json_t *machine = top->machine;
    const json_t *gpus = get(machine, "gpus"), *driver = get(machine, "driver");
    size_t count = json_array_size(gpus),
           shown = MIN(count, (size_t)MAX(LINES - LEAST_JOB_LINES - 4, 1));
    if (count == 0 && all_rows_use_dask(top)) {
        put_at(line, 0, A_NORMAL, "Jobs run on the machines of %s; this one shows no GPU.",
               get_text(json_array_get(top->rows, 0), "dask"));
        return line + 1;
    }
    if (count == 0) {
        put_at(line, 0, A_NORMAL, "%s",
               get(driver, "problem") ? get_text(driver, "problem") : "the driver shows no GPU");
        return line + 1;
    }
    size_t spare = MAX(LINES - LEAST_JOB_LINES - 4 - (int)shown, 0);
    for (size_t g = 0; g < shown; g++) {
        char *others = describe_others(json_array_get(gpus, g));
        draw_gpu(line++, json_array_get(gpus, g));
        if (*others && spare > 0) {
            put_at(line++, BAR_LEFT, A_DIM, "%s", others);
            spare--;
        }
        free(others);
    }
    int column = BAR_LEFT;
    for (int part = 0; part < PART_COUNT; part++)
        column = put_at(line, put_glyph(line, column, part), A_NORMAL, " %s  ", parts[part].name);
    if (shown < count)
        put_at(line, column, A_BOLD, "(%zu more GPU%s)", count - shown, plural(count - shown));
    return line + 1;
}

/* A trial is shown by its parameters, because the trials of a sweep share a command. */
static char *describe_work(const json_t *job)
{
    bool is_trial = json_object_size(get(job, "params")) > 0;
    char *what = is_trial ? describe_pairs(get(job, "params"))
                          : describe_listed_command(get(job, "command"));
    char *text = xasprintf("%s%s%s", get_text(job, "name"), get(job, "name") ? ": " : "", what);
    free(what);
    return text;
}

/* A long host name loses its end, so that the indices stay. The caller frees the text. */
static char *describe_place(const json_t *job)
{
    char *text = describe_gpus(job), *colon = strrchr(text, ':');
    if (!colon || strlen(text) <= WIDEST_GPU_COLUMN)
        return text;
    char *host = text_inert(dask_host_of(job));
    text_cut(host, MAX(WIDEST_GPU_COLUMN - (int)strlen(colon), WIDEST_GPU_COLUMN / 2));
    char *shorter = xasprintf("%s%s", host, colon);
    free(host);
    free(text);
    return shorter;
}

static int gpu_column_width(const struct top *top)
{
    size_t width = NARROWEST_GPU_COLUMN;
    for (size_t i = 0; i < top->running; i++) {
        char *place = describe_place(json_array_get(top->rows, i));
        width = MAX(width, MIN(strlen(place), (size_t)WIDEST_GPU_COLUMN));
        free(place);
    }
    return width;
}

static void draw_running(int line, attr_t style, int gpu_width, const json_t *job)
{
    char *gpus = describe_place(job), *work = describe_work(job);
    char *metrics = describe_pairs(get(job, "metrics"));
    const char *state = get(job, "idle")           ? "idle"
                        : get_bool(job, "escaped") ? "escaped"
                                                   : "running";
    put_at(line, STATE_COLUMN, style, "%-9s%-*s %8s %7s %6s  %s  %s", state, gpu_width, gpus,
           describe_size(get(job, "gpu_mem_used"), "-").text, describe_time(job).text,
           describe_wait(get(job, "expected_end")).text, work, metrics);
    free(metrics);
    free(work);
    free(gpus);
}

static void draw_waiting(struct top *top, int line, attr_t style, json_t *row)
{
    const json_t *counts = get(row, "counts");
    const char *state = !counts                     ? get_text(row, "state")
                        : get_int(counts, "queued") ? "queued"
                                                    : "held";
    int column = put_at(line, STATE_COLUMN, style, "%-9s", state);
    if (counts)
        column = put_at(line, column, style, "%" PRId64 " job%s; ", get_int(counts, state),
                        plural(get_int(counts, state)));
    if (get(row, "expected_end"))
        column = put_at(line, column, style, "about %s left; ",
                        describe_wait(get(row, "expected_end")).text);
    if (counts)
        column = put_at(line, column, style, "the next ");
    put_at(line, column, style, "%s", top_data_why(top, row));
}

static void draw_row(struct top *top, int line, int gpu_width, size_t index)
{
    json_t *row = json_array_get(top->rows, index);
    attr_t style = index == top->selected ? A_REVERSE : A_NORMAL;
    put_at(line, 0, style, "%*s", COLS, "");
    put_at(line, 0, style, "%c %s", index == top->selected ? '>' : ' ', get_text(row, "id"));
    if (index < top->running)
        draw_running(line, style, gpu_width, row);
    else
        draw_waiting(top, line, style, row);
}

/* Draws two lines with the details that the selected row had no room for. */
static void draw_selected(struct top *top, int line)
{
    json_t *row = json_array_get(top->rows, top->selected);
    char *command = describe_listed_command(get(row, "command"));
    char *metrics = describe_pairs(get(row, "metrics"));
    put_at(line, 0, A_DIM, "%s%s%s", get_text(row, "name"), get(row, "name") ? ": " : "", command);
    put_at(line + 1, 0, A_DIM, "%s",
           top->selected < top->running ? metrics : top_data_why(top, row));
    free(metrics);
    free(command);
}

static void draw_jobs(struct top *top, int line)
{
    size_t count = json_array_size(top->rows);
    bool has_detail_lines = LINES - line > LEAST_JOB_LINES + 1;
    size_t room = MAX(LINES - line - (has_detail_lines ? 4 : 2), 1);
    if (count == 0) {
        put_at(line, 0, A_NORMAL, "No job is running or waiting.");
        return;
    }
    int gpu_width = gpu_column_width(top);
    put_at(line++, 0, A_BOLD,
           "  ID      STATE    %-*s   MEMORY    TIME   LEFT  WHAT, OR WHY IT WAITS", gpu_width,
           "GPU");
    /* The first few waiting jobs stay visible, however many jobs are running. */
    size_t waiting_shown = MIN(count - top->running, room / 3);
    if (top->selected >= top->running || top->running + waiting_shown <= room)
        waiting_shown = 0;
    size_t end = waiting_shown ? top->running : count;
    room -= waiting_shown;
    top->first = MIN(MIN(top->first, top->selected), end - MIN(end, room));
    if (top->selected >= top->first + room)
        top->first = top->selected + 1 - room;
    for (size_t i = top->first; i < MIN(end, top->first + room); i++)
        draw_row(top, line++, gpu_width, i);
    for (size_t i = 0; i < waiting_shown; i++)
        draw_row(top, line++, gpu_width, top->running + i);
    if (has_detail_lines)
        draw_selected(top, LINES - 3);
}

static void draw_title(const struct top *top)
{
    int64_t waiting = 0;
    for (size_t i = top->running; i < json_array_size(top->rows); i++) {
        const json_t *counts = get(json_array_get(top->rows, i), "counts");
        waiting += counts ? counts_in(counts, JOB_STATES_WAITING) : 1;
    }
    put_at(0, put_at(0, 0, A_BOLD, "berth   "), A_NORMAL, "%zu running, %" PRId64 "%s waiting%s%s",
           top->running, waiting, top->truncated ? " or more" : "",
           get_bool(top->machine, "paused") ? "; the queue is paused" : "",
           top->client->home.simulation ? " (simulated GPUs)" : "");
}

static void draw_log(struct top *top)
{
    size_t count = top->log.count, room = MAX(LINES - 2, 1);
    top->scrolled = MIN(top->scrolled, count - MIN(count, room));
    size_t end = count - top->scrolled, first = end - MIN(end, room);
    put_at(0, 0, A_BOLD, "Log of job %s, %s", get_text(top->target, "id"),
           describe_state(top->target).text);
    for (size_t i = first; i < end; i++)
        put_at(1 + i - first, 0, A_NORMAL, "%s", top->log.items[i]);
    if (count == 0)
        put_at(1, 0, A_DIM, "It has printed nothing yet.");
}

void draw(struct top *top)
{
    erase();
    if (top->page == PAGE_LOG) {
        draw_log(top);
    } else {
        draw_title(top);
        draw_jobs(top, draw_gpus(top, 2) + 1);
    }
    move(LINES - 1, 0);
    clrtoeol();
    put_at(LINES - 1, 0, A_BOLD, "%s",
           top->message  ? top->message
           : top->outage ? top->outage
           : top->page == PAGE_LOG
               ? "arrows scroll   q back"
               : "arrows choose   enter log   c cancel   h hold/release   q quit");
    refresh();
}
