/* Finds the numbers in one of W&B's Record messages, however its writer has nested them. */
#pragma once

#include "logfiles/window.h"

/* It joins the keys that lead to a value, since a key may itself have a dot. */
#define KEY_SEPARATOR '\1'

enum wandb_role {
    WANDB_NUMBER,
    WANDB_DETAIL,  /* A number that describes media, such as the width of an image. */
    WANDB_CLEARED, /* The summary no longer has what it had at this path or below it. */
};

struct wandb_entry {
    char *path;
    enum wandb_role role;
    double value;
    int rank; /* For the caller to sort by. */
};

/* A row of the history, or a change to the summary. Any other record has no entries. */
struct wandb_row {
    struct wandb_entry *entries;
    size_t count;
    double step; /* NaN if it has none. */
    bool is_summary;
    bool is_cut; /* The record was too large to read in full. */
};

struct wandb_row wandb_row_read(struct window *window, struct span record);
void wandb_row_free(struct wandb_row *row);
