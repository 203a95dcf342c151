/* The field numbers are those of event.proto, summary.proto and tensor.proto in TensorBoard. */
#include "logfiles/event.h"

#include "base/text.h"
#include "logfiles/dtype.h"
#include "logfiles/fields.h"

enum { EVENT_STEP = 2, EVENT_SUMMARY = 5 };
enum { SUMMARY_VALUE = 1 };
enum { VALUE_TAG = 1, VALUE_SIMPLE = 2, VALUE_TENSOR = 8, VALUE_METADATA = 9 };
enum { METADATA_PLUGIN = 1, PLUGIN_NAME = 1 };
enum { TENSOR_DTYPE = 1, TENSOR_SHAPE = 2, TENSOR_CONTENT = 4 };
enum { SHAPE_DIMENSION = 2, DIMENSION_SIZE = 1 };

enum { MAX_TAG_SIZE = 1024 };

static bool has_one_element(struct decoder *decoder, struct span tensor)
{
    struct span shape = find_span(decoder, tensor, TENSOR_SHAPE);
    for (struct field dimension; next_field(decoder, &shape, SHAPE_DIMENSION, &dimension);)
        if (find_integer(decoder, dimension.span, DIMENSION_SIZE) != 1)
            return false;
    return true;
}

/* An element is either raw bytes, or an item in the list for its type, which may be packed. */
static bool read_element(struct decoder *decoder, struct span tensor, const struct dtype *dtype,
                         uint64_t *bits)
{
    struct span content = find_span(decoder, tensor, TENSOR_CONTENT);
    if (content.end - content.start == dtype->size) {
        const uint8_t *bytes = window_at(decoder->window, content.start, dtype->size);
        *bits = bytes ? little_endian(bytes, dtype->size) : 0;
        return bytes != NULL;
    }
    struct field list;
    if (!find_field(decoder, tensor, dtype->list_field, &list))
        return false;
    *bits = list.bits;
    if (list.type != PB_WT_STRING)
        return true;
    pb_wire_type_t type = PB_WT_VARINT;
    if (dtype->precision && dtype->size >= 4)
        type = dtype->size == 4 ? PB_WT_32BIT : PB_WT_64BIT;
    return read_packed(decoder, list.span, type, bits);
}

/* Some writers name the plugin only in a tag's first value. */
static bool may_be_scalar(struct decoder *decoder, struct span value)
{
    struct span metadata = find_span(decoder, value, VALUE_METADATA);
    struct span plugin = find_span(decoder, metadata, METADATA_PLUGIN);
    char name[sizeof "scalars"];
    return read_text(decoder, find_span(decoder, plugin, PLUGIN_NAME), name, sizeof name) &&
           (!*name || streq(name, "scalars"));
}

/* Returns the type of `bits`, or NULL if the value is not a scalar. */
static const struct dtype *read_scalar(struct decoder *decoder, struct span value, uint64_t *bits)
{
    struct field simple;
    if (find_field(decoder, value, VALUE_SIMPLE, &simple) && simple.type == PB_WT_32BIT) {
        *bits = simple.bits;
        return dtype_find(DTYPE_FLOAT);
    }
    struct span tensor = find_span(decoder, value, VALUE_TENSOR);
    const struct dtype *dtype = dtype_find(find_integer(decoder, tensor, TENSOR_DTYPE));
    bool found = dtype && may_be_scalar(decoder, value) && has_one_element(decoder, tensor) &&
                 read_element(decoder, tensor, dtype, bits);
    return found ? dtype : NULL;
}

static const char *trim(char *text)
{
    size_t length = strlen(text);
    while (length && text[length - 1] == ' ')
        text[--length] = '\0';
    return text + strspn(text, " ");
}

static void report(const struct sink *sink, const char *name, double step, double value)
{
    /* Lightning logs this so that TensorBoard shows a run's hyperparameters. */
    bool placeholder = streq(name, "hp_metric") && value == -1;
    if (*name && !placeholder && !skip_prefix(name, "_hparams_/"))
        sink_report(sink, LOG_TENSORBOARD, name, step, value);
}

size_t event_scalars(struct window *window, struct span event, const struct sink *sink)
{
    struct decoder decoder = {window};
    double step = find_integer(&decoder, event, EVENT_STEP);
    struct span summary = find_span(&decoder, event, EVENT_SUMMARY);
    size_t count = 0;
    for (struct field value; next_field(&decoder, &summary, SUMMARY_VALUE, &value);) {
        char tag[MAX_TAG_SIZE];
        uint64_t bits;
        const struct dtype *dtype = read_scalar(&decoder, value.span, &bits);
        if (!dtype ||
            !read_text(&decoder, find_span(&decoder, value.span, VALUE_TAG), tag, sizeof tag))
            continue;
        count++;
        if (sink)
            report(sink, trim(tag), step, dtype_value(dtype, bits));
    }
    return count;
}
