/* The owners' side of a ledger. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "ledger/book.h"

static void copy_terms(struct terms *to, const struct ledger_terms *from)
{
    to->mode = from->mode;
    to->limit = from->limit;
    to->ceiling = from->ceiling;
    to->fraction = from->fraction;
}

void ledger_reset(struct ledger *ledger, const struct ledger_terms *terms, size_t count)
{
    struct book *book = ledger->book;
    ledger->lease = ++book->lease;
    book->touched = false;
    memset(book->accounts, 0, sizeof book->accounts);

    /* Entries still taken stay so: a process left over may yet write to its own. */
    struct entry *end = entries_end(book);
    while (end > book->entries && !end[-1].owner)
        end--;
    book->entry_count = end - book->entries;

    copy_terms(&book->unnamed, &(struct ledger_terms){.mode = LEDGER_ESCAPED});
    for (size_t i = 0; i < count; i++) {
        struct terms named;
        copy_terms(*terms[i].uuid ? &named : &book->unnamed, &terms[i]);
        if (*terms[i].uuid)
            account_open(book, terms[i].uuid, &named);
    }
    book->magic = BOOK_MAGIC;
}

bool ledger_touched(const struct ledger *ledger)
{
    return ledger->book->touched;
}

static void read_account(struct book *book, const struct account *account,
                         struct ledger_account *out)
{
    uint32_t mode = account->terms.mode, tag = account_tag(book, account);
    *out = (struct ledger_account){
        .mode = mode <= LEDGER_ESCAPED ? mode : LEDGER_ESCAPED,
        .limit = account->terms.limit,
        .peak = account->peak,
        .refusals = account->refusals,
        .card_refusals = account->card_refusals,
        .refused_size = account->refused_size,
        .refused_used = account->refused_used,
    };
    memcpy(out->uuid, account->uuid, LEDGER_UUID_SIZE - 1);

    uint64_t waiting = 0, ceiling = account->terms.ceiling;
    bool stalled = false;
    for (struct entry *entry = book->entries; entry < entries_end(book); entry++) {
        if (!has_tag(entry, tag))
            continue;
        uint64_t allocated = entry->allocated;
        out->allocated += allocated;
        out->used += allocated + entry->overhead;
        waiting += entry->waiting;
        stalled |= entry->stalled > 0;
    }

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
    uint32_t tag = account_tag(book, account);
    if (book_used(book, tag) > limit)
        entries_reap(ledger);

    /*
     * A job adds and then reads the limit; this stores the limit and then sums. Whichever comes
     * second sees the other, so either the job backs out or its bytes are in the sum.
     */
    account->terms.limit = limit;
    uint64_t used = book_used(book, tag);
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

void ledger_mark(struct ledger *ledger)
{
    entries_reap(ledger);
    for (struct entry *entry = ledger->book->entries; entry < entries_end(ledger->book); entry++)
        entry->marked = entry->activity;
}

static void reconcile_entry(struct book *book, struct account *account, struct entry *entry,
                            uint64_t measured)
{
    uint64_t overhead = entry->overhead, allocated = entry->allocated;
    uint32_t contexts = entry->contexts;
    uint64_t activity = entry->activity;
    if (activity != entry->marked || activity % CALL_DONE != 0)
        return;

    /* Less than was allocated tells nothing: managed memory need not be on the card. */
    if (measured <= allocated || measured == UINT64_MAX ||
        !atomic_compare_exchange_strong(&entry->overhead, &overhead, measured - allocated))
        return;

    uint64_t each = contexts ? (measured - allocated) / contexts : 0;
    if (each && (!account->context_size || each < account->context_size))
        account->context_size = each;
    raise_to(&account->peak, book_used(book, account_tag(book, account)));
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
