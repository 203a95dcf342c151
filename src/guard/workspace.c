#include "guard/workspace.h"

#include <sys/param.h>

#include "guard/environment.h"
#include "guard/flush.h"

/*
 * A program that holds less than this has only just started CUDA. It sees the true free memory,
 * because some programs set their limit or place their model by their first reading.
 */
#define MIN_ALLOCATED (32 * MIB)

/* The driver rounds blocks up to this. */
#define PAGE (2 * MIB)

/* A block that is kept for longer than this counts as need. */
#define MAX_OPTIONAL_SECONDS 10.0

/* Programs allocate a fraction of the free memory, and some fail if it is 0. */
#define MIN_SHOWN (64 * MIB)

/* A program that reads the free memory repeatedly without allocating is waiting for room. */
#define POLLING_SECONDS 3.0
#define POLLING_READINGS 3

/* These track the readings of free memory since the process last allocated. */
static _Atomic int readings;
static _Atomic double first_reading;

/* This thread's last report of free memory, kept until the thread has allocated. */
static _Thread_local struct {
    struct gpu *gpu;
    uint64_t left;
    bool understated;
    uint32_t id;    /* the block whose pages are still being allocated, or 0 */
    uint64_t taken; /* the size of that block so far */
} report;

/* The process's newest block that may turn out to be optional. */
static _Atomic uint32_t newest_id;
static _Atomic double newest_since;

static bool note_polling(void)
{
    if (readings++ == 0)
        first_reading = now();
    return readings >= POLLING_READINGS && now() - first_reading >= POLLING_SECONDS;
}

uint64_t workspace_report(struct gpu *gpu, uint64_t available)
{
    if (!gpu || !gpu->elastic)
        return available;
    struct need_status status = need_get_status(gpu->elastic);
    if (!status.advice.may_refuse_early || ledger_handle_allocated(gpu->elastic) < MIN_ALLOCATED)
        return available;

    bool understates = status.advice.may_understate && !note_polling();
    uint64_t size = MAX(MAX(status.limit, status.advice.shown_size), status.used + MIN_SHOWN);
    uint64_t shown = understates ? MIN(available, (size - status.used) / PAGE * PAGE) : available;
    if (shown < available)
        need_note_understated(gpu->elastic);
    /* After a refusal, a program reads the free memory only for its error message. */
    if (!is_recovering())
        report = (__typeof__(report)){gpu, shown, understates};
    return shown;
}

static bool is_overdue(void)
{
    return now() - newest_since > MAX_OPTIONAL_SECONDS;
}

void workspace_before(struct charge *charge)
{
    struct ledger_handle *handle = charge->gpu->elastic;
    readings = 0;
    if (newest_id && is_overdue())
        need_close_block(handle, atomic_exchange(&newest_id, 0), false);
    if (report.gpu != charge->gpu)
        return;
    /* A block may be up to a page larger than what was asked for. */
    if (charge->bytes > report.left + PAGE) {
        need_close_block(handle, report.id, false);
        report.gpu = NULL;
    } else if (report.id) {
        need_resize_block(handle, report.id, report.taken + charge->bytes);
        charge->workspace = report.id;
    } else {
        charge->workspace = need_open_block(handle, charge->bytes, !report.understated);
    }
}

void workspace_after(const struct charge *charge)
{
    struct ledger_handle *handle = charge->gpu->elastic;
    if (!charge->workspace)
        return;
    if (charge->result != CUDA_SUCCESS) {
        /* The report stays valid, because a smaller request may follow. */
        need_close_block(handle, charge->workspace, false);
        report.left += report.taken;
        report.id = report.taken = 0;
        return;
    }
    report.id = charge->workspace;
    report.taken += charge->bytes;
    report.left -= MIN(charge->bytes, report.left);
    need_resize_block(handle, report.id, report.taken);
    newest_since = now();
    newest_id = report.id;
    if (charge->form != FORM_PAGE)
        report.gpu = NULL;
}

void workspace_note_mapped(void)
{
    report.gpu = NULL;
}

/* A block that is freed after a refusal was part of a cache, so it is not a workspace. */
void workspace_note_freed(struct gpu *gpu, uint32_t id)
{
    if (atomic_compare_exchange_strong(&newest_id, &(uint32_t){id}, 0))
        need_close_block(gpu->elastic, id, !is_overdue() && !is_recovering());
}
