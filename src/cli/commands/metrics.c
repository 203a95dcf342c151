#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/table.h"
#include "client/curves.h"
#include "metrics/curve.h"
#include "metrics/metrics.h"

enum { SKETCH_WIDTH = 24 };

struct listing {
    enum { AS_TABLE, AS_CSV, AS_JSON } format;
    bool with_ids;
    struct table table;
    size_t jobs, metrics;
};

/* Draws a curve in one line, with a character for each stretch of its points. */
static char *sketch(const json_t *points)
{
    static const char *const levels[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t count = json_array_size(points), width = MIN(count, SKETCH_WIDTH);
    double means[SKETCH_WIDTH], low = INFINITY, high = -INFINITY;
    for (size_t x = 0; x < width; x++) {
        size_t first = x * count / width, end = (x + 1) * count / width;
        means[x] = 0;
        for (size_t i = first; i < end; i++)
            means[x] += point_at(points, i).value / (double)(end - first);
        low = fmin(low, means[x]);
        high = fmax(high, means[x]);
    }
    struct buffer text = {0};
    const int highest = LENGTH(levels) - 1;
    for (size_t x = 0; x < width; x++) {
        double height = (means[x] - low) / (high - low) * highest;
        buffer_add_text(&text,
                        isnan(means[x]) ? "x" : levels[isfinite(height) ? lround(height) : 0]);
    }
    return buffer_take(&text);
}

static void add_row(struct listing *listing, const char *id, const char *name, const json_t *stats,
                    const json_t *points)
{
    static const char *const heading[] = {"ID",  "METRIC", "VALUES", "STEP", "LAST",
                                          "MIN", "MAX",    "CURVE",  NULL};
    static const char *const keys[] = {"count", "step", "last", "min", "max"};
    struct table *table = &listing->table;
    if (table->columns == 0)
        table_heading(table, heading + !listing->with_ids);
    if (listing->with_ids)
        table_cell(table, id);
    table_cell(table, name);
    for (size_t i = 0; i < LENGTH(keys); i++)
        table_cell(table, describe_number(get(stats, keys[i])).text);
    table_cell_owned(table, sketch(points));
    table_end_row(table);
}

static void print_points(const char *id, const char *name, const json_t *points)
{
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i), *value = json_array_get(point, 1);
        struct strings row = {0};
        strings_add(&row, id);
        strings_add(&row, name);
        strings_add_owned(&row, json_to_text(json_array_get(point, 0)));
        strings_add_owned(&row, json_is_number(value) ? json_to_text(value) : xstrdup("nan"));
        print_csv_row(&row);
        strings_free(&row);
    }
}

/* Takes over `job`, which is what client_metrics() returns. */
static void list(struct listing *listing, json_t *job)
{
    const char *id = get_text(job, "id"), *name;
    json_t *stats;
    if (listing->format == AS_CSV && listing->jobs++ == 0)
        print_line("id,metric,step,value");
    else if (listing->format == AS_JSON)
        print_element(job, &listing->jobs, NULL);
    json_object_foreach (get(job, "metric_stats"), name, stats) {
        const json_t *points = get(get(job, "curves"), name);
        listing->metrics++;
        if (listing->format == AS_CSV)
            print_points(id, name, points);
        else if (listing->format == AS_TABLE && !get(stats, "alias_of"))
            add_row(listing, id, name, stats, points);
    }
    json_decref(job);
}

static int list_job(json_t *view, void *data, struct error *err)
{
    struct listing *listing = data;
    (void)err;
    listing->with_ids = strchr(get_text(view, "id"), '.');
    list(listing, client_metrics(view));
    return 0;
}

static int list_saved(struct listing *listing, const json_t *flags, struct error *err)
{
    struct strings patterns = {0};
    json_to_strings(get(flags, "metric"), &patterns);
    struct metrics *metrics = metrics_create(
        (struct metrics_options){json_string_value(get(flags, "step")), .patterns = &patterns},
        err);
    int result = metrics ? metrics_read_saved(metrics, get_text(flags, "from"), err) : -1;
    if (result == 0) {
        json_t *job = json_object();
        put_text(job, "id", get_text(flags, "from"));
        put(job, "metric_stats", metrics_summary(metrics));
        put(job, "curves", metrics_curves(metrics));
        list(listing, job);
        char *problem = metrics_problem(metrics);
        if (problem || *err->text)
            say("%s", problem ? problem : err->text);
        free(problem);
    }
    metrics_destroy(metrics);
    strings_free(&patterns);
    return result;
}

static int check_flags(const struct invocation *invocation, struct error *err)
{
    bool is_saved = has_flag(invocation, "from");
    if (is_saved == (invocation->arguments.count > 0))
        return refuse(err, "give either an id or --from FILE, as in: %s", command_metrics.example);
    if (!is_saved && (has_flag(invocation, "metric") || has_flag(invocation, "step")))
        return refuse(err, "a job's metrics were read as it ran; to read its log in another way, "
                           "use 'berth logs ID | berth metrics --from - --metric ...'");
    if (has_flag(invocation, "csv") && has_flag(invocation, "json"))
        return refuse(err, "--csv and --json each choose the format; give only one");
    return 0;
}

static int metrics(struct invocation *invocation, struct error *err)
{
    struct listing listing = {has_flag(invocation, "csv")    ? AS_CSV
                              : has_flag(invocation, "json") ? AS_JSON
                                                             : AS_TABLE};
    int result = check_flags(invocation, err);
    if (result == 0 && has_flag(invocation, "from"))
        result = list_saved(&listing, invocation->flags, err);
    else if (result == 0)
        result = client_each_job(invocation->client, invocation->arguments.items[0], list_job,
                                 &listing, err);
    table_print(&listing.table, false);
    if (result == 0 && listing.format == AS_JSON)
        print_array_end(listing.jobs);
    if (result == 0 && listing.metrics == 0)
        say("berth found no metric; describe one with --metric NAME=PATTERN, or name the job's "
            "TensorBoard, CSV or W&B logs with --metrics-from");
    return result;
}

const struct command command_metrics = {
    .name = "metrics",
    .usage = "(ID | --from FILE) [OPTIONS]",
    .summary = "Show the curves of a job's metrics, or what berth reads from a log",
    .details =
        "FILE is a program's output, a TensorBoard, CSV or W&B log, or a folder of such logs.",
    .example = "berth metrics --from train.log --metric 'bleu=BLEU4 is (\\S+)'",
    .flags =
        (const struct flag[]){
            {"from", "FILE", "read a saved log; - for stdin"},
            {"metric", "NAME=PATTERN", "read a metric by a regular expression; may be repeated",
             .repeats = true},
            {"step", "METRIC", "the metric that counts the steps (default step)"},
            {"csv", NULL, "print each point as id,metric,step,value"},
            JSON_FLAG,
            {NULL},
        },
    .most_arguments = 1,
    .run = metrics,
};
