#include "sweep/axis.h"

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/description.h"

/* Returns 0 if any weight is not a positive number. */
static double total_weight(const json_t *weights)
{
    double total = 0;
    for (size_t i = 0; i < json_array_size(weights); i++) {
        double weight = json_number_value(json_array_get(weights, i));
        if (weight <= 0)
            return 0;
        total += weight;
    }
    return total;
}

int axis_read(struct axis *axis, const json_t *json, struct error *err)
{
    *axis = (struct axis){get(json, "names"), get(json, "values"), get(json, "weights")};
    size_t width = json_array_size(axis->names);
    if (width == 0 || !holds_texts(axis->names, false))
        return refuse_damaged(err, "names");
    if (axis->values) {
        if (!holds_texts(axis->values, true) || json_array_size(axis->values) % width != 0)
            return refuse_damaged(err, "values");
        axis->count = json_array_size(axis->values) / width;
        if (axis->weights && ((int64_t)json_array_size(axis->weights) != axis->count ||
                              total_weight(axis->weights) == 0))
            return refuse_damaged(err, "weights");
        return 0;
    }
    if (width != 1 || axis->weights)
        return refuse_damaged(err, "formula");
    if (formula_parse(&axis->formula, axis_name(axis, 0), get_text(json, "formula"), err) < 0)
        return -1;
    axis->count = axis->formula.count;
    return 0;
}

bool axis_is_random(const struct axis *axis)
{
    return axis->values ? axis->weights != NULL : formula_is_random(&axis->formula);
}

void axis_put(const struct axis *axis, int64_t position, json_t *values)
{
    size_t width = json_array_size(axis->names);
    for (size_t column = 0; axis->values && column < width; column++)
        put(values, axis_name(axis, column),
            json_incref(json_array_get(axis->values, position * width + column)));
    if (axis->values)
        return;
    struct label value = formula_value(&axis->formula, position);
    put(values, axis_name(axis, 0),
        axis->formula.kind == SWITCH ? json_boolean(streq(value.text, "on"))
                                     : json_text(value.text));
}

void axis_draw(const struct axis *axis, double fraction, json_t *values)
{
    if (!axis->values && axis_is_random(axis)) {
        put_text(values, axis_name(axis, 0), formula_draw(&axis->formula, fraction).text);
        return;
    }
    int64_t position = axis->weights ? 0 : (int64_t)(fraction * axis->count);
    double left = fraction * total_weight(axis->weights);
    while (position < (int64_t)json_array_size(axis->weights) &&
           (left -= json_number_value(json_array_get(axis->weights, position))) >= 0)
        position++;
    axis_put(axis, MIN(position, axis->count - 1), values);
}
