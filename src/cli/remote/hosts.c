/* Checks the names of hosts, and stores the settings of each. */
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/remote/remote.h"

const char *remote_host(const struct invocation *invocation)
{
    const char *host = has_flag(invocation, "remote") ? get_text(invocation->flags, "remote")
                                                      : getenv("BERTH_REMOTE");
    return host && *host ? host : NULL;
}

int check_host(const char *host, struct error *err)
{
    if (!*host || *host == '-' || strpbrk(host, " \t\n'\"`$;&|<>(){}\\"))
        return refuse(err, "'%s' cannot be a host; give what you would give ssh, such as me@box",
                      host);
    return 0;
}

static char *hosts_path(const struct home *home)
{
    return xasprintf("%s/remotes.json", home->root);
}

json_t *hosts_read(const struct home *home, struct error *err)
{
    char *path = hosts_path(home);
    struct buffer text = {0};
    json_t *hosts = NULL;
    if (access(path, F_OK) < 0) {
        hosts = json_object();
    } else if (read_file(path, MIB, &text, err) == 0) {
        json_t *value = json_read(buffer_text(&text), text.length, err);
        if (json_is_object(value))
            hosts = json_incref(value);
        else
            fail(err, "%s is damaged; remove it, and run 'berth remote' again for each host", path);
        json_decref(value);
    }
    buffer_free(&text);
    free(path);
    return hosts;
}

int hosts_write(const struct home *home, const json_t *hosts, struct error *err)
{
    char *path = hosts_path(home);
    struct buffer text = {0};
    json_write(&text, hosts);
    buffer_add_char(&text, '\n');
    int result = save_file(path, &text, err);
    buffer_free(&text);
    free(path);
    return result;
}
