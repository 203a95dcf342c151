/* Files and folders. Only the owner can access what these functions create. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"

/* Creates the folder, and any that are missing above it. */
int make_folders(const char *path, struct error *err);

/* Creates one folder in a place that others can write to, and checks that it is ours alone. */
int make_private_folder(const char *path, struct error *err);

/* Opens for writing, and creates the folders above if they are missing. Returns the descriptor. */
int create_file(const char *path, int flags, struct error *err);

/* Adds the rest of a file to `out`, and refuses more than `limit` bytes. `name` is for messages. */
int read_all(int fd, const char *name, size_t limit, struct buffer *out, struct error *err);
int read_file(const char *path, size_t limit, struct buffer *out, struct error *err);

/* Reads a short file, as in /proc, less any last newline. On failure, returns -1 and sets errno. */
int read_short_file(const char *path, char *text, size_t size);

/* On failure, returns -1 and sets errno. */
int write_all(int fd, const void *bytes, size_t length);

/* Replaces a file at once, by way of a draft whose name ends in `suffix`. Fails as write_all(). */
int replace_file(const char *path, const char *suffix, const void *bytes, size_t length);

/* Removes a tree without following links. It succeeds if the path is already gone. */
int remove_tree(const char *path, struct error *err);

/* Closes a descriptor that is open, marks it closed with -1, and keeps errno. */
void close_fd(int *fd);

/*
 * Finds the file that execvp() would run from the folder `cwd` with `search_path`, which may be
 * NULL. On failure errno is ENOENT if there is none, and EACCES if it cannot be run.
 */
char *find_program(const char *name, const char *search_path, const char *cwd, struct error *err);

/* Returns the path of one of berth's private files, found relative to the running code. */
char *installed_path(const char *name);

/* Whether there is surely no such file. A folder that we may not enter could still hold it. */
bool is_missing(const char *path);
