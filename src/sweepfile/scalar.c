#include "sweepfile/scalar.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/formula.h"
#include "sweep/literal.h"

#define DIGITS "0123456789"
#define LARGEST_EXACT 1e15

/* YAML takes a word in three forms, such as yes, Yes and YES. `word` is the first. */
static bool is_word(const char *text, const char *word)
{
    const char *rest = text + (*text == '.');
    if (strcasecmp(text, word) != 0)
        return false;
    return streq(rest + 1, word + (rest - text) + 1) ||
           !strpbrk(rest, "abcdefghijklmnopqrstuvwxyz");
}

static json_t *read_boolean(const char *text)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < LENGTH(words); i++)
        if (is_word(text, words[i]))
            return json_boolean(i % 2);
    return NULL;
}

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

/* Returns the base in which a text with no sign is an integer, or 0. */
static int integer_base(const char *text)
{
    if (skip_prefix(text, "0x"))
        return consists_of(text + 2, DIGITS "abcdefABCDEF") ? 16 : 0;
    if (skip_prefix(text, "0b"))
        return consists_of(text + 2, "01") ? 2 : 0;
    if (*text == '0' && text[1])
        return consists_of(text, "01234567") ? 8 : 0;
    return consists_of(text, DIGITS) ? 10 : 0;
}

/* In YAML 1.1, 1:30 is 90. Returns whether a text with no sign has that form. */
static bool read_base_60(const char *text, struct number *number)
{
    const char *at = text + strspn(text, DIGITS);
    if (at == text || *at != ':')
        return false;
    char *first = xstrndup(text, at - text);
    number_scan(first, number);
    free(first);
    while (*at == ':' && number->whole) {
        size_t digits = strspn(++at, DIGITS);
        double before = number->value;
        if (digits == 0 || digits > 2 || (digits == 2 && *at > '5'))
            return false;
        at = number_scan(at, number);
        number->value += 60 * before;
    }
    return !*at && !strpbrk(text, "eE") && (*text != '0' || !number->whole);
}

static int refuse_size(const struct node *node, struct error *err)
{
    return node_refuse(node, err, "the number %.80s is too large; put it in quotes to pass it",
                       node->text);
}

/* `text` has no sign and no underscores. Leaves `value` NULL if it is not a number. */
static int read_digits(const struct node *node, const char *text, int sign, json_t **value,
                       struct error *err)
{
    struct number number = {0};
    int base = integer_base(text);
    bool surprises = base == 8;
    if (base) {
        errno = 0;
        json_int_t whole = strtoll(text + (base == 2 ? 2 : 0), NULL, base);
        if (errno)
            return refuse_size(node, err);
        *value = json_integer(sign * whole);
        surprises &= whole > 7;
    } else if ((surprises = read_base_60(text, &number)) ||
               (is_number(text) && number_scan(text, &number) && !number.whole)) {
        if (!(number.value < (number.whole ? LARGEST_EXACT : LITERAL_INFINITY)))
            return refuse_size(node, err);
        *value = number.whole ? json_integer(sign * (json_int_t)number.value)
                              : json_real(sign * number.value);
    }
    if (surprises) {
        char *meaning = literal_argument(*value);
        node_warn(node, "YAML reads %.80s as the number %s; put it in quotes if you mean the text",
                  node->text, meaning);
        free(meaning);
    }
    return 0;
}

/* Leaves `value` NULL if the text is not a number. */
static int read_number(const struct node *node, json_t **value, struct error *err)
{
    int sign = *node->text == '-' ? -1 : 1;
    const char *text = node->text + (sign < 0 || *node->text == '+');
    *value = NULL;
    if (is_word(node->text, ".nan") || streq(node->text, ".NaN"))
        return node_refuse(node, err, "berth cannot pass a NaN; write nan to pass that text");
    if (is_word(text, ".inf"))
        *value = json_real(sign * LITERAL_INFINITY);
    if (!is_digit(text[*text == '.']))
        return 0;
    /* A name such as 1_2e3 is text to PyYAML, and its author meant no number either. */
    if (strchr(text, '_') && !skip_prefix(text, "0x") && strpbrk(text, "eE") && !strchr(text, '.'))
        return 0;
    struct buffer digits = {0};
    for (; *text; text++)
        buffer_add(&digits, text, *text != '_');
    int result = read_digits(node, buffer_text(&digits), sign, value, err);
    buffer_free(&digits);
    return result;
}

static bool has_type(const struct node *node, const char *type)
{
    return node->type && streq(node->type, type);
}

/* W&B's server makes an integer of 1e6, and scripts that parse it with int() depend on that. */
static bool is_whole_with_exponent(const struct node *node, double value)
{
    return !node->type && strpbrk(node->text, "eE") && value == floor(value) &&
           fabs(value) < LARGEST_EXACT;
}

static json_t *scalar_value(const struct node *node, struct error *err)
{
    json_t *value = NULL;
    if (node_is_null(node))
        return json_null();
    if (has_type(node, "str"))
        return json_text(node->text);
    if (!(value = read_boolean(node->text)) && read_number(node, &value, err) < 0)
        return NULL;
    double number = json_number_value(value);
    bool to_real = json_is_integer(value) && has_type(node, "float");
    if (to_real || (json_is_real(value) && is_whole_with_exponent(node, number))) {
        json_decref(value);
        value = to_real ? json_real(number) : json_integer((json_int_t)number);
    }
    if (!node->type)
        return value ? value : json_text(node->text);
    if (has_type(node, json_is_boolean(value)   ? "bool"
                       : json_is_integer(value) ? "int"
                       : value                  ? "float"
                                                : "str"))
        return value;
    json_decref(value);
    node_refuse(node, err, "'%.80s' is no !!%s; remove the tag", node->text, node->type);
    return NULL;
}

json_t *node_value(const struct node *node, struct error *err)
{
    if (node->kind == SCALAR)
        return scalar_value(node, err);
    json_t *all = node->kind == LIST ? json_array() : json_object();
    for (const struct entry *entry = node->entries; entry != entries_end(node); entry++) {
        json_t *value = node_value(entry->value, err);
        if (!value) {
            json_decref(all);
            return NULL;
        }
        if (entry->key)
            put(all, entry->key->text, value);
        else
            json_array_append_new(all, value);
    }
    return all;
}

int node_number(const struct node *node, const char *what, struct number *number, struct error *err)
{
    json_t *value;
    if (!node_text(node, what, err) || read_number(node, &value, err) < 0)
        return -1;
    *number = (struct number){json_number_value(value),
                              .whole = json_is_integer(value) && !has_type(node, "float")};
    bool finite = value && fabs(number->value) < LITERAL_INFINITY;
    json_decref(value);
    if (!finite)
        return node_refuse(node, err, "%s needs a number such as 0.5 or 1e-5, not '%.80s'", what,
                           node->text);
    return number->whole && fabs(number->value) >= LARGEST_EXACT
               ? node_refuse(node, err, "%s is too large to count exactly; keep it below 1e15",
                             what)
               : 0;
}

int node_count(const struct node *node, const char *what, int64_t *count, struct error *err)
{
    struct number number = {0};
    if (!node_text(node, what, err))
        return -1;
    if (node_number(node, what, &number, NULL) < 0 || number.value < 1 ||
        number.value >= LARGEST_EXACT || number.value != floor(number.value))
        return node_refuse(node, err, "%s needs a whole number from 1 up, not '%.80s'", what,
                           node->text);
    *count = (int64_t)number.value;
    return 0;
}

struct label spell_number(double value, bool whole)
{
    if (!whole || !(fabs(value) < LARGEST_WHOLE))
        return number_format(value == 0 ? 0 : value, RANGE_DIGITS);
    struct label label;
    snprintf(label.text, sizeof label.text, "%" PRId64, (int64_t)llround(value));
    return label;
}
