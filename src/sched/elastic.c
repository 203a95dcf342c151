#include "sched/elastic.h"

#include <math.h>

#include "base/alloc.h"
#include "sched/fit.h"
#include "sched/spike.h"

/* Growth by less than this factor does not count as still growing. */
#define MARKED_GROWTH 1.05

/* What a lease keeps above its use, so that each small allocation need not ask. */
#define HEADROOM (64 * MIB)

/* A restart also costs its start-up and disturbs its user, so its lost work counts several times.
 */
#define RESTART_WEIGHT 3

/* For a workspace, beyond its lease: enough for the fast algorithms of most convolutions. */
#define MOST_ALLOWANCE (512 * MIB)

/* What a job's contexts and kernels could hold beyond its ledger, at the very most. */
#define MOST_UNSEEN (4 * GIB)

/* A waiter gives up after this many times its own age, and after no less than the minimum. */
#define PATIENCE 4
#define LEAST_PATIENCE 3.0

/* How long a job has to take what it was granted, before that may go to another. */
#define TAKE_UP_SECONDS 0.25

void active_lease_review_wait(struct active_lease *active, uint64_t wanted, double now)
{
    if (wanted <= active->lease.bytes)
        wanted = 0;
    if (wanted && !active->wanted)
        active->waiting_since = now;
    if (!wanted && active->wanted)
        active->waited += now - active->waiting_since;
    if (wanted || active->wanted)
        active->asked_at = now;
    active->wanted = wanted;
    active->asked = MAX(active->asked, spike_request(active, active_lease_age(active, now)));
}

/* What it waits for, unless that may be optional. */
static uint64_t firm_want(const struct active_lease *active)
{
    return active->maybe_optional ? 0 : active->wanted;
}

/* The most that it is known to need. */
static uint64_t greatest_need(const struct active_lease *active)
{
    return MAX(active->peak, firm_want(active));
}

/* A job that was restarted for a peak that had come back must keep room for it this time. */
static uint64_t present_need(const struct active_lease *active, double now)
{
    return spike_has_passed(active, active_lease_age(active, now))
               ? MAX(active->spike.steady, MIN(active->min_gpu_mem, active->peak))
               : greatest_need(active);
}

void active_lease_observe(struct active_lease *active, const struct ledger_reading *usage,
                          double now)
{
    bool peak_fell = usage->peak < active->peak;
    active->used = usage->used;
    active->allocated = usage->allocated;
    active->peak = usage->peak;
    active->required_peak = usage->required_peak;
    active->maybe_optional = usage->maybe_optional;
    active->sized_by_whole_gpu = usage->sized_by_whole_gpu;
    active_lease_review_wait(active, usage->wanted, now);

    double age = active_lease_age(active, now);
    bool came_down = spike_observe(active, MAX(usage->recent_peak, firm_want(active)), age);
    bool stale = now > active->asked_at + TAKE_UP_SECONDS && !spike_is_pending(active, age);
    if (!active->wanted && (came_down || stale))
        active->asked = 0;

    uint64_t need = present_need(active, now);
    if (need > MARKED_GROWTH * active->grown_to) {
        active->grown_to = need;
        active->grown_at = age;
    } else if (peak_fell || spike_has_passed(active, age)) {
        active->grown_to = MIN(active->grown_to, need);
    }
}

double active_lease_age(const struct active_lease *active, double now)
{
    return (active->wanted ? active->waiting_since : now) - active->started - active->waited;
}

double active_lease_time_scale(const struct active_lease *active, double now)
{
    bool has_turn = spike_borrowed(active, active_lease_age(active, now)) > 0;
    return has_turn ? active->forecast.needs.spike_seconds : now - active->started;
}

bool active_lease_settled(const struct active_lease *active, double now)
{
    double age = active_lease_age(active, now), ramp = active->forecast.needs.ramp;
    double quiet = active->forecast.proven ? MAX(0.15, ramp / 10) : MAX(0.25, active->grown_at / 2);
    /* A context alone says nothing: data may load for minutes before the first allocation. */
    return (active->allocated > 0 || active->peak > active->used) && !active->wanted &&
           age >= ramp && age - active->grown_at >= quiet && !spike_is_pending(active, age);
}

bool active_lease_has_measurement(const struct active_lease *active, double now)
{
    double age = active_lease_age(active, now);
    bool may_hold_workspace =
        active->forecast.optional_workspace && active->peak > active->required_peak;
    if (may_hold_workspace || spike_is_pending(active, age) ||
        (spike_has_passed(active, age) && !spike_is_proven(active, age)))
        return false;
    return active_lease_settled(active, now) ||
           (active->forecast.known && active->grown_to > active->forecast.needs.bytes &&
            active->grown_at > active->forecast.needs.ramp);
}

struct measurement active_lease_measurement(const struct active_lease *active,
                                            const struct needs *measured, double now)
{
    struct measurement measurement = {.key = active->submit_order, .needs = *measured};
    measurement.needs.bytes = greatest_need(active);
    measurement.needs.ramp = active->grown_at;
    measurement.needs.duration = active_lease_age(active, now);
    if (spike_is_proven(active, measurement.needs.duration)) {
        measurement.needs.bytes = active->spike.steady;
        measurement.needs.spike = active->peak;
        measurement.needs.spike_seconds = active->spike.high_until - active->spike.data_at;
    }
    return measurement;
}

uint64_t sched_ceiling(const struct gpu_view *card)
{
    return minus(card->capacity, card->foreign_bytes < FOREIGN_ALLOWANCE ? card->foreign_bytes : 0);
}

static bool is_elastic(const struct active_lease *active)
{
    return active->lease.kind == LEASE_AUTO && !active->ending;
}

static bool is_waiting(const struct active_lease *active)
{
    return is_elastic(active) && active->wanted > active->lease.bytes;
}

static uint64_t held(const struct active_lease *active)
{
    return MAX(active->lease.bytes, active->used);
}

static bool adjust(struct adjustment *adjustment, int kind, struct active_lease *active,
                   uint64_t bytes)
{
    *adjustment = (struct adjustment){kind, active, bytes};
    return true;
}

/* A card on which an allocation waits. */
struct shortage {
    const struct machine_view *view;
    const struct usage_totals *totals;
    double now;
    int g;
    struct active_lease *waiter; /* the oldest */
    uint64_t missing;
};

static bool is_neighbour(const struct shortage *shortage, const struct active_lease *active)
{
    return active != shortage->waiter && gpuset_has(active->lease.gpus, shortage->g);
}

/* The youngest elastic neighbour that is older than `than`, or the youngest of all for NULL. */
static struct active_lease *next_youngest(const struct shortage *shortage,
                                          const struct active_lease *than)
{
    struct active_lease *found = NULL;
    for (size_t t = 0; t < shortage->view->lease_count; t++) {
        struct active_lease *active = shortage->view->leases[t];
        if (is_neighbour(shortage, active) && is_elastic(active) &&
            (!than || active->submit_order < than->submit_order) &&
            (!found || active->submit_order > found->submit_order))
            found = active;
    }
    return found;
}

/* Memory that is leased and not yet used goes to the waiter first, if it makes up the lack. */
static bool take_slack(const struct shortage *shortage, struct adjustment *adjustment)
{
    struct active_lease *donor = NULL;
    uint64_t slack = 0;
    for (struct active_lease *active = NULL; (active = next_youngest(shortage, active));) {
        uint64_t spare = minus(active->lease.bytes, MAX(active->used, active->asked));
        if (spare > 0 && !donor)
            donor = active;
        slack += spare;
    }
    return donor && slack >= shortage->missing &&
           adjust(
               adjustment, ADJUST_RESIZE, donor,
               MAX(MAX(donor->used, donor->asked), minus(donor->lease.bytes, shortage->missing)));
}

/* When a tenant should end, from now: NAN if nobody knows, and INFINITY if it is stuck too. */
static double time_left(const struct active_lease *active, double now)
{
    if (active->ending)
        return 0;
    if (is_waiting(active))
        return INFINITY;
    double left = active->forecast.needs.duration - active_lease_age(active, now);
    return active->forecast.proven ? fabs(left) : NAN; /* the later it is, the later it will be */
}

/* How long until neighbours leave enough: NAN if unknown, and INFINITY if they never can. */
static double expected_wait(const struct shortage *shortage)
{
    struct active_lease **leases = shortage->view->leases;
    double soonest = INFINITY;
    uint64_t may_leave = 0;
    for (size_t t = 0; t < shortage->view->lease_count; t++) {
        double left = time_left(leases[t], shortage->now);
        if (!is_neighbour(shortage, leases[t]) || isinf(left))
            continue;
        may_leave += held(leases[t]);
        uint64_t freed = 0;
        for (size_t u = 0; u < shortage->view->lease_count; u++)
            if (is_neighbour(shortage, leases[u]) && time_left(leases[u], shortage->now) <= left)
                freed += held(leases[u]);
        if (freed >= shortage->missing)
            soonest = MIN(soonest, left);
    }
    return isinf(soonest) && may_leave >= shortage->missing ? NAN : soonest;
}

/* Work done during the wait is left out, or it would grow as fast as the wait and always outweigh
 * it. */
static double work_before_wait(const struct shortage *shortage, const struct active_lease *active)
{
    double now = shortage->now, began = shortage->waiter->waiting_since;
    double since = (active->wanted ? active->waiting_since : now) - began;
    return MAX(active_lease_age(active, now) - MAX(since, 0), 0);
}

/* The youngest of the younger jobs whose end would make room, and the work that they would lose. */
static struct active_lease *find_victims(const struct shortage *shortage, double wait, double *lost)
{
    uint64_t freed = 0;
    for (size_t t = 0; t < shortage->view->lease_count; t++) {
        const struct active_lease *active = shortage->view->leases[t];
        freed += is_neighbour(shortage, active) && active->ending ? held(active) : 0;
    }
    *lost = 0;
    for (struct active_lease *active = NULL; freed < shortage->missing; freed += held(active)) {
        active = next_youngest(shortage, active);
        if (!active || active->submit_order < shortage->waiter->submit_order)
            return NULL;
        *lost += isnan(wait) ? work_before_wait(shortage, active)
                             : active_lease_age(active, shortage->now);
    }
    return next_youngest(shortage, NULL);
}

/* A job that was still growing will want more than it had asked for so far. */
static uint64_t next_size(const struct active_lease *active, double now)
{
    return firm_want(active) ? active->wanted + active->wanted / 4 : present_need(active, now);
}

static bool restart(const struct shortage *shortage, struct active_lease *active,
                    struct adjustment *adjustment)
{
    uint64_t ceiling = sched_ceiling(&shortage->view->states[shortage->g]);
    uint64_t possible = minus(ceiling, shortage->view->states[shortage->g].foreign_bytes);
    return adjust(adjustment, ADJUST_RESTART, active,
                  MIN(MAX(MIN(next_size(active, shortage->now), possible),
                          present_need(active, shortage->now)),
                      ceiling));
}

/* With no forecast, wait for as long as a restart would cost: that bounds the cost of a wrong
 * guess. */
static bool is_worth_losing(double work, double wait, double waited)
{
    return isnan(wait) ? waited >= work : RESTART_WEIGHT * work < MAX(wait, waited);
}

/* The youngest waiter for which another card has room to spare. */
static struct active_lease *find_mover(const struct shortage *shortage)
{
    const struct machine_view *view = shortage->view;
    struct active_lease *mover = NULL;
    for (size_t t = 0; t < view->lease_count; t++) {
        struct active_lease *active = view->leases[t];
        if (active->ending)
            return NULL; /* the room may be about to go to that one */
        if (!gpuset_has(active->lease.gpus, shortage->g) || !is_waiting(active) ||
            (mover && mover->submit_order > active->submit_order))
            continue;
        gpuset_each (g, active->allowed & ~active->lease.gpus) {
            const struct gpu_view *card = &view->states[g];
            const struct gpu_totals *tally = &shortage->totals->tallies[g];
            if (card->status == GPU_OPEN && !tally->taken && !tally->growing &&
                !(card->exclusive && tally->leases > 0) && !card_is_busy(card, tally) &&
                card_room_to_spare(card, tally, 0) >=
                    MAX(next_size(active, shortage->now), active->wanted))
                mover = active;
        }
    }
    return mover;
}

static bool relieve(const struct shortage *shortage, struct adjustment *adjustment)
{
    if (take_slack(shortage, adjustment))
        return true;
    if (shortage->totals->tallies[shortage->g].borrowed >= shortage->missing)
        return false; /* its turn will come */
    struct active_lease *waiter = shortage->waiter;
    double wait = expected_wait(shortage), waited = shortage->now - waiter->waiting_since, lost;
    if (wait == 0)
        return false;
    struct active_lease *victim = find_victims(shortage, wait, &lost);
    double own_loss = active_lease_age(waiter, shortage->now);

    struct active_lease *mover = find_mover(shortage);
    if (mover && is_worth_losing(active_lease_age(mover, shortage->now), wait, waited))
        return restart(shortage, mover, adjustment);
    if (victim && is_worth_losing(lost, wait, waited))
        return restart(shortage, victim, adjustment);
    if (waited >= MAX(PATIENCE * own_loss, LEAST_PATIENCE) && !victim)
        return restart(shortage, waiter, adjustment);

    /* If waiters block each other, the youngest of them must go, or none ever will. */
    for (struct active_lease *active = NULL;
         isinf(wait) && (active = next_youngest(shortage, active));)
        if (is_waiting(active) && active->used > 0)
            return restart(shortage, active, adjustment);
    return false;
}

static uint64_t request_of(const struct active_lease *active, const struct gpu_view *card,
                           double now)
{
    return MAX(MIN(spike_request(active, active_lease_age(active, now)), sched_ceiling(card)),
               active->wanted);
}

/* With no other turn to wait for, a job whose spike has too little room takes what there is. */
static uint64_t least_grant(const struct active_lease *active, const struct gpu_view *card,
                            const struct gpu_totals *tally, double now)
{
    return tally->borrowed ? request_of(active, card, now) : active->wanted;
}

/* Restarts have not cured it, so the memory that keeps coming with the job is the job's. */
static bool is_its_own_stranger(const struct active_lease *active, const struct gpu_view *card)
{
    return active->alone && card->foreign_in_doubt && card->foreign_bytes <= MOST_UNSEEN;
}

/* Serves the waiters of one card. Any whose lack is free gets it; then the oldest gets help. */
static bool serve(const struct machine_view *view, const struct usage_totals *totals, int g,
                  double now, struct adjustment *adjustment)
{
    const struct gpu_view *card = &view->states[g];
    const struct gpu_totals *tally = &totals->tallies[g];
    uint64_t room = card_room(card, tally);
    struct shortage shortage = {view, totals, now, g};
    struct active_lease *fitting = NULL;
    for (size_t t = 0; t < view->lease_count; t++) {
        struct active_lease *active = view->leases[t];
        if (!gpuset_has(active->lease.gpus, g) || !is_waiting(active))
            continue;
        if (active->wanted > sched_ceiling(card) && card->foreign_bytes < FOREIGN_ALLOWANCE)
            return adjust(adjustment, ADJUST_REFUSE, active, sched_ceiling(card));
        bool fits = least_grant(active, card, tally, now) <= held(active) + room;
        if (!fits && is_its_own_stranger(active, card))
            return adjust(adjustment, ADJUST_REFUSE, active, held(active) + room);
        /* It looked before its family was known to search. Next time it will be shown less. */
        if (!fits && active->maybe_optional && active->sized_by_whole_gpu &&
            active->forecast.optional_workspace)
            return restart(&shortage, active, adjustment);
        if (!shortage.waiter || active->submit_order < shortage.waiter->submit_order)
            shortage.waiter = active;
        if (fits && (!fitting || active->submit_order < fitting->submit_order))
            fitting = active;
    }
    if (fitting)
        return adjust(adjustment, ADJUST_RESIZE, fitting,
                      MIN(request_of(fitting, card, now) + HEADROOM, held(fitting) + room));
    if (!shortage.waiter)
        return false;
    /* Strangers may have grown into what was granted, so the card can be more than full. */
    shortage.missing = tally->granted + card->foreign_bytes + card->peer_contexts + card->claimed +
                       least_grant(shortage.waiter, card, tally, now) - held(shortage.waiter) -
                       card->capacity;
    return relieve(&shortage, adjustment);
}

/* Whether its lease was raised for a spike or a workspace that it has since given back. */
static bool has_shrunk(const struct active_lease *active, double now)
{
    return spike_has_passed(active, active_lease_age(active, now)) ||
           (active->forecast.optional_workspace && active->forecast.proven && active->asked_at > 0);
}

static bool trim(struct active_lease *active, double now, struct adjustment *adjustment)
{
    if (!is_elastic(active) || active->alone || active->wanted)
        return false;
    uint64_t size = MAX(MAX(present_need(active, now), active->used), active->asked) + HEADROOM;
    if (!active_lease_settled(active, now)) {
        /* What it has no more use for goes back, and it keeps what it is forecast to need. */
        bool done_with_more = active->profiling ? active->forecast.proven : has_shrunk(active, now);
        if (!done_with_more)
            return false;
        size = MAX(size, active->forecast.needs.bytes + (active->profiling ? 0 : HEADROOM));
    }
    return (active->profiling || size < active->lease.bytes) &&
           adjust(adjustment, ADJUST_RESIZE, active, MIN(size, active->lease.bytes));
}

bool sched_next_adjustment(const struct machine_view *view, double now,
                           struct adjustment *adjustment)
{
    gpuset short_cards = 0;
    for (size_t t = 0; t < view->lease_count; t++) {
        if (trim(view->leases[t], now, adjustment))
            return true;
        if (is_waiting(view->leases[t]))
            short_cards |= view->leases[t]->lease.gpus;
    }
    if (!short_cards)
        return false;
    struct usage_totals totals;
    usage_totals_compute(&totals, view, now);
    gpuset_each (g, short_cards)
        if (serve(view, &totals, g, now, adjustment))
            return true;
    return false;
}

void sched_growth_room(const struct machine_view *view, struct growth_room spare[MAX_GPUS])
{
    struct usage_totals totals;
    usage_totals_compute(&totals, view, 0);
    for (int g = 0; g < MAX_GPUS; g++) {
        const struct gpu_totals *tally = &totals.tallies[g];
        uint64_t room = card_room(&view->states[g], tally);
        uint64_t each = minus(room, tally->foreseen) / MAX(tally->leases, 1);
        spare[g] = (struct growth_room){room, MIN(each, MOST_ALLOWANCE)};
    }
}

/* Not by its lease, which each workspace raises, or each would be larger than the last. */
uint64_t active_lease_shown_size(const struct active_lease *active, uint64_t allowance, double now)
{
    uint64_t need = MIN(present_need(active, now), active->required_peak);
    return MAX(need, active->forecast.needs.bytes) + HEADROOM + allowance;
}
