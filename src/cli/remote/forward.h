/* The local end of `berth --remote HOST view`, where ssh forwards a port to the host's server. */
#pragma once

#include "cli/command.h"
#include "cli/remote/ssh.h"

/* Has the session forward a free port to the same number on the host, and open the browser here. */
int forward_page(struct ssh_session *session, struct invocation *invocation, struct error *err);
