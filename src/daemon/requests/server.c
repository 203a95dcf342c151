#include "daemon/requests/server.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "daemon/dispatch/events.h"
#include "daemon/loop/log.h"
#include "daemon/requests/continuation.h"

/* With no descriptor left, the listener stays readable. A pause keeps the loop from spinning. */
#define ACCEPT_AGAIN_SECONDS 0.1

enum { MAX_CLIENTS = 2000 };

static int handle_status(struct client *client, const json_t *request, json_t *reply,
                         struct error *err)
{
    (void)request, (void)err;
    const struct server *server = client->server;
    put_int(reply, "pid", getpid());
    put_text(reply, "version", BERTH_VERSION);
    put_real(reply, "started", server->started);
    put_bool(reply, "paused", server->jobs->paused);
    put_int(reply, "running_jobs", server->attempts->running.count);
    put_text(reply, "store", server->jobs->home->store);
    put_text(reply, "simulation", server->jobs->home->simulation);
    return 0;
}

static int handle_stop(struct client *client, const json_t *request, json_t *reply,
                       struct error *err)
{
    loop_stop(client->server->jobs->loop, false);
    return handle_status(client, request, reply, err);
}

static int handle_slurm_signal(struct client *client, const json_t *request, json_t *reply,
                               struct error *err)
{
    (void)reply;
    return slurm_take_report(&client->server->dispatcher->slurm, get_text(request, "step"),
                             get_int(request, "signal"), err);
}

/* On a full disk, the store's reserve is kept for outcomes and for the commands that make room. */
static int handle_submit_if_room(struct client *client, const json_t *request, json_t *reply,
                                 struct error *err)
{
    bool is_new = !get_bool(request, "again") && !get_bool(request, "dry_run");
    if (is_new && keepers_check_storage(client->server->attempts->keepers, err) < 0)
        return -1;
    return handle_submit(client, request, reply, err);
}

static const struct {
    const char *op;
    request_handler *handle;
    bool any_protocol;
} handlers[] = {
    {"submit", handle_submit_if_room},
    {"watch", handle_watch},
    {"batches", handle_batches},
    {"jobs", handle_jobs},
    {"changes", handle_changes},
    {"name", handle_name},
    {"why", handle_why},
    {"whereabouts", handle_whereabouts},
    {"control", handle_control},
    {"pause", handle_pause},
    {"gpus", handle_gpus},
    {"status", handle_status, true},
    {"stop", handle_stop, true},
    {"slurm-signal", handle_slurm_signal},
    {"orders", handle_orders},
    /* An older daemon would ignore what is new in these requests, so it must not know them. */
    {"control-with-options", handle_control},
    {"submit-to-cluster", handle_submit_if_room},
    {"submit-for-head", handle_submit_if_room},
};

static int route(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    int64_t protocol = get_int(request, "protocol");
    for (size_t i = 0; i < LENGTH(handlers); i++)
        if (streq(handlers[i].op, get_text(request, "op")) &&
            (protocol == PROTOCOL_VERSION || handlers[i].any_protocol))
            return handlers[i].handle(client, request, reply, err);
    if (protocol == PROTOCOL_VERSION)
        return refuse(err,
                      "the daemon does not know the request '%s'; if berth was upgraded, run "
                      "'berth daemon stop'",
                      get_text(request, "op"));
    return fail(err,
                "the daemon is berth %s (protocol %d), and cannot serve this request "
                "(protocol %d); run 'berth daemon stop', which leaves jobs running, and try again",
                BERTH_VERSION, PROTOCOL_VERSION, (int)protocol);
}

static void on_request(void *owner, json_t *request)
{
    struct client *client = owner;
    struct error err;
    json_t *reply = json_object();
    /* The reply must show the consequences of whatever the keepers have just reported. */
    dispatcher_handle_events(client->server->dispatcher);
    int result = route(client, request, reply, &err);
    if (result != ANSWER_LATER) {
        client->sample_needed = 0;
        peer_send(&client->peer, result < 0 ? error_reply(&err) : json_incref(reply));
    } else if (client->sample_needed) {
        json_decref(client->deferred);
        client->deferred = json_incref(request);
    }
    json_decref(reply);
}

void server_retry_deferred(struct server *server)
{
    list_each (client, &server->clients, struct client, link) {
        json_t *request = client->deferred;
        client->deferred = NULL;
        if (request)
            on_request(client, request);
        json_decref(request);
    }
}

void server_abort(struct server *server, const struct error *err, bool outage)
{
    list_each (client, &server->clients, struct client, link) {
        /* An idle client would read this as the answer to its next request, maybe days later. */
        if (outage && !client->peer.has_unsent)
            continue;
        json_t *reply = error_reply(err);
        put_bool(reply, "outage", outage);
        peer_retract(&client->peer, reply);
    }
}

static void on_client_gone(void *owner)
{
    struct client *client = owner;
    list_remove(&client->server->clients, &client->link);
    continuation_detach(client);
    json_decref(client->deferred);
    json_decref(client->watch);
    free(client);
}

static ino_t inode_of(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? info.st_ino : 0;
}

static void turn_away(int fd)
{
    struct error err;
    struct channel channel;
    fail(&err,
         "the daemon already serves %d clients, which is its limit; wait for several jobs "
         "with one 'berth wait'",
         MAX_CLIENTS);
    channel_open(&channel, fd);
    channel_send(&channel, error_reply(&err));
    channel_close(&channel);
}

static void on_connection(struct ev_loop *ev, ev_io *listener, int events)
{
    (void)events;
    struct server *server = listener->data;
    ino_t program = inode_of(server->program);
    if (program && program != server->program_inode) {
        daemon_log("berth was upgraded, so this daemon makes way for the new one");
        loop_stop(server->jobs->loop, true);
        return;
    }
    int fd = socket_accept(listener->fd, SOCK_NONBLOCK);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
        ev_io_stop(ev, listener);
        ev_timer_again(ev, &server->accept_timer);
    }
    if (fd >= 0 && server->clients.count >= MAX_CLIENTS)
        turn_away(fd);
    if (fd < 0 || server->clients.count >= MAX_CLIENTS)
        return;
    struct client *client = xcalloc(1, sizeof *client);
    client->server = server;
    client->peer =
        (struct peer){.owner = client, .on_message = on_request, .on_close = on_client_gone};
    peer_open(&client->peer, server->jobs->loop, fd, 0);
    list_append(&server->clients, &client->link);
}

static void on_accept_timer(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)events;
    ev_timer_stop(ev, timer);
    ev_io_start(ev, &((struct server *)timer->data)->listener);
}

void server_init(struct server *server, int listener)
{
    server->started = clock_wall();
    server->program = installed_path("berthd");
    server->program_inode = inode_of(server->program);
    ev_io_init(&server->listener, on_connection, listener, EV_READ);
    ev_timer_init(&server->accept_timer, on_accept_timer, 0, ACCEPT_AGAIN_SECONDS);
    ev_timer_init(&server->watch_timer, loop_wake, 0, 0);
    server->listener.data = server->accept_timer.data = server;
    ev_io_start(server->jobs->loop->ev, &server->listener);
}
