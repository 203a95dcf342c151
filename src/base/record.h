/*
 * A record is a struct that is stored or sent as a JSON object. One table of its fields drives
 * encoding, decoding and freeing. Each member has the same name as its JSON key.
 *
 * An optional field that is missing or null decodes as zero, and one that is zero is not encoded.
 * Where a missing number must differ from 0, the member is a struct optional_int.
 */
#pragma once

#include <stddef.h>

#include "base/cpuset.h"

struct optional_int {
    bool present;
    int64_t value;
};

static inline struct optional_int present_int(int64_t value)
{
    return (struct optional_int){true, value};
}

/* Returns NULL, which put() writes as null, if the number is missing. */
json_t *json_optional_int(struct optional_int number);

/* The names of an enum's values, in order. A value whose name is NULL is never written. */
struct enum_names {
    const char *const *names;
    size_t count;
};

/* Returns the value with this name. If there is none, it fails with a message that names `key`. */
int enum_parse(const struct enum_names *names, const char *key, const char *name,
               struct error *err);

enum field_type {
    FIELD_BOOL,
    FIELD_INT,
    FIELD_UINT64,
    FIELD_OPTIONAL_INT,
    FIELD_REAL,
    FIELD_TEXT,
    FIELD_STRINGS,
    FIELD_CPUS,
    FIELD_ARRAY,
    FIELD_OBJECT,
    FIELD_ENUM,   /* The field's `detail` is its struct enum_names. */
    FIELD_RECORD, /* The field's `detail` is the table of the nested record. */
    FIELD_UNKNOWN /* It comes last, and keeps the members that the table lacks for encoding. */
};

/* The C type of a member of each field type. FIELD() does not compile if the member has another. */
#define C_TYPE_BOOL bool
#define C_TYPE_INT int
#define C_TYPE_UINT64 uint64_t
#define C_TYPE_OPTIONAL_INT struct optional_int
#define C_TYPE_REAL double
#define C_TYPE_TEXT char *
#define C_TYPE_STRINGS struct strings
#define C_TYPE_CPUS cpu_set_t
#define C_TYPE_ARRAY json_t *
#define C_TYPE_OBJECT json_t *
#define C_TYPE_ENUM unsigned
#define C_TYPE_RECORD default
#define C_TYPE_UNKNOWN json_t *

struct field {
    const char *key; /* A table ends with an entry whose key is NULL. */
    size_t offset, size;
    enum field_type type;
    enum { OPTIONAL, REQUIRED } presence;
    const void *detail;
};

/* FIELD(outcome, stopped, ENUM, OPTIONAL, &stop_names) describes `stopped` of struct outcome. */
/* clang-format off */
#define FIELD(record, member, type, ...)                                                           \
    {#member, _Generic(((struct record *)0)->member, C_TYPE_##type: offsetof(struct record, member)), \
     sizeof(__typeof__(((struct record *)0)->member)), FIELD_##type, __VA_ARGS__}
/* clang-format on */

/*
 * Fills a zeroed record. A missing required field, a wrong type or an unknown enum name is an error
 * that names the field, and leaves the record zeroed.
 */
int record_decode(const struct field *fields, const json_t *json, void *record, struct error *err);

/* Adds the record's fields to an object, or to a new one if that is NULL. Returns the object. */
json_t *record_encode(const struct field *fields, const void *record, json_t *object);

/* Frees what the record owns, and zeroes it. */
void record_free(const struct field *fields, void *record);
