/*
 * Reads the records of a W&B run's file. It is a signature and then a LevelDB log: blocks of 32 KiB
 * that hold fragments, each with a checksum, a length and a type. A record is one fragment, or
 * several in a row if it crosses into another block.
 */
#pragma once

#include "logfiles/wandb_run.h"

/* A zeroed struct is at the start of a file. */
struct wandb_file {
    off_t offset; /* Of the next fragment. */
    off_t record; /* Of the first fragment of the record that it continues, or 0. */
    struct wandb_run run;
};

/* Returns whether the file begins with the signature. */
bool is_wandb_file(int fd);

/*
 * Reads a slice of the first `size` bytes, and returns whether more of them can be read. It reports
 * no record that begins before `old_size`.
 */
bool wandb_file_read(struct wandb_file *file, int fd, off_t old_size, off_t size,
                     const struct sink *sink);
