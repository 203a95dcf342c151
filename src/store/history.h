/*
 * The history records what each command's finished jobs used. One user's daemons on every host
 * share it, in history/COMMAND/TAG.jsonl. A daemon appends only to the files with its own store's
 * tag, so NFS needs no lock. The history is only advice: a torn line is skipped, and a failed write
 * is ignored.
 */
#pragma once

#include "base/json.h"

/* Identifies a command together with the folder that it is run from. */
uint64_t history_key(const json_t *command, const char *cwd);

void history_append(const char *user_folder, uint64_t key, const char *tag, const json_t *entry);

/* Reads the entries in the last `tail` bytes of each file, the oldest file first. */
struct history_reader *history_open(const char *user_folder, uint64_t key, size_t tail);
void history_close(struct history_reader *reader);

/* Returns NULL at the end. The entry is valid until the next call. */
const json_t *history_next(struct history_reader *reader);

/* Returns the tag of the store whose daemon wrote that entry. */
const char *history_tag(const struct history_reader *reader);
