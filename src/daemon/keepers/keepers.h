/*
 * The daemon's connections to keepers. It starts berth-keeper processes and reuses them, and it
 * connects to each `berth run`. This folder knows nothing of jobs: a keeper only carries a tag by
 * which its user can find the work.
 */
#pragma once

#include "daemon/loop/peer.h"
#include "keeper/files.h"
#include "model/attempt.h"
#include "model/lease.h"

struct keeper_link {
    struct keepers *owner;
    struct peer peer; /* It is closed if the keeper cannot be reached. */
    char name[KEEPER_NAME_SIZE];
    pid_t pid;
    uint64_t birth;
    bool this_boot;  /* The keeper was started since the machine last booted. */
    bool foreground; /* The keeper is a `berth run`. */

    uint64_t tag;      /* It is set by the latest keeper_assign() or keeper_wait(). */
    struct list *list; /* One of the lists in struct keepers, or NULL if the keeper is leaving. */
    struct link link;
    double idle_since;
    bool inherited;     /* An earlier daemon started it, so it may be of another version. */
    bool takes_timeout; /* It can change the time limit of a running attempt. */
    bool unconfirmed;   /* It may never have received that daemon's "start". */

    int64_t context; /* The id of the launch_context that it has been sent. */
    struct ledger *ledger;
    bool has_grow_fifo;
    bool stopped;        /* It was found stopped by a signal when its turn came. */
    uint64_t wait_cause; /* It was last told that it waits for this cause. */
};

struct keepers {
    struct loop *loop;
    const struct home *home;

    void (*on_message)(void *user, struct keeper_link *keeper, json_t *message);
    /* This must destroy the keeper, at once or when its work is settled. */
    void (*on_close)(void *user, struct keeper_link *keeper);
    void *user;

    struct list idle, busy;
    struct list waiting;        /* Each is a `berth run` whose job is not running. */
    struct strings stale_files; /* The names of the keepers that have gone. */
    struct error problem;
    bool storage_failed; /* The state folder could not be written when it was last tried. */
    const char *hold;
    ev_timer idle_timer, problem_timer;
};

/* Set the first five members before calling this. */
void keepers_init(struct keepers *keepers);

/* Returns an idle keeper that is ready for this lease, or notes a problem and returns NULL. */
struct keeper_link *keeper_acquire(struct keepers *keepers, const struct lease *lease);

/* No job is to blame if keepers cannot start. The queue waits a moment, and then tries again. */
void keepers_note_problem(struct keepers *keepers, const char *cause);

/*
 * A job that started on a full or read-only disk would lose its output, so that is such a problem
 * too, and one that also keeps a `berth run` waiting. keepers_check_storage() looks for it.
 */
void keepers_note_storage_problem(struct keepers *keepers, const char *cause);
int keepers_check_storage(struct keepers *keepers, struct error *err);
const char *keepers_storage_problem(const struct keepers *keepers);

/* Makes the queue wait in the same way, until this is called again with NULL. */
void keepers_hold(struct keepers *keepers, const char *cause);

/* Returns the cause while either wait lasts, and NULL otherwise. */
const char *keepers_problem(const struct keepers *keepers);

/* The caller frees the identity. */
struct keeper_identity keeper_identify(const char *name, pid_t pid, uint64_t birth);

/* Connects to a keeper that this daemon did not start. */
struct keeper_link *keeper_contact(struct keepers *keepers, const struct keeper_identity *identity,
                                   bool foreground);
void keeper_destroy(struct keeper_link *keeper);

/* Marks the keeper as busy. keeper_adopt() is for one that an earlier daemon gave its work. */
void keeper_assign(struct keeper_link *keeper, uint64_t tag);
void keeper_adopt(struct keeper_link *keeper, uint64_t tag, bool has_ledger);

/* Call it for each "hello". Returns whether this is the first from a keeper that was adopted. */
bool keeper_confirm(struct keeper_link *keeper);

/*
 * keeper_wait() marks a `berth run` as waiting. keeper_unassign() ends a keeper's work, and either
 * keeps it for more or lets it go. Both return false if the keeper has gone, and then the caller
 * must destroy it.
 */
bool keeper_wait(struct keeper_link *keeper, uint64_t tag);
bool keeper_unassign(struct keeper_link *keeper, bool leaving);

/* Tells a `berth run` why it waits, unless `cause` is the same as last time. */
void keeper_tell_waiting(struct keeper_link *keeper, uint64_t cause, const char *text);

/* Tells a `berth run` that its job will not run again. `text` says why, and may be NULL. */
void keeper_release(struct keeper_link *keeper, const char *text);

/* Returns true, and takes the context as sent, unless the keeper has it already. */
bool keeper_needs_context(struct keeper_link *keeper, int64_t context);

/* Returns the keeper's ledger, which is created on first use. An elastic one gets a grow FIFO. */
struct ledger *keeper_ledger(struct keeper_link *keeper, bool elastic, struct error *err);

/* Finds the files that keepers left when no daemon ran. Call it once every keeper is adopted. */
void keepers_find_stale_files(struct keepers *keepers);

/* Call it only after a commit. Until then, a journal may hold the only copy of an outcome. */
void keepers_remove_stale_files(struct keepers *keepers);

/* Prepares the keepers for the daemon's exit. */
void keepers_dismiss(struct keepers *keepers);
