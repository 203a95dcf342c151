/*
 * What is known of one command's speed on a shared GPU is kept in speeds/KEY.json, beside the
 * history. A save replaces the whole file at once, so the last daemon to save wins. Like the
 * history, it is only advice, and a file that cannot be read or written is ignored.
 */
#pragma once

#include "base/json.h"

/* Returns NULL if there is no such file. */
json_t *speeds_read(const char *user_folder, uint64_t key);

/* `tag` is that of the daemon's store, and keeps the drafts of two daemons apart. */
void speeds_write(const char *user_folder, uint64_t key, const char *tag, const json_t *json);
