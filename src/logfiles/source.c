#include "logfiles/source.h"

#include "base/alloc.h"
#include "base/text.h"
#include "logfiles/csv_header.h"

enum log_format format_of_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    if (skip_prefix(name, "run-") && dot && streq(dot, ".wandb"))
        return LOG_WANDB;
    /* This is TensorBoard's own rule for the files that it reads. */
    return strstr(name, "tfevents") && !is_csv_name(name) ? LOG_TENSORBOARD : LOG_CSV;
}

static enum log_format format_of_contents(int fd)
{
    if (is_wandb_file(fd))
        return LOG_WANDB;
    return is_event_file(fd) ? LOG_TENSORBOARD : LOG_CSV;
}

struct source *source_create(const char *path)
{
    struct source *source = xcalloc(1, sizeof *source);
    source->format = format_of_name(basename(path));
    return source;
}

void source_destroy(struct source *source)
{
    if (!source)
        return;
    csv_log_destroy(source->csv);
    wandb_run_free(&source->wandb.run);
    free(source->origin);
    free(source);
}

static void make_old(struct source *source, const struct visit *visit, struct mark mark)
{
    source->current = (struct version){visit->stamp.identity, mark};
    source->old_size = mark.end;
    source->old_modified = visit->stamp.modified;
}

void source_set_aside(struct source *source, const struct visit *visit)
{
    make_old(source, visit, mark_take(visit->fd, visit->stamp.size));
    if (visit->fd < 0)
        source->current.mark = (struct mark){0};
}

void source_inherit(struct source *source, const struct source *former, const struct visit *visit)
{
    const struct version *version =
        former->current.identity == visit->stamp.identity ? &former->current : &former->former;
    if (version->identity == visit->stamp.identity && mark_holds(version->mark, visit->fd))
        make_old(source, visit, version->mark);
}

/*
 * A run with the same seed writes the same CSV again, so equal bytes do not prove it old. A new
 * time alone may also be a touch before an append, which only the end of the job rules out.
 */
static bool is_written_again(const struct source *source, const struct visit *visit)
{
    if (source->format != LOG_CSV || source->old_size == 0 || source->csv)
        return false;
    return visit->stamp.identity != source->current.identity ||
           (visit->last && visit->stamp.size == source->old_size &&
            visit->stamp.modified != source->old_modified);
}

static void start_again(struct source *source)
{
    source->old_size = 0;
    source->rejected = false;
    source->events = (struct event_file){0};
    source->wandb.offset = source->wandb.record = 0;
    if (source->csv)
        csv_log_rewind(source->csv);
}

enum source_status source_begin(struct source *source, const struct visit *visit)
{
    /* The new mark comes first, so that a rewrite at any moment breaks one of the two. */
    struct version now = {visit->stamp.identity, mark_take(visit->fd, visit->stamp.size)};
    bool rewritten = now.mark.end < source->current.mark.end ||
                     !mark_holds(source->current.mark, visit->fd) ||
                     is_written_again(source, visit);
    if (now.identity != source->current.identity)
        source->former = source->current;
    source->current = now;
    if (rewritten)
        start_again(source);
    if (visit->named && !source->named)
        source->rejected = false;
    source->named = visit->named;
    if (visit->named && source->format == LOG_CSV) {
        source->format = format_of_contents(visit->fd);
        source->rejected &= source->format == LOG_CSV;
    }

    /* A writer that does not truncate first leaves old and new rows mixed until it is done. */
    source->waited = rewritten && source->csv && !visit->last && !source->waited;
    if (source->waited)
        return SOURCE_LATER;
    bool has_news = now.mark.end > source->old_size && !source->rejected;
    return has_news ? SOURCE_READY : SOURCE_IDLE;
}

enum source_status source_read(struct source *source, const struct visit *visit,
                               const struct sink *sink)
{
    struct mark mark = source->current.mark;
    if (source->format == LOG_TENSORBOARD)
        return event_file_read(&source->events, visit->fd, source->old_size, mark.end, sink)
                   ? SOURCE_READY
                   : SOURCE_IDLE;
    if (source->format == LOG_WANDB)
        return wandb_file_read(&source->wandb, visit->fd, source->old_size, mark.end, sink)
                   ? SOURCE_READY
                   : SOURCE_IDLE;
    if (!source->csv)
        source->csv = csv_log_create();
    struct csv_extent extent = {visit->fd, mark, source->old_size, visit->named, visit->last};
    enum csv_status status = csv_log_read(source->csv, &extent, sink);
    if (status == CSV_LOG_REJECTED) {
        csv_log_destroy(source->csv);
        source->csv = NULL;
        source->rejected = true;
    }
    if (status == CSV_LOG_MORE)
        return SOURCE_READY;
    return status == CSV_LOG_CHANGED ? SOURCE_LATER : SOURCE_IDLE;
}

void source_finish(struct source *source, const struct sink *sink)
{
    wandb_run_finish(&source->wandb.run, sink);
    wandb_run_free(&source->wandb.run);
}
