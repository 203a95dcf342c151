#include "client/results_query.h"

#include "base/alloc.h"
#include "base/text.h"
#include "client/describe.h"
#include "model/state.h"
#include "sweep/number.h"

int results_query_read(struct results_query *query, char *const *ids, const json_t *flags,
                       struct error *err)
{
    bool maximize = get(flags, "max");
    const char *metric = json_string_value(get(flags, maximize ? "max" : "min"));
    *query = (struct results_query){
        ids, {metric, maximize, get(flags, "last")}, get(flags, "mean-over"), get(flags, "where")};
    if (!ids || !*ids)
        return refuse(err, "give the id of at least one job or sweep");
    if (maximize && get(flags, "min"))
        return refuse(err, "--min and --max each rank the trials; give only one");
    if (query->ranking.last && !metric)
        return refuse(err, "--last needs a metric to rank by: add --min METRIC or --max METRIC");
    return 0;
}

static int add_flag(json_t *flags, const char *option, struct error *err)
{
    const char *value = strchr(option, '=');
    char *name = xstrndup(option, strcspn(option, "="));
    int result = 0;
    if (streq(option, "last")) {
        put_bool(flags, name, true);
    } else if (value && (streq(name, "min") || streq(name, "max"))) {
        put_text(flags, name, value + 1);
    } else if (value && (streq(name, "mean-over") || streq(name, "where"))) {
        if (!get(flags, name))
            put(flags, name, json_array());
        json_array_append_new(get(flags, name), json_text(value + 1));
    } else {
        result = refuse(err,
                        "unknown option '%.80s'; the options are min=METRIC, max=METRIC, last, "
                        "mean-over=PARAM and where=NAME=VALUE",
                        option);
    }
    free(name);
    return result;
}

json_t *results_flags_of(const char *const *options, struct error *err)
{
    json_t *flags = json_object();
    for (; options && *options; options++)
        if (add_flag(flags, *options, err) < 0) {
            json_decref(flags);
            return NULL;
        }
    return flags;
}

/* Returns the key of the value that a job has under a name. It is empty if the job has none. */
static char *key_in_job(const struct results_query *query, const json_t *job, const json_t *params,
                        const char *name)
{
    if (get(params, name))
        return value_key(get_text(get(job, "params"), name));
    if (streq(name, "state"))
        return xstrdup(get_text(job, "state"));
    const json_t *value = ranking_value(&query->ranking, job, name);
    if (!value && streq(name, "host") && get(job, "started"))
        return value_key(get_text(job, "host"));
    return json_is_number(value) ? number_key(json_number_value(value))
                                 : xstrdup(value ? "nan" : "");
}

static int check_condition(const char *name, const char *value, const json_t *params,
                           const json_t *metrics, struct error *err)
{
    if (get(params, name))
        return 0;
    if (streq(name, "state"))
        return streq(job_state_name(job_state_named(value)), value)
                   ? 0
                   : refuse(err, "--where: there is no state '%.80s'; try state=done", value);
    if (json_object_get(metrics, name) || streq(name, "host"))
        return 0;
    char *names = describe_names(params);
    refuse(err, "--where: no parameter or metric is named '%.80s'; the parameters are: %s", name,
           names);
    free(names);
    return -1;
}

/* `wanted` maps each name to an object whose keys are those of the values that it may have. */
static int add_condition(json_t *wanted, const char *condition, const json_t *params,
                         const json_t *metrics, struct error *err)
{
    const char *equals = strchr(condition, '=');
    if (!equals)
        return refuse(err, "--where needs NAME=VALUE, such as lr=0.01, not '%.80s'", condition);
    char *name = xstrndup(condition, equals - condition), *key = value_key(equals + 1);
    if (!get(wanted, name))
        put(wanted, name, json_object());
    put_bool(get(wanted, name), key, true);
    int result = check_condition(name, equals + 1, params, metrics, err);
    free(key);
    free(name);
    return result;
}

static bool is_wanted(const struct results_query *query, const json_t *job, const json_t *params,
                      json_t *wanted)
{
    const char *name;
    json_t *keys;
    json_object_foreach (wanted, name, keys) {
        char *key = key_in_job(query, job, params, name);
        bool matches = get(keys, key);
        free(key);
        if (!matches)
            return false;
    }
    return true;
}

int results_filter(const struct results_query *query, json_t *jobs, const json_t *params,
                   const json_t *metrics, struct error *err)
{
    json_t *wanted = json_object(), *all = json_copy(jobs), *job;
    size_t i;
    int result = 0;
    for (i = 0; result == 0 && i < json_array_size(query->where); i++)
        result =
            add_condition(wanted, text_of(json_array_get(query->where, i)), params, metrics, err);
    json_array_clear(jobs);
    json_array_foreach (all, i, job)
        if (is_wanted(query, job, params, wanted))
            json_array_append(jobs, job);
    json_decref(all);
    json_decref(wanted);
    return result;
}
