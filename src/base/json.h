/*
 * JSON whose strings are bytes. In memory a string holds its raw bytes, valid UTF-8 or not. As
 * text, an invalid byte XX is written \udcXX, which Python's os.fsencode() turns back into it.
 * Use these in place of jansson's own json_string(), json_pack("s"), json_dumps() and json_loads().
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/strings.h"

/* Adds compact JSON with no line break. It is safe to show on a terminal. */
void json_write(struct buffer *out, const json_t *value);
char *json_to_text(const json_t *value);

/* The first takes only an array or an object. Each returns NULL if the text is invalid. */
json_t *json_read(const char *text, size_t length, struct error *err);
json_t *json_read_scalar(const char *text, size_t length);

/* NULL text and a number that is not finite become null. */
json_t *json_text(const char *text);
json_t *json_owned_text(char *text); /* This frees the text. */
json_t *json_number(double value);
json_t *json_from_strings(char *const *texts);
void json_to_strings(const json_t *array, struct strings *list);

/* put() takes over the reference to `value`; NULL is put as null. */
void put(json_t *object, const char *key, json_t *value);
void put_text(json_t *object, const char *key, const char *text);
void put_owned_text(json_t *object, const char *key, char *text); /* This frees the text. */
void put_int(json_t *object, const char *key, int64_t value);
void put_real(json_t *object, const char *key, double value);
void put_bool(json_t *object, const char *key, bool value);

/* A member that is missing or null, or of another type, reads as NULL, "", 0 or false. */
json_t *get(const json_t *object, const char *key);
const char *get_text(const json_t *object, const char *key);
int64_t get_int(const json_t *object, const char *key);
double get_real(const json_t *object, const char *key);
bool get_bool(const json_t *object, const char *key);
const char *text_of(const json_t *value);

/* Returns {"op": op}, with which every message between berth's processes starts. */
json_t *message_create(const char *op);
