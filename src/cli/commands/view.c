#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "cli/view/launch.h"
#include "client/results_query.h"

static void add_option(struct strings *argv, const char *name, const json_t *value)
{
    if (json_is_true(value))
        strings_add(argv, name);
    else if (json_is_string(value))
        strings_add_owned(argv, xasprintf("%s=%s", name, text_of(value)));
    for (size_t i = 0; i < json_array_size(value); i++)
        strings_add_owned(argv, xasprintf("%s=%s", name, text_of(json_array_get(value, i))));
}

/* The page of a trial is that of its sweep, with the trial's log open. */
static int add_query(struct strings *argv, struct invocation *invocation, struct error *err)
{
    static const char *const names[] = {"min", "max", "last", "mean-over"};
    char *const *ids = invocation->arguments.items;
    struct results_query query;
    for (size_t i = 0; i < LENGTH(names); i++) {
        if (!ids && has_flag(invocation, names[i]))
            return refuse(err, "--%s needs a sweep to rank, as in: %s", names[i],
                          command_view.example);
        add_option(argv, names[i], get(invocation->flags, names[i]));
    }
    if (!ids)
        return client_connect(invocation->client, err);
    json_t *view = results_query_read(&query, ids, invocation->flags, err) < 0
                       ? NULL
                       : client_show(invocation->client, ids[0], err);
    if (!view)
        return -1;
    strings_add_owned(argv,
                      xasprintf("id=%s", job_id_format((struct job_id){view_id(view).batch}).text));
    if (!view_is_batch(view))
        add_option(argv, "log", get(view, "id"));
    json_decref(view);
    return 0;
}

/* The server is a separate program, so that no other command pays for loading an HTTP library. */
static int view(struct invocation *invocation, struct error *err)
{
    struct strings argv = {0};
    int64_t port = 0;
    if (view_port(invocation, &port, err) < 0)
        return -1;
    strings_add_owned(&argv, installed_path("berth-view"));
    strings_add_owned(&argv, xasprintf("%d", (int)port));
    strings_add(&argv, has_flag(invocation, "no-open") ? "no-open" : "open");
    if (add_query(&argv, invocation, err) == 0) {
        execv(argv.items[0], argv.items);
        fail_errno(err, "reinstall berth, which cannot start %s", argv.items[0]);
    }
    strings_free(&argv);
    return -1;
}

const struct command command_view = {
    .name = "view",
    .usage = "[ID]",
    .summary = "Watch the GPUs and the queue, or a sweep, in a browser",
    .details = "It prints the page's address, and serves it on loopback until Ctrl-C. The page\n"
               "only reads. Its address holds a secret, so give it to nobody.",
    .example = "berth view 17 --min loss",
    .flags =
        (const struct flag[]){
            {"no-open", NULL, "only print the address, and open no browser"},
            {"port", "N", "listen on this port, not on any free one"},
            {"min", "METRIC", "rank by the lowest value"},
            {"max", "METRIC", "rank by the highest value"},
            {"last", NULL, "rank by each trial's last value, not its best"},
            {"mean-over", "PARAM", "average the trials that differ only in this", .repeats = true},
            {NULL},
        },
    .most_arguments = 1,
    .run = view,
};
