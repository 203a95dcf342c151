#include "cli/sweep_summary.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/best.h"
#include "cli/output.h"
#include "cli/ranking.h"

/* The table at the end of a sweep is limited, so that earlier output does not scroll away. */
enum { MOST_ROWS = 100, MOST_TRIALS_LOADED = 20000 };

/*
 * Sharing is suggested if two trials fit on a GPU with room to spare, and each leaves it idle about
 * half the time.
 */
#define PACKS_BELOW_MEMORY 0.45
#define PACKS_BELOW_UTILIZATION 60

static void suggest_packing(struct berth *client, const struct sharing *sharing)
{
    uint64_t smallest = UINT64_MAX;
    size_t count = sharing->jobs, gpu_count = 0;
    if (sharing->on_one_gpu < count)
        return;
    json_t *machine = client_gpus(client, NULL), *gpu;
    size_t g;
    json_array_foreach (get(machine, "gpus"), g, gpu)
        if (get_bool(gpu, "allowed")) {
            smallest = MIN(smallest, (uint64_t)get_int(gpu, "memory_capacity"));
            gpu_count++;
        }
    json_decref(machine);
    if (gpu_count > 0 && count > gpu_count &&
        (double)sharing->peaks / count < PACKS_BELOW_MEMORY * smallest &&
        sharing->utilizations <= PACKS_BELOW_UTILIZATION * sharing->with_utilization)
        say("these trials used %s each on average, of %s; --gpu-mem auto would run several on a "
            "GPU",
            format_size(sharing->peaks / count).text, format_size(smallest).text);
}

int print_sweep_summary(struct invocation *invocation, const json_t *answer, struct error *err)
{
    const char *id = get_text(answer, "id");
    bool as_json = has_flag(invocation, "json");
    int64_t size = get_int(answer, "size");
    struct results results = {0};
    int result = 0;
    struct results_query query = {
        .ids = (char *[]){(char *)id, NULL},
        .top = as_json ? 0 : MOST_ROWS,
        .detail = as_json ? DETAIL_JSON : DETAIL_CELLS,
        .as_submitted = !as_json,
    };
    if (as_json || size <= MOST_TRIALS_LOADED)
        result = results_load(&results, invocation->client, &query, err);
    if (result == 0 && results.jobs)
        (as_json ? results_print_json : results_print_table)(&results);
    if (!as_json && size > MOST_ROWS)
        say("'berth results %s' lists and ranks all %" PRId64 " trials", id, size);
    if (result == 0 && results.jobs && streq(get_text(answer, "lease"), "whole") &&
        !results.uses_dask)
        suggest_packing(invocation->client, &results.sharing);
    if (result == 0)
        results_print_sharing(&results);
    results_free(&results);
    if (result == 0)
        print_best(invocation->client, id, as_json ? stderr : stdout);
    return result;
}
