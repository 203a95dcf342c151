/* libyaml's own loader has no limits and knows no merge keys, so this reads its events. */
#include "sweepfile/document.h"

#include <yaml.h>

#include "base/alloc.h"
#include "base/text.h"

#define TAG_PREFIX "tag:yaml.org,2002:"
#define NO_BREAK_SPACE "\xc2\xa0"

/* libyaml takes only UTF-8, so any other byte passes through it as this character plus the byte. */
#define STAND_IN 0x10fe00U

struct parser {
    struct document *document;
    yaml_parser_t yaml;
    yaml_event_t event;
    struct buffer source;
    json_t *anchors; /* The index of each anchor's node. */
    size_t size;     /* The nodes so far, aliases included. */
    size_t bytes;    /* Their text. */
};

static bool is_stand_in(uint32_t code)
{
    return code >= STAND_IN + 0x80 && code <= STAND_IN + 0xff;
}

static void hide_stray_bytes(struct buffer *out, const char *text)
{
    while (*text) {
        uint32_t code;
        size_t length = utf8_decode(text, &code);
        if (length == 0 || is_stand_in(code)) {
            utf8_add(out, STAND_IN + (unsigned char)*text++);
        } else {
            buffer_add(out, text, length);
            text += length;
        }
    }
}

static char *restore_stray_bytes(const char *text)
{
    struct buffer out = {0};
    for (size_t length; *text; text += MAX(length, 1)) {
        uint32_t code;
        if ((length = utf8_decode(text, &code)) && is_stand_in(code))
            buffer_add_char(&out, (char)(code - STAND_IN));
        else
            buffer_add(&out, text, MAX(length, 1));
    }
    return buffer_take(&out);
}

/* A no-break space from a web page makes its line plain text, and the error shows on the next. */
static const char *syntax_cure(const char *text, size_t line)
{
    const char *before = text;
    for (size_t i = 1; i < line && strchr(text, '\n'); i++) {
        before = text;
        text = strchr(text, '\n') + 1;
    }
    if (text[strspn(text, " ")] == '\t')
        return "indent with spaces, not tabs";
    if (memmem(before, strchrnul(text, '\n') - before, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return "replace the no-break space on this line or the one above with a plain one";
    return "check the indentation, and quote any text that has [ ], { } or ': '";
}

static int refuse_syntax(const struct parser *parser, struct error *err)
{
    const yaml_parser_t *yaml = &parser->yaml;
    const char *problem = yaml->problem ? yaml->problem : "out of memory";
    struct input source = {parser->document->name, parser->source.data};
    if (yaml->error == YAML_READER_ERROR)
        return input_refuse(&source, source.text + MIN(yaml->problem_offset, parser->source.length),
                            err, "this is not YAML (%s); remove the character", problem);
    size_t line = yaml->problem_mark.line + 1, start = yaml->context_mark.line + 1;
    const char *cure = syntax_cure(buffer_text(&parser->source), line);
    if (yaml->context && start != line)
        return refuse(err, "%s, line %zu: this is not YAML (%s, %s from line %zu); %s", source.name,
                      line, problem, yaml->context, start, cure);
    return refuse(err, "%s, line %zu: this is not YAML (%s); %s", source.name, line, problem, cure);
}

static int advance(struct parser *parser, struct error *err)
{
    yaml_event_delete(&parser->event);
    return yaml_parser_parse(&parser->yaml, &parser->event) ? 0 : refuse_syntax(parser, err);
}

/* Returns a node that serves only to name the current event's line. */
static struct node here(const struct parser *parser)
{
    return (struct node){parser->document, .line = parser->event.start_mark.line + 1};
}

/* `above` is the number of levels around the node. */
static int count_node(struct parser *parser, const struct node *node, size_t above,
                      struct error *err)
{
    struct node place = here(parser);
    if (above + node->depth > DOCUMENT_MAX_DEPTH)
        return node_refuse(&place, err, "this is nested more than %d levels deep; flatten it",
                           DOCUMENT_MAX_DEPTH);
    if ((parser->size += node->size) > DOCUMENT_MAX_NODES ||
        (parser->bytes += node->bytes) > DOCUMENT_MAX_TEXT)
        return node_refuse(&place, err,
                           "with its aliases written out, the file passes the limit of %d values "
                           "or %s; use ranges, or a table of trials as in @trials.csv",
                           DOCUMENT_MAX_NODES, format_size(DOCUMENT_MAX_TEXT).text);
    return 0;
}

static int read_tag(struct node *node, const char *tag, struct error *err)
{
    static const char *const scalar_types[] = {"str", "int", "float", "bool", "null"};
    const char *type = skip_prefix(tag, TAG_PREFIX);
    for (size_t i = 0; type && node->kind == SCALAR && i < LENGTH(scalar_types); i++)
        if (streq(type, scalar_types[i])) {
            node->type = xstrdup(type);
            return 0;
        }
    if (type && node->kind != SCALAR && streq(type, node->kind == LIST ? "seq" : "map"))
        return 0;
    return node_refuse(node, err, "berth cannot read the tag %s%.80s; remove it, or quote the text",
                       type ? "!!" : "", type ? type : tag);
}

static int read_scalar(const yaml_event_t *event, struct node *node, struct error *err)
{
    const char *text = (const char *)event->data.scalar.value;
    node->text = restore_stray_bytes(text);
    node->bytes = strlen(node->text);
    if (strlen(text) < event->data.scalar.length)
        return node_refuse(node, err, "a NUL cannot be passed to a command; remove it");
    if (!event->data.scalar.tag && event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        node->type = xstrdup("str");
    return 0;
}

static bool is_merge(const struct entry *entry)
{
    return !entry->key->type && streq(entry->key->text, "<<");
}

/* As in a Python dictionary, a key that comes again keeps its position. */
static void set_entry(struct node *mapping, json_t *positions, const struct entry *entry)
{
    const json_t *position = get(positions, entry->key->text);
    if (position) {
        mapping->entries[json_integer_value(position)] = *entry;
        return;
    }
    put_int(positions, entry->key->text, mapping->count);
    APPEND(mapping->entries, mapping->count) = *entry;
}

/* Of a list of mappings, the first wins. */
static int merge(struct node *mapping, json_t *positions, const struct entry *from,
                 struct error *err)
{
    const struct node *value = from->value;
    for (size_t i = value->kind == LIST ? value->count : 1; i-- > 0;) {
        const struct node *source = value->kind == LIST ? value->entries[i].value : value;
        if (source->kind != MAPPING)
            return node_refuse(from->key, err, "<< merges only mappings; write <<: *NAME");
        for (const struct entry *entry = source->entries; entry != entries_end(source); entry++)
            set_entry(mapping, positions, entry);
    }
    return 0;
}

/* Checks the keys, and replaces each << with what it merges. The mapping's own keys win. */
static int finish_mapping(struct node *mapping, struct error *err)
{
    struct node written = *mapping;
    json_t *positions = json_object(), *lines = json_object();
    int result = -1;
    mapping->entries = NULL;
    mapping->count = 0;
    for (size_t i = 0; i < written.count; i++)
        if (is_merge(&written.entries[i]) &&
            merge(mapping, positions, &written.entries[i], err) < 0)
            goto out;
    for (size_t i = 0; i < written.count; i++) {
        const struct entry *entry = &written.entries[i];
        const struct node *key = entry->key;
        if (is_merge(entry))
            continue;
        if (key->kind != SCALAR) {
            node_refuse(key, err, "a key must be text; put it in quotes");
            goto out;
        }
        if (get(lines, key->text)) {
            node_refuse(key, err, "'%.80s' is also on line %d; keep one of the two", key->text,
                        (int)get_int(lines, key->text));
            goto out;
        }
        put_int(lines, key->text, key->line);
        set_entry(mapping, positions, entry);
    }
    result = 0;
out:
    free(written.entries);
    json_decref(positions);
    json_decref(lines);
    return result;
}

static const struct node *read_node(struct parser *parser, size_t above, struct error *err);

static int read_entries(struct parser *parser, struct node *node, size_t above, struct error *err)
{
    for (const struct node *key = NULL;;) {
        if (advance(parser, err) < 0)
            return -1;
        if (parser->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        if (parser->event.type == YAML_MAPPING_END_EVENT)
            return finish_mapping(node, err);
        const struct node *child = read_node(parser, above + 1, err);
        if (!child)
            return -1;
        node->depth = MAX(node->depth, child->depth + 1);
        node->size += child->size;
        node->bytes += child->bytes;
        if (node->kind == MAPPING && !key) {
            key = child;
        } else {
            APPEND(node->entries, node->count) = (struct entry){key, child};
            key = NULL;
        }
    }
}

/* An anchor counts from the end of its node, so no node can hold itself. */
static const struct node *read_alias(struct parser *parser, size_t above, struct error *err)
{
    const char *name = (const char *)parser->event.data.alias.anchor;
    struct node place = here(parser);
    if (!get(parser->anchors, name)) {
        node_refuse(&place, err, "no &%.80s ends before *%.80s; define it above, or quote the text",
                    name, name);
        return NULL;
    }
    const struct node *node = parser->document->nodes[get_int(parser->anchors, name)];
    return count_node(parser, node, above, err) < 0 ? NULL : node;
}

/* Reads the node that begins at the current event, up to its last event. */
static const struct node *read_node(struct parser *parser, size_t above, struct error *err)
{
    const yaml_event_t *event = &parser->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(parser, above, err);
    size_t index = parser->document->count;
    struct node *node = xcalloc(1, sizeof *node);
    APPEND(parser->document->nodes, parser->document->count) = node;
    *node = here(parser);
    node->depth = node->size = 1;

    const yaml_char_t *anchor = event->data.scalar.anchor, *tag = event->data.scalar.tag;
    if (event->type == YAML_SEQUENCE_START_EVENT) {
        node->kind = LIST;
        anchor = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
    } else if (event->type == YAML_MAPPING_START_EVENT) {
        node->kind = MAPPING;
        anchor = event->data.mapping_start.anchor;
        tag = event->data.mapping_start.tag;
    }
    if (node->kind != SCALAR)
        node->text = xstrdup("");
    char *name = anchor ? xstrdup((const char *)anchor) : NULL;
    bool failed = (node->kind == SCALAR && read_scalar(event, node, err) < 0) ||
                  (tag && read_tag(node, (const char *)tag, err) < 0) ||
                  count_node(parser, node, above, err) < 0 ||
                  (node->kind != SCALAR && read_entries(parser, node, above, err) < 0);
    if ((node->anchored = name != NULL))
        put_int(parser->anchors, name, index);
    free(name);
    return failed ? NULL : node;
}

/* An empty document, as after a last ---, does not count. */
static int read_stream(struct parser *parser, struct error *err)
{
    struct document *document = parser->document;
    while (parser->event.type != YAML_STREAM_END_EVENT) {
        if (advance(parser, err) < 0)
            return -1;
        if (parser->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        struct node start = here(parser);
        const struct node *root = advance(parser, err) < 0 ? NULL : read_node(parser, 0, err);
        if (!root)
            return -1;
        if (node_is_null(root))
            continue;
        if (document->root)
            return node_refuse(&start, err,
                               "a second document begins here; give each sweep a file of its own");
        document->root = root;
    }
    if (!document->root)
        return refuse(err, "%s is empty; a sweep file needs a method and parameters",
                      document->name);
    return 0;
}

int document_parse(struct document *document, const struct input *input, struct error *err)
{
    *document = (struct document){input->name, .notices = json_array()};
    if (strlen(input->text) > DOCUMENT_MAX_BYTES)
        return refuse(err,
                      "%s is larger than %s, the limit of a sweep file; use ranges, or a table of "
                      "trials as in @trials.csv",
                      input->name, format_size(DOCUMENT_MAX_BYTES).text);
    struct parser parser = {document};
    if (!yaml_parser_initialize(&parser.yaml))
        return fail(err, "there is no memory to read %s", input->name);
    parser.anchors = json_object();
    hide_stray_bytes(&parser.source, input->text);
    yaml_parser_set_input_string(&parser.yaml, (const yaml_char_t *)buffer_text(&parser.source),
                                 parser.source.length);
    int result = read_stream(&parser, err);
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.yaml);
    buffer_free(&parser.source);
    json_decref(parser.anchors);
    return result;
}

void document_free(struct document *document)
{
    for (size_t i = 0; i < document->count; i++) {
        free(document->nodes[i]->text);
        free(document->nodes[i]->type);
        free(document->nodes[i]->entries);
        free(document->nodes[i]);
    }
    free(document->nodes);
    json_decref(document->notices);
    *document = (struct document){0};
}
