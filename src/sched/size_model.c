#include "sched/size_model.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sched/statistics.h"

/*
 * A parameter is relevant if attempts that agree on it differ in size by less than this part of the
 * mean difference between all attempts.
 */
#define RELEVANT_SPREAD 0.5

/*
 * Attempts agree on a size if the largest is within this factor of the smallest. A size for all
 * parameters needs this many attempts behind it, since fewer may agree by chance.
 */
#define CONFIDENT_SPREAD 1.1
#define CONFIDENT_ATTEMPTS 3

/* Sizes and ramps are forecast on the high side, by a quantile that one outlier does not move. */
#define HIGH_QUANTILE 0.75
#define MEDIAN 0.5

/*
 * A size follows a parameter if their correlation is high. Any two points lie on a line, and a few
 * can do so by chance, so a few must fit it better than many.
 */
#define FEW_POINTS 3
#define FEW_POINTS_CORRELATION 0.995
#define MANY_POINTS 8
#define MANY_POINTS_CORRELATION 0.9

/* An extrapolated size is capped at this many bytes, so that it converts to an integer. */
#define LARGEST_FORECAST 0x1p60

/* This many attempts must succeed with true memory, since one may only have been unlucky before. */
#define TRUE_MEMORY_ATTEMPTS 2

/* How the size depends on one parameter. */
struct effect {
    uint64_t name;
    bool relevant;
    double correlation, slope, intercept; /* These are 0 unless the size is linear in it. */
};

struct size_model {
    struct measurement *all; /* Oldest first. */
    size_t count;
    bool optional_workspace;

    /* refit() derives the remaining members from the measurements. */
    bool fitted;
    struct forecast overall;
    bool needs_true_memory;
    /* Attempts old enough to show their size. */
    const struct measurement *mature[MEASUREMENTS_KEPT];
    size_t mature_count;
    struct effect effects[PARAM_VECTOR_SIZE];
    size_t effect_count;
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
        struct param_value param = {hash_text(HASH_SEED, name), hash_text(HASH_SEED, text),
                                    end > text && !*end && isfinite(number) ? number : NAN};
        if (params->count < PARAM_VECTOR_SIZE) {
            params->items[params->count++] = param;
        } else { /* The remaining parameters count as one. */
            struct param_value *last = &params->items[PARAM_VECTOR_SIZE - 1];
            *last = (struct param_value){last->name, hash_text(last->value, text), NAN};
        }
    }
}

static const struct param_value *find_param(const struct param_vector *params, uint64_t name)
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
    model->fitted = false;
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
    model->fitted = false;
}

void size_model_cut_short(struct size_model *model, uint64_t key)
{
    for (size_t i = 0; i < model->count; i++)
        model->all[i].cut_short |= model->all[i].key == key;
    model->fitted = false;
}

void size_model_note_optional_workspace(struct size_model *model)
{
    model->optional_workspace = true;
}

/* Unless the sizes agree, the forecast is below the largest, which would leave GPUs mostly idle. */
static struct forecast summarize(const struct measurement *const *group, size_t count, double ramp)
{
    double sizes[MEASUREMENTS_KEPT], durations[MEASUREMENTS_KEPT], loads[MEASUREMENTS_KEPT],
        sum = 0;
    size_t finished = 0, loaded = 0;
    uint64_t least_peak = UINT64_MAX;
    struct needs needs = {.ramp = ramp};
    for (size_t i = 0; i < count; i++) {
        const struct needs *seen = &group[i]->needs;
        sum += sizes[i] = seen->bytes;
        if (group[i]->finished) {
            durations[finished++] = seen->duration;
            least_peak = MIN(least_peak, MAX(seen->bytes, seen->spike));
        }
        if (seen->load > 0)
            loads[loaded++] = seen->load;
        needs.cores += seen->cores / count;
        needs.rss = MAX(needs.rss, seen->rss);
        needs.spike = MAX(needs.spike, seen->spike);
        needs.spike_seconds = MAX(needs.spike_seconds, seen->spike_seconds);
    }
    if (count == 0)
        return (struct forecast){0};
    double mean = sum / count, high = quantile(sizes, count, HIGH_QUANTILE);
    bool close = sizes[count - 1] <= CONFIDENT_SPREAD * sizes[0];
    needs.bytes = close ? sizes[count - 1] : MAX(mean, (mean + high) / 2);
    needs.duration = quantile(durations, finished, MEDIAN);
    needs.load = quantile(loads, loaded, MEDIAN);
    return (struct forecast){
        true, finished > 0, close && finished > 0, needs, finished ? least_peak : 0, close};
}

static void fit_line(const struct size_model *model, const struct param_value *const *params,
                     struct effect *effect)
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
    if (n >= FEW_POINTS &&
        correlation > (n >= MANY_POINTS ? MANY_POINTS_CORRELATION : FEW_POINTS_CORRELATION)) {
        effect->correlation = correlation;
        effect->slope = xy / xx;
        effect->intercept = y - effect->slope * x;
    }
}

static struct effect fit_parameter(const struct size_model *model, uint64_t name)
{
    const struct param_value *params[MEASUREMENTS_KEPT];
    double gaps = 0, pairs = 0, same_gaps = 0, same_pairs = 0;
    for (size_t i = 0; i < model->mature_count; i++) {
        params[i] = find_param(&model->mature[i]->params, name);
        for (size_t j = 0; j < i; j++) {
            double gap =
                fabs((double)model->mature[i]->needs.bytes - model->mature[j]->needs.bytes);
            bool same = agree(params[i], params[j]);
            gaps += gap;
            pairs++;
            same_gaps += same * gap;
            same_pairs += same;
        }
    }
    struct effect effect = {
        .name = name,
        .relevant = same_pairs > 0 && same_gaps / same_pairs < RELEVANT_SPREAD * gaps / pairs,
    };
    fit_line(model, params, &effect);
    return effect;
}

/* Until an attempt finishes, the longest ramp so far is the best guess for all. */
static double overall_ramp(const struct size_model *model)
{
    double ramps[MEASUREMENTS_KEPT], latest = 0;
    size_t finished = 0;
    for (size_t i = 0; i < model->count; i++) {
        latest = MAX(latest, model->all[i].needs.ramp);
        if (model->all[i].finished)
            ramps[finished++] = model->all[i].needs.ramp;
    }
    return finished ? quantile(ramps, finished, HIGH_QUANTILE) : latest;
}

static void refit(struct size_model *model)
{
    double ramp = overall_ramp(model);
    size_t true_memory_count = 0;
    uint64_t largest_finished = 0;
    for (size_t i = 0; i < model->count; i++) {
        if (!model->all[i].finished)
            continue;
        true_memory_count += model->all[i].saw_true_memory;
        largest_finished = MAX(largest_finished, model->all[i].needs.bytes);
    }
    model->needs_true_memory = true_memory_count >= TRUE_MEMORY_ATTEMPTS;

    /*
     * An attempt that saw the true free memory may have taken more than the others will. One that
     * was cut short may have taken less, so it counts only where it could not lower a forecast.
     */
    model->mature_count = 0;
    for (size_t i = 0; i < model->count; i++) {
        const struct measurement *attempt = &model->all[i];
        if ((attempt->finished || attempt->needs.duration >= ramp) &&
            (!attempt->saw_true_memory || model->needs_true_memory) &&
            (!attempt->cut_short || attempt->needs.bytes >= largest_finished))
            model->mature[model->mature_count++] = attempt;
    }
    model->overall = summarize(model->mature, model->mature_count, ramp);
    model->overall.confident &= model->mature_count >= CONFIDENT_ATTEMPTS;

    const struct param_vector *newest = model->count ? &model->all[model->count - 1].params : NULL;
    model->effect_count = newest ? newest->count : 0;
    for (size_t p = 0; p < model->effect_count; p++)
        model->effects[p] = fit_parameter(model, newest->items[p].name);
    model->fitted = true;
}

/* Gathers the attempts that agree on every parameter, or else on every relevant one. */
static size_t gather_similar(const struct size_model *model, const struct param_vector *params,
                             bool every, const struct measurement **similar)
{
    size_t count = 0;
    for (size_t i = 0; i < model->mature_count; i++) {
        size_t compared = 0, agreed = 0;
        for (size_t p = 0; p < model->effect_count; p++) {
            uint64_t name = model->effects[p].name;
            if (every || model->effects[p].relevant) {
                compared++;
                agreed +=
                    agree(find_param(params, name), find_param(&model->mature[i]->params, name));
            }
        }
        if (compared > 0 && agreed == compared)
            similar[count++] = model->mature[i];
    }
    return count;
}

static struct forecast forecast_needs(const struct size_model *model,
                                      const struct param_vector *params)
{
    struct forecast forecast = model->overall;

    const struct measurement *similar[MEASUREMENTS_KEPT];
    size_t count = gather_similar(model, params, true, similar);
    if (count || (count = gather_similar(model, params, false, similar))) {
        forecast = summarize(similar, count, model->overall.needs.ramp);
        if (!forecast.any_finished)
            forecast.needs.duration = model->overall.needs.duration;
        forecast.any_finished = model->overall.any_finished;
        return forecast;
    }

    double best = 0;
    for (size_t p = 0; p < model->effect_count; p++) {
        const struct effect *effect = &model->effects[p];
        const struct param_value *param = find_param(params, effect->name);
        double size = param ? effect->intercept + effect->slope * param->number : NAN;
        if (effect->correlation > best && size > 0) {
            best = effect->correlation;
            forecast.needs.bytes = MIN(size, LARGEST_FORECAST);
            forecast.least_peak = MIN(forecast.least_peak, forecast.needs.bytes);
            forecast.confident = false;
        }
    }
    return forecast;
}

struct forecast size_model_forecast(struct size_model *model, const struct param_vector *params)
{
    if (!model->fitted)
        refit(model);
    struct forecast forecast = forecast_needs(model, params);
    forecast.optional_workspace = model->optional_workspace;
    forecast.needs_true_memory = model->needs_true_memory;
    return forecast;
}
