#include "ledger/ledger_handle.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "ledger/ledger_file.h"

enum {
    REQUEST_INTERVAL_MS = 1000, /* requests repeat, in case the owner was down or busy */
    STALL_PAUSE_MS = 50,        /* stops the job from spinning while the owner keeps granting */
    SIGNAL_RELAY_MS = 500,      /* time for a launcher to pass SIGTERM to a waiting process */
};

static bool is_stale(const struct ledger *ledger)
{
    return ledger->file->generation != ledger->generation;
}

static bool lease_has_ended(const struct ledger_handle *handle)
{
    return account_tag(handle->file, handle->account) != handle->tag;
}

static uint64_t account_used(const struct ledger_handle *handle)
{
    return ledger_file_used(handle->file, handle->tag);
}

static uint64_t limit_on(const struct terms *terms, uint64_t total)
{
    uint64_t limit = terms->limit;
    return !limit && terms->fraction > 0 && terms->fraction <= 1
               ? (uint64_t)(terms->fraction * total)
               : limit;
}

int ledger_handle_open(struct ledger_handle *handle, struct ledger *ledger, const char *uuid,
                       uint64_t total)
{
    struct ledger_file *file = ledger->file;
    struct account *account =
        is_stale(ledger) ? NULL : account_open(file, uuid, &file->default_terms);
    if (!account)
        return -1;
    atomic_compare_exchange_strong(&account->terms.limit, &(uint64_t){0},
                                   limit_on(&account->terms, total));
    file->charged = true;
    entries_reap(ledger);
    uint32_t tag = account_tag(file, account);
    *handle = (struct ledger_handle){ledger,
                                     file,
                                     account,
                                     entry_claim(ledger, tag),
                                     tag,
                                     .mode = account->terms.mode,
                                     .context_lock = PTHREAD_MUTEX_INITIALIZER};
    handle->pending_refusals = account->refusals;
    if (handle->mode == LEDGER_ELASTIC)
        file->extension.need.tracked = true;
    return handle->entry ? 0 : -1;
}

enum ledger_mode ledger_handle_mode(const struct ledger_handle *handle)
{
    return lease_has_ended(handle) ? LEDGER_COUNT : handle->mode;
}

uint64_t ledger_handle_allocated(const struct ledger_handle *handle)
{
    return handle->entry->allocated;
}

uint64_t ledger_handle_context_size(const struct ledger_handle *handle)
{
    uint64_t size = handle->account->context_size;
    return handle->mode == LEDGER_FIXED && size > handle->account->terms.limit ? 0 : size;
}

static bool fits(uint64_t used, uint64_t bytes, uint64_t limit)
{
    return used <= limit && bytes <= limit - used;
}

COLD static enum ledger_verdict judge_past_ceiling(const struct ledger_handle *handle,
                                                   uint64_t used, uint64_t bytes)
{
    const struct terms *terms = &handle->account->terms;
    uint64_t managed = ledger_file_managed(handle->file, handle->tag);
    if (!fits(used, bytes, terms->ceiling + managed))
        return REFUSED;
    return terms->limit >= terms->ceiling ? GRANTED : MUST_WAIT;
}

/* Decides whether the job may use `bytes` more than it does now. */
static enum ledger_verdict judge(const struct ledger_handle *handle, enum cost cost, uint64_t bytes)
{
    const struct terms *terms = &handle->account->terms;
    uint64_t used = account_used(handle);
    switch (ledger_handle_mode(handle)) {
    case LEDGER_FIXED:
        return fits(used, bytes, terms->limit) ? GRANTED : REFUSED;
    case LEDGER_ELASTIC:
        if (!fits(used, bytes, terms->ceiling))
            return judge_past_ceiling(handle, used, bytes);
        return fits(used, bytes, terms->limit) ? GRANTED : MUST_WAIT;
    case LEDGER_PEER:
        return cost == COST_CONTEXT ? GRANTED : REFUSED;
    default:
        return GRANTED;
    }
}

static enum ledger_verdict judge_after_reaping(struct ledger_handle *handle, enum cost cost,
                                               uint64_t bytes)
{
    if (judge(handle, cost, bytes) == GRANTED)
        return GRANTED;
    entries_reap(handle->ledger);
    return judge(handle, cost, bytes);
}

/*
 * In modes that refuse nothing, memory counts only after the driver has granted it. Otherwise a
 * request for more than the GPU has would briefly show as usage.
 */
static bool counts_afterwards(const struct ledger_handle *handle)
{
    return handle->mode == LEDGER_COUNT || handle->mode == LEDGER_ESCAPED;
}

COLD static void add_context_usage(struct ledger_handle *handle, uint64_t change)
{
    pthread_mutex_lock(&handle->context_lock);
    handle->entry->overhead += change;
    handle->reserved_overhead += change;
    pthread_mutex_unlock(&handle->context_lock);
}

static void add_usage(struct ledger_handle *handle, enum cost cost, uint64_t change)
{
    if (cost == COST_CONTEXT)
        add_context_usage(handle, change);
    else
        handle->entry->allocated += change;
}

enum ledger_verdict ledger_handle_reserve(struct ledger_handle *handle, enum cost cost,
                                          uint64_t bytes)
{
    struct entry *entry = handle->entry;
    entry->activity++;
    if (!bytes || (cost == COST_MEMORY && counts_afterwards(handle)))
        return GRANTED;

    /* Checking before adding keeps a request that cannot fit out of other processes' sums. */
    enum ledger_verdict verdict;
    while ((verdict = judge_after_reaping(handle, cost, bytes)) == GRANTED) {
        add_usage(handle, cost, bytes);
        if (judge(handle, cost, 0) == GRANTED)
            return GRANTED;
        add_usage(handle, cost, -bytes); /* another allocation or a resize came first */
        ledger_file_wake(handle->file);
    }
    entry->activity--;
    return verdict;
}

static void raise_peak(struct ledger_handle *handle)
{
    uint64_t used = account_used(handle);
    bool elastic = handle->mode == LEDGER_ELASTIC;
    if (used <= (elastic ? handle->file->extension.need.recent_peak : handle->account->peak) ||
        lease_has_ended(handle))
        return;
    if (used != handle->entry->allocated + handle->entry->overhead) {
        entries_reap(handle->ledger);
        used = account_used(handle);
    }
    account_raise_peaks(handle->file, handle->account, used);
}

static void end_call(struct ledger_handle *handle, bool grew)
{
    handle->entry->activity += CALL_DONE - 1;
    if (grew)
        raise_peak(handle);
    else
        ledger_file_wake(handle->file);
}

void ledger_handle_settle(struct ledger_handle *handle, uint64_t reserved, int64_t change)
{
    uint64_t correction = change - (counts_afterwards(handle) ? 0 : reserved);
    if (correction)
        handle->entry->allocated += correction;
    end_call(handle, change > 0);
}

void ledger_handle_settle_context(struct ledger_handle *handle, uint64_t reserved, int change)
{
    struct entry *entry = handle->entry;
    pthread_mutex_lock(&handle->context_lock);
    handle->reserved_overhead -= reserved;
    if (change > 0) {
        entry->contexts++;
    } else if (change == 0) {
        entry->overhead -= reserved;
    } else if (entry->contexts) {
        /* Reconciling may have replaced the estimates, so refund an equal part of the overhead. */
        uint32_t contexts = entry->contexts--;
        entry->overhead -= (entry->overhead - handle->reserved_overhead) / MAX(contexts, 1);
    }
    pthread_mutex_unlock(&handle->context_lock);
    end_call(handle, change > 0);
}

COLD void ledger_handle_note_managed(struct ledger_handle *handle, int64_t change)
{
    pthread_mutex_lock(&handle->context_lock);
    handle->managed += change;
    handle->entry->managed_mib = MIN(howmany(handle->managed, 1 << 20), UINT32_MAX);
    pthread_mutex_unlock(&handle->context_lock);
}

/* The FIFO is opened for reading too, so neither call can block or raise SIGPIPE. */
static void request_growth(const struct ledger *ledger)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s" LEDGER_GROW_FIFO_SUFFIX, ledger->path);
    int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    (void)!write(fd, "", 1);
    close(fd);
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static int64_t now_ms(void)
{
    return now_ns() / 1000000;
}

/* Call this before reading the ledger, so that any later change ends the next sleep. */
static uint32_t prepare_sleep(struct ledger_file *file)
{
    uint32_t seen = file->wakeups;
    file->has_sleepers = true;
    return seen;
}

static int64_t wait_left_ms(struct ledger_handle *handle)
{
    if (!handle->file->extension.ending)
        return INT64_MAX;
    atomic_compare_exchange_strong(&handle->waits_end_at, &(int64_t){0},
                                   now_ms() + SIGNAL_RELAY_MS);
    return handle->waits_end_at - now_ms();
}

/* Returns false, without sleeping, if the allocation may not wait any longer. */
static bool request_and_sleep(struct ledger_handle *handle, uint32_t seen, int64_t *next_request)
{
    int64_t now = now_ms(), left = wait_left_ms(handle);
    if (left <= 0)
        return false;
    if (now >= *next_request) {
        request_growth(handle->ledger);
        *next_request = now + REQUEST_INTERVAL_MS;
    }
    ledger_file_sleep(handle->file, seen, MIN(*next_request - now, left));
    return true;
}

COLD bool ledger_handle_wait(struct ledger_handle *handle, uint64_t bytes)
{
    bool may_wait = true;
    handle->entry->waiting += bytes;
    for (int64_t next_request = 0; may_wait;) {
        uint32_t seen = prepare_sleep(handle->file);
        if (judge_after_reaping(handle, COST_MEMORY, bytes) != MUST_WAIT)
            break;
        may_wait = request_and_sleep(handle, seen, &next_request);
    }
    handle->entry->waiting -= bytes;
    return may_wait;
}

void ledger_handle_await_end(struct ledger_handle *handle)
{
    int64_t next_request = 0;
    while (!lease_has_ended(handle) &&
           request_and_sleep(handle, prepare_sleep(handle->file), &next_request))
        continue;
}

bool ledger_handle_stall(struct ledger_handle *handle, uint64_t bytes)
{
    struct ledger_file *file = handle->file;
    uint32_t seen = prepare_sleep(file);
    if (ledger_handle_mode(handle) != LEDGER_ELASTIC ||
        judge_after_reaping(handle, COST_MEMORY, bytes) == REFUSED || wait_left_ms(handle) <= 0)
        return false;
    handle->entry->waiting += bytes;
    handle->entry->stalled++;
    request_growth(handle->ledger);
    nanosleep(&(struct timespec){.tv_nsec = STALL_PAUSE_MS * 1000000L}, NULL);
    ledger_file_sleep(file, seen, file->extension.ending ? 0 : REQUEST_INTERVAL_MS);
    handle->entry->stalled--;
    handle->entry->waiting -= bytes;
    return true;
}

void ledger_handle_note_refusal(struct ledger_handle *handle, uint64_t bytes, bool by_driver)
{
    if (lease_has_ended(handle))
        return;
    entries_reap(handle->ledger);
    handle->account->refused_size = bytes;
    handle->account->refused_used = account_used(handle);
    handle->account->card_refusals += by_driver;
    handle->pending_refusals = ++handle->account->refusals;
}

COLD static void note_recovery(struct ledger_handle *handle)
{
    uint64_t refusals = atomic_exchange(&handle->pending_refusals, 0);
    if (!lease_has_ended(handle))
        raise_to(&handle->file->extension.recovered[handle->account - handle->file->accounts],
                 refusals);
}

void ledger_handle_note_success(struct ledger_handle *handle)
{
    if (handle->pending_refusals)
        note_recovery(handle);
}

COLD static void mark_launch(struct launch_record *record)
{
    if (atomic_exchange(&record->claimed, true))
        return;
    /*
     * Other threads may have launched since this one counted, so the count is read with the time.
     */
    uint64_t number = record->count, nanoseconds = now_ns();
    record->number = number;
    record->nanoseconds = nanoseconds;
    record->check = number ^ nanoseconds;
}

void ledger_handle_count_launch(struct ledger_handle *handle)
{
    struct launch_record *record = &handle->file->extension.launches;
    if (lease_has_ended(handle))
        return;
    record->count++;
    if (!record->claimed)
        mark_launch(record);
}

struct ledger_view ledger_view(struct ledger *ledger, const char *uuid, uint64_t total)
{
    struct ledger_file *file = ledger->file;
    struct account *account = account_find(file, uuid);
    const struct terms *terms = account ? &account->terms : &file->default_terms;
    struct ledger_view view = {is_stale(ledger) ? LEDGER_COUNT : terms->mode, total, total};
    if (view.mode != LEDGER_FIXED && view.mode != LEDGER_ELASTIC)
        return view;

    uint64_t room = view.mode == LEDGER_FIXED ? limit_on(terms, total) : terms->ceiling;
    room = MIN(room, total);
    if (view.mode == LEDGER_FIXED)
        view.total = room;
    entries_reap(ledger);
    uint64_t used = account ? ledger_file_used(file, account_tag(file, account)) : 0;
    view.free = room - MIN(used, room);
    return view;
}
