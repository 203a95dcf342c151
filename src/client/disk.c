#include "client/disk.h"

#include <fts.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"

struct tally {
    struct map linked; /* The files with several names that have been counted. */
    bool incomplete;
};

static uint64_t size_once(struct tally *tally, const struct stat *info)
{
    if (info->st_nlink > 1 && !S_ISDIR(info->st_mode)) {
        uint64_t key = hash_bytes(info->st_ino, &info->st_dev, sizeof info->st_dev);
        if (map_get(&tally->linked, key))
            return 0;
        map_put(&tally->linked, key, tally);
    }
    return (uint64_t)info->st_blocks * DEV_BSIZE;
}

/* A store's folder holds its database and journals too. */
static bool is_beside_logs(const FTSENT *entry)
{
    return entry->fts_level == 2 && !streq(entry->fts_name, "logs");
}

/* Links within the folder are not followed, since a snapshot's lead to the user's own data. */
static uint64_t measure(struct tally *tally, const struct home *home, const char *name,
                        double seconds)
{
    char *folder = xasprintf("%s/%s", home->user, name);
    FTS *walk =
        fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    double deadline = clock_steady() + seconds;
    uint64_t bytes = 0;
    FTSENT *entry = NULL;
    while (walk && (entry = fts_read(walk)) && clock_steady() < deadline) {
        if (streq(name, "stores") && is_beside_logs(entry))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_errno)
            tally->incomplete |= entry->fts_errno != ENOENT;
        else if (entry->fts_info != FTS_DP && entry->fts_level > streq(name, "stores"))
            bytes += size_once(tally, entry->fts_statp);
    }
    tally->incomplete |= !walk || entry;
    if (walk)
        fts_close(walk);
    free(folder);
    return bytes;
}

json_t *disk_use(const struct home *home, double seconds)
{
    struct tally tally = {0};
    json_t *use = json_object();
    put_int(use, "logs", measure(&tally, home, "stores", seconds));
    put_int(use, "job_folders", measure(&tally, home, "jobs", seconds));
    put_int(use, "snapshots", measure(&tally, home, "snapshots", seconds));
    put_bool(use, "complete", !tally.incomplete);
    map_free(&tally.linked);
    return use;
}
