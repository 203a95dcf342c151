/*
 * Ends a foreground command when its connection closes. Without a terminal, sshd sends no signal.
 * The end of standard input cannot stand for one, because that input is the command's own. What
 * does show a hang-up is that standard output loses its reader.
 */
#pragma once

#include "base/error.h"

/*
 * Forks, and returns 0 in the child, which must go on to be the command's keeper. The parent does
 * not return, and exits as the child does. Until then it relays the child's output and errors.
 *
 * At a hang-up the parent has the keeper stop its job. It discards the output from then on, so that
 * a job which prints as it saves its work does not die of SIGPIPE.
 */
int stop_at_hangup(struct error *err);
