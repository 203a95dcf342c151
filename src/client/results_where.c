#include "client/results_where.h"

#include "base/alloc.h"
#include "base/text.h"
#include "client/describe.h"
#include "model/state.h"
#include "sweep/number.h"

void conditions_init(struct conditions *conditions, const json_t *where)
{
    json_t *wanted = json_object();
    *conditions = (struct conditions){wanted, json_object()};
    for (size_t i = 0; i < json_array_size(where); i++) {
        const char *condition = text_of(json_array_get(where, i)), *equals = strchr(condition, '=');
        if (!equals)
            continue;
        char *name = xstrndup(condition, equals - condition), *key = value_key(equals + 1);
        if (!get(wanted, name))
            put(wanted, name, json_object());
        put_bool(get(wanted, name), key, true);
        free(key);
        free(name);
    }
}

void conditions_free(struct conditions *conditions)
{
    json_decref(conditions->wanted);
    json_decref(conditions->params);
}

void conditions_learn(struct conditions *conditions, const json_t *params)
{
    const char *name;
    json_t *unused;
    json_object_foreach (conditions->wanted, name, unused)
        if (json_object_get(params, name) && !get(conditions->params, name)) {
            put_bool(conditions->params, name, true);
            conditions->misjudged |= conditions->judged;
        }
}

/* Returns the key of the value that a job has under a name. It is empty if the job has none. */
static char *key_in_job(const struct ranking *ranking, const json_t *job, const json_t *params,
                        const char *name)
{
    if (get(params, name))
        return value_key(get_text(get(job, "params"), name));
    if (streq(name, "state"))
        return xstrdup(get_text(job, "state"));
    const json_t *value = ranking_value(ranking, job, name);
    if (!value && streq(name, "host") && get(job, "started"))
        return value_key(get_text(job, "host"));
    return json_is_number(value) ? number_key(json_number_value(value))
                                 : xstrdup(value ? "nan" : "");
}

bool conditions_judge(struct conditions *conditions, const struct ranking *ranking,
                      const json_t *job)
{
    const char *name;
    json_t *keys;
    conditions_learn(conditions, get(job, "params"));
    conditions->judged = true;
    json_object_foreach (conditions->wanted, name, keys) {
        char *key = key_in_job(ranking, job, conditions->params, name);
        bool matches = get(keys, key);
        free(key);
        if (!matches)
            return false;
    }
    return true;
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

int conditions_check(const json_t *where, const json_t *params, const json_t *metrics,
                     struct error *err)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < json_array_size(where); i++) {
        const char *condition = text_of(json_array_get(where, i)), *equals = strchr(condition, '=');
        if (!equals)
            return refuse(err, "--where needs NAME=VALUE, such as lr=0.01, not '%.80s'", condition);
        char *name = xstrndup(condition, equals - condition);
        result = check_condition(name, equals + 1, params, metrics, err);
        free(name);
    }
    return result;
}
