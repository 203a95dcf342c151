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

void tenant_review_wait(struct tenant *tenant, uint64_t wanted, double now)
{
    if (wanted <= tenant->lease.bytes)
        wanted = 0;
    if (wanted && !tenant->wanted)
        tenant->waiting_since = now;
    if (!wanted && tenant->wanted)
        tenant->waited += now - tenant->waiting_since;
    if (wanted || tenant->wanted)
        tenant->asked_at = now;
    tenant->wanted = wanted;
    tenant->asked = MAX(tenant->asked, spike_request(tenant, tenant_age(tenant, now)));
}

/* What it waits for, unless that may be optional. */
static uint64_t firm_want(const struct tenant *tenant)
{
    return tenant->tentative ? 0 : tenant->wanted;
}

/* The most that it is known to need. */
static uint64_t greatest_need(const struct tenant *tenant)
{
    return MAX(tenant->peak, firm_want(tenant));
}

/* A job that was restarted for a peak that had come back must keep room for it this time. */
static uint64_t present_need(const struct tenant *tenant, double now)
{
    return spike_has_passed(tenant, tenant_age(tenant, now))
               ? MAX(tenant->spike.steady, MIN(tenant->floor, tenant->peak))
               : greatest_need(tenant);
}

void tenant_observe(struct tenant *tenant, const struct usage *usage, double now)
{
    bool peak_fell = usage->peak < tenant->peak;
    tenant->used = usage->used;
    tenant->allocated = usage->allocated;
    tenant->peak = usage->peak;
    tenant->firm_peak = usage->firm_peak;
    tenant->tentative = usage->tentative;
    tenant->saw_card = usage->saw_card;
    tenant_review_wait(tenant, usage->wanted, now);

    double age = tenant_age(tenant, now);
    bool came_down = spike_observe(tenant, MAX(usage->recent_peak, firm_want(tenant)), age);
    bool stale = now > tenant->asked_at + TAKE_UP_SECONDS && !spike_is_pending(tenant, age);
    if (!tenant->wanted && (came_down || stale))
        tenant->asked = 0;

    uint64_t need = present_need(tenant, now);
    if (need > MARKED_GROWTH * tenant->grown_to) {
        tenant->grown_to = need;
        tenant->grown_at = age;
    } else if (peak_fell || spike_has_passed(tenant, age)) {
        tenant->grown_to = MIN(tenant->grown_to, need);
    }
}

double tenant_age(const struct tenant *tenant, double now)
{
    return (tenant->wanted ? tenant->waiting_since : now) - tenant->started - tenant->waited;
}

double tenant_time_scale(const struct tenant *tenant, double now)
{
    bool has_turn = spike_borrowed(tenant, tenant_age(tenant, now)) > 0;
    return has_turn ? tenant->forecast.needs.spike_seconds : now - tenant->started;
}

bool tenant_settled(const struct tenant *tenant, double now)
{
    double age = tenant_age(tenant, now), ramp = tenant->forecast.needs.ramp;
    double quiet = tenant->forecast.proven ? MAX(0.15, ramp / 10) : MAX(0.25, tenant->grown_at / 2);
    /* A context alone says nothing: data may load for minutes before the first allocation. */
    return (tenant->allocated > 0 || tenant->peak > tenant->used) && !tenant->wanted &&
           age >= ramp && age - tenant->grown_at >= quiet && !spike_is_pending(tenant, age);
}

bool tenant_is_telling(const struct tenant *tenant, double now)
{
    double age = tenant_age(tenant, now);
    bool may_hold_workspace = tenant->forecast.searches && tenant->peak > tenant->firm_peak;
    if (may_hold_workspace || spike_is_pending(tenant, age) ||
        (spike_has_passed(tenant, age) && !spike_is_proven(tenant, age)))
        return false;
    return tenant_settled(tenant, now) ||
           (tenant->forecast.known && tenant->grown_to > tenant->forecast.needs.bytes &&
            tenant->grown_at > tenant->forecast.needs.ramp);
}

struct evidence tenant_evidence(const struct tenant *tenant, const struct needs *measured,
                                double now)
{
    struct evidence evidence = {.key = tenant->seniority, .needs = *measured};
    evidence.needs.bytes = greatest_need(tenant);
    evidence.needs.ramp = tenant->grown_at;
    evidence.needs.duration = tenant_age(tenant, now);
    if (spike_is_proven(tenant, evidence.needs.duration)) {
        evidence.needs.bytes = tenant->spike.steady;
        evidence.needs.spike = tenant->peak;
        evidence.needs.spike_seconds = tenant->spike.high_until - tenant->spike.data_at;
    }
    return evidence;
}

uint64_t sched_ceiling(const struct card *card)
{
    return minus(card->capacity, card->strangers < STRANGER_ALLOWANCE ? card->strangers : 0);
}

static bool is_elastic(const struct tenant *tenant)
{
    return tenant->lease.kind == LEASE_AUTO && !tenant->ending;
}

static bool is_waiting(const struct tenant *tenant)
{
    return is_elastic(tenant) && tenant->wanted > tenant->lease.bytes;
}

static uint64_t held(const struct tenant *tenant)
{
    return MAX(tenant->lease.bytes, tenant->used);
}

static bool adjust(struct adjustment *adjustment, int kind, struct tenant *tenant, uint64_t bytes)
{
    *adjustment = (struct adjustment){kind, tenant, bytes};
    return true;
}

/* A card on which an allocation waits. */
struct shortage {
    const struct world *world;
    const struct census *census;
    double now;
    int g;
    struct tenant *waiter; /* the oldest */
    uint64_t missing;
};

static bool is_neighbour(const struct shortage *shortage, const struct tenant *tenant)
{
    return tenant != shortage->waiter && gpuset_has(tenant->lease.gpus, shortage->g);
}

/* The youngest elastic neighbour that is older than `than`, or the youngest of all for NULL. */
static struct tenant *next_youngest(const struct shortage *shortage, const struct tenant *than)
{
    struct tenant *found = NULL;
    for (size_t t = 0; t < shortage->world->tenant_count; t++) {
        struct tenant *tenant = shortage->world->tenants[t];
        if (is_neighbour(shortage, tenant) && is_elastic(tenant) &&
            (!than || tenant->seniority < than->seniority) &&
            (!found || tenant->seniority > found->seniority))
            found = tenant;
    }
    return found;
}

/* Memory that is leased and not yet used goes to the waiter first, if it makes up the lack. */
static bool take_slack(const struct shortage *shortage, struct adjustment *adjustment)
{
    struct tenant *donor = NULL;
    uint64_t slack = 0;
    for (struct tenant *tenant = NULL; (tenant = next_youngest(shortage, tenant));) {
        uint64_t spare = minus(tenant->lease.bytes, MAX(tenant->used, tenant->asked));
        if (spare > 0 && !donor)
            donor = tenant;
        slack += spare;
    }
    return donor && slack >= shortage->missing &&
           adjust(
               adjustment, ADJUST_RESIZE, donor,
               MAX(MAX(donor->used, donor->asked), minus(donor->lease.bytes, shortage->missing)));
}

/* When a tenant should end, from now: NAN if nobody knows, and INFINITY if it is stuck too. */
static double time_left(const struct tenant *tenant, double now)
{
    if (tenant->ending)
        return 0;
    if (is_waiting(tenant))
        return INFINITY;
    double left = tenant->forecast.needs.duration - tenant_age(tenant, now);
    return tenant->forecast.proven ? fabs(left) : NAN; /* the later it is, the later it will be */
}

/* How long until neighbours leave enough: NAN if unknown, and INFINITY if they never can. */
static double expected_wait(const struct shortage *shortage)
{
    struct tenant **tenants = shortage->world->tenants;
    double soonest = INFINITY;
    uint64_t may_leave = 0;
    for (size_t t = 0; t < shortage->world->tenant_count; t++) {
        double left = time_left(tenants[t], shortage->now);
        if (!is_neighbour(shortage, tenants[t]) || isinf(left))
            continue;
        may_leave += held(tenants[t]);
        uint64_t freed = 0;
        for (size_t u = 0; u < shortage->world->tenant_count; u++)
            if (is_neighbour(shortage, tenants[u]) && time_left(tenants[u], shortage->now) <= left)
                freed += held(tenants[u]);
        if (freed >= shortage->missing)
            soonest = MIN(soonest, left);
    }
    return isinf(soonest) && may_leave >= shortage->missing ? NAN : soonest;
}

/* Work done during the wait is left out, or it would grow as fast as the wait and always outweigh
 * it. */
static double work_before_wait(const struct shortage *shortage, const struct tenant *tenant)
{
    double now = shortage->now, began = shortage->waiter->waiting_since;
    double since = (tenant->wanted ? tenant->waiting_since : now) - began;
    return MAX(tenant_age(tenant, now) - MAX(since, 0), 0);
}

/* The youngest of the younger jobs whose end would make room, and the work that they would lose. */
static struct tenant *find_victims(const struct shortage *shortage, double wait, double *lost)
{
    uint64_t freed = 0;
    for (size_t t = 0; t < shortage->world->tenant_count; t++) {
        const struct tenant *tenant = shortage->world->tenants[t];
        freed += is_neighbour(shortage, tenant) && tenant->ending ? held(tenant) : 0;
    }
    *lost = 0;
    for (struct tenant *tenant = NULL; freed < shortage->missing; freed += held(tenant)) {
        tenant = next_youngest(shortage, tenant);
        if (!tenant || tenant->seniority < shortage->waiter->seniority)
            return NULL;
        *lost +=
            isnan(wait) ? work_before_wait(shortage, tenant) : tenant_age(tenant, shortage->now);
    }
    return next_youngest(shortage, NULL);
}

/* A job that was still growing will want more than it had asked for so far. */
static uint64_t next_size(const struct tenant *tenant, double now)
{
    return firm_want(tenant) ? tenant->wanted + tenant->wanted / 4 : present_need(tenant, now);
}

static bool restart(const struct shortage *shortage, struct tenant *tenant,
                    struct adjustment *adjustment)
{
    uint64_t ceiling = sched_ceiling(&shortage->world->cards[shortage->g]);
    uint64_t possible = minus(ceiling, shortage->world->cards[shortage->g].strangers);
    return adjust(adjustment, ADJUST_RESTART, tenant,
                  MIN(MAX(MIN(next_size(tenant, shortage->now), possible),
                          present_need(tenant, shortage->now)),
                      ceiling));
}

/* With no forecast, wait for as long as a restart would cost: that bounds the cost of a wrong
 * guess. */
static bool is_worth_losing(double work, double wait, double waited)
{
    return isnan(wait) ? waited >= work : RESTART_WEIGHT * work < MAX(wait, waited);
}

/* The youngest waiter for which another card has room to spare. */
static struct tenant *find_mover(const struct shortage *shortage)
{
    const struct world *world = shortage->world;
    struct tenant *mover = NULL;
    for (size_t t = 0; t < world->tenant_count; t++) {
        struct tenant *tenant = world->tenants[t];
        if (tenant->ending)
            return NULL; /* the room may be about to go to that one */
        if (!gpuset_has(tenant->lease.gpus, shortage->g) || !is_waiting(tenant) ||
            (mover && mover->seniority > tenant->seniority))
            continue;
        gpuset_each (g, tenant->allowed & ~tenant->lease.gpus) {
            const struct card *card = &world->cards[g];
            const struct tally *tally = &shortage->census->tallies[g];
            if (card->status == CARD_OPEN && !tally->taken && !tally->growing &&
                !(card->exclusive && tally->tenants > 0) && !card_is_busy(card, tally) &&
                card_room_to_spare(card, tally, 0) >=
                    MAX(next_size(tenant, shortage->now), tenant->wanted))
                mover = tenant;
        }
    }
    return mover;
}

static bool relieve(const struct shortage *shortage, struct adjustment *adjustment)
{
    if (take_slack(shortage, adjustment))
        return true;
    if (shortage->census->tallies[shortage->g].borrowed >= shortage->missing)
        return false; /* its turn will come */
    struct tenant *waiter = shortage->waiter;
    double wait = expected_wait(shortage), waited = shortage->now - waiter->waiting_since, lost;
    if (wait == 0)
        return false;
    struct tenant *victim = find_victims(shortage, wait, &lost);
    double own_loss = tenant_age(waiter, shortage->now);

    struct tenant *mover = find_mover(shortage);
    if (mover && is_worth_losing(tenant_age(mover, shortage->now), wait, waited))
        return restart(shortage, mover, adjustment);
    if (victim && is_worth_losing(lost, wait, waited))
        return restart(shortage, victim, adjustment);
    if (waited >= MAX(PATIENCE * own_loss, LEAST_PATIENCE) && !victim)
        return restart(shortage, waiter, adjustment);

    /* If waiters block each other, the youngest of them must go, or none ever will. */
    for (struct tenant *tenant = NULL; isinf(wait) && (tenant = next_youngest(shortage, tenant));)
        if (is_waiting(tenant) && tenant->used > 0)
            return restart(shortage, tenant, adjustment);
    return false;
}

static uint64_t request_of(const struct tenant *tenant, const struct card *card, double now)
{
    return MAX(MIN(spike_request(tenant, tenant_age(tenant, now)), sched_ceiling(card)),
               tenant->wanted);
}

/* With no other turn to wait for, a job whose spike has too little room takes what there is. */
static uint64_t least_grant(const struct tenant *tenant, const struct card *card,
                            const struct tally *tally, double now)
{
    return tally->borrowed ? request_of(tenant, card, now) : tenant->wanted;
}

/* Restarts have not cured it, so the memory that keeps coming with the job is the job's. */
static bool is_its_own_stranger(const struct tenant *tenant, const struct card *card)
{
    return tenant->alone && card->strangers_in_doubt && card->strangers <= MOST_UNSEEN;
}

/* Serves the waiters of one card. Any whose lack is free gets it; then the oldest gets help. */
static bool serve(const struct world *world, const struct census *census, int g, double now,
                  struct adjustment *adjustment)
{
    const struct card *card = &world->cards[g];
    const struct tally *tally = &census->tallies[g];
    uint64_t room = card_room(card, tally);
    struct shortage shortage = {world, census, now, g};
    struct tenant *fitting = NULL;
    for (size_t t = 0; t < world->tenant_count; t++) {
        struct tenant *tenant = world->tenants[t];
        if (!gpuset_has(tenant->lease.gpus, g) || !is_waiting(tenant))
            continue;
        if (tenant->wanted > sched_ceiling(card) && card->strangers < STRANGER_ALLOWANCE)
            return adjust(adjustment, ADJUST_REFUSE, tenant, sched_ceiling(card));
        bool fits = least_grant(tenant, card, tally, now) <= held(tenant) + room;
        if (!fits && is_its_own_stranger(tenant, card))
            return adjust(adjustment, ADJUST_REFUSE, tenant, held(tenant) + room);
        /* It looked before its family was known to search. Next time it will be shown less. */
        if (!fits && tenant->tentative && tenant->saw_card && tenant->forecast.searches)
            return restart(&shortage, tenant, adjustment);
        if (!shortage.waiter || tenant->seniority < shortage.waiter->seniority)
            shortage.waiter = tenant;
        if (fits && (!fitting || tenant->seniority < fitting->seniority))
            fitting = tenant;
    }
    if (fitting)
        return adjust(adjustment, ADJUST_RESIZE, fitting,
                      MIN(request_of(fitting, card, now) + HEADROOM, held(fitting) + room));
    if (!shortage.waiter)
        return false;
    /* Strangers may have grown into what was granted, so the card can be more than full. */
    shortage.missing = tally->granted + card->strangers + card->visitors + card->claimed +
                       least_grant(shortage.waiter, card, tally, now) - held(shortage.waiter) -
                       card->capacity;
    return relieve(&shortage, adjustment);
}

/* Whether its lease was raised for a spike or a workspace that it has since given back. */
static bool has_shrunk(const struct tenant *tenant, double now)
{
    return spike_has_passed(tenant, tenant_age(tenant, now)) ||
           (tenant->forecast.searches && tenant->forecast.proven && tenant->asked_at > 0);
}

static bool trim(struct tenant *tenant, double now, struct adjustment *adjustment)
{
    if (!is_elastic(tenant) || tenant->alone || tenant->wanted)
        return false;
    uint64_t size = MAX(MAX(present_need(tenant, now), tenant->used), tenant->asked) + HEADROOM;
    if (!tenant_settled(tenant, now)) {
        /* What it has no more use for goes back, and it keeps what it is forecast to need. */
        bool done_with_more = tenant->probing ? tenant->forecast.proven : has_shrunk(tenant, now);
        if (!done_with_more)
            return false;
        size = MAX(size, tenant->forecast.needs.bytes + (tenant->probing ? 0 : HEADROOM));
    }
    return (tenant->probing || size < tenant->lease.bytes) &&
           adjust(adjustment, ADJUST_RESIZE, tenant, MIN(size, tenant->lease.bytes));
}

bool sched_tend(const struct world *world, double now, struct adjustment *adjustment)
{
    gpuset short_cards = 0;
    for (size_t t = 0; t < world->tenant_count; t++) {
        if (trim(world->tenants[t], now, adjustment))
            return true;
        if (is_waiting(world->tenants[t]))
            short_cards |= world->tenants[t]->lease.gpus;
    }
    if (!short_cards)
        return false;
    struct census census;
    census_take(&census, world, now);
    gpuset_each (g, short_cards)
        if (serve(world, &census, g, now, adjustment))
            return true;
    return false;
}

void sched_spare(const struct world *world, struct spare spare[MAX_GPUS])
{
    struct census census;
    census_take(&census, world, 0);
    for (int g = 0; g < MAX_GPUS; g++) {
        const struct tally *tally = &census.tallies[g];
        uint64_t room = card_room(&world->cards[g], tally);
        uint64_t each = minus(room, tally->foreseen) / MAX(tally->tenants, 1);
        spare[g] = (struct spare){room, MIN(each, MOST_ALLOWANCE)};
    }
}

/* Not by its lease, which each workspace raises, or each would be larger than the last. */
uint64_t tenant_shown_size(const struct tenant *tenant, uint64_t allowance, double now)
{
    uint64_t need = MIN(present_need(tenant, now), tenant->firm_peak);
    return MAX(need, tenant->forecast.needs.bytes) + HEADROOM + allowance;
}
