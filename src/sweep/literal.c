#include "sweep/literal.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/number.h"

enum { STRAY_BYTE = 0xdc00, HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, FIRST_WIDE = 0x10000 };

/* Python writes an exponent from here on. */
#define LARGEST_PLAIN 1e16

static const struct {
    const char *null, *no, *yes, *infinity;
} words[] = {
    [AS_PYTHON] = {"None", "False", "True", "inf"},
    [AS_JSON] = {"null", "false", "true", "Infinity"},
    [AS_YAML] = {"null", "false", "true", ".inf"},
};

static struct label shortest_form(double x)
{
    if (x == floor(x) && fabs(x) < LARGEST_PLAIN)
        return number_format(x, DBL_DECIMAL_DIG);
    for (int digits = 1;; digits++) {
        struct label label = number_format(x, digits);
        struct number read = {0};
        number_scan(label.text, &read);
        if (read.value == x || digits == DBL_DECIMAL_DIG)
            return label;
    }
}

static void write_real(struct buffer *out, double x, enum notation notation)
{
    if (fabs(x) == LITERAL_INFINITY) {
        buffer_printf(out, "%s%s", x < 0 ? "-" : "", words[notation].infinity);
        return;
    }
    struct label label = shortest_form(x);
    int mantissa = strcspn(label.text, "e");
    bool needs_point = notation == AS_YAML && !strchr(label.text, '.');
    buffer_printf(out, "%.*s%s%s", mantissa, label.text, needs_point ? ".0" : "",
                  label.text + mantissa);
}

static void write_escape(struct buffer *out, uint32_t code, enum notation notation)
{
    static const char named[] = "\n\r\t\b\f", letters[] = "nrtbf";
    const char *at = code < ' ' ? memchr(named, code, notation == AS_PYTHON ? 3 : 5) : NULL;
    if (at)
        buffer_printf(out, "\\%c", letters[at - named]);
    else if (code <= 0xff && notation == AS_PYTHON)
        buffer_printf(out, "\\x%02x", code);
    else if (code < FIRST_WIDE)
        buffer_printf(out, "\\u%04x", code);
    else if (notation == AS_JSON)
        buffer_printf(out, "\\u%04x\\u%04x", HIGH_SURROGATE + ((code - FIRST_WIDE) >> 10),
                      LOW_SURROGATE + (code & 0x3ff));
    else
        buffer_printf(out, "\\U%08x", code);
}

/* A byte that is not UTF-8 is written as Python holds it, so os.fsencode() gives it back. */
static void write_string(struct buffer *out, const char *text, enum notation notation)
{
    bool python = notation == AS_PYTHON;
    char quote = python && (!strchr(text, '\'') || strchr(text, '"')) ? '\'' : '"';
    buffer_add_char(out, quote);
    for (size_t length; *text; text += MAX(length, 1)) {
        uint32_t code;
        if ((length = utf8_decode(text, &code)) == 0)
            write_escape(out, STRAY_BYTE + (unsigned char)*text, notation);
        else if (*text == quote || *text == '\\')
            buffer_printf(out, "\\%c", *text);
        else if (code < ' ' || (code >= 0x7f && (!python || code <= 0xa0)))
            write_escape(out, code, notation);
        else
            buffer_add(out, text, length);
    }
    buffer_add_char(out, quote);
}

static void write_value(struct buffer *out, const json_t *value, enum notation notation)
{
    const char *key;
    json_t *item;
    size_t i = 0;
    if (json_is_object(value)) {
        buffer_add_char(out, '{');
        json_object_foreach ((json_t *)value, key, item) {
            buffer_add_text(out, i++ ? ", " : "");
            write_string(out, key, notation);
            buffer_add_text(out, ": ");
            write_value(out, item, notation);
        }
        buffer_add_char(out, '}');
    } else if (json_is_array(value)) {
        buffer_add_char(out, '[');
        json_array_foreach (value, i, item) {
            buffer_add_text(out, i ? ", " : "");
            write_value(out, item, notation);
        }
        buffer_add_char(out, ']');
    } else if (json_is_string(value)) {
        write_string(out, text_of(value), notation);
    } else if (json_is_real(value)) {
        write_real(out, json_real_value(value), notation);
    } else if (json_is_integer(value)) {
        json_write(out, value);
    } else {
        buffer_add_text(out, json_is_true(value)    ? words[notation].yes
                             : json_is_false(value) ? words[notation].no
                                                    : words[notation].null);
    }
}

char *literal_text(const json_t *value, enum notation notation)
{
    struct buffer out = {0};
    write_value(&out, value, notation);
    return buffer_take(&out);
}

char *literal_argument(const json_t *value)
{
    return json_is_string(value) ? xstrdup(text_of(value)) : literal_text(value, AS_PYTHON);
}

/* Digits with a zero in front, as in 007, are a label. So are more than an integer holds. */
static json_t *guess_number(const char *text)
{
    struct number number;
    const char *end = number_scan(text, &number), *digits = text + strspn(text, "+-");
    if (!end || *end || (*digits == '0' && is_digit(digits[1])))
        return NULL;
    if (!number.whole)
        return json_real(number.value);
    errno = 0;
    json_int_t whole = strtoll(text, NULL, 10);
    return errno ? NULL : json_integer(whole);
}

json_t *literal_guess(const char *text)
{
    for (enum notation notation = AS_PYTHON; notation <= AS_JSON; notation++) {
        if (streq(text, words[notation].null))
            return json_null();
        if (streq(text, words[notation].no) || streq(text, words[notation].yes))
            return json_boolean(streq(text, words[notation].yes));
    }
    json_t *value =
        *text == '[' || *text == '{' ? json_read(text, strlen(text), NULL) : guess_number(text);
    return value ? value : json_text(text);
}
