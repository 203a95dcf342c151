/* Checks a description, and makes any one of its trials from the trial's index alone. */
#include "sweep/trials.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/description.h"
#include "sweep/param.h"
#include "sweep/random.h"
#include "sweep/shard.h"

enum { AXES_SHOWN = 8 };

struct trials {
    json_t *description;
    const json_t *lines; /* NULL if the description has a command instead. */
    struct axis *axes;
    size_t axis_count;
    int64_t settings, repeats, grid_size, seed; /* These are of the whole batch. */
    struct shard shard;
    bool has_random; /* Some parameter is random. */
    bool is_search;
};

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
        if (axis_read(&axis, json_array_get(axes, i), err) < 0 ||
            register_names(&axis, taken, err) < 0)
            goto out;
        trials->has_random |= axis_is_random(&axis);
        APPEND(trials->axes, trials->axis_count) = axis;
    }
    result = 0;
out:
    json_decref(taken);
    return result;
}

static int mark_repeated(struct trials *trials, const char *name, struct error *err)
{
    struct axis *axis = NULL;
    for (size_t i = 0; i < trials->axis_count; i++)
        if (json_array_size(trials->axes[i].names) == 1 &&
            streq(axis_name(&trials->axes[i], 0), name))
            axis = &trials->axes[i];
    if (!axis || axis_is_random(axis))
        return refuse(err,
                      "--mean-over %.80s needs a list or range of its own, such as %.80s=1,2,3",
                      name, name);
    if (!axis->repeated && axis->count > TRIALS_MAX / trials->repeats)
        return refuse(err, "--mean-over gives a setting more than %" PRId64 " trials; use fewer",
                      TRIALS_MAX);
    trials->repeats *= axis->repeated ? 1 : axis->count;
    axis->repeated = true;
    return 0;
}

/* Returns the factor by which an axis enlarges the grid of settings. */
static int64_t grid_factor(const struct axis *axis)
{
    return axis->repeated || axis_is_random(axis) ? 1 : axis->count;
}

/* A `grid_size` of 0 stands for a grid that has more points than an index can count. */
static int refuse_grid(const struct trials *trials, struct error *err)
{
    struct buffer factors = {0};
    for (size_t i = 0, shown = 0; i < trials->axis_count; i++) {
        const struct axis *axis = &trials->axes[i];
        if (grid_factor(axis) > 1 && shown++ < AXES_SHOWN)
            buffer_printf(&factors, "%s%" PRId64 " of %.40s", factors.length ? " x " : "",
                          axis->count, axis_name(axis, 0));
        else if (grid_factor(axis) > 1 && shown == AXES_SHOWN + 1)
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

int64_t trials_search_space(const struct trials *trials)
{
    int64_t size = 1;
    for (const struct axis *axis = trials->axes; axis < trials->axes + trials->axis_count; axis++)
        if (!axis->repeated && (!axis->count || __builtin_mul_overflow(size, axis->count, &size)))
            return INT64_MAX;
    return size;
}

/* A search repeats no setting, so it ends early if it has few to choose from. */
static int count_search(struct trials *trials, int64_t max_trials, struct error *err)
{
    size_t searched = 0;
    for (size_t i = 0; i < trials->axis_count; i++)
        searched += axis_is_searched(&trials->axes[i]);
    if (searched == 0)
        return refuse(err, "--optimize has nothing to choose; give a parameter several values, "
                           "such as lr=loguniform:1e-5:1e-1");
    if (searched > SEARCH_MAX_PARAMS)
        return refuse(err,
                      "a search can vary %d parameters, and this one has %zu; fix some of them",
                      SEARCH_MAX_PARAMS, searched);
    if (max_trials > SEARCH_MAX_TRIALS)
        return refuse(err, "with --optimize, --max-trials needs a number from 1 to %d",
                      SEARCH_MAX_TRIALS);
    trials->settings =
        MIN(max_trials ? max_trials : DEFAULT_SEARCH_TRIALS, trials_search_space(trials));
    return 0;
}

static int count_grid(struct trials *trials, int64_t max_trials, struct error *err)
{
    int64_t size = 1;
    for (size_t i = 0; i < trials->axis_count; i++)
        if (__builtin_mul_overflow(size, grid_factor(&trials->axes[i]), &size))
            return refuse_grid(trials, err);
    trials->grid_size = size;
    if (trials->has_random)
        trials->settings = max_trials ? max_trials : DEFAULT_RANDOM_TRIALS;
    else
        trials->settings = max_trials ? MIN(max_trials, size) : size;
    return !max_trials && size > TRIALS_MAX * trials->shard.count && !trials->has_random
               ? refuse_grid(trials, err)
               : 0;
}

static int count_trials(struct trials *trials, int64_t max_trials, struct error *err)
{
    if ((trials->is_search ? count_search : count_grid)(trials, max_trials, err) < 0)
        return -1;
    if (max_trials < 0 || (max_trials && trials->settings > TRIALS_MAX))
        return refuse(err, "--max-trials needs a number from 1 to %" PRId64 ", not %" PRId64,
                      TRIALS_MAX, max_trials);
    if (trials->settings > TRIALS_MAX / trials->repeats * trials->shard.count)
        return refuse(err,
                      "the sweep has %" PRId64 " settings of %" PRId64 " trials, and the limit is "
                      "%" PRId64 " trials; use fewer values, or sample them with --max-trials",
                      trials->settings, trials->repeats, TRIALS_MAX * trials->shard.count);
    return 0;
}

static int read_description(struct trials *trials, const json_t *description, struct error *err)
{
    int64_t format = get_int(description, "format");
    if (format > SEARCH_FORMAT)
        return refuse(err, "the batch is from a newer berth (format %" PRId64 "); upgrade this one",
                      format);
    const char *shard = json_string_value(get(description, "shard"));
    if (format != SEARCH_FORMAT && format != (shard ? SHARDED_FORMAT : DESCRIPTION_FORMAT))
        return refuse_damaged(err, "format");
    if (shard_parse(shard ? shard : "1/1", &trials->shard, err) < 0)
        return -1;

    trials->repeats = 1;
    if ((trials->lines = get(description, "lines"))) {
        trials->settings = trials->grid_size = json_array_size(trials->lines);
        return holds_texts(trials->lines, false) ? 0 : refuse_damaged(err, "lines");
    }
    const json_t *axes = get(description, "axes"), *mean_over = get(description, "mean_over");
    trials->seed = get_int(description, "seed");
    trials->is_search = get_bool(description, "search");
    if (trials->is_search && shard)
        return refuse(err, "the shards of a search could not learn from each other; drop --shard, "
                           "and reach several machines with --dask");
    if (axes && !json_is_array(axes))
        return refuse_damaged(err, "axes");
    if (command_check(description, err) < 0 || read_axes(trials, axes, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(mean_over); i++)
        if (mark_repeated(trials, text_of(json_array_get(mean_over, i)), err) < 0)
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
    return shard_size(trials->shard, trials->settings) * trials->repeats;
}

int64_t trials_repeats(const struct trials *trials)
{
    return trials->repeats;
}

bool trials_are_searched(const struct trials *trials)
{
    return trials->is_search;
}

const struct axis *trials_axes(const struct trials *trials, size_t *count)
{
    *count = trials->axis_count;
    return trials->axes;
}

const char *trials_pass(const struct trials *trials)
{
    return get_text(trials->description, "pass");
}

bool trials_sample_seed(const struct trials *trials, int64_t *seed)
{
    *seed = trials->seed;
    return trials->is_search || trials->has_random || trials->settings < trials->grid_size;
}

/* Settings cover the grid in order as many whole times as they can. The remainder sample it. */
static int64_t grid_point(const struct trials *trials, int64_t setting)
{
    int64_t size = trials->grid_size, point = setting % size;
    return setting / size < trials->settings / size ? point
                                                    : random_shuffled(trials->seed, point, size);
}

/* Returns the next digit of a number, whose digits so far leave `*span` possibilities. */
static int64_t next_digit(int64_t number, int64_t *span, int64_t base)
{
    *span /= base;
    return number / *span % base;
}

json_t *trials_values(const struct trials *trials, int64_t index)
{
    int64_t setting = shard_trial(trials->shard, index / trials->repeats);
    int64_t point = trials->is_search ? 0 : grid_point(trials, setting);
    int64_t points = trials->grid_size, repeats = trials->repeats;
    json_t *values = json_object();
    for (size_t i = 0; i < trials->axis_count; i++) {
        const struct axis *axis = &trials->axes[i];
        /* Draws are seeded by name, so that adding or moving a parameter changes no other. */
        uint64_t seed = trials->seed ^ hash_text(HASH_SEED, axis_name(axis, 0));
        if (axis->repeated)
            axis_put(axis, next_digit(index, &repeats, axis->count), values);
        else if (trials->is_search || axis_is_random(axis))
            axis_draw(axis, random_fraction(seed, setting), values);
        else
            axis_put(axis, next_digit(point, &points, axis->count), values);
    }
    return values;
}

json_t *trials_params(const struct trials *trials, int64_t index)
{
    json_t *values = trials_values(trials, index), *params = values_to_params(values);
    json_decref(values);
    return params;
}

int64_t trials_next_change(const struct trials *trials, int64_t index, const struct axis *axis)
{
    if (trials->is_search || trials->settings % trials->grid_size || axis->repeated ||
        axis_is_random(axis))
        return index + 1;
    int64_t span = 1, round = index / trials->repeats;
    for (const struct axis *later = axis + 1; later < trials->axes + trials->axis_count; later++)
        span *= grid_factor(later);
    int64_t change = (shard_trial(trials->shard, round) / span + 1) * span;
    return shard_size(trials->shard, change) * trials->repeats;
}

static json_t *line_of(const struct trials *trials, int64_t index)
{
    return json_array_get(trials->lines, shard_trial(trials->shard, index));
}

void trials_command(const struct trials *trials, int64_t index, struct trial trial,
                    struct strings *command)
{
    json_t *own = trial.values ? NULL : trials_values(trials, index);
    trial.values = own ? own : trial.values;
    if (trials->lines)
        command_build_line(text_of(line_of(trials, index)), &trial, command);
    else
        command_build(trials->description, &trial, command);
    json_decref(own);
}

char *trials_expand(const struct trials *trials, const char *text, struct trial trial)
{
    return command_expand(trials->description, text, &trial);
}

void trials_set_up(const struct trials *trials, struct trial trial, struct job_setup *setup)
{
    command_set_up(trials->description, &trial, setup);
}

json_t *trials_describe_one(const struct trials *trials, int64_t index, const json_t *values)
{
    static const char *const of_batch[] = {"shard", "max_trials", "seed", "mean_over", "search"};
    json_t *description = json_copy(trials->description), *axes = json_array(), *value;
    const char *name;
    json_object_foreach ((json_t *)values, name, value) {
        json_t *only = json_is_boolean(value)
                           ? json_text(json_is_true(value) ? "switch:on" : "switch:off")
                           : json_pack("[O]", value);
        json_array_append_new(axes, axis_of_param(name, only));
        json_decref(only);
    }
    for (size_t i = 0; i < LENGTH(of_batch); i++)
        json_object_del(description, of_batch[i]);
    if (get_int(description, "format") == SHARDED_FORMAT)
        put_int(description, "format", DESCRIPTION_FORMAT);
    put(description, "axes", axes);
    if (trials->lines)
        put(description, "lines", json_pack("[O]", line_of(trials, index)));
    return description;
}

json_t *trials_template(const struct trials *trials)
{
    if (!trials->lines)
        return json_copy(get(trials->description, "command"));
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
