/* Finds values that are written as another tool's formula, and formulas with the wrong numbers. */
#include "sweep/warnings.h"

#include <ctype.h>
#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sweep/formula.h"
#include "sweep/number.h"
#include "sweep/param.h"
#include "sweep/shell_token.h"

/* An exponent this small barely moves a value, and no setting is as large as the other. */
#define SMALLEST_EXPONENT 0.1
#define LARGEST_SETTING 1e30

#define RANGE_CURE "range:FIRST:LAST, which includes LAST"

/* The names are those of Hydra, NumPy, Optuna, Ray Tune and others, without case or underscores. */
static const struct {
    const char *names, *cure;
} foreign_forms[] = {
    {"choice choices categorical suggestcategorical grid gridsearch glob sort shuffle list",
     "a list, as in a,b"},
    {"range arange irange xrange seq", RANGE_CURE},
    {"randint qrandint randrange int integer integers intuniform uniformint suggestint",
     "uniform:LOW:HIGH:1, which includes HIGH"},
    {"interval uniform quniform rand random float real suggestfloat", "uniform:LOW:HIGH"},
    {"loguniform qloguniform loguniformvalues lograndint loginterval lognormal log tag",
     "loguniform:LOW:HIGH"},
    {"normal randn gauss gaussian", "uniform:LOW:HIGH, as berth draws from no other distribution"},
    {"linspace lin", "linspace:FIRST:LAST:COUNT"},
    {"logspace geomspace logrange", "logspace:FIRST:LAST:COUNT, with exponents of 10"},
};

static bool is_number_range(const char *value)
{
    const char *start = value + (*value == '{'), *dots = strstr(start, "..");
    char *first = xstrndup(start, dots ? dots - start : 0);
    const char *end = is_number(first) ? number_scan(dots + 2, &(struct number){0}) : NULL;
    free(first);
    return end && streq(end, *value == '{' ? "}" : "");
}

/* A name and one number, as in int:8, is as likely to be a value as cuda:0 is. */
static bool has_arguments(const char *rest)
{
    if (*rest == ':')
        return strchr(rest + 1, ':') != NULL;
    return (*rest == '(' || *rest == '[') && strchr(")]", rest[strlen(rest) - 1]) && rest[2];
}

/* Returns what to write in place of a value that looks like a formula, or NULL. */
static const char *nearest_form(const char *value)
{
    struct buffer name = {0};
    const char *rest = value, *cure = is_number_range(value) ? RANGE_CURE : NULL;
    for (; isalpha((unsigned char)*rest) || (*rest && strchr("._-", *rest)); rest++)
        if (*rest == '.')
            buffer_clear(&name); /* That was a module, as in np.arange. */
        else if (isalpha((unsigned char)*rest))
            buffer_add_char(&name, tolower((unsigned char)*rest));
    struct shell_token word = {.text = buffer_text(&name), .length = name.length};
    for (size_t i = 0; has_arguments(rest) && i < LENGTH(foreign_forms); i++)
        if (token_is(&word, foreign_forms[i].names))
            cure = foreign_forms[i].cure;
    buffer_free(&name);
    return cure;
}

static void check_value(const char *name, const char *value, const char *typed, json_t *notices)
{
    const char *cure = nearest_form(value), *at = cure ? strstr(typed, value) : NULL;
    if (at && (at == typed || !strchr("\"'", at[-1])))
        add_warning(notices,
                    xasprintf("%s=%.80s is no formula of berth's, so a trial gets that very text; "
                              "write %s, or '%s=[\"%.80s\"]' if you mean the text",
                              name, value, cure, name, value));
}

static void check_logspace(const char *argument, const struct formula *formula, json_t *notices)
{
    double from = formula->span.from, to = formula->span.to, base = formula->span.base;
    double low = fmin(from, to), high = fmax(from, to);
    if (low <= 0 || base <= 1 || (low > SMALLEST_EXPONENT && pow(base, high) < LARGEST_SETTING))
        return;
    struct buffer cure = {0};
    buffer_printf(&cure, "logspace:%.10g:%.10g:%lld", log10(from) / log10(base),
                  log10(to) / log10(base), (long long)formula->count);
    if (base != 10)
        buffer_printf(&cure, ":%g", base);
    add_warning(notices, xasprintf("%.80s takes exponents, so its values run from %g to %g; for "
                                   "values from %g to %g, write %s",
                                   argument, pow(base, from), pow(base, to), from, to, cure.data));
    buffer_free(&cure);
}

/* The step of range:0.1:0.5 is 1, and the 5 of range:0:1:5 is a step too. */
static void check_range(const char *argument, const char *text, const struct formula *formula,
                        json_t *notices)
{
    struct number first, last;
    const char *end = number_scan(text + strlen("range:"), &first);
    if (formula->count == 1 && end && *end == ':' && number_scan(end + 1, &last) &&
        first.value != last.value)
        add_warning(
            notices,
            xasprintf("%.80s has only one value, as its step passes its end; give a "
                      "smaller step as the third number, or write linspace:FIRST:LAST:COUNT",
                      argument));
}

static void check_step(const char *argument, const char *text, const struct formula *formula,
                       json_t *notices)
{
    struct label last = formula_value(formula, formula->count - 1);
    struct number typed = {0}, reached = {0};
    const char *second = strchr(text + strcspn(text, ":[") + 1, ':') + 1;
    number_scan(second + strspn(second, " "), &typed);
    number_scan(last.text, &reached);
    if (reached.value != typed.value)
        add_warning(notices, xasprintf("%.80s counts its steps from the first bound, so its values "
                                       "are %s, %s and so on up to %s; move a bound to change that",
                                       argument, formula_value(formula, 0).text,
                                       formula_value(formula, 1).text, last.text));
}

void warn_of_param(const char *argument, json_t *notices)
{
    json_t *axis = *argument == '@' ? NULL : param_parse(argument, NULL);
    const json_t *values = get(axis, "values");
    const char *name = text_of(json_array_get(get(axis, "names"), 0));
    const char *text = get_text(axis, "formula");
    for (size_t i = 0; i < json_array_size(values); i++)
        check_value(name, text_of(json_array_get(values, i)), argument + strlen(name) + 1, notices);
    struct formula formula;
    if (*text && formula_parse(&formula, name, text, NULL) == 0) {
        if (formula.kind == LOGSPACE)
            check_logspace(argument, &formula, notices);
        else if (formula.kind == RANGE)
            check_range(argument, text, &formula, notices);
        else if (formula.span.step > 0)
            check_step(argument, text, &formula, notices);
    }
    json_decref(axis);
}
