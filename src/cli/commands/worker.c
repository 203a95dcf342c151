#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "client/cluster.h"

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

/*
 * The words that the table below does not explain go to Python, which knows the options that berth
 * refuses and those of the preloads. Each is paired with what to say if it is neither.
 */
static void put_other_words(json_t *settings, const struct strings *words)
{
    json_t *pairs = json_array();
    for (size_t i = 0; i < words->count; i++) {
        struct error refusal = {0};
        refuse_unknown_option(&command_worker, words->items[i], &refusal);
        json_array_append_new(
            pairs, json_pack("[oo]", json_text(words->items[i]), json_text(refusal.text)));
    }
    put(settings, "words", pairs);
}

/* Returns only on failure. */
static int exec_python(const json_t *flags, struct error *err)
{
    char *python = find_dask_python(err);
    if (!python)
        return -1;
    struct strings argv = {0};
    dask_command(python, "_join", flags, STDERR_FILENO, &argv);
    execv(python, argv.items);
    fail_errno(err, "cannot start %s", python);
    strings_free(&argv);
    free(python);
    return -1;
}

static int worker(struct invocation *invocation, struct error *err)
{
    json_t *flags = invocation->flags;
    const struct strings *words = &invocation->arguments;
    bool plain = words->count == 0 || (words->count == 1 && words->items[0][0] != '-');
    int64_t unused;
    if (streq(get_text(flags, "nworkers"), "auto"))
        json_object_del(flags, "nworkers");
    if (flag_integer(invocation, "nworkers", 1, &unused, err) < 0 ||
        flag_integer(invocation, "nthreads", 0, &unused, err) < 0 ||
        flag_integer(invocation, "cudf-spill-stats", 0, &unused, err) < 0)
        return -1;
    if (has_flag(invocation, "dry-run") && plain && !has_flag(invocation, "sweeps"))
        return dry_run(invocation, err);
    if (has_flag(invocation, "json") && !has_flag(invocation, "dry-run"))
        return refuse(err, "--json is for --dry-run; add that, or drop it");

    for (const struct flag *flag = global_flags; flag->name; flag++)
        json_object_del(flags, flag->name);
    if (!plain)
        put_other_words(flags, words);
    else if (words->count)
        put_text(flags, "address", words->items[0]);
    if (json_array_size(get(flags, "preload")) == 1) /* An older Python package reads no array. */
        put(flags, "preload", json_incref(json_array_get(get(flags, "preload"), 0)));
    return exec_python(flags, err);
}

const struct command command_worker = {
    .name = "worker",
    .usage = "[OPTIONS] [ADDRESS] [PRELOAD-ARGUMENTS]",
    .summary = "Join this machine's GPUs to a Dask scheduler",
    .details =
        "It starts a worker for each GPU, or for each share that fits, and stays until the\n"
        "scheduler ends. It needs the Python package berth-gpu[dask]. It takes the options of\n"
        "'dask cuda worker' and 'dask worker', or says why it cannot. Without ADDRESS or\n"
        "--scheduler-file, it uses Dask's setting scheduler-address.\n\n"
        "With --sweeps, it starts one worker that holds no GPU. The jobs of 'sweep --dask' and\n"
        "'submit --dask' then join this machine's queue. That worker joins again if the\n"
        "scheduler restarts.",
    .example = "berth worker tcp://head:8786 --gpu-mem 6G",
    .flags =
        (const struct flag[]){
            {"sweeps", NULL, "offer this machine to --dask, and hold no GPU meanwhile"},
            {"gpus", "N", "each worker's GPUs (default 1), or a share: 0.25, 1/3"},
            {"gpu-mem", "SIZE", "each worker's share, by size"},
            {"devices", "LIST", "use only these GPUs, by nvidia-smi index or UUID"},
            {"priority", "N", "the leases' priority in the queue (default 0)"},
            {"nworkers", "N", "start only this many workers (default auto: all that fit)"},
            {"nthreads", "N", "tasks at once in each worker (default 1, as is 0)"},
            {"name", "NAME", "the worker's name; several are NAME-0, NAME-1..."},
            {"resources", "K=N,...", "resources beside GPU and GPU_MEMORY"},
            {"memory-limit", "SIZE", "each worker's RAM, as Dask reads it"},
            {"local-directory", "DIR", "the folder where workers spill data to disk"},
            {"pid-file", "FILE", "keep this command's process id in this file"},
            {"lifetime", "TIME", "close each worker after this long"},
            {"lifetime-stagger", "TIME", "vary each lifetime at random by up to this much"},
            {"lifetime-restart", NULL, "start a new worker when a lifetime ends"},

            {"death-timeout", "SECONDS", "how long to wait for the scheduler"},
            {"scheduler-file", "FILE", "read the address from this file"},
            {"host", "HOST", "the address to listen on"},
            {"interface", "NAME", "the network interface to listen on"},
            {"protocol", "NAME", "tcp or tls"},
            {"worker-port", "FIRST:LAST", "the ports to listen on"},
            {"nanny-port", "FIRST:LAST", "the ports for the workers' nannies"},
            {"listen-address", "ADDRESS", "for a single worker, the host and port to listen on"},
            {"contact-address", "ADDRESS", "the address at which others reach that worker"},
            {"no-dashboard", NULL, "serve no dashboard from the workers"},
            {"dashboard-address", "ADDRESS", "where a worker serves its dashboard"},
            {"dashboard-prefix", "PATH", "the prefix of the dashboard's URLs"},
            {"tls-ca-file", "FILE", "for TLS, the authority's certificate"},
            {"tls-cert", "FILE", "for TLS, the workers' certificate"},
            {"tls-key", "FILE", "for TLS, the workers' key"},
            {"scheduler-sni", "NAME", "for TLS, the server name to ask the scheduler for"},

            {"preload", "MODULE,...", "Dask's preload scripts; may be repeated", .repeats = true},
            {"preload-nanny", "MODULE", "a preload script for the nannies", .repeats = true},
            {"pre-import", "MODULE,...", "import these in each worker before its first task"},
            {"worker-class", "CLASS", "a subclass of distributed.Worker to use"},
            {"multiprocessing-method", "NAME", "spawn (the default), fork or forkserver"},

            {"rmm-pool-size", "SIZE", "an RMM pool in each worker"},
            {"rmm-maximum-pool-size", "SIZE", "the most that the pool may grow to"},
            {"rmm-managed-memory", NULL, "have RMM allocate managed memory"},
            {"rmm-async", NULL, "have RMM use CUDA's asynchronous pool"},
            {"rmm-release-threshold", "SIZE", "the most unused memory that this pool keeps"},
            {"rmm-log-directory", "DIR", "the folder for each worker's RMM log"},
            {"rmm-track-allocations", NULL, "have RMM count its allocations"},
            {"set-rmm-allocator-for-libs", "LIST", "have torch, cupy or both allocate through RMM"},
            {"enable-cudf-spill", NULL, "let cuDF spill its own buffers to the host"},
            {"cudf-spill-stats", "N", "the level of cuDF's statistics on spilling"},
            {"device-memory-limit", "auto", "move no results from the GPU to the host, as always"},

            {"dry-run", NULL, "say how many workers fit, and start none"},
            JSON_FLAG,
            {NULL},
        },
    .takes = TAKES_OTHERS,
    .most_arguments = MANY,
    .run = worker,
};
