#include "daemon/requests/search_options.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/jobs/best.h"
#include "daemon/jobs/earlier.h"
#include "store/history.h"

/* A dry run of --after-each lists no more jobs than this, as the daemon has to make each. */
enum { MOST_PLANNED = 1000 };

/* A search gains most if its trials run in this many rounds. Each trial counted takes a decision.
 */
enum { USEFUL_ROUNDS = 6, MOST_COUNTED = 256 };

static void notice(json_t *reply, char *text)
{
    json_array_append_new(get(reply, "notices"), json_owned_text(text));
}

static void mention_earlier(const struct request *request, struct earlier_counts earlier,
                            json_t *reply)
{
    if (earlier.used)
        notice(reply, xasprintf("the search learns from %" PRId64 " earlier trial%s", earlier.used,
                                plural(earlier.used)));
    if (earlier.outside)
        notice(reply, xasprintf("it leaves out %" PRId64 " earlier trial%s whose parameters are "
                                "missing or outside its ranges",
                                earlier.outside, plural(earlier.outside)));
    if (earlier.unfinished && request->after_count == 0)
        notice(reply, xasprintf("%" PRId64 " earlier trial%s will count only if finished when the "
                                "search begins; --after-any makes it wait",
                                earlier.unfinished, plural(earlier.unfinished)));
}

static int check_earlier(const struct batch *batch, const struct trials *trials, const char *origin,
                         int64_t *size, json_t *reply, struct error *err)
{
    const struct request *request = &batch->request;
    struct job_id id;
    for (size_t i = 0; i < request->learn_from_count; i++)
        if (!batch_find(batch->owner, job_id_format(request->learn_from[i]).text, &id, err))
            return refuse(err, "--learn-from: %s", err->text);
    json_t *command = trials_template(trials);
    struct earlier_counts earlier =
        earlier_teach(batch, trials, history_key(command, origin), NULL);
    json_decref(command);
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
        notice(reply, xasprintf("the earlier trials have left %" PRId64 " setting%s to try",
                                untried, plural(untried)));
    }
    return 0;
}

int check_search(const struct batch *batch, const struct trials *trials, const char *origin,
                 bool dry_run, int64_t *size, json_t *reply, struct error *err)
{
    const struct request *request = &batch->request;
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
        notice(reply,
               xstrdup("these values are only examples, as the search chooses each trial's"));
    if (request->target && target_parse(request->target, &(double){0}, err) < 0)
        return -1;
    return request->learn_from_count ? check_earlier(batch, trials, origin, size, reply, err) : 0;
}

static json_t *plan_follower(const struct trials *trials, const json_t *inherited)
{
    struct strings words = {0};
    trials_command(trials, 0, (struct trial){"{berth.id}", "{berth.dir}", get(inherited, "values")},
                   &words);
    json_t *job = json_object(), *params = get(inherited, "params");
    put(job, "command", params ? json_from_strings(words.items) : trials_template(trials));
    put(job, "params", params ? json_incref(params) : json_object());
    strings_free(&words);
    return job;
}

static void describe_followers(const struct batch *batch, struct batch *leader,
                               const struct trials *trials, int64_t count, json_t *reply)
{
    json_t *first = inheritance_from(leader, followed_number(batch, leader, 1)), *value;
    const char *name;
    put(reply, "placeholders", json_array());
    json_object_foreach (get(first, "values"), name, value)
        json_array_append_new(get(reply, "placeholders"), json_text(name));
    json_decref(first);
    put(reply, "planned", count ? json_array() : NULL);
    for (int64_t number = 1; number <= MIN(count, MOST_PLANNED); number++) {
        json_t *inherited = inheritance_from(leader, followed_number(batch, leader, number));
        json_array_append_new(get(reply, "planned"), plan_follower(trials, inherited));
        json_decref(inherited);
    }
    if (count > MOST_PLANNED)
        notice(reply, xasprintf("only the first %d jobs are listed", MOST_PLANNED));
}

int check_after_each(const struct batch *batch, const struct trials *trials, bool dry_run,
                     int64_t *size, json_t *reply, struct error *err)
{
    struct job_id id = batch->request.after_each;
    if ((batch->kind == BATCH_EACH) != (id.batch != 0) || (id.batch && *size != 1))
        return fail(err, "'kind' does not suit the option after-each");
    if (!id.batch)
        return 0;
    struct batch *leader = batch_find(batch->owner, job_id_format(id).text, &id, err);
    if (!leader)
        return refuse(err, "--after-each: %s", err->text);
    *size = id.number ? 1 : leader->record.size;
    describe_followers(batch, leader, trials, dry_run ? *size : 0, reply);
    if (leader->cluster != batch->cluster)
        notice(reply, xasprintf("warning: %s and these jobs run on different machines, so they see "
                                "its files only in a shared folder; give both the same --dask",
                                job_id_format(id).text));
    return 0;
}

void warn_if_too_parallel(const struct batch *batch, int64_t size, int64_t repeats,
                          const struct machine_view *view, json_t *reply)
{
    int64_t most = size / 2, limit = batch->request.max_parallel;
    if (!batch->request.optimize || batch->cluster || size <= FIRST_SETTINGS * repeats ||
        (limit && limit <= most) || most >= MOST_COUNTED ||
        (int64_t)sched_capacity(view, &batch->demand, most + 1).jobs <= most)
        return;
    notice(reply,
           xasprintf("warning: over half of the %" PRId64 " trials can start at once, before "
                     "the search has any result to learn from; add --max-parallel %" PRId64,
                     size, MAX(size / USEFUL_ROUNDS, 2)));
}
