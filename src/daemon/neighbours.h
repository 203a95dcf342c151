/*
 * The machine's other daemons. We honour what they have promised, and they ours: see model/claim.h.
 * Where both want a GPU, they take turns: the one that has waited longer since its last start goes.
 */
#pragma once

#include "daemon/daemon.h"
#include "model/claim.h"

struct neighbours {
    struct claim self;    /* the fields that all our claims share */
    struct claim *claims; /* theirs, as last read */
    size_t count;
    uint64_t excess[MAX_GPUS]; /* what their jobs hold beyond that */

    double waiting_since; /* 0 while no job of ours waits for a GPU */
    gpuset wanted;
    double wanted_since, renewed_at; /* as published */
    struct held_claims waits;
};

void neighbours_start(struct daemon *daemon);

/* Reads their claims again, and returns the GPUs on which the promises have changed. */
gpuset neighbours_refresh(struct daemon *daemon);

/* Sets what they hold or wait for on one card. */
void neighbours_apply(const struct daemon *daemon, int g, struct gpu_view *card);

/* The pids of their claims, for the probe. */
json_t *neighbours_pids(const struct daemon *daemon);

/*
 * Marks as "claimed" the processes in a GPU's sample that their claims explain. Returns what is
 * promised to processes that we cannot see, which explains that much of the rest.
 */
uint64_t neighbours_account(struct daemon *daemon, int g, const json_t *reading);

/*
 * Publishes a lease in `held`, then reads theirs again. If another daemon has promised any of its
 * GPUs meanwhile, it returns false, and the caller must think again: of two that race, at least one
 * sees the other.
 */
bool neighbours_stake(struct daemon *daemon, struct held_claims *held, const json_t *names,
                      gpuset gpus);

/* Whether one of them has waited for any of these GPUs for longer than we have. */
bool neighbours_come_first(const struct daemon *daemon, gpuset gpus);

/* The names of a lease's claims. */
json_t *neighbours_names(const struct daemon *daemon, const struct lease *lease, uint64_t key,
                         pid_t pid);

/* Publishes the GPUs that we wait for them to leave. `waiting` is whether any GPU job waits at all.
 */
void neighbours_wait(struct daemon *daemon, bool waiting, gpuset wanted);

/* Adds "alice's job 4 has all of it" and the like. */
void neighbours_describe(struct buffer *out, const struct daemon *daemon, int g, bool waits);
json_t *neighbours_to_json(const struct daemon *daemon, int g);
