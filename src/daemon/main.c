/*
 * berthd. A client starts it with a pipe as descriptor 3, which closes once it listens, or carries
 * the reason that it cannot. A keeper starts it with --revive, after a crash, and no pipe.
 */
#include <fcntl.h>
#include <signal.h>

#include <stdio.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "daemon/allocation.h"
#include "daemon/keepers.h"
#include "daemon/monitor.h"
#include "daemon/neighbours.h"
#include "daemon/server.h"

enum { READY_FD = 3, ANOTHER_DAEMON = 1 };

/* Jobs take their setting from their submitter, so ours must be as wide as we can make it. */
static void shed_starter(void)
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
    signal(SIGCHLD, SIG_IGN); /* keepers and probes report by socket, so none need be waited for */
}

/* The lock is held for life. Its file is never removed, so two daemons cannot lock two files. */
static int take_lock(const struct home *home, struct error *err)
{
    char *path = xasprintf("%s/daemon.lock", home->runtime);
    int fd = create_file(path, 0, err), result = fd < 0 ? -1 : 0;
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0)
        result = errno == EWOULDBLOCK ? ANOTHER_DAEMON : fail_errno(err, "cannot lock %s", path);
    free(path);
    return result;
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)loop, (void)events;
    struct daemon *daemon = watcher->data;
    if (!allocation_take_signal(daemon))
        daemon->stopping = true;
}

/* With its store or its socket gone, a daemon only keeps the next one out. */
static void on_deletion(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct daemon *daemon = watcher->data;
    char discarded[4096];
    if (read(watcher->fd, discarded, sizeof discarded) <= 0)
        return;
    char *socket = home_socket(&daemon->home);
    if (!store_exists(daemon->store) || access(socket, F_OK) < 0)
        daemon->stopping = true;
    free(socket);
}

static void watch_surroundings(struct daemon *daemon)
{
    static ev_signal signals[2];
    static ev_io deletions;
    for (size_t i = 0; i < LENGTH(signals); i++) {
        ev_signal_init(&signals[i], on_signal, i ? SIGINT : SIGTERM);
        signals[i].data = daemon;
        ev_signal_start(daemon->loop, &signals[i]);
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
    ev_io_start(daemon->loop, &deletions);
}

static int start(struct daemon *daemon, bool reviving, struct error *err)
{
    /* A state folder that has been deleted is not ours to bring back. */
    const char *root = getenv("BERTH_HOME");
    if (reviving && (!root || access(root, F_OK) < 0))
        return ANOTHER_DAEMON;
    if (chdir("/") < 0 || home_locate(&daemon->home, err) < 0)
        return -1;
    setenv(HELPER_VARIABLE, daemon->home.runtime, 1);
    int locked = take_lock(&daemon->home, err);
    if (locked != 0)
        return locked;
    if (home_check(&daemon->home, err) < 0 || allocation_check(&daemon->home, err) < 0)
        return -1;
    daemon_log_open(&daemon->home);
    if (!(daemon->store = store_open(daemon->home.store, err))) {
        daemon_log("%s", err->text);
        return -1;
    }

    char *socket = home_socket(&daemon->home);
    unlink(socket);
    int listener = socket_listen(socket, err);
    free(socket);
    if (listener < 0)
        return -1;
    /* Not the default loop, which would reap children that we never wait for. */
    if (!(daemon->loop = ev_loop_new(EVFLAG_NOENV)))
        return fail(err, "cannot create an event loop");
    daemon->started = clock_wall();
    server_start(daemon, listener);
    monitor_start(daemon);
    neighbours_start(daemon);
    keepers_start(daemon);
    turn_start(daemon);
    watch_surroundings(daemon);
    allocation_start(daemon);
    recover(daemon);
    /* One turn now, so that a store which cannot be written is reported to whoever started us. */
    turn_end(daemon);
    return *daemon->failure.text ? fail(err, "%s", daemon->failure.text) : 0;
}

int main(int argc, char **argv)
{
    static struct daemon daemon;
    bool reviving = argc > 1 && streq(argv[1], "--revive");
    close_from(READY_FD + !reviving);
    if (!reviving && fcntl(READY_FD, F_SETFD, FD_CLOEXEC) < 0) {
        fputs("berthd: berth starts this by itself; see 'berth daemon --help'\n", stderr);
        return 2;
    }
    /* Whoever started us waits only for this parent, and is left with no child. */
    if (fork() > 0)
        _exit(0);
    shed_starter();

    struct error err = {0};
    int started = start(&daemon, reviving, &err);
    if (!reviving) {
        if (started < 0)
            write_all(READY_FD, err.text, strlen(err.text));
        close(READY_FD);
    }
    if (started == 0)
        ev_run(daemon.loop, 0);
    if (daemon.server) {
        close(daemon.server->listener.fd);
        monitor_stop(&daemon);
    }
    store_close(daemon.store);
    return started < 0 || *daemon.failure.text;
}
