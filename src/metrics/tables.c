#include "metrics/tables.h"

#include "base/alloc.h"
#include "base/text.h"
#include "metrics/qualifiers.h"

/* The part of a line that may be a row: without what a logger adds, or a bar that follows. */
struct extent {
    const struct token *end;
    char separator;
    unsigned words, numbers, meanings, rules;
    bool is_spread; /* It has a gap wider than one blank. */
};

static bool find_extent(const struct tokens *tokens, struct extent *extent)
{
    const struct token *token = tokens->body;
    bool has_comma = false;
    *extent = (struct extent){0};
    for (; token < tokens->end; token++) {
        if (token->kind == TOKEN_SIGN && token[1].kind == TOKEN_PERCENT)
            break;
        if (token->kind == TOKEN_SIGN)
            return false;
        has_comma |= token->mark == ',' && !token[1].gap;
        extent->rules += token->mark == '|';
        extent->words += token->kind == TOKEN_WORD;
        extent->numbers += token->kind == TOKEN_NUMBER;
        extent->meanings |= token->meaning;
        extent->is_spread |= token->gap > 1 && token > tokens->body;
    }
    extent->separator = extent->rules ? '|' : has_comma ? ',' : ' ';
    extent->end = token;
    return true;
}

static bool is_header(const struct extent *extent)
{
    bool names_metrics = extent->meanings & WORD_METRIC ||
                         (extent->meanings & WORD_SPLIT) == WORD_SPLIT ||
                         (extent->rules > 2 && extent->meanings & WORD_COUNTER);
    bool is_laid_out = extent->separator != ' ' || extent->is_spread ||
                       (extent->meanings & WORD_COUNTER && !(extent->meanings & WORD_PLAIN));
    return extent->numbers == 0 && extent->words >= 2 && names_metrics && is_laid_out;
}

/* In "0.5,0.25" the comma would be part of a number, so the line is read again with rules. */
static void split_at_commas(struct row *row, struct tokens *tokens, struct buffer *copy)
{
    const char *line = tokens->line;
    buffer_clear(copy);
    buffer_add_text(copy, tokens->body->text);
    for (char *comma = copy->data; (comma = strchr(comma, ','));)
        *comma = '|';
    tokens_read(tokens, copy->data);
    row_split(row, tokens, tokens->end, BY_RULE);
    tokens_read(tokens, line);
}

static void keep_header(struct table *table, struct tokens *tokens, const struct extent *extent)
{
    table->separator = extent->separator;
    table->headers[1].count = 0;
    if (extent->separator == ',') {
        split_at_commas(&table->headers[0], tokens, &table->header_text);
        return;
    }
    buffer_clear(&table->header_text);
    buffer_add(&table->header_text, tokens->line, extent->end->text - tokens->line);
    row_split(&table->headers[0], tokens, extent->end, extent->rules ? BY_RULE : BY_GAP);
    if (!extent->rules)
        row_split(&table->headers[1], tokens, extent->end, BY_BLANK);
    for (struct row *header = table->headers; header < table->headers + 2; header++)
        for (struct cell *cell = header->cells; cell < header->cells + header->count; cell++)
            cell->text = table->header_text.data + (cell->text - tokens->line);
}

static bool find_columns(const struct table *table, const struct row *row,
                         const struct cell *columns[MOST_CELLS])
{
    const struct row *headers = table->headers;
    return row_match(row, &headers[0], false, columns) ||
           (headers[1].count > 0 &&
            (row_match(row, &headers[1], false, columns) ||
             (row->numbers > 2 && row_match(row, &headers[1], true, columns))));
}

static void add_cell(struct phrase *phrase, const struct cell *cell)
{
    /* A bracket may span several columns, as in "Box(P  R  mAP50)". */
    bool is_stray = cell->length > 0 && cell->text[cell->length - 1] == ')' &&
                    !memchr(cell->text, '(', cell->length);
    phrase_add(phrase, ' ', cell->text, cell->length - is_stray);
}

static bool is_total(const struct cell *label)
{
    return word_is_among(label->text, label->length, "all total overall");
}

static void read_columns(struct table *table, const struct row *row,
                         const struct cell *const *columns, struct readings *readings)
{
    const struct cell *label = &row->cells[0], *metric = NULL, *split = NULL;
    unsigned counters = 0;
    uint64_t names = HASH_SEED;
    for (size_t i = 0; i < row->count; i++) {
        const struct cell *cell = &row->cells[i];
        metric = means_metric(cell->meaning) ? cell : metric;
        split = cell->meaning & WORD_SPLIT ? cell : split;
        if (columns[i])
            counters |= columns[i]->meaning & WORD_COUNTER;
        if (columns[i] && cell->is_number && i < 2)
            names = hash_bytes(names, columns[i]->text, columns[i]->length);
    }
    if (label->length > 0 || !metric) {
        phrase_clear(&table->label);
        bool is_class = label->is_number && !columns[0];
        if ((label->is_text || is_class) && label != metric && label != split && !is_total(label))
            add_cell(&table->label, label);
    }
    for (size_t i = 0; i < row->count; i++) {
        const struct cell *column = columns[i];
        if (!row->cells[i].is_number || !column || !column->is_text ||
            (metric && metric > &row->cells[i] && !(column->meaning & WORD_COUNTER)))
            continue;
        struct reading *reading = readings_add(readings, SOURCE_LAYOUT, row->cells[i].value);
        reading->meaning = column->meaning;
        reading->table = names;
        reading->pace = counters & WORD_STEP ? PACE_STEP : counters ? PACE_EPOCH : PACE_UNKNOWN;
        /* Where the rows name the metrics, the columns are splits or statistics of them. */
        bool of_metric = metric && !(column->meaning & (WORD_METRIC | WORD_COUNTER));
        if (!of_metric || !(column->meaning & WORD_VAGUE))
            add_cell(&reading->name, column);
        if (of_metric) {
            add_cell(&reading->name, metric);
            reading->meaning |= metric->meaning;
        }
        if (reading->meaning & WORD_COUNTER)
            continue;
        phrase_add(&reading->qualifier, ' ', table->label.text, table->label.length);
        reading->detail = table->label.length > 0;
        if (split)
            reading_set_split(reading, split->text, split->length, split->meaning);
    }
}

static bool read_named_row(struct table *table, const struct row *row, struct readings *readings)
{
    const struct cell *name = &row->cells[0], *value = &row->cells[1];
    if (row->count != 2 || !name->is_text || name->has_value)
        return false;
    if (value->length == 0 && name->text[name->length - 1] == '/') {
        phrase_clear(&table->group);
        phrase_add(&table->group, ' ', name->text, name->length - 1);
    }
    if (!value->is_number)
        return false;
    struct reading *reading = readings_add(readings, SOURCE_LAYOUT, value->value);
    if (name->column > strlen("| "))
        phrase_add(&reading->name, '/', table->group.text, table->group.length);
    phrase_add(&reading->name, '/', name->text, name->length);
    reading->meaning = name->meaning;
    return true;
}

bool table_read(struct table *table, struct tokens *tokens, struct readings *readings)
{
    struct extent extent;
    struct row row;
    const struct cell *columns[MOST_CELLS];
    if (!find_extent(tokens, &extent))
        return false;
    if (is_header(&extent)) {
        keep_header(table, tokens, &extent);
        return false;
    }
    bool has_header = extent.separator == table->separator;
    if (extent.rules > 0 && (has_header || extent.rules <= 3)) {
        row_split(&row, tokens, extent.end, BY_RULE);
        if (read_named_row(table, &row, readings))
            return true;
    } else if (table->separator == ',' && extent.words <= 1 && strchr(tokens->body->text, ',')) {
        split_at_commas(&row, tokens, &table->row_text);
        has_header = true;
    } else if (has_header && extent.separator == ' ' && extent.numbers >= MAX(extent.words, 2)) {
        row_split(&row, tokens, extent.end, BY_BLANK);
        if (row.count > 0)
            row_join_label(&row);
    } else {
        return false;
    }
    if (!has_header || row.numbers == 0 || !find_columns(table, &row, columns))
        return false;
    /* Names between the numbers make pairs, not a row. */
    for (size_t i = 1; i < row.count; i++)
        if (row.cells[i].has_value ||
            (means_metric(row.cells[i].meaning) && table->separator == ' '))
            return false;
    read_columns(table, &row, columns, readings);
    return true;
}

void table_free(struct table *table)
{
    buffer_free(&table->header_text);
    buffer_free(&table->row_text);
}
