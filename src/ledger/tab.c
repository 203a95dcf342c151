#include "ledger/tab.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "ledger/book.h"

enum {
    RING_INTERVAL_MS = 1000, /* an owner that was down, or busy, hears a later ring */
    STALL_PAUSE_MS = 50,     /* an owner that keeps granting must not make the job spin */
    SIGNAL_RELAY_MS = 500,   /* for a launcher to pass SIGTERM on to the process that waits */
};

static bool is_stale(const struct ledger *ledger)
{
    return ledger->book->lease != ledger->lease;
}

static bool has_lapsed(const struct tab *tab)
{
    return account_tag(tab->book, tab->account) != tab->tag;
}

static uint64_t tab_used(const struct tab *tab)
{
    return book_used(tab->book, tab->tag);
}

static uint64_t limit_on(const struct terms *terms, uint64_t total)
{
    uint64_t limit = terms->limit;
    return !limit && terms->fraction > 0 && terms->fraction <= 1
               ? (uint64_t)(terms->fraction * total)
               : limit;
}

int tab_open(struct tab *tab, struct ledger *ledger, const char *uuid, uint64_t total)
{
    struct book *book = ledger->book;
    struct account *account = is_stale(ledger) ? NULL : account_open(book, uuid, &book->unnamed);
    if (!account)
        return -1;
    atomic_compare_exchange_strong(&account->terms.limit, &(uint64_t){0},
                                   limit_on(&account->terms, total));
    book->touched = true;
    entries_reap(ledger);
    uint32_t tag = account_tag(book, account);
    *tab = (struct tab){ledger,
                        book,
                        account,
                        entry_claim(ledger, tag),
                        tag,
                        account->terms.mode,
                        PTHREAD_MUTEX_INITIALIZER};
    tab->to_recover = account->refusals;
    if (tab->mode == LEDGER_ELASTIC)
        book->added.need.tracked = true;
    return tab->entry ? 0 : -1;
}

enum ledger_mode tab_mode(const struct tab *tab)
{
    return has_lapsed(tab) ? LEDGER_COUNT : tab->mode;
}

uint64_t tab_allocated(const struct tab *tab)
{
    return tab->entry->allocated;
}

uint64_t tab_context_size(const struct tab *tab)
{
    uint64_t size = tab->account->context_size;
    return tab->mode == LEDGER_FIXED && size > tab->account->terms.limit ? 0 : size;
}

static bool fits(uint64_t used, uint64_t bytes, uint64_t limit)
{
    return used <= limit && bytes <= limit - used;
}

RARE static enum verdict judge_past_ceiling(const struct tab *tab, uint64_t used, uint64_t bytes)
{
    const struct terms *terms = &tab->account->terms;
    uint64_t managed = book_managed(tab->book, tab->tag);
    if (!fits(used, bytes, terms->ceiling + managed))
        return REFUSED;
    return terms->limit >= terms->ceiling ? GRANTED : MUST_WAIT;
}

/* The verdict on `bytes` more than is in use now. */
static enum verdict judge(const struct tab *tab, enum cost cost, uint64_t bytes)
{
    const struct terms *terms = &tab->account->terms;
    uint64_t used = tab_used(tab);
    switch (tab_mode(tab)) {
    case LEDGER_FIXED:
        return fits(used, bytes, terms->limit) ? GRANTED : REFUSED;
    case LEDGER_ELASTIC:
        if (!fits(used, bytes, terms->ceiling))
            return judge_past_ceiling(tab, used, bytes);
        return fits(used, bytes, terms->limit) ? GRANTED : MUST_WAIT;
    case LEDGER_PEER:
        return cost == COST_CONTEXT ? GRANTED : REFUSED;
    default:
        return GRANTED;
    }
}

static enum verdict judge_among_living(struct tab *tab, enum cost cost, uint64_t bytes)
{
    if (judge(tab, cost, bytes) == GRANTED)
        return GRANTED;
    entries_reap(tab->ledger);
    return judge(tab, cost, bytes);
}

/*
 * Where nothing is refused, memory is counted only once the driver has granted it. A request for
 * more than the card has would otherwise pass, for a moment, as use.
 */
static bool counts_afterwards(const struct tab *tab)
{
    return tab->mode == LEDGER_COUNT || tab->mode == LEDGER_ESCAPED;
}

RARE static void hold_for_context(struct tab *tab, uint64_t change)
{
    pthread_mutex_lock(&tab->context_lock);
    tab->entry->overhead += change;
    tab->unmade += change;
    pthread_mutex_unlock(&tab->context_lock);
}

static void hold(struct tab *tab, enum cost cost, uint64_t change)
{
    if (cost == COST_CONTEXT)
        hold_for_context(tab, change);
    else
        tab->entry->allocated += change;
}

enum verdict tab_reserve(struct tab *tab, enum cost cost, uint64_t bytes)
{
    struct entry *entry = tab->entry;
    entry->activity++;
    if (!bytes || (cost == COST_MEMORY && counts_afterwards(tab)))
        return GRANTED;

    /* Judging first keeps a hopeless request out of other processes' sums. */
    enum verdict verdict;
    while ((verdict = judge_among_living(tab, cost, bytes)) == GRANTED) {
        hold(tab, cost, bytes);
        if (judge(tab, cost, 0) == GRANTED)
            return GRANTED;
        hold(tab, cost, -bytes); /* lost a race for the same room, or with a resize */
        book_wake(tab->book);
    }
    entry->activity--;
    return verdict;
}

static void raise_peak(struct tab *tab)
{
    uint64_t used = tab_used(tab);
    bool elastic = tab->mode == LEDGER_ELASTIC;
    if (used <= (elastic ? tab->book->added.need.recent_peak : tab->account->peak) ||
        has_lapsed(tab))
        return;
    if (used != tab->entry->allocated + tab->entry->overhead) {
        entries_reap(tab->ledger);
        used = tab_used(tab);
    }
    account_raise_peaks(tab->book, tab->account, used);
}

static void end_call(struct tab *tab, bool grew)
{
    tab->entry->activity += CALL_DONE - 1;
    if (grew)
        raise_peak(tab);
    else
        book_wake(tab->book);
}

void tab_settle(struct tab *tab, uint64_t reserved, int64_t change)
{
    uint64_t correction = change - (counts_afterwards(tab) ? 0 : reserved);
    if (correction)
        tab->entry->allocated += correction;
    end_call(tab, change > 0);
}

void tab_settle_context(struct tab *tab, uint64_t reserved, int change)
{
    struct entry *entry = tab->entry;
    pthread_mutex_lock(&tab->context_lock);
    tab->unmade -= reserved;
    if (change > 0) {
        entry->contexts++;
    } else if (change == 0) {
        entry->overhead -= reserved;
    } else if (entry->contexts) {
        /* Reconciling may have replaced the estimates, so each context takes its part with it. */
        uint32_t contexts = entry->contexts--;
        entry->overhead -= (entry->overhead - tab->unmade) / MAX(contexts, 1);
    }
    pthread_mutex_unlock(&tab->context_lock);
    end_call(tab, change > 0);
}

RARE void tab_note_managed(struct tab *tab, int64_t change)
{
    pthread_mutex_lock(&tab->context_lock);
    tab->managed += change;
    tab->entry->managed_mib = MIN(howmany(tab->managed, 1 << 20), UINT32_MAX);
    pthread_mutex_unlock(&tab->context_lock);
}

/* Opening the FIFO for reading too means that neither the open nor the write can block or signal.
 */
static void ring(const struct ledger *ledger)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s" LEDGER_GROW_FIFO_SUFFIX, ledger->path);
    int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    (void)!write(fd, "", 1);
    close(fd);
}

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

/* Call before looking at the ledger: any change after that ends the sleep that follows. */
static uint32_t prepare_sleep(struct book *book)
{
    uint32_t seen = book->wakeups;
    book->has_sleepers = true;
    return seen;
}

/* How much longer an allocation may wait. */
static int64_t patience_ms(struct tab *tab)
{
    if (!tab->book->added.ending)
        return INT64_MAX;
    atomic_compare_exchange_strong(&tab->waits_end_at, &(int64_t){0}, now_ms() + SIGNAL_RELAY_MS);
    return tab->waits_end_at - now_ms();
}

/* Returns false, without sleeping, once it may wait no longer. */
static bool ring_and_sleep(struct tab *tab, uint32_t seen, int64_t *next_ring)
{
    int64_t now = now_ms(), patience = patience_ms(tab);
    if (patience <= 0)
        return false;
    if (now >= *next_ring) {
        ring(tab->ledger);
        *next_ring = now + RING_INTERVAL_MS;
    }
    book_sleep(tab->book, seen, MIN(*next_ring - now, patience));
    return true;
}

RARE bool tab_wait(struct tab *tab, uint64_t bytes)
{
    bool patient = true;
    tab->entry->waiting += bytes;
    for (int64_t next_ring = 0; patient;) {
        uint32_t seen = prepare_sleep(tab->book);
        if (judge_among_living(tab, COST_MEMORY, bytes) != MUST_WAIT)
            break;
        patient = ring_and_sleep(tab, seen, &next_ring);
    }
    tab->entry->waiting -= bytes;
    return patient;
}

void tab_await_end(struct tab *tab)
{
    int64_t next_ring = 0;
    while (!has_lapsed(tab) && ring_and_sleep(tab, prepare_sleep(tab->book), &next_ring))
        continue;
}

bool tab_stall(struct tab *tab, uint64_t bytes)
{
    struct book *book = tab->book;
    uint32_t seen = prepare_sleep(book);
    if (tab_mode(tab) != LEDGER_ELASTIC || judge_among_living(tab, COST_MEMORY, bytes) == REFUSED ||
        patience_ms(tab) <= 0)
        return false;
    tab->entry->waiting += bytes;
    tab->entry->stalled++;
    ring(tab->ledger);
    nanosleep(&(struct timespec){.tv_nsec = STALL_PAUSE_MS * 1000000L}, NULL);
    book_sleep(book, seen, book->added.ending ? 0 : RING_INTERVAL_MS);
    tab->entry->stalled--;
    tab->entry->waiting -= bytes;
    return true;
}

void tab_note_refusal(struct tab *tab, uint64_t bytes, bool by_card)
{
    if (has_lapsed(tab))
        return;
    entries_reap(tab->ledger);
    tab->account->refused_size = bytes;
    tab->account->refused_used = tab_used(tab);
    tab->account->card_refusals += by_card;
    tab->to_recover = ++tab->account->refusals;
}

RARE static void note_recovery(struct tab *tab)
{
    uint64_t refusals = atomic_exchange(&tab->to_recover, 0);
    if (!has_lapsed(tab))
        raise_to(&tab->book->added.recovered[tab->account - tab->book->accounts], refusals);
}

void tab_note_success(struct tab *tab)
{
    if (tab->to_recover)
        note_recovery(tab);
}

struct view ledger_view(struct ledger *ledger, const char *uuid, uint64_t total)
{
    struct book *book = ledger->book;
    struct account *account = account_find(book, uuid);
    const struct terms *terms = account ? &account->terms : &book->unnamed;
    struct view view = {is_stale(ledger) ? LEDGER_COUNT : terms->mode, total, total};
    if (view.mode != LEDGER_FIXED && view.mode != LEDGER_ELASTIC)
        return view;

    uint64_t room = view.mode == LEDGER_FIXED ? limit_on(terms, total) : terms->ceiling;
    room = MIN(room, total);
    if (view.mode == LEDGER_FIXED)
        view.total = room;
    entries_reap(ledger);
    uint64_t used = account ? book_used(book, account_tag(book, account)) : 0;
    view.free = room - MIN(used, room);
    return view;
}
