/* Finds a job's processes, wherever they have gone, and no others. */
#pragma once

#include "base/process.h"

struct tree {
    /* A living keeper is a subreaper, so the tree is simply what descends from it. */
    pid_t keeper;
    /* Once it is dead, the members are those with its token or in its session, and theirs. */
    char *token;
    pid_t session;
    bool session_trusted; /* else only once a member is found there, as the id may be reused */

    uint64_t since; /* no member was born before this */
    char *helper;   /* the variable that marks berth's own helpers, which are spared */

    struct process *members, *spared;
    size_t count, spared_count;
    bool keeper_has_others; /* it has a child that is no member */
};

/* Scans /proc, and returns how many members live. One that was ever a member remains one. */
size_t tree_refresh(struct tree *tree);

/* Spares the present members from now on: they were there before the job. */
void tree_spare_members(struct tree *tree);

/* Signals the members as last found. SIGTERM is followed by SIGCONT, for any that are stopped. */
void tree_signal(const struct tree *tree, int signal);
void tree_free(struct tree *tree);
