#include "cli/view/routes.h"

#include <poll.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/view/job.h"
#include "client/live/curves.h"
#include "client/live/machine.h"
#include "client/live/sweep.h"
#include "client/report/layout.h"
#include "client/report/template.h"

#define UPDATE_SECONDS 1.0

enum { LEAST_WINDOW = 10, MOST_WINDOW = 24 * 3600 };

/* Takes over the update, and waits until the next is due. Returns whether the stream goes on. */
static bool send_update(const struct exchange *exchange, const struct berth *client, json_t *update)
{
    double due = clock_steady() + UPDATE_SECONDS;
    put_bool(update, "simulated", client->home.simulation);
    if (exchange_send_event(exchange, update) < 0)
        return false;
    poll(NULL, 0, poll_timeout(due));
    return true;
}

static int stream_machine(const struct exchange *exchange, struct berth *client, struct error *err)
{
    const char *text = options_value(exchange->query, "window");
    int64_t window;
    if (parse_integer("window", text ? text : "", LEAST_WINDOW, MOST_WINDOW, &window, err) < 0)
        return -1;
    struct live_machine *machine = live_machine_create(client, window);
    json_t *update;
    while ((update = live_machine_update(machine, err)) && send_update(exchange, client, update))
        continue;
    live_machine_destroy(machine);
    return update ? 0 : -1;
}

/* Adds the values that a query has for a name, and its other options to `others` unless NULL. */
static void split_query(const json_t *query, const char *name, struct strings *values,
                        struct strings *others)
{
    json_t *option;
    size_t i;
    json_array_foreach (query, i, option) {
        const char *value = option_value(text_of(option), name);
        if (value)
            strings_add(values, value);
        else if (others)
            strings_add(others, text_of(option));
    }
}

static int stream_sweep(const struct exchange *exchange, struct berth *client, struct error *err)
{
    struct strings ids = {0}, options = {0};
    split_query(exchange->query, "id", &ids, &options);
    json_t *flags = results_flags_of((const char *const *)options.items, err), *update = NULL;
    struct results_query query;
    struct live_sweep *sweep = NULL;
    if (!flags || results_query_read(&query, ids.items, flags, err) < 0)
        goto out;
    if (ids.count > 1 || query.where || query.top) {
        refuse(err, "the page shows all of one sweep; use 'berth report' for anything else");
        goto out;
    }
    query.as_submitted = true;
    if (!(sweep = live_sweep_create(client, &query, err)))
        goto out;
    while ((update = live_sweep_update(sweep, err)) && send_update(exchange, client, update))
        continue;
out:
    live_sweep_destroy(sweep);
    json_decref(flags);
    strings_free(&options);
    strings_free(&ids);
    return update ? 0 : -1;
}

static json_t *answer_curves(struct berth *client, const json_t *query, struct error *err)
{
    (void)err;
    struct strings ids = {0}, metrics = {0};
    split_query(query, "id", &ids, NULL);
    split_query(query, "metric", &metrics, NULL);
    json_t *curves = live_curves(client, &ids, &metrics);
    strings_free(&ids);
    strings_free(&metrics);
    return curves;
}

/* A route has one of a file, an answer and a stream. */
struct route {
    const char *path;
    const char *file, *type;
    json_t *(*answer)(struct berth *client, const json_t *query, struct error *err);
    int (*stream)(const struct exchange *exchange, struct berth *client, struct error *err);
};

static const struct route routes[] = {
    {"", "live.html", "text/html; charset=utf-8"},
    {"live.css", "live.css", "text/css; charset=utf-8"},
    {"live.js", "live.js", "text/javascript; charset=utf-8"},
    {"machine", .stream = stream_machine},
    {"sweep", .stream = stream_sweep},
    {"curves", .answer = answer_curves},
    {"origin", .answer = answer_origin},
    {"log", .answer = answer_log},
};

static void send_file(const struct exchange *exchange, const struct route *found)
{
    struct buffer body = {0};
    struct error err;
    if (template_fill(&body, found->file, NULL, &err) < 0)
        exchange_fail(exchange, &err);
    else
        exchange_reply(exchange, 200, found->type, &body);
    buffer_free(&body);
}

static void send_answer(const struct exchange *exchange, const struct route *found)
{
    struct buffer body = {0};
    struct error err;
    struct berth *client = client_create(&err);
    json_t *answer = client ? found->answer(client, exchange->query, &err) : NULL;
    json_write(&body, answer);
    if (answer)
        exchange_reply(exchange, 200, "application/json", &body);
    else
        exchange_fail(exchange, &err);
    buffer_free(&body);
    json_decref(answer);
    client_destroy(client);
}

/* A script cannot read the body of a stream that fails, so the error is an event too. */
static void send_stream(const struct exchange *exchange, const struct route *found)
{
    struct error err;
    struct berth *client = client_create(&err);
    exchange_begin_events(exchange);
    if (!client || found->stream(exchange, client, &err) < 0) {
        json_t *event = json_object();
        put(event, "error", json_inert(err.text));
        put_bool(event, "refused", err.refused);
        exchange_send_event(exchange, event);
    }
    client_destroy(client);
}

void route(const struct exchange *exchange)
{
    for (const struct route *each = routes; each < routes + LENGTH(routes); each++)
        if (streq(exchange->path, each->path)) {
            (each->file ? send_file : each->answer ? send_answer : send_stream)(exchange, each);
            return;
        }
    exchange_reply(exchange, 404, "text/plain", &(struct buffer){0});
}
