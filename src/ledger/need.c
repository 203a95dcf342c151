#include "ledger/need.h"

#include <sys/param.h>

#include "ledger/ledger_file.h"

void need_advise(struct ledger *ledger, const struct need_advice *advice)
{
    struct need_record *need = &ledger->file->extension.need;
    need->spare = advice->spare;
    need->shown_size = advice->shown_size;
    need->may_refuse_early = advice->may_refuse_early;
    need->may_understate = advice->may_understate;
}

struct need_reading need_read(struct ledger *ledger, const struct ledger_account *account)
{
    struct need_record *need = &ledger->file->extension.need;
    if (!need->tracked)
        return (struct need_reading){account->peak, account->peak, account->peak};
    uint64_t recent = atomic_exchange(&need->recent_peak, 0);
    return (struct need_reading){
        .peak = MAX(MAX(need->peak, need->peak_with_block), account->used),
        .firm_peak = need->peak,
        .recent_peak = MAX(recent, account->used),
        .largest_optional = need->largest_optional,
        .awaits_block = need->block_is_awaited && account->wanted,
        .saw_true_free = need->block_saw_true_free,
    };
}

bool need_has_misled(const struct ledger *ledger)
{
    return ledger->file->extension.need.misled;
}

bool need_may_have_misled(const struct ledger *ledger)
{
    const struct need_record *need = &ledger->file->extension.need;
    return need->understated || need->early_refusals || need->misled;
}

/* A process that has outlived its lease must not change the next lease's record. */
static struct need_record *need_record_of(const struct ledger_handle *handle)
{
    static struct need_record discarded;
    return ledger_handle_mode(handle) == LEDGER_ELASTIC ? &handle->file->extension.need
                                                        : &discarded;
}

struct need_status need_get_status(const struct ledger_handle *handle)
{
    const struct need_record *need = need_record_of(handle);
    const struct terms *terms = &handle->account->terms;
    bool ending = handle->file->extension.ending;
    return (struct need_status){
        ledger_file_used(handle->file, handle->tag),
        terms->limit,
        terms->ceiling,
        {ending ? 0 : need->spare, need->may_refuse_early && !ending,
         need->may_understate && !ending, need->shown_size},
    };
}

void need_note_understated(struct ledger_handle *handle)
{
    need_record_of(handle)->understated = true;
}

void need_open_early_refusal(struct ledger_handle *handle)
{
    need_record_of(handle)->early_refusals++;
}

void need_close_early_refusal(struct ledger_handle *handle, bool retried)
{
    need_record_of(handle)->misled |= !retried;
    need_record_of(handle)->early_refusals--;
}

static void close_block(struct need_record *need, bool optional)
{
    uint64_t size = atomic_exchange(&need->block_size, 0);
    if (optional)
        raise_to(&need->largest_optional, size);
    else
        raise_to(&need->peak, need->peak_with_block);
    need->peak_with_block = 0;
    need->block_is_awaited = false;
}

uint32_t need_open_block(struct ledger_handle *handle, uint64_t size, bool saw_true_free)
{
    struct need_record *need = need_record_of(handle);
    uint32_t id = ++need->block_id;
    close_block(need, false);
    need->block_size = size;
    need->block_saw_true_free = saw_true_free;
    need->block_is_awaited = true;
    return id;
}

void need_resize_block(struct ledger_handle *handle, uint32_t id, uint64_t size)
{
    struct need_record *need = need_record_of(handle);
    if (id != need->block_id)
        return;
    need->block_size = size;
    need->block_is_awaited = false;
}

void need_close_block(struct ledger_handle *handle, uint32_t id, bool optional)
{
    struct need_record *need = need_record_of(handle);
    if (id && atomic_compare_exchange_strong(&need->block_id, &id, id + 1))
        close_block(need, optional);
}
