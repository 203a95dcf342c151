#include "daemon/cluster/cluster.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

struct cluster *cluster_find(const struct clusters *clusters, uint64_t key)
{
    clusters_each (cluster, clusters)
        if (cluster->key == key)
            return cluster;
    return NULL;
}

struct cluster *cluster_open(struct clusters *clusters, const struct cluster_spec *spec)
{
    uint64_t key = cluster_key(spec);
    struct cluster *cluster = cluster_find(clusters, key);
    if (cluster)
        return cluster;
    cluster = xcalloc(1, sizeof *cluster);
    *cluster = (struct cluster){clusters, .key = key, .needed_at = clock_steady()};
    json_t *copy = record_encode(cluster_spec_fields, spec, NULL);
    record_decode(cluster_spec_fields, copy, &cluster->spec, NULL);
    json_decref(copy);
    list_append(&clusters->all, &cluster->link);
    return cluster;
}

void cluster_destroy(struct cluster *cluster)
{
    list_remove(&cluster->owner->all, &cluster->link);
    peer_close(&cluster->relay);
    record_free(cluster_spec_fields, &cluster->spec);
    free(cluster->problem);
    free(cluster);
}

void cluster_set_problem(struct cluster *cluster, const char *problem)
{
    free(cluster->problem);
    cluster->problem = problem ? xstrdup(problem) : NULL;
}

struct cluster_machine *cluster_machine_find(const struct cluster *cluster, const char *id)
{
    machines_each (machine, cluster)
        if (streq(machine->id, id))
            return machine;
    return NULL;
}

struct cluster_machine *cluster_machine_open(struct cluster *cluster, const char *id,
                                             const char *host)
{
    struct cluster_machine *machine = cluster_machine_find(cluster, id);
    if (machine)
        return machine;
    machine = xcalloc(1, sizeof *machine);
    *machine = (struct cluster_machine){cluster, .id = xstrdup(id), .host = xstrdup(host),
                                        .heard_at = clock_steady(), .probes = json_array()};
    list_append(&cluster->machines, &machine->link);
    return machine;
}

void cluster_machine_destroy(struct cluster_machine *machine)
{
    list_each (fit, &machine->fits, struct fit, link)
        fit_destroy(machine, fit);
    list_remove(&machine->cluster->machines, &machine->link);
    json_decref(machine->probes);
    free(machine->id);
    free(machine->host);
    free(machine);
}

struct revision *revision_of_fit(const struct clusters *clusters, int64_t key)
{
    struct job_id id = job_id_of_key(key);
    struct batch *batch = map_get(&clusters->jobs->batches, id.batch);
    return batch && !batch->removed ? batch_revision(batch, id.number) : NULL;
}

struct fit *fit_open(struct cluster_machine *machine, int64_t key)
{
    list_each (fit, &machine->fits, struct fit, link)
        if (fit->key == key)
            return fit;
    struct fit *fit = xcalloc(1, sizeof *fit);
    fit->key = key;
    list_append(&machine->fits, &fit->link);
    return fit;
}

void fit_destroy(struct cluster_machine *machine, struct fit *fit)
{
    list_remove(&machine->fits, &fit->link);
    free(fit->refusal);
    free(fit);
}

void fit_set_refusal(struct fit *fit, const char *refusal)
{
    free(fit->refusal);
    fit->refusal = refusal ? xstrdup(refusal) : NULL;
    fit->probed = true;
}

static bool has_only_failed(const struct fit *fit)
{
    return !fit->proven && fit->has_failed_often;
}

bool fit_is_failing(struct cluster_machine *machine, int64_t key)
{
    if (!has_only_failed(fit_open(machine, key)))
        return false;
    machines_each (other, machine->cluster) {
        const struct fit *fit = fit_open(other, key);
        if (other->present && !fit->refusal && !has_only_failed(fit))
            return true;
    }
    return false;
}
