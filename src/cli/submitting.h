/* The code that the commands run, submit, sweep and cap share. */
#pragma once

#include "cli/command.h"
#include "keeper/keeper.h"

#define DRY_RUN_FLAG                                                                               \
    {                                                                                              \
        "dry-run", NULL, "show what would run, and queue nothing"                                  \
    }

/*
 * Submits with the invocation's options and command, and prints the notices or the dry run. The
 * answer has no "id" if nothing was queued. errno is set as client_submit() sets it.
 */
json_t *submit_work(struct invocation *invocation, struct submission submission, struct error *err);

/* Returns a sweep's parameters. With --file there may be none, and the list is then empty. */
static inline char *const *sweep_params(const struct invocation *invocation)
{
    static char *const none[] = {NULL};
    return invocation->arguments.items ? invocation->arguments.items : none;
}

void print_id(const struct invocation *invocation, const json_t *answer);

/* Runs a keeper in this process, for a job that inherits from it. Returns a wait status. */
int keep_in_foreground(const struct home *home, struct keeper_setup setup);

/* Submits, waits for the lease, and runs the command here. berth exits as the command did. */
int run_in_foreground(struct invocation *invocation, struct submission submission,
                      struct error *err);
