#include "search/tpe.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "search/densities.h"
#include "sweep/random.h"

enum { START_UP = 10, CANDIDATES = 32 };

struct tpe {
    struct history history;
};

struct tpe *tpe_create(const struct tpe_dimension *dimensions, size_t count)
{
    struct tpe *tpe = xcalloc(1, sizeof *tpe);
    history_init(&tpe->history, dimensions, count);
    return tpe;
}

void tpe_destroy(struct tpe *tpe)
{
    if (tpe)
        history_free(&tpe->history);
    free(tpe);
}

void tpe_tell(struct tpe *tpe, uint64_t key, const double *point, struct tpe_result result)
{
    history_record(&tpe->history, key, point, result);
}

/* The first trials form a Latin hypercube: on every axis, each has a stretch to itself. */
static bool start_up(const struct history *history, uint64_t seed, uint64_t index, double *point)
{
    for (size_t j = 0; j < history->axis_count; j++) {
        const struct axis *axis = &history->axes[j];
        uint64_t shuffle = random_bits(random_bits(~seed, index / START_UP), j);
        double stretch = random_shuffled(shuffle, index % START_UP, START_UP);
        double fraction = (stretch + random_fraction(~shuffle, index)) / START_UP;
        point[j] = axis_coordinate(axis, axis_along(axis, fraction));
    }
    return !history_is_taken(history, point);
}

/* Returns false if every candidate is taken. */
static bool pick_candidate(const struct history *history, const struct densities *densities,
                           uint64_t seed, double *point)
{
    double highest = -INFINITY;
    for (int draw = 0; draw < CANDIDATES; draw++) {
        double position[TPE_MAX_DIMENSIONS], candidate[TPE_MAX_DIMENSIONS];
        parzen_draw(&densities->good, random_bits(seed, draw), position);
        for (size_t j = 0; j < history->axis_count; j++) {
            candidate[j] = axis_coordinate(&history->axes[j], position[j]);
            position[j] = axis_position(&history->axes[j], candidate[j]);
        }
        if (history_is_taken(history, candidate))
            continue;

        double score = parzen_log_density(&densities->good, position) -
                       parzen_log_density(&densities->bad, position);
        if (score > highest) {
            highest = score;
            memcpy(point, candidate, history->axis_count * sizeof *point);
        }
    }
    return highest > -INFINITY;
}

bool tpe_ask(struct tpe *tpe, uint64_t seed, uint64_t index, double *point)
{
    struct history *history = &tpe->history;
    if (history->newest.count < START_UP && start_up(history, seed, index, point))
        return true;

    uint64_t own_seed = random_bits(seed, index);
    struct densities densities;
    densities_fit(&densities, history, random_fraction(own_seed, 0));
    return pick_candidate(history, &densities, random_bits(own_seed, 1), point) ||
           history_find_free(history, random_bits(own_seed, 2), point);
}
