/* berth-selftest-job uses a GPU as the self-test tells it to. protocol.h lists the requests. */
#include <dlfcn.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/clock.h"
#include "base/text.h"
#include "selftest/job/memory.h"
#include "selftest/job/nvml.h"
#include "selftest/job/protocol.h"

/* A GPU in exclusive mode stays unavailable for a moment after its last process was killed. */
#define UNAVAILABLE_SECONDS 5.0
enum { RETRY_MILLISECONDS = 50 };

struct holding {
    struct cuda route;
    const struct kind *kind;
    struct block block;
};

struct state {
    struct cuda cuda;
    CUdevice device;
    CUcontext context;
    struct holding *holdings;
    size_t count;
};

static int make_context(struct state *state, struct error *err)
{
    struct cuda *cuda = &state->cuda;
    double until = clock_steady() + UNAVAILABLE_SECONDS;
    while (CUDA(cuda, err, cuDevicePrimaryCtxRetain, &state->context, state->device) < 0) {
        if (cuda->result != CUDA_ERROR_DEVICE_UNAVAILABLE || clock_steady() > until)
            return -1;
        poll(NULL, 0, RETRY_MILLISECONDS);
    }
    return CUDA(cuda, err, cuCtxSetCurrent, state->context);
}

/* Adds the UUID without its prefix. Only the newer call tells a MIG slice from its card. */
static int add_uuid(struct state *state, json_t *answer, struct error *err)
{
    struct cuda *cuda = &state->cuda;
    void *newer = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuDeviceGetUuid_v2");
    if (newer)
        cuda->cuDeviceGetUuid = newer;
    CUuuid uuid = {0};
    if (CUDA(cuda, err, cuDeviceGetUuid, &uuid, state->device) < 0)
        return -1;
    struct buffer text = {0};
    for (size_t i = 0; i < sizeof uuid.bytes; i++)
        buffer_printf(&text, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "",
                      (unsigned char)uuid.bytes[i]);
    put_owned_text(answer, "uuid", buffer_take(&text));
    return 0;
}

static int open_gpu(struct state *state, json_t *answer, struct error *err)
{
    struct cuda *cuda = &state->cuda;
    size_t available = 0, total = 0, device_total = 0;
    if (cuda_find(cuda, "runtime", err) < 0 || CUDA(cuda, err, cuInit, 0) < 0 ||
        CUDA(cuda, err, cuDeviceGet, &state->device, 0) < 0 || make_context(state, err) < 0 ||
        CUDA(cuda, err, cuMemGetInfo, &available, &total) < 0 ||
        CUDA(cuda, err, cuDeviceTotalMem, &device_total, state->device) < 0)
        return -1;
    put_int(answer, "total", total);
    put_int(answer, "device_total", device_total);
    describe_nvml(answer);
    return add_uuid(state, answer, err);
}

static int take(struct state *state, const json_t *request, json_t *answer, struct error *err)
{
    struct holding next = {.kind = kind_named(get_text(request, "kind"))};
    if (!next.kind)
        return refuse(err, "there is no memory of the kind '%s'", get_text(request, "kind"));
    if (cuda_find(&next.route, get_text(request, "route"), err) < 0)
        return -1;
    int64_t bytes = 0;
    for (; bytes < get_int(request, "most"); bytes += SELFTEST_BLOCK) {
        next.block = (struct block){0};
        if (next.kind->take(&next.route, state->device, &next.block, err) < 0)
            break;
        APPEND(state->holdings, state->count) = next;
    }
    bool refused = next.route.result == CUDA_ERROR_OUT_OF_MEMORY;
    put_int(answer, "bytes", bytes);
    put_bool(answer, "refused", refused);
    return refused || next.route.result == CUDA_SUCCESS ? 0 : -1;
}

static int free_all(struct state *state, struct error *err)
{
    int result = 0;
    for (struct holding *each = state->holdings; state->count > 0; state->count--, each++)
        if (each->kind->release(&each->route, state->device, &each->block, err) < 0)
            result = -1;
    free(state->holdings);
    state->holdings = NULL;
    return result;
}

static json_t *serve(struct state *state, const json_t *request)
{
    const char *op = get_text(request, "op");
    if (streq(op, "die"))
        raise(SIGKILL);
    struct error err;
    json_t *answer = json_object();
    int result = streq(op, "open")   ? open_gpu(state, answer, &err)
                 : streq(op, "take") ? take(state, request, answer, &err)
                                     : free_all(state, &err);
    if (result < 0)
        put_text(answer, "error", err.text);
    return answer;
}

int main(void)
{
    const char *path = getenv(SELFTEST_SOCKET_VARIABLE);
    struct channel channel;
    channel_open(&channel, path ? socket_connect(path, 0, NULL) : -1);
    if (channel.fd < 0) {
        fputs("berth-selftest-job: berth starts this by itself; use 'berth doctor --test'\n",
              stderr);
        return 2;
    }
    struct state state = {0};
    for (json_t *request; (request = channel_receive(&channel, INFINITY, NULL));) {
        channel_send(&channel, serve(&state, request));
        json_decref(request);
    }
    /* The driver reclaims memory sooner if the process frees it before exiting. */
    free_all(&state, NULL);
    if (state.context)
        CUDA(&state.cuda, NULL, cuDevicePrimaryCtxRelease, state.device);
    channel_close(&channel);
    return 0;
}
