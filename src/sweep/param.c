#include "sweep/param.h"

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/description.h"
#include "sweep/formula.h"

enum { LONGEST_NAME = 200, NO_BREAK_SPACE = 0xa0 };

const char *param_name_fault(const char *name)
{
    if (!*name)
        return "is empty; give it a name";
    if (*name == '-')
        return "begins with a dash; leave the dashes out, as berth adds them";
    if (streq(name, "berth.dir") || streq(name, "berth.id"))
        return "is berth's own; choose another";
    if (strlen(name) > LONGEST_NAME)
        return "is longer than 200 bytes; shorten it";
    for (uint32_t code; *name;) {
        size_t length = utf8_decode(name, &code);
        if (length && (is_control(code) || code == NO_BREAK_SPACE || strchr(" ={},;", *name)))
            return "holds a space, a control character or one of ={},; so use the option's name";
        name += MAX(length, 1);
    }
    return NULL;
}

/* Returns the bracket that closes `open`, or NULL. Brackets inside a quoted item do not count. */
static const char *find_closer(const char *open)
{
    size_t depth = 0;
    for (const char *c = open; *c; c++) {
        if (strchr("[({", *c))
            depth++;
        else if (strchr("])}", *c) && --depth == 0)
            return c;
        else if (strchr("\"'", *c) && strchr("[({,: ", c[-1]) && strchr(c + 1, *c))
            c = strchr(c + 1, *c);
    }
    return NULL;
}

/* A quoted value runs to the quote before the next comma, so it may hold quotes of its own. */
static const char *read_quoted(const char *text, json_t *values, struct error *err)
{
    for (const char *close = text; (close = strchr(close + 1, *text));) {
        const char *end = close + 1 + strspn(close + 1, " ");
        if (*end == ',' || !*end) {
            json_array_append_new(values, json_stringn_nocheck(text + 1, close - text - 1));
            return end;
        }
    }
    refuse(err, "a value begins with %c and does not end with one; close the quote", *text);
    return NULL;
}

static const char *read_bare(const char *text, json_t *values, struct error *err)
{
    const char *end = text;
    for (; *end && *end != ','; end++) {
        const char *last = strchr("[({", *end) ? find_closer(end) : end;
        if (!last || *end == ']') {
            refuse(err, "its %c has no partner; add one, or put the value in double quotes", *end);
            return NULL;
        }
        end = last;
    }
    size_t length = end - text;
    while (length && text[length - 1] == ' ')
        length--;
    json_t *value = json_stringn_nocheck(text, length);
    json_array_append_new(values, value);
    if (length == 0)
        refuse(err, "a value is missing; put no space after a comma, and \"\" for an empty value");
    else if (is_formula(text_of(value)))
        refuse(err, "a list cannot hold a formula; list its values, or put it in double quotes");
    else
        return end;
    return NULL;
}

static int read_list(const char *text, json_t *values, struct error *err)
{
    do {
        text += strspn(text, " ");
        text = (*text == '"' || *text == '\'' ? read_quoted : read_bare)(text, values, err);
        if (!text)
            return -1;
    } while (*text++);
    return 0;
}

static int read_values(const char *text, json_t *values, struct error *err)
{
    const char *closer = *text == '[' ? find_closer(text) : text;
    if (!closer)
        return refuse(err, "its [ is never closed; add the ], or leave the brackets out");
    if (*text == '[' && streq(closer, "]")) {
        char *inside = xstrndup(text + 1, closer - text - 1);
        int result = read_list(inside, values, err);
        free(inside);
        return result;
    }
    if (strchr(text, ','))
        return read_list(text, values, err);
    json_array_append_new(values, json_text(text));
    return 0;
}

json_t *param_parse(const char *argument, struct error *err)
{
    const char *equals = strchr(argument, '=');
    if (!equals) {
        refuse(err, "'%.80s' is not a parameter; write NAME=VALUES, and -- before the command",
               argument);
        return NULL;
    }
    char *name = xstrndup(argument, equals - argument);
    const char *text = equals + 1, *fault = param_name_fault(name);
    json_t *values = is_formula(text) ? json_text(text) : json_array(), *axis = NULL;
    struct error why;
    if (fault)
        refuse(err, "parameter %.80s: the name %s", argument, fault);
    else if (json_is_array(values) && read_values(text, values, &why) < 0)
        refuse(err, "parameter %s=%.80s: %s", name, text, why.text);
    else
        axis = axis_of_param(name, values);
    json_decref(values);
    free(name);
    return axis;
}
