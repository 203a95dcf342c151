#include "client/variety.h"

static bool differs_from_first(const struct variety *variety, const json_t *params,
                               const char *name)
{
    const json_t *value = get(params, name), *first = get(variety->first, name);
    return value != first && !json_equal(value, first);
}

void variety_add(struct variety *variety, const json_t *row)
{
    json_t *params = get(row, "params"), *value;
    const char *name;
    if (variety->rows++ == 0) {
        variety->names = json_object();
        variety->first = json_incref(params);
    }
    json_object_foreach (params, name, value)
        if (!get(variety->names, name))
            put_bool(variety->names, name, false);
    json_object_foreach (variety->names, name, value)
        if (json_is_false(value) && differs_from_first(variety, params, name))
            put_bool(variety->names, name, true);
}

void variety_free(struct variety *variety)
{
    json_decref(variety->names);
    json_decref(variety->first);
}

bool variety_varies(const struct variety *variety, const char *name)
{
    return variety->rows == 1 ? get(variety->first, name) != NULL : get_bool(variety->names, name);
}

bool variety_is_news(const struct variety *variety, const json_t *row)
{
    json_t *params = get(row, "params"), *value;
    const char *name;
    json_object_foreach (params, name, value)
        if (!get(variety->names, name))
            return true;
    json_object_foreach (variety->names, name, value)
        if (json_is_false(value) && differs_from_first(variety, params, name))
            return true;
    return false;
}
