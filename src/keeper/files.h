/*
 * The files by which any daemon finds a keeper and learns what became of its work.
 *
 * A keeper listens on its socket for as long as it lives, so a refused or closed connection means
 * that it has gone. Its journal holds one record, of its latest attempt. That is a start_record
 * while the attempt runs, and the outcome afterwards.
 */
#pragma once

#include "base/record.h"
#include "model/home.h"

enum { KEEPER_NAME_SIZE = 20 };

struct keeper_files {
    char name[KEEPER_NAME_SIZE];
    int listener, journal;
};

enum keeper_file { KEEPER_SOCKET, KEEPER_JOURNAL, KEEPER_LEDGER, KEEPER_GROW_FIFO };

char *keeper_file_path(const struct home *home, const char *name, enum keeper_file file);

/* Chooses a new name, and creates the socket and the journal. */
int keeper_files_create(struct keeper_files *files, const struct home *home, struct error *err);
void keeper_files_close(struct keeper_files *files);
void keeper_files_remove(const struct home *home, const char *name);

/* False once the journal has been removed, as a daemon does when it has stored the outcome. */
bool keeper_files_are_wanted(const struct keeper_files *files);

/* Listens anew, on the same descriptor, if the socket has been deleted. Returns whether it did. */
bool keeper_files_restore_socket(const struct keeper_files *files);

/* Whether no keeper uses the files of this name, or ever will. */
bool keeper_files_are_stale(const struct home *home, const char *name);

/* The keeper writes this just before it starts an attempt. */
struct start_record {
    char *token;
    pid_t leader; /* For a job in the foreground, the record is written again with these two. */
    uint64_t birth;
};

extern const struct field start_record_fields[];

/* Does nothing if `journal` is -1. On failure it returns -1 and sets errno. */
int journal_write(int journal, const struct field *fields, const void *record);

/* Returns an empty object if no attempt was ever begun, and NULL if the journal cannot be read. */
json_t *journal_read(const struct home *home, const char *name);
