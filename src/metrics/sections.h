/* Carries a heading such as "Validation results:" over to the lines below it. */
#pragma once

#include "metrics/reading.h"
#include "metrics/tokens.h"

/* A zeroed struct is ready. */
struct section {
    struct phrase split; /* The split that is open, or an empty phrase. */
    unsigned meaning;    /* That of the split. */
    struct phrase topic; /* The "bbox" of "Results for bbox:". */
    double counts;     /* One more than the sum of the counters in the latest line that had any. */
    uint64_t opening;  /* A hash of the names in the section's first line, or 0. */
    uint64_t latest;   /* The same for the latest line outside a section. */
    uint64_t seen[61]; /* The same for recent such lines. */
    bool repeats;      /* The latest followed one with the same names. */

    /* What a line with a counter is when it follows a heading. */
    enum { COUNTED_UNSEEN, COUNTED_RESULTS, COUNTED_TRAINING } counted;
};

/* Call it for each complete line. It may qualify the readings. */
void section_read(struct section *section, const struct tokens *tokens, struct readings *readings);

/* Qualifies the readings of a redraw as they would be if its line ended there. */
void section_preview(const struct section *section, const struct tokens *tokens,
                     struct readings *readings);
