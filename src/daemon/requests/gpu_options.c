#include "daemon/requests/gpu_options.h"

#include "base/alloc.h"
#include "daemon/requests/client.h"
#include "model/devices.h"

static bool names_gpus(const struct request *request)
{
    return request->gpus > 0 || request->gpu_mem || request->gpu_mem_auto || request->devices ||
           request->peers;
}

static const char *why_no_gpus(const struct gpu_scope *scope)
{
    return scope->machine->driver == DRIVER_ABSENT ? "no NVIDIA driver is installed"
           : !scope->machine->present              ? "the NVIDIA driver shows no GPU"
           : scope->parent && !scope->parent->active.lease.gpus
               ? "the job that this runs inside has no GPU"
           : scope->spec->scope.in_slurm && !scope->spec->scope.visible_devices
               ? "this Slurm job was granted no GPU"
               : "CUDA_VISIBLE_DEVICES leaves no GPU";
}

int resolve_gpu_count(const struct gpu_scope *scope, const struct request *request, json_t *reply,
                      struct error *err)
{
    const struct machine *machine = scope->machine;
    int count = request->gpus == REQUEST_UNSET ? 1 : request->gpus;
    if (scope->spec->cluster.address)
        return scope->cpu_only && !names_gpus(request) ? 0 : count;
    if (count > 0 && machine->driver == DRIVER_BROKEN)
        return refuse(err, "%s; or run on the CPU with --gpus 0", machine->driver_problem.text);
    if (count == 0 || scope->gpus)
        return count;
    if (names_gpus(request))
        return refuse(err, "the job needs a GPU, but %s; run on the CPU with --gpus 0%s",
                      why_no_gpus(scope),
                      machine->present ? "" : ", or try berth --simulate 4x24G");
    reply_notice(reply, xasprintf("%s, so this runs on the CPU", why_no_gpus(scope)));
    return 0;
}

int resolve_devices(const struct gpu_scope *scope, const struct request *request, json_t **devices,
                    struct error *err)
{
    const struct machine *machine = scope->machine;
    gpuset named, outside = 0;
    if (!request->devices || scope->spec->cluster.address)
        return 0;
    if (devices_parse(machine->gpus, machine->present, request->devices, &named, err) < 0)
        return -1;
    /* If only some MIG slices of a GPU are in scope, naming that GPU means those slices. */
    gpuset_each (g, named & ~scope->gpus) {
        bool sibling = false;
        gpuset_each (other, named & scope->gpus)
            sibling |= machine->gpus[other].index == machine->gpus[g].index;
        outside |= sibling ? 0 : gpuset_of(g);
    }
    *devices = machine_set_to_json(machine, named & scope->gpus);
    if (!outside)
        return 0;
    struct buffer ours = {0};
    devices_format(&ours, machine->gpus, scope->gpus);
    refuse(err, "--devices names GPU %s, but %s allows only %s; choose among those",
           gpu_label(&machine->gpus[gpuset_next(outside, 0)]).text,
           scope->parent ? "the job that this runs inside" : "CUDA_VISIBLE_DEVICES",
           buffer_text(&ours));
    buffer_free(&ours);
    return -1;
}

int check_foreground(const struct request *request, struct error *err)
{
    if (request->gpu_mem_auto)
        return refuse(err, "--gpu-mem auto may restart a job, so it is for queued jobs; use 'berth "
                           "submit --wait', or give a size");
    if (request->preemptible)
        return refuse(
            err,
            "--preemptible may restart a job, so it is for queued jobs; use 'berth submit --wait'");
    return 0;
}
