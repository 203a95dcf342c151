#include "cli/remote/forward.h"

#include "base/alloc.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/view/launch.h"

#define LOOPBACK_ADDRESS "http://127.0.0.1:"

/*
 * ssh must be told the host's port before anything runs there. These lie below the ports that Linux
 * hands out by itself, so any of them is all but sure to be free.
 */
enum { FIRST_PORT = 20000, PORTS = 12000, TRIES = 20 };

static int random_port(void)
{
    return FIRST_PORT + unique_bits() % PORTS;
}

static int choose_local_port(const struct invocation *invocation, struct error *err)
{
    int64_t port = 0;
    if (view_port(invocation, &port, err) < 0)
        return -1;
    if (port)
        return view_check_port(port, err) < 0 ? -1 : port;
    for (int i = 0; i < TRIES; i++)
        if (view_check_port(port = random_port(), err) == 0)
            return port;
    return -1;
}

static int announce(const struct forward *forward, const char *path, struct error *err)
{
    char *address = xasprintf(LOOPBACK_ADDRESS "%d%s", forward->port, path);
    print_line("%s", address);
    int result = fflush(stdout) == 0 ? 0 : fail_errno(err, "cannot write the output");
    if (result == 0 && !has_flag(forward->invocation, "no-open"))
        browser_open(&forward->invocation->client->home, address);
    free(address);
    return result;
}

/* The server prints only its address, and its output ends when it does. */
static int read_address(FILE *output, void *data, struct error *err)
{
    const struct forward *forward = data;
    char *line = NULL;
    int result = 0;
    for (size_t size = 0; result == 0 && getline(&line, &size, output) > 0;) {
        const char *port = skip_prefix(line, LOOPBACK_ADDRESS);
        line[strcspn(line, "\n")] = '\0';
        if (port)
            result = announce(forward, strchrnul(port, '/'), err);
    }
    browser_forget(&forward->invocation->client->home);
    free(line);
    return result;
}

/* The two ports differ, because the host may be this very machine. */
int forward_page(struct forward *forward, struct ssh_session *session, struct error *err)
{
    if ((forward->port = choose_local_port(forward->invocation, err)) < 0)
        return -1;
    session->local_port = forward->port;
    while ((session->host_port = random_port()) == forward->port)
        continue;
    session->read_output = read_address;
    session->data = forward;
    return 0;
}
