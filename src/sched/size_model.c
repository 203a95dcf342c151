#include "sched/size_model.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"

/* A parameter matters if runs that agree on it differ in size by less than this part of the usual.
 */
#define TELLING_SPREAD 0.5
#define FIRM_SPREAD 1.1

/* One run that worked at the second try may only have been unlucky at the first. */
#define MISLED_RUNS 2

/* How the size depends on one parameter. */
struct influence {
    uint64_t name;
    bool telling;
    double correlation, slope, intercept; /* 0 unless it is a number that the size follows */
};

struct size_model {
    struct measurement *all; /* oldest first */
    size_t count;
    bool optional_workspace;

    /* Worked out from those when `studied` is false. */
    bool studied;
    struct forecast usual;
    bool needs_true_memory;
    const struct measurement *mature[MEASUREMENTS_KEPT]; /* old enough to have shown their size */
    size_t mature_count;
    struct influence influences[PARAM_VECTOR_SIZE];
    size_t influence_count;
};

void param_vector_from_json(struct param_vector *params, const json_t *json)
{
    const char *name;
    json_t *value;
    params->count = 0;
    json_object_foreach ((json_t *)json, name, value) {
        const char *text = text_of(value);
        char *end;
        double number = strtod(text, &end);
        struct param_value trait = {hash_text(HASH_SEED, name), hash_text(HASH_SEED, text),
                                    end > text && !*end && isfinite(number) ? number : NAN};
        if (params->count < PARAM_VECTOR_SIZE) {
            params->items[params->count++] = trait;
        } else { /* the rest count as one parameter */
            struct param_value *last = &params->items[PARAM_VECTOR_SIZE - 1];
            *last = (struct param_value){last->name, hash_text(last->value, text), NAN};
        }
    }
}

static const struct param_value *find_trait(const struct param_vector *params, uint64_t name)
{
    for (size_t i = 0; i < params->count; i++)
        if (params->items[i].name == name)
            return &params->items[i];
    return NULL;
}

static bool agree(const struct param_value *a, const struct param_value *b)
{
    return a && b ? a->value == b->value : a == b;
}

struct size_model *size_model_create(void)
{
    return xcalloc(1, sizeof(struct size_model));
}

void size_model_destroy(struct size_model *model)
{
    if (model)
        free(model->all);
    free(model);
}

static void drop(struct size_model *model, size_t i)
{
    memmove(&model->all[i], &model->all[i + 1], (--model->count - i) * sizeof *model->all);
    model->studied = false;
}

void size_model_forget(struct size_model *model, uint64_t key)
{
    for (size_t i = model->count; key && i-- > 0;)
        if (model->all[i].key == key)
            drop(model, i);
}

void size_model_observe(struct size_model *model, const struct measurement *measurement)
{
    size_model_forget(model, measurement->key);
    if (model->count == MEASUREMENTS_KEPT)
        drop(model, 0);
    APPEND(model->all, model->count) = *measurement;
    model->studied = false;
}

void size_model_note_optional_workspace(struct size_model *model)
{
    model->optional_workspace = true;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts the values. */
static double percentile(double *values, size_t count, double part)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return count ? values[lround(part * (count - 1))] : 0;
}

/* What a group of runs needs. Leasing the largest would leave most of each card idle. */
static struct forecast summarize(const struct measurement *const *group, size_t count, double ramp)
{
    double sizes[MEASUREMENTS_KEPT], durations[MEASUREMENTS_KEPT], loads[MEASUREMENTS_KEPT],
        sum = 0;
    size_t finished = 0, loaded = 0;
    struct needs needs = {.ramp = ramp};
    for (size_t i = 0; i < count; i++) {
        const struct needs *seen = &group[i]->needs;
        sum += sizes[i] = seen->bytes;
        if (group[i]->finished)
            durations[finished++] = seen->duration;
        if (seen->load > 0)
            loads[loaded++] = seen->load;
        needs.cores += seen->cores / count;
        needs.rss = MAX(needs.rss, seen->rss);
        needs.spike = MAX(needs.spike, seen->spike);
        needs.spike_seconds = MAX(needs.spike_seconds, seen->spike_seconds);
    }
    if (count == 0)
        return (struct forecast){0};
    double mean = sum / count, high = percentile(sizes, count, 0.75);
    bool close = sizes[count - 1] <= FIRM_SPREAD * sizes[0];
    needs.bytes = close ? sizes[count - 1] : MAX(mean, (mean + high) / 2);
    needs.duration = percentile(durations, finished, 0.5);
    needs.load = percentile(loads, loaded, 0.5);
    return (struct forecast){true, finished > 0, close && finished > 0, needs};
}

static void fit_line(const struct size_model *model, const struct param_value *const *params,
                     struct influence *influence)
{
    double n = model->mature_count, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
    for (size_t i = 0; i < model->mature_count; i++) {
        if (!params[i] || isnan(params[i]->number))
            return;
        x += params[i]->number / n;
        y += model->mature[i]->needs.bytes / n;
    }
    for (size_t i = 0; i < model->mature_count; i++) {
        double dx = params[i]->number - x, dy = model->mature[i]->needs.bytes - y;
        xx += dx * dx;
        xy += dx * dy;
        yy += dy * dy;
    }
    double correlation = xx > 0 && yy > 0 ? fabs(xy) / sqrt(xx * yy) : 0;
    /* Few points fall on a line by chance, so they must fit it better. */
    if (n >= 3 && correlation > (n >= 8 ? 0.9 : 0.995)) {
        influence->correlation = correlation;
        influence->slope = xy / xx;
        influence->intercept = y - influence->slope * x;
    }
}

static struct influence study_parameter(const struct size_model *model, uint64_t name)
{
    const struct param_value *params[MEASUREMENTS_KEPT];
    double gaps = 0, pairs = 0, like_gaps = 0, like_pairs = 0;
    for (size_t i = 0; i < model->mature_count; i++) {
        params[i] = find_trait(&model->mature[i]->params, name);
        for (size_t j = 0; j < i; j++) {
            double gap =
                fabs((double)model->mature[i]->needs.bytes - model->mature[j]->needs.bytes);
            bool like = agree(params[i], params[j]);
            gaps += gap;
            pairs++;
            like_gaps += like * gap;
            like_pairs += like;
        }
    }
    struct influence influence = {
        .name = name,
        .telling = like_pairs > 0 && like_gaps / like_pairs < TELLING_SPREAD * gaps / pairs,
    };
    fit_line(model, params, &influence);
    return influence;
}

/* Until a run finishes, the latest growth that any has shown is the best guess for all. */
static double usual_ramp(const struct size_model *model)
{
    double ramps[MEASUREMENTS_KEPT], latest = 0;
    size_t finished = 0;
    for (size_t i = 0; i < model->count; i++) {
        latest = MAX(latest, model->all[i].needs.ramp);
        if (model->all[i].finished)
            ramps[finished++] = model->all[i].needs.ramp;
    }
    return finished ? percentile(ramps, finished, 0.75) : latest;
}

static void study(struct size_model *model)
{
    double ramp = usual_ramp(model);
    size_t misled = 0;
    for (size_t i = 0; i < model->count; i++)
        misled += model->all[i].saw_true_memory && model->all[i].finished;
    model->needs_true_memory = misled >= MISLED_RUNS;

    /* A run from which nothing was withheld may have taken more than the others will. */
    model->mature_count = 0;
    for (size_t i = 0; i < model->count; i++) {
        const struct measurement *run = &model->all[i];
        if ((run->finished || run->needs.duration >= ramp) &&
            (!run->saw_true_memory || model->needs_true_memory))
            model->mature[model->mature_count++] = run;
    }
    model->usual = summarize(model->mature, model->mature_count, ramp);
    model->usual.firm &= model->mature_count >= 3;

    const struct param_vector *newest = model->count ? &model->all[model->count - 1].params : NULL;
    model->influence_count = newest ? newest->count : 0;
    for (size_t p = 0; p < model->influence_count; p++)
        model->influences[p] = study_parameter(model, newest->items[p].name);
    model->studied = true;
}

/* Gathers the runs that agree on every parameter, or on every telling one if there are any. */
static size_t gather_like(const struct size_model *model, const struct param_vector *params,
                          bool every, const struct measurement **like)
{
    size_t count = 0;
    for (size_t i = 0; i < model->mature_count; i++) {
        size_t compared = 0, agreed = 0;
        for (size_t p = 0; p < model->influence_count; p++) {
            uint64_t name = model->influences[p].name;
            if (every || model->influences[p].telling) {
                compared++;
                agreed +=
                    agree(find_trait(params, name), find_trait(&model->mature[i]->params, name));
            }
        }
        if (compared > 0 && agreed == compared)
            like[count++] = model->mature[i];
    }
    return count;
}

static struct forecast forecast_needs(const struct size_model *model,
                                      const struct param_vector *params)
{
    struct forecast forecast = model->usual;

    const struct measurement *like[MEASUREMENTS_KEPT];
    size_t count = gather_like(model, params, true, like);
    if (count || (count = gather_like(model, params, false, like))) {
        forecast = summarize(like, count, model->usual.needs.ramp);
        if (!forecast.proven)
            forecast.needs.duration = model->usual.needs.duration;
        forecast.proven = model->usual.proven;
        return forecast;
    }

    double best = 0;
    for (size_t p = 0; p < model->influence_count; p++) {
        const struct influence *influence = &model->influences[p];
        const struct param_value *trait = find_trait(params, influence->name);
        double size = trait ? influence->intercept + influence->slope * trait->number : NAN;
        if (influence->correlation > best && size > 0) {
            best = influence->correlation;
            forecast.needs.bytes = MIN(size, 0x1p60);
            forecast.firm = false;
        }
    }
    return forecast;
}

struct forecast size_model_forecast(struct size_model *model, const struct param_vector *params)
{
    if (!model->studied)
        study(model);
    struct forecast forecast = forecast_needs(model, params);
    forecast.optional_workspace = model->optional_workspace;
    forecast.needs_true_memory = model->needs_true_memory;
    return forecast;
}
