#include "cli/columns.h"

#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/output.h"

/*
 * When columns want the same name, the one with the lowest `claim` gets it, and the others take a
 * prefix. Scripts rely on the names of those with a claim below LATE, so no new kind may have one.
 */
enum claim { FIRST, VARYING_PARAM, METRIC, LATE, CONSTANT_PARAM, NO_CLAIM };

static const struct {
    const char *name, *title;
    enum claim claim;
} kinds[] = {
    [COLUMN_ID] = {"id", "ID", FIRST},
    [COLUMN_PARAM] = {.claim = VARYING_PARAM},
    [COLUMN_METRIC] = {.claim = METRIC},
    [COLUMN_STD] = {.claim = NO_CLAIM},
    [COLUMN_COUNT] = {"count", "COUNT", FIRST},
    [COLUMN_STATE] = {"state", "STATE", FIRST},
    [COLUMN_REASON] = {"reason", "REASON", FIRST},
    [COLUMN_GPUS] = {"gpus", "GPU", LATE},
    [COLUMN_HOST] = {"host", "HOST", LATE},
    [COLUMN_PEAK] = {"gpu_mem_peak", "PEAK", FIRST},
    [COLUMN_TIME] = {"seconds", "TIME", FIRST},
    [COLUMN_BATCH] = {"batch_id", "BATCH", LATE},
    [COLUMN_NUMBER] = {"trial_number", "TRIAL", LATE},
    [COLUMN_FLAW] = {"flaw", "FLAW", LATE},
    [COLUMN_IDS] = {"ids", "IDS", FIRST},
};

static void add(struct columns *columns, enum column_kind kind, const char *source)
{
    APPEND(columns->items, columns->count) = (struct column){kind, source};
}

/* Groups lack the parameters that they average over. */
static void add_params(struct columns *columns, const struct results *results, bool varying)
{
    const char *name;
    json_t *unused;
    json_object_foreach (results->params.names, name, unused)
        if (variety_varies(&results->params, name) == varying &&
            (!results->groups || get(results->group_params.names, name)))
            add(columns, COLUMN_PARAM, name);
}

static enum claim claim_of(const struct column *column, const struct results *results)
{
    bool constant =
        column->kind == COLUMN_PARAM && !variety_varies(&results->params, column->source);
    return constant ? CONSTANT_PARAM : kinds[column->kind].claim;
}

/* Gives the column the name if no other has it, and otherwise frees the name. */
static bool take_name(struct column *column, char *name, json_t *taken)
{
    char *key = csv_cell(name);
    column->name = get(taken, key) ? NULL : name;
    put_bool(taken, key, true);
    free(key);
    if (!column->name)
        free(name);
    return column->name;
}

/* A deviation is named after its metric's column, which is the one before it. */
static char *name_with(const char *prefix, const struct column *column)
{
    if (column->kind == COLUMN_STD)
        return xasprintf("%s%s_std", prefix, column[-1].name);
    return xasprintf("%s%s", prefix, column->source ? column->source : kinds[column->kind].name);
}

static void name_columns(struct columns *columns, const struct results *results)
{
    json_t *taken = json_object();
    for (enum claim claim = FIRST; claim < NO_CLAIM; claim++)
        for (size_t i = 0; i < columns->count; i++)
            if (claim_of(&columns->items[i], results) == claim)
                take_name(&columns->items[i], name_with("", &columns->items[i]), taken);
    for (size_t i = 0; i < columns->count; i++) {
        struct column *column = &columns->items[i];
        struct buffer prefix = {0};
        while (!column->name && !take_name(column, name_with(buffer_text(&prefix), column), taken))
            buffer_add_text(&prefix, column->kind == COLUMN_PARAM ? "param."
                                     : column->source             ? "metric."
                                                                  : "berth.");
        buffer_free(&prefix);
    }
    json_decref(taken);
}

struct columns columns_all(const struct results *results)
{
    static const enum column_kind of_jobs[] = {COLUMN_STATE, COLUMN_REASON, COLUMN_PEAK,
                                               COLUMN_TIME,  COLUMN_BATCH,  COLUMN_NUMBER,
                                               COLUMN_GPUS};
    static const enum column_kind of_groups[] = {COLUMN_COUNT, COLUMN_STATE, COLUMN_IDS};
    struct columns all = {0};
    const char *name;
    json_t *unused;
    if (!results->groups)
        add(&all, COLUMN_ID, NULL);
    add_params(&all, results, true);
    json_object_foreach (results->metrics, name, unused) {
        add(&all, COLUMN_METRIC, name);
        if (results->groups)
            add(&all, COLUMN_STD, name);
    }
    for (size_t i = 0; i < (results->groups ? LENGTH(of_groups) : LENGTH(of_jobs)); i++)
        add(&all, (results->groups ? of_groups : of_jobs)[i], NULL);
    if (!results->groups && results->uses_dask)
        add(&all, COLUMN_HOST, NULL);
    if (results->groups || results->ranking.metric)
        add(&all, COLUMN_FLAW, NULL);
    add_params(&all, results, false);
    name_columns(&all, results);
    return all;
}

static void add_copy(struct columns *columns, const struct column *column)
{
    APPEND(columns->items, columns->count) =
        (struct column){column->kind, column->source, xstrdup(column->name)};
}

static bool has_kind(const struct columns *columns, enum column_kind kind)
{
    for (size_t i = 0; i < columns->count; i++)
        if (columns->items[i].kind == kind)
            return true;
    return false;
}

static void add_kind(struct columns *columns, const struct columns *all, enum column_kind kind)
{
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].kind == kind && !has_kind(columns, kind))
            add_copy(columns, &all->items[i]);
}

void columns_include(struct columns *columns, const struct results *results, enum column_kind kind)
{
    struct columns all = columns_all(results);
    add_kind(columns, &all, kind);
    columns_free(&all);
}

static bool is_usual(const struct column *column, const struct results *results)
{
    const char *ranked = results->ranking.metric;
    switch (column->kind) {
    case COLUMN_PARAM:
        return variety_varies(&results->params, column->source) &&
               variety_varies(results_row_params(results), column->source);
    case COLUMN_STD:
        return ranked ? streq(column->source, ranked)
                      : !results_is_counter(results, column->source);
    default:
        return column->kind == COLUMN_ID || column->kind == COLUMN_METRIC;
    }
}

static bool is_alias(const struct column *column, const struct results *results)
{
    return (column->kind == COLUMN_METRIC || column->kind == COLUMN_STD) &&
           results_is_alias(results, column->source);
}

struct columns columns_usual(const struct results *results)
{
    static const enum column_kind last[] = {COLUMN_COUNT, COLUMN_STATE, COLUMN_GPUS,
                                            COLUMN_PEAK,  COLUMN_TIME,  COLUMN_IDS};
    struct columns all = columns_all(results), usual = {0};
    for (size_t i = 0; i < all.count; i++)
        if (is_usual(&all.items[i], results) && !is_alias(&all.items[i], results))
            add_copy(&usual, &all.items[i]);
    for (size_t i = 0; i < LENGTH(last); i++)
        add_kind(&usual, &all, last[i]);
    columns_free(&all);
    return usual;
}

/* Returns the column whose name or title begins the list, and sets `length` to that of the match.
 */
static const struct column *match(const struct columns *all, const char *list, size_t *length)
{
    const struct column *best = NULL;
    for (size_t i = 0; i < all->count; i++) {
        const char *rest = skip_prefix(list, all->items[i].name);
        if (rest && (!*rest || *rest == ',') && (!best || (size_t)(rest - list) > *length)) {
            best = &all->items[i];
            *length = rest - list;
        }
    }
    if (!best)
        *length = strcspn(list, ",");
    for (size_t i = 0; !best && i < all->count; i++) {
        const char *title = kinds[all->items[i].kind].title;
        if (title && strlen(title) == *length && strncasecmp(title, list, *length) == 0)
            best = &all->items[i];
    }
    return best;
}

static int refuse_column(const struct columns *all, const char *name, int length, struct error *err)
{
    json_t *names = json_object();
    for (size_t i = 0; i < all->count; i++)
        put_bool(names, all->items[i].name, true);
    char *known = describe_names(names);
    refuse(err, "--columns: there is no column '%.*s'; the columns are: %s", MIN(length, 80), name,
           known);
    free(known);
    json_decref(names);
    return -1;
}

/* The keys of `named` are the names of the columns that were asked for, in order. */
static int read_list(json_t *named, const struct columns *all, const char *list, struct error *err)
{
    for (size_t length = 0;; list += length + 1) {
        const struct column *column = match(all, list, &length);
        if (!column && *list == ' ') {
            length = 0;
            continue;
        }
        if (!column)
            return refuse_column(all, list, length, err);
        put_int(named, column->name, column - all->items);
        if (!list[length])
            return 0;
    }
}

int columns_choose(struct columns *chosen, const struct results *results, const json_t *lists,
                   struct error *err)
{
    struct columns all = columns_all(results);
    json_t *named = json_object(), *index;
    const char *name;
    int result = 0;
    for (size_t i = 0; result == 0 && i < json_array_size(lists); i++)
        result = read_list(named, &all, text_of(json_array_get(lists, i)), err);
    if (!get(named, kinds[COLUMN_ID].name))
        add_kind(chosen, &all, COLUMN_ID);
    json_object_foreach (named, name, index)
        add_copy(chosen, &all.items[json_integer_value(index)]);
    json_decref(named);
    columns_free(&all);
    return result;
}

void columns_free(struct columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        free(columns->items[i].name);
    free(columns->items);
}

const char *column_title(const struct column *column)
{
    return column->source ? column->name : kinds[column->kind].title;
}
