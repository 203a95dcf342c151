#include "selftest/session.h"

#include <math.h>
#include <poll.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "selftest/redact.h"

enum { PAUSE_MILLISECONDS = 25 };

int session_open(struct session *session, struct error *err)
{
    if (!(session->user_client = client_create(err)))
        return -1;
    const struct home *home = &session->user_client->home;
    char *root = xasprintf("%s/selftest-XXXXXX", home->runtime);
    int result = -1;
    if (!mkdtemp(root)) {
        fail_errno(err, "cannot create a folder in %s", home->runtime);
        goto out;
    }
    setenv("BERTH_HOME", root, 1);
    if (home->simulator)
        setenv("BERTH_SIM_DIR", home->simulator, 1);
    if ((session->client = client_create(err)))
        result = client_connect(session->client, err);
    else
        remove_tree(root, NULL);
out:
    free(root);
    return result;
}

static void stop_daemon(struct berth *client, double deadline)
{
    struct strings ids = {0};
    client_list_unfinished(client, &ids, NULL);
    if (ids.count)
        json_decref(client_control(client, "cancel", ids.items, NULL));
    for (size_t i = 0; i < ids.count; i++)
        json_decref(
            client_wait(client, ids.items[i], false, MAX(deadline - clock_steady(), 0), NULL));
    strings_free(&ids);

    /* The connection closes when the daemon's process ends. */
    json_t *answer = client_call(client, message_create("stop"), NULL);
    if (answer)
        json_decref(channel_receive(&client->channel, INFINITY, NULL));
    json_decref(answer);
}

void session_close(struct session *session, double deadline)
{
    struct berth *client = session->client;
    if (client) {
        if (client_try_connect(client))
            stop_daemon(client, deadline);
        remove_tree(client->home.root, NULL);
        remove_tree(client->home.runtime, NULL);
    }
    client_destroy(client);
    client_destroy(session->user_client);
    channel_close(&session->caller);
}

struct reading reading_of(const json_t *gpu)
{
    struct reading reading = {get_int(gpu, "memory_used"), get_int(gpu, "memory_strangers"),
                              .claimed = json_array_size(get(gpu, "claims")) > 0};
    for (size_t i = 0; i < json_array_size(get(gpu, "strangers")); i++)
        reading.listed += get_int(json_array_get(get(gpu, "strangers"), i), "memory");
    return reading;
}

int session_read(struct session *session, const char *device, struct reading *reading,
                 struct error *err)
{
    json_t *machine = client_gpus(session->client, err), *gpu = NULL;
    for (size_t i = 0; i < json_array_size(get(machine, "gpus")); i++)
        if (streq(get_text(json_array_get(get(machine, "gpus"), i), "label"), device))
            gpu = json_array_get(get(machine, "gpus"), i);
    int result = -1;
    if (!machine) {
        redact(err);
    } else if (get(gpu, "problem")) {
        fail(err, "the GPU went out of service: %s", get_text(gpu, "problem"));
    } else if (!get(gpu, "memory_used")) {
        fail(err, "NVML has stopped reporting the GPU's memory; see what nvidia-smi says");
    } else {
        *reading = reading_of(gpu);
        result = 0;
    }
    json_decref(machine);
    return result;
}

double session_until(const struct session *session, double seconds)
{
    double until = clock_steady() + seconds;
    return MIN(until, session->deadline);
}

bool session_is_late(const struct session *session)
{
    return clock_steady() >= session->deadline;
}

bool pause_before(double until)
{
    if (clock_steady() >= until)
        return false;
    poll(NULL, 0, PAUSE_MILLISECONDS);
    return true;
}
