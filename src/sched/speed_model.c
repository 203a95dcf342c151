#include "sched/speed_model.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "sched/speed_curve.h"
#include "sched/statistics.h"

/* Sharing begins once the rate of a job alone is known to within this part. */
#define BASELINE_ERROR 0.07

/* A rate that is this factor outside those of earlier sweeps means that the job has changed. */
#define CHANGED_FACTOR 1.4

/* A signal is passed over if this many attempts have shared a GPU, and it measured none there. */
#define ATTEMPTS_TO_GIVE_UP 2

/* A time limit must hold for the longer trials too, but one outlier should not decide. */
#define DURATION_QUANTILE 0.75

/* A stored variance outside these bounds is damage, and could make the fit overflow. */
#define LEAST_VARIANCE 1e-6
#define MOST_VARIANCE 1

struct speed_model {
    struct speed_record *records; /* Oldest first. */
    size_t count;
    bool fitted;
    struct speeds speeds;
};

struct speed_model *speed_model_create(void)
{
    return xcalloc(1, sizeof(struct speed_model));
}

void speed_model_destroy(struct speed_model *model)
{
    if (model)
        free(model->records);
    free(model);
}

/* Records of one kind compare the same levels by the same signal. */
static uint64_t kind_of(const struct speed_record *record)
{
    uint64_t kind = (uint64_t)(2 * record->signal + record->mixed) << MAX_LEVEL;
    for (size_t i = 0; i < record->count; i++)
        kind |= UINT64_C(1) << (record->rates[i].level - 1);
    return kind;
}

/* A sweep that has settled on a level makes only records of that level, which teach the least. */
static size_t most_expendable(const struct speed_model *model)
{
    uint64_t kinds[SPEED_RECORDS_KEPT];
    size_t found = 0, most = 0;
    for (size_t i = 0; i < model->count; i++)
        kinds[i] = kind_of(&model->records[i]);
    for (size_t i = 0; i < model->count; i++) {
        size_t alike = 0;
        for (size_t j = i; j < model->count; j++)
            alike += kinds[j] == kinds[i];
        if (alike > most) {
            most = alike;
            found = i;
        }
    }
    return found;
}

static void keep(struct speed_model *model, const struct speed_record *record)
{
    model->fitted = false;
    model->speeds.attempts = MAX(model->speeds.attempts, record->round);
    for (size_t i = 0; i < model->count; i++)
        if (model->records[i].key == record->key && model->records[i].signal == record->signal) {
            model->records[i] = *record;
            return;
        }
    if (model->count == SPEED_RECORDS_KEPT) {
        size_t i = most_expendable(model);
        memmove(&model->records[i], &model->records[i + 1], (--model->count - i) * sizeof *record);
    }
    APPEND(model->records, model->count) = *record;
}

void speed_model_begin_sweep(struct speed_model *model)
{
    for (size_t i = 0; i < model->count; i++)
        model->records[i].old = true;
    model->fitted = false;
}

/* A level that is new to the model is held against all the others, but only for being slow. */
static bool contradicts_old(const struct speed_model *model, const struct speed_record *record,
                            const struct level_rate *rate)
{
    double lowest = INFINITY, highest = -INFINITY, lowest_of_all = INFINITY;
    for (const struct speed_record *old = model->records; old < model->records + model->count;
         old++) {
        if (!old->old || old->signal != record->signal || old->mixed)
            continue;
        for (const struct level_rate *seen = old->rates; seen < old->rates + old->count; seen++) {
            lowest_of_all = MIN(lowest_of_all, seen->log_rate);
            if (seen->level == rate->level) {
                lowest = MIN(lowest, seen->log_rate);
                highest = MAX(highest, seen->log_rate);
            }
        }
    }
    double margin = log(CHANGED_FACTOR) + sqrt(rate->variance);
    if (lowest > highest)
        return isfinite(lowest_of_all) && rate->log_rate < lowest_of_all - margin;
    return rate->log_rate < lowest - margin || rate->log_rate > highest + margin;
}

static void forget_old(struct speed_model *model)
{
    size_t kept = 0;
    for (size_t i = 0; i < model->count; i++)
        if (!model->records[i].old)
            model->records[kept++] = model->records[i];
    model->count = kept;
}

void speed_model_observe(struct speed_model *model, const struct speed_record *record)
{
    bool comparable = record->signal != SIGNAL_DURATION && !record->mixed;
    for (size_t i = 0; comparable && i < record->count; i++)
        if (contradicts_old(model, record, &record->rates[i]))
            forget_old(model);
    struct speed_record dated = *record;
    dated.round = model->speeds.attempts + (record->signal == SIGNAL_DURATION);
    keep(model, &dated);
}

struct selection {
    const struct speed_record *records[SPEED_RECORDS_KEPT];
    size_t count;
    size_t shared;         /* How many rates are at a level above 1. */
    double solo_precision; /* The sum of the inverse variances at level 1. */
};

static void select_records(struct selection *selection, const struct speed_model *model,
                           enum progress_signal signal, bool mixed)
{
    selection->count = selection->shared = selection->solo_precision = 0;
    for (size_t r = 0; r < model->count; r++) {
        const struct speed_record *record = &model->records[r];
        if (record->signal != signal || (record->mixed && !mixed))
            continue;
        selection->records[selection->count++] = record;
        for (size_t i = 0; i < record->count; i++)
            if (record->rates[i].level == 1)
                selection->solo_precision += 1 / record->rates[i].variance;
            else
                selection->shared++;
    }
}

/*
 * A job launches at another rate while it validates, which can look like a loss from sharing. So a
 * loss that only launches have shown, on one occasion, is tried once more when a job has ended.
 */
static bool is_due_second_look(const struct speed_model *model, const struct selection *selection,
                               const struct speed_curve *curve)
{
    int first = INT_MAX, last = 0;
    if (curve->signal != SIGNAL_LAUNCHES || curve->width > curve->best || !curve->loses[curve->top])
        return false;
    for (size_t r = 0; r < selection->count; r++)
        for (size_t i = 0; i < selection->records[r]->count; i++)
            if (selection->records[r]->rates[i].level > curve->best) {
                first = MIN(first, selection->records[r]->round);
                last = MAX(last, selection->records[r]->round);
            }
    return first == last && model->speeds.attempts > last;
}

/*
 * Uses the most trusted signal that has a baseline. A signal that most jobs give, but that has no
 * baseline yet, leaves the curve empty, so that jobs run alone until it has one.
 */
static void fit_curve(struct speed_curve *curve, const struct speed_model *model, bool mixed)
{
    struct selection chosen, durations;
    struct speed_fit fit;
    select_records(&durations, model, SIGNAL_DURATION, mixed);
    curve->signal = durations.count ? SIGNAL_DURATION : SIGNAL_NONE;
    const struct selection *used = &durations;
    for (int signal = 0; signal < SIGNAL_DURATION; signal++) {
        select_records(&chosen, model, signal, mixed);
        if (chosen.shared == 0 && durations.shared >= ATTEMPTS_TO_GIVE_UP)
            continue;
        bool has_baseline = chosen.solo_precision * BASELINE_ERROR * BASELINE_ERROR >= 1;
        if (has_baseline || (used && 2 * chosen.count > durations.count)) {
            curve->signal = signal;
            used = has_baseline ? &chosen : NULL;
        }
        if (has_baseline)
            break;
    }
    speed_fit_compute(&fit, used ? used->records : NULL, used ? used->count : 0);
    speed_curve_derive(curve, &fit);
    if (used && is_due_second_look(model, used, curve))
        curve->width = curve->limit = curve->best + 1;
}

const struct speeds *speed_model_fit(struct speed_model *model)
{
    if (model->fitted)
        return &model->speeds;
    double durations[SPEED_RECORDS_KEPT];
    size_t count = 0, signalled = 0;
    bool has_old = false, checked = false;
    for (const struct speed_record *record = model->records; record < model->records + model->count;
         record++) {
        has_old |= record->old;
        for (size_t i = 0; i < record->count; i++)
            checked |= !record->old && record->rates[i].level == 1;
        if (record->seconds_alone > 0)
            durations[count++] = record->seconds_alone;
        signalled += record->signalled;
    }
    model->speeds.signalled = 2 * signalled > count ? signalled : 0;
    model->speeds.unchecked = has_old && !checked;
    model->speeds.seconds_alone = quantile(durations, count, DURATION_QUANTILE);
    fit_curve(&model->speeds.own, model, false);
    fit_curve(&model->speeds.mixed, model, true);
    model->fitted = true;
    return &model->speeds;
}

/* A record is [signal, round, mixed, signalled, seconds alone, rates], and a rate is a list too. */
json_t *speed_model_save(const struct speed_model *model)
{
    json_t *json = json_array();
    for (size_t r = 0; r < model->count; r++) {
        const struct speed_record *record = &model->records[r];
        json_t *rates = json_array();
        for (const struct level_rate *rate = record->rates; rate < record->rates + record->count;
             rate++)
            json_array_append_new(rates,
                                  json_pack("[iff]", rate->level, rate->log_rate, rate->variance));
        json_array_append_new(json, json_pack("[iibbfo]", (int)record->signal, record->round,
                                              record->mixed, record->signalled,
                                              record->seconds_alone, rates));
    }
    return json;
}

static bool load_record(json_t *json, struct speed_record *record)
{
    int signal, mixed, signalled;
    json_t *rates;
    if (json_unpack(json, "[iibbFo]", &signal, &record->round, &mixed, &signalled,
                    &record->seconds_alone, &rates) < 0 ||
        record->round > INT_MAX / 2 || signal < 0 || signal > SIGNAL_DURATION ||
        json_array_size(rates) > LEVELS_PER_RECORD)
        return false;
    record->signal = signal;
    record->mixed = mixed;
    record->signalled = signalled;
    for (; record->count < json_array_size(rates); record->count++) {
        struct level_rate *rate = &record->rates[record->count];
        if (json_unpack(json_array_get(rates, record->count), "[iFF]", &rate->level,
                        &rate->log_rate, &rate->variance) < 0 ||
            rate->level < 1 || rate->level > MAX_LEVEL || fabs(rate->log_rate) > MOST_LOG_RATE ||
            rate->variance < LEAST_VARIANCE || rate->variance > MOST_VARIANCE)
            return false;
    }
    return true;
}

void speed_model_load(struct speed_model *model, const json_t *json)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        struct speed_record record = {.key = i};
        if (load_record(json_array_get(json, i), &record))
            keep(model, &record);
    }
}
