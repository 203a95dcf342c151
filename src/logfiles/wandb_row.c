/*
 * The field numbers are those of wandb_internal.proto. The writer in Go gives each leaf of a
 * dictionary an item with a list of keys. The one in Python gives a whole dictionary as JSON.
 */
#include "logfiles/wandb_row.h"

#include <math.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "logfiles/fields.h"
#include "sweep/number.h"

enum { RECORD_HISTORY = 2, RECORD_SUMMARY = 3 };
enum { ROW_ITEM = 1, SUMMARY_REMOVE = 2 };
enum { ITEM_KEY = 1, ITEM_NESTED_KEY = 2, ITEM_INTEGER = 5, ITEM_REAL = 6, ITEM_JSON = 16 };

enum {
    PATH_SIZE = 256,
    NUMBER_SIZE = 64,
    MAX_ENTRIES = 16384,
    MAX_DICTIONARY_BYTES = 4 * MIB, /* Of all the JSON dictionaries in a record. */
};

struct reader {
    struct decoder decoder;
    struct wandb_row row;
    struct map media; /* Its keys are the hashes of the paths of dictionaries with a "_type". */
    size_t dictionary_bytes;
    char path[PATH_SIZE];
};

static void add_entry(struct reader *reader, enum wandb_role role, double value)
{
    struct wandb_row *row = &reader->row;
    if (row->count == MAX_ENTRIES)
        row->is_cut = true;
    else
        APPEND(row->entries, row->count) = (struct wandb_entry){xstrdup(reader->path), role, value};
}

static void add_number(struct reader *reader, double value)
{
    const char *path = reader->path;
    if (streq(path, "_step"))
        reader->row.step = isfinite(value) ? value : NAN;
    else if (!streq(path, "_runtime") && !streq(path, "_timestamp") &&
             !skip_prefix(path, "_wandb\1"))
        add_entry(reader, WANDB_NUMBER, value);
}

/* Adds a key to the path. Returns false if no metric can have it. */
static bool enter(struct reader *reader, const char *key)
{
    char *path = reader->path;
    size_t length = strlen(path);
    if (length > 0 && streq(key, "_type"))
        map_put(&reader->media, hash_bytes(HASH_SEED, path, length), reader);
    if (!*key || strchr(key, KEY_SEPARATOR) || length + 1 + strlen(key) >= PATH_SIZE)
        return false;
    if (length > 0)
        path[length++] = KEY_SEPARATOR;
    copy_text(path + length, PATH_SIZE - length, key);
    return true;
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* Returns the end of the string that `text` opens, or of the text. */
static const char *skip_string(const char *text)
{
    for (text++; *text && *text != '"'; text++)
        text += *text == '\\' && text[1];
    return text + (*text == '"');
}

/* Returns the comma or bracket that follows a value, or the end of the text. */
static const char *skip_value(const char *text)
{
    for (size_t depth = 0; *text && (depth > 0 || !strchr(",]}", *text));) {
        depth += *text == '[' || *text == '{';
        depth -= *text == ']' || *text == '}';
        text = *text == '"' ? skip_string(text) : text + 1;
    }
    return text;
}

static bool enter_quoted(struct reader *reader, const char *start, const char *end)
{
    json_t *key = json_loadb(start, end - start, JSON_DECODE_ANY, NULL);
    bool entered = json_is_string(key) && enter(reader, json_string_value(key));
    json_decref(key);
    return entered;
}

static const char *read_json(struct reader *reader, const char *text);

/* Each level makes the path longer, which bounds the recursion. */
static const char *read_dictionary(struct reader *reader, const char *text)
{
    size_t length = strlen(reader->path);
    do {
        const char *key = text = skip_blanks(text + 1);
        if (*key != '"')
            break;
        const char *key_end = skip_string(key);
        text = skip_blanks(key_end);
        if (*text != ':')
            break;
        bool entered = !reader->row.is_cut && enter_quoted(reader, key, key_end);
        text = entered ? read_json(reader, text + 1) : skip_value(text + 1);
        reader->path[length] = '\0';
    } while (*text == ',');
    return text + (*text == '}');
}

/* W&B writes NaN and Infinity, which jansson refuses. Returns what skip_value() would. */
static const char *read_json(struct reader *reader, const char *text)
{
    struct number number;
    text = skip_blanks(text);
    if (*text == '{')
        text = read_dictionary(reader, text);
    else if (number_scan(text, &number))
        add_number(reader, number.value);
    else if (skip_prefix(text, "NaN"))
        add_number(reader, NAN);
    else if (skip_prefix(text + (*text == '-'), "Infinity"))
        add_number(reader, *text == '-' ? -INFINITY : INFINITY);
    return skip_value(text);
}

/* A long list or string is skipped unread. */
static void read_json_field(struct reader *reader, struct span json)
{
    size_t size = json.end - json.start;
    const uint8_t *first = size ? window_at(reader->decoder.window, json.start, 1) : NULL;
    if (!first || (*first != '{' && size >= NUMBER_SIZE))
        return;
    if (*first == '{' && (reader->dictionary_bytes += size) > MAX_DICTIONARY_BYTES) {
        reader->dictionary_bytes -= size;
        reader->row.is_cut = true;
        return;
    }
    char *text = xcalloc(size + 1, 1);
    if (read_text(&reader->decoder, json, text, size + 1))
        read_json(reader, text);
    free(text);
}

static void read_item(struct reader *reader, struct span item)
{
    struct field value = {0};
    *reader->path = '\0';
    for (struct field field; any_field(&reader->decoder, &item, &field);) {
        char key[PATH_SIZE];
        if (field.number == ITEM_INTEGER || field.number == ITEM_REAL || field.number == ITEM_JSON)
            value = field;
        else if ((field.number == ITEM_KEY || field.number == ITEM_NESTED_KEY) &&
                 !(read_text(&reader->decoder, field.span, key, sizeof key) && enter(reader, key)))
            return;
    }
    if (!*reader->path || item.start < item.end)
        return;
    if (reader->row.is_summary)
        add_entry(reader, WANDB_CLEARED, NAN);
    if (value.number == ITEM_JSON) {
        read_json_field(reader, value.span);
    } else if (value.number == ITEM_INTEGER && value.type == PB_WT_VARINT) {
        /* Its sign is its lowest bit. */
        int64_t half = value.bits >> 1;
        add_number(reader, value.bits & 1 ? -half - 1 : half);
    } else if (value.number == ITEM_REAL && value.type == PB_WT_64BIT) {
        double real;
        memcpy(&real, &value.bits, sizeof real);
        add_number(reader, real);
    }
}

static bool is_in_media(const struct reader *reader, const char *path)
{
    for (const char *end = path; (end = strchr(end, KEY_SEPARATOR)); end++)
        if (map_get(&reader->media, hash_bytes(HASH_SEED, path, end - path)))
            return true;
    return false;
}

static struct span find_items(struct reader *reader, struct span record)
{
    for (struct field field; any_field(&reader->decoder, &record, &field);) {
        reader->row.is_summary = field.number == RECORD_SUMMARY;
        if (field.number == RECORD_HISTORY || field.number == RECORD_SUMMARY)
            return field.span;
    }
    return (struct span){0};
}

struct wandb_row wandb_row_read(struct window *window, struct span record)
{
    struct reader reader = {{window}, {.step = NAN}};
    struct wandb_row *row = &reader.row;
    struct span items = find_items(&reader, record);
    for (struct field item; any_field(&reader.decoder, &items, &item);)
        if (item.number == ROW_ITEM || (item.number == SUMMARY_REMOVE && row->is_summary))
            read_item(&reader, item.span);
    row->is_cut |= decoder_is_spent(&reader.decoder);

    /* A "_type" may come after the numbers beside it. */
    for (size_t i = 0; i < row->count; i++)
        if (row->entries[i].role == WANDB_NUMBER && is_in_media(&reader, row->entries[i].path))
            row->entries[i].role = WANDB_DETAIL;
    map_free(&reader.media);
    return *row;
}

void wandb_row_free(struct wandb_row *row)
{
    for (size_t i = 0; i < row->count; i++)
        free(row->entries[i].path);
    free(row->entries);
    *row = (struct wandb_row){0};
}
