/*
 * Runs a command on another machine through the user's ssh.
 *
 * The remote shell runs the host's set-up command, prints a greeting, and then executes
 * `berth --answer=CALL ARGUMENTS...`. The arguments are those that the user typed. CALL is a JSON
 * object with these members:
 *
 *   host             the host's name as the user gave it, for messages
 *   project          the host's project folder, if it has one
 *   parcel           the length of the payload, if there is one; it arrives on standard input
 *   deposit          a name under which to store the payload, without running the command
 *   collect          the name of a stored payload to use, so that standard input stays free
 *   lifeline         true if the end of standard input means Ctrl-C
 *   port             the port that `view` must listen on, as the caller forwards one to it
 *   output, errors   the widths of the caller's terminals, or 0
 *
 * A payload is a line of JSON, {origin, within, left_out, trials, file}, followed by a snapshot's
 * archive. `fetch` answers with the events of client/fetch/events.h. Releases that differ only in
 * their last number must agree on this protocol.
 */
#pragma once

#include "cli/command.h"

#define ANSWER_PREFIX "--answer="

/* Returns the host that --remote or BERTH_REMOTE names, or NULL. */
const char *remote_host(const struct invocation *invocation);

/* Each returns the command's exit code, or -1. The invocation was parsed from `argv`. */
int remote_call(struct invocation *invocation, char *const *argv, struct error *err);
int remote_answer(struct invocation *invocation, const char *call_text, struct error *err);

/* These read and write the settings of `berth remote`: {HOST: {"setup", "project"}}. */
json_t *hosts_read(const struct home *home, struct error *err);
int hosts_write(const struct home *home, const json_t *hosts, struct error *err);

int check_host(const char *host, struct error *err);
