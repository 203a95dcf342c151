#include "daemon/requests/client.h"

int handle_changes(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    (void)client, (void)request, (void)reply;
    return refuse(err, "not built yet");
}
