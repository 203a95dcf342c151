#include "keeper/memory.h"

#include <sys/wait.h>

#include "base/alloc.h"
#include "base/text.h"
#include "ledger/need.h"

static void advise_larger_share(struct buffer *text, uint64_t need, const json_t *order)
{
    bool capped = !get(order, "token");
    buffer_printf(text,
                  "; raise %s to at least %dG. That is only a lower bound, as the job may go on to "
                  "need much more; 'berth submit --gpu-mem auto' finds its size",
                  capped ? "the cap" : "--gpu-mem", (int)((need + GIB - 1) / GIB));
}

static char *explain_refusal(const struct ledger_account *account, const json_t *order)
{
    struct buffer text = {0};
    uint64_t need = account->refused_used + account->refused_size;
    buffer_printf(&text, "out of GPU memory: the job asked for %s while it held %s",
                  format_size(account->refused_size).text, format_size(account->refused_used).text);
    if (account->mode == LEDGER_FIXED)
        buffer_printf(&text, " of its %s share", format_size(account->limit).text);

    if (account->mode == LEDGER_PEER)
        buffer_printf(&text, " on a GPU that is only its peer; raise --gpus to allocate there");
    else if (account->mode == LEDGER_FIXED && need > account->limit)
        advise_larger_share(&text, need, order);
    else if (account->mode == LEDGER_FIXED)
        buffer_printf(&text, ", and others had filled the card; see 'berth gpus', and pick another "
                             "with --devices");
    else
        buffer_printf(&text, ", which is more than the GPU has free; use less, or pick a larger "
                             "GPU with --devices");
    return buffer_take(&text);
}

static bool was_killed_from_outside(int status)
{
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

static bool may_have_been_misled(const struct attempt *attempt, const struct ledger *ledger)
{
    if (attempt->stopped)
        return attempt->stopped == STOP_RESTART && need_has_misled(ledger);
    return attempt->status != 0 && !was_killed_from_outside(attempt->status) &&
           need_may_have_misled(ledger);
}

void memory_add_outcome(struct attempt *attempt, struct ledger *ledger, json_t *outcome)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    size_t count = ledger_was_charged(ledger) ? ledger_read(ledger, accounts) : 0;
    if (may_have_been_misled(attempt, ledger)) {
        free(attempt->message);
        attempt->message =
            xstrdup("berth had held back GPU memory to learn this job's size, which may be why it "
                    "ended; it is queued again, and will see all that there is (--gpu-mem auto)");
        put_bool(outcome, "misled", true);
    }

    bool failed = attempt->status != 0 && !attempt->stopped;
    uint64_t peak = 0, refusals = 0, card_refusals = 0;
    for (const struct ledger_account *account = accounts; account < accounts + count; account++) {
        peak = MAX(peak, account->peak);
        refusals += account->refusals;
        card_refusals += account->card_refusals;
        if (account->mode == LEDGER_ESCAPED && account->peak)
            put_bool(outcome, "escaped", true);
        if (failed && account->unrecovered && !attempt->message) {
            attempt->message = explain_refusal(account, attempt->order);
            put_int(outcome, "refused_need", account->refused_used + account->refused_size);
        }
    }
    put_int(outcome, "gpu_mem_peak", peak);
    put_int(outcome, "refusals", refusals);
    put_int(outcome, "card_refusals", card_refusals);
}
