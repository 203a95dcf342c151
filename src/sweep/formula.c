/* Reads formulas. formula_value.c computes their values. */
#include "sweep/formula.h"

#include <math.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "base/text.h"
#include "sweep/number.h"

enum { MAX_ARGUMENTS = 4, DEFAULT_COUNT = 5 };
#define LARGEST_EXPONENT 300
#define LARGEST_REAL 1e150
#define KEEPS_END " berth's range includes its end, while Hydra's and Python's leave it out."

static const struct form {
    const char *word;
    size_t least, most; /* How many arguments it takes. */
    const char *usage;
} forms[] = {
    [RANGE] = {"range", 1, 3, "range:COUNT, range:FIRST:LAST or range:FIRST:LAST:STEP"},
    [LINSPACE] = {"linspace", 2, 3, "linspace:FIRST:LAST or linspace:FIRST:LAST:COUNT"},
    [LOGSPACE] = {"logspace", 2, 4, "logspace:FIRST:LAST with exponents, then any :COUNT:BASE"},
    [UNIFORM] = {"uniform", 2, 3, "uniform:LOW:HIGH or uniform:LOW:HIGH:STEP"},
    [LOGUNIFORM] = {"loguniform", 2, 3, "loguniform:LOW:HIGH or loguniform:LOW:HIGH:STEP"},
    [SWITCH] = {"switch", 1, 2, "switch:off:on, switch:on:off, switch:on or switch:off"},
    [NORMAL] = {"normal", 2, 3, "normal:MEAN:DEVIATION, then any :STEP"},
    [LOGNORMAL] = {"lognormal", 2, 3, "lognormal:MEAN:DEVIATION, then any :STEP"},
};

static size_t word_length(const char *text)
{
    return strspn(text, "abcdefghijklmnopqrstuvwxyz");
}

static const struct form *find_form(const char *text)
{
    for (size_t i = 0; i < LENGTH(forms); i++) {
        const char *rest = skip_prefix(text, forms[i].word);
        if (rest && (*rest == ':' || *rest == '['))
            return &forms[i];
    }
    return NULL;
}

/* Returns the formula that a typo such as rnage[1:4] or range(1,4) probably means, or NULL. */
static const char *guess_form(const char *text)
{
    char word[16];
    size_t length = word_length(text);
    if (length >= sizeof word || !text[length] || !strchr(":[(", text[length]))
        return NULL;
    const char *next = number_scan(text + length + 1, &(struct number){0});
    if (!next || (*next != ':' && (*next != ',' || text[length] == ':')))
        return NULL;
    copy_text(word, length + 1, text);
    struct guess guess = {word};
    for (size_t i = 0; i < NORMAL; i++)
        guess_offer(&guess, forms[i].word);
    return guess.distance <= 2 ? guess.best : NULL;
}

bool is_formula(const char *text)
{
    const struct form *form = find_form(text);
    return form ? form < &forms[NORMAL] : guess_form(text) != NULL;
}

/* `text` begins at the colon or bracket. */
static bool split_arguments(const char *text, struct strings *arguments)
{
    const char *end = text + strlen(text);
    if (*text == '[' && *--end != ']')
        return false;
    while (text < end && arguments->count <= MAX_ARGUMENTS) {
        const char *start = text + 1 + strspn(text + 1, " ");
        const char *stop = text = MIN(start + strcspn(start, ":"), end);
        while (stop > start && stop[-1] == ' ')
            stop--;
        strings_add_owned(arguments, xstrndup(start, stop - start));
    }
    return true;
}

static int read_switch(struct formula *formula, const struct strings *arguments, struct error *err)
{
    for (size_t i = 0; i < arguments->count; i++) {
        bool on = streq(arguments->items[i], "on");
        if ((!on && !streq(arguments->items[i], "off")) || (i > 0 && on == formula->starts_on))
            return refuse(err, "write %s", forms[SWITCH].usage);
        if (i == 0)
            formula->starts_on = on;
    }
    formula->count = arguments->count;
    return 0;
}

static int read_range(struct formula *formula, const struct strings *arguments,
                      const struct number *numbers, struct error *err)
{
    int places = 0;
    bool whole = true;
    for (size_t i = 0; i < arguments->count; i++) {
        places = MAX(places, numbers[i].places);
        whole &= numbers[i].whole;
    }
    int64_t units[3] = {0};
    for (size_t i = 0; i < 3; i++) {
        bool given = i < arguments->count;
        double scaled = (given ? numbers[i].value : 1) * pow(10, places);
        if (!(fabs(scaled) < (whole ? LARGEST_WHOLE : pow(10, RANGE_DIGITS))))
            return refuse(err, "it needs too many digits to count exactly; use linspace");
        units[i] = whole && given ? strtoll(arguments->items[i], NULL, 10) : llround(scaled);
    }
    int64_t first = units[0], last = units[1], step = units[2];
    if (arguments->count == 1) {
        if (!whole || first < 1)
            return refuse(err, "the count must be a whole number from 1 up");
        last = first - 1;
        first = 0;
    }
    if (step == 0)
        return refuse(err, "the step must not be 0");
    if (first != last && (last < first) != (step < 0))
        return refuse(err, "it never reaches its end; give a %s step as the third number",
                      last < first ? "negative" : "positive");
    formula->count = (last - first) / step + 1;
    formula->range.first = first;
    formula->range.step = step;
    formula->range.places = places;
    formula->range.whole = whole;
    return 0;
}

static int read_spaced(struct formula *formula, const struct number *numbers, size_t given,
                       struct error *err)
{
    double from = numbers[0].value, to = numbers[1].value;
    double count = given > 2 ? numbers[2].value : DEFAULT_COUNT;
    double base = given > 3 ? numbers[3].value : 10;
    if (count < 1 || count > LARGEST_WHOLE || count != floor(count))
        return refuse(err, "the third number is the count, a whole number from 1 up");
    if (base <= 0)
        return refuse(err, "the base must be above 0");
    if (formula->kind == LOGSPACE && !(isnormal(pow(base, from)) && isnormal(pow(base, to))))
        return refuse(err, "its values are out of range; it takes exponents, as in logspace:-4:-1");
    formula->count = count;
    formula->span.from = from;
    formula->span.to = to;
    formula->span.base = base;
    return 0;
}

static int read_uniform(struct formula *formula, const struct strings *arguments,
                        const struct number *numbers, struct error *err)
{
    if (formula->span.from >= formula->span.to)
        return refuse(err, "the first bound must be below the second");
    if (formula->kind == LOGUNIFORM && formula->span.from <= 0)
        return refuse(err, "the bounds must be above 0, as in loguniform:1e-5:1e-2");
    if (formula->span.step == 0)
        return 0;
    if (read_range(formula, arguments, numbers, NULL) < 0)
        return refuse(err, "it needs too many digits to count exactly; use a larger step, or none");
    if (formula->count == 1)
        return refuse(err, "the third number is a step, and this one passes the second bound; "
                           "--max-trials sets the number of draws");
    formula->range.whole |= numbers[2].whole && formula->range.places == 0;
    formula->span.to = formula->span.from + (formula->count - 1) * formula->span.step;
    return 0;
}

static int read_normal(struct formula *formula, struct number step, struct error *err)
{
    double reach = fabs(formula->span.from) + NORMAL_REACH * formula->span.to;
    if (formula->span.to <= 0)
        return refuse(err, "the deviation must be above 0");
    if (formula->kind == LOGNORMAL && reach > LARGEST_EXPONENT)
        return refuse(err, "its values are out of range; give the mean and deviation of their "
                           "natural logarithm");
    if (formula->span.step == 0)
        return 0;
    formula->range.places = MAX(step.places, 0);
    formula->range.whole = step.whole;
    double scale = pow(10, formula->range.places);
    if (((formula->kind == NORMAL ? reach : exp(reach)) + step.value) * scale >= LARGEST_WHOLE)
        return refuse(err, "it needs too many digits to count exactly; use a larger step, or none");
    formula->range.step = llround(step.value * scale);
    return 0;
}

static int read_random(struct formula *formula, const struct strings *arguments,
                       const struct number *numbers, struct error *err)
{
    formula->span.from = numbers[0].value;
    formula->span.to = numbers[1].value;
    formula->span.step = numbers[2].value;
    if (arguments->count > 2 && formula->span.step <= 0)
        return refuse(err, "the third number is a step, which must be above 0");
    return formula->kind >= NORMAL ? read_normal(formula, numbers[2], err)
                                   : read_uniform(formula, arguments, numbers, err);
}

static int read_arguments(struct formula *formula, const struct strings *arguments,
                          struct error *err)
{
    const struct form *form = &forms[formula->kind];
    if (arguments->count < form->least || arguments->count > form->most)
        return refuse(err, "write %s", form->usage);
    if (formula->kind == SWITCH)
        return read_switch(formula, arguments, err);

    struct number numbers[MAX_ARGUMENTS] = {0};
    for (size_t i = 0; i < arguments->count; i++) {
        const char *text = arguments->items[i], *end = number_scan(text, &numbers[i]);
        if (!end || *end)
            return refuse(err, "'%.40s' is not a number; write %s", text, form->usage);
        if (fabs(numbers[i].value) > LARGEST_REAL)
            return refuse(err, "%.40s is too large; the limit is 1e150", text);
    }
    if (formula->kind == RANGE)
        return read_range(formula, arguments, numbers, err);
    if (formula_is_random(formula))
        return read_random(formula, arguments, numbers, err);
    return read_spaced(formula, numbers, arguments->count, err);
}

int formula_parse(struct formula *formula, const char *name, const char *text, struct error *err)
{
    const struct form *form = find_form(text);
    struct strings arguments = {0};
    struct error why;
    int result;
    *formula = (struct formula){.kind = form ? form - forms : RANGE};
    if (!form && guess_form(text))
        result =
            refuse(&why, "did you mean %s:A:B?%s To pass this very text, write '%s=[\"%.80s\"]'",
                   guess_form(text), skip_prefix(text, "range(") ? KEEPS_END : "", name, text);
    else if (!form)
        result = refuse(&why, "it is not a formula");
    else if (!split_arguments(text + word_length(text), &arguments))
        result = refuse(&why, "it does not end with ]; write %s", form->usage);
    else
        result = read_arguments(formula, &arguments, &why);
    strings_free(&arguments);
    return result < 0 ? refuse(err, "parameter %s=%.80s: %s", name, text, why.text) : 0;
}

bool formula_is_random(const struct formula *formula)
{
    return formula->kind == UNIFORM || formula->kind == LOGUNIFORM || formula->kind >= NORMAL;
}
