#include "cli/view/launch.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/process.h"
#include "cli/output.h"

int view_port(const struct invocation *invocation, int64_t *port, struct error *err)
{
    if (!has_flag(invocation, "port"))
        return 0;
    return parse_integer("--port", get_text(invocation->flags, "port"), 1, UINT16_MAX, port, err);
}

int view_check_port(int port, struct error *err)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), result = 0;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) < 0)
        result = fail(err, "cannot listen on 127.0.0.1:%d (%s); %s", port, strerror(errno),
                      errno == EADDRINUSE || errno == EACCES
                          ? "try again, or choose another port with --port"
                          : "check that the loopback interface is up");
    close_fd(&fd);
    return result;
}

static char *redirect_path(const struct home *home)
{
    return xasprintf("%s/view-%d.html", home->runtime, getpid());
}

/* The address may come from another machine, so it is escaped like any other text. */
static int write_redirect(const char *path, const char *address, struct error *err)
{
    struct buffer page = {0};
    buffer_add_text(&page, "<!DOCTYPE html>\n<meta http-equiv=\"refresh\" content=\"0; url=");
    for (const char *c = address; *c; c++)
        buffer_printf(&page, strchr("\"&<>", *c) ? "&#%d;" : "%c", *c);
    buffer_add_text(&page, "\">\n");
    int result = save_file(path, &page, err);
    buffer_free(&page);
    return result;
}

/* BROWSER is a list of programs to try, with colons between them. */
static char *find_browser(struct error *err)
{
    struct strings names = {0};
    char *program = NULL;
    strings_split(&names, getenv("BROWSER") ? getenv("BROWSER") : "", ":");
    strings_add(&names, "xdg-open");
    for (size_t i = 0; !program && i < names.count; i++)
        program = find_program(names.items[i], getenv("PATH"), ".", NULL);
    strings_free(&names);
    if (!program)
        fail(err, "found neither $BROWSER nor xdg-open");
    return program;
}

void browser_open(const struct home *home, const char *address)
{
    struct error err;
    char *argv[] = {find_browser(&err), redirect_path(home), NULL};
    if (!argv[0] || write_redirect(argv[1], address, &err) < 0 ||
        spawn_helper(argv, environ, -1, NULL, 0, &err) < 0)
        say("%s; open the address in a browser yourself", err.text);
    free(argv[0]);
    free(argv[1]);
}

void browser_forget(const struct home *home)
{
    char *path = redirect_path(home);
    unlink(path);
    free(path);
}
