#include "metrics/names.h"

#include "base/alloc.h"
#include "base/text.h"
#include "metrics/words.h"
#include "sweep/number.h"

/* What a series has to do with the others of its name. */
struct standing {
    bool owns;      /* It keeps the short name. */
    bool outranked; /* One of them has an earlier source. */
    bool has_peer;  /* One of them has the same source and another qualifier. */
    bool same_base; /* That qualifier is a path that ends as this one's does. */
    bool has_rival;
    enum source best_source;
    char *full;
};

static bool is_printed(enum source source)
{
    return source >= SOURCE_PAIR;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A run's main log is in the folder above those that add_hparams() and add_scalars() make. */
static bool is_above(const char *folder, const char *other)
{
    const char *rest = skip_prefix(other, folder);
    return streq(folder, ".") || (rest && *rest == '/');
}

/* add_hparams() names its folder after the time, which would differ in each trial. */
static const char *folder_label(const char *path)
{
    const char *base = base_name(path);
    return strlen(base) > strlen("1700000000") && is_number(base) ? "hparams" : base;
}

static const char *format_label(enum source source)
{
    if (source == SOURCE_WANDB)
        return "wandb";
    return source == SOURCE_CSV ? "csv" : "tensorboard";
}

/* A line that sums up says more than one that counts batches. */
static bool is_per_batch(const struct reading *reading)
{
    return reading->batches != 0 || reading->pace == PACE_STEP;
}

static int detail_of(const struct reading *reading)
{
    return 2 * (reading->batches != 0) + is_per_batch(reading);
}

static struct standing judge(const struct reading *readings, size_t count, size_t index)
{
    const struct reading *own = &readings[index];
    struct standing standing = {.owns = true, .best_source = own->source};
    for (size_t i = 0; i < count; i++) {
        const struct reading *other = &readings[i];
        if (i == index || other->name.length != own->name.length ||
            !streq(other->name.text, own->name.text))
            continue;
        standing.has_rival = true;
        standing.best_source = MIN(standing.best_source, other->source);
        if (other->source != own->source)
            continue;
        if (!streq(other->qualifier.text, own->qualifier.text)) {
            standing.has_peer = true;
            standing.same_base |=
                streq(base_name(other->qualifier.text), base_name(own->qualifier.text));
            bool is_plainer =
                own->qualifier.length == 0 || (other->is_particular && !own->is_particular);
            standing.owns &= is_printed(own->source)
                                 ? is_plainer
                                 : is_above(own->qualifier.text, other->qualifier.text);
        } else if (detail_of(other) != detail_of(own) ? detail_of(other) < detail_of(own)
                                                      : i < index) {
            standing.owns = false;
        }
    }
    standing.outranked = standing.best_source < own->source;
    /* Only "name: value" keeps a short name beside a telling one. */
    standing.owns &= !standing.outranked && !(own->source == SOURCE_LAYOUT && own->telling);
    return standing;
}

/* Returns NULL if the series needs no name but its short one, or none at all. */
static char *full_name(const struct reading *own, const struct standing *standing)
{
    const char *name = own->name.text, *qualifier = own->qualifier.text;
    if (own->meaning & WORD_COUNTER && standing->outranked)
        return NULL;
    if (!is_printed(own->source) && standing->has_peer && !standing->owns)
        return xasprintf("%s/%s", standing->same_base ? qualifier : folder_label(qualifier), name);
    if (!is_printed(own->source) && !standing->owns)
        return xasprintf("%s/%s", format_label(own->source), name);
    if (is_printed(own->source) && *qualifier && (own->telling || standing->has_rival))
        return xasprintf("%s %s", qualifier, name);
    if (standing->owns)
        return NULL;
    return xasprintf("%s%s", is_printed(standing->best_source) ? "" : "printed ", name);
}

/* Takes over the name, and returns a new one. `taken` says of each name if it is per batch. */
static char *make_unique(json_t *taken, char *name, const struct reading *own)
{
    char *unique = xstrdup(name);
    bool is_detail = is_per_batch(own) && !get_bool(taken, name);
    for (int number = is_detail ? 1 : 2; json_object_get(taken, unique); number++) {
        free(unique);
        unique = number == 1 ? xasprintf("%s (batch)", name) : xasprintf("%s #%d", name, number);
    }
    put_bool(taken, unique, is_per_batch(own));
    free(name);
    return unique;
}

static size_t length_without_group(const struct reading *reading)
{
    return reading->qualifier.length - reading->group_length;
}

/* A trial that runs one fold must name its metrics as the trials of the other folds do. */
static struct reading without_lone_group(const struct series *const *series, size_t count,
                                         size_t index)
{
    struct reading own = series[index]->first;
    size_t length = length_without_group(&own);
    for (size_t i = 0; own.group_length > 0 && i < count; i++) {
        const struct reading *other = &series[i]->first;
        if (streq(other->name.text, own.name.text) &&
            !streq(other->qualifier.text, own.qualifier.text) &&
            length_without_group(other) == length &&
            memcmp(other->qualifier.text, own.qualifier.text, length) == 0)
            return own;
    }
    own.qualifier.text[own.qualifier.length = length] = '\0';
    return own;
}

static bool has_word(const struct phrase *phrase, const char *word, size_t length)
{
    for (const char *own = phrase->text; *own; own += *own == ' ') {
        size_t own_length = strcspn(own, " ");
        if (own_length == length && memcmp(own, word, length) == 0)
            return true;
        own += own_length;
    }
    return false;
}

/* Returns whether a word of a series' qualifier is also in that of each of its namesakes. */
static bool is_common(const struct series *const *series, size_t count, const struct reading *own,
                      const char *word, size_t length)
{
    size_t sharing = 0;
    for (size_t i = 0; i < count; i++) {
        const struct reading *other = &series[i]->first;
        if (!is_printed(other->source) || !streq(other->name.text, own->name.text))
            continue;
        if (!has_word(&other->qualifier, word, length))
            return false;
        sharing++;
    }
    return sharing > 1;
}

/* A label on every line, such as the trial's own parameter, tells nothing apart. */
static void drop_common_labels(struct reading *own, const struct series *const *series,
                               size_t count)
{
    const unsigned telling = WORD_SPLIT | WORD_BEST | WORD_GROUP | WORD_METRIC;
    struct phrase all = own->qualifier;
    phrase_clear(&own->qualifier);
    for (const char *word = all.text; *word; word += *word == ' ') {
        size_t length = strcspn(word, " ");
        bool is_numbered = word[length] && is_digit(word[length + 1]); /* As in "top 5". */
        if (is_numbered || !is_common(series, count, own, word, length) ||
            word_meaning(word, length) & telling)
            phrase_add(&own->qualifier, ' ', word, length);
        word += length;
    }
}

struct names names_assign(const struct series *const *series, size_t count)
{
    struct standing *standings = xcalloc(count, sizeof *standings);
    struct reading *readings = xcalloc(count, sizeof *readings);
    struct names names = {0};
    json_t *taken = json_object();
    for (size_t i = 0; i < count; i++) {
        readings[i] = without_lone_group(series, count, i);
        if (is_printed(readings[i].source))
            drop_common_labels(&readings[i], series, count);
    }
    for (size_t i = 0; i < count; i++) {
        standings[i] = judge(readings, count, i);
        standings[i].full = full_name(&readings[i], &standings[i]);
    }
    for (size_t i = 0; i < count; i++) {
        /* "Best val Acc" must leave "val Acc" to the series that is called nothing else. */
        for (size_t j = 0; standings[i].full && j < count; j++)
            standings[i].owns &=
                !standings[j].full || !streq(standings[j].full, readings[i].name.text);
        if (standings[i].owns)
            put_bool(taken, readings[i].name.text, is_per_batch(&readings[i]));
    }
    for (int per_batch = 0; per_batch <= 1; per_batch++)
        for (size_t i = 0; i < count; i++)
            if (standings[i].full && is_per_batch(&readings[i]) == per_batch)
                standings[i].full = make_unique(taken, standings[i].full, &readings[i]);
    for (size_t i = 0; i < count; i++) {
        if (standings[i].full)
            APPEND(names.items, names.count) = (struct name){standings[i].full, series[i]};
        if (standings[i].owns)
            APPEND(names.items, names.count) =
                (struct name){xstrdup(readings[i].name.text), series[i], standings[i].full};
    }
    json_decref(taken);
    free(standings);
    free(readings);
    return names;
}

void names_free(struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i].text);
    free(names->items);
}
