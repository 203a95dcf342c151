/* Checks a description, and makes any one of its trials from the trial's index alone. */
#include "sweep/trials.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/command.h"
#include "sweep/description.h"
#include "sweep/formula.h"
#include "sweep/param.h"
#include "sweep/random.h"
#include "sweep/shard.h"

enum { DEFAULT_RANDOM_TRIALS = 20, AXES_SHOWN = 8 };

struct axis {
    const json_t *names;
    const json_t *values; /* NULL for a formula. */
    struct formula formula;
    int64_t size;
    int64_t stride; /* The number of grid points between two of its values. */
};

struct trials {
    json_t *description;
    const json_t *command, *lines; /* One of these is NULL. */
    const char *pass;
    struct axis *axes;
    size_t axis_count, param_count;
    int64_t count, grid_size, seed; /* These are of the whole batch. */
    struct shard shard;
    bool has_random; /* Some parameter is random. */
};

static int refuse_damaged(struct error *err, const char *member)
{
    return refuse(err, "the batch's description has a bad \"%s\"; submit the batch again", member);
}

/* Returns whether this is an array of one or more strings. */
static bool holds_texts(const json_t *array, bool or_nulls)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        if (!json_is_string(item) && !(or_nulls && json_is_null(item)))
            return false;
    }
    return json_array_size(array) > 0;
}

static const char *axis_name(const struct axis *axis, size_t column)
{
    return text_of(json_array_get(axis->names, column));
}

static int read_axis(struct axis *axis, const json_t *json, struct error *err)
{
    axis->names = get(json, "names");
    axis->values = get(json, "values");
    size_t width = json_array_size(axis->names);
    if (width == 0 || !holds_texts(axis->names, false))
        return refuse_damaged(err, "names");
    if (axis->values) {
        if (!holds_texts(axis->values, true) || json_array_size(axis->values) % width != 0)
            return refuse_damaged(err, "values");
        axis->size = json_array_size(axis->values) / width;
        return 0;
    }
    if (width != 1)
        return refuse_damaged(err, "formula");
    if (formula_parse(&axis->formula, axis_name(axis, 0), get_text(json, "formula"), err) < 0)
        return -1;
    axis->size = axis->formula.count;
    return 0;
}

static int register_names(const struct axis *axis, json_t *taken, struct error *err)
{
    for (size_t i = 0; i < json_array_size(axis->names); i++) {
        const char *name = axis_name(axis, i);
        if (param_name_fault(name))
            return refuse_damaged(err, "names");
        if (get(taken, name))
            return refuse(err, "parameter %s is given twice; give all its values at once: %s=A,B",
                          name, name);
        if (json_object_size(taken) == PARAMS_MAX)
            return refuse(err, "parameter %s is past the limit of %d in a sweep", name, PARAMS_MAX);
        put_bool(taken, name, true);
    }
    return 0;
}

static int read_axes(struct trials *trials, const json_t *axes, struct error *err)
{
    json_t *taken = json_object();
    int result = -1;
    for (size_t i = 0; i < json_array_size(axes); i++) {
        struct axis axis = {0};
        if (read_axis(&axis, json_array_get(axes, i), err) < 0 ||
            register_names(&axis, taken, err) < 0)
            goto out;
        trials->has_random |= !axis.values && formula_is_random(&axis.formula);
        APPEND(trials->axes, trials->axis_count) = axis;
    }
    trials->param_count = json_object_size(taken);
    result = 0;
out:
    json_decref(taken);
    return result;
}

/* A `grid_size` of 0 stands for a grid that has more points than an index can count. */
static int refuse_grid(const struct trials *trials, struct error *err)
{
    struct buffer factors = {0};
    for (size_t i = 0, shown = 0; i < trials->axis_count; i++) {
        const struct axis *axis = &trials->axes[i];
        if (axis->size > 1 && shown++ < AXES_SHOWN)
            buffer_printf(&factors, "%s%" PRId64 " of %.40s", factors.length ? " x " : "",
                          axis->size, axis_name(axis, 0));
        else if (axis->size > 1 && shown == AXES_SHOWN + 1)
            buffer_add_text(&factors, " x ...");
    }
    if (trials->grid_size)
        refuse(err,
               "the sweep has %" PRId64 " trials (%s), and the limit is %" PRId64
               "; use fewer values, or sample them with --max-trials",
               trials->grid_size, buffer_text(&factors), TRIALS_MAX * trials->shard.count);
    else
        refuse(err,
               "the sweep has more than %" PRId64 " trials (%s), too many even to sample; "
               "use fewer values, or draw some with uniform:LOW:HIGH",
               INT64_MAX, buffer_text(&factors));
    buffer_free(&factors);
    return -1;
}

static int count_trials(struct trials *trials, int64_t max_trials, struct error *err)
{
    int64_t size = 1;
    for (size_t i = trials->axis_count; i-- > 0;) {
        trials->axes[i].stride = size;
        if (__builtin_mul_overflow(size, trials->axes[i].size, &size))
            return refuse_grid(trials, err);
    }
    trials->grid_size = size;
    if (trials->has_random)
        trials->count = max_trials ? max_trials : DEFAULT_RANDOM_TRIALS;
    else
        trials->count = max_trials ? MIN(max_trials, size) : size;
    if (max_trials < 0 || (max_trials && trials->count > TRIALS_MAX))
        return refuse(err, "--max-trials needs a number from 1 to %" PRId64 ", not %" PRId64,
                      TRIALS_MAX, max_trials);
    return trials->count > TRIALS_MAX * trials->shard.count ? refuse_grid(trials, err) : 0;
}

static int read_description(struct trials *trials, const json_t *description, struct error *err)
{
    int64_t format = get_int(description, "format");
    if (format > SHARDED_FORMAT)
        return refuse(err, "the batch is from a newer berth (format %" PRId64 "); upgrade this one",
                      format);
    const char *shard = json_string_value(get(description, "shard"));
    if (format != (shard ? SHARDED_FORMAT : DESCRIPTION_FORMAT))
        return refuse_damaged(err, "format");
    if (shard_parse(shard ? shard : "1/1", &trials->shard, err) < 0)
        return -1;

    if ((trials->lines = get(description, "lines"))) {
        trials->count = trials->grid_size = json_array_size(trials->lines);
        return holds_texts(trials->lines, false) ? 0 : refuse_damaged(err, "lines");
    }
    const json_t *axes = get(description, "axes");
    trials->command = get(description, "command");
    trials->pass = json_string_value(get(description, "pass"));
    trials->seed = get_int(description, "seed");
    if (!holds_texts(trials->command, false))
        return refuse(err, "there is no command to run; give one after --");
    if (axes && !json_is_array(axes))
        return refuse_damaged(err, "axes");
    if (command_check_pass(trials->pass, err) < 0 || read_axes(trials, axes, err) < 0)
        return -1;
    return count_trials(trials, get_int(description, "max_trials"), err);
}

struct trials *trials_create(json_t *description, struct error *err)
{
    struct trials *trials = xcalloc(1, sizeof *trials);
    trials->description = json_incref(description);
    if (read_description(trials, description, err) == 0)
        return trials;
    trials_destroy(trials);
    return NULL;
}

void trials_destroy(struct trials *trials)
{
    if (!trials)
        return;
    json_decref(trials->description);
    free(trials->axes);
    free(trials);
}

int64_t trials_count(const struct trials *trials)
{
    return shard_size(trials->shard, trials->count);
}

const char *trials_pass(const struct trials *trials)
{
    return trials->pass ? trials->pass : "";
}

bool trials_sample_seed(const struct trials *trials, int64_t *seed)
{
    *seed = trials->seed;
    return trials->has_random || trials->count < trials->grid_size;
}

/* Trials cover the grid in order as many whole times as they can. The remainder sample it. */
static int64_t grid_point(const struct trials *trials, int64_t index)
{
    int64_t size = trials->grid_size, point = index % size;
    return index / size < trials->count / size ? point : random_shuffled(trials->seed, point, size);
}

/* The caller frees the array, and `computed`, which holds the values that formulas gave. */
static struct setting *settings_of(const struct trials *trials, int64_t index,
                                   struct strings *computed)
{
    struct setting *settings = xcalloc(trials->param_count, sizeof *settings), *next = settings;
    int64_t trial = shard_trial(trials->shard, index), point = grid_point(trials, trial);
    for (size_t i = 0; i < trials->axis_count; i++) {
        const struct axis *axis = &trials->axes[i];
        int64_t position = point / axis->stride % axis->size;
        if (axis->values) {
            size_t width = json_array_size(axis->names);
            for (size_t column = 0; column < width; column++) {
                const json_t *value = json_array_get(axis->values, position * width + column);
                *next++ = (struct setting){axis_name(axis, column), json_string_value(value)};
            }
        } else {
            /* Draws are seeded by name, so that adding or moving a parameter changes no other. */
            const char *name = axis_name(axis, 0);
            double fraction = random_fraction(trials->seed ^ hash_text(HASH_SEED, name), trial);
            char *value = xstrdup(formula_value(&axis->formula, position, fraction).text);
            strings_add_owned(computed, value);
            *next++ = (struct setting){name, value, axis->formula.kind == SWITCH};
        }
    }
    return settings;
}

json_t *trials_params(const struct trials *trials, int64_t index)
{
    struct strings computed = {0};
    struct setting *settings = settings_of(trials, index, &computed);
    json_t *params = json_object();
    for (size_t i = 0; i < trials->param_count; i++)
        if (settings[i].value)
            put_text(params, settings[i].name, settings[i].value);
    free(settings);
    strings_free(&computed);
    return params;
}

static json_t *line_of(const struct trials *trials, int64_t index)
{
    return json_array_get(trials->lines, shard_trial(trials->shard, index));
}

void trials_command(const struct trials *trials, int64_t index, const char *id, const char *folder,
                    struct strings *command)
{
    struct strings computed = {0};
    struct setting *settings = settings_of(trials, index, &computed);
    struct trial trial = {id, folder, settings, trials->param_count};
    if (trials->lines)
        command_build_line(text_of(line_of(trials, index)), &trial, command);
    else
        command_build(trials->command, trials->pass, &trial, command);
    free(settings);
    strings_free(&computed);
}

char *trials_expand(const struct trials *trials, int64_t index, const char *text, const char *id,
                    const char *folder)
{
    struct strings computed = {0};
    struct setting *settings = settings_of(trials, index, &computed);
    struct trial trial = {id, folder, settings, trials->param_count};
    char *filled = command_expand(text, trials->pass, &trial);
    free(settings);
    strings_free(&computed);
    return filled;
}

json_t *trials_describe_one(const struct trials *trials, int64_t index)
{
    json_t *description = json_pack("{si}", "format", DESCRIPTION_FORMAT), *axes = json_array();
    struct strings computed = {0};
    struct setting *settings = settings_of(trials, index, &computed);
    for (const struct setting *each = settings; each < settings + trials->param_count; each++) {
        json_t *values = each->is_switch ? json_owned_text(xasprintf("switch:%s", each->value))
                                         : json_pack("[o]", json_text(each->value));
        json_array_append_new(axes, axis_of_param(each->name, values));
        json_decref(values);
    }
    put(description, "axes", axes);
    put_text(description, "pass", trials->pass);
    if (trials->lines)
        put(description, "lines", json_pack("[O]", line_of(trials, index)));
    else
        put(description, "command", trials_template(trials));
    free(settings);
    strings_free(&computed);
    return description;
}

json_t *trials_template(const struct trials *trials)
{
    if (!trials->lines)
        return json_copy((json_t *)trials->command);
    json_t *command = json_from_strings((char *[]){COMMAND_SHELL, NULL});
    json_array_append(command, json_array_get(trials->lines, 0));
    return command;
}

/* This is not in describe.c, so that a program that reads no files needs no libcsv. */
json_t *trials_describe_command(char *const *command)
{
    json_t *description = json_object();
    put_int(description, "format", DESCRIPTION_FORMAT);
    put(description, "command", json_from_strings(command));
    return description;
}

int64_t trials_index_at(const json_t *skipped, int64_t position)
{
    /* A binary search counts the skipped indices that come before the trial. */
    size_t low = 0, high = json_array_size(skipped);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (json_integer_value(json_array_get(skipped, middle)) - (int64_t)middle <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return position + low;
}
