/*
 * Reads metrics from TensorBoard event files, CSV logs and W&B runs, whole or as they grow.
 * docs/reference/log-files.md has the rules and the limits.
 */
#pragma once

#include "base/error.h"

enum log_format { LOG_CSV, LOG_TENSORBOARD, LOG_WANDB };

/* The texts are valid only during the visit, and may hold any bytes. */
struct log_value {
    enum log_format format;
    /*
     * The CSV file, or the folder of the event file, relative to the followed path: "train", "." or
     * "log.csv". If another source already has that origin, it is the whole path. W&B runs are
     * "run1", "run2" and so on, because the names of their folders differ in each trial.
     */
    const char *origin;
    const char *name;
    double step, value; /* `step` is NaN if the file has none. */
};
typedef void log_visitor(const struct log_value *value, void *data);

struct logfiles *logfiles_create(log_visitor *visit, void *data);
/* Accepts NULL. */
void logfiles_destroy(struct logfiles *files);

/* Adds a file or folder, which need not exist yet. What its files hold now is never reported. */
void logfiles_follow(struct logfiles *files, const char *path);

/* Works for a few milliseconds at most, and returns whether more is ready. */
bool logfiles_poll(struct logfiles *files);

/* Reads all the rest, once the writers have gone. */
void logfiles_finish(struct logfiles *files);

/* Returns a line for the user about the first thing that had to be skipped, or NULL. */
const char *logfiles_warning(const struct logfiles *files);

/*
 * Reads all of a saved file or folder. Returns 1 if it is a log file or a folder, 0 if it is some
 * other file, and -1 on failure. Unless it fails, it leaves a warning or an empty text in `err`.
 */
int logfiles_read(const char *path, log_visitor *visit, void *data, struct error *err);
