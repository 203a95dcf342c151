#include "selftest/choice.h"

#include "base/alloc.h"
#include "base/text.h"
#include "client/submission.h"
#include "selftest/target.h"

/* This is less than any context, and more than a display server uses on a GPU with no screen. */
#define NEGLIGIBLE_MEMORY ((int64_t)(64 * MIB))

#define MIN_FREE ((int64_t)GIB)
enum { BUSY_PERCENT = 50, MAX_NAMED = 4 };

#define IN_USE "other programs use it"

/* Only the scheduler knows which foreign processes block a job on a GPU in exclusive mode. */
static bool would_start(struct berth *client, const json_t *gpu)
{
    char *option = xasprintf("devices=%s", get_text(gpu, "label"));
    json_t *options = json_from_strings((char *[]){option, NULL});
    struct submission trial = {options, (char *[]){"/bin/sh", NULL}, .dry_run = true};
    json_t *answer = client_submit(client, &trial, &(struct error){0});
    bool starts = !answer || get_int(answer, "at_once") > 0; /* a check will report the error */
    json_decref(answer);
    json_decref(options);
    free(option);
    return starts;
}

static const char *reason_to_spare(struct berth *client, const json_t *gpu)
{
    struct reading reading = reading_of(gpu);
    if (!get_bool(gpu, "allowed"))
        return "it is not yours to use";
    if (get(gpu, "problem"))
        return "it is out of service";
    if (streq(get_text(gpu, "state"), "paused"))
        return "it is paused";
    if (json_array_size(get(gpu, "jobs")) > 0)
        return "it runs your jobs";
    if (reading.claimed || reading.foreign >= IDLE_FOREIGN_LIMIT ||
        (reading.foreign >= NEGLIGIBLE_MEMORY && get_int(gpu, "utilization") >= BUSY_PERCENT))
        return IN_USE;
    if (get_bool(gpu, "exclusive") && !would_start(client, gpu))
        return IN_USE;
    if (!get(gpu, "memory_capacity"))
        return "it does not report its memory";
    return get_int(gpu, "memory_free") < MIN_FREE ? "it is too small" : NULL;
}

/*
 * A small foreign process may be somebody's work, or the desktop of a machine with one GPU. A GPU
 * that has one is tested only if every GPU has one, and then only the least used is.
 */
static void spare_shared(json_t *gpus)
{
    json_t *least = NULL, *gpu;
    size_t i;
    json_array_foreach (gpus, i, gpu)
        if (!get(gpu, "spared") && (!least || reading_of(gpu).listed < reading_of(least).listed))
            least = gpu;
    json_array_foreach (gpus, i, gpu)
        if (!get(gpu, "spared") && gpu != least && reading_of(gpu).listed >= NEGLIGIBLE_MEMORY)
            put_text(gpu, "spared", IN_USE);
}

static int explain_none(const json_t *gpus, struct error *err)
{
    struct buffer reasons = {0};
    size_t count = json_array_size(gpus);
    for (size_t i = 0; i < count && i < MAX_NAMED; i++)
        buffer_printf(&reasons, "%sGPU %s: %s", i ? ", " : "",
                      get_text(json_array_get(gpus, i), "label"),
                      get_text(json_array_get(gpus, i), "spared"));
    if (count > MAX_NAMED)
        buffer_printf(&reasons, ", and %zu more", count - MAX_NAMED);
    fail(err, "no GPU can be tested (%s); see 'berth doctor', or try again when one is idle",
         buffer_text(&reasons));
    buffer_free(&reasons);
    return -1;
}

int choose_gpus(struct berth *client, json_t *machine, struct error *err)
{
    json_t *driver = get(machine, "driver"), *gpus = get(machine, "gpus"), *gpu;
    if (streq(get_text(driver, "state"), "absent"))
        return fail(err, "no NVIDIA driver is installed, so there is nothing to test; install it, "
                         "or try berth --simulate 1x24G doctor --test");
    if (get(driver, "problem"))
        return fail(err, "%s", get_text(driver, "problem"));
    if (json_array_size(gpus) == 0)
        return fail(err, "the NVIDIA driver shows no GPU; see what nvidia-smi says");

    bool paused = get_bool(machine, "paused"), any = false;
    size_t i;
    json_array_foreach (gpus, i, gpu) {
        put_text(gpu, "spared", paused ? "the queue is paused" : reason_to_spare(client, gpu));
        any |= !get(gpu, "spared");
    }
    if (paused)
        return fail(err,
                    "the queue is paused, so no job may start; 'berth resume' starts it again");
    spare_shared(gpus);
    return any ? 0 : explain_none(gpus, err);
}
