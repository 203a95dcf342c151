/*
 * berthd. A client starts it with a pipe as descriptor 3. The daemon closes that pipe once it is
 * listening, or first writes to it why it cannot start. After a crash, a keeper starts it with
 * --revive and no pipe.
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
#include "base/files.h"
#include "base/text.h"
#include "daemon/daemon.h"
#include "daemon/loop/log.h"
#include "model/slurm.h"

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

/* The daemon holds the lock until it exits. The file is never removed, so all lock the same one. */
static int take_lock(const struct home *home, struct error *err)
{
    char *path = xasprintf("%s/daemon.lock", home->runtime);
    int fd = create_file(path, 0, err), result = fd < 0 ? -1 : 0;
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0)
        result = errno == EWOULDBLOCK ? NOT_NEEDED : fail_errno(err, "cannot lock %s", path);
    free(path);
    return result;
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
    if (!store_exists(daemon->store) || access(socket, F_OK) < 0)
        loop_stop(&daemon->loop, false);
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

static int start(struct daemon *daemon, bool reviving, struct error *err)
{
    /* A keeper must not bring back a state folder that the user has deleted. */
    const char *root = getenv("BERTH_HOME");
    if (reviving && (!root || access(root, F_OK) < 0))
        return NOT_NEEDED;
    if (chdir("/") < 0 || home_locate(&daemon->home, err) < 0)
        return -1;
    setenv(HELPER_VARIABLE, daemon->home.runtime, 1);
    int locked = take_lock(&daemon->home, err);
    if (locked != 0)
        return locked;
    if (home_check(&daemon->home, err) < 0 || slurm_check(&daemon->home, err) < 0)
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
    if (listener < 0 || daemon_init(daemon, listener, err) < 0)
        return -1;
    watch_signals_and_files(daemon);
    return daemon_start(daemon, err);
}

int main(int argc, char **argv)
{
    static struct daemon daemon;
    bool reviving = argc > 1 && streq(argv[1], "--revive");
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
    int started = start(&daemon, reviving, &err);
    if (!reviving) {
        if (started < 0)
            write_all(READY_FD, err.text, strlen(err.text));
        close(READY_FD);
    }
    if (started == 0)
        ev_run(daemon.loop.ev, 0);
    if (daemon.loop.ev) {
        close(daemon.server.listener.fd);
        monitor_stop(&daemon.monitor);
    }
    store_close(daemon.store);
    return started < 0 || *daemon.failure.text;
}
