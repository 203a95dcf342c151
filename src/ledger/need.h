/*
 * Separates the memory that an elastic job needs from the memory that it takes only because it is
 * free. The guard has two methods. An early refusal fails an allocation whose caller is known to
 * empty its cache and ask again. An optional block is an allocation that a program sizes by the
 * free memory and soon frees.
 */
#pragma once

#include "ledger/ledger_handle.h"

struct need_advice {
    uint64_t spare;        /* how much the lease could grow without waiting */
    bool may_refuse_early; /* also allows the guard to treat blocks as optional */
    bool may_understate;   /* the guard may report only the rest of the lease as free */
    uint64_t shown_size;   /* used in that report instead of the limit, if it is larger */
};

/* The lease's owner makes these calls. */

struct need_reading {
    uint64_t peak;             /* falls when a block turns out to be optional */
    uint64_t firm_peak;        /* not counting a block that may still turn out to be optional */
    uint64_t recent_peak;      /* since the last need_read() */
    uint64_t largest_optional; /* the size of the largest optional block */
    bool awaits_block;         /* the waiting allocation may turn out to be optional */
    bool saw_true_free;        /* that block was sized by a report that was not understated */
};

void need_advise(struct ledger *ledger, const struct need_advice *advice);

/* `account` must be the lease's account, fresh from ledger_read(). */
struct need_reading need_read(struct ledger *ledger, const struct ledger_account *account);

/*
 * need_has_misled() returns whether the job treated an early refusal as a real one.
 * need_may_have_misled() returns whether an early refusal or an understated report could have made
 * the job fail.
 */
bool need_has_misled(const struct ledger *ledger);
bool need_may_have_misled(const struct ledger *ledger);

/* The guard makes these calls, with the handle of an elastic lease. */

struct need_status {
    uint64_t used, limit, ceiling;
    struct need_advice advice; /* allows nothing once the job is ending */
};

struct need_status need_get_status(const struct ledger_handle *handle);

void need_note_understated(struct ledger_handle *handle);

/* An early refusal stays open until the caller asks again or gives up. */
void need_open_early_refusal(struct ledger_handle *handle);
void need_close_early_refusal(struct ledger_handle *handle, bool retried);

/*
 * Opens a block that may turn out to be optional. Call it before reserving the memory. Returns an
 * id that is never 0. Any earlier open block then counts as needed, and calls with its id do
 * nothing. `saw_true_free` means that the block was sized by a report that was not understated.
 */
uint32_t need_open_block(struct ledger_handle *handle, uint64_t size, bool saw_true_free);

/* Call this when the driver has answered, and whenever the block's size changes. */
void need_resize_block(struct ledger_handle *handle, uint32_t id, uint64_t size);

void need_close_block(struct ledger_handle *handle, uint32_t id, bool optional);
