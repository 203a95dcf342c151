/*
 * What the runs of each command have shown, for one user on every host: history/COMMAND/TAG.jsonl.
 * Each store appends only to the files with its own tag, so NFS needs no lock. History is advice,
 * so a line that is torn is skipped, and a write that fails is dropped.
 */
#pragma once

#include "base/json.h"

/* Names a command as run from a folder. */
uint64_t history_key(const json_t *command, const char *cwd);

void history_append(const char *user_folder, uint64_t key, const char *tag, const json_t *entry);

/* Visits the entries in the last `tail` bytes of each file, the oldest file first. */
void history_read(const char *user_folder, uint64_t key, size_t tail,
                  void (*visit)(const json_t *entry, void *data), void *data);
