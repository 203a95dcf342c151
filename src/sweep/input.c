#include "sweep/input.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define FENCE "```"

enum { BYTE_ORDER_MARK = 0xfeff, HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00 };

struct encoding {
    size_t width;
    bool big_endian;
};

int input_refuse(const struct input *input, const char *at, struct error *err, const char *format,
                 ...)
{
    struct error why;
    va_list args;
    va_start(args, format);
    vsnprintf(why.text, sizeof why.text, format, args);
    va_end(args);
    size_t line = 1;
    for (const char *c = input->text; c < at; c++)
        line += *c == '\n';
    return refuse(err, "%s, line %zu: %s", input->name, line, why.text);
}

int input_refuse_size(const struct input *input, struct error *err)
{
    return refuse(err, "%s has more than the limit of %d values; split it into several batches",
                  input->name, INPUT_MAX_VALUES);
}

static uint32_t unit_at(const struct buffer *bytes, size_t offset, const struct encoding *encoding)
{
    uint32_t unit = 0;
    if (offset + encoding->width > bytes->length)
        return 0;
    for (size_t i = 0; i < encoding->width; i++) {
        size_t byte = encoding->big_endian ? i : encoding->width - 1 - i;
        unit = unit << 8 | (unsigned char)bytes->data[offset + byte];
    }
    return unit;
}

/* UTF-16 and UTF-32 have a byte order mark, or zeros in their first two characters. */
static const struct encoding *wide_encoding(const struct buffer *bytes)
{
    static const struct encoding encodings[] = {{4, false}, {4, true}, {2, false}, {2, true}};
    for (const struct encoding *e = encodings; e < encodings + LENGTH(encodings); e++) {
        uint32_t first = unit_at(bytes, 0, e), second = unit_at(bytes, e->width, e);
        if (first == BYTE_ORDER_MARK || (first && first < 0x80 && second && second < 0x80))
            return e;
    }
    return NULL;
}

static bool is_surrogate(uint32_t unit, uint32_t kind)
{
    return unit >= kind && unit < kind + 0x400;
}

/* An invalid character becomes a NUL, for which the file is later refused. */
static void convert_to_utf8(struct buffer *bytes, const struct encoding *encoding)
{
    struct buffer text = {0};
    for (size_t at = 0; at < bytes->length; at += encoding->width) {
        uint32_t code = unit_at(bytes, at, encoding);
        uint32_t next = unit_at(bytes, at + encoding->width, encoding);
        if (is_surrogate(code, HIGH_SURROGATE) && is_surrogate(next, LOW_SURROGATE)) {
            code = 0x10000 + ((code - HIGH_SURROGATE) << 10) + (next - LOW_SURROGATE);
            at += encoding->width;
        }
        bool valid = code <= 0x10ffff && !is_surrogate(code, HIGH_SURROGATE) &&
                     !is_surrogate(code, LOW_SURROGATE);
        utf8_add(&text, valid ? code : 0);
    }
    buffer_free(bytes);
    *bytes = text;
}

/* Fixes line endings, and drops the byte order marks of joined files. Returns the new length. */
static size_t normalize_lines(char *text, size_t length)
{
    /* A carriage return ends lines only in a file with no line feeds. Elsewhere it may be data. */
    bool returns_only = !memchr(text, '\n', length - (length > 0));
    char *to = text;
    for (const char *from = text; from < text + length;) {
        if ((to == text || to[-1] == '\n') && skip_prefix(from, UTF8_MARK)) {
            from += strlen(UTF8_MARK);
        } else if (*from == '\n' || (*from == '\r' && returns_only && from[1] != '\n')) {
            while (to > text && to[-1] == '\r')
                to--;
            *to++ = '\n';
            from++;
        } else {
            *to++ = *from++;
        }
    }
    to -= to > text && to[-1] == '\r';
    *to = '\0';
    return to - text;
}

/* Text that was copied from a README or a chat may still have its code fence. */
static void erase_code_fence(char *text)
{
    char *open = text + strspn(text, " \n");
    char *close = skip_prefix(open, FENCE) ? strstr(open, "\n" FENCE) : NULL;
    if (close) {
        memset(open, ' ', strcspn(open, "\n"));
        memset(close + 1, ' ', strlen(FENCE));
    }
}

int input_read(struct input *input, const char *path, struct error *err)
{
    bool piped = streq(path, "-");
    struct buffer bytes = {0};
    *input = (struct input){piped ? "standard input" : path};
    if (piped ? read_all(STDIN_FILENO, input->name, INPUT_MAX_BYTES, &bytes, err) < 0
              : read_file(path, INPUT_MAX_BYTES, &bytes, err) < 0) {
        buffer_free(&bytes);
        /* The user chose the file, so it is a refusal. */
        return err ? refuse(err, "%s", err->text) : -1;
    }
    const struct encoding *encoding = wide_encoding(&bytes);
    if (encoding)
        convert_to_utf8(&bytes, encoding);
    size_t length = bytes.length;
    input->text = buffer_take(&bytes);
    if (skip_prefix(input->text, "PK\3\4") || skip_prefix(input->text, "\xd0\xcf\x11\xe0"))
        return refuse(err, "%s is a workbook or an archive, not text; save it as CSV", input->name);
    length = normalize_lines(input->text, length);
    if (strlen(input->text) < length)
        return input_refuse(input, strchr(input->text, '\0'), err,
                            "a NUL or a broken character cannot be passed to a command; "
                            "save the file as UTF-8 text");
    erase_code_fence(input->text);
    return 0;
}

void input_free(struct input *input)
{
    free(input->text);
    input->text = NULL;
}
