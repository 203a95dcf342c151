#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "cli/command.h"

/* top is a separate program, so that no other command pays for loading ncurses. */
static int top(struct invocation *invocation, struct error *err)
{
    (void)invocation;
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return refuse(err, "top needs a terminal; in a script, use 'berth gpus' and 'berth ls'");
    char *argv[] = {installed_path("berth-top"), NULL};
    execv(argv[0], argv);
    fail_errno(err, "cannot start %s", argv[0]);
    free(argv[0]);
    return -1;
}

const struct command command_top = {
    .name = "top",
    .usage = "",
    .summary = "Watch the GPUs and the queue",
    .details = "Arrows or j and k choose a job. Enter reads its log, c cancels it, h holds or\n"
               "releases it, and q quits. NO_COLOR turns the colours off.",
    .example = "berth top",
    .run = top,
};
