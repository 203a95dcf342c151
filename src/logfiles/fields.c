#include "logfiles/fields.h"

#include "base/alloc.h"
#include "base/text.h"

enum {
    FIELD_HEAD_SIZE = 15,      /* The longest key and the longest number. */
    MAX_FIELD_READS = 1 << 18, /* Enough for several thousand scalars. */
};

bool decoder_is_spent(const struct decoder *decoder)
{
    return decoder->field_reads > MAX_FIELD_READS;
}

static bool open_stream(struct decoder *decoder, struct span span, pb_istream_t *stream)
{
    size_t length = MIN(span.end - span.start, FIELD_HEAD_SIZE);
    const uint8_t *bytes = length ? window_at(decoder->window, span.start, length) : NULL;
    *stream = pb_istream_from_buffer(bytes, length);
    return bytes && decoder->field_reads++ < MAX_FIELD_READS;
}

/* A string's length counts as its number. */
static bool decode_number(pb_istream_t *stream, pb_wire_type_t type, uint64_t *bits)
{
    if (type == PB_WT_VARINT || type == PB_WT_STRING)
        return pb_decode_varint(stream, bits);
    if (type == PB_WT_64BIT)
        return pb_decode_fixed64(stream, bits);
    uint32_t narrow;
    if (type != PB_WT_32BIT || !pb_decode_fixed32(stream, &narrow))
        return false;
    *bits = narrow;
    return true;
}

bool any_field(struct decoder *decoder, struct span *message, struct field *field)
{
    pb_istream_t stream;
    if (!open_stream(decoder, *message, &stream))
        return false;
    size_t available = stream.bytes_left;
    bool at_end;
    if (!pb_decode_tag(&stream, &field->type, &field->number, &at_end) ||
        !decode_number(&stream, field->type, &field->bits))
        return false;
    off_t start = message->start + (available - stream.bytes_left);
    uint64_t length = field->type == PB_WT_STRING ? field->bits : 0;
    if (length > (uint64_t)(message->end - start))
        return false;
    message->start = start + length;
    field->span = (struct span){start, message->start};
    return true;
}

bool next_field(struct decoder *decoder, struct span *message, uint32_t number, struct field *field)
{
    while (any_field(decoder, message, field))
        if (field->number == number)
            return true;
    return false;
}

bool find_field(struct decoder *decoder, struct span message, uint32_t number, struct field *field)
{
    return next_field(decoder, &message, number, field);
}

struct span find_span(struct decoder *decoder, struct span message, uint32_t number)
{
    struct field field;
    return find_field(decoder, message, number, &field) ? field.span : (struct span){0};
}

int64_t find_integer(struct decoder *decoder, struct span message, uint32_t number)
{
    struct field field;
    return find_field(decoder, message, number, &field) ? field.bits : 0;
}

bool read_packed(struct decoder *decoder, struct span list, pb_wire_type_t type, uint64_t *bits)
{
    pb_istream_t stream;
    return open_stream(decoder, list, &stream) && decode_number(&stream, type, bits);
}

bool read_text(struct decoder *decoder, struct span span, char *text, size_t size)
{
    size_t length = span.end - span.start;
    *text = '\0';
    if (length >= size || !window_copy(decoder->window, span, text))
        return false;
    text[length] = '\0';
    return strlen(text) == length;
}
