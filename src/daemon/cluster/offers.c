#include "daemon/cluster/offers.h"

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/jobs/queue.h"
#include "daemon/jobs/search.h"

/*
 * These bound what is asked of a machine each second, and the search of a batch for its next job.
 */
enum { MOST_REFUSALS_RECHECKED = 8, MOST_JOBS_SEEN = 1000 };

static bool accepts(struct cluster_machine *machine, const struct revision *revision)
{
    return machine->present && !fit_open(machine, revision_key(revision))->refusal &&
           !fit_is_failing(machine, revision_key(revision));
}

/* Returns the id of the machine on which its last attempt, or its trial, left files, or NULL. */
static const char *machine_with_files(const struct job *job)
{
    const struct attempt_record *last = job_last_attempt(&job->record);
    return last && last->left_files ? last->machine : job->trial_machine;
}

struct cluster_machine *offers_required_machine(const struct cluster *cluster,
                                                const struct job *job)
{
    const char *id = machine_with_files(job);
    struct cluster_machine *machine = id ? cluster_machine_find(cluster, id) : NULL;
    return machine && accepts(machine, job_revision(job)) ? machine : NULL;
}

/* Counts the batch's jobs that wait on some machine. */
static int count_waiting(const struct cluster *cluster, int64_t batch)
{
    int count = 0;
    machines_each (machine, cluster)
        delegations_each (delegation, machine)
            count += delegation->job.batch == batch && delegation_is_waiting(delegation);
    return count;
}

static bool has_waiting_job(const struct cluster_machine *machine, const struct demand_group *group)
{
    delegations_each (delegation, machine) {
        const struct revision *revision = delegation_revision(delegation);
        if (delegation_is_waiting(delegation) && revision && revision->group == group)
            return true;
    }
    return false;
}

/* What one revision has for one machine. */
struct choice {
    struct job *unsent;
    struct delegation *movable; /* It waits on another machine, which has said that it must. */
    bool moving;                /* One of its jobs is being taken back already. */
};

static struct choice choose(struct cluster_machine *machine, const struct revision *revision)
{
    const struct cluster *cluster = machine->cluster;
    struct batch *batch = revision->batch;
    int limit = batch->base.request.max_parallel;
    int waiting = count_waiting(cluster, batch->record.id), seen = 0;
    bool may_send = !limit || batch->counts[JOB_RUNNING] + waiting < limit;
    struct choice choice = {0};
    batch_load_queued(batch, waiting + 1);
    list_each (job, &revision->queued, struct job, queued_link) {
        struct delegation *sent = delegation_of_job(cluster->owner, job->record.id);
        struct cluster_machine *required = offers_required_machine(cluster, job);
        if (++seen > MOST_JOBS_SEEN)
            break;
        if (required ? required != machine : machine_with_files(job) && !cluster->all_known)
            continue;
        if (!sent && may_send)
            return (struct choice){job};
        choice.moving |= sent && sent->withdrawing && sent->machine->present;
        if (sent && !choice.movable && sent->machine->present && get_int(sent->status, "cause"))
            choice.movable = sent;
    }
    return choice;
}

bool offers_outranks(const struct revision *revision, const struct revision *other)
{
    const struct demand *a = &revision->demand, *b = &other->demand;
    return revision->request.priority > other->request.priority &&
           revision->batch->cluster == other->batch->cluster && !revision->request.devices &&
           a->kind == b->kind && a->gpus == b->gpus && a->fraction == b->fraction &&
           a->bytes == b->bytes && a->cores == b->cores && a->host_mem == b->host_mem;
}

static bool has_job_for(struct cluster_machine *machine, const struct demand_group *group)
{
    if (has_waiting_job(machine, group))
        return true;
    group_each (revision, group) {
        struct choice choice = choose(machine, revision);
        if ((choice.unsent || choice.movable) && accepts(machine, revision))
            return true;
    }
    return false;
}

static bool is_outranked(struct cluster_machine *machine, const struct revision *revision)
{
    list_each (group, &revision->batch->owner->cluster_groups, struct demand_group, link)
        if (offers_outranks(group_head(group), revision) && has_job_for(machine, group))
            return true;
    return false;
}

static void take_back_unwanted(struct cluster_machine *machine)
{
    delegations_each (delegation, machine) {
        if (!delegation_is_waiting(delegation))
            continue;
        struct job *job = delegation_open_job(delegation);
        if (!job) {
            delegation_abandon(delegation, NULL);
            continue;
        }
        if (job->record.state == JOB_HELD || !job->batch->record.ready ||
            job->batch->owner->paused || delegation_is_outdated(delegation, job) ||
            is_outranked(machine, job_revision(job)))
            delegation_withdraw(delegation);
        job_close(job);
    }
}

static void warn_if_failing(struct cluster_machine *machine, const struct revision *revision)
{
    if (!revision->batch->warning && fit_is_failing(machine, revision_key(revision)))
        batch_warn(revision->batch,
                   xasprintf("every job has failed at once on %s, so it gets no more of "
                             "them; mend the cause, and restart its worker",
                             machine->host));
}

/* Sends the machine one job of the group, if it can. `probes` gets the fits to ask it about. */
static void serve(struct cluster_machine *machine, const struct demand_group *group,
                  bool needs_room, json_t *probes)
{
    struct choice move = {0};
    int64_t move_from = 0;
    int refused = 0;
    group_each (revision, group) {
        warn_if_failing(machine, revision);
        struct choice choice = choose(machine, revision);
        move.moving |= choice.moving;
        if (!choice.unsent && (!choice.movable || move.movable))
            continue;
        struct fit *fit = fit_open(machine, revision_key(revision));
        bool usable = fit->probed && accepts(machine, revision);
        if (usable && choice.unsent && (fit->room || !needs_room)) {
            if (!search_draw(choice.unsent))
                return;
            delegation_create(machine, choice.unsent);
            fit->room = false;
            return;
        }
        if (usable || !fit->probed || refused++ < MOST_REFUSALS_RECHECKED)
            json_array_append_new(probes, json_integer(fit->key));
        if (!fit->probed || (usable && choice.unsent))
            return;
        if (usable) {
            move.movable = choice.movable;
            move_from = fit->key;
        }
    }
    if (move.movable && !move.moving && fit_open(machine, move_from)->room)
        delegation_withdraw(move.movable);
}

static void serve_groups(struct cluster_machine *machine, bool needs_room)
{
    struct jobs *jobs = machine->cluster->owner->jobs;
    json_t *probes = json_array();
    list_each (group, &jobs->cluster_groups, struct demand_group, link)
        if (machine->present && !jobs->paused &&
            group_head(group)->batch->cluster == machine->cluster->key &&
            !has_waiting_job(machine, group) && !is_outranked(machine, group_head(group)))
            serve(machine, group, needs_room, probes);
    if (!needs_room && !json_equal(probes, machine->probes)) {
        json_array_clear(machine->probes);
        json_array_extend(machine->probes, probes);
        machine->plan_changed = true;
    }
    json_decref(probes);
}

void offers_update(struct clusters *clusters)
{
    clusters_each (cluster, clusters) {
        machines_each (machine, cluster)
            take_back_unwanted(machine);
        machines_each (machine, cluster)
            serve_groups(machine, true);
        machines_each (machine, cluster)
            serve_groups(machine, false);
    }
}
