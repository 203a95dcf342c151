/* Handles text that may hold any bytes, none of which may act on a terminal or shell. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/buffer.h"

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* Returns what follows `prefix` in `text`, or NULL if the text does not begin with it. */
static inline const char *skip_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* Copies as much as fits, and always ends the copy with a NUL. */
void copy_text(char *to, size_t size, const char *from);

/* Returns the length of the character that begins a string, or 0 if it is not valid UTF-8. */
size_t utf8_decode(const char *text, uint32_t *code);
void utf8_add(struct buffer *out, uint32_t code);

/* Returns whether a terminal would act on this character, or reorder text because of it. */
bool is_control(uint32_t code);

/* Adds text that is safe to show: control characters and invalid bytes become \n or \xNN. */
void text_add_inert(struct buffer *out, const char *text);
/* Returns a copy that is safe to show in the same way. The caller frees it. */
char *text_inert(const char *text);

/* Adds one word that bash and zsh read back byte for byte, and that is safe to show. */
void text_add_quoted(struct buffer *out, const char *word);

/* Finds what a mistyped word meant: offer each candidate, then read `best`, which may be NULL. */
struct guess {
    const char *typed, *best;
    size_t distance;
};
void guess_offer(struct guess *guess, const char *candidate);

/* FNV-1a. Names on disk depend on it, so it never changes. Chain calls through `seed`. */
#define HASH_SEED UINT64_C(0xcbf29ce484222325)
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t length);

static inline uint64_t hash_text(uint64_t seed, const char *text)
{
    return hash_bytes(seed, text, strlen(text) + 1);
}

static inline const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
