#include "sweepfile/distribution.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/axis.h"
#include "sweep/description.h"
#include "sweep/literal.h"
#include "sweepfile/scalar.h"

/* Three probabilities of 0.33 are meant to add up. */
#define SUM_TOLERANCE 0.02

/* A quotient such as 0.3 / 0.1 is this close to the whole number that it stands for. */
#define NOISE 1e-9

enum { MOST_LISTED_STEPS = 1000 };

enum family { CONSTANT, CHOICE, INTEGERS, LINEAR, LOGARITHMIC, BELL, LOG_BELL, BETA };

static const struct distribution {
    const char *name;
    enum family family;
    bool stepped;
    int exponent; /* If not 0, the values are bounded by exp(exponent * bound). */
} distributions[] = {
    {"constant", CONSTANT},
    {"categorical", CHOICE},
    {"int_uniform", INTEGERS},
    {"uniform", LINEAR},
    {"categorical_w_probabilities", CHOICE},
    {"q_uniform", LINEAR, true},
    {"log_uniform_values", LOGARITHMIC},
    {"log_uniform", LOGARITHMIC, false, 1},
    {"q_log_uniform_values", LOGARITHMIC, true},
    {"q_log_uniform", LOGARITHMIC, true, 1},
    {"inv_log_uniform_values", LOGARITHMIC},
    {"inv_log_uniform", LOGARITHMIC, false, -1},
    {"normal", BELL},
    {"q_normal", BELL, true},
    {"log_normal", LOG_BELL},
    {"q_log_normal", LOG_BELL, true},
    {"beta", BETA},
    {"q_beta", BETA, true},
};

/* The keys of each family, besides `distribution` and `q`. */
static const char *const family_keys[][2] = {
    [CONSTANT] = {"value", "value"}, [CHOICE] = {"values", "probabilities"},
    [INTEGERS] = {"min", "max"},     [LINEAR] = {"min", "max"},
    [LOGARITHMIC] = {"min", "max"},  [BELL] = {"mu", "sigma"},
    [LOG_BELL] = {"mu", "sigma"},
};

struct parameter {
    const char *name;
    const struct node *key, *keys;
    const struct distribution *distribution;
    bool in_grid;
    struct number q;
    json_t *axis, *types;
};

/* Without `distribution`, the keys decide. The first four rows are in the order of the families. */
static int choose_distribution(struct parameter *p, struct error *err)
{
    const struct node *named = node_get(p->keys, "distribution");
    const struct node *min = node_get(p->keys, "min"), *max = node_get(p->keys, "max");
    const char *names[LENGTH(distributions) + 1] = {0};
    struct number low, high;
    int index;
    for (size_t i = 0; i < LENGTH(distributions); i++)
        names[i] = distributions[i].name;
    if (named)
        index = node_text(named, "distribution", err)
                    ? node_choose(named, "distribution", names, err)
                    : -1;
    else if (node_find(p->keys, "value") || node_find(p->keys, "values"))
        index = node_find(p->keys, "value") ? CONSTANT : CHOICE;
    else if (!min || !max)
        index = node_refuse(p->key, err,
                            "%s needs 'value', 'values', 'min' and 'max', or a 'distribution'",
                            p->name);
    else if (node_number(min, "min", &low, err) < 0 || node_number(max, "max", &high, err) < 0)
        index = -1;
    else
        index = low.whole && high.whole ? INTEGERS : LINEAR;
    if (index < 0)
        return -1;
    p->distribution = &distributions[index];
    if (p->distribution->family == BETA)
        return node_refuse(named ? named : p->key, err,
                           "berth cannot draw from a beta distribution; use uniform, or list "
                           "values with probabilities");
    return 0;
}

static bool is_remark(const char *key)
{
    return streq(key, "desc") || streq(key, "description");
}

static int check_keys_apply(const struct parameter *p, struct error *err)
{
    const char *const *own = family_keys[p->distribution->family];
    for (const struct entry *entry = p->keys->entries; entry != entries_end(p->keys); entry++) {
        const char *key = entry->key->text;
        if (!streq(key, "distribution") && !streq(key, own[0]) && !streq(key, own[1]) &&
            !(streq(key, "q") && p->distribution->stepped) && !is_remark(key))
            return node_refuse(entry->key, err,
                               "%s has the distribution %s, which takes no '%s'; remove that, or "
                               "name a distribution that does%s",
                               p->name, p->distribution->name, key,
                               streq(key, "q") ? ", such as q_uniform" : "");
    }
    return 0;
}

/* `seen` maps each text so far to its value. A grid runs a value that is listed twice only once. */
static int add_value(struct parameter *p, const struct node *node, json_t *seen, struct error *err)
{
    json_t *value = node_value(node, err);
    if (!value)
        return -1;
    char *text = literal_argument(value);
    json_t *earlier = json_object_get(seen, text), *guess = literal_guess(text);
    int result = 0;
    if (earlier && !json_equal(earlier, value))
        result = node_refuse(node, err,
                             "%s has %.80s both in quotes and without, and results could not tell "
                             "the two apart; keep one",
                             p->name, text);
    if (!earlier || !p->in_grid)
        json_array_append_new(get(p->axis, "values"), json_text(text));
    if (!json_equal(guess, value)) {
        if (!get(p->types, p->name))
            put(p->types, p->name, json_object());
        put(get(p->types, p->name), text, json_incref(value));
    }
    put(seen, text, value);
    json_decref(guess);
    free(text);
    return result;
}

static int add_values(struct parameter *p, const struct node *values, const struct node *weights,
                      json_t *seen, struct error *err)
{
    double sum = 0;
    for (size_t i = 0; i < values->count; i++) {
        struct number weight = {1};
        if (weights && node_number(weights->entries[i].value, "a probability", &weight, err) < 0)
            return -1;
        if (weights && weight.value < 0)
            return node_refuse(weights, err, "a probability is below 0; give one from 0 to 1");
        if (weight.value == 0)
            continue;
        if (add_value(p, values->entries[i].value, seen, err) < 0)
            return -1;
        if (weights)
            json_array_append_new(get(p->axis, "weights"), json_real(weight.value));
        sum += weight.value;
    }
    if (weights && fabs(sum - 1) > SUM_TOLERANCE)
        return node_refuse(weights, err, "the probabilities add up to %s; make that 1",
                           number_format(MIN(sum, DBL_MAX), 6).text);
    return 0;
}

static int read_listed(struct parameter *p, struct error *err)
{
    bool constant = p->distribution->family == CONSTANT;
    const struct entry *entry = node_find(p->keys, constant ? "value" : "values");
    const struct node *weights = node_get(p->keys, "probabilities");
    if (!entry)
        return node_refuse(p->key, err, "%s needs '%s'", p->name, constant ? "value" : "values");
    const struct node *values = entry->value;
    if (!constant && (values->kind != LIST || values->count == 0))
        return node_refuse(entry->key, err,
                           "values needs a list, such as [1, 2]; for one value, write 'value'");
    if (weights && (weights->kind != LIST || weights->count != values->count))
        return node_refuse(weights, err, "probabilities needs a list of %zu, one for each value",
                           values->count);
    if (weights && p->in_grid)
        return node_refuse(weights, err,
                           "a grid runs every value once; remove the probabilities, or write "
                           "'method: random'");
    json_t *seen = json_object();
    put(p->axis, "values", json_array());
    if (weights)
        put(p->axis, "weights", json_array());
    int result =
        constant ? add_value(p, values, seen, err) : add_values(p, values, weights, seen, err);
    json_decref(seen);
    return result;
}

/* A step of NULL is left out. */
static void put_formula(struct parameter *p, const char *word, double first, double second,
                        const struct number *step)
{
    bool whole = step && step->whole && first == floor(first) && second == floor(second);
    put_owned_text(p->axis, "formula",
                   xasprintf("%s:%s:%s%s%s", word, spell_number(first, whole).text,
                             spell_number(second, whole).text, step ? ":" : "",
                             step ? spell_number(step->value, step->whole).text : ""));
}

/* loguniform cannot reach 0, so this lists the multiples of q with the chance of each. */
static int list_steps(struct parameter *p, double low, double high, double last, struct error *err)
{
    double q = p->q.value;
    if (last >= MOST_LISTED_STEPS)
        return node_refuse(p->key, err,
                           "the lowest values of %s round to 0; raise its min to q, or lower q",
                           p->name);
    json_t *values = json_array(), *weights = json_array();
    for (int k = 0; k <= last; k++) {
        double chance = log(fmin(high, (k + 0.5) * q)) - log(fmax(low, (k - 0.5) * q));
        json_array_append_new(values, json_text(spell_number(k * q, p->q.whole).text));
        json_array_append_new(weights, json_number(chance));
    }
    put(p->axis, "values", values);
    put(p->axis, "weights", weights);
    return 0;
}

/* A draw is rounded to a multiple of q. A grid counts from min instead, and leaves out max. */
static int read_stepped(struct parameter *p, double low, double high, struct error *err)
{
    double q = p->q.value, first = floor(low / q + 0.5 + NOISE),
           last = ceil(high / q - 0.5 - NOISE);
    bool by_logarithm = p->distribution->family == LOGARITHMIC;
    if (p->in_grid)
        put_formula(p, "range", low, low + fmax(ceil((high - low) / q - NOISE) - 1, 0) * q, &p->q);
    else if (first >= last)
        put(p->axis, "values", json_pack("[s]", spell_number(first * q, p->q.whole).text));
    else if (by_logarithm && first == 0)
        return list_steps(p, low, high, last, err);
    else
        put_formula(p, by_logarithm ? "loguniform" : "uniform", first * q, last * q, &p->q);
    return 0;
}

/* These bounds are often written as the values themselves, which gives values near 1. */
static int raise_bounds(const struct parameter *p, double *low, double *high, struct error *err)
{
    const struct distribution *d = p->distribution;
    double a = exp(d->exponent * *low), b = exp(d->exponent * *high);
    if (!isnormal(a) || !isnormal(b))
        return node_refuse(p->key, err,
                           "%s takes natural logarithms, and those of %s are out of range; for "
                           "bounds that are values, write %s_values",
                           d->name, p->name, d->name);
    if (*low > 0 && (*high <= 1 || *high > 25))
        node_warn(p->key,
                  "%s takes natural logarithms, so %s runs from %s to %s; for bounds that are "
                  "values, write %s_values",
                  d->name, p->name, number_format(fmin(a, b), 6).text,
                  number_format(fmax(a, b), 6).text, d->name);
    *low = fmin(a, b);
    *high = fmax(a, b);
    return 0;
}

static int read_bounded(struct parameter *p, struct error *err)
{
    const struct node *min = node_get(p->keys, "min"), *max = node_get(p->keys, "max");
    enum family family = p->distribution->family;
    struct number low, high;
    if (!min || !max)
        return node_refuse(p->key, err, "%s needs both 'min' and 'max'", p->name);
    if (node_number(min, "min", &low, err) < 0 || node_number(max, "max", &high, err) < 0)
        return -1;
    if (low.value >= high.value)
        return node_refuse(min, err, "the min of %s must be below its max; %s", p->name,
                           low.value > high.value ? "swap them" : "for one value, write 'value'");
    if (p->distribution->exponent && raise_bounds(p, &low.value, &high.value, err) < 0)
        return -1;
    if (family == LOGARITHMIC && low.value <= 0)
        return node_refuse(min, err, "%s needs a min above 0, such as 1e-5", p->distribution->name);
    if (family == INTEGERS && (low.value != floor(low.value) || high.value != floor(high.value)))
        return node_refuse(min, err, "int_uniform needs whole bounds; for reals, write uniform");
    if (p->distribution->stepped)
        return read_stepped(p, low.value, high.value, err);
    if (family == INTEGERS)
        put_formula(p, p->in_grid ? "range" : "uniform", low.value, high.value, &p->q);
    else
        put_formula(p, family == LINEAR ? "uniform" : "loguniform", low.value, high.value, NULL);
    return 0;
}

static int read_bell(struct parameter *p, struct error *err)
{
    const struct node *mu = node_get(p->keys, "mu"), *sigma = node_get(p->keys, "sigma");
    struct number mean = {0}, deviation = {1};
    if ((mu && node_number(mu, "mu", &mean, err) < 0) ||
        (sigma && node_number(sigma, "sigma", &deviation, err) < 0))
        return -1;
    put_formula(p, p->distribution->family == BELL ? "normal" : "lognormal", mean.value,
                deviation.value, p->distribution->stepped ? &p->q : NULL);
    return 0;
}

static int read_parameter(struct parameter *p, struct error *err)
{
    static const char *const keys[] = {
        "values", "value", "min",  "max",           "distribution", "q",          "mu", "sigma",
        "a",      "b",     "desc", "probabilities", "description",  "parameters", NULL};
    if (p->keys->kind != MAPPING)
        return node_refuse(p->key, err, "%s needs a key below it; write '%s: {%s: ...}'", p->name,
                           p->key->text, p->keys->kind == LIST ? "values" : "value");
    if (node_check_keys(p->keys, p->name, keys, err) < 0 || choose_distribution(p, err) < 0 ||
        check_keys_apply(p, err) < 0)
        return -1;
    const struct node *q = node_get(p->keys, "q");
    if (q && node_number(q, "q", &p->q, err) < 0)
        return -1;
    if (q && p->q.value <= 0)
        return node_refuse(q, err, "q is a step; give one above 0");

    enum family family = p->distribution->family;
    if (family == CONSTANT || family == CHOICE)
        return read_listed(p, err);
    if (p->in_grid && family != INTEGERS && !(family == LINEAR && p->distribution->stepped))
        return node_refuse(p->key, err,
                           "a grid cannot list the values of %s, whose distribution is %s; give "
                           "it 'values', or write 'method: random'",
                           p->name, p->distribution->name);
    return family == BELL || family == LOG_BELL ? read_bell(p, err) : read_bounded(p, err);
}

json_t *distribution_read(const struct entry *parameter, const char *name, bool in_grid,
                          json_t *types, struct error *err)
{
    struct parameter p = {
        .name = name,
        .key = parameter->key,
        .keys = parameter->value,
        .in_grid = in_grid,
        .q = {1, .whole = true},
        .axis = json_pack("{s[o]}", "names", json_text(name)),
        .types = types,
    };
    struct error why;
    if (read_parameter(&p, err) == 0) {
        if (axis_read(&(struct axis){0}, p.axis, &why) == 0)
            return p.axis;
        node_refuse(p.key, err, "%s", why.text);
    }
    json_decref(p.axis);
    return NULL;
}
