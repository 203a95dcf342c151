#include "selftest/selftest.h"

#include <gnu/libc-version.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

static json_t *begin_report(const struct home *home)
{
    struct utsname system;
    uname(&system);
    json_t *report = json_object();
    put_text(report, "berth", BERTH_VERSION);
    put_owned_text(report, "system",
                   xasprintf("%s, glibc %s", system.machine, gnu_get_libc_version()));
    put_text(report, "driver", NULL);
    put_bool(report, "simulated", home->simulation);
    put(report, "gpus", json_array());
    put(report, "checks", json_array());
    put_text(report, "problem", NULL);
    return report;
}

static pid_t start_helper(struct channel *channel, double seconds, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "cannot create a socket");
    channel_open(channel, ends[0]);
    char *argv[] = {installed_path("berth-selftest"),
                    xasprintf("%lldms", (long long)(seconds * 1e3)), NULL};
    pid_t pid = spawn_helper(argv, environ, STDERR_FILENO, &ends[1], 1, NULL);
    if (pid < 0)
        fail(err, "cannot start berth-selftest (%s); reinstall berth", strerror(errno));
    close(ends[1]);
    free(argv[0]);
    free(argv[1]);
    return pid;
}

/* A message is either one check's result or an update to the report's members. */
static void take_message(json_t *report, json_t *message, selftest_watcher *watch)
{
    if (get(message, "result"))
        json_array_append(get(report, "checks"), message);
    else
        json_object_update(report, message);
    if (watch && get(message, "result"))
        watch(report);
    json_decref(message);
}

/* The helper closes its end only when it has cleaned up. */
static void follow_helper(struct channel *channel, int cancel_fd, json_t *report,
                          selftest_watcher *watch)
{
    struct pollfd watched[] = {{channel->fd, POLLIN}, {cancel_fd, POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(watched, LENGTH(watched), -1)) > 0) {
        if (watched[1].revents) {
            shutdown(channel->fd, SHUT_WR);
            watched[1].fd = -1;
        }
        if (watched[0].revents && channel_fill(channel) < 0)
            return;
        for (json_t *message; channel_next(channel, &message, NULL) > 0;)
            take_message(report, message, watch);
    }
}

int selftest_count(const json_t *report, const char *result)
{
    const json_t *checks = get(report, "checks");
    int count = 0;
    for (size_t i = 0; i < json_array_size(checks); i++)
        count += streq(get_text(json_array_get(checks, i), "result"), result);
    return count;
}

json_t *selftest_run(const struct home *home, double seconds, int cancel_fd,
                     selftest_watcher *watch, struct error *err)
{
    double started = clock_steady();
    struct channel channel;
    channel_open(&channel, -1);
    pid_t pid = start_helper(&channel, seconds, err);
    json_t *report = pid < 0 ? NULL : begin_report(home);
    if (report)
        follow_helper(&channel, cancel_fd, report, watch);
    channel_close(&channel);
    if (!report)
        return NULL;
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));

    /* If the helper was killed, the report must not show success. */
    if (!get_bool(report, "complete"))
        put_text(report, "problem", "the test ended early; run it again, and report this output");
    json_object_del(report, "complete");
    put_real(report, "seconds", (int64_t)((clock_steady() - started) * 10) / 10.0);
    put_bool(report, "ok", !get(report, "problem") && selftest_count(report, "failed") == 0);
    return report;
}
