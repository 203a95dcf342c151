/*
 * The work goes in rounds. A round visits each node of the watchlist in turn, and lists or reads
 * those that changed. It is made of small steps, so that a poll can stop anywhere with one file
 * open.
 */
#include "logfiles/logfiles.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "logfiles/csv_header.h"
#include "logfiles/watchlist.h"

#define POLL_SECONDS 0.002

enum {
    MAX_CSV_LOGS = 256,
    MAX_WANDB_RUNS = 256,
    /* After a round that looked at many entries, we rest for some multiple of the time it took. */
    MANY_ENTRIES = 1000,
    REST_FACTOR = 20,
    MAX_REST_SECONDS = 30,
};

enum purpose { SET_ASIDE, READ_SO_FAR, READ_TO_END };

struct round {
    enum purpose purpose;
    size_t next; /* The index of the next node. */
    size_t entries;
    double search_seconds;
};

struct logfiles {
    struct log_output output;
    struct watchlist watchlist;
    size_t csv_logs, wandb_runs;
    struct round round;
    double rest_until;
    struct node *reading; /* The node whose file is open in `visit`, or NULL. */
    struct visit visit;
};

struct logfiles *logfiles_create(log_visitor *visit, void *data)
{
    struct logfiles *files = xcalloc(1, sizeof *files);
    *files = (struct logfiles){{visit, data}, .round = {READ_SO_FAR}, .visit = {.fd = -1}};
    return files;
}

void logfiles_destroy(struct logfiles *files)
{
    if (!files)
        return;
    close_fd(&files->visit.fd);
    watchlist_free(&files->watchlist);
    free(files);
}

static void warn(struct logfiles *files, const struct node *node, const char *problem)
{
    sink_warn(&(struct sink){&files->output, node->path}, problem);
}

static void continue_visit(struct logfiles *files, struct node *node, enum source_status status)
{
    files->reading = status == SOURCE_READY ? node : NULL;
    if (status != SOURCE_READY)
        close_fd(&files->visit.fd);
    if (status == SOURCE_LATER)
        node->settled = false;
}

/* The path may have become a FIFO since we looked, so the call must not block. */
static bool open_file(struct logfiles *files, const struct node *node)
{
    struct visit *visit = &files->visit;
    int fd = open(node->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    *visit = (struct visit){fd, node->stamp, node->named, files->round.purpose == READ_TO_END};
    if (fd < 0 && errno == EACCES && files->round.purpose != SET_ASIDE)
        warn(files, node, "was skipped; give yourself permission to read it");
    return fd >= 0 && stamp_fd(fd, &visit->stamp) == 0 && S_ISREG(visit->stamp.mode);
}

static void finish_source(struct logfiles *files, const struct node *node)
{
    source_finish(node->source, &(struct sink){&files->output, node->path, node->source->origin});
}

/* A path through the link "latest-run" may lead to one run after another. */
static bool begin_run(struct logfiles *files, struct node *node)
{
    finish_source(files, node);
    if (node->run_identity == files->visit.stamp.identity)
        return true;
    if (files->wandb_runs == MAX_WANDB_RUNS) {
        warn(files, node, "was skipped, because there are too many W&B runs; start fewer");
        return false;
    }
    node->run_number = ++files->wandb_runs;
    node->run_identity = files->visit.stamp.identity;
    return true;
}

static enum source_status begin_file(struct logfiles *files, struct node *node,
                                     const struct node *former)
{
    if (!open_file(files, node) && files->round.purpose != SET_ASIDE)
        return SOURCE_LATER;
    if (!node->source) {
        node->source = source_create(node->path);
        if (files->round.purpose == SET_ASIDE)
            source_set_aside(node->source, &files->visit);
        else if (former && former->source)
            source_inherit(node->source, former->source, &files->visit);
    }
    if (files->round.purpose == SET_ASIDE)
        return SOURCE_IDLE;
    struct source *source = node->source;
    enum source_status status = source_begin(source, &files->visit);
    if (status != SOURCE_READY)
        return status;
    if (source->format == LOG_CSV && !source->csv && files->csv_logs == MAX_CSV_LOGS) {
        warn(files, node, "was skipped, because there are too many CSV logs; write fewer");
        return SOURCE_IDLE;
    }
    if (source->format == LOG_WANDB && source->wandb.offset == 0 && !begin_run(files, node))
        return SOURCE_IDLE;
    free(source->origin);
    source->origin = watchlist_origin(&files->watchlist, node, source->format);
    return SOURCE_READY;
}

static void read_slice(struct logfiles *files)
{
    struct node *node = files->reading;
    struct source *source = node->source;
    struct sink sink = {&files->output, node->path, source->origin};
    files->csv_logs -= source->csv != NULL;
    continue_visit(files, node, source_read(source, &files->visit, &sink));
    files->csv_logs += source->csv != NULL;
}

static void visit_node(struct logfiles *files, struct node *node)
{
    const struct node *former;
    /* The last row of a CSV log may still be waiting for its line break. */
    if (files->round.purpose == READ_TO_END && node->source &&
        (node->source->csv || node->source->old_modified != node->stamp.modified))
        node->settled = false;
    if (!watchlist_refresh(&files->watchlist, node, &former))
        return;
    if (S_ISDIR(node->stamp.mode))
        watchlist_open_folder(&files->watchlist, node);
    else if (S_ISREG(node->stamp.mode))
        continue_visit(files, node, begin_file(files, node, former));
}

/* Returns false once the round is over. */
static bool step(struct logfiles *files)
{
    struct round *round = &files->round;
    if (files->reading) {
        read_slice(files);
    } else if (files->watchlist.listing) {
        round->entries += watchlist_list_more(&files->watchlist);
        if (files->watchlist.overflowed)
            warn(files, files->watchlist.listed,
                 "was not searched in full, because there are too many folders or logs; name a "
                 "folder that holds only this job's");
    } else if (round->next < files->watchlist.count) {
        round->entries++;
        visit_node(files, files->watchlist.nodes[round->next++]);
    } else {
        return false;
    }
    return true;
}

static void run_round(struct logfiles *files, enum purpose purpose, size_t first)
{
    while (files->reading || files->watchlist.listing)
        step(files);
    files->round = (struct round){purpose, first};
    while (step(files))
        continue;
    files->round = (struct round){READ_SO_FAR};
}

void logfiles_follow(struct logfiles *files, const char *path)
{
    size_t first = files->watchlist.count;
    watchlist_add_root(&files->watchlist, path);
    run_round(files, SET_ASIDE, first);
}

bool logfiles_poll(struct logfiles *files)
{
    struct round *round = &files->round;
    double now = clock_steady(), deadline = now + POLL_SECONDS;
    if (now < files->rest_until)
        return false;
    while (now < deadline) {
        bool searching = !files->reading;
        if (!step(files)) {
            if (round->entries > MANY_ENTRIES)
                files->rest_until =
                    now + MIN(REST_FACTOR * round->search_seconds, MAX_REST_SECONDS);
            *round = (struct round){READ_SO_FAR};
            return false;
        }
        double before = now;
        now = clock_steady();
        round->search_seconds += searching ? now - before : 0;
    }
    return true;
}

static bool is_rejected(const struct node *node)
{
    return node->source && node->source->rejected;
}

void logfiles_finish(struct logfiles *files)
{
    run_round(files, READ_TO_END, 0);
    for (size_t i = 0; i < files->watchlist.count; i++) {
        const struct node *node = files->watchlist.nodes[i];
        if (node->source)
            finish_source(files, node);
        if (node->named && is_rejected(node))
            warn(files, node,
                 "was skipped; name a TensorBoard event file, a W&B run, or a CSV file in UTF-8 "
                 "that has a row of names above its numbers");
    }
}

const char *logfiles_warning(const struct logfiles *files)
{
    return *files->output.warning.text ? files->output.warning.text : NULL;
}

int logfiles_read(const char *path, log_visitor *visit, void *data, struct error *err)
{
    if (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) < 0)
        return refuse(err, "cannot read %s: %s; check the path", path, strerror(errno));
    struct logfiles *files = logfiles_create(visit, data);
    const struct node *root = watchlist_add_root(&files->watchlist, path);
    logfiles_finish(files);
    bool is_log = S_ISDIR(root->stamp.mode) || files->output.count > 0 ||
                  (root->source && !is_rejected(root) &&
                   (root->source->format != LOG_CSV || is_csv_name(path)));
    error_set(err, false, 0, "%s", is_log || is_csv_name(path) ? files->output.warning.text : "");
    logfiles_destroy(files);
    return is_log;
}
