/*
 * The linker leads the daemon's calls of start_jobs(), spawn_helper() and process_signal() here.
 * This file plays the probe.
 */
#include "daemon.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/daemon.h"
#include "daemon/dispatch/placement.h"
#include "scratch.h"

/* Enough to accept, read, take a sample or two, and answer. */
enum { SETTLING_ITERATIONS = 8 };

/* A large request takes many iterations, so only a hang counts as no answer. */
#define ANSWER_SECONDS 100.0

static struct daemon berthd;
static struct channel probe = {.fd = -1}, relay = {.fd = -1};
static struct strings submitted;

__typeof__(start_jobs) __wrap_start_jobs;
__typeof__(spawn_helper) __wrap_spawn_helper;
__typeof__(process_signal) __wrap_process_signal;

void __wrap_start_jobs(struct dispatcher *dispatcher)
{
    require(dispatcher->attempts->running.count == 0);
}

pid_t __wrap_spawn_helper(char *const argv[], char *const env[], int stderr_fd, const int *fds,
                          size_t fd_count, struct error *err)
{
    (void)env, (void)stderr_fd;
    if (strstr(argv[0], "/berth-hook"))
        return fail(err, "no hook may run");
    struct channel *helper = argv[1] && streq(argv[1], "-c") ? &relay : &probe;
    require((helper == &relay || strstr(argv[0], "/berth-probe")) && fd_count == 1);
    channel_close(helper);
    channel_open(helper, dup(fds[0]));
    return 0;
}

void __wrap_process_signal(const struct process *process, int signal)
{
    (void)process, (void)signal;
    fuzz_fail(__FILE__, __LINE__, "a daemon that runs no job signals nobody");
}

static json_t *make_sample(void)
{
    json_t *sample = json_object(), *inventory = json_array(), *readings = json_array();
    for (int g = 0; g < 2; g++) {
        struct gpu gpu = {.index = g, .slice = UNKNOWN, .cuda_rank = g, .total = 24 * GIB};
        snprintf(gpu.uuid, sizeof gpu.uuid, "GPU-%d", g);
        copy_text(gpu.card_uuid, sizeof gpu.card_uuid, gpu.uuid);
        json_t *reading = json_object();
        put_text(reading, "uuid", gpu.uuid);
        put_int(reading, "used", 0);
        json_array_append_new(readings, reading);
        json_array_append_new(inventory, gpu_to_json(&gpu));
    }
    put(sample, "inventory", inventory);
    put(sample, "gpus", readings);
    return sample;
}

static void run_iteration(void)
{
    ev_run(berthd.loop.ev, EVRUN_NOWAIT);
    require(!*berthd.failure.text);
    berthd.loop.stopping = false;
    json_t *question = probe.fd < 0 ? NULL : channel_receive(&probe, 0, NULL);
    if (question)
        channel_send(&probe, make_sample());
    json_decref(question);
}

static void start_daemon(void)
{
    struct error err;
    scratch_home(&berthd.home);
    berthd.store = store_open(berthd.home.store, &err);
    char *path = home_socket(&berthd.home);
    int listener = socket_listen(path, &err);
    free(path);
    require(berthd.store && listener >= 0 && daemon_init(&berthd, listener, &err) == 0);
    require(daemon_start(&berthd, &err) == 0);
}

/* Supplies what the fuzzer could not guess, unless the request has its own. */
static void complete(json_t *request)
{
    struct scope scope = {
        .cpus = cpuset_parse("0-7"), .cpu_quota = 8, .namespaces = own_namespaces()};
    json_t *usual = json_object();
    put_int(usual, "protocol", PROTOCOL_VERSION);
    put(usual, "scope", scope_to_json(&scope));
    json_object_update_missing(get(request, "scope"), get(usual, "scope"));
    json_object_update_missing(request, usual);
    json_decref(usual);
}

void daemon_work(double waiting_since)
{
    require(clock_steady() < waiting_since + ANSWER_SECONDS);
    run_iteration();
}

json_t *daemon_ask(json_t *request)
{
    if (!berthd.loop.ev)
        start_daemon();
    struct channel client;
    char *path = home_socket(&berthd.home);
    channel_open(&client, socket_connect(path, SOCK_NONBLOCK, NULL));
    free(path);
    require(client.fd >= 0);

    bool may_wait = streq(get_text(request, "op"), "watch");
    double since = clock_steady();
    json_t *reply = NULL;
    complete(request);
    channel_queue(&client, request);
    for (int i = 0; !reply && !(may_wait && i == SETTLING_ITERATIONS); i++) {
        require(channel_flush(&client) == 0);
        daemon_work(since);
        reply = channel_receive(&client, 0, NULL);
    }
    channel_close(&client);
    require(!reply || json_is_object(reply));
    require(!get(reply, "error") || *get_text(reply, "error"));
    if (get(reply, "id") && get(reply, "notices"))
        strings_add(&submitted, get_text(reply, "id"));
    return reply;
}

char *daemon_fill_in(const char *line)
{
    return fuzz_replace(line, '#', submitted.count ? submitted.items[submitted.count - 1] : "1");
}

void daemon_tell(const char *line)
{
    char *text = daemon_fill_in(line);
    json_t *request = json_read(text, strlen(text), NULL);
    if (request)
        json_decref(daemon_ask(request));
    free(text);
}

void daemon_settle(void)
{
    for (int i = 0; berthd.loop.ev && i < SETTLING_ITERATIONS; i++)
        run_iteration();
}

struct channel *daemon_relay(void)
{
    return relay.fd < 0 ? NULL : &relay;
}

void daemon_tidy(void)
{
    for (size_t i = 0; i < submitted.count; i++)
        json_decref(daemon_ask(
            json_pack("{sssss[s]}", "op", "control", "action", "rm", "ids", submitted.items[i])));
    strings_free(&submitted);
    if (berthd.jobs.paused || berthd.jobs.paused_gpus)
        daemon_tell("{\"op\": \"pause\", \"on\": false}");
    for (double since = clock_steady(); berthd.jobs.batches.count + berthd.jobs.groups.count > 0;)
        daemon_work(since);
}
