/* One run of berth on another machine: reaching it, feeding it, and relaying what it prints. */
#pragma once

#include "base/json.h"

struct errand {
    const char *host;
    const char *setup;          /* shell commands to run first, or "" */
    char *const *argv;          /* berth's arguments */
    const struct buffer *input; /* its standard input, which then stays open; NULL passes ours */
    struct buffer *output;      /* receives its standard output; NULL passes it to ours */
};

/*
 * Returns that berth's exit code. Fails, saying which, if the host is unreachable, its set-up
 * fails, it has no berth or an incompatible one, or the connection drops. Where there is `input`,
 * Ctrl-C ends it, waits for the other side's last words, and then ends this process.
 */
int errand_run(const struct errand *errand, struct error *err);
