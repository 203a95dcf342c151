#include "metrics/sections.h"

#include "base/alloc.h"
#include "base/text.h"
#include "metrics/qualifiers.h"

static void open_section(struct section *section, const struct token *split)
{
    phrase_clear(&section->split);
    section->opening = 0;
    section->meaning = split ? split->meaning : 0;
    if (split)
        phrase_add(&section->split, ' ', split->text,
                   MIN(split->length, strcspn(split->text, ".")));
}

static bool is_on(const struct token *token)
{
    return token->length == 2 && skip_prefix(token->text, "on");
}

/* Returns the split that the line announces, or NULL if it says anything more. */
static const struct token *find_heading(const struct tokens *tokens)
{
    const struct token *split = NULL;
    for (const struct token *token = tokens->end - 1; token >= tokens->body; token--) {
        if (token->meaning & WORD_NUMBERED && !(token->meaning & (WORD_SPLIT | WORD_HEADING)))
            break; /* It is the name of a logger or a file. */
        if (split && is_on(token))
            break; /* Any words may say what is done "on the test set". */
        if (token->meaning & WORD_SPLIT)
            split = token;
        else if (token->kind == TOKEN_NUMBER ? !(token[-1].meaning & WORD_COUNTER)
                 : token->kind == TOKEN_WORD
                     ? !(token->meaning & (WORD_HEADING | WORD_PLAIN | WORD_COUNTER))
                     : token->kind == TOKEN_PERCENT)
            return NULL;
    }
    return split;
}

static void find_topic(struct section *section, const struct tokens *tokens)
{
    const struct token *topic = tokens->end - 1;
    topic -= topic->kind == TOKEN_SIGN;
    const struct token *lead =
        topic - 1 - (topic[-1].kind == TOKEN_SIGN || topic[-1].meaning & WORD_PLAIN);
    if (topic->kind == TOKEN_WORD && !topic->meaning && lead < topic - 1 &&
        lead->meaning & WORD_RESULT) {
        phrase_clear(&section->topic);
        phrase_add(&section->topic, ' ', topic->text, topic->length);
    }
}

static bool was_seen(const struct section *section, uint64_t names)
{
    return section->seen[names % LENGTH(section->seen)] == names;
}

/* A section holds one set of results. It ends where a line of the training comes again. */
static bool goes_on(struct section *section, uint64_t names)
{
    if (!section->opening) {
        section->opening = names;
        return true;
    }
    /* A section that begins with the names of the training may go on with more of them. */
    bool is_training = was_seen(section, section->opening)
                           ? section->repeats && names == section->latest
                           : was_seen(section, names);
    bool repeats = names == section->opening && was_seen(section, names);
    return !repeats && !is_training;
}

static const struct token *find_split(const struct tokens *tokens)
{
    const struct token *token = tokens->end;
    while (token > tokens->first && !(token->meaning & WORD_SPLIT))
        token--;
    return token;
}

static void qualify(const struct section *section, struct reading *reading)
{
    if (reading->source == SOURCE_LAYOUT && reading->qualifier.length == 0)
        reading->qualifier = section->topic;
    if (section->split.length > 0)
        reading_set_split(reading, section->split.text, section->split.length, section->meaning);
}

/*
 * Under a heading, a line that repeats the last line's step is the result at that step. The first
 * such line decides for all, as a series must not be parted by a chance agreement.
 */
static bool is_counted_result(struct section *section, const struct reading *reading, double counts)
{
    if (section->split.length == 0 || section->opening || !reading->pace || reading->batches)
        return false;
    if (section->counted == COUNTED_UNSEEN)
        section->counted = counts == section->counts ? COUNTED_RESULTS : COUNTED_TRAINING;
    return section->counted == COUNTED_RESULTS;
}

void section_read(struct section *section, const struct tokens *tokens, struct readings *readings)
{
    const struct reading *last = NULL;
    unsigned meanings = 0;
    double counts = 1;
    for (size_t i = 0; i < readings->count; i++) {
        meanings |= readings->items[i].meaning;
        if (readings->items[i].meaning & WORD_COUNTER)
            counts += readings->items[i].value;
        else
            last = &readings->items[i];
    }
    if (!last) {
        const struct token *split = tokens->meanings & WORD_SPLIT ? find_heading(tokens) : NULL;
        /* "Training..." only says that the work goes on. */
        bool has_results =
            split && (split->meaning & WORD_EVALUATION || tokens->meanings & WORD_RESULT ||
                      (is_on(split - 1) && split[1].meaning & WORD_VAGUE));
        if (split || meanings)
            open_section(section, has_results ? split : NULL);
        if (tokens->meanings & WORD_RESULT)
            find_topic(section, tokens);
        return;
    }
    bool is_result = is_counted_result(section, last, counts);
    if (meanings & WORD_COUNTER)
        section->counts = counts;
    if (last->pace != PACE_UNKNOWN && !is_result) {
        /* A summary without a label often follows the batches of an evaluation. */
        open_section(section, last->batches && last->evaluation ? find_split(tokens) : NULL);
        phrase_clear(&section->topic);
        return;
    }
    uint64_t names = hash_bytes(readings->count, last->name.text, last->name.length);
    names = hash_bytes(names, last->qualifier.text, last->qualifier.length);
    if (section->split.length > 0 &&
        (last->has_split || meanings & WORD_HAS_SPLIT || !goes_on(section, names)))
        open_section(section, NULL);
    if (section->split.length == 0) {
        section->repeats = names == section->latest;
        section->latest = section->seen[names % LENGTH(section->seen)] = names;
    }
    for (size_t i = 0; (section->split.length || section->topic.length) && i < readings->count; i++)
        qualify(section, &readings->items[i]);
}

void section_preview(const struct section *section, const struct tokens *tokens,
                     struct readings *readings)
{
    if (section->split.length == 0 && section->topic.length == 0)
        return;
    struct section copy = *section;
    section_read(&copy, tokens, readings);
}
