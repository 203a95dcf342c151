#include "logfiles/wandb_run.h"

#include "base/alloc.h"
#include "base/text.h"
#include "logfiles/csv_header.h"

enum { MAX_NAMES = 4096, MAX_SUMMARY = 256 };

/* A sweep file names a nested value with dots. */
static char *name_of(const char *path)
{
    char *name = xstrdup(path);
    for (char *c = name; (c = strchr(c, KEY_SEPARATOR));)
        *c = '.';
    return name;
}

static bool has(const struct map *set, const char *text)
{
    return map_get(set, hash_text(HASH_SEED, text));
}

static bool is_within(const char *path, const char *outer)
{
    const char *rest = *path == *outer ? skip_prefix(path, outer) : NULL;
    return rest && (!*rest || *rest == KEY_SEPARATOR);
}

static void clear_summary(struct wandb_run *run, const char *path, bool and_below)
{
    for (size_t i = run->summary_count; i-- > 0;) {
        struct wandb_entry *entry = &run->summary[i];
        if (and_below ? is_within(entry->path, path) : streq(entry->path, path)) {
            free(entry->path);
            *entry = run->summary[--run->summary_count];
        }
    }
}

static void update_summary(struct wandb_run *run, const struct wandb_entry *entry)
{
    if (entry->role == WANDB_CLEARED)
        clear_summary(run, entry->path, true);
    if (entry->role != WANDB_NUMBER || has(&run->paths, entry->path) ||
        run->summary_count == MAX_SUMMARY)
        return;
    if (!run->summary)
        run->summary = xcalloc(MAX_SUMMARY, sizeof *run->summary);
    run->summary[run->summary_count++] =
        (struct wandb_entry){xstrdup(entry->path), WANDB_NUMBER, entry->value};
}

/* Returns false if another path has the name, as the key "a.b" has that of "b" within "a". */
static bool take_name(struct wandb_run *run, const char *path, const char *name)
{
    if (has(&run->paths, path))
        return true;
    /* Some writers copy each row to the summary first. */
    clear_summary(run, path, false);
    if (has(&run->names, name))
        return false;
    run->has_more_names |= run->names.count == MAX_NAMES;
    if (!run->has_more_names) {
        map_put(&run->names, hash_text(HASH_SEED, name), run);
        map_put(&run->paths, hash_text(HASH_SEED, path), run);
    }
    return true;
}

/*
 * The writer in Go shuffles each row, but every trial must fill the same columns. The counters go
 * first, as they do in a CSV log, and a key with a dot goes before a nested namesake.
 */
static int rank_of(const char *path)
{
    if (is_counter_name(path))
        return 0;
    return strchr(path, KEY_SEPARATOR) ? 2 : 1;
}

static int compare_entries(const void *left, const void *right)
{
    const struct wandb_entry *a = left, *b = right;
    return a->rank != b->rank ? a->rank - b->rank : strcmp(a->path, b->path);
}

static void report_row(struct wandb_run *run, struct wandb_row *row, const struct sink *sink)
{
    for (size_t i = 0; i < row->count; i++)
        row->entries[i].rank = rank_of(row->entries[i].path);
    if (row->count > 1)
        qsort(row->entries, row->count, sizeof *row->entries, compare_entries);
    for (size_t i = 0; i < row->count; i++) {
        const struct wandb_entry *entry = &row->entries[i];
        char *name = name_of(entry->path);
        bool is_own = take_name(run, entry->path, name);
        if (entry->role == WANDB_NUMBER && is_own)
            sink_report(sink, LOG_WANDB, name, row->step, entry->value);
        else if (entry->role == WANDB_NUMBER)
            sink_warn(sink, "has a key such as 'a.b' and also 'b' within 'a', and only one was "
                            "read; rename the other");
        free(name);
    }
}

void wandb_run_read(struct wandb_run *run, struct window *window, struct span record,
                    const struct sink *sink)
{
    struct wandb_row row = wandb_row_read(window, record);
    if (row.is_cut)
        sink_warn(sink, "has a row that is too large to read in full; log less at each step");
    if (row.is_summary)
        for (size_t i = 0; i < row.count; i++)
            update_summary(run, &row.entries[i]);
    else
        report_row(run, &row, sink);
    wandb_row_free(&row);
}

void wandb_run_finish(struct wandb_run *run, const struct sink *sink)
{
    /* At step 0, a later attempt's value replaces an earlier one's. */
    struct wandb_row row = {run->summary, run->summary_count, .step = 0};
    run->summary = NULL;
    run->summary_count = 0;
    /* Without all the history's names, we cannot tell which values are copies of its last. */
    if (!run->has_more_names)
        report_row(run, &row, sink);
    wandb_row_free(&row);
}

void wandb_run_free(struct wandb_run *run)
{
    wandb_row_free(&(struct wandb_row){run->summary, run->summary_count});
    map_free(&run->names);
    map_free(&run->paths);
    *run = (struct wandb_run){0};
}
