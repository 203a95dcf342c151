#include "daemon/requests/metric_options.h"

#include "base/alloc.h"
#include "metrics/metrics.h"
#include "sweep/halving.h"

/* Paths are compared among this many trials from the start, and as many spread over the rest. */
enum { TRIALS_COMPARED = 500 };

static bool is_shared(const char *path, const struct trials *trials)
{
    int64_t count = trials_count(trials), stride = count / TRIALS_COMPARED + 1;
    json_t *seen = json_object();
    bool shared = false;
    for (int64_t i = 0; !shared && i < count; i += i < TRIALS_COMPARED ? 1 : stride) {
        struct label own = job_id_format((struct job_id){1, i + 1});
        json_t *values = trials_values(trials, i);
        char *filled = trials_expand(trials, path, (struct trial){own.text, own.text, values});
        json_decref(values);
        shared = get(seen, filled) != NULL;
        put_bool(seen, filled, true);
        free(filled);
    }
    json_decref(seen);
    return shared;
}

int check_metric_options(const struct request *request, enum batch_kind kind,
                         const struct trials *trials, struct error *err)
{
    if (request->stop_early.metric && batch_kind_is_lone(kind))
        return refuse(err, "--stop-early compares the jobs of a batch; use it with 'berth sweep'");
    if (rungs_parse(request->rungs, &(struct rungs){0}, err) < 0)
        return -1;
    if (kind == BATCH_RUN && request->patterns.count + request->metrics_from.count > 0)
        return refuse(err, "berth reads metrics only from queued jobs; use 'berth submit --wait'");
    for (size_t i = 0; request->max_parallel != 1 && i < request->metrics_from.count; i++)
        if (is_shared(request->metrics_from.items[i], trials))
            return refuse(err,
                          "--metrics-from %s is the same for several jobs, which would read each "
                          "other's logs; put {berth.id} in it and log there, log to {berth.dir}, "
                          "or add --max-parallel 1",
                          request->metrics_from.items[i]);
    return metrics_check_patterns(&request->patterns, err);
}
