/* Says what a word of a training log means. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum meaning {
    /* A compound such as val_loss or EvalResult has these meanings if one of its parts does. */
    WORD_METRIC = 1 << 0,
    WORD_AMBIGUOUS = 1 << 1, /* Alone, as "error" or "size", it often means something else. */
    WORD_SETTING = 1 << 2,
    WORD_CONFIG = 1 << 3,    /* It introduces a list of settings. */
    WORD_RESULT = 1 << 4,    /* It introduces a list of metrics. */
    WORD_HAS_SPLIT = 1 << 5, /* It names a split of the data, alone or as one of its parts. */

    WORD_TRAINING = 1 << 6,
    WORD_EVALUATION = 1 << 7,
    WORD_BEST = 1 << 8,
    WORD_PREFIX = 1 << 9,     /* It is part of a name that follows it. */
    WORD_SPLIT_KEY = 1 << 10, /* Its value is a split, as in "phase": "val". */
    WORD_STEP = 1 << 11,
    WORD_EPOCH = 1 << 12,
    WORD_REPEAT = 1 << 13,    /* It counts whole runs, such as folds. */
    WORD_VAGUE = 1 << 14,     /* It ends a phrase but names nothing, as in "loss on test set". */
    WORD_STATISTIC = 1 << 15, /* Alone, it describes the metric before it. */
    WORD_LINK = 1 << 16,      /* It may stand between a name and its value. */
    WORD_PLAIN = 1 << 17,     /* An article, a preposition or a unit, which labels nothing. */
    WORD_HEADING = 1 << 18,   /* It may stand beside a split in a heading. */
    WORD_WRAPPER = 1 << 19,   /* A type whose text has its value in brackets. */
    WORD_NOT_FINITE = 1 << 20,
    WORD_LEVEL = 1 << 21,     /* A level of logging, in capitals. */
    WORD_ALARM = 1 << 22,     /* Such a level, from WARNING up. */
    WORD_NUMBERED = 1 << 23,  /* It has a digit, dot or slash, so it may differ in each line. */
    WORD_EXCEPTION = 1 << 24, /* It ends as the name of an error or a warning does. */

    WORD_STATUS = 1 << 25,  /* It says what a program did, which may differ in each epoch. */
    WORD_SOURCE = 1 << 26,  /* It says that values come from a saved model. */
    WORD_GROUP = 1 << 27,   /* It numbers a part of the data, such as a fold. */
    WORD_PROCESS = 1 << 28, /* It numbers the job's processes. */
    WORD_COUNTS = 1 << 29,  /* It is a counter with its number attached, as in epoch3. */
    WORD_RESUME = 1 << 30,

    WORD_SPLIT = WORD_TRAINING | WORD_EVALUATION,
    WORD_COUNTER = WORD_STEP | WORD_EPOCH,
};

enum { WORD_CACHE_BITS = 11 };

/* A log repeats a few words, so their meanings are cached. A zeroed struct is ready. */
struct word_cache {
    struct {
        uint64_t hash;
        unsigned meaning;
    } slots[1 << WORD_CACHE_BITS];
};

/* Returns a set of enum meaning. Only one thread may call it. */
unsigned word_meaning(const char *word, size_t length);

/* The same, given a hash of the word's bytes. */
static inline unsigned word_meaning_cached(struct word_cache *cache, const char *word,
                                           size_t length, uint64_t hash)
{
    size_t slot = hash >> (64 - WORD_CACHE_BITS);
    if (cache->slots[slot].hash != hash) {
        cache->slots[slot].hash = hash;
        cache->slots[slot].meaning = word_meaning(word, length);
    }
    return cache->slots[slot].meaning;
}

/* Whether a word, in any case, is one of some others that have blanks between them. */
bool word_is_among(const char *word, size_t length, const char *others);

static inline bool ends_with(const char *word, size_t length, const char *ending)
{
    size_t size = strlen(ending);
    return length >= size && word[length - 1] == ending[size - 1] &&
           memcmp(word + length - size, ending, size) == 0;
}

/* A name such as loss_weight has a metric in it, but is a setting. */
static inline bool means_metric(unsigned meaning)
{
    return (meaning & (WORD_METRIC | WORD_SETTING)) == WORD_METRIC;
}
