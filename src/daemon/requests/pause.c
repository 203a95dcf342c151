#include "daemon/requests/client.h"
#include "model/devices.h"

/* {on, gpus} pauses or resumes the named GPUs. Without `gpus`, it applies to the whole queue. */
int handle_pause(struct client *client, const json_t *request, json_t *reply, struct error *err)
{
    struct jobs *jobs = client->server->jobs;
    const struct machine *machine = jobs->machine;
    bool on = get_bool(request, "on"), all = !get(request, "gpus");
    gpuset named = ~(gpuset)0;
    if (!all && !client_has_sample(client))
        return ANSWER_LATER;
    if (!all &&
        devices_parse(machine->gpus, machine->present, get_text(request, "gpus"), &named, err) < 0)
        return -1;

    gpuset paused_gpus = !on ? jobs->paused_gpus & ~named : jobs->paused_gpus | (all ? 0 : named);
    jobs_set_paused(jobs, all ? on : jobs->paused, paused_gpus);
    if (!on)
        monitor_clear_faults(client->server->monitor, named);
    put_bool(reply, "paused", jobs->paused);
    return 0;
}
