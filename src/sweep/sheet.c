#include "sweep/sheet.h"

#include <csv.h>
#include <string.h>

#include "base/alloc.h"

/* libcsv's buffer grows by this much at a time, which by default is too little for a long cell. */
#define BLOCK_SIZE (64 * KIB)

struct builder {
    struct sheet *sheet;
    struct row row; /* the one being read; `at` is NULL until it has begun */
};

static void end_cell(void *text, size_t length, void *context)
{
    struct builder *builder = context;
    if (builder->sheet->cells.count > INPUT_MAX_VALUES)
        return;
    strings_add_owned(&builder->sheet->cells, xstrndup(length ? text : "", length));
    builder->row.count++;
    builder->row.filled += length > 0;
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    struct builder *builder = context;
    struct sheet *sheet = builder->sheet;
    bool blank = builder->row.filled == 0;
    if (!blank)
        APPEND(sheet->rows, sheet->count) = builder->row;
    builder->row = (struct row){.first = sheet->cells.count, .after_blank = blank};
}

static int is_space_only(unsigned char c)
{
    return c == ' ';
}

int sheet_read(struct sheet *sheet, const struct input *input, const char *start, char separator,
               size_t max_rows, struct error *err)
{
    struct builder builder = {sheet};
    struct csv_parser parser;
    int result = 0;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&parser, separator);
    csv_set_blk_size(&parser, BLOCK_SIZE);
    if (separator == '\t')
        csv_set_space_func(&parser, is_space_only);

    /* A line at a time, to know where each row begins. */
    for (const char *line = start; *line && sheet->count < max_rows;) {
        size_t length = strcspn(line, "\n");
        length += line[length] == '\n';
        if (!builder.row.at)
            builder.row.at = line;
        if (csv_parse(&parser, line, length, end_cell, end_row, &builder) < length) {
            result = input_refuse(input, builder.row.at, err,
                                  "a double quote is out of place; put the whole value in "
                                  "quotes, and write each quote inside it twice");
            goto out;
        }
        line += length;
    }
    if (csv_fini(&parser, end_cell, end_row, &builder) != 0)
        result = input_refuse(input, builder.row.at, err, "a double quote is never closed");
    else if (sheet->cells.count > INPUT_MAX_VALUES)
        result = input_refuse_size(input, err);
out:
    csv_free(&parser);
    return result;
}

void sheet_free(struct sheet *sheet)
{
    strings_free(&sheet->cells);
    free(sheet->rows);
    *sheet = (struct sheet){0};
}
