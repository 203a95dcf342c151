/*
 * Running a command on another machine, through the user's ssh.
 *
 * The caller has that machine's shell run the host's set-up command, print a greeting, and become
 * `berth --answer=CALL ARGUMENTS...`, with the arguments as the user typed them. CALL is JSON:
 *
 *   host             as the user names it, for messages
 *   project          the host's project folder, if it has one
 *   parcel           the length of the parcel on standard input, if there is one
 *   deposit          only store the parcel, under this name
 *   collect          take the parcel of this name, and leave standard input to the command
 *   lifeline         the end of standard input means Ctrl-C
 *   output, errors   the widths of the caller's terminals, or 0
 *
 * A parcel is a line of JSON, {origin, within, left_out, trials}, and then a snapshot's archive.
 * Releases that differ only in their last number agree on all this.
 */
#pragma once

#include "cli/command.h"

#define ANSWER_PREFIX "--answer="

/* The host that --remote or BERTH_REMOTE names, or NULL. */
const char *remote_host(const struct invocation *invocation);

/* Each returns the command's exit code, or -1. `argv` is what the invocation was read from. */
int remote_call(struct invocation *invocation, char *const *argv, struct error *err);
int remote_answer(struct invocation *invocation, const char *call_text, struct error *err);

/* What `berth remote` has stored: {HOST: {"setup", "project"}}. */
json_t *hosts_read(const struct home *home, struct error *err);
int hosts_write(const struct home *home, const json_t *hosts, struct error *err);

int check_host(const char *host, struct error *err);
