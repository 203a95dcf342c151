/*
 * berth-view PORT open|no-open [NAME=VALUE]...
 *
 * Serves the live page for `berth view`, which has checked the arguments. The options become the
 * query of the address that it prints.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/slurm_signals.h"
#include "cli/view/launch.h"
#include "cli/view/routes.h"
#include "client/live/mirror.h"

/* The server's threads inherit the mask. With --remote, SIGIO says that the caller has gone. */
static sigset_t block_ending_signals(void)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGIO);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    return ending;
}

static void *read_batch(void *id)
{
    struct berth *client = client_create(NULL);
    json_t *view = client ? client_show(client, id, NULL) : NULL;
    if (view)
        mirror_read_ahead(client, view);
    json_decref(view);
    client_destroy(client);
    return NULL;
}

/* A large sweep takes a while to read, which can be done while the browser starts. */
static void read_ahead(char *const *options)
{
    pthread_t thread;
    for (; *options; options++) {
        char *id = (char *)option_value(*options, "id");
        if (id && pthread_create(&thread, NULL, read_batch, id) == 0)
            pthread_detach(thread);
    }
}

static int serve(const struct home *home, char **argv, struct error *err)
{
    static struct server server = {route};
    int64_t port;
    if (!argv[0] || !argv[1])
        return refuse(err, "this program is part of berth; run 'berth view'");
    if (parse_integer("the port", argv[0], 0, UINT16_MAX, &port, err) < 0)
        return -1;
    server.port = port;
    slurm_catch_signals(home);
    sigset_t ending = block_ending_signals();
    if (server_start(&server, err) < 0)
        return -1;

    read_ahead(argv + 2);
    char *address = server_address(&server, argv + 2);
    int result =
        puts(address) < 0 || fflush(stdout) != 0 ? fail_errno(err, "cannot write the output") : 0;
    if (result == 0) {
        say("serving the page until Ctrl-C");
        if (streq(argv[1], "open"))
            browser_open(home, address);
        sigwait(&ending, &(int){0});
        browser_forget(home);
    }
    free(address);
    return result;
}

int main(int argc, char **argv)
{
    struct error err;
    struct berth *client = client_create(&err);
    bool failed = !client || serve(&client->home, argv + (argc > 0), &err) < 0;
    if (failed)
        say("%s", err.text);
    client_destroy(client);
    return !failed ? 0 : err.refused ? EXIT_USAGE : EXIT_WORK_FAILED;
}
