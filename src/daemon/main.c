/*
 * berthd. A client starts it with a pipe as descriptor 3. The daemon closes that pipe once it is
 * listening, or first writes to it why it cannot start. After a crash, a keeper starts it with
 * --revive and no pipe.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "daemon/daemon.h"
#include "daemon/loop/log.h"
#include "daemon/standby.h"
#include "model/slurm.h"

/* Long enough for `rm -r` to finish, before anybody learns that there are files to create again. */
enum { DELETION_MILLISECONDS = 200 };

enum { READY_FD = 3, NOT_NEEDED = 1 };

/* A job's limits cannot exceed the daemon's, so the daemon makes its own as wide as it can. */
static void reset_inherited_settings(void)
{
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;
        if (resource != RLIMIT_STACK && resource != RLIMIT_CORE && getrlimit(resource, &limit) == 0)
            setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
    setpriority(PRIO_PROCESS, 0, 0);
    umask(077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_IGN); /* Keepers and probes report through sockets. */
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)loop, (void)events;
    struct daemon *daemon = watcher->data;
    if (!slurm_take_signal(&daemon->dispatcher.slurm))
        loop_stop(&daemon->loop, false);
}

/* A daemon whose store or socket has been deleted exits, so that a new one can start. */
static void on_deletion(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct daemon *daemon = watcher->data;
    char discarded[4096];
    if (read(watcher->fd, discarded, sizeof discarded) <= 0)
        return;
    char *socket = home_socket(&daemon->home);
    bool has_store = store_exists(daemon->store), has_socket = access(socket, F_OK) == 0;
    if (!has_store || !has_socket) {
        daemon->outage = has_store && batch_next_unfinished(&daemon->jobs, NULL);
        loop_stop(&daemon->loop, daemon->outage);
    }
    free(socket);
}

static void watch_signals_and_files(struct daemon *daemon)
{
    static ev_signal signals[2];
    static ev_io deletions;
    for (size_t i = 0; i < LENGTH(signals); i++) {
        ev_signal_init(&signals[i], on_signal, i ? SIGINT : SIGTERM);
        signals[i].data = daemon;
        ev_signal_start(daemon->loop.ev, &signals[i]);
    }
    int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (fd < 0)
        return;
    char *socket = home_socket(&daemon->home);
    inotify_add_watch(fd, daemon->home.store, IN_DELETE | IN_MOVED_FROM);
    inotify_add_watch(fd, socket, IN_ATTRIB | IN_DELETE_SELF);
    free(socket);
    ev_io_init(&deletions, on_deletion, fd, EV_READ);
    ev_set_priority(&deletions, EV_MAXPRI);
    deletions.data = daemon;
    ev_io_start(daemon->loop.ev, &deletions);
}

/* Clears `outage` if it fails for a cause that waiting cannot mend. */
static int open_store(struct daemon *daemon, bool quietly, struct error *err)
{
    if (home_check(&daemon->home, err) < 0)
        return -1;
    if (slurm_check(&daemon->home, err) < 0) {
        daemon->outage = false;
        return -1;
    }
    daemon_log_open(&daemon->home);
    if ((daemon->store = store_open(daemon->home.store, err)))
        return 0;
    daemon->outage = errno == EAGAIN;
    if (!quietly || !daemon->outage)
        daemon_log("%s", err->text);
    return -1;
}

static int listen_for_clients(const struct home *home, struct error *err)
{
    char *socket = home_socket(home), *stop_mark = home_stop_mark(home);
    unlink(stop_mark);
    unlink(socket);
    int listener = socket_listen(socket, err);
    free(stop_mark);
    free(socket);
    return listener;
}

/* `tries` counts those of a standby, and is 0 for any other daemon. */
static int start(struct daemon *daemon, bool reviving, int tries, struct error *err)
{
    /* We must not bring back a state folder that the user has deleted. */
    const char *root = getenv("BERTH_HOME");
    if (reviving && (!root || is_missing(root)))
        return NOT_NEEDED;
    int located = chdir("/") < 0 ? -1 : home_locate(&daemon->home, err);
    if (tries && !standby_sleep(located == 0 ? &daemon->home : NULL, tries))
        return NOT_NEEDED;
    daemon->outage = true;
    if (located < 0)
        return -1;
    setenv(HELPER_VARIABLE, daemon->home.runtime, 1);
    if (home_lock(&daemon->home, "daemon", err) < 0) {
        if (errno != EWOULDBLOCK)
            return -1;
        daemon->outage = tries > 0; /* The other daemon does not listen yet, so it may fail. */
        return NOT_NEEDED;
    }
    if (open_store(daemon, tries > 0, err) < 0)
        return -1;
    int listener = listen_for_clients(&daemon->home, err);
    if (listener < 0 || daemon_init(daemon, listener, err) < 0)
        return -1;
    daemon->outage = false;
    watch_signals_and_files(daemon);
    return daemon_start(daemon, err);
}

static void report_start(const struct daemon *daemon, int started, const struct error *err)
{
    if (started < 0)
        dprintf(READY_FD, "%s", err->text);
    if (started < 0 && daemon->outage)
        dprintf(READY_FD, "%c" OUTAGE_MARK, '\0');
    close(READY_FD);
}

static void finish(struct daemon *daemon)
{
    if (daemon->loop.ev) {
        close(daemon->server.listener.fd);
        monitor_stop(&daemon->monitor);
    }
    if (daemon->outage && daemon->loop.stopping)
        poll(NULL, 0, DELETION_MILLISECONDS);
    /* Each Slurm allocation has a store of its own, and their reserves would add up. */
    bool is_kept = daemon->store && store_exists(daemon->store) && !daemon->home.allocation;
    store_close(daemon->store);
    if (is_kept)
        store_leave_reserve(daemon->home.store);
}

int main(int argc, char **argv)
{
    static struct daemon daemon;
    int tries = standby_tries(argv);
    bool reviving = tries || (argc > 1 && streq(argv[1], "--revive"));
    slurm_ignore_warnings();
    close_from(READY_FD + !reviving);
    if (!reviving && fcntl(READY_FD, F_SETFD, FD_CLOEXEC) < 0) {
        fputs("berthd: berth starts this by itself; see 'berth daemon --help'\n", stderr);
        return 2;
    }
    /* The process that started us waits for this parent only, so it is left with no child. */
    if (fork() > 0)
        _exit(0);
    reset_inherited_settings();

    struct error err = {0};
    int started = start(&daemon, reviving, tries, &err);
    if (!reviving)
        report_start(&daemon, started, &err);
    if (started == 0)
        ev_run(daemon.loop.ev, 0);
    finish(&daemon);
    /* If we never listened, the client that started us has been told, and nobody else relies on us.
     */
    if (daemon.outage && (reviving || daemon.loop.ev))
        standby_exec(daemon.loop.stopping ? STANDBY_LONG_SLEEP : started == 0 ? 1 : tries + 1);
    return started < 0 || *daemon.failure.text;
}
