#include "cli/remote/forward.h"

#include "base/alloc.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/view/launch.h"

/*
 * ssh must be told the host's port before anything runs there. These lie below the ports that Linux
 * hands out by itself, so one that is free here is all but sure to be free there.
 */
enum { FIRST_PORT = 20000, PORTS = 12000, TRIES = 20 };

static int choose_port(const struct invocation *invocation, struct error *err)
{
    int64_t port = 0;
    if (view_port(invocation, &port, err) < 0)
        return -1;
    if (port)
        return view_check_port(port, err) < 0 ? -1 : port;
    for (int i = 0; i < TRIES; i++)
        if (view_check_port(port = FIRST_PORT + unique_bits() % PORTS, err) == 0)
            return port;
    return -1;
}

/* The first line is the address, which holds here too. The output ends when the server does. */
static int read_address(FILE *output, void *data, struct error *err)
{
    const struct invocation *invocation = data;
    const struct home *home = &invocation->client->home;
    char *line = NULL;
    int result = 0;
    for (size_t size = 0; result == 0 && getline(&line, &size, output) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        print_line("%s", line);
        if (fflush(stdout) != 0)
            result = fail_errno(err, "cannot write the output");
        else if (!has_flag(invocation, "no-open") && skip_prefix(line, "http://127.0.0.1:"))
            browser_open(home, line);
    }
    browser_forget(home);
    free(line);
    return result;
}

int forward_page(struct ssh_session *session, struct invocation *invocation, struct error *err)
{
    session->read_output = read_address;
    session->data = invocation;
    return (session->port = choose_port(invocation, err)) < 0 ? -1 : 0;
}
