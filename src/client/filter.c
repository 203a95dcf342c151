#include "client/filter.h"

#include "base/alloc.h"
#include "base/text.h"

static int refuse_value(const char *kind, const struct enum_names *names, const char *value,
                        struct error *err)
{
    struct buffer list = {0};
    for (size_t i = 0; i < names->count; i++)
        if (names->names[i])
            buffer_printf(&list, "%s%s",
                          !list.length           ? ""
                          : i + 1 < names->count ? ", "
                                                 : " and ",
                          names->names[i]);
    refuse(err, "there is no %s '%.80s'; the %ss are %s", kind, value, kind, list.data);
    buffer_free(&list);
    return -1;
}

static int add_bits(unsigned *set, const char *kind, const struct enum_names *names,
                    const char *values, struct error *err)
{
    struct strings words = {0};
    strings_split(&words, values, ", ");
    int result = words.count ? 0 : refuse_value(kind, names, values, err);
    for (size_t i = 0; result == 0 && i < words.count; i++) {
        int value = enum_parse(names, kind, words.items[i], NULL);
        if (value < 0)
            result = refuse_value(kind, names, words.items[i], err);
        else
            *set |= 1U << value;
    }
    strings_free(&words);
    return result;
}

/* A name may hold commas itself, so the whole list counts as a name too. */
static int add_names(struct job_filter *filter, const char *values, struct error *err)
{
    if (!*values)
        return refuse(err, "the name to look for is empty; give the --name of a job");
    struct strings names = {0};
    strings_split(&names, values, ",");
    strings_add(&names, values);
    filter->names = filter->names ? filter->names : json_object();
    for (size_t i = 0; i < names.count; i++)
        put_bool(filter->names, names.items[i], true);
    strings_free(&names);
    return 0;
}

int job_filter_add(struct job_filter *filter, const char *kind, const char *values,
                   struct error *err)
{
    if (streq(kind, "state"))
        return add_bits(&filter->states, kind, &job_state_names, values, err);
    if (streq(kind, "reason"))
        return add_bits(&filter->reasons, kind, &job_reason_names, values, err);
    if (streq(kind, "name"))
        return add_names(filter, values, err);
    return refuse(
        err, "unknown option '%.80s'; the options are state=STATE, reason=REASON and name=NAME",
        kind);
}

int job_filter_add_options(struct job_filter *filter, const char *const *options, struct error *err)
{
    int result = 0;
    for (; result == 0 && options && *options; options++) {
        size_t length = strcspn(*options, "=");
        char *kind = xstrndup(*options, length);
        result = job_filter_add(filter, kind, (*options)[length] ? *options + length + 1 : "", err);
        free(kind);
    }
    return result;
}

void job_filter_free(struct job_filter *filter)
{
    json_decref(filter->names);
}

/* Only a job that failed has a reason. */
static unsigned states_of(const struct job_filter *filter)
{
    unsigned states = filter->states ? filter->states : JOB_STATES_ALL;
    return filter->reasons ? states & STATE_BIT(JOB_FAILED) : states;
}

/*
 * The daemon leaves out most of what does not match, but that of an earlier release leaves in all.
 */
static bool matches(const struct job_filter *filter, const json_t *view)
{
    if (filter->names && !get(filter->names, get_text(view, "name")))
        return false;
    if (view_is_batch(view))
        return counts_in(get(view, "counts"), states_of(filter)) > 0;
    int reason = enum_parse(&job_reason_names, "reason", get_text(view, "reason"), NULL);
    return view_is_in(view, states_of(filter)) &&
           (!filter->reasons || (reason >= 0 && filter->reasons & 1U << reason));
}

struct sieve {
    struct berth *client;
    const struct job_filter *filter;
    bool expands; /* It visits the jobs of a batch in place of the batch. */
    job_visitor *visit;
    void *data;
};

static job_visitor sift;

static int walk(struct sieve *sieve, const char *id, double since, struct error *err)
{
    json_t *request = message_create(id ? "jobs" : "batches");
    put_text(request, "id", id);
    put_real(request, "since", since);
    put_int(request, "states", states_of(sieve->filter));
    put(request, "reasons", sieve->filter->reasons ? json_integer(sieve->filter->reasons) : NULL);
    put(request, "names", json_incref(sieve->filter->names));
    return client_walk_pages(sieve->client, request, sift, sieve, err);
}

static int sift(json_t *view, void *data, struct error *err)
{
    struct sieve *sieve = data;
    if (!matches(sieve->filter, view))
        return 0;
    return view_is_batch(view) && sieve->expands ? walk(sieve, get_text(view, "id"), 0, err)
                                                 : sieve->visit(view, sieve->data, err);
}

int client_each_match(struct berth *client, const char *id, double since,
                      const struct job_filter *filter, job_visitor *visit, void *data,
                      struct error *err)
{
    return walk(&(struct sieve){client, filter, true, visit, data}, id, since, err);
}

int client_each_named(struct berth *client, double since, const struct job_filter *filter,
                      job_visitor *visit, void *data, struct error *err)
{
    return walk(&(struct sieve){client, filter, false, visit, data}, NULL, since, err);
}

int client_every_job(struct berth *client, double since, job_visitor *visit, void *data,
                     struct error *err)
{
    return client_each_match(client, NULL, since, &(struct job_filter){0}, visit, data, err);
}
