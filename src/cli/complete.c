#include "cli/complete.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

#define PATIENCE_SECONDS 1.0

enum { MOST_TRIALS = 1000 };

/* client_call() would wait for ever, and would replace a daemon that has gone. */
static json_t *ask_briefly(struct berth *client, int64_t also)
{
    if (!client_try_connect(client))
        return NULL;
    json_t *request = message_create("batches");
    put_int(request, "protocol", PROTOCOL_VERSION);
    put_bool(request, "brief", true);
    put_int(request, "also", also);
    channel_send(&client->channel, request);
    return channel_receive(&client->channel, clock_steady() + PATIENCE_SECONDS, NULL);
}

/* A name that could act on a terminal, or that has several lines, is left to its id. */
static void add_name(json_t *words, const char *name)
{
    char *inert = text_inert(name);
    if (*name && streq(inert, name))
        put_bool(words, name, true);
    free(inert);
}

/* Adds the trials whose numbers begin with `digits`, shortest first: 3, 30 to 39, 300 to 399. */
static void add_trials(json_t *words, int64_t batch, int64_t size, const char *digits)
{
    int64_t first = 1, added = 0;
    if (*digits && parse_integer("", digits, 1, size, &first, NULL) < 0)
        return;
    for (int64_t count = *digits ? 1 : 9; first <= size; first *= 10, count *= 10)
        for (int64_t number = first; number < first + count && number <= size; number++) {
            if (++added > MOST_TRIALS)
                return;
            put_bool(words, job_id_format((struct job_id){batch, number}).text, true);
        }
}

void print_completions(struct berth *client, const char *word)
{
    char *rest;
    int64_t typed = strtoll(word, &rest, 10);
    json_t *reply = ask_briefly(client, typed), *words = json_object(), *item;
    size_t i;
    put_bool(words, "last", true);
    json_array_foreach (get(reply, "page"), i, item) {
        put_bool(words, get_text(item, "id"), true);
        add_name(words, get_text(item, "name"));
        if (*rest == '.' && view_id(item).batch == typed)
            add_trials(words, typed, get_int(item, "size"), rest + 1);
    }
    const char *key;
    json_object_foreach (words, key, item)
        puts(key);
    json_decref(words);
    json_decref(reply);
}
