/*
 * What an elastic job needs, as against what it takes because it is there. The guard has two ways
 * to tell. It refuses early a caller that is known to empty its cache and ask again. And it
 * watches for optional blocks, which a program sizes by the free memory and soon gives back.
 */
#pragma once

#include "ledger/ledger_handle.h"

struct need_advice {
    uint64_t spare;        /* what the lease could grow by at once */
    bool may_refuse_early; /* may refuse early, and may find blocks to be optional */
    bool may_understate;   /* report as free only what is left of the lease, */
    uint64_t shown_size;   /* or of this, if it is larger */
};

/* The owner's side. */

struct need_reading {
    uint64_t peak;             /* it falls when a block proves optional */
    uint64_t firm_peak;        /* without a block that may yet */
    uint64_t recent_peak;      /* since the last need_read() */
    uint64_t largest_optional; /* of the blocks that have */
    bool awaits_block;         /* what waits is a block that may prove optional, */
    bool saw_true_free;        /* sized by a report that had not been lowered */
};

void need_advise(struct ledger *ledger, const struct need_advice *advice);

/* `account` is the lease's, just read. */
struct need_reading need_read(struct ledger *ledger, const struct ledger_account *account);

/* Whether an early refusal was taken for a real one; and whether a failure could be the guard's
 * doing.
 */
bool need_has_misled(const struct ledger *ledger);
bool need_may_have_misled(const struct ledger *ledger);

/* The job's side, for an elastic tab. */

struct need_status {
    uint64_t used, limit, ceiling;
    struct need_advice advice; /* nothing is allowed to a job that is ending */
};

struct need_status need_get_status(const struct ledger_handle *handle);

void need_note_understated(struct ledger_handle *handle);

/* An early refusal stays open until the caller asks again, or until it is clear that it will not.
 */
void need_open_early_refusal(struct ledger_handle *handle);
void need_close_early_refusal(struct ledger_handle *handle, bool retried);

/*
 * Announces a block that may prove optional, ahead of its reservation, and returns an id for it
 * that is never 0. An earlier one is then need. Calls with the id of such a one do nothing.
 * `saw_true_free` says that the block was sized by a report that had not been lowered.
 */
uint32_t need_open_block(struct ledger_handle *handle, uint64_t size, bool saw_true_free);

/* Once the driver has answered, and whenever the block's size changes. */
void need_resize_block(struct ledger_handle *handle, uint32_t id, uint64_t size);

void need_close_block(struct ledger_handle *handle, uint32_t id, bool optional);
