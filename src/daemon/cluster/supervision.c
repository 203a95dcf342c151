#include "daemon/cluster/supervision.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/cluster/offers.h"
#include "daemon/cluster/relay.h"
#include "daemon/jobs/queue.h"

#define TICK_SECONDS 1.0

/* A relay is slow to start, so it stays for this long in case more work follows. */
#define LINGER_SECONDS 15.0

/* We wait this long for a machine to return, so as to cancel a job that we have abandoned there. */
#define ABANDONED_SECONDS (24 * 3600.0)

/* Silence shows that a machine has gone only while the way to the others is open. */
static bool another_has_answered(const struct cluster_machine *machine, double since)
{
    machines_each (other, machine->cluster)
        if (other != machine && other->present && other->heard_at >= since)
            return true;
    return false;
}

/* An edit may have mended whatever made the jobs fail. */
static void drop_old_fits(struct cluster_machine *machine)
{
    list_each (fit, &machine->fits, struct fit, link) {
        const struct revision *revision = revision_of_fit(machine->cluster->owner, fit->key);
        if (!revision) {
            fit_destroy(machine, fit);
        } else if (fit->generation != revision->generation) {
            fit->generation = revision->generation;
            fit->quick_failures = 0;
            fit->has_failed_often = false;
        }
    }
}

static void watch_machine(struct cluster_machine *machine)
{
    struct cluster *cluster = machine->cluster;
    double now = clock_steady(), timeout = cluster->spec.timeout;
    if (now - machine->heard_at > 2 * TICK_SECONDS &&
        another_has_answered(machine, now - 2 * TICK_SECONDS))
        machine->silence += TICK_SECONDS;
    bool overdue = now - machine->heard_at >= timeout;
    /* A leased worker ends with its scheduler, and its jobs with it. */
    bool is_lease = strstr(machine->id, "/lease ");
    char *cause = xasprintf("its machine, %s, was silent for %s", machine->host,
                            format_duration(timeout).text);
    delegations_each (delegation, machine) {
        double abandoned = delegation->record.abandoned;
        if (abandoned > 0 && clock_wall() - abandoned > (is_lease ? timeout : ABANDONED_SECONDS))
            delegation_destroy(delegation);
        else if (machine->silence >= timeout ||
                 (overdue && (is_lease || delegation->record.stop))) {
            delegation_give_up(delegation, cause);
            machine->present = false;
        }
    }
    free(cause);
    drop_old_fits(machine);
    if (overdue && !machine->present && machine->delegations.count == 0)
        cluster_machine_destroy(machine);
}

static bool has_work(const struct cluster *cluster)
{
    list_each (group, &cluster->owner->jobs->cluster_groups, struct demand_group, link)
        if (group_head(group)->batch->cluster == cluster->key)
            return true;
    machines_each (machine, cluster)
        if (machine->delegations.count > 0)
            return true;
    return false;
}

static void close_cluster(struct cluster *cluster)
{
    machines_each (machine, cluster)
        cluster_machine_destroy(machine);
    relay_dismiss(cluster);
    channel_flush(&cluster->relay.channel);
    cluster_destroy(cluster);
}

static void on_tick(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)events;
    struct clusters *clusters = timer->data;
    clusters_each (cluster, clusters) {
        machines_each (machine, cluster)
            watch_machine(machine);
        if (has_work(cluster))
            cluster->needed_at = clock_steady();
        else if (clock_steady() > cluster->needed_at + LINGER_SECONDS)
            close_cluster(cluster);
    }
    if (clusters->all.count == 0)
        ev_timer_stop(ev, timer);
}

void clusters_init(struct clusters *clusters)
{
    ev_timer_init(&clusters->tick, on_tick, 0, TICK_SECONDS);
    clusters->tick.data = clusters;
}

void clusters_run(struct clusters *clusters, bool jobs_changed)
{
    struct jobs *jobs = clusters->jobs;
    if (jobs_changed || clusters->changed) {
        list_each (group, &jobs->cluster_groups, struct demand_group, link) {
            struct batch *batch = group_head(group)->batch;
            if (!cluster_find(clusters, batch->cluster) && batch_spec(batch)->cluster.address)
                cluster_open(clusters, &batch_spec(batch)->cluster);
        }
        offers_update(clusters);
        clusters->changed = false;
    }
    clusters_each (cluster, clusters)
        relay_update(cluster);
    if (clusters->all.count > 0 && !ev_is_active(&clusters->tick))
        ev_timer_again(jobs->loop->ev, &clusters->tick);
}

int64_t clusters_stop(struct clusters *clusters, struct job_id id, enum stop why)
{
    int64_t count = 0;
    clusters_each (cluster, clusters)
        machines_each (machine, cluster)
            delegations_each (delegation, machine)
                if (delegation->running && delegation->job.batch == id.batch &&
                    (!id.number || delegation->job.number == id.number)) {
                    delegation_stop(delegation, why);
                    count++;
                }
    return count;
}

void clusters_dismiss(struct clusters *clusters)
{
    /* After an upgrade, we want a relay to start the new daemon. */
    clusters_each (cluster, clusters)
        if (!clusters->jobs->loop->replaced)
            relay_dismiss(cluster);
}
