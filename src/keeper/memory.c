#include "keeper/memory.h"

#include <sys/wait.h>

#include "base/alloc.h"
#include "ledger/need.h"

static void advise_larger_share(struct buffer *text, uint64_t need, const struct launch_spec *spec)
{
    bool capped = !spec->token;
    buffer_printf(text,
                  "; raise %s to at least %dG. That is only a lower bound, as the job may go on to "
                  "need much more; 'berth submit --gpu-mem auto' finds its size",
                  capped ? "the cap" : "--gpu-mem", (int)((need + GIB - 1) / GIB));
}

static char *explain_refusal(const struct ledger_account *account, const struct launch_spec *spec)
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
        advise_larger_share(&text, need, spec);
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

static bool may_have_been_misled(enum stop stopped, int status, const struct ledger *ledger)
{
    if (stopped)
        return stopped == STOP_RESTART && need_has_misled(ledger);
    return status != 0 && !was_killed_from_outside(status) && need_may_have_misled(ledger);
}

void memory_add_outcome(struct outcome *outcome, struct ledger *ledger,
                        const struct launch_spec *spec, int status)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    size_t count = ledger_was_charged(ledger) ? ledger_read(ledger, accounts) : 0;
    if (may_have_been_misled(outcome->stopped, status, ledger)) {
        free(outcome->message);
        outcome->message =
            xstrdup("berth had held back GPU memory to learn this job's size, which may be why it "
                    "ended; it is queued again, and will see all that there is (--gpu-mem auto)");
        outcome->misled = true;
    }

    bool failed = status != 0 && !outcome->stopped;
    uint64_t peak = 0;
    for (const struct ledger_account *account = accounts; account < accounts + count; account++) {
        peak = MAX(peak, account->peak);
        outcome->refusals += account->refusals;
        outcome->card_refusals += account->card_refusals;
        if (account->mode == LEDGER_ESCAPED && account->peak)
            outcome->escaped = true;
        if (failed && account->unrecovered && !outcome->message) {
            outcome->message = explain_refusal(account, spec);
            outcome->refused_need = account->refused_used + account->refused_size;
        }
    }
    outcome->gpu_mem_peak = present_int(peak);
}
