/* One value of a metric, with whatever tells its series from others of the same name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NAME_SIZE 96
#define READINGS_MAX 256 /* The limit for one line. */

/* A name, or the words that qualify one. */
struct phrase {
    size_t length; /* It is NAME_SIZE if the text did not fit. */
    char text[NAME_SIZE];
};

/* When two series have one name, the earlier source in this list keeps it. */
enum source {
    SOURCE_PATTERN,
    SOURCE_CSV,
    SOURCE_TENSORBOARD,
    SOURCE_WANDB,
    SOURCE_PAIR,   /* A name, a colon or an equals sign, and a number. */
    SOURCE_LAYOUT, /* Anything else that was printed, where only the layout ties value to name. */
    SOURCE_RECAP,  /* See recap.h. */
};

/* What the line counts, which says how often the program prints it. */
enum pace { PACE_UNKNOWN, PACE_STEP, PACE_EPOCH };

struct reading {
    double value;
    enum source source;
    unsigned meaning; /* Of its name. */
    enum pace pace;
    uint64_t table;       /* A hash of the names of its table's first columns, or 0. */
    float batch, batches; /* The 3 and the 10 of [3/10]. `batches` is 0 if the line has none. */
    bool evaluation;      /* Its name or its line says that it is not of the training data. */
    bool is_particular;   /* Its qualifier has a split, a group or a word such as "best". */
    bool is_remark;       /* Its line counts nothing, and has a word such as "final". */
    bool has_split;       /* Its qualifier names a split. */
    bool telling;         /* Its name alone would mislead, so the qualifier is always shown. */
    bool running;         /* It is the mean of the batches so far. */
    bool detail;          /* It is from one of a table's labelled rows, which may be very many. */
    bool beyond_shape; /* It depends on more than the line's shape, as a name with a number does. */
    uint8_t group_length; /* How much of the qualifier's end is a group, such as " fold 2". */
    unsigned value_at, batch_at; /* In a pair, the indices of those numbers among the tokens. */
    struct phrase name, qualifier;
};

/* A zeroed struct is an empty list. */
struct readings {
    struct reading *items;
    size_t count, capacity;
};

/* Adds a reading with no name. Past READINGS_MAX, it returns a spare that is not in the list. */
struct reading *readings_add(struct readings *readings, enum source source, double value);
/* Makes one list the same as another. */
void readings_copy(struct readings *to, const struct readings *from);
void readings_free(struct readings *readings);

/* Adds text, with any `separator` before it unless the phrase is empty. */
void phrase_add(struct phrase *phrase, char separator, const char *text, size_t length);

static inline void phrase_clear(struct phrase *phrase)
{
    phrase->length = 0;
    phrase->text[0] = '\0';
}

/* Returns whether the text fitted, and can be shown in a terminal. */
bool phrase_is_showable(const struct phrase *phrase);
