/*
 * What a client asks about jobs. A line is a request to the daemon, which sets the scene, or else
 * PATH?OPTION&OPTION. The path is "ls", "id", or one of the live page's. A # is the latest batch.
 *
 * The linker leads poll() here, so that the daemon works while a client waits. This file also
 * stands in for the page's HTTP server.
 */
#include "fuzz.h"

#include <poll.h>

#include "base/clock.h"
#include "cli/view/routes.h"
#include "client/filter.h"
#include "client/ids.h"
#include "daemon.h"

enum { MOST_LISTED = 300 };

static int responses;

__typeof__(poll) __wrap_poll, __real_poll;

int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout)
{
    int ready;
    for (double since = clock_steady(); !(ready = __real_poll(fds, count, 0)) && timeout < 0;)
        daemon_work(since);
    return ready;
}

void exchange_reply(const struct exchange *exchange, int status, const char *type,
                    const struct buffer *body)
{
    (void)exchange, (void)status;
    responses++;
    if (streq(type, "application/json")) {
        json_t *answer = json_read(body->data, body->length, NULL);
        require(answer);
        json_decref(answer);
    }
}

void exchange_fail(const struct exchange *exchange, const struct error *err)
{
    (void)exchange;
    responses++;
    require(*err->text);
}

void exchange_begin_events(const struct exchange *exchange)
{
    (void)exchange;
}

/* The page goes away after its first event. */
int exchange_send_event(const struct exchange *exchange, json_t *event)
{
    (void)exchange;
    responses++;
    require(!get(event, "error") || get_bool(event, "refused"));
    json_decref(round_trip(event));
    json_decref(event);
    return -1;
}

static void check_route(const char *path, char *const *options)
{
    struct exchange exchange = {.path = path, .query = json_from_strings(options)};
    responses = 0;
    route(&exchange);
    require(responses == 1);
    json_decref(exchange.query);
}

static int collect(json_t *job, void *jobs, struct error *err)
{
    json_array_append(jobs, job);
    return json_array_size(jobs) < MOST_LISTED ? 0 : fail(err, "too many");
}

/* The daemon skips what a filter rules out, which must leave just what a plain search would. */
static void check_filter(struct berth *client, char *const *options)
{
    struct job_filter filter = {0};
    struct error err = {0};
    json_t *all = json_array(), *found = json_array(), *job;
    size_t i, next = 0;
    if (job_filter_add_options(&filter, (const char *const *)options, &err) < 0) {
        require_refusal(&err);
    } else if (client_every_job(client, 0, collect, all, &err) == 0) {
        require(client_each_match(client, NULL, 0, &filter, collect, found, &err) == 0);
        json_array_foreach (all, i, job) /* No job has run, so none has a reason. */
            if (!filter.reasons && (!filter.states || view_is_in(job, filter.states)) &&
                (!filter.names || get(filter.names, get_text(job, "name"))))
                require(json_equal(get(job, "id"), get(json_array_get(found, next++), "id")));
        require(next == json_array_size(found));
    }
    job_filter_free(&filter);
    json_decref(found);
    json_decref(all);
}

static void check_id(struct berth *client, const char *text)
{
    struct error err = {0};
    struct label id, again;
    if (client_find_id(client, text, &id, &err) < 0)
        require_refusal(&err);
    else
        require(client_find_id(NULL, id.text, &again, &err) == 0 && streq(id.text, again.text));
}

static void check_query(struct berth *client, const char *line)
{
    struct strings options = {0};
    char *path = daemon_fill_in(line), *query = strchrnul(path, '?');
    strings_split(&options, query + (*query == '?'), "&");
    *query = '\0';
    if (streq(path, "ls"))
        check_filter(client, options.items);
    else if (streq(path, "id"))
        check_id(client, options.count ? options.items[0] : "");
    else
        check_route(path, options.items);
    strings_free(&options);
    free(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    daemon_tell("{\"op\": \"status\"}"); /* The first request makes the client's home. */
    struct berth *client = client_create(NULL);
    struct strings lines = fuzz_lines(data, size);
    for (size_t i = 0; i < lines.count; i++)
        if (*lines.items[i] == '{')
            daemon_tell(lines.items[i]);
        else
            check_query(client, lines.items[i]);
    daemon_tidy();
    strings_free(&lines);
    client_destroy(client);
    return 0;
}
