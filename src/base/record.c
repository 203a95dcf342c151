#include "base/record.h"

#include <limits.h>

#include "base/alloc.h"
#include "base/text.h"

json_t *json_optional_int(struct optional_int number)
{
    return number.present ? json_integer(number.value) : NULL;
}

int enum_parse(const struct enum_names *names, const char *key, const char *name, struct error *err)
{
    for (size_t i = 0; name && i < names->count; i++)
        if (names->names[i] && streq(names->names[i], name))
            return (int)i;
    return name ? fail(err, "'%s' has the unknown value '%s'", key, name)
                : fail(err, "'%s' is missing", key);
}

static bool is_list_of_text(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

/* Returns what the value should have been, or NULL if it has the right type. */
static const char *wrong_type(enum field_type type, const json_t *value)
{
    json_int_t number = json_integer_value(value);
    switch (type) {
    case FIELD_BOOL:
        return json_is_boolean(value) ? NULL : "true or false";
    case FIELD_INT:
        return json_is_integer(value) && number >= INT_MIN && number <= INT_MAX
                   ? NULL
                   : "a whole number of 32 bits";
    case FIELD_UINT64:
    case FIELD_OPTIONAL_INT:
        return json_is_integer(value) ? NULL : "a whole number";
    case FIELD_REAL:
        return json_is_number(value) ? NULL : "a number";
    case FIELD_TEXT:
    case FIELD_CPUS:
    case FIELD_ENUM:
        return json_is_string(value) ? NULL : "a string";
    case FIELD_STRINGS:
        return is_list_of_text(value) ? NULL : "an array of strings";
    case FIELD_ARRAY:
        return json_is_array(value) ? NULL : "an array";
    default:
        return json_is_object(value) ? NULL : "an object";
    }
}

static int decode_field(const struct field *field, json_t *value, void *member, struct error *err)
{
    if (!value)
        return field->presence == REQUIRED ? fail(err, "'%s' is missing", field->key) : 0;
    const char *expected = wrong_type(field->type, value);
    if (expected)
        return fail(err, "'%s' is not %s", field->key, expected);
    switch (field->type) {
    case FIELD_BOOL:
        *(bool *)member = json_is_true(value);
        return 0;
    case FIELD_INT:
        *(int *)member = json_integer_value(value);
        return 0;
    case FIELD_UINT64:
        *(uint64_t *)member = json_integer_value(value);
        return 0;
    case FIELD_OPTIONAL_INT:
        *(struct optional_int *)member = present_int(json_integer_value(value));
        return 0;
    case FIELD_REAL:
        *(double *)member = json_number_value(value);
        return 0;
    case FIELD_TEXT:
        *(char **)member = xstrdup(text_of(value));
        return 0;
    case FIELD_STRINGS:
        json_to_strings(value, member);
        return 0;
    case FIELD_CPUS:
        *(cpu_set_t *)member = cpuset_parse(text_of(value));
        return 0;
    case FIELD_ENUM:
        *(int *)member = enum_parse(field->detail, field->key, text_of(value), err);
        return MIN(*(int *)member, 0);
    case FIELD_RECORD:
        if (record_decode(field->detail, value, member, err) < 0)
            return fail(err, "in '%s', %s", field->key, err ? err->text : "");
        return 0;
    default:
        *(json_t **)member = json_incref(value);
        return 0;
    }
}

static json_t *unknown_members(const struct field *fields, const json_t *json)
{
    json_t *unknown = NULL, *value;
    const char *key;
    json_object_foreach ((json_t *)json, key, value) {
        const struct field *field = fields;
        while (field->key && (field->type == FIELD_UNKNOWN || !streq(field->key, key)))
            field++;
        if (!field->key)
            put(unknown = unknown ? unknown : json_object(), key, json_incref(value));
    }
    return unknown;
}

int record_decode(const struct field *fields, const json_t *json, void *record, struct error *err)
{
    size_t known = 0;
    for (const struct field *field = fields; field->key; field++) {
        void *member = (char *)record + field->offset;
        if (field->type == FIELD_UNKNOWN) {
            *(json_t **)member =
                known < json_object_size(json) ? unknown_members(fields, json) : NULL;
            continue;
        }
        json_t *value = get(json, field->key);
        known += value != NULL;
        if (decode_field(field, value, member, err) < 0) {
            record_free(fields, record);
            return -1;
        }
    }
    return 0;
}

/* A struct's padding may hold anything, so a struct is judged by its members. */
static bool is_zero(const struct field *field, const void *member)
{
    static const cpu_set_t zeros;
    if (field->type == FIELD_OPTIONAL_INT)
        return !((const struct optional_int *)member)->present;
    if (field->type != FIELD_RECORD)
        return memcmp(member, &zeros, field->size) == 0;
    for (const struct field *inner = field->detail; inner->key; inner++)
        if (!is_zero(inner, (const char *)member + inner->offset))
            return false;
    return true;
}

static json_t *encode_field(const struct field *field, const void *member)
{
    switch (field->type) {
    case FIELD_BOOL:
        return json_boolean(*(const bool *)member);
    case FIELD_INT:
        return json_integer(*(const int *)member);
    case FIELD_UINT64:
        return json_integer(*(const uint64_t *)member);
    case FIELD_OPTIONAL_INT:
        return json_optional_int(*(const struct optional_int *)member);
    case FIELD_REAL:
        return json_number(*(const double *)member);
    case FIELD_TEXT:
        return json_text(*(char *const *)member);
    case FIELD_STRINGS:
        return json_from_strings(((const struct strings *)member)->items);
    case FIELD_CPUS:
        return json_cpuset(member);
    case FIELD_ENUM:
        return json_text(((const struct enum_names *)field->detail)->names[*(const int *)member]);
    case FIELD_RECORD:
        return record_encode(field->detail, member, NULL);
    default:
        return json_incref(*(json_t *const *)member);
    }
}

json_t *record_encode(const struct field *fields, const void *record, json_t *object)
{
    object = object ? object : json_object();
    for (const struct field *field = fields; field->key; field++) {
        const void *member = (const char *)record + field->offset;
        if (field->type == FIELD_UNKNOWN)
            json_object_update_missing(object, *(json_t *const *)member);
        else if (field->presence == REQUIRED || !is_zero(field, member))
            put(object, field->key, encode_field(field, member));
    }
    return object;
}

void record_free(const struct field *fields, void *record)
{
    for (const struct field *field = fields; field->key; field++) {
        void *member = (char *)record + field->offset;
        if (field->type == FIELD_TEXT)
            free(*(char **)member);
        else if (field->type == FIELD_STRINGS)
            strings_free(member);
        else if (field->type == FIELD_RECORD)
            record_free(field->detail, member);
        else if (field->type == FIELD_ARRAY || field->type == FIELD_OBJECT ||
                 field->type == FIELD_UNKNOWN)
            json_decref(*(json_t **)member);
        memset(member, 0, field->size);
    }
}
