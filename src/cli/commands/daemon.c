#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"

static void print_status(const struct invocation *invocation, json_t *status, bool running)
{
    int64_t jobs = get_int(status, "running_jobs");
    put_bool(status, "running", running);
    if (!running)
        put(status, "pid", NULL);
    if (has_flag(invocation, "json"))
        print_json(status);
    else if (running)
        print_line("the daemon is running: pid %" PRId64 ", berth %s, up %s, %" PRId64
                   " job%s running%s",
                   get_int(status, "pid"), get_text(status, "version"),
                   format_duration(clock_wall() - get_real(status, "started")).text, jobs,
                   plural(jobs), get_bool(status, "paused") ? ", paused" : "");
    else if (jobs)
        print_line("the daemon has stopped, and left %" PRId64 " job%s running", jobs,
                   plural(jobs));
    else
        print_line("the daemon %s", get(status, "version") ? "has stopped" : "is not running");
}

static int daemon_command(struct invocation *invocation, struct error *err)
{
    struct berth *client = invocation->client;
    const char *action = invocation->arguments.items[0];
    bool start = streq(action, "start"), stop = streq(action, "stop");
    if (!start && !stop && !streq(action, "status"))
        return refuse(err, "'%s' is not one of start, stop and status", action);

    bool running = start || client_try_connect(client);
    if (stop)
        client_end_standby(client);
    json_t *status = running ? client_call(client, message_create(stop ? "stop" : "status"), err)
                             : json_object();
    if (!status)
        return -1;
    /* The connection closes when the daemon exits, and by then it has released the store. */
    if (running && stop)
        json_decref(channel_receive(&client->channel, INFINITY, NULL));
    print_status(invocation, status, running && !stop);
    json_decref(status);
    return running || stop ? 0 : EXIT_WORK_FAILED;
}

const struct command command_daemon = {
    .name = "daemon",
    .usage = "start|stop|status",
    .summary = "Start or stop the daemon, or show its status",
    .details = "Any command starts the daemon, so 'start' is seldom needed. 'stop' leaves running\n"
               "jobs running. 'status' exits 1 if there is no daemon.",
    .example = "berth daemon status --json",
    .flags = (const struct flag[]){JSON_FLAG, {NULL}},
    .least_arguments = 1,
    .most_arguments = 1,
    .run = daemon_command,
};
