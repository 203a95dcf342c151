#include "client/live/changes.h"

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

json_t *change_feed_list(const struct change_feed *feed, const char *batch, int64_t after,
                         int64_t limit, struct error *err)
{
    json_t *request = create_request(feed, batch);
    put_int(request, "after", after);
    put_int(request, "limit", limit);
    json_t *reply = client_call(feed->client, request, err);
    json_t *page = json_incref(get(reply, "page"));
    json_decref(reply);
    return page;
}

void change_feed_free(struct change_feed *feed)
{
    json_decref(feed->cursor);
}
