#include "metrics/scanner.h"

#include "metrics/recap.h"

/* Puts the last line's dangling name before a line that begins with its value. */
static void unwrap(struct scanner *scanner, const char *line)
{
    const struct token *first = scanner->tokens.first;
    if (scanner->wrapped.length == 0 || first->kind != TOKEN_NUMBER || first->total ||
        (first[1].kind != TOKEN_END && first[2].kind != TOKEN_SIGN))
        return;
    buffer_clear(&scanner->joined);
    buffer_printf(&scanner->joined, "%s%s", scanner->wrapped.data, line);
    tokens_read(&scanner->tokens, scanner->joined.data);
}

static void note_dangling_name(struct scanner *scanner)
{
    const struct token *sign = scanner->tokens.end - 1, *name = sign - 1;
    struct phrase text;
    phrase_clear(&text);
    if (sign->kind == TOKEN_SIGN && means_metric(name->meaning) && !name->quoted) {
        name -= (name[-1].meaning & WORD_SPLIT) != 0;
        phrase_add(&text, ' ', name->text, token_end(sign) - name->text);
    }
    buffer_clear(&scanner->wrapped);
    if (text.length > 0)
        buffer_printf(&scanner->wrapped, "%s ", text.text);
}

static void read_pairs(struct scanner *scanner, struct readings *readings)
{
    const struct tokens *tokens = &scanner->tokens;
    uint64_t key =
        tokens->shape + 2 * (tokens->body - tokens->first) + scanner->pairs.has_running_means;
    if (shapes_recall(&scanner->shapes, key, tokens, readings))
        return;
    pairs_read(&scanner->pairs, tokens, readings);
    shapes_keep(&scanner->shapes, key, tokens, readings);
}

void scanner_read(struct scanner *scanner, const char *line, bool redraw, struct readings *readings)
{
    struct tokens *tokens = &scanner->tokens;
    struct diagnostics diagnostics = scanner->diagnostics;
    readings->count = 0;
    tokens_read(tokens, line);
    bool in_recap = scanner->in_recap;
    if (recap_read(redraw ? &in_recap : &scanner->in_recap, tokens, readings))
        return;
    bool skipped = is_diagnostic(redraw ? &diagnostics : &scanner->diagnostics, line, tokens);
    unwrap(scanner, line);
    if (!skipped && !table_read(&scanner->table, tokens, readings) && tokens->numbers > 0)
        read_pairs(scanner, readings);
    if (redraw) {
        section_preview(&scanner->section, tokens, readings);
    } else {
        section_read(&scanner->section, tokens, readings);
        note_dangling_name(scanner);
    }
}

void scanner_free(struct scanner *scanner)
{
    tokens_free(&scanner->tokens);
    shapes_free(&scanner->shapes);
    table_free(&scanner->table);
    buffer_free(&scanner->wrapped);
    buffer_free(&scanner->joined);
}
