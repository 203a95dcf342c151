#include "metrics/recap.h"

#include "base/text.h"

static bool is_prefix(const struct token *token)
{
    return token->kind == TOKEN_WORD && token[1].mark == ':' && skip_prefix(token->text, "wandb:");
}

bool recap_read(bool *in_summary, const struct tokens *tokens, struct readings *readings)
{
    const struct token *prefix = is_prefix(tokens->first) ? tokens->first : tokens->body;
    if (!is_prefix(prefix))
        return false;
    const struct token *name = prefix + 2, *value = tokens->end - 1;
    if (name > value || value->mark == ':')
        *in_summary = name < value && skip_prefix(name->text, "Run summary:");
    if (!*in_summary || name >= value || value->kind != TOKEN_NUMBER || !value->gap)
        return true;
    /* The summary also has settings, and texts that end in a number. */
    size_t length = token_end(value - 1) - name->text;
    unsigned meaning = word_meaning(name->text, length);
    if (!means_metric(meaning))
        return true;
    struct reading *reading = readings_add(readings, SOURCE_RECAP, value->value);
    phrase_add(&reading->name, ' ', name->text, length);
    reading->meaning = meaning;
    reading->is_particular = true; /* No line of the job's own may continue it. */
    return true;
}

static bool is_copy(const struct series *own, const struct series *const *series, size_t count)
{
    for (size_t i = 0; own->first.source == SOURCE_RECAP && i < count; i++) {
        const struct reading *other = &series[i]->first;
        if (other->source == SOURCE_WANDB ||
            (other->source != SOURCE_RECAP && streq(other->name.text, own->first.name.text)))
            return true;
    }
    return false;
}

size_t recap_leave_out(const struct series **series, size_t count)
{
    /* Only copies drop out, so at each turn the list has all that is_copy() looks for. */
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_copy(series[i], series, count))
            series[kept++] = series[i];
    return kept;
}
