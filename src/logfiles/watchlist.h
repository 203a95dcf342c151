/*
 * The followed paths, and the folders and possible logs that were found below them. Nothing ever
 * leaves the watchlist, so a file that a limit hid before the job began cannot later pass for a new
 * one.
 */
#pragma once

#include <dirent.h>

#include "base/map.h"
#include "logfiles/source.h"

struct node {
    char *path;
    size_t root_length; /* How much of the path is the followed path. */
    int depth;
    bool named;    /* The user gave this very path. */
    bool is_alias; /* An earlier node leads to the same file or folder. */
    struct stamp stamp;
    double changed_at; /* The steady time when `stamp` was first seen. */
    bool settled;      /* Any further change will show in the stamp. */
    uint64_t former_identity;
    size_t numbered_folders; /* How many folders in this one have a name that ends in a digit. */
    size_t run_number;       /* From 1, once there is a W&B run to read here. */
    uint64_t run_identity;   /* That of the file which has this number. */
    struct source *source;   /* NULL until the path is seen to be a file. */
};

enum node_kind { NODE_FOLDER, NODE_EVENTS, NODE_WANDB, NODE_CSV, NODE_KINDS };

/* A zeroed struct is an empty watchlist. */
struct watchlist {
    struct node **nodes; /* A folder comes before what it holds. */
    size_t count, found[NODE_KINDS];
    struct map by_path, by_identity, by_origin;
    bool overflowed;

    DIR *listing;
    struct node *listed;
    size_t first_listed;
};

void watchlist_free(struct watchlist *watchlist);
struct node *watchlist_add_root(struct watchlist *watchlist, const char *path);

/*
 * Updates the node's stamp, and returns whether it may have changed and is no alias. If its file
 * was last seen under another path, `*former` is the node of that path. Otherwise it is NULL.
 */
bool watchlist_refresh(struct watchlist *watchlist, struct node *node, const struct node **former);

/* Begins to list a folder, unless it cannot be read. The listing is over when `listing` is NULL. */
void watchlist_open_folder(struct watchlist *watchlist, struct node *folder);
/* Adds nodes for some more of the folder's entries. Returns how many entries it saw. */
size_t watchlist_list_more(struct watchlist *watchlist);

/* Returns an origin for the node's file that no other source has. The caller frees it. */
char *watchlist_origin(struct watchlist *watchlist, struct node *node, enum log_format format);
