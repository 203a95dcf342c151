#include "logfiles/watchlist.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "logfiles/csv_header.h"
#include "sweep/number.h"

enum { MAX_DEPTH = 16, MAX_NUMBERED_FOLDERS = 8192, ENTRIES_AT_ONCE = 128 };
static const size_t max_found[] = {
    [NODE_FOLDER] = 32768, [NODE_EVENTS] = 16384, [NODE_WANDB] = 16384, [NODE_CSV] = 16384};

/* Two changes within one tick of the file system's clock leave the same time. */
#define LONGEST_TICK 2.0
/* A file server's clock may differ from ours. */
#define LONGEST_SKEW 3600.0

void watchlist_free(struct watchlist *watchlist)
{
    if (watchlist->listing)
        closedir(watchlist->listing);
    for (size_t i = 0; i < watchlist->count; i++) {
        source_destroy(watchlist->nodes[i]->source);
        free(watchlist->nodes[i]->path);
        free(watchlist->nodes[i]);
    }
    free(watchlist->nodes);
    map_free(&watchlist->by_path);
    map_free(&watchlist->by_identity);
    map_free(&watchlist->by_origin);
}

static struct node *find_node(const struct watchlist *watchlist, const char *path)
{
    return map_get(&watchlist->by_path, hash_text(HASH_SEED, path));
}

static struct node *add_node(struct watchlist *watchlist, const char *path, size_t root_length,
                             int depth)
{
    struct node *node = xcalloc(1, sizeof *node);
    *node = (struct node){xstrdup(path), root_length, depth};
    map_put(&watchlist->by_path, hash_text(HASH_SEED, path), node);
    APPEND(watchlist->nodes, watchlist->count) = node;
    return node;
}

struct node *watchlist_add_root(struct watchlist *watchlist, const char *path)
{
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    char *trimmed = xstrndup(path, length);
    struct node *node = find_node(watchlist, trimmed);
    if (!node)
        node = add_node(watchlist, trimmed, length, 0);
    node->named = true;
    free(trimmed);
    return node;
}

static bool still_has(const struct node *node, uint64_t identity)
{
    struct stamp stamp;
    return stamp_path(node->path, node->named, &stamp) == 0 && stamp.identity == identity;
}

/* Each node keeps its last two identities, so that a log that is moved aside is recognised. */
static void take_identity(struct watchlist *watchlist, struct node *node, uint64_t identity)
{
    if (map_get(&watchlist->by_identity, node->former_identity) == node)
        map_remove(&watchlist->by_identity, node->former_identity);
    node->former_identity = node->stamp.identity;
    map_put(&watchlist->by_identity, identity, node);
}

bool watchlist_refresh(struct watchlist *watchlist, struct node *node, const struct node **former)
{
    struct stamp stamp;
    *former = NULL;
    if (node->is_alias || stamp_path(node->path, node->named, &stamp) < 0)
        return false;
    if (stamp.identity != node->stamp.identity) {
        struct node *other = map_get(&watchlist->by_identity, stamp.identity);
        if (other && other != node && still_has(other, stamp.identity)) {
            other->named |= node->named;
            other->settled = false;
            node->is_alias = true;
            return false;
        }
        *former = other == node ? NULL : other;
        take_identity(watchlist, node, stamp.identity);
    }
    double now = clock_steady();
    if (!stamp_equal(&stamp, &node->stamp)) {
        node->stamp = stamp;
        node->changed_at = now;
    } else if (node->settled) {
        return false;
    }
    node->settled =
        now - node->changed_at > LONGEST_TICK || clock_wall() - stamp.modified > LONGEST_SKEW;
    return true;
}

void watchlist_open_folder(struct watchlist *watchlist, struct node *folder)
{
    watchlist->listing = opendir(folder->path);
    watchlist->listed = folder;
    watchlist->first_listed = watchlist->count;
}

/* Links are not followed: they lead to datasets and to other runs. */
static enum node_kind kind_of(const struct watchlist *watchlist, const struct dirent *entry)
{
    unsigned char type = entry->d_type;
    struct stat about;
    if (entry->d_name[0] == '.')
        return NODE_KINDS;
    if (type == DT_UNKNOWN &&
        fstatat(dirfd(watchlist->listing), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) == 0)
        type = IFTODT(about.st_mode);
    if (type == DT_DIR && watchlist->listed->depth < MAX_DEPTH)
        return NODE_FOLDER;
    if (type != DT_REG)
        return NODE_KINDS;
    enum log_format format = format_of_name(entry->d_name);
    if (format == LOG_CSV)
        return is_csv_name(entry->d_name) ? NODE_CSV : NODE_KINDS;
    return format == LOG_WANDB ? NODE_WANDB : NODE_EVENTS;
}

/* Numbered folders, such as checkpoints, must leave room for the folder of logs beside them. */
static bool take_room(struct watchlist *watchlist, enum node_kind kind, const char *name)
{
    if (kind == NODE_FOLDER && is_digit(name[strlen(name) - 1]) &&
        watchlist->listed->numbered_folders++ >= MAX_NUMBERED_FOLDERS)
        return false;
    return watchlist->found[kind]++ < max_found[kind];
}

static void add_entry(struct watchlist *watchlist, const struct dirent *entry)
{
    enum node_kind kind = kind_of(watchlist, entry);
    if (kind == NODE_KINDS)
        return;
    const struct node *folder = watchlist->listed;
    char *path = xasprintf("%s/%s", folder->path, entry->d_name);
    if (!find_node(watchlist, path)) {
        if (take_room(watchlist, kind, entry->d_name))
            add_node(watchlist, path, folder->root_length, folder->depth + 1);
        else
            watchlist->overflowed = true;
    }
    free(path);
}

static int compare_nodes(const void *a, const void *b)
{
    return strverscmp(basename((*(struct node *const *)a)->path),
                      basename((*(struct node *const *)b)->path));
}

size_t watchlist_list_more(struct watchlist *watchlist)
{
    for (size_t seen = 0; seen < ENTRIES_AT_ONCE; seen++) {
        const struct dirent *entry = readdir(watchlist->listing);
        if (entry) {
            add_entry(watchlist, entry);
            continue;
        }
        closedir(watchlist->listing);
        watchlist->listing = NULL;
        /* The name of an event file begins with its time, so this puts a run's files in order. */
        qsort(watchlist->nodes + watchlist->first_listed,
              watchlist->count - watchlist->first_listed, sizeof *watchlist->nodes, compare_nodes);
        return seen;
    }
    return ENTRIES_AT_ONCE;
}

/* Returns the file itself for CSV, and its folder for TensorBoard. */
static char *source_path(const char *path, enum log_format format)
{
    const char *slash = strrchr(path, '/');
    if (format == LOG_CSV)
        return xstrdup(path);
    return slash ? xstrndup(path, MAX(slash - path, 1)) : xstrdup(".");
}

char *watchlist_origin(struct watchlist *watchlist, struct node *node, enum log_format format)
{
    if (format == LOG_WANDB)
        return xasprintf("run%zu", node->run_number);
    const char *relative = node->depth ? node->path + node->root_length + 1 : basename(node->path);
    char *origin = source_path(relative, format), *whole = source_path(node->path, format);
    uint64_t key = hash_text(HASH_SEED, origin);
    const struct node *owner = map_get(&watchlist->by_origin, key);
    if (!owner)
        map_put(&watchlist->by_origin, key, node);
    char *owners = source_path((owner ? owner : node)->path, format);
    bool is_taken = !streq(owners, whole);
    free(owners);
    free(is_taken ? origin : whole);
    return is_taken ? whole : origin;
}
