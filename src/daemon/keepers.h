/* The daemon's side of each keeper: a pool of berth-keeper, and the users' own `berth run`. */
#pragma once

#include "daemon/batch.h"
#include "daemon/peer.h"
#include "keeper/post.h"

struct keeper_link {
    struct daemon *daemon;
    struct peer peer;
    char name[sizeof((struct post *)0)->name];
    pid_t pid;
    uint64_t birth;
    bool this_boot;

    struct run *run;     /* what it runs now, or NULL */
    struct batch *batch; /* for `berth run`, until its job is final */
    struct list *list;   /* the idle or the waiting keepers, if it is among them */
    struct link link;
    double idle_since;
    bool adopted;   /* another daemon sent its order, which it may never have received */
    bool inherited; /* it may be of another version, so it is not given a second job */
    bool foreground;
    bool suspended; /* by Ctrl-Z, while it waits */

    int64_t context; /* the one that it has been sent */
    struct ledger *ledger;
    bool has_bell;
    uint64_t told; /* a hash of the last reason for waiting that it was given */
};

/* An idle keeper that is ready for this lease; it is new if need be. NULL if there is trouble. */
struct keeper_link *keeper_hire(struct daemon *daemon, const struct lease *lease);

/* A keeper that cannot be had is no fault of any job's, so the queue waits a moment and tries
 * again. */
void keepers_note_trouble(struct daemon *daemon, const char *cause);
const char *keepers_trouble(const struct daemon *daemon);

/* Connects to the keeper that `identity` describes. If it is gone, the peer is not open. */
struct keeper_link *keeper_contact(struct daemon *daemon, const json_t *identity);
json_t *keeper_identity(const struct keeper_link *keeper);

/* Makes it the keeper of a `berth run` that waits. */
void keeper_await(struct keeper_link *keeper, struct batch *batch);

/* Takes it out of the idle or waiting ones, to run a job. */
void keeper_engage(struct keeper_link *keeper, struct run *run);

/* Its run is over: it waits for another, or is let go. It may be freed. */
void keeper_disengage(struct keeper_link *keeper, bool leaving);

/* Tells a `berth run`, if the batch has one, that its job is final, and why unless that is NULL. */
void keeper_release(struct batch *batch, const char *text);

/* Its ledger, which is created if need be, with a bell if `elastic`. */
struct ledger *keeper_ledger(struct keeper_link *keeper, bool elastic, struct error *err);

/* Removes the posts of keepers that have gone. Only once their last outcomes are committed. */
void keepers_clear_away(struct daemon *daemon);

void keepers_start(struct daemon *daemon);
void keepers_dismiss(struct daemon *daemon);
