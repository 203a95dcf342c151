/* What a keeper is told, and the terms that the guard is given. See keeper/order.h. */
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon/contexts.h"
#include "daemon/keepers.h"
#include "daemon/run.h"
#include "ledger/ledger.h"
#include "sched/elastic.h"
#include "sweep/halving.h"

/* Below the kernel's own range for outgoing connections, and below torchrun's default of 29500. */
enum { FIRST_PORT = 20000, PORT_COUNT = 9000 };

static bool port_is_free(struct daemon *daemon, int port)
{
    list_each (run, &daemon->runs, struct run, link)
        if (run->port == port)
            return false;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return true;
    bool taken = bind(fd, (struct sockaddr *)&address, sizeof address) < 0 && errno == EADDRINUSE;
    close(fd);
    return !taken;
}

int choose_port(struct daemon *daemon)
{
    /* Other users' daemons begin elsewhere, as their jobs may bind a port long after it is chosen.
     */
    if (!daemon->last_port)
        daemon->last_port = FIRST_PORT + unique_bits() % PORT_COUNT;
    for (int tries = 0; tries < PORT_COUNT; tries++) {
        daemon->last_port = FIRST_PORT + (daemon->last_port - FIRST_PORT + 1) % PORT_COUNT;
        if (port_is_free(daemon, daemon->last_port))
            return daemon->last_port;
    }
    return 0;
}

/* The lease's own GPUs, then any peers, beginning with the one after its own. */
static int list_visible(const struct run *run, const struct machine_view *view,
                        int visible[MAX_GPUS])
{
    const struct batch *batch = run->job->batch;
    gpuset own = run->active.lease.gpus;
    int count = 0;
    gpuset_each (g, own)
        visible[count++] = g;
    for (int step = 1; count > 0 && batch->request.peers && step < MAX_GPUS; step++) {
        int g = (visible[0] + step) % MAX_GPUS;
        if (gpuset_has(batch->demand.allowed_gpus & ~own, g) &&
            view->states[g].status != GPU_OUT_OF_SERVICE && view->gpus[g].slice == UNKNOWN)
            visible[count++] = g;
    }
    return count;
}

static void add_devices(json_t *order, const struct run *run, const int *visible, int count)
{
    const struct machine *machine = &run->daemon->machine;
    struct buffer indices = {0}, uuids = {0};
    put_text(order, "own_uuids", "");
    for (int i = 0; i < count; i++) {
        buffer_printf(&indices, "%s%d", i ? "," : "", machine->gpus[visible[i]].index);
        buffer_printf(&uuids, "%s%s", i ? "," : "", machine->gpus[visible[i]].uuid);
        if (i < gpuset_count(run->active.lease.gpus))
            put_text(order, "own_uuids", uuids.data);
    }
    /* Indices where they are safe, as some launchers cannot read a UUID. */
    const json_t *scope = get(run->job->batch->detail->spec, "scope");
    if ((count == 0 || machine->driver == DRIVER_WORKING) && !machine->numbering_in_doubt &&
        !get_int(scope, "denied_minors"))
        put_text(order, "indices", buffer_text(&indices));
    put_text(order, "uuids", buffer_text(&uuids));
    buffer_free(&indices);
    buffer_free(&uuids);
}

static int add_ledger(json_t *order, struct run *run, const struct machine_view *view,
                      const int *visible, int count, struct error *err)
{
    static const enum ledger_mode modes[] = {
        [LEASE_WHOLE] = LEDGER_COUNT, [LEASE_SHARE] = LEDGER_FIXED, [LEASE_AUTO] = LEDGER_ELASTIC};
    const struct lease *lease = &run->active.lease;
    struct ledger *ledger = keeper_ledger(run->keeper, lease->kind == LEASE_AUTO, err);
    if (!ledger)
        return -1;
    struct ledger_terms terms[MAX_GPUS];
    run->ceiling = sched_ceiling(&view->states[visible[0]]);
    for (int i = 0; i < count; i++) {
        bool own = gpuset_has(lease->gpus, visible[i]);
        terms[i] = (struct ledger_terms){.mode = own ? modes[lease->kind] : LEDGER_PEER,
                                         .limit = own ? lease->bytes : 0,
                                         .ceiling = run->ceiling,
                                         .context_size = context_size(run->daemon, visible[i])};
        copy_text(terms[i].uuid, sizeof terms[i].uuid, view->gpus[visible[i]].uuid);
    }
    ledger_reset(ledger, terms, count);
    run->ledger = ledger;
    put_owned_text(order, "ledger", post_path(&run->daemon->home, run->keeper->name, POST_LEDGER));
    return 0;
}

/* What only a queued job needs: `berth run` has its own setting and no log. */
static void add_background(json_t *order, struct daemon *daemon, struct run *run)
{
    struct batch *batch = run->job->batch;
    const struct job_record *job = &run->job->record;
    if (run->keeper->context != batch->record.context)
        put(order, "context", store_read_part(daemon->store, &batch->record, PART_CONTEXT));
    run->keeper->context = batch->record.context;
    put_owned_text(order, "log", job_log(daemon, job->id, json_array_size(job->attempts)));
    if (batch->request.step)
        put_text(order, "step", batch->request.step);
    if (batch->request.stop_early)
        put_owned_text(order, "watch", halving_parse(batch->request.stop_early, &(bool){0}, NULL));
}

json_t *order_create(struct daemon *daemon, struct run *run, const struct machine_view *view,
                     const cpu_set_t *cpus, struct error *err)
{
    struct batch *batch = run->job->batch;
    const struct job_record *job = &run->job->record;
    int visible[MAX_GPUS], count = list_visible(run, view, visible);
    json_t *order = message_create("start");
    if (count > 0 && !batch->request.no_guard &&
        add_ledger(order, run, view, visible, count, err) < 0) {
        json_decref(order);
        return NULL;
    }
    put_text(order, "token", run->token);
    put_text(order, "job", job_id_format(job->id).text);
    put_int(order, "attempt", json_array_size(job->attempts));
    put(order, "command", batch_command(daemon, batch, job->id.number));
    put(order, "env", json_from_strings(batch->request.env.items));
    put_text(order, "kind", lease_kind_name(run->active.lease.kind));
    put_int(order, "gpu_mem", run->active.lease.bytes);
    add_devices(order, run, visible, count);
    put(order, "claims", run_claim_names(run, &run->active.lease));
    put_real(order, "quiet_period", idle_flag_seconds(batch) / 10);
    put(order, "cpus", json_cpuset(cpus));
    put_int(order, "port", run->port);
    put_owned_text(order, "folder", job_folder(daemon, job->id));
    put_real(order, "timeout", batch->request.timeout);
    put_real(order, "grace", batch->request.grace);
    if (run->keeper->foreground)
        put_bool(order, "last",
                 job->retries >= batch->request.retries && run->active.lease.kind != LEASE_AUTO);
    else
        add_background(order, daemon, run);
    return order;
}
