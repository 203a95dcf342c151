#include "client/results_query.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

int results_query_read(struct results_query *query, char *const *ids, const json_t *flags,
                       struct error *err)
{
    bool maximize = get(flags, "max");
    const char *metric = json_string_value(get(flags, maximize ? "max" : "min"));
    *query = (struct results_query){
        ids, {metric, maximize, get(flags, "last")}, get(flags, "mean-over"), get(flags, "where")};
    int64_t top = 0;
    if (get(flags, "top") &&
        parse_integer("--top", get_text(flags, "top"), 1, INT32_MAX, &top, err) < 0)
        return -1;
    query->top = top;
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
    } else if (value && (streq(name, "min") || streq(name, "max") || streq(name, "top"))) {
        put_text(flags, name, value + 1);
    } else if (value && (streq(name, "mean-over") || streq(name, "where"))) {
        if (!get(flags, name))
            put(flags, name, json_array());
        json_array_append_new(get(flags, name), json_text(value + 1));
    } else {
        result = refuse(err,
                        "unknown option '%.80s'; the options are min=METRIC, max=METRIC, last, "
                        "mean-over=PARAM, where=NAME=VALUE and top=N",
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
