/* Reads a protocol buffer's fields where they lie in a file, so that it may have any size. */
#pragma once

#include <pb_decode.h>

#include "logfiles/window.h"

/* It reads one message and those inside it. Set `window`, and zero the rest. */
struct decoder {
    struct window *window;
    size_t field_reads;
};

struct field {
    uint32_t number;
    pb_wire_type_t type;
    uint64_t bits;    /* The value of a number. */
    struct span span; /* The contents of a string, a message or a packed list. */
};

/* Returns whether the decoder has given up, which bounds the time for one message. */
bool decoder_is_spent(const struct decoder *decoder);

/* Advances `message` past its next field, or past its next one with this number. */
bool any_field(struct decoder *decoder, struct span *message, struct field *field);
bool next_field(struct decoder *decoder, struct span *message, uint32_t number,
                struct field *field);

bool find_field(struct decoder *decoder, struct span message, uint32_t number, struct field *field);

/* In these two, a field that is absent is empty or zero, as protocol buffers have it. */
struct span find_span(struct decoder *decoder, struct span message, uint32_t number);
int64_t find_integer(struct decoder *decoder, struct span message, uint32_t number);

/* Reads the first number of a packed list. */
bool read_packed(struct decoder *decoder, struct span list, pb_wire_type_t type, uint64_t *bits);

/* Fails if the text does not fit, or has a NUL. */
bool read_text(struct decoder *decoder, struct span span, char *text, size_t size);
