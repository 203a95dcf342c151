/* Runs berth once on another machine through ssh, sends it input, and relays its output. */
#pragma once

#include <stdio.h>

#include "base/json.h"

struct ssh_session {
    const char *host;
    const char *setup;          /* shell commands to run first, or "" */
    char *const *argv;          /* berth's arguments */
    const struct buffer *input; /* sent to its standard input, which stays open; NULL passes ours */

    /* This reads its standard output to the end. NULL passes that output to ours. */
    int (*read_output)(FILE *output, void *data, struct error *err);
    void *data;

    /* Unless they are 0, the first port of our loopback leads to the second of the host's. */
    int local_port, host_port;
};

/*
 * Returns the exit code of the remote berth. It fails with a specific message if the host is
 * unreachable, its set-up fails, its berth is missing or incompatible, or the connection drops.
 *
 * If there is `input`, Ctrl-C closes it, waits for the remote berth's last output, and then ends
 * this process.
 */
int ssh_run(const struct ssh_session *session, struct error *err);
