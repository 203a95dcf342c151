#include "base/text.h"

#include "base/alloc.h"

void copy_text(char *to, size_t size, const char *from)
{
    size_t length = strnlen(from, size - 1);
    memmove(to, from, length);
    to[length] = '\0';
}

size_t utf8_decode(const char *text, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t value = bytes[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code = value;
    return length;
}

void utf8_add(struct buffer *out, uint32_t code)
{
    static const unsigned char lead[] = {0, 0xc0, 0xe0, 0xf0};
    int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    buffer_add_char(out, lead[tail] | code >> 6 * tail);
    while (tail--)
        buffer_add_char(out, 0x80 | (code >> 6 * tail & 0x3f));
}

bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* Returns the length of the character at `text` if it is safe to show, or else 0. */
static size_t showable(const char *text)
{
    uint32_t code;
    size_t length = utf8_decode(text, &code);
    return is_control(code) ? 0 : length;
}

static void add_escaped(struct buffer *out, const char *text, const char *also)
{
    while (*text) {
        size_t length = showable(text);
        if (length && strchr(also, *text))
            buffer_add_char(out, '\\');
        if (length)
            buffer_add(out, text, length);
        else if (*text == '\n' || *text == '\t')
            buffer_add_text(out, *text == '\n' ? "\\n" : "\\t");
        else
            buffer_printf(out, "\\x%02x", (unsigned char)*text);
        text += MAX(length, 1);
    }
}

void text_add_inert(struct buffer *out, const char *text)
{
    add_escaped(out, text, "");
}

char *text_inert(const char *text)
{
    struct buffer out = {0};
    text_add_inert(&out, text);
    return buffer_take(&out);
}

void text_add_quoted(struct buffer *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=.,/:@%";
    if (*word && *word != '=' && !word[strspn(word, plain)]) {
        buffer_add_text(out, word);
        return;
    }
    const char *c = word;
    while (showable(c))
        c += showable(c);
    if (*c) {
        buffer_add_text(out, "$'");
        add_escaped(out, word, "\\'");
    } else {
        buffer_add_char(out, '\'');
        for (c = word; *c; c++)
            buffer_add(out, *c == '\'' ? "'\\''" : c, *c == '\'' ? 4 : 1);
    }
    buffer_add_char(out, '\'');
}

enum { LONGEST_GUESS = 32 };

/* Counts the edits between two short words. Swapping two adjacent letters is one edit. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[LONGEST_GUESS + 1][LONGEST_GUESS + 1];
    for (size_t i = 0; i <= a_length; i++)
        for (size_t j = 0; j <= b_length; j++) {
            size_t best = MAX(i, j);
            if (i && j) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[a_length][b_length];
}

void guess_offer(struct guess *guess, const char *candidate)
{
    size_t typed_length = strlen(guess->typed), length = strlen(candidate);
    if (typed_length > LONGEST_GUESS || length > LONGEST_GUESS)
        return;
    size_t distance = edit_distance(guess->typed, typed_length, candidate, length);
    bool near = distance <= 1 + typed_length / 6 ||
                (typed_length >= 3 && strstr(candidate, guess->typed)) ||
                (length >= 3 && skip_prefix(guess->typed, candidate));
    if (near && (!guess->best || distance < guess->distance)) {
        guess->best = candidate;
        guess->distance = distance;
    }
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t length)
{
    for (const unsigned char *byte = bytes; length--; byte++)
        seed = (seed ^ *byte) * UINT64_C(0x100000001b3);
    return seed;
}
