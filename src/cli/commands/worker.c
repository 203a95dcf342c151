#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/dask/dask.h"
#include "cli/output.h"

static json_t *lease_options(const json_t *flags)
{
    json_t *options = json_array();
    for (const char *const *name = (const char *[]){"gpus", "gpu-mem", "devices", "priority", NULL};
         *name; name++) {
        char *option = xasprintf("%s=%s", *name, get_text(flags, *name));
        if (get(flags, *name))
            json_array_append_new(options, json_text(option));
        free(option);
    }
    return options;
}

/*
 * Returns how many workers the GPUs hold when nothing else uses them. Inside a job, the workers
 * divide that job's lease. The daemon refuses a lease that it could never grant.
 */
static int64_t ask_capacity(struct berth *client, const json_t *options,
                            const struct request *request, struct error *err)
{
    if (request->gpus == 0)
        return refuse(err, "these workers are for GPUs; for a CPU worker, use 'dask worker'");
    if (request->gpu_mem_auto)
        return refuse(err, "a Dask worker cannot be restarted for room, so its GPU memory cannot "
                           "be auto; give a size");
    struct submission query = {
        .options = options,
        .command = (char *[]){"/bin/sh", NULL},
        .foreground = true,
        .dry_run = true,
        .capacity = true,
    };
    json_t *answer = client_submit(client, &query, err);
    int64_t workers = answer ? MAX(get_int(answer, "at_once"), 1) : -1;
    if (streq(get_text(answer, "lease"), "cpu"))
        workers = refuse(err, "there is no GPU here to give a worker; 'berth gpus' says why");
    else if (answer && !get(answer, "limited_by")) /* Release 0.1.0 counts only the one job. */
        workers = fail(err, "the running daemon is too old to count workers; 'berth daemon stop' "
                            "lets the next command start a new one");
    json_decref(answer);
    return workers;
}

static int dry_run(struct invocation *invocation, struct error *err)
{
    json_t *options = lease_options(invocation->flags);
    struct request request;
    int64_t workers = -1;
    if (request_parse(&request, options, err) == 0)
        workers = ask_capacity(invocation->client, options, &request, err);
    if (workers > 0 && has_flag(invocation, "json"))
        print_line("{\"workers\":%" PRId64 "}", workers);
    else if (workers > 0)
        print_line("the GPUs hold %" PRId64 " worker%s", workers, plural(workers));
    request_free(&request);
    json_decref(options);
    return workers < 0 ? -1 : 0;
}

static int worker(struct invocation *invocation, struct error *err)
{
    int64_t unused;
    if (flag_integer(invocation, "nworkers", 1, &unused, err) < 0 ||
        flag_integer(invocation, "nthreads", 1, &unused, err) < 0)
        return -1;
    if (has_flag(invocation, "dry-run"))
        return dry_run(invocation, err);
    if (has_flag(invocation, "json"))
        return refuse(err, "--json is for --dry-run; add that, or drop it");
    if (has_flag(invocation, "scheduler-file") == (invocation->arguments.count > 0))
        return refuse(err, "give either the scheduler's address or --scheduler-file, as in: %s",
                      command_worker.example);
    if (invocation->arguments.count)
        put_text(invocation->flags, "address", invocation->arguments.items[0]);
    for (const struct flag *flag = global_flags; flag->name; flag++)
        json_object_del(invocation->flags, flag->name);
    return dask_exec("_join", invocation->flags, err);
}

const struct command command_worker = {
    .name = "worker",
    .usage = "[OPTIONS] ADDRESS",
    .summary = "Join this machine's GPUs to a Dask scheduler",
    .details = "It starts a worker for each GPU, or for each share that fits, and stays until the\n"
               "scheduler ends. It needs the Python package berth-gpu[dask].",
    .example = "berth worker tcp://head:8786 --gpu-mem 6G",
    .flags =
        (const struct flag[]){
            {"gpus", "N", "each worker's GPUs (default 1), or a share: 0.25, 1/3"},
            {"gpu-mem", "SIZE", "each worker's share, by size"},
            {"devices", "LIST", "use only these GPUs, by nvidia-smi index or UUID"},
            {"priority", "N", "the leases' priority in the queue (default 0)"},
            {"nworkers", "N", "start only this many workers"},
            {"nthreads", "N", "tasks at once in each worker (default 1)"},
            {"name", "NAME", "the worker's name; several are NAME-0, NAME-1..."},
            {"resources", "K=N,...", "resources beside GPU and GPU_MEMORY"},
            {"memory-limit", "SIZE", "each worker's RAM, as Dask reads it"},
            {"local-directory", "DIR", "the folder where workers spill data to disk"},
            {"death-timeout", "SECONDS", "how long to wait for the scheduler"},
            {"scheduler-file", "FILE", "read the address from this file"},
            {"host", "HOST", "the address to listen on"},
            {"interface", "NAME", "the network interface to listen on"},
            {"protocol", "NAME", "tcp or tls"},
            {"worker-port", "FIRST:LAST", "the ports to listen on"},
            {"tls-ca-file", "FILE", "for TLS, the authority's certificate"},
            {"tls-cert", "FILE", "for TLS, the workers' certificate"},
            {"tls-key", "FILE", "for TLS, the workers' key"},
            {"preload", "MODULE,...", "Dask's preload scripts"},
            {"rmm-pool-size", "SIZE", "an RMM pool in each worker"},
            {"dry-run", NULL, "say how many workers fit, and start none"},
            JSON_FLAG,
            {NULL},
        },
    .most_arguments = 1,
    .run = worker,
};
