#include "daemon/requests/search_options.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/jobs/best.h"
#include "daemon/requests/client.h"

/* A search learns well in so many rounds of trials. Counting each trial takes a decision. */
enum { USEFUL_ROUNDS = 6, MOST_COUNTED = 256 };

static void mention_earlier(const struct request *request, struct earlier_counts earlier,
                            json_t *reply)
{
    if (earlier.used)
        reply_notice(reply, xasprintf("the search learns from %" PRId64 " earlier trial%s",
                                      earlier.used, plural(earlier.used)));
    if (earlier.outside)
        reply_notice(reply,
                     xasprintf("it leaves out %" PRId64 " earlier trial%s whose parameters are "
                               "missing or outside its ranges",
                               earlier.outside, plural(earlier.outside)));
    if (earlier.unfinished && request->after_count == 0)
        reply_notice(reply,
                     xasprintf("%" PRId64 " earlier trial%s will count only if finished when the "
                               "search begins; --after-any makes it wait",
                               earlier.unfinished, plural(earlier.unfinished)));
}

static int check_earlier(const struct batch *batch, const struct trials *trials,
                         const struct lesson *lesson, int64_t *size, json_t *reply,
                         struct error *err)
{
    const struct request *request = &batch->base.request;
    struct job_id id;
    for (size_t i = 0; i < request->learn_from_count; i++)
        if (!batch_find(batch->owner, job_id_format(request->learn_from[i]).text, &id, err))
            return refuse(err, "--learn-from: %s", err->text);
    struct earlier_counts earlier = lesson_counts(lesson);
    if (!earlier.used && !earlier.unfinished)
        return earlier.outside
                   ? refuse(err, "--learn-from: no trial there has all the parameters that this "
                                 "search varies, with values in its ranges; compare them in 'berth "
                                 "results', or drop --learn-from")
                   : refuse(err,
                            "--learn-from: no trial there is done with a value of '%.100s'; 'berth "
                            "results' shows their metrics",
                            request->objective.metric);
    mention_earlier(request, earlier, reply);
    int64_t untried = trials_search_space(trials) - earlier.taken;
    if (untried < *size / trials_repeats(trials)) {
        *size = untried * trials_repeats(trials);
        reply_notice(reply, xasprintf("the earlier trials have left %" PRId64 " setting%s to try",
                                      untried, plural(untried)));
    }
    return 0;
}

int check_search(const struct batch *batch, const struct trials *trials,
                 const struct lesson *lesson, bool dry_run, int64_t *size, json_t *reply,
                 struct error *err)
{
    const struct request *request = &batch->base.request;
    if (batch->kind != BATCH_SWEEP && (request->objective.metric || request->mean_over.count))
        return refuse(err, "--optimize, --rank-by and --mean-over compare the trials of a sweep; "
                           "use them with 'berth sweep'");
    if (request->optimize != trials_are_searched(trials))
        return fail(err, "'options' and 'trials' disagree on whether the sweep is a search");
    if (request->optimize && get(reply, "skipped"))
        return refuse(err, "a search chooses new values, so --skip-done cannot apply; name the "
                           "earlier sweeps with --learn-from");
    if (request->objective.metric && request->stop_early.metric &&
        streq(request->objective.metric, request->stop_early.metric) &&
        request->objective.maximize != request->stop_early.maximize)
        return refuse(err,
                      "--stop-early would stop the trials with the best %.100s; give it the same "
                      ":min or :max as the sweep's metric",
                      request->objective.metric);
    if (request->optimize && dry_run)
        reply_notice(reply,
                     xstrdup("these values are only examples, as the search chooses each trial's"));
    if (request->target && target_parse(request->target, &(double){0}, err) < 0)
        return -1;
    return lesson ? check_earlier(batch, trials, lesson, size, reply, err) : 0;
}

void warn_if_too_parallel(const struct batch *batch, int64_t size, int64_t repeats,
                          const struct machine_view *view, json_t *reply)
{
    int64_t most = size / 2, limit = batch->base.request.max_parallel;
    if (!batch->base.request.optimize || batch->cluster || size <= FIRST_SETTINGS * repeats ||
        (limit && limit <= most) || most >= MOST_COUNTED ||
        (int64_t)sched_capacity(view, &batch->base.demand, most + 1).jobs <= most)
        return;
    reply_notice(reply,
                 xasprintf("warning: over half of the %" PRId64 " trials can start at once, before "
                           "the search has any result to learn from; add --max-parallel %" PRId64,
                           size, MAX(size / USEFUL_ROUNDS, 2)));
}

int plan_search_size(struct batch *batch, const char *max_trials, int64_t *size, json_t *reply,
                     struct error *err)
{
    const struct trials *trials = batch_detail(batch)->trials;
    int64_t id = batch->record.id, wanted, repeats = batch_repeats(batch);
    if (!batch->base.request.optimize || !trials)
        return refuse(err,
                      "only a search, with --optimize, can be given another --max-trials; "
                      "cancel what is left of %" PRId64 ", or submit more",
                      id);
    if (parse_integer("--max-trials", max_trials, 1, MIN(SEARCH_MAX_TRIALS, TRIALS_MAX / repeats),
                      &wanted, err) < 0)
        return -1;
    int64_t last = store_last_started(batch->owner->store, id);
    int64_t begun = last ? batch_setting(batch, last) + 1 : 0;
    int64_t settings = MAX(MIN(wanted, trials_search_space(trials)), begun);
    *size = settings * repeats;
    if (*size > batch->record.size && batch->rowless > 0 && job_state_is_final(batch->record.rest))
        return refuse(err,
                      "search %" PRId64 " was ended before all its trials had begun; to go on, "
                      "start a new one with --learn-from %" PRId64,
                      id, id);
    if (settings != wanted)
        reply_notice(reply,
                     xasprintf("search %" PRId64 " %s %" PRId64 " setting%s, so it ends with those",
                               id, settings > wanted ? "has begun" : "can choose from", settings,
                               plural(settings)));
    return 0;
}
