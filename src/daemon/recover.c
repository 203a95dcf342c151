/* After a crash, of the last daemon or of a keeper: finding out what really happened. */
#include <dirent.h>
#include <math.h>
#include <signal.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/growth.h"
#include "daemon/keepers.h"
#include "daemon/pruning.h"
#include "daemon/run.h"

#define VIGIL_SECONDS 0.1

static void set_vigil(struct run *run, void (*check)(struct ev_loop *, ev_timer *, int))
{
    ev_timer_stop(run->daemon->loop, &run->vigil);
    ev_timer_init(&run->vigil, check, 0, VIGIL_SECONDS);
    run->vigil.data = run;
    ev_timer_start(run->daemon->loop, &run->vigil);
}

/* The lease is held, and the job shown as running, until the last of its processes has gone. */
static void end_orphans(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct run *run = timer->data;
    if (tree_refresh(&run->tree) == 0) {
        run_end(run->daemon, run, NULL);
    } else if (run->kill_at == 0) {
        tree_signal(&run->tree, SIGTERM);
        run->kill_at = clock_steady() + run->job->batch->request.grace;
    } else if (clock_steady() >= run->kill_at) {
        tree_signal(&run->tree, SIGKILL);
    }
}

static void hunt_orphans(struct daemon *daemon, struct run *run, const json_t *journal)
{
    const struct keeper_link *keeper = run->keeper;
    run->active.ending = true;
    run->tree = (struct tree){
        .token = xasprintf(LEASE_VARIABLE "=%s", run->token),
        .session = keeper->foreground ? 0 : keeper->pid,
        .session_trusted = !keeper->adopted, /* we saw it die, so its pid cannot have been reused */
        .since = keeper->birth,
        .helper = xasprintf(HELPER_VARIABLE "=%s", daemon->home.runtime),
    };
    if (get(journal, "leader"))
        APPEND(run->tree.members, run->tree.count) =
            (struct process){.pid = get_int(journal, "leader"), .birth = get_int(journal, "birth")};
    set_vigil(run, end_orphans);
}

void run_settle_from_journal(struct daemon *daemon, struct run *run)
{
    json_t *journal = journal_read(&daemon->home, run->keeper->name);
    bool ours = streq(get_text(journal, "token"), run->token);
    if (ours && get(journal, "ended"))
        run_end(daemon, run, journal);
    else if (!run->keeper->this_boot)
        run_end(daemon, run, NULL); /* a power cut may have taken the record of its start */
    else if (journal && !ours)
        run_undo(daemon, run);
    else
        hunt_orphans(daemon, run, journal);
    json_decref(journal);
}

/* A keeper whose socket was deleted runs on. All we can do is signal it, and wait for it to end. */
static void await_keeper(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct run *run = timer->data;
    struct process keeper = {.pid = run->keeper->pid, .birth = run->keeper->birth};
    if (!process_is_alive(keeper.pid, keeper.birth)) {
        ev_timer_stop(loop, timer);
        run_settle_from_journal(run->daemon, run);
    } else if (run->stop) {
        process_signal(&keeper, SIGTERM);
    }
}

void run_lose_keeper(struct daemon *daemon, struct run *run)
{
    if (run->keeper->pid > 0 && process_is_alive(run->keeper->pid, run->keeper->birth))
        set_vigil(run, await_keeper);
    else
        run_settle_from_journal(daemon, run);
}

static void recover_batch(struct daemon *daemon, struct batch *batch)
{
    if (batch->kind == BATCH_RUN && batch->counts[JOB_RUNNING] == 0)
        keeper_await(keeper_contact(daemon, get(batch_detail(daemon, batch)->spec, "keeper")),
                     batch);
    pruning_recall(daemon, batch);
    unsigned states = STATE_BIT(JOB_QUEUED) | STATE_BIT(JOB_RUNNING);
    struct job_id next = {batch->record.id, 0};
    for (; (next.number = store_next_job(daemon->store, next, states)) >= 0; next.number++) {
        struct job *job = job_open(daemon, batch, next.number);
        job_settle_in(job);
        if (job->record.state == JOB_RUNNING)
            run_adopt(daemon, job);
    }
}

static bool post_has_run(struct daemon *daemon, const char *name)
{
    list_each (run, &daemon->runs, struct run, link)
        if (streq(run->keeper->name, name))
            return true;
    return false;
}

/* Looks for posts in the folder that holds one kind of their files. */
static void find_litter(struct daemon *daemon, enum post_file file)
{
    char *path = post_path(&daemon->home, "", file), *suffix = strrchr(path, '/') + 1;
    suffix[-1] = '\0';
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char *name = entry->d_name, *end = name + strspn(name, "0123456789abcdef");
        if (end == name || !streq(end, suffix))
            continue;
        *end = '\0';
        if (!post_has_run(daemon, name) && post_is_abandoned(&daemon->home, name))
            strings_add(&daemon->spent_posts, name);
    }
    if (folder)
        closedir(folder);
    free(path);
}

void recover(struct daemon *daemon)
{
    json_t *pause = store_setting(daemon->store, "pause");
    daemon->paused = get_bool(pause, "all");
    daemon->paused_gpus = machine_set_from_json(&daemon->machine, get(pause, "gpus"));
    json_decref(pause);

    for (int64_t id = 0; (id = store_next_batch(daemon->store, id, INFINITY));) {
        struct batch *batch = batch_open(daemon, id);
        if (batch)
            recover_batch(daemon, batch);
    }
    /* An elastic lease's size lives in its ledger, so growth needs no commit and survives us. */
    list_each (run, &daemon->runs, struct run, link)
        growth_observe(daemon, run);
    find_litter(daemon, POST_SOCKET);
    find_litter(daemon, POST_JOURNAL); /* a reboot takes the sockets, and leaves these */
    daemon->reschedule = true;
}
