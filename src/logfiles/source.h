/* One file that may be a log: what of it is old, how far it was read, and whether it changed. */
#pragma once

#include "logfiles/csv_log.h"
#include "logfiles/event_file.h"
#include "logfiles/stamp.h"
#include "logfiles/wandb_file.h"

/* A file that a path has led to, and how much of it is accounted for. */
struct version {
    uint64_t identity;
    struct mark mark;
};

struct source {
    enum log_format format;
    char *origin; /* The owner of the source sets it. */
    struct version current, former;
    off_t old_size;      /* The bytes that were there before the job. */
    double old_modified; /* When they were written. */
    bool rejected;       /* It is not a log, unless it is rewritten. */
    bool named;          /* As of the last visit. */
    bool waited;         /* The last visit found a rewrite, and read nothing. */
    struct event_file events;
    struct wandb_file wandb;
    struct csv_log *csv; /* NULL until there is something to read. */
};

/* An open file, and the circumstances in which it is read. */
struct visit {
    int fd;
    struct stamp stamp;
    bool named; /* The user gave this very path. */
    bool last;  /* Nothing more will be written. */
};

enum source_status {
    SOURCE_IDLE,
    SOURCE_READY, /* source_read() has work to do. */
    SOURCE_LATER, /* Visit the file again, even if its stamp stays the same. */
};

struct source *source_create(const char *path);
/* Accepts NULL. */
void source_destroy(struct source *source);

/* Returns the format that a file's name shows. Any other file can only be CSV. */
enum log_format format_of_name(const char *name);

/* Makes all that the file now holds old, even if it could not be opened. */
void source_set_aside(struct source *source, const struct visit *visit);

/* The file was moved here from `former`. Makes old what was accounted for there. */
void source_inherit(struct source *source, const struct source *former, const struct visit *visit);

/* Begins a visit, in which the file is read as far as it now goes. */
enum source_status source_begin(struct source *source, const struct visit *visit);
/* Reads one slice. */
enum source_status source_read(struct source *source, const struct visit *visit,
                               const struct sink *sink);
/* Reports what had to wait until the writer had gone. The file need not exist any more. */
void source_finish(struct source *source, const struct sink *sink);
