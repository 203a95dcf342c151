#include "client/fetch/fetch.h"

#include "cli/command.h"
#include "cli/fetching.h"
#include "cli/remote/remote.h"

static int fetch(struct invocation *invocation, struct error *err)
{
    const char *id = invocation->arguments.items[0];
    /* Under --remote this is the far end, and the berth that called it writes the files. */
    if (remote_host(invocation))
        return fetch_send(invocation->client, id, fetch_write_event, stdout, err);
    struct receiver receiver = receiver_for(invocation);
    return finish_fetch(invocation, &receiver,
                        fetch_send(invocation->client, id, receiver_take, &receiver, err), err);
}

const struct command command_fetch = {
    .name = "fetch",
    .usage = "ID [DEST]",
    .summary = "Copy a job's folder here, from wherever the job ran",
    .details = "The folder is the job's BERTH_JOB_DIR. DEST is berth-ID by default, and must be\n"
               "new, empty, or an earlier copy of the same job, which is then refreshed. Each\n"
               "started job of a batch goes into DEST/ID. It prints DEST.",
    .example = "berth fetch 17.3 best",
    .flags = (const struct flag[]){JSON_FLAG, {NULL}},
    .least_arguments = 1,
    .most_arguments = 2,
    .run = fetch,
};
