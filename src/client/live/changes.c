#include "client/live/changes.h"

#include <math.h>
#include <poll.h>

#include "base/alloc.h"

enum { PAGE = 250 };

static json_t *create_request(const struct change_feed *feed, const char *batch)
{
    /* These are what client/report/timeline.c reads. */
    static char *const attempt_members[] = {"started",     "ended", "outcome",   "host",
                                            "gpu_model",   "gpus",  "gpu_uuids", "gpu_mem_peak",
                                            "utilization", NULL};
    json_t *request = message_create("changes");
    put_text(request, "id", batch);
    put(request, "members", json_from_strings(feed->members));
    put(request, "attempt_members", json_from_strings(attempt_members));
    return request;
}

json_t *change_feed_next(struct change_feed *feed, struct error *err)
{
    json_t *request = create_request(feed, feed->batch);
    put(request, "cursor", feed->cursor);
    json_t *reply = client_call(feed->client, request, err);
    feed->cursor = json_incref(get(reply, "cursor"));
    return reply;
}

static void ask_for_page(const struct change_feed *feed, struct job_range range)
{
    json_t *request = create_request(feed, range.batch);
    put_int(request, "protocol", PROTOCOL_VERSION);
    put_int(request, "after", range.after);
    put_int(request, "limit", MIN(range.until - range.after, PAGE));
    channel_send(&feed->client->channel, request); /* A failure shows up as a missing answer. */
}

/* The daemon writes each page while we read the one before, which nearly halves the time. */
int change_feed_list(const struct change_feed *feed, struct job_range range,
                     void visit(json_t *view, void *data), void *data, struct error *err)
{
    struct channel *channel = &feed->client->channel;
    if (client_connect(feed->client, err) < 0)
        return -1;
    if (range.after < range.until)
        ask_for_page(feed, range);
    while (range.after < range.until) {
        poll(&(struct pollfd){channel->fd, POLLIN}, 1,
             channel->in.length > channel->taken ? 0 : -1);
        if ((range.after += PAGE) < range.until)
            ask_for_page(feed, range);
        json_t *reply = channel_receive(channel, INFINITY, NULL), *view;
        size_t i;
        if (!reply)
            fail(err, "the daemon ended before it answered");
        if (!reply || !(reply = unless_error(reply, err))) {
            channel_close(channel); /* The next page may be on its way. */
            return -1;
        }
        json_array_foreach (get(reply, "page"), i, view)
            visit(view, data);
        json_decref(reply);
    }
    return 0;
}

void change_feed_free(struct change_feed *feed)
{
    json_decref(feed->cursor);
}
