/*
 * Requests, one a line, to a daemon that runs in this process on a scratch store. Each must be
 * answered. A # stands for the id of the latest batch, and all batches are removed after each
 * input.
 *
 * The linker leads the daemon's calls of start_jobs(), spawn_helper() and process_signal() here, so
 * no input can start a command or signal a process. This file plays the probe, with two GPUs.
 */
#include "fuzz.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/files.h"
#include "daemon/daemon.h"
#include "daemon/dispatch/placement.h"

/* Enough to accept, read, take a sample or two, and answer. */
enum { MAX_ITERATIONS = 16 };

static struct daemon berthd;
static struct channel probe = {.fd = -1};
static char scratch[] = "/tmp/berth-fuzz-XXXXXX";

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
    if (argv[1] && streq(argv[1], "-c"))
        return fail(err, "there is no Python for a relay");
    if (strstr(argv[0], "/berth-hook"))
        return fail(err, "no hook may run");
    require(strstr(argv[0], "/berth-probe") && fd_count == 1);
    channel_close(&probe);
    channel_open(&probe, dup(fds[0]));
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

static void remove_scratch(void)
{
    remove_tree(scratch, NULL);
}

static void start_daemon(void)
{
    struct error err;
    require(mkdtemp(scratch) && atexit(remove_scratch) == 0);
    setenv("BERTH_HOME", scratch, 1);
    setenv("BERTH_RUNTIME_DIR", scratch, 1);
    setenv("BERTH_SIMULATE", "2x24G", 1); /* so that real daemons' claims are not its concern */
    unsetenv("BERTH_SIM_DIR");
    require(home_locate(&berthd.home, &err) == 0 && home_check(&berthd.home, &err) == 0);
    berthd.store = store_open(berthd.home.store, &err);
    char *path = home_socket(&berthd.home);
    int listener = socket_listen(path, &err);
    free(path);
    require(berthd.store && listener >= 0 && daemon_init(&berthd, listener, &err) == 0);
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

/* Takes over the request. Only a watch may go unanswered. */
static json_t *ask(json_t *request)
{
    struct channel client;
    char *path = home_socket(&berthd.home);
    channel_open(&client, socket_connect(path, SOCK_NONBLOCK, NULL));
    free(path);
    require(client.fd >= 0);

    bool may_wait = streq(get_text(request, "op"), "watch");
    json_t *reply = NULL;
    complete(request);
    channel_queue(&client, request);
    for (int i = 0; !reply && i < MAX_ITERATIONS; i++) {
        require(channel_flush(&client) == 0);
        run_iteration();
        reply = channel_receive(&client, 0, NULL);
    }
    require(json_is_object(reply) || may_wait);
    require(!get(reply, "error") || *get_text(reply, "error"));
    channel_close(&client);
    return reply;
}

static json_t *read_request(const char *line, const char *id)
{
    struct buffer text = {0};
    for (; *line; line++)
        buffer_add(&text, *line == '#' ? id : line, *line == '#' ? strlen(id) : 1);
    json_t *request = json_read(buffer_text(&text), text.length, NULL);
    buffer_free(&text);
    return request;
}

static void tidy(const char *line, const char *id)
{
    json_decref(ask(read_request(line, id)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!berthd.loop.ev)
        start_daemon();
    struct strings lines = fuzz_lines(data, size), ids = {0};
    for (size_t i = 0; i < lines.count; i++) {
        json_t *request = read_request(lines.items[i], ids.count ? ids.items[ids.count - 1] : "1");
        json_t *reply = request ? ask(request) : NULL;
        if (get(reply, "id") && get(reply, "notices"))
            strings_add(&ids, get_text(reply, "id"));
        json_decref(reply);
    }
    for (size_t i = 0; i < ids.count; i++)
        tidy("{\"op\": \"control\", \"action\": \"rm\", \"ids\": [\"#\"]}", ids.items[i]);
    if (berthd.jobs.paused || berthd.jobs.paused_gpus)
        tidy("{\"op\": \"pause\", \"on\": false}", "");
    require(berthd.jobs.batches.count == 0 && berthd.jobs.groups.count == 0);
    strings_free(&ids);
    strings_free(&lines);
    return 0;
}
