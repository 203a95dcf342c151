/* The text of each kind of cell. cli/columns.h has the contract. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/columns.h"
#include "client/describe.h"

static char *number_cell(const json_t *value, bool exact)
{
    if (exact && json_is_number(value))
        return json_to_text(value);
    return xstrdup(value ? describe_number(value).text : exact ? "" : "-");
}

/* A count such as an epoch is written as 2, and any other whole number as 2.0. */
static char *metric_cell(const struct results *results, const json_t *row, const char *metric,
                         bool exact)
{
    char *cell = number_cell(ranking_value(&results->ranking, row, metric), exact);
    char *point = strchr(cell, '.');
    if (point && streq(point, ".0") && results_is_counter(results, metric))
        *point = '\0';
    return cell;
}

static char *time_cell(const json_t *job, bool exact)
{
    if (!exact)
        return xstrdup(describe_time(job).text);
    return get(job, "ended") ? xasprintf("%.3f", get_real(job, "ended") - get_real(job, "started"))
                             : xstrdup("");
}

static char *ids_cell(const json_t *group)
{
    struct buffer out = {0};
    const json_t *ids = get(group, "ids");
    for (size_t i = 0; i < json_array_size(ids); i++)
        buffer_printf(&out, "%s%s", i ? " " : "", text_of(json_array_get(ids, i)));
    return buffer_take(&out);
}

char *column_cell(const struct column *column, const struct results *results, const json_t *row,
                  bool exact)
{
    switch (column->kind) {
    case COLUMN_ID:
        return xstrdup(get_text(row, "id"));
    case COLUMN_PARAM:
        return xstrdup(get_text(get(row, "params"), column->source));
    case COLUMN_METRIC:
        return metric_cell(results, row, column->source, exact);
    case COLUMN_STD:
        return number_cell(get(get(row, "std"), column->source), exact);
    case COLUMN_COUNT:
        return json_to_text(get(row, "count"));
    case COLUMN_STATE:
        return results->groups ? describe_group(&results->ranking, row, results->by_id)
                               : xstrdup(exact ? get_text(row, "state") : describe_state(row).text);
    case COLUMN_REASON:
        return xstrdup(get_text(row, "reason"));
    case COLUMN_GPUS:
        return exact ? describe_gpu_indices(row) : describe_gpus(row);
    case COLUMN_HOST:
        return xstrdup(get(row, "started") ? get_text(row, "host") : exact ? "" : "-");
    case COLUMN_PEAK:
        return exact ? json_to_text(get(row, "gpu_mem_peak"))
                     : xstrdup(describe_size(get(row, "gpu_mem_peak"), "-").text);
    case COLUMN_TIME:
        return time_cell(row, exact);
    case COLUMN_BATCH:
        return xasprintf("%" PRId64, view_id(row).batch);
    case COLUMN_NUMBER:
        return xasprintf("%" PRId64, view_id(row).number);
    case COLUMN_FLAW:
        return xstrdup(get_text(row, "flaw"));
    case COLUMN_IDS:
        break;
    }
    return ids_cell(row);
}
