#include "search/tpe.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "search/history.h"
#include "search/parzen.h"
#include "sweep/random.h"

enum { START_UP = 10, MAX_GOOD = 25, CANDIDATES = 24 };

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

static void fit(struct history *history, struct parzen *good, struct parzen *bad)
{
    struct search_trial *best[MAX_GOOD], *newest[PARZEN_MAX_KERNELS];
    size_t good_count =
        heap_first(&history->best, best, MIN(MAX_GOOD, (history->best.count + 6) / 7));
    for (size_t i = 0; i < good_count; i++)
        parzen_add(good, best[i]->position, good_count - i);
    for (size_t i = 0, count = heap_first(&history->newest, newest, LENGTH(newest)); i < count;
         i++) {
        size_t rank = 0;
        while (rank < good_count && best[rank] != newest[i])
            rank++;
        if (rank == good_count)
            parzen_add(bad, newest[i]->position, 1);
    }
    for (size_t j = 0; j < history->axis_count; j++) {
        const struct axis *axis = &history->axes[j];
        double width = axis->dimension.choices ? 0.3 : fmax(0.03, 0.4 / (good_count + 2));
        good->widths[j] = bad->widths[j] =
            fmax(width, axis->dimension.step ? 0.5 / axis->cells : 0);
    }
}

bool tpe_ask(struct tpe *tpe, uint64_t seed, uint64_t index, double *point)
{
    struct history *history = &tpe->history;
    struct parzen good = {history->axes, history->axis_count, .prior_weight = 1}, bad = good;
    seed = random_bits(seed, index);
    bool starting = history->newest.count < START_UP;
    if (!starting)
        fit(history, &good, &bad);

    double best = -INFINITY;
    for (int c = 0; c < CANDIDATES; c++) {
        double position[TPE_MAX_DIMENSIONS], candidate[TPE_MAX_DIMENSIONS];
        parzen_draw(&good, random_bits(seed, c), position);
        for (size_t j = 0; j < history->axis_count; j++) {
            candidate[j] = axis_coordinate(&history->axes[j], position[j]);
            position[j] = axis_position(&history->axes[j], candidate[j]);
        }
        if (history_is_taken(history, candidate))
            continue;
        double score =
            starting ? 0 : parzen_log_density(&good, position) - parzen_log_density(&bad, position);
        if (score > best) {
            best = score;
            memcpy(point, candidate, history->axis_count * sizeof *point);
        }
    }
    return best > -INFINITY || history_find_free(history, random_bits(seed, CANDIDATES), point);
}
