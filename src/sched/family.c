#include "sched/family.h"

#include <math.h>

#include "base/alloc.h"
#include "base/text.h"

/* A parameter matters if runs that agree on it differ in size by less than this part of the usual.
 */
#define TELLING_SPREAD 0.5
#define FIRM_SPREAD 1.1

/* One run that worked at the second try may only have been unlucky at the first. */
#define MISLED_RUNS 2

/* How the size depends on one parameter. */
struct influence {
    uint64_t name;
    bool telling;
    double correlation, slope, intercept; /* 0 unless it is a number that the size follows */
};

struct family {
    struct evidence *all; /* oldest first */
    size_t count;
    bool searches;

    /* Worked out from those when `studied` is false. */
    bool studied;
    struct forecast usual;
    bool misled;
    const struct evidence *mature[FAMILY_MEMORY]; /* old enough to have shown their size */
    size_t mature_count;
    struct influence influences[MAX_TRAITS];
    size_t influence_count;
};

void traits_from_params(struct traits *traits, const json_t *params)
{
    const char *name;
    json_t *value;
    traits->count = 0;
    json_object_foreach ((json_t *)params, name, value) {
        const char *text = text_of(value);
        char *end;
        double number = strtod(text, &end);
        struct trait trait = {hash_text(HASH_SEED, name), hash_text(HASH_SEED, text),
                              end > text && !*end && isfinite(number) ? number : NAN};
        if (traits->count < MAX_TRAITS) {
            traits->items[traits->count++] = trait;
        } else { /* the rest count as one parameter */
            struct trait *last = &traits->items[MAX_TRAITS - 1];
            *last = (struct trait){last->name, hash_text(last->value, text), NAN};
        }
    }
}

static const struct trait *find_trait(const struct traits *traits, uint64_t name)
{
    for (size_t i = 0; i < traits->count; i++)
        if (traits->items[i].name == name)
            return &traits->items[i];
    return NULL;
}

static bool agree(const struct trait *a, const struct trait *b)
{
    return a && b ? a->value == b->value : a == b;
}

struct family *family_create(void)
{
    return xcalloc(1, sizeof(struct family));
}

void family_destroy(struct family *family)
{
    if (family)
        free(family->all);
    free(family);
}

static void drop(struct family *family, size_t i)
{
    memmove(&family->all[i], &family->all[i + 1], (--family->count - i) * sizeof *family->all);
    family->studied = false;
}

void family_forget(struct family *family, uint64_t key)
{
    for (size_t i = family->count; key && i-- > 0;)
        if (family->all[i].key == key)
            drop(family, i);
}

void family_observe(struct family *family, const struct evidence *evidence)
{
    family_forget(family, evidence->key);
    if (family->count == FAMILY_MEMORY)
        drop(family, 0);
    APPEND(family->all, family->count) = *evidence;
    family->studied = false;
}

void family_note_search(struct family *family)
{
    family->searches = true;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts the values. */
static double percentile(double *values, size_t count, double part)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return count ? values[lround(part * (count - 1))] : 0;
}

/* What a group of runs needs. Leasing the largest would leave most of each card idle. */
static struct forecast summarize(const struct evidence *const *group, size_t count, double ramp)
{
    double sizes[FAMILY_MEMORY], durations[FAMILY_MEMORY], loads[FAMILY_MEMORY], sum = 0;
    size_t finished = 0, loaded = 0;
    struct needs needs = {.ramp = ramp};
    for (size_t i = 0; i < count; i++) {
        const struct needs *seen = &group[i]->needs;
        sum += sizes[i] = seen->bytes;
        if (group[i]->finished)
            durations[finished++] = seen->duration;
        if (seen->load > 0)
            loads[loaded++] = seen->load;
        needs.cores += seen->cores / count;
        needs.rss = MAX(needs.rss, seen->rss);
        needs.spike = MAX(needs.spike, seen->spike);
        needs.spike_seconds = MAX(needs.spike_seconds, seen->spike_seconds);
    }
    if (count == 0)
        return (struct forecast){0};
    double mean = sum / count, high = percentile(sizes, count, 0.75);
    bool close = sizes[count - 1] <= FIRM_SPREAD * sizes[0];
    needs.bytes = close ? sizes[count - 1] : MAX(mean, (mean + high) / 2);
    needs.duration = percentile(durations, finished, 0.5);
    needs.load = percentile(loads, loaded, 0.5);
    return (struct forecast){true, finished > 0, close && finished > 0, needs};
}

static void fit_line(const struct family *family, const struct trait *const *traits,
                     struct influence *influence)
{
    double n = family->mature_count, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
    for (size_t i = 0; i < family->mature_count; i++) {
        if (!traits[i] || isnan(traits[i]->number))
            return;
        x += traits[i]->number / n;
        y += family->mature[i]->needs.bytes / n;
    }
    for (size_t i = 0; i < family->mature_count; i++) {
        double dx = traits[i]->number - x, dy = family->mature[i]->needs.bytes - y;
        xx += dx * dx;
        xy += dx * dy;
        yy += dy * dy;
    }
    double correlation = xx > 0 && yy > 0 ? fabs(xy) / sqrt(xx * yy) : 0;
    /* Few points fall on a line by chance, so they must fit it better. */
    if (n >= 3 && correlation > (n >= 8 ? 0.9 : 0.995)) {
        influence->correlation = correlation;
        influence->slope = xy / xx;
        influence->intercept = y - influence->slope * x;
    }
}

static struct influence study_parameter(const struct family *family, uint64_t name)
{
    const struct trait *traits[FAMILY_MEMORY];
    double gaps = 0, pairs = 0, like_gaps = 0, like_pairs = 0;
    for (size_t i = 0; i < family->mature_count; i++) {
        traits[i] = find_trait(&family->mature[i]->traits, name);
        for (size_t j = 0; j < i; j++) {
            double gap =
                fabs((double)family->mature[i]->needs.bytes - family->mature[j]->needs.bytes);
            bool like = agree(traits[i], traits[j]);
            gaps += gap;
            pairs++;
            like_gaps += like * gap;
            like_pairs += like;
        }
    }
    struct influence influence = {
        .name = name,
        .telling = like_pairs > 0 && like_gaps / like_pairs < TELLING_SPREAD * gaps / pairs,
    };
    fit_line(family, traits, &influence);
    return influence;
}

/* Until a run finishes, the latest growth that any has shown is the best guess for all. */
static double usual_ramp(const struct family *family)
{
    double ramps[FAMILY_MEMORY], latest = 0;
    size_t finished = 0;
    for (size_t i = 0; i < family->count; i++) {
        latest = MAX(latest, family->all[i].needs.ramp);
        if (family->all[i].finished)
            ramps[finished++] = family->all[i].needs.ramp;
    }
    return finished ? percentile(ramps, finished, 0.75) : latest;
}

static void study(struct family *family)
{
    double ramp = usual_ramp(family);
    size_t misled = 0;
    for (size_t i = 0; i < family->count; i++)
        misled += family->all[i].misled && family->all[i].finished;
    family->misled = misled >= MISLED_RUNS;

    /* A run from which nothing was withheld may have taken more than the others will. */
    family->mature_count = 0;
    for (size_t i = 0; i < family->count; i++) {
        const struct evidence *run = &family->all[i];
        if ((run->finished || run->needs.duration >= ramp) && (!run->misled || family->misled))
            family->mature[family->mature_count++] = run;
    }
    family->usual = summarize(family->mature, family->mature_count, ramp);
    family->usual.firm &= family->mature_count >= 3;

    const struct traits *newest = family->count ? &family->all[family->count - 1].traits : NULL;
    family->influence_count = newest ? newest->count : 0;
    for (size_t p = 0; p < family->influence_count; p++)
        family->influences[p] = study_parameter(family, newest->items[p].name);
    family->studied = true;
}

/* Gathers the runs that agree on every parameter, or on every telling one if there are any. */
static size_t gather_like(const struct family *family, const struct traits *traits, bool every,
                          const struct evidence **like)
{
    size_t count = 0;
    for (size_t i = 0; i < family->mature_count; i++) {
        size_t compared = 0, agreed = 0;
        for (size_t p = 0; p < family->influence_count; p++) {
            uint64_t name = family->influences[p].name;
            if (every || family->influences[p].telling) {
                compared++;
                agreed +=
                    agree(find_trait(traits, name), find_trait(&family->mature[i]->traits, name));
            }
        }
        if (compared > 0 && agreed == compared)
            like[count++] = family->mature[i];
    }
    return count;
}

static struct forecast forecast_needs(const struct family *family, const struct traits *traits)
{
    struct forecast forecast = family->usual;

    const struct evidence *like[FAMILY_MEMORY];
    size_t count = gather_like(family, traits, true, like);
    if (count || (count = gather_like(family, traits, false, like))) {
        forecast = summarize(like, count, family->usual.needs.ramp);
        if (!forecast.proven)
            forecast.needs.duration = family->usual.needs.duration;
        forecast.proven = family->usual.proven;
        return forecast;
    }

    double best = 0;
    for (size_t p = 0; p < family->influence_count; p++) {
        const struct influence *influence = &family->influences[p];
        const struct trait *trait = find_trait(traits, influence->name);
        double size = trait ? influence->intercept + influence->slope * trait->number : NAN;
        if (influence->correlation > best && size > 0) {
            best = influence->correlation;
            forecast.needs.bytes = MIN(size, 0x1p60);
            forecast.firm = false;
        }
    }
    return forecast;
}

struct forecast family_forecast(struct family *family, const struct traits *traits)
{
    if (!family->studied)
        study(family);
    struct forecast forecast = forecast_needs(family, traits);
    forecast.searches = family->searches;
    forecast.misled = family->misled;
    return forecast;
}
