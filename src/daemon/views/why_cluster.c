#include "daemon/views/why_cluster.h"

#include "base/clock.h"
#include "base/text.h"
#include "daemon/cluster/offers.h"

enum { MAX_NAMED = 4 };

/* A machine answers about once a second. */
#define SILENT_SECONDS 10.0

uint64_t explain_delegated(struct buffer *out, const struct delegation *delegation)
{
    const struct cluster_machine *machine = delegation->machine;
    const struct cluster *cluster = machine->cluster;
    double silent = clock_steady() - machine->heard_at;
    buffer_printf(out, "%s %s", delegation->running ? "is running on" : "was sent to",
                  machine->host);
    if (delegation->record.stop && !machine->present)
        buffer_add_text(out, ", and is to be ended");
    if (cluster->problem && !machine->present) {
        buffer_printf(out, ", but berth has no news of it: %s", cluster->problem);
        return hash_text(HASH_SEED, cluster->problem);
    }
    if (silent > SILENT_SECONDS || (delegation->status && !machine->present)) {
        buffer_printf(out, ", which last answered %s ago; after %s of silence, the job %s",
                      format_duration(silent).text, format_duration(cluster->spec.timeout).text,
                      delegation->record.stop ? "counts as ended" : "goes to another machine");
        return hash_text(HASH_SEED, machine->id);
    }
    if (delegation->status)
        buffer_printf(out, ", where %s", get_text(delegation->status, "why"));
    return get_int(delegation->status, "cause");
}

/* Says what keeps the batch off each machine, and returns false, if it can run on none. */
static bool has_machine(struct buffer *out, const struct cluster *cluster, int64_t key)
{
    struct buffer refusals = {0};
    int count = 0;
    bool usable = false;
    machines_each (machine, cluster) {
        const char *refusal = machine->present ? fit_open(machine, key)->refusal : NULL;
        usable |= machine->present && !refusal;
        if (refusal && count++ < MAX_NAMED)
            buffer_printf(&refusals, ". On %s: %s", machine->host, refusal);
    }
    if (!usable && count)
        buffer_printf(out, "waits for a machine that can run it%s", refusals.data);
    buffer_free(&refusals);
    return usable || !count;
}

/* Returns a waiting delegation that the job must follow, on `only` unless that is NULL. */
static const struct delegation *find_ahead(const struct cluster *cluster, const struct job *job,
                                           const struct cluster_machine *only)
{
    const struct delegation *first = NULL;
    machines_each (machine, cluster)
        delegations_each (delegation, machine) {
            const struct revision *sent = delegation_revision(delegation);
            if (delegation_is_waiting(delegation) && sent &&
                (sent->group == job_revision(job)->group ||
                 offers_outranks(sent, job_revision(job))) &&
                (!only || machine == only) &&
                (!first || job_id_key(delegation->job) < job_id_key(first->job)))
                first = delegation;
        }
    return first;
}

uint64_t explain_undelegated(struct buffer *out, const struct clusters *clusters,
                             const struct job *job)
{
    const struct cluster *cluster = cluster_find(clusters, job->batch->cluster);
    size_t start = out->length;
    if (cluster && cluster->problem) {
        buffer_printf(out, "waits for a machine: %s", cluster->problem);
        return hash_text(HASH_SEED, cluster->problem);
    }
    if (cluster && !has_machine(out, cluster, revision_key(job_revision(job))))
        return hash_text(HASH_SEED, out->data + start);
    const struct cluster_machine *required = cluster ? offers_required_machine(cluster, job) : NULL;
    const struct delegation *ahead = cluster ? find_ahead(cluster, job, required) : NULL;
    if (!ahead) {
        buffer_add_text(out, "waits for the machines to answer");
        return 0;
    }
    if (required)
        buffer_printf(out, "has its files on %s, and ", required->host);
    buffer_printf(out, "is in line behind job %s, which ", job_id_format(ahead->job).text);
    return explain_delegated(out, ahead);
}
