#include "ledger/need.h"

#include <sys/param.h>

#include "ledger/book.h"

void need_advise(struct ledger *ledger, const struct need_advice *advice)
{
    struct need_record *need = &ledger->book->added.need;
    need->spare = advice->spare;
    need->shown_size = advice->shown_size;
    need->may_refuse_early = advice->may_refuse_early;
    need->may_understate = advice->may_understate;
}

struct need_reading need_read(struct ledger *ledger, const struct ledger_account *account)
{
    struct need_record *need = &ledger->book->added.need;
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
    return ledger->book->added.need.misled;
}

bool need_may_have_misled(const struct ledger *ledger)
{
    const struct need_record *need = &ledger->book->added.need;
    return need->understated || need->early_refusals || need->misled;
}

/* A process that has outlived its lease must leave the next one's figures alone. */
static struct need_record *need_of(const struct tab *tab)
{
    static struct need_record discarded;
    return tab_mode(tab) == LEDGER_ELASTIC ? &tab->book->added.need : &discarded;
}

struct outlook need_outlook(const struct tab *tab)
{
    const struct need_record *need = need_of(tab);
    const struct terms *terms = &tab->account->terms;
    bool ending = tab->book->added.ending;
    return (struct outlook){
        book_used(tab->book, tab->tag),
        terms->limit,
        terms->ceiling,
        {ending ? 0 : need->spare, need->may_refuse_early && !ending,
         need->may_understate && !ending, need->shown_size},
    };
}

void need_note_understated(struct tab *tab)
{
    need_of(tab)->understated = true;
}

void need_open_early_refusal(struct tab *tab)
{
    need_of(tab)->early_refusals++;
}

void need_close_early_refusal(struct tab *tab, bool retried)
{
    need_of(tab)->misled |= !retried;
    need_of(tab)->early_refusals--;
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

uint32_t need_open_block(struct tab *tab, uint64_t size, bool saw_true_free)
{
    struct need_record *need = need_of(tab);
    uint32_t id = ++need->block_id;
    close_block(need, false);
    need->block_size = size;
    need->block_saw_true_free = saw_true_free;
    need->block_is_awaited = true;
    return id;
}

void need_resize_block(struct tab *tab, uint32_t id, uint64_t size)
{
    struct need_record *need = need_of(tab);
    if (id != need->block_id)
        return;
    need->block_size = size;
    need->block_is_awaited = false;
}

void need_close_block(struct tab *tab, uint32_t id, bool optional)
{
    struct need_record *need = need_of(tab);
    if (id && atomic_compare_exchange_strong(&need->block_id, &id, id + 1))
        close_block(need, optional);
}
