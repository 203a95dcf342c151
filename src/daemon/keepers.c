#include "daemon/keepers.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon/growth.h"
#include "daemon/pruning.h"
#include "daemon/run.h"
#include "ledger/ledger.h"

#define IDLE_SECONDS 2.0
#define TROUBLE_SECONDS 0.5

/* An outcome that was sent before a user's question must be heard before it. */
#define KEEPER_PRIORITY 1

static void enlist(struct keeper_link *keeper, struct list *list)
{
    if (keeper->list)
        list_remove(keeper->list, &keeper->link);
    keeper->list = list;
    if (list)
        list_append(list, &keeper->link);
}

static void destroy(struct keeper_link *keeper)
{
    enlist(keeper, NULL);
    if (keeper->batch)
        keeper->batch->keeper = NULL;
    strings_add(&keeper->daemon->spent_posts, keeper->name);
    peer_close(&keeper->peer);
    ledger_close(keeper->ledger);
    free(keeper);
}

static void on_close(void *owner)
{
    struct keeper_link *keeper = owner;
    if (keeper->run) {
        run_lose_keeper(keeper->daemon, keeper->run);
        return;
    }
    if (keeper->batch)
        jobs_change_all(keeper->daemon, keeper->batch, STATES_WAITING, JOB_CANCELLED, REASON_NONE);
    destroy(keeper);
}

static void on_message(void *owner, json_t *message)
{
    struct keeper_link *keeper = owner;
    struct run *run = keeper->run;
    const char *op = get_text(message, "op");
    if (streq(op, "suspended") && keeper->batch) {
        keeper->suspended = get_bool(message, "now");
        batch_touch(keeper->daemon, keeper->batch);
    }
    if (!run)
        return;
    if (streq(op, "ended") && streq(get_text(get(message, "outcome"), "token"), run->token)) {
        run_end(keeper->daemon, run, get(message, "outcome"));
    } else if (streq(op, "metrics")) {
        put(job_last_attempt(&run->job->record), "metrics", json_incref(get(message, "metrics")));
        pruning_report(keeper->daemon, run, get(message, "rungs"));
    } else if (streq(op, "quiet")) {
        run_note_quiet(keeper->daemon, run, get_real(message, "seconds"));
    } else if (streq(op, "grow")) {
        growth_observe(keeper->daemon, run);
    } else if (streq(op, "hello") && keeper->adopted) {
        keeper->adopted = false;
        if (!streq(get_text(message, "running"), run->token))
            run_settle_from_journal(keeper->daemon, run);
    }
}

static struct keeper_link *connect_to(struct daemon *daemon, const char *name, bool may_live)
{
    struct keeper_link *keeper = xcalloc(1, sizeof *keeper);
    keeper->daemon = daemon;
    keeper->this_boot = may_live;
    keeper->peer = (struct peer){.owner = keeper, .on_message = on_message, .on_close = on_close};
    copy_text(keeper->name, sizeof keeper->name, name);
    char *path = post_path(&daemon->home, keeper->name, POST_SOCKET);
    int fd = may_live ? socket_connect(path, SOCK_NONBLOCK, NULL) : -1;
    if (fd >= 0)
        peer_open(&keeper->peer, daemon, fd, KEEPER_PRIORITY);
    free(path);
    return keeper;
}

static struct keeper_link *spawn(struct daemon *daemon, struct error *err)
{
    struct post post;
    if (post_create(&post, &daemon->home, err) < 0)
        return NULL;
    struct keeper_link *keeper = connect_to(daemon, post.name, true);
    char *argv[] = {installed_path("berth-keeper"), NULL};
    if (!peer_is_open(&keeper->peer))
        keeper->pid = fail_errno(err, "cannot connect to a new keeper");
    else
        keeper->pid = spawn_helper(argv, environ, 2, (int[]){post.listener, post.journal}, 2, err);
    post_close(&post);
    free(argv[0]);
    if (keeper->pid < 0) {
        destroy(keeper);
        return NULL;
    }
    struct process process = {0};
    process_read(keeper->pid, &process);
    keeper->birth = process.birth;
    return keeper;
}

static void make_idle(struct keeper_link *keeper)
{
    struct daemon *daemon = keeper->daemon;
    keeper->idle_since = clock_steady();
    enlist(keeper, &daemon->idle_keepers);
    if (!ev_is_active(&daemon->keeper_timer))
        ev_timer_again(daemon->loop, &daemon->keeper_timer);
}

struct keeper_link *keeper_hire(struct daemon *daemon, const struct lease *lease)
{
    struct error err;
    struct keeper_link *keeper = list_item(daemon->idle_keepers.last, struct keeper_link, link);
    if (!keeper && (keeper = spawn(daemon, &err)))
        make_idle(keeper);
    if (keeper && (!lease->gpus || keeper_ledger(keeper, lease->kind == LEASE_AUTO, &err)))
        return keeper;
    keepers_note_trouble(daemon, err.text);
    return NULL;
}

void keepers_note_trouble(struct daemon *daemon, const char *cause)
{
    daemon_log("%s", cause);
    fail(&daemon->trouble, "%s", cause);
    ev_timer_again(daemon->loop, &daemon->trouble_timer);
}

const char *keepers_trouble(const struct daemon *daemon)
{
    return ev_is_active(&daemon->trouble_timer) ? daemon->trouble.text : NULL;
}

static void try_again(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    ev_timer_stop(loop, timer);
    ((struct daemon *)timer->data)->reschedule = true;
}

struct keeper_link *keeper_contact(struct daemon *daemon, const json_t *identity)
{
    /* After a reboot its pid means nothing. */
    bool this_boot = streq(get_text(identity, "boot"), boot_id());
    struct keeper_link *keeper = connect_to(daemon, get_text(identity, "name"), this_boot);
    keeper->pid = this_boot ? get_int(identity, "pid") : 0;
    keeper->birth = get_int(identity, "birth");
    return keeper;
}

json_t *keeper_identity(const struct keeper_link *keeper)
{
    json_t *identity = json_object();
    put_text(identity, "name", keeper->name);
    put_int(identity, "pid", keeper->pid);
    put_int(identity, "birth", keeper->birth);
    put_text(identity, "boot", boot_id());
    return identity;
}

void keeper_await(struct keeper_link *keeper, struct batch *batch)
{
    keeper->foreground = true;
    keeper->batch = batch;
    batch->keeper = keeper;
    if (keeper->run)
        return;
    enlist(keeper, &keeper->daemon->waiting_keepers);
    if (!peer_is_open(&keeper->peer))
        on_close(keeper);
}

void keeper_engage(struct keeper_link *keeper, struct run *run)
{
    enlist(keeper, NULL);
    keeper->run = run;
    run->keeper = keeper;
}

void keeper_disengage(struct keeper_link *keeper, bool leaving)
{
    struct daemon *daemon = keeper->daemon;
    keeper->run = NULL;
    if (!peer_is_open(&keeper->peer)) {
        on_close(keeper);
    } else if (keeper->foreground) {
        enlist(keeper, leaving ? NULL : &daemon->waiting_keepers);
    } else if (leaving || keeper->inherited) {
        peer_hang_up(&keeper->peer);
    } else {
        make_idle(keeper);
    }
}

void keeper_release(struct batch *batch, const char *text)
{
    struct keeper_link *keeper = batch->keeper;
    if (!keeper)
        return;
    json_t *release = message_create("release");
    put_text(release, "text", text);
    peer_send(&keeper->peer, release);
    enlist(keeper, NULL);
    keeper->batch = NULL;
    batch->keeper = NULL;
}

struct ledger *keeper_ledger(struct keeper_link *keeper, bool elastic, struct error *err)
{
    if (keeper->ledger && (keeper->has_bell || !elastic))
        return keeper->ledger;
    char *path = post_path(&keeper->daemon->home, keeper->name, POST_LEDGER);
    char *bell = post_path(&keeper->daemon->home, keeper->name, POST_BELL);
    if (!keeper->ledger)
        keeper->ledger = ledger_create(path);
    if (keeper->ledger && elastic && !keeper->has_bell)
        keeper->has_bell = mkfifo(bell, 0600) == 0 || errno == EEXIST;
    bool ready = keeper->ledger && (keeper->has_bell || !elastic);
    if (!ready)
        fail_errno(err, "cannot create the job's ledger, %s", path);
    free(path);
    free(bell);
    return ready ? keeper->ledger : NULL;
}

void keepers_clear_away(struct daemon *daemon)
{
    for (size_t i = 0; i < daemon->spent_posts.count; i++)
        post_remove(&daemon->home, daemon->spent_posts.items[i]);
    strings_free(&daemon->spent_posts);
}

static void retire_idle(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct daemon *daemon = timer->data;
    list_each (keeper, &daemon->idle_keepers, struct keeper_link, link)
        if (clock_steady() - keeper->idle_since > IDLE_SECONDS / 2)
            destroy(keeper);
    if (daemon->idle_keepers.count == 0)
        ev_timer_stop(loop, timer);
}

void keepers_start(struct daemon *daemon)
{
    ev_timer_init(&daemon->keeper_timer, retire_idle, 0, IDLE_SECONDS);
    ev_timer_init(&daemon->trouble_timer, try_again, 0, TROUBLE_SECONDS);
    daemon->keeper_timer.data = daemon->trouble_timer.data = daemon;
}

void keepers_dismiss(struct daemon *daemon)
{
    list_each (keeper, &daemon->idle_keepers, struct keeper_link, link)
        destroy(keeper);
    /* With no goodbye, a keeper starts the next daemon when its job ends. */
    list_each (run, &daemon->runs, struct run, link)
        if (!daemon->replaced)
            peer_send(&run->keeper->peer, message_create("goodbye"));
}
