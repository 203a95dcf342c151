/*
 * The machine's other daemons. Each daemon respects the leases that the others have published as
 * claims (see model/claim.h). If two want the same GPU, they take turns: the one that has waited
 * longer since it last started a job goes first.
 */
#pragma once

#include "machine/machine.h"
#include "model/claim.h"
#include "model/home.h"
#include "sched/sched.h"

struct other_daemons {
    const struct machine *machine;
    struct claim self;    /* The fields that all our own claims share. */
    struct claim *claims; /* Their claims, as last read. */
    size_t count;
    uint64_t excess[MAX_GPUS]; /* The memory that their jobs hold beyond those claims. */

    double waiting_since;            /* 0 while none of our jobs waits for a GPU. */
    gpuset wanted;                   /* We have announced that we wait for these GPUs. */
    double wanted_since, renewed_at; /* These two times are in that announcement. */
    struct held_claims waits;
};

void other_daemons_init(struct other_daemons *others, const struct machine *machine,
                        const struct home *home, const char *store_tag);

/* Reads their claims again. Returns the GPUs on which their leases have changed. */
gpuset other_daemons_refresh(struct other_daemons *others);

/* Adds to the view of one GPU what they hold there, and whether one of them goes next. */
void other_daemons_apply(const struct other_daemons *others, int g, struct gpu_view *gpu);

/* Returns the pids in their claims, so that the probe can find their jobs' processes. */
json_t *other_daemons_pids(const struct other_daemons *others);

/*
 * Marks their jobs' processes as "claimed" in the sample of one GPU. Returns the memory that they
 * have leased to processes which we cannot see.
 */
uint64_t other_daemons_account(struct other_daemons *others, int g, const json_t *reading);

/* Returns the names of the claims that announce one of our leases. */
json_t *other_daemons_claim_names(const struct other_daemons *others, const struct lease *lease,
                                  uint64_t key, pid_t pid);

/*
 * Publishes our claims in `held`, and then reads theirs again. Returns false if theirs have changed
 * on any of `gpus`, in which case the caller must decide again. If two daemons race for a GPU, at
 * least one of them sees the other's claim.
 */
bool other_daemons_claim(struct other_daemons *others, struct held_claims *held,
                         const json_t *names, gpuset gpus);

/* Whether one of them has waited for any of these GPUs for longer than we have. */
bool other_daemons_come_first(const struct other_daemons *others, gpuset gpus);

/* Announces the GPUs that we wait for them to leave. `waiting` is whether any GPU job waits. */
void other_daemons_announce_wait(struct other_daemons *others, bool waiting, gpuset wanted);

/* Names their jobs on a GPU or, if `waits` is set, the users who wait for it. */
void other_daemons_describe(struct buffer *out, const struct other_daemons *others, int g,
                            bool waits);
json_t *other_daemons_to_json(const struct other_daemons *others, int g);
