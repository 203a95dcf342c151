/* This file follows the brackets and commas, and leaves everything between them to jansson. */
#include "base/json_parser.h"

#include <string.h>

#include "base/alloc.h"

enum { VALUES_AT_ONCE = 256 };

struct json_parser {
    const char *next, *end;
    json_t *root;
    json_t *open[JSON_PARSER_MAX_DEPTH]; /* The arrays and objects around `next`. */
    size_t depth;
    bool invalid;
};

static bool is_at_any(const struct json_parser *parser, const char *characters)
{
    return parser->next < parser->end && *parser->next && strchr(characters, *parser->next);
}

static void skip_space(struct json_parser *parser)
{
    while (is_at_any(parser, " \t\r\n"))
        parser->next++;
}

static bool take(struct json_parser *parser, char wanted)
{
    skip_space(parser);
    bool found = parser->next < parser->end && *parser->next == wanted;
    parser->next += found;
    return found;
}

static json_t *read_scalar(struct json_parser *parser)
{
    const char *start = parser->next;
    if (take(parser, '"')) {
        for (; parser->next < parser->end && *parser->next != '"'; parser->next++)
            parser->next += *parser->next == '\\' && parser->next + 1 < parser->end;
        take(parser, '"');
    } else {
        while (parser->next < parser->end && !is_at_any(parser, ",]}"))
            parser->next++;
    }
    return json_read_scalar(start, parser->next - start);
}

/* An array or an object is returned empty, and is filled by later calls of read_item(). */
static json_t *read_value(struct json_parser *parser)
{
    if (parser->depth == LENGTH(parser->open))
        return NULL;
    json_t *container = take(parser, '[') ? json_array() : take(parser, '{') ? json_object() : NULL;
    return container ? parser->open[parser->depth++] = container : read_scalar(parser);
}

/* Adds to the innermost container, or closes it. Returns false if the text is invalid. */
static bool read_item(struct json_parser *parser)
{
    json_t *container = parser->open[parser->depth - 1];
    if (take(parser, json_is_array(container) ? ']' : '}')) {
        parser->depth--;
        return true;
    }
    if (json_array_size(container) + json_object_size(container) > 0 && !take(parser, ','))
        return false;
    if (json_is_array(container))
        return json_array_append_new(container, read_value(parser)) == 0;
    json_t *key = read_scalar(parser);
    bool valid = json_is_string(key) && take(parser, ':') &&
                 json_object_set_new_nocheck(container, text_of(key), read_value(parser)) == 0;
    json_decref(key);
    return valid;
}

struct json_parser *json_parser_create(const char *text, size_t length)
{
    struct json_parser *parser = xcalloc(1, sizeof *parser);
    parser->next = text;
    parser->end = text + length;
    parser->root = read_value(parser);
    parser->invalid = parser->depth == 0;
    return parser;
}

void json_parser_destroy(struct json_parser *parser)
{
    if (parser)
        json_decref(parser->root);
    free(parser);
}

bool json_parser_advance(struct json_parser *parser)
{
    for (int i = 0; i < VALUES_AT_ONCE && parser->depth > 0 && !parser->invalid; i++)
        parser->invalid = !read_item(parser);
    return parser->depth == 0 || parser->invalid;
}

json_t *json_parser_finish(struct json_parser *parser)
{
    skip_space(parser);
    json_t *value =
        !parser->invalid && parser->next == parser->end ? json_incref(parser->root) : NULL;
    json_parser_destroy(parser);
    return value;
}
