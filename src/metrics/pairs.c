#include "metrics/pairs.h"

#include <string.h>

#include "metrics/spaced.h"

enum { LONGEST_BRACKET = 32 };

/* Returns the bracket that closes this one, or the end of the line. */
static const struct token *find_closing(const struct token *token)
{
    for (int depth = 0; token->kind != TOKEN_END; token++)
        if ((depth += is_opening(token) - is_closing(token)) == 0)
            break;
    return token;
}

/* Unwraps '0.5', [0.5] and tensor(0.5). Returns NULL if the tokens are not one number. */
static const struct token *find_value(const struct token *sign)
{
    const struct token *name = sign - 1, *token = sign + 1;
    if (token->meaning & WORD_WRAPPER && token[1].mark == '(')
        token += 2;
    if (token->mark == '[' && token[1].kind == TOKEN_NUMBER && token[2].mark == ']')
        return !token[1].whole || name->meaning & WORD_COUNTER ? token + 1 : NULL;
    token += token->mark == '"' || token->mark == '\'';
    return token->kind == TOKEN_NUMBER ? token : NULL;
}

/* The last word of "loss on the test set" or "loss over 10 batches" says little by itself. */
static bool ends_phrase(const struct token *word)
{
    bool is_object = word[-1].whole && word[-2].meaning & WORD_PLAIN;
    return !word->quoted && !(word->meaning & WORD_METRIC) &&
           (word->meaning & WORD_VAGUE || is_object);
}

/* A launcher's banner numbers its processes, devices and signals. */
static bool is_about_process(const struct token *name, const struct token *value)
{
    if (name->meaning & WORD_PROCESS && name[-1].mark == '[' && value[1].mark == ']')
        return true;
    return word_is_among(name->text, name->length,
                         "local_rank global_rank node_rank world_size member using sigterm sigint "
                         "sighup sigkill sigusr1 sigusr2 sigxcpu");
}

/* The number of "by more than tol=0.1" is a threshold. */
static bool is_threshold(const struct token *name)
{
    return !means_metric(name->meaning) && word_is_among(name[-1].text, name[-1].length, "than");
}

/* Adds a pair whose name is the word before the sign, and finds the metric that it belongs to. */
static void read_named(struct line *line, const struct token *name, const struct token *value)
{
    bool is_rate = name->meaning & WORD_COUNTER && !value->whole &&
                   name[-1].meaning & (WORD_SPLIT | WORD_PLAIN); /* "gain per episode" */
    const struct token *metric =
        (is_rate || ends_phrase(name)) && !value->total ? line_find_metric(line, name) : NULL;
    if (metric && name->meaning & WORD_COUNTER) {
        line_add_pair(line, SOURCE_LAYOUT, metric, metric, value, 0);
        return;
    }
    struct reading *reading = line_add_pair(line, SOURCE_PAIR, name, name, value, 0);
    if (reading && metric && !(reading->meaning & WORD_METRIC)) {
        phrase_add(&reading->qualifier, ' ', metric->text, metric->length);
        reading->meaning |= WORD_METRIC;
        reading->telling = true;
    }
}

static void note_stated_split(struct line *line, const struct token *value)
{
    value += value->mark == '"' || value->mark == '\'';
    if (value->meaning & WORD_SPLIT && !line->stated_split)
        line->stated_split = value;
}

/* Reads what a colon or an equals sign ties together. Returns the last token that it used. */
static const struct token *read_signed(struct line *line, const struct token *sign)
{
    const struct token *name = sign - 1, *value = find_value(sign), *first;
    if (!value) {
        if (name->quoted && sign[1].mark == '{' && line->depth++ < DEEPEST_GROUP)
            line->groups[line->depth - 1] = name;
        bool has_list = is_opening(sign + 1) || sign[2].kind == TOKEN_SIGN; /* Unlike opt=adam. */
        if (name->meaning & WORD_CONFIG && has_list && sign >= line->settings_end)
            line->settings_end = find_closing(is_opening(sign + 1) ? sign + 1 : line->tokens->end);
        if (name->meaning & WORD_SPLIT_KEY)
            note_stated_split(line, sign + 1);
        return sign;
    }
    /* cuda:0 and train.py:12: are not metrics. */
    bool is_address = value->whole && !name->quoted && sign->mark == ':' &&
                      (value->text == sign->text + 1 || (value[1].mark == ':' && !value[1].gap));
    if (is_address && !line_is_counter(line, name) &&
        (!means_metric(name->meaning) || name->meaning & WORD_AMBIGUOUS ||
         memchr(name->text, '.', name->length)))
        return sign;
    if (!line_is_counter(line, name) &&
        (is_threshold(name) || (value->whole && is_about_process(name, value)))) {
        line->phrase = value + 1;
        return value;
    }
    if (name->kind == TOKEN_WORD && !(name->meaning & WORD_LEVEL))
        read_named(line, name, value);
    else if (is_closing(name) && (first = find_word_before_bracket(name)))
        line_add_pair(line, SOURCE_LAYOUT, first, name, value, 0);
    else if (name->whole && means_metric(name[-1].meaning))
        line_add_pair(line, SOURCE_LAYOUT, name - 1, name, value, 0);
    else if (!value->total && (first = line_find_metric(line, name)))
        line_add_pair(line, SOURCE_LAYOUT, first, first, value, 0);
    else
        return sign;
    if (value->total)
        line_note_position(line, value);
    return value;
}

/* In "(AP) @[ IoU=0.50 | area=all ] = 0.4", the conditions are part of the name. */
static const struct token *read_conditioned(struct line *line, const struct token *at)
{
    const struct token *name = at - 1 - is_closing(at - 1), *closing = at + 2;
    while (closing->kind != TOKEN_END && closing->mark != ']' && closing - at < LONGEST_BRACKET)
        closing++;
    if (name->kind != TOKEN_WORD || closing->mark != ']' || closing[1].kind != TOKEN_SIGN ||
        closing[2].kind != TOKEN_NUMBER || line->depth > DEEPEST_GROUP)
        return at;
    struct reading *reading = line_add(line, SOURCE_LAYOUT, closing + 2, 0);
    reading->meaning |= name->meaning | WORD_METRIC;
    reading->beyond_shape = true;
    phrase_add(&reading->name, '/', name->text, name->length);
    char separator = '@';
    for (const struct token *token = at + 2; token < closing; token++) {
        if (token->mark != '|')
            phrase_add(&reading->name, separator, token->text, token->length);
        separator = token->mark == '|' ? ' ' : '\0';
    }
    return closing + 2;
}

/* Python prints settings as calls, such as Namespace(lr=0.1) or Dropout(p=0.5). */
static void note_call(struct line *line, const struct token *word)
{
    if (word[1].mark == '(' && !word[1].gap && word >= line->settings_end &&
        !(word->meaning & (WORD_RESULT | WORD_METRIC | WORD_SPLIT | WORD_COUNTER)))
        line->settings_end = find_closing(word + 1);
}

void pairs_read(struct pairs *pairs, const struct tokens *tokens, struct readings *readings)
{
    struct line line;
    line_start(&line, pairs, tokens, readings, tokens->first);
    for (const struct token *token = tokens->first; token < tokens->end; token++) {
        if (token->kind == TOKEN_WORD) {
            qualifiers_note(&line.qualifiers, token);
            note_call(&line, token);
        } else if (token->kind == TOKEN_SIGN) {
            token = read_signed(&line, token);
        } else if (token->kind == TOKEN_NUMBER) {
            read_spaced(&line, token);
            if (token->total)
                line_note_position(&line, token);
        } else if (token->kind == TOKEN_PERCENT) {
            line.in_bar = true;
        } else if (token->mark == '@' && token[1].mark == '[') {
            token = read_conditioned(&line, token);
        } else if (token->mark == ']' && line.in_bar) {
            line_finish(&line);
            line_start(&line, pairs, tokens, readings, token + 1);
        } else if (token->mark == '}') {
            line.depth -= line.depth > 0;
        } else if (token->mark == '|' || token->mark == ',' || token->mark == ';') {
            line.phrase = token + 1;
        }
    }
    line_finish(&line);
}
