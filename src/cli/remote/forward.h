/* The local end of `berth --remote HOST view`, where ssh forwards a port to the host's server. */
#pragma once

#include "cli/command.h"
#include "cli/remote/ssh.h"

struct forward {
    const struct invocation *invocation;
    int port; /* the one on this machine */
};

/*
 * Has the session forward a port, print the page's address as it is on this machine, and open the
 * browser. Set `invocation` first. The session borrows the struct.
 */
int forward_page(struct forward *forward, struct ssh_session *session, struct error *err);
