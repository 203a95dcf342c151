#include "daemon/dispatch/hooks.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon/dispatch/summary.h"
#include "daemon/jobs/paths.h"
#include "daemon/loop/log.h"
#include "model/launch.h"

/* Each run is a setting whose name is this and its log. It holds {"batch", struct hook_spec}. */
#define SETTING_PREFIX "hook "

#define POLL_SECONDS 0.05

/* A run that has no log after this long is started again, as the disk may have been full. */
#define START_AGAIN_SECONDS 5.0

/* Cancelling a whole queue may bring thousands of runs at once. */
enum { MOST_STARTED_AT_ONCE = 8 };

struct due_run {
    struct link link;
    json_t *stored;
    double start_at;
};

static char *setting_name(const json_t *stored)
{
    return xasprintf(SETTING_PREFIX "%s", get_text(stored, "log"));
}

static void add_due(struct hooks *hooks, json_t *stored)
{
    struct due_run *run = xcalloc(1, sizeof *run);
    run->stored = json_incref(stored);
    list_append(&hooks->due, &run->link);
    if (!ev_is_active(&hooks->timer))
        ev_timer_again(hooks->jobs->loop->ev, &hooks->timer);
}

/* `berth rm` deletes the log too, so a run whose batch has gone must not be started again. */
static bool is_settled(const struct hooks *hooks, const struct due_run *run)
{
    return access(get_text(run->stored, "log"), F_OK) == 0 ||
           !store_read_batch(hooks->jobs->store, get_int(run->stored, "batch"),
                             &(struct batch_record){0});
}

static void drop_settled(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)events;
    struct hooks *hooks = timer->data;
    list_each (run, &hooks->due, struct due_run, link) {
        if (run->start_at == 0 || !is_settled(hooks, run))
            continue;
        char *name = setting_name(run->stored);
        store_unset(hooks->jobs->store, name);
        free(name);
        list_remove(&hooks->due, &run->link);
        json_decref(run->stored);
        free(run);
    }
    if (hooks->due.count == 0)
        ev_timer_stop(ev, timer);
}

void hooks_init(struct hooks *hooks, struct jobs *jobs)
{
    hooks->jobs = jobs;
    ev_timer_init(&hooks->timer, drop_settled, 0, POLL_SECONDS);
    hooks->timer.data = hooks;
    json_t *stored = store_settings_under(jobs->store, SETTING_PREFIX);
    for (size_t i = 0; i < json_array_size(stored); i++)
        add_due(hooks, json_array_get(stored, i));
    json_decref(stored);
}

void hooks_add(struct hooks *hooks, struct batch *batch)
{
    struct hook_record record;
    if (!batch->base.request.on_end ||
        !store_read_hook(hooks->jobs->store, batch->record.id, &record))
        return;
    struct hook_spec spec = {
        .command = xstrdup(batch->base.request.on_end),
        .log = batch_hook_log(batch),
        .context = store_read_context(hooks->jobs->store, record.context),
        .cpus = batch->base.demand.allowed_cpus,
        .timeout = batch->base.request.on_end_timeout,
    };
    char *summary = summarize_end(batch), *folder = batch_folder(batch, 0);
    env_set(&spec.env, "BERTH_JOB_ID", job_id_format((struct job_id){batch->record.id}).text);
    env_set(&spec.env, "BERTH_JOB_DIR", folder);
    env_set(&spec.env, "BERTH_STATE", job_state_name(state_at_end(batch)));
    env_set(&spec.env, "BERTH_SUMMARY", summary);
    json_t *stored = record_encode(hook_spec_fields, &spec, NULL);
    put_int(stored, "batch", batch->record.id);
    char *name = setting_name(stored);
    store_set(hooks->jobs->store, name, stored);
    add_due(hooks, stored);
    json_decref(stored);
    record_free(hook_spec_fields, &spec);
    free(name);
    free(folder);
    free(summary);
}

/* The spec holds the user's variables, so it must not be among the arguments. */
static int spawn(const json_t *spec, struct error *err)
{
    char *argv[] = {installed_path("berth-hook"), NULL}, *text = json_to_text(spec);
    int fd = memfd_create("hook", MFD_CLOEXEC);
    pid_t pid = fd < 0 || write_all(fd, text, strlen(text)) < 0 || lseek(fd, 0, SEEK_SET) < 0
                    ? fail_errno(err, "cannot prepare it")
                    : spawn_helper(argv, environ, -1, &fd, 1, err);
    close_fd(&fd);
    free(text);
    free(argv[0]);
    return pid < 0 ? -1 : 0;
}

void hooks_start(struct hooks *hooks)
{
    struct error err;
    int started = 0;
    list_each (run, &hooks->due, struct due_run, link) {
        if (clock_steady() < run->start_at)
            continue;
        if (started++ == MOST_STARTED_AT_ONCE && !hooks->jobs->loop->stopping)
            break;
        run->start_at = clock_steady() + START_AGAIN_SECONDS;
        if (!is_settled(hooks, run) && spawn(run->stored, &err) < 0)
            daemon_log("the --on-end of job %" PRId64 " has not started: %s",
                       get_int(run->stored, "batch"), err.text);
    }
}
