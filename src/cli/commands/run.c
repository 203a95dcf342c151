#include "cli/submitting.h"

static int run(struct invocation *invocation, struct error *err)
{
    return run_in_foreground(invocation, (struct submission){0}, err);
}

const struct command command_run = {
    .name = "run",
    .usage = "[OPTIONS] -- CMD...",
    .summary = "Wait for free GPUs, then run a command in this terminal",
    .details = "It keeps no log, and exits as the command does. Its own failures are 125, or 126\n"
               "and 127 if the command cannot be run. Inside a job, it divides that job's lease.",
    .example = "berth run --gpus 2 -- torchrun --nproc-per-node 2 train.py",
    .flags = (const struct flag[]){DRY_RUN_FLAG, {NULL}},
    .takes = TAKES_REQUEST | TAKES_WORDS | PASSES_STATUS,
    .run = run,
};
