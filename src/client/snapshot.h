/*
 * A copy of a project's source, for jobs that run later or on another machine.
 *
 * A snapshot is first read into memory, and then placed on disk, here or on another machine. In the
 * placed copy, each file or folder that was left out is a link to the real one. So are the entries
 * of the folders above the project. Relative paths therefore lead to the same files as before.
 */
#pragma once

#include "base/json.h"
#include "model/home.h"

#define SNAPSHOT_MAX_BYTES (256 * MIB)

/* A placed snapshot's folder has this file, beside its tree/. */
#define SNAPSHOT_LEFT_OUT_LIST "left-out.txt"

/* A zeroed struct is an empty snapshot. */
struct snapshot {
    char *root;      /* the real project folder; NULL on a machine that has none */
    char *subfolder; /* the working folder within the project: "" or "/sub/folder" */
    struct buffer archive;
    struct strings left_out; /* paths relative to the root; a folder's ends with a slash */

    /* snapshot_place() sets these. */
    char *folder; /* the folder that holds the whole snapshot */
    char *copy;   /* the copy of `root` */
    char *cwd;    /* the copy of the working folder */
};

/* Reads the git repository that contains `cwd`, or else that folder. A NULL `cwd` is refused. */
int snapshot_take(struct snapshot *snapshot, const struct home *home, const char *cwd,
                  struct error *err);

/* In these two calls, `path` is relative to the root and begins with a slash: "/src/train.py". */
int snapshot_add(struct snapshot *snapshot, const char *path, struct error *err);
bool snapshot_has(const struct snapshot *snapshot, const char *path);

/* Returns an array of every such path. */
json_t *snapshot_list(const struct snapshot *snapshot);

/* Writes the snapshot under the home's user folder. */
int snapshot_place(struct snapshot *snapshot, const struct home *home, struct error *err);

/* Points PWD, and the entries of PYTHONPATH that lie in the project, at the placed copy. */
void snapshot_redirect(const struct snapshot *snapshot, struct strings *env);

/* Names the first few paths that were left out, for a message. The caller frees the text. */
char *snapshot_name_left_out(const struct snapshot *snapshot);

/* Adds notices that say what was left out and, if the snapshot is `kept`, where the copy is. */
void snapshot_explain(const struct snapshot *snapshot, bool kept, json_t *notices);

/* Frees the snapshot, and deletes the placed copy unless it is `kept`. Call it even on failure. */
void snapshot_close(struct snapshot *snapshot, bool kept);

/* Returns what follows `folder` in `path`, either "" or "/...", or NULL if `path` is outside it. */
const char *path_below(const char *path, const char *folder);
