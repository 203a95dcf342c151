/* Turns what the user typed, and the files that it names, into a description. */
#include "sweep/trials.h"

#include "base/process.h"
#include "base/text.h"
#include "sweep/command.h"
#include "sweep/description.h"
#include "sweep/input.h"
#include "sweep/param.h"
#include "sweep/shell_review.h"
#include "sweep/table.h"

#define LONGEST_LINE (128 * KIB - 1) /* Linux passes no longer argument. */
#define SEED_LIMIT 1000000000        /* A drawn seed is short enough to type again. */

static bool ends_in_escape(const char *start, const char *end)
{
    bool escape = false;
    while (end > start && *--end == '\\')
        escape = !escape;
    return escape;
}

/* As in the shell, a backslash at the end of a line joins the next one to it. */
static const char *command_end(const char *start)
{
    const char *end = strchrnul(start, '\n');
    while (*start != '#' && *end && ends_in_escape(start, end))
        end = strchrnul(end + 1, '\n');
    return end;
}

static int read_lines(const struct input *input, json_t *lines, struct error *err)
{
    bool for_dash = shell_is_dash(SHELL_PATH);
    for (const char *next = input->text; *(next += strspn(next, " \t\n"));) {
        const char *start = next, *end = next = command_end(start);
        if (*start == '#')
            continue;
        while (strchr(" \t", end[-1]) && !ends_in_escape(start, end - 1))
            end--;
        if ((size_t)(end - start) > LONGEST_LINE)
            return input_refuse(input, start, err,
                                "the command is longer than Linux allows (128 KiB); "
                                "move it into a script");
        if (json_array_size(lines) == INPUT_MAX_VALUES)
            return input_refuse_size(input, err);
        json_t *line = json_stringn_nocheck(start, end - start);
        json_array_append_new(lines, line);
        const char *fault = shell_review_line(text_of(line), for_dash).fault;
        if (fault)
            return input_refuse(input, start, err, "the line %s", fault);
    }
    if (json_array_size(lines) == 0)
        return refuse(err, "%s has no commands; write one on each line", input->name);
    return 0;
}

void trials_describe_shard(json_t *description, const char *shard)
{
    put_int(description, "format", SHARDED_FORMAT);
    put_text(description, "shard", shard);
}

json_t *trials_describe_lines(const char *path, struct error *err)
{
    struct input input;
    json_t *lines = json_array(), *description = NULL;
    if (input_read(&input, path, err) == 0 && read_lines(&input, lines, err) == 0) {
        description = json_object();
        put_int(description, "format", DESCRIPTION_FORMAT);
        put(description, "lines", json_incref(lines));
    }
    json_decref(lines);
    input_free(&input);
    return description;
}

/* The content decides the format, because a pipe has no extension and a file's may be wrong. */
static json_t *read_table(const char *path, struct error *err)
{
    if (!*path) {
        refuse(err, "@ needs the name of a file, as in @trials.csv");
        return NULL;
    }
    struct input input;
    json_t *axis = NULL;
    if (input_read(&input, path, err) == 0)
        axis = table_is_json(&input) ? table_from_json(&input, err) : table_from_csv(&input, err);
    input_free(&input);
    return axis;
}

json_t *trials_describe_axes(char *const *params, struct error *err)
{
    json_t *axes = json_array();
    for (; params && *params; params++) {
        json_t *axis = **params == '@' ? read_table(*params + 1, err) : param_parse(*params, err);
        if (!axis) {
            json_decref(axes);
            return NULL;
        }
        json_array_append_new(axes, axis);
    }
    return axes;
}

json_t *trials_describe_sweep(char *const *params, char *const *command,
                              const struct sweep_options *options, struct error *err)
{
    json_t *axes = trials_describe_axes(params, err);
    if (!axes)
        return NULL;
    json_t *description = trials_describe_command(command), *result = NULL;
    struct trials *trials = NULL;
    put(description, "axes", axes);
    json_array_extend(axes, (json_t *)options->axes);
    if (json_array_size(axes) == 0) {
        refuse(err, "a sweep needs a parameter, such as lr=0.1,0.01 or @trials.csv");
        goto out;
    }
    if (options->pass)
        put_text(description, "pass", options->pass);
    if (options->max_trials)
        put_int(description, "max_trials", options->max_trials);
    if (options->shard)
        trials_describe_shard(description, options->shard);
    if (options->mean_over)
        put(description, "mean_over", json_from_strings(options->mean_over));
    if (options->search)
        put_bool(description, "search", true);
    if (options->agent)
        put(description, "agent", json_incref(options->agent));
    if (options->mean_over || options->search || options->agent)
        put_int(description, "format", SEARCH_FORMAT);
    if (!(trials = trials_create(description, err)))
        goto out;
    bool is_random = trials_sample_seed(trials, &(int64_t){0});
    if (is_random && options->shard && !options->has_seed) {
        refuse(err, "the trials are drawn at random, so each shard would draw another sweep; give "
                    "every shard the same --sample-seed, such as --sample-seed 1");
        goto out;
    }
    if (is_random)
        put_int(description, "seed",
                options->has_seed ? options->sample_seed : (int64_t)(unique_bits() % SEED_LIMIT));
    result = json_incref(description);
out:
    trials_destroy(trials);
    json_decref(description);
    return result;
}
