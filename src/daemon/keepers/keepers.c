#include "daemon/keepers/keepers.h"

#include <dirent.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon/loop/log.h"
#include "ledger/ledger.h"

/* A keeper that has had no work for about this long is let go. */
#define IDLE_SECONDS 2.0
#define PROBLEM_SECONDS 0.5

/* Keepers are read before clients, so a reply shows any outcome sent before its request. */
#define KEEPER_PRIORITY 1

static void move_to(struct keeper_link *keeper, struct list *list)
{
    if (keeper->list)
        list_remove(keeper->list, &keeper->link);
    keeper->list = list;
    if (list)
        list_append(list, &keeper->link);
}

void keeper_destroy(struct keeper_link *keeper)
{
    move_to(keeper, NULL);
    strings_add(&keeper->owner->stale_files, keeper->name);
    peer_close(&keeper->peer);
    ledger_close(keeper->ledger);
    free(keeper);
}

static void on_message(void *owner, json_t *message)
{
    struct keeper_link *keeper = owner;
    for (size_t i = 0; i < json_array_size(get(message, "features")); i++)
        keeper->takes_timeout |=
            streq(text_of(json_array_get(get(message, "features"), i)), "timeout");
    keeper->owner->on_message(keeper->owner->user, keeper, message);
}

static void on_close(void *owner)
{
    struct keeper_link *keeper = owner;
    keeper->owner->on_close(keeper->owner->user, keeper);
}

static struct keeper_link *connect_to(struct keepers *keepers, const char *name, bool this_boot)
{
    struct keeper_link *keeper = xcalloc(1, sizeof *keeper);
    keeper->owner = keepers;
    keeper->this_boot = this_boot;
    keeper->peer = (struct peer){.owner = keeper, .on_message = on_message, .on_close = on_close};
    copy_text(keeper->name, sizeof keeper->name, name);
    char *path = keeper_file_path(keepers->home, keeper->name, KEEPER_SOCKET);
    int fd = this_boot ? socket_connect(path, SOCK_NONBLOCK, NULL) : -1;
    if (fd >= 0)
        peer_open(&keeper->peer, keepers->loop, fd, KEEPER_PRIORITY);
    free(path);
    return keeper;
}

static struct keeper_link *spawn(struct keepers *keepers, struct error *err)
{
    struct keeper_files files;
    if (keeper_files_create(&files, keepers->home, err) < 0)
        return NULL;
    struct keeper_link *keeper = connect_to(keepers, files.name, true);
    char *argv[] = {installed_path("berth-keeper"), NULL};
    if (!peer_is_open(&keeper->peer))
        keeper->pid = fail_errno(err, "cannot connect to a new keeper");
    else
        keeper->pid =
            spawn_helper(argv, environ, 2, (int[]){files.listener, files.journal}, 2, err);
    keeper_files_close(&files);
    free(argv[0]);
    if (keeper->pid < 0) {
        keeper_destroy(keeper);
        return NULL;
    }
    struct process process = {0};
    process_read(keeper->pid, &process);
    keeper->birth = process.birth;
    keeper->takes_timeout = true;
    return keeper;
}

static void make_idle(struct keeper_link *keeper)
{
    struct keepers *keepers = keeper->owner;
    keeper->idle_since = clock_steady();
    move_to(keeper, &keepers->idle);
    if (!ev_is_active(&keepers->idle_timer))
        ev_timer_again(keepers->loop->ev, &keepers->idle_timer);
}

struct keeper_link *keeper_acquire(struct keepers *keepers, const struct lease *lease)
{
    struct error err;
    if (keepers_check_storage(keepers, NULL) < 0)
        return NULL;
    struct keeper_link *keeper = list_item(keepers->idle.last, struct keeper_link, link);
    if (!keeper && (keeper = spawn(keepers, &err)))
        make_idle(keeper);
    if (keeper && (!lease->gpus || keeper_ledger(keeper, lease->kind == LEASE_AUTO, &err)))
        return keeper;
    keepers_note_problem(keepers, err.text);
    return NULL;
}

void keepers_note_problem(struct keepers *keepers, const char *cause)
{
    daemon_log("%s", cause);
    fail(&keepers->problem, "%s", cause);
    ev_timer_again(keepers->loop->ev, &keepers->problem_timer);
}

void keepers_note_storage_problem(struct keepers *keepers, const char *cause)
{
    keepers_note_problem(keepers, cause);
    keepers->storage_failed = true;
}

int keepers_check_storage(struct keepers *keepers, struct error *err)
{
    struct error cause;
    if (home_check_room(keepers->home, keepers->storage_failed, &cause) == 0) {
        keepers->storage_failed = false;
        return 0;
    }
    keepers_note_storage_problem(keepers, cause.text);
    return fail(err, "%s", cause.text);
}

const char *keepers_storage_problem(const struct keepers *keepers)
{
    return keepers->storage_failed ? keepers_problem(keepers) : NULL;
}

void keepers_hold(struct keepers *keepers, const char *cause)
{
    keepers->hold = cause;
    loop_set_reschedule(keepers->loop, true);
}

const char *keepers_problem(const struct keepers *keepers)
{
    return ev_is_active(&keepers->problem_timer) ? keepers->problem.text : keepers->hold;
}

struct keeper_identity keeper_identify(const char *name, pid_t pid, uint64_t birth)
{
    return (struct keeper_identity){xstrdup(name), pid, birth, xstrdup(boot_id())};
}

struct keeper_link *keeper_contact(struct keepers *keepers, const struct keeper_identity *identity,
                                   bool foreground)
{
    bool this_boot = identity->boot && streq(identity->boot, boot_id());
    struct keeper_link *keeper =
        connect_to(keepers, identity->name ? identity->name : "", this_boot);
    keeper->pid = this_boot ? identity->pid : 0; /* After a reboot, the pid is someone else's. */
    keeper->birth = identity->birth;
    keeper->foreground = foreground;
    return keeper;
}

void keeper_assign(struct keeper_link *keeper, uint64_t tag)
{
    keeper->tag = tag;
    move_to(keeper, &keeper->owner->busy);
}

void keeper_adopt(struct keeper_link *keeper, uint64_t tag, bool has_ledger)
{
    keeper_assign(keeper, tag);
    keeper->inherited = keeper->unconfirmed = true;
    char *path = keeper_file_path(keeper->owner->home, keeper->name, KEEPER_LEDGER);
    keeper->ledger = has_ledger ? ledger_open(path) : NULL;
    free(path);
}

bool keeper_confirm(struct keeper_link *keeper)
{
    bool first = keeper->unconfirmed;
    keeper->unconfirmed = false;
    return first;
}

bool keeper_wait(struct keeper_link *keeper, uint64_t tag)
{
    keeper->tag = tag;
    move_to(keeper, &keeper->owner->waiting);
    return peer_is_open(&keeper->peer);
}

bool keeper_unassign(struct keeper_link *keeper, bool leaving)
{
    move_to(keeper, keeper->foreground && !leaving ? &keeper->owner->waiting : NULL);
    if (!keeper->foreground && (leaving || keeper->inherited))
        peer_hang_up(&keeper->peer);
    else if (!keeper->foreground)
        make_idle(keeper);
    return peer_is_open(&keeper->peer);
}

static void send_text(struct keeper_link *keeper, const char *op, const char *text)
{
    json_t *message = message_create(op);
    put_text(message, "text", text);
    peer_send(&keeper->peer, message);
}

void keeper_tell_waiting(struct keeper_link *keeper, uint64_t cause, const char *text)
{
    if (cause != keeper->wait_cause)
        send_text(keeper, "waiting", text);
    keeper->wait_cause = cause;
}

void keeper_release(struct keeper_link *keeper, const char *text)
{
    send_text(keeper, "release", text);
    move_to(keeper, NULL);
}

bool keeper_needs_context(struct keeper_link *keeper, int64_t context)
{
    bool needed = keeper->context != context;
    keeper->context = context;
    return needed;
}

struct ledger *keeper_ledger(struct keeper_link *keeper, bool elastic, struct error *err)
{
    if (keeper->ledger && (keeper->has_grow_fifo || !elastic))
        return keeper->ledger;
    char *path = keeper_file_path(keeper->owner->home, keeper->name, KEEPER_LEDGER);
    char *fifo = keeper_file_path(keeper->owner->home, keeper->name, KEEPER_GROW_FIFO);
    if (!keeper->ledger)
        keeper->ledger = ledger_create(path);
    if (keeper->ledger && elastic && !keeper->has_grow_fifo)
        keeper->has_grow_fifo = mkfifo(fifo, 0600) == 0 || errno == EEXIST;
    bool ready = keeper->ledger && (keeper->has_grow_fifo || !elastic);
    if (!ready)
        fail_errno(err, "cannot create the job's ledger, %s", path);
    free(path);
    free(fifo);
    return ready ? keeper->ledger : NULL;
}

static bool is_busy(const struct keepers *keepers, const char *name)
{
    list_each (keeper, &keepers->busy, struct keeper_link, link)
        if (streq(keeper->name, name))
            return true;
    return false;
}

/* Looks for keepers' names in the folder that holds this kind of file. */
static void find_stale(struct keepers *keepers, enum keeper_file file)
{
    char *path = keeper_file_path(keepers->home, "", file), *suffix = strrchr(path, '/') + 1;
    suffix[-1] = '\0';
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char *name = entry->d_name, *end = name + strspn(name, "0123456789abcdef");
        if (end == name || !streq(end, suffix))
            continue;
        *end = '\0';
        if (!is_busy(keepers, name) && keeper_files_are_stale(keepers->home, name))
            strings_add(&keepers->stale_files, name);
    }
    if (folder)
        closedir(folder);
    free(path);
}

void keepers_find_stale_files(struct keepers *keepers)
{
    find_stale(keepers, KEEPER_SOCKET);
    find_stale(keepers, KEEPER_JOURNAL); /* A reboot may delete the sockets, but not these. */
}

void keepers_remove_stale_files(struct keepers *keepers)
{
    for (size_t i = 0; i < keepers->stale_files.count; i++)
        keeper_files_remove(keepers->home, keepers->stale_files.items[i]);
    strings_free(&keepers->stale_files);
}

static void on_idle_timer(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)events;
    struct keepers *keepers = timer->data;
    list_each (keeper, &keepers->idle, struct keeper_link, link)
        if (clock_steady() - keeper->idle_since > IDLE_SECONDS / 2)
            keeper_destroy(keeper);
    if (keepers->idle.count == 0)
        ev_timer_stop(ev, timer);
}

static void on_problem_timer(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)events;
    ev_timer_stop(ev, timer);
    loop_set_reschedule(((struct keepers *)timer->data)->loop, true);
}

void keepers_init(struct keepers *keepers)
{
    ev_timer_init(&keepers->idle_timer, on_idle_timer, 0, IDLE_SECONDS);
    ev_timer_init(&keepers->problem_timer, on_problem_timer, 0, PROBLEM_SECONDS);
    keepers->idle_timer.data = keepers->problem_timer.data = keepers;
}

void keepers_dismiss(struct keepers *keepers)
{
    list_each (keeper, &keepers->idle, struct keeper_link, link)
        keeper_destroy(keeper);
    /*
     * A keeper restarts the daemon when its job ends, unless it was sent "goodbye". After an
     * upgrade we want that restart, so we send nothing.
     */
    list_each (keeper, &keepers->busy, struct keeper_link, link)
        if (!keepers->loop->replaced)
            peer_send(&keeper->peer, message_create("goodbye"));
}
