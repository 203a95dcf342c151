/* The owners' side of a ledger. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "ledger/book.h"

bool ledger_was_charged(const struct ledger *ledger)
{
    return ledger->book->touched;
}

/* Managed memory lets an elastic job pass its ceiling, and the excess is then on the host. */
static uint64_t on_card(struct book *book, const struct account *account)
{
    uint32_t tag = account_tag(book, account);
    uint64_t used = book_used(book, tag);
    if (account->terms.mode != LEDGER_ELASTIC)
        return used;
    return MAX(MIN(used, account->terms.ceiling), less_or_zero(used, book_managed(book, tag)));
}

static void read_account(struct book *book, const struct account *account,
                         struct ledger_account *out)
{
    uint32_t mode = account->terms.mode, tag = account_tag(book, account);
    *out = (struct ledger_account){
        .mode = mode <= LEDGER_ESCAPED ? mode : LEDGER_ESCAPED,
        .limit = account->terms.limit,
        .used = on_card(book, account),
        .peak = account->peak,
        .context_size = account->context_size,
        .refusals = account->refusals,
        .card_refusals = account->card_refusals,
        .refused_size = account->refused_size,
        .refused_used = account->refused_used,
    };
    out->unrecovered = out->refusals > book->added.recovered[account - book->accounts];
    memcpy(out->uuid, account->uuid, LEDGER_UUID_SIZE - 1);

    uint64_t waiting = 0, ceiling = account->terms.ceiling;
    bool stalled = false;
    for (struct entry *entry = book->entries; entry < entries_end(book); entry++) {
        if (!has_tag(entry, tag))
            continue;
        out->allocated += entry->allocated;
        out->contexts += entry->contexts;
        waiting += entry->waiting;
        stalled |= entry->stalled > 0;
    }
    out->managed = MIN(book_managed(book, tag), out->allocated);

    /* Waiters that fit one by one but not together would not all have succeeded alone either. */
    if (waiting)
        out->wanted = MIN(out->used + waiting, ceiling);
    if (stalled)
        out->wanted = MAX(out->wanted, out->limit + 1);
}

size_t ledger_read(struct ledger *ledger, struct ledger_account accounts[LEDGER_MAX_GPUS])
{
    size_t count = 0;
    entries_reap(ledger);
    for (int i = 0; i < LEDGER_MAX_GPUS; i++)
        if (ledger->book->accounts[i].ready)
            read_account(ledger->book, &ledger->book->accounts[i], &accounts[count++]);
    return count;
}

uint64_t ledger_resize(struct ledger *ledger, const char *uuid, uint64_t limit)
{
    struct book *book = ledger->book;
    struct account *account = account_find(book, uuid);
    if (!account)
        return 0;
    if (on_card(book, account) > limit)
        entries_reap(ledger);

    /*
     * A job adds and then reads the limit; this stores the limit and then sums. Whichever comes
     * second sees the other, so either the job backs out or its bytes are in the sum.
     */
    account->terms.limit = limit;
    uint64_t used = on_card(book, account);
    if (used > limit)
        account->terms.limit = limit = used;
    book_wake(book);
    return limit;
}

void ledger_set_ceiling(struct ledger *ledger, const char *uuid, uint64_t ceiling)
{
    struct account *account = account_find(ledger->book, uuid);
    if (!account)
        return;
    account->terms.ceiling = ceiling;
    book_wake(ledger->book);
}

void ledger_end_waits(struct ledger *ledger)
{
    ledger->book->added.ending = true;
    book_wake(ledger->book);
}

void ledger_begin_reconcile(struct ledger *ledger)
{
    entries_reap(ledger);
    for (struct entry *entry = ledger->book->entries; entry < entries_end(ledger->book); entry++)
        entry->marked = entry->activity;
}

static bool is_still(const struct entry *entry)
{
    uint64_t activity = entry->activity;
    return activity == entry->marked && activity % CALL_DONE == 0;
}

static void reconcile_entry(struct book *book, struct account *account, struct entry *entry,
                            uint64_t measured)
{
    uint64_t overhead = entry->overhead, allocated = entry->allocated;
    uint32_t contexts = entry->contexts;

    /* Nobody can tell how much of a process's managed memory the driver has counted. */
    if (!is_still(entry) || entry->managed_mib || measured <= allocated || measured == UINT64_MAX ||
        !atomic_compare_exchange_strong(&entry->overhead, &overhead, measured - allocated))
        return;

    uint64_t each = contexts ? (measured - allocated) / contexts : 0;
    if (each && (!account->context_size || each < account->context_size))
        account->context_size = each;
    account_raise_peaks(book, account, book_used(book, account_tag(book, account)));
    if (measured - allocated < overhead)
        book_wake(book);
}

int ledger_reconcile(struct ledger *ledger, const char *uuid, pid_t pid, uint64_t measured)
{
    struct book *book = ledger->book;
    struct account *account = account_find(book, uuid);
    for (struct entry *entry = book->entries; entry < entries_end(book); entry++) {
        if (account && has_tag(entry, account_tag(book, account)) && entry->pid == pid) {
            reconcile_entry(book, account, entry, measured);
            return 0;
        }
    }
    errno = ESRCH;
    return -1;
}

int ledger_reconcile_all(struct ledger *ledger, const char *uuid, uint64_t measured)
{
    struct book *book = ledger->book;
    struct account *account = account_find(book, uuid);
    uint32_t tag = account ? account_tag(book, account) : 0, contexts = 0;
    uint64_t allocated = 0;
    bool still = true;
    for (struct entry *entry = book->entries; tag && entry < entries_end(book); entry++) {
        if (!has_tag(entry, tag))
            continue;
        allocated += entry->allocated;
        contexts += entry->contexts;
        still &= is_still(entry) && !entry->managed_mib;
    }
    if (!still || !contexts || measured <= allocated) {
        errno = EAGAIN;
        return -1;
    }
    for (struct entry *entry = book->entries; entry < entries_end(book); entry++) {
        uint64_t overhead = entry->overhead;
        uint64_t part = (measured - allocated) / contexts * entry->contexts;
        if (has_tag(entry, tag) && is_still(entry))
            atomic_compare_exchange_strong(&entry->overhead, &overhead, part);
    }
    account_raise_peaks(book, account, book_used(book, tag));
    book_wake(book);
    return 0;
}
