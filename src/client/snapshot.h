/*
 * A project's source as it is now, for jobs that run later or elsewhere.
 *
 * A snapshot is taken into memory, and then placed on disk, here or on another machine. There each
 * file or folder that was not copied is a link to the real one, as are the project's neighbours, so
 * relative paths lead where they always did.
 */
#pragma once

#include "base/json.h"
#include "model/home.h"

#define SNAPSHOT_MAX_BYTES (256 * MIB)

/* A zeroed struct is an empty snapshot. */
struct snapshot {
    char *top;    /* the real project folder; NULL on a machine that has none */
    char *within; /* the working folder below it: "" or "/sub/folder" */
    struct buffer archive;
    struct strings left_out; /* relative to the top; a folder ends with a slash */

    /* Once it is placed: */
    char *folder; /* holds all of it */
    char *copy;   /* stands for `top` */
    char *cwd;    /* stands for the working folder */
};

/* Takes the git repository around the working folder or, outside one, that folder. */
int snapshot_take(struct snapshot *snapshot, const struct home *home, const char *cwd,
                  struct error *err);

/* In these two, `path` is what follows the top in a file's full path: "/src/train.py". */
int snapshot_add(struct snapshot *snapshot, const char *path, struct error *err);
bool snapshot_has(const struct snapshot *snapshot, const char *path);

/* Writes it under the home's user folder. */
int snapshot_place(struct snapshot *snapshot, const struct home *home, struct error *err);

/* Makes a job's environment lead to the placed copy, where it led to the project. */
void snapshot_redirect(const struct snapshot *snapshot, struct strings *env);

/* Adds to an array of notices what was left out and, if `kept`, where the copy is. */
void snapshot_explain(const struct snapshot *snapshot, bool kept, json_t *notices);

/* Removes what was placed, unless it is `kept`. Call it whatever came before. */
void snapshot_close(struct snapshot *snapshot, bool kept);

/* What follows `folder` in a path at or below it: "" or "/...". NULL for any other path. */
const char *path_below(const char *path, const char *folder);
