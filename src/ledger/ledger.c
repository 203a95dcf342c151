/* The calls with which a lease's owner reads and changes a ledger. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "ledger/ledger_file.h"

bool ledger_was_charged(const struct ledger *ledger)
{
    return ledger->file->charged;
}

/* An elastic job can pass its ceiling with managed memory. The excess is then on the host. */
static uint64_t used_on_gpu(struct ledger_file *file, const struct account *account)
{
    uint32_t tag = account_tag(file, account);
    uint64_t used = ledger_file_used(file, tag);
    if (account->terms.mode != LEDGER_ELASTIC)
        return used;
    return MAX(MIN(used, account->terms.ceiling),
               less_or_zero(used, ledger_file_managed(file, tag)));
}

static void read_account(struct ledger_file *file, const struct account *account,
                         struct ledger_account *out)
{
    uint32_t mode = account->terms.mode, tag = account_tag(file, account);
    *out = (struct ledger_account){
        .mode = mode <= LEDGER_ESCAPED ? mode : LEDGER_ESCAPED,
        .limit = account->terms.limit,
        .used = used_on_gpu(file, account),
        .peak = account->peak,
        .context_size = account->context_size,
        .refusals = account->refusals,
        .card_refusals = account->card_refusals,
        .refused_size = account->refused_size,
        .refused_used = account->refused_used,
    };
    out->unrecovered = out->refusals > file->extension.recovered[account - file->accounts];
    memcpy(out->uuid, account->uuid, LEDGER_UUID_SIZE - 1);

    uint64_t waiting = 0, ceiling = account->terms.ceiling;
    bool stalled = false;
    for (struct entry *entry = file->entries; entry < entries_end(file); entry++) {
        if (!has_tag(entry, tag))
            continue;
        out->allocated += entry->allocated;
        out->contexts += entry->contexts;
        waiting += entry->waiting;
        stalled |= entry->stalled > 0;
    }
    out->managed = MIN(ledger_file_managed(file, tag), out->allocated);

    /* The waiters may pass the ceiling together. Some would then fail on a whole GPU too. */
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
        if (ledger->file->accounts[i].ready)
            read_account(ledger->file, &ledger->file->accounts[i], &accounts[count++]);
    return count;
}

uint64_t ledger_resize(struct ledger *ledger, const char *uuid, uint64_t limit)
{
    struct ledger_file *file = ledger->file;
    struct account *account = account_find(file, uuid);
    if (!account)
        return 0;
    if (used_on_gpu(file, account) > limit)
        entries_reap(ledger);

    /*
     * A job adds its bytes and then reads the limit. This function stores the limit and then sums
     * the bytes. Whichever runs second sees the other's write, so either the job backs out or its
     * bytes are in the sum.
     */
    account->terms.limit = limit;
    uint64_t used = used_on_gpu(file, account);
    if (used > limit)
        account->terms.limit = limit = used;
    ledger_file_wake(file);
    return limit;
}

void ledger_set_ceiling(struct ledger *ledger, const char *uuid, uint64_t ceiling)
{
    struct account *account = account_find(ledger->file, uuid);
    if (!account)
        return;
    account->terms.ceiling = ceiling;
    ledger_file_wake(ledger->file);
}

void ledger_end_waits(struct ledger *ledger)
{
    ledger->file->extension.ending = true;
    ledger_file_wake(ledger->file);
}

void ledger_begin_reconcile(struct ledger *ledger)
{
    entries_reap(ledger);
    for (struct entry *entry = ledger->file->entries; entry < entries_end(ledger->file); entry++)
        entry->saved_activity = entry->activity;
}

static bool is_unchanged(const struct entry *entry)
{
    uint64_t activity = entry->activity;
    return activity == entry->saved_activity && activity % CALL_DONE == 0;
}

static void reconcile_entry(struct ledger_file *file, struct account *account, struct entry *entry,
                            uint64_t measured)
{
    uint64_t overhead = entry->overhead, allocated = entry->allocated;
    uint32_t contexts = entry->contexts;

    /* The driver does not say how much of a process's managed memory it has counted. */
    if (!is_unchanged(entry) || entry->managed_mib || measured <= allocated ||
        measured == UINT64_MAX ||
        !atomic_compare_exchange_strong(&entry->overhead, &overhead, measured - allocated))
        return;

    uint64_t each = contexts ? (measured - allocated) / contexts : 0;
    if (each && (!account->context_size || each < account->context_size))
        account->context_size = each;
    account_raise_peaks(file, account, ledger_file_used(file, account_tag(file, account)));
    if (measured - allocated < overhead)
        ledger_file_wake(file);
}

int ledger_reconcile(struct ledger *ledger, const char *uuid, pid_t pid, uint64_t measured)
{
    struct ledger_file *file = ledger->file;
    struct account *account = account_find(file, uuid);
    for (struct entry *entry = file->entries; entry < entries_end(file); entry++) {
        if (account && has_tag(entry, account_tag(file, account)) && entry->pid == pid) {
            reconcile_entry(file, account, entry, measured);
            return 0;
        }
    }
    errno = ESRCH;
    return -1;
}

int ledger_reconcile_all(struct ledger *ledger, const char *uuid, uint64_t measured)
{
    struct ledger_file *file = ledger->file;
    struct account *account = account_find(file, uuid);
    uint32_t tag = account ? account_tag(file, account) : 0, contexts = 0;
    uint64_t allocated = 0;
    bool unchanged = true;
    for (struct entry *entry = file->entries; tag && entry < entries_end(file); entry++) {
        if (!has_tag(entry, tag))
            continue;
        allocated += entry->allocated;
        contexts += entry->contexts;
        unchanged &= is_unchanged(entry) && !entry->managed_mib;
    }
    if (!unchanged || !contexts || measured <= allocated) {
        errno = EAGAIN;
        return -1;
    }
    for (struct entry *entry = file->entries; entry < entries_end(file); entry++) {
        uint64_t overhead = entry->overhead;
        uint64_t part = (measured - allocated) / contexts * entry->contexts;
        if (has_tag(entry, tag) && is_unchanged(entry))
            atomic_compare_exchange_strong(&entry->overhead, &overhead, part);
    }
    account_raise_peaks(file, account, ledger_file_used(file, tag));
    ledger_file_wake(file);
    return 0;
}

bool ledger_take_launch(struct ledger *ledger, struct launch_mark *mark)
{
    struct launch_record *record = &ledger->file->extension.launches;
    if (!record->claimed)
        return false;
    uint64_t number = record->number, nanoseconds = record->nanoseconds;
    bool is_new = record->check == (number ^ nanoseconds) && number > record->taken;
    if (is_new) {
        record->taken = number;
        *mark = (struct launch_mark){number, nanoseconds / 1e9};
    }
    record->claimed = false;
    return is_new;
}
