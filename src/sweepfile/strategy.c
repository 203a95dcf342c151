#include "sweepfile/strategy.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/axis.h"
#include "sweep/halving.h"
#include "sweep/trials.h"
#include "sweepfile/scalar.h"

#define DEFAULT_ETA 3

static int read_metric(struct strategy *strategy, const struct node *metric, struct error *err)
{
    /* The last two tune W&B's own search, and say nothing of what a trial runs. */
    static const char *const keys[] = {"name", "goal", "target", "impute", "impute_while_running",
                                       NULL};
    static const char *const goals[] = {"minimize", "maximize", NULL};
    if (node_check_keys(metric, "metric", keys, err) < 0)
        return -1;
    const struct node *name = node_get(metric, "name"), *goal = node_get(metric, "goal");
    if (!name)
        return node_refuse(metric, err, "metric needs a name, such as 'name: val_loss'");
    int maximize = goal ? node_choose(goal, "goal", goals, err) : 0;
    if (maximize < 0 || !node_text(name, "name", err))
        return -1;
    strategy->objective = xasprintf("%s:%s", name->text, maximize ? "max" : "min");
    return 0;
}

int strategy_read(struct strategy *strategy, const struct node *root, struct error *err)
{
    static const char *const methods[] = {"grid", "random", "bayes", NULL};
    const struct node *method = node_get(root, "method"), *metric = node_get(root, "metric");
    if (!method)
        return node_refuse(root, err,
                           "the file has no method; add 'method: grid', random or bayes");
    int index = node_choose(method, "method", methods, err);
    if (index < 0)
        return -1;
    strategy->method = index;
    return metric ? read_metric(strategy, metric, err) : 0;
}

static bool has_choice(const json_t *axes)
{
    struct axis axis;
    for (size_t i = 0; i < json_array_size(axes); i++)
        if (axis_read(&axis, json_array_get(axes, i), NULL) < 0 || axis_is_searched(&axis))
            return true;
    return false;
}

/* If the command line has fixed every parameter, a search becomes a run of that one setting. */
static int add_objective(const struct strategy *strategy, const struct node *root,
                         const json_t *axes, struct options *options, struct error *err)
{
    const struct node *method = node_get(root, "method");
    const struct node *target = node_get(node_get(root, "metric"), "target");
    const char *given = options_objective(options->list);
    bool bayes = strategy->method == METHOD_BAYES;
    if (!given && !strategy->objective && bayes)
        return node_refuse(method, err,
                           "bayes needs a metric; add 'metric: {name: val_loss, goal: minimize}'");
    if (!strategy->objective || (given && !streq(given, strategy->objective)))
        return 0;
    if (!given)
        options_offer(options, method, bayes && has_choice(axes) ? "optimize" : "rank-by",
                      strategy->objective);
    struct number number;
    if (target && node_number(target, "target", &number, err) < 0)
        return -1;
    if (target)
        options_offer(options, target, "target", spell_number(number.value, number.whole).text);
    return 0;
}

static int add_cap(const struct strategy *strategy, const struct node *root, const json_t *axes,
                   struct options *options, struct error *err)
{
    const struct node *cap = node_get(root, "run_cap");
    int64_t count;
    if (cap && node_count(cap, "run_cap", &count, err) < 0)
        return -1;
    if (cap)
        options_offer(options, cap, "max-trials", spell_number((double)count, true).text);
    if (strategy->method == METHOD_GRID || options_value(options->list, "max-trials") ||
        !has_choice(axes))
        return 0;
    int most =
        options_value(options->list, "optimize") ? DEFAULT_SEARCH_TRIALS : DEFAULT_RANDOM_TRIALS;
    options_offer(options, NULL, "max-trials", spell_number(most, true).text);
    char *notice = xasprintf("%s has no run_cap, so W&B would run it for ever; berth runs at most "
                             "%d trials, and --max-trials changes that",
                             root->document->name, most);
    json_array_append_new(root->document->notices, json_owned_text(notice));
    return 0;
}

static int read_optional(const struct node *mapping, const char *key, double least, double *value,
                         struct error *err)
{
    const struct node *node = node_get(mapping, key);
    struct number number = {*value};
    if (node && node_number(node, key, &number, err) < 0)
        return -1;
    if (node && number.value < least)
        return node_refuse(node, err, "%s must be at least %s", key,
                           spell_number(least, least == floor(least)).text);
    *value = number.value;
    return 0;
}

/* The rungs rise from min_iter. With `s`, they fall from max_iter instead, and stay above 0. */
static char *read_rungs(const struct node *section, struct error *err)
{
    double first = 0, last = 0, brackets = 0, eta = DEFAULT_ETA;
    if (read_optional(section, "min_iter", 1, &first, err) < 0 ||
        read_optional(section, "max_iter", 1, &last, err) < 0 ||
        read_optional(section, "s", 1, &brackets, err) < 0 ||
        read_optional(section, "eta", HALVING_LEAST_FACTOR, &eta, err) < 0)
        return NULL;
    if (last > 0 && brackets > 0) {
        first = last /= eta;
        for (int i = 1; i < fmin(brackets, HALVING_MAX_RUNGS) && first / eta >= 1; i++)
            first /= eta;
    } else if (first == 0) {
        node_refuse(section, err, "hyperband needs min_iter, or both max_iter and s");
        return NULL;
    }
    if (first < 1 || (last > 0 && last < first)) {
        node_refuse(section, err, "max_iter leaves no step at which to compare trials; raise it");
        return NULL;
    }
    return xasprintf("%s:%s%s%s", spell_number(first, first == floor(first)).text,
                     spell_number(eta, eta == floor(eta)).text, last > 0 ? ":" : "",
                     last > 0 ? spell_number(last, last == floor(last)).text : "");
}

/* Trials are compared by the sweep's metric, whatever has named that. */
static int add_early_stop(const struct node *section, struct options *options, struct error *err)
{
    static const char *const keys[] = {"type", "min_iter", "max_iter", "s", "eta", "strict", NULL};
    static const char *const types[] = {"hyperband", NULL};
    const struct node *type = node_get(section, "type");
    const char *objective = options_objective(options->list);
    if (node_check_keys(section, "early_terminate", keys, err) < 0 ||
        (type && node_choose(type, "type", types, err) < 0))
        return -1;
    if (objective)
        options_offer(options, section, "stop-early", objective);
    if (!options_value(options->list, "stop-early"))
        return node_refuse(section, err,
                           "early_terminate needs a metric; add 'metric: {name: val_loss}'");
    if (options_value(options->list, "rungs"))
        return 0;
    char *rungs = read_rungs(section, err);
    if (!rungs)
        return -1;
    options_offer(options, section, "rungs", rungs);
    free(rungs);
    return 0;
}

int strategy_add_options(const struct strategy *strategy, const struct node *root,
                         const json_t *axes, struct options *options, struct error *err)
{
    const struct node *early = node_get(root, "early_terminate");
    if (add_objective(strategy, root, axes, options, err) < 0 ||
        add_cap(strategy, root, axes, options, err) < 0)
        return -1;
    return early ? add_early_stop(early, options, err) : 0;
}
