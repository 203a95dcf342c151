#include "cli/remote/remote.h"

#include "cli/output.h"
#include "cli/table.h"

static const char *const settings[] = {"project", "setup", NULL};

/*
 * Returns whether any setting was given. An empty value removes its setting, and a host with no
 * settings left is removed too.
 */
static bool apply_settings(const struct invocation *invocation, json_t *hosts, const char *host)
{
    bool given = false;
    if (!get(hosts, host))
        put(hosts, host, json_object());
    for (const char *const *name = settings; *name; name++) {
        const char *value = get_text(invocation->flags, *name);
        given |= has_flag(invocation, *name);
        if (*value)
            put_text(get(hosts, host), *name, value);
        else if (has_flag(invocation, *name))
            json_object_del(get(hosts, host), *name);
    }
    if (json_object_size(get(hosts, host)) == 0)
        json_object_del(hosts, host);
    return given;
}

static void print_hosts(json_t *hosts)
{
    struct table table = {0};
    const char *host;
    json_t *entry;
    table_heading(&table, (const char *[]){"HOST", "PROJECT", "SETUP", NULL});
    json_object_foreach (hosts, host, entry) {
        table_cell(&table, host);
        for (const char *const *name = settings; *name; name++)
            table_cell(&table, get(entry, *name) ? get_text(entry, *name) : "-");
    }
    table_print(&table, false);
}

static int remote(struct invocation *invocation, struct error *err)
{
    const char *host = invocation->arguments.count ? invocation->arguments.items[0] : NULL;
    if (!host && (has_flag(invocation, "setup") || has_flag(invocation, "project")))
        return refuse(err, "name the host, as in: %s", command_remote.example);
    if (host && check_host(host, err) < 0)
        return -1;
    json_t *hosts = hosts_read(&invocation->client->home, err);
    int result = hosts ? 0 : -1;
    if (hosts && host && apply_settings(invocation, hosts, host))
        result = hosts_write(&invocation->client->home, hosts, err);
    if (result == 0 && has_flag(invocation, "json"))
        print_json(hosts);
    else if (result == 0 && json_object_size(hosts) > 0)
        print_hosts(hosts);
    else if (result == 0)
        say("no host has settings; --remote works without any");
    json_decref(hosts);
    return result;
}

const struct command command_remote = {
    .name = "remote",
    .usage = "[HOST] [--setup CMD] [--project FOLDER]",
    .summary = "Remember what --remote needs on a host, and list those settings",
    .details = "An empty value removes a setting.",
    .example = "berth remote box --setup 'source venv/bin/activate' --project /data/speech",
    .flags =
        (const struct flag[]){
            {"setup", "CMD", "shell commands to run there first, such as conda's"},
            {"project", "FOLDER", "the folder there that holds the project's data"},
            JSON_FLAG,
            {NULL},
        },
    .most_arguments = 1,
    .run = remote,
};
