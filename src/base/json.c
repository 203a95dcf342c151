#include "base/json.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"

/*
 * jansson's parser refuses lone surrogates, so \udcXX passes through it as the private-use
 * character STAND_IN + XX. Real characters in that range are written bytewise to keep them apart.
 */
#define STAND_IN 0x10fe00U

static bool is_stand_in(uint32_t code)
{
    return code >= STAND_IN + 0x80 && code <= STAND_IN + 0xff;
}

static void write_string(struct buffer *out, const char *text)
{
    buffer_add_char(out, '"');
    for (;;) {
        const char *start = text;
        while (*text >= ' ' && *text < 0x7f && *text != '"' && *text != '\\')
            text++;
        buffer_add(out, start, text - start);
        if (!*text)
            break;
        uint32_t code;
        size_t length = utf8_decode(text, &code);
        if (length == 0 || is_stand_in(code)) {
            buffer_printf(out, "\\udc%02x", (unsigned char)*text);
            length = 1;
        } else if (code == '"' || code == '\\' || code == '\n') {
            buffer_printf(out, "\\%c", code == '\n' ? 'n' : *text);
        } else if (is_control(code)) {
            buffer_printf(out, "\\u%04x", code);
        } else {
            buffer_add(out, text, length);
        }
        text += length;
    }
    buffer_add_char(out, '"');
}

static void write_real(struct buffer *out, double value)
{
    char text[40];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    char *comma = strchr(text, ','); /* A program that links libberth may have set a locale. */
    if (comma)
        *comma = '.';
    buffer_add_text(out, text);
    if (!strpbrk(text, ".e"))
        buffer_add_text(out, ".0");
}

void json_write(struct buffer *out, const json_t *value)
{
    const char *key;
    json_t *item;
    size_t i = 0;
    if (json_is_object(value)) {
        buffer_add_char(out, '{');
        json_object_foreach ((json_t *)value, key, item) {
            buffer_add(out, ",", i++ > 0);
            write_string(out, key);
            buffer_add_char(out, ':');
            json_write(out, item);
        }
        buffer_add_char(out, '}');
    } else if (json_is_array(value)) {
        buffer_add_char(out, '[');
        json_array_foreach (value, i, item) {
            buffer_add(out, ",", i > 0);
            json_write(out, item);
        }
        buffer_add_char(out, ']');
    } else if (json_is_string(value)) {
        write_string(out, json_string_value(value));
    } else if (json_is_integer(value)) {
        buffer_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else if (json_is_real(value)) {
        write_real(out, json_real_value(value));
    } else {
        buffer_add_text(out, json_is_true(value)    ? "true"
                             : json_is_false(value) ? "false"
                                                    : "null");
    }
}

char *json_to_text(const json_t *value)
{
    struct buffer out = {0};
    json_write(&out, value);
    return buffer_take(&out);
}

static void encode_stand_ins(struct buffer *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length;) {
        const char *c = text + i;
        size_t left = length - i, step = *c == '\\' && left > 1 ? 2 : 1;
        if (left >= 12 && strncasecmp(c, "\\ud", 3) == 0 && strchr("89abAB", c[3])) {
            buffer_add(out, c, step = 12); /* This is a whole surrogate pair. */
        } else if (left >= 6 && memcmp(c, "\\udc", 4) == 0 && c[4] >= '8' &&
                   isxdigit((unsigned char)c[4]) && isxdigit((unsigned char)c[5])) {
            utf8_add(out, STAND_IN + strtoul((char[]){c[4], c[5], '\0'}, NULL, 16));
            step = 6;
        } else {
            buffer_add(out, c, step);
        }
        i += step;
    }
}

static char *decode_text(const char *text)
{
    struct buffer out = {0};
    while (*text) {
        uint32_t code;
        size_t length = MAX(utf8_decode(text, &code), 1);
        if (is_stand_in(code))
            buffer_add_char(&out, code - STAND_IN);
        else
            buffer_add(&out, text, length);
        text += length;
    }
    return buffer_take(&out);
}

static json_t *decode_stand_ins(json_t *value)
{
    const char *key;
    json_t *item, *copy;
    size_t i;
    if (json_is_string(value)) {
        copy = json_owned_text(decode_text(json_string_value(value)));
    } else if (json_is_array(value)) {
        copy = json_array();
        json_array_foreach (value, i, item)
            json_array_append_new(copy, decode_stand_ins(item));
    } else if (json_is_object(value)) {
        copy = json_object();
        json_object_foreach (value, key, item) {
            char *name = decode_text(key);
            put(copy, name, decode_stand_ins(item));
            free(name);
        }
    } else {
        copy = json_incref(value);
    }
    return copy;
}

static json_t *parse(const char *text, size_t length, size_t flags, struct error *err)
{
    json_error_t problem;
    json_t *value;
    errno = 0; /* jansson blames the text for most allocations that fail. */
    if (memmem(text, length, "\\udc", 4)) {
        struct buffer encoded = {0};
        encode_stand_ins(&encoded, text, length);
        json_t *parsed = json_loadb(encoded.data, encoded.length, flags, &problem);
        value = parsed ? decode_stand_ins(parsed) : NULL;
        json_decref(parsed);
        buffer_free(&encoded);
    } else {
        value = json_loadb(text, length, flags, &problem);
    }
    if (!value && errno == ENOMEM)
        fail(err, "out of memory");
    else if (!value)
        fail(err, "not valid JSON: %s", problem.text);
    return value;
}

json_t *json_read(const char *text, size_t length, struct error *err)
{
    return parse(text, length, 0, err);
}

json_t *json_read_scalar(const char *text, size_t length)
{
    return parse(text, length, JSON_DECODE_ANY, NULL);
}

json_t *json_text(const char *text)
{
    return text ? json_string_nocheck(text) : json_null();
}

json_t *json_owned_text(char *text)
{
    json_t *value = json_text(text);
    free(text);
    return value;
}

json_t *json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_from_strings(char *const *texts)
{
    json_t *array = json_array();
    while (texts && *texts)
        json_array_append_new(array, json_text(*texts++));
    return array;
}

void json_to_strings(const json_t *array, struct strings *list)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        strings_add(list, text_of(json_array_get(array, i)));
}

void put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value ? value : json_null());
}

void put_text(json_t *object, const char *key, const char *text)
{
    put(object, key, json_text(text));
}

void put_owned_text(json_t *object, const char *key, char *text)
{
    put(object, key, json_owned_text(text));
}

void put_int(json_t *object, const char *key, int64_t value)
{
    put(object, key, json_integer(value));
}

void put_real(json_t *object, const char *key, double value)
{
    put(object, key, json_number(value));
}

void put_bool(json_t *object, const char *key, bool value)
{
    put(object, key, json_boolean(value));
}

json_t *get(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

const char *text_of(const json_t *value)
{
    const char *text = json_string_value(value);
    return text ? text : "";
}

const char *get_text(const json_t *object, const char *key)
{
    return text_of(get(object, key));
}

int64_t get_int(const json_t *object, const char *key)
{
    return json_integer_value(get(object, key));
}

double get_real(const json_t *object, const char *key)
{
    return json_number_value(get(object, key));
}

bool get_bool(const json_t *object, const char *key)
{
    const json_t *value = get(object, key);
    return json_is_true(value);
}

json_t *message_create(const char *op)
{
    json_t *message = json_object();
    put_text(message, "op", op);
    return message;
}
