#include "sweep/quote.h"

#include "base/text.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@%"

enum { DEEPEST = 16 };

/* Returns the end of the word, simple string or list that begins `text`, or NULL. */
static const char *skip_hydra_element(const char *text, int depth)
{
    if (depth > 0 && (*text == '"' || *text == '\'')) {
        const char *close = text + 1 + strcspn(text + 1, "\"'\\");
        return *close == *text ? close + 1 : NULL;
    }
    if (*text != '[') {
        size_t length = strspn(text, PLAIN);
        return length ? text + length : NULL;
    }
    if (text[1] == ']')
        return text + 2;
    if (depth == DEEPEST)
        return NULL;
    do {
        text = skip_hydra_element(text + 1 + strspn(text + 1, " "), depth + 1);
    } while (text && *text == ',');
    return text && *text == ']' ? text + 1 : NULL;
}

void quote_for_hydra(struct buffer *out, const char *value)
{
    const char *end = skip_hydra_element(value, 0);
    if (end && !*end) {
        buffer_add_text(out, value);
        return;
    }
    buffer_add_char(out, '\'');
    while (*value) {
        /* Backslashes need doubling only when a quote follows them, even the closing one. */
        size_t run = strspn(value, "\\");
        buffer_add(out, value, run);
        if (value[run] == '\'' || !value[run])
            buffer_add(out, value, run);
        value += run;
        if (*value == '\'')
            buffer_add_char(out, '\\');
        if (*value)
            buffer_add_char(out, *value++);
    }
    buffer_add_char(out, '\'');
}

/* Returns the quote that is open at the end of a command, or "". Each $( ) has its own quotes. */
static const char *open_quote(const char *command)
{
    char open[DEEPEST + 1] = {0};
    size_t depth = 0;
    for (const char *c = command; *c; c++) {
        char inner = open[depth];
        if (depth > 0 && *c == (inner == '(' ? ')' : inner))
            depth--;
        else if (inner == '\'')
            continue;
        else if (*c == '\\' && c[1])
            c++;
        else if (depth < DEEPEST && skip_prefix(c, "$("))
            open[++depth] = *++c;
        else if (depth < DEEPEST && strchr(inner == '"' ? "`" : "`\"'(", *c))
            open[++depth] = *c;
    }
    return open[depth] == '"' ? "\"" : open[depth] == '\'' ? "'" : "";
}

void quote_for_sh(struct buffer *command, const char *text)
{
    if (*text && !text[strspn(text, PLAIN)]) {
        buffer_add_text(command, text);
        return;
    }
    const char *quote = open_quote(buffer_text(command));
    buffer_printf(command, "%s'", quote);
    for (; *text; text++)
        if (*text == '\'')
            buffer_add_text(command, "'\\''");
        else
            buffer_add_char(command, *text);
    buffer_printf(command, "'%s", quote);
}
