/* Moves a new copy of a folder over an older one, and destroys nothing that a user has added. */
#pragma once

#include "base/json.h"

struct merge {
    const char *from, *to; /* two folders on one file system */
    json_t *files;         /* the size and time of each file that earlier merges put in `to` */
    struct strings *notices;
};

/*
 * Each file appears at once, and no link is followed. Anything in a file's way is given another
 * name, with a notice, unless it is as an earlier merge left it. This brings `files` up to date.
 */
int merge_tree(const struct merge *merge, struct error *err);
