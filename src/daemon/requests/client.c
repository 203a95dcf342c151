#include "daemon/requests/client.h"

bool client_has_sample(struct client *client)
{
    struct monitor *monitor = client->server->monitor;
    if (!client->sample_needed)
        client->sample_needed = monitor_want(monitor, true);
    return monitor->answered >= client->sample_needed;
}

json_t *error_reply(const struct error *err)
{
    json_t *reply = json_object();
    put_text(reply, "error", err->text);
    put_bool(reply, "refused", err->refused);
    return reply;
}

void reply_notice(json_t *reply, char *text)
{
    json_array_append_new(get(reply, "notices"), json_owned_text(text));
}

json_t *hook_context_of(const json_t *request)
{
    return get(request, "hook_context") ? get(request, "hook_context") : json_null();
}
