/*
 * Reads a long JSON text a little at a time, which jansson cannot do. The result is that of
 * json_read().
 */
#pragma once

#include "base/json.h"

struct json_parser;

/* The parser borrows the text. */
struct json_parser *json_parser_create(const char *text, size_t length);
void json_parser_destroy(struct json_parser *parser);

/* Reads a few values. Returns true once the text is at its end, or has proved invalid. */
bool json_parser_advance(struct json_parser *parser);

/* Destroys a parser that is done, and returns its value. That is NULL if the text is invalid. */
json_t *json_parser_finish(struct json_parser *parser);
