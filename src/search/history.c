#include "search/history.h"

#include "base/alloc.h"
#include "sweep/random.h"

/* After so many points at random were all taken, the space is full enough to search in order. */
enum { RANDOM_TRIES = 64 };

void history_init(struct history *history, const struct tpe_dimension *dimensions, size_t count)
{
    *history = (struct history){
        .axis_count = count, .points = 1, .best = {BEST_FIRST}, .newest = {NEWEST_FIRST}};
    for (size_t j = 0; j < count; j++) {
        history->axes[j] = axis_of(dimensions[j]);
        if (__builtin_mul_overflow(history->points, history->axes[j].cells, &history->points))
            history->points = 0;
    }
}

void history_free(struct history *history)
{
    for (size_t i = 0; i < history->trial_count; i++)
        free(history->trials[i]);
    free(history->trials);
    map_free(&history->by_key);
    map_free(&history->taken);
    heap_free(&history->best);
    heap_free(&history->newest);
}

/* This is the point's number if the points can be counted, and otherwise a hash of its cells. */
static uint64_t identify(const struct history *history, const double *point)
{
    uint64_t identity = 0;
    for (size_t j = 0; j < history->axis_count; j++) {
        const struct axis *axis = &history->axes[j];
        uint64_t cell = axis_cell(axis, point[j]);
        identity = history->points ? identity * axis->cells + cell : random_bits(identity, cell);
    }
    return identity;
}

static void point_numbered(const struct history *history, uint64_t number, double *point)
{
    for (size_t j = history->axis_count; j--;) {
        const struct axis *axis = &history->axes[j];
        point[j] = axis_cell_coordinate(axis, number % axis->cells);
        number /= axis->cells;
    }
}

/* Enters the trial wherever its result belongs, or takes it out again. */
static void list_trial(struct history *history, struct search_trial *trial, bool enter)
{
    enum tpe_status status = trial->result.status;
    void (*change)(struct heap *, struct search_trial *) = enter ? heap_add : heap_remove;
    if (status != TPE_UNKNOWN)
        change(&history->newest, trial);
    if (status == TPE_DONE || status == TPE_PRUNED)
        change(&history->best, trial);
    if (trial->result.foreign)
        return;

    uintptr_t takers = (uintptr_t)map_get(&history->taken, trial->identity) + (enter ? 1 : -1);
    if (takers)
        map_put(&history->taken, trial->identity, (void *)takers);
    else
        map_remove(&history->taken, trial->identity);
}

void history_record(struct history *history, uint64_t key, const double *point,
                    struct tpe_result result)
{
    struct search_trial *trial = map_get(&history->by_key, key);
    if (trial) {
        list_trial(history, trial, false);
    } else {
        trial = xcalloc(1, sizeof *trial + history->axis_count * sizeof *trial->position);
        APPEND(history->trials, history->trial_count) = trial;
        map_put(&history->by_key, key, trial);
    }
    trial->key = key;
    trial->result = result;
    trial->identity = identify(history, point);
    for (size_t j = 0; j < history->axis_count; j++)
        trial->position[j] = axis_position(&history->axes[j], point[j]);
    list_trial(history, trial, true);
}

bool history_is_taken(const struct history *history, const double *point)
{
    return map_get(&history->taken, identify(history, point));
}

bool history_find_free(const struct history *history, uint64_t seed, double *point)
{
    uint64_t draws = 0;
    bool finite = history->points;
    for (int attempt = 0; attempt < RANDOM_TRIES; attempt++) {
        for (size_t j = 0; j < history->axis_count; j++) {
            const struct axis *axis = &history->axes[j];
            point[j] = axis_any_coordinate(axis, seed, draws++);
            finite &= !axis_is_real(axis);
        }
        if (!history_is_taken(history, point))
            return true;
    }
    /* A real's cells are only a convenience, so they never end a search. */
    if (!finite)
        return true;

    uint64_t number = random_bits(seed, draws) % history->points;
    for (uint64_t left = history->points; left--; number = (number + 1) % history->points) {
        if (map_get(&history->taken, number))
            continue;
        /* Among very large numbers, a step may round to a neighbour that is taken. */
        point_numbered(history, number, point);
        if (!history_is_taken(history, point))
            return true;
    }
    return false;
}
