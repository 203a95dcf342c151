#include "client/snapshot_holders.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "client/snapshot.h"

#define HOLDERS "/holders"
#define JOBS HOLDERS "/jobs"

/* This link, among a submission's logs, leads to its snapshot. */
#define LINK "/snapshot"

/* A snapshot gets this suffix while it is deleted. A process inside it may see that in its path. */
#define DOOMED ".berth-removed"

int holders_create(const char *snapshot, struct error *err)
{
    char *folder = xasprintf("%s" JOBS, snapshot);
    int result = make_folders(folder, err);
    free(folder);
    return result;
}

static bool has_entry(const char *folder, const char *entry)
{
    char *path = xasprintf("%s%s", folder, entry);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

/* Returns the snapshot with holders in whose tree a folder lies, or NULL. */
static char *snapshot_around(const char *cwd)
{
    for (const char *tree = cwd; (tree = strstr(tree, "/tree")); tree++) {
        char *snapshot = xstrndup(cwd, tree - cwd);
        if (has_entry(snapshot, HOLDERS) && has_entry(snapshot, "/" SNAPSHOT_LEFT_OUT_LIST))
            return snapshot;
        free(snapshot);
    }
    return NULL;
}

/* The folder of a submission's logs tells it apart from those of every other store. */
static char *holder_of(const char *snapshot, const char *logs)
{
    return xasprintf("%s" JOBS "/%016" PRIx64, snapshot, hash_text(HASH_SEED, logs));
}

/* If this fails, the pending holder stays, and so the snapshot does. */
static void name_holder(struct berth *client, const char *id, const char *snapshot,
                        const char *pending)
{
    char *logs = client_log_folder(client, id);
    if (!logs)
        return;
    char *link = xasprintf("%s" LINK, logs), *holder = holder_of(snapshot, logs);
    if (make_folders(logs, NULL) == 0 && (symlink(snapshot, link) == 0 || errno == EEXIST))
        rename(pending, holder);
    free(holder);
    free(link);
    free(logs);
}

json_t *holders_submit(struct berth *client, const char *cwd, json_t *request, struct error *err)
{
    if (!cwd || get_bool(request, "dry_run"))
        return client_call(client, request, err);
    char *snapshot = snapshot_around(cwd);
    char *pending =
        snapshot ? xasprintf("%s" JOBS "/pending-%016" PRIx64, snapshot, unique_bits()) : NULL;
    int fd = pending ? open(pending, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    json_t *reply = NULL;
    if (strstr(cwd, DOOMED "/tree") ||
        (fd < 0 && (pending || access(cwd, F_OK) < 0) && errno == ENOENT)) {
        refuse(err, "the folder %s has been removed; submit the job from another", cwd);
        goto out;
    }
    if (fd < 0 && pending) {
        fail_errno(err, "cannot write %s", pending);
        goto out;
    }
    reply = client_call(client, json_incref(request), err);
    /* A daemon that failed to answer may still have stored the jobs. */
    if (pending && get(reply, "id"))
        name_holder(client, get_text(reply, "id"), snapshot, pending);
    else if (pending && (reply || err->refused))
        unlink(pending);
out:
    close_fd(&fd);
    free(pending);
    free(snapshot);
    json_decref(request);
    return reply;
}

/* A machine finds the snapshots that heads have sent by links beside them. */
static void remove_dead_links(const char *snapshot)
{
    glob_t links;
    char *pattern = xasprintf("%.*s/sent-*", (int)(strrchr(snapshot, '/') - snapshot), snapshot);
    if (glob(pattern, 0, NULL, &links) == 0)
        for (size_t i = 0; i < links.gl_pathc; i++)
            if (is_missing(links.gl_pathv[i]))
                unlink(links.gl_pathv[i]);
    globfree(&links);
    free(pattern);
}

/* It is renamed first, so that nobody takes what is half deleted for an earlier release's. */
static int delete_unless_held(const char *snapshot, struct error *err)
{
    char *jobs = xasprintf("%s" JOBS, snapshot), *doomed = xasprintf("%s" DOOMED, snapshot);
    int result = 0;
    if (rmdir(jobs) == 0) {
        result = rename(snapshot, doomed) < 0 ? fail_errno(err, "cannot remove %s", snapshot)
                                              : remove_tree(doomed, err);
        remove_dead_links(snapshot);
    }
    free(doomed);
    free(jobs);
    return result;
}

int holders_release(const char *logs, bool delete, struct error *err)
{
    char *link = xasprintf("%s" LINK, logs), *snapshot = realpath(link, NULL);
    char *holder = snapshot ? holder_of(snapshot, logs) : NULL;
    int result = holder && unlink(holder) == 0 && delete ? delete_unless_held(snapshot, err) : 0;
    free(holder);
    free(snapshot);
    free(link);
    return result;
}
