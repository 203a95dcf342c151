#include "client/worker.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

struct ledger *berth_private_ledger(void)
{
    const char *paths = getenv(LEDGER_VARIABLE), *outer = getenv(OUTER_LEDGER_VARIABLE);
    if (!paths || (outer && streq(paths, outer)))
        return NULL;
    char *innermost = xstrndup(paths, strcspn(paths, ":"));
    struct ledger *ledger = ledger_open(innermost);
    free(innermost);
    return ledger;
}

void berth_private_read(struct ledger *ledger, struct worker_reading *reading)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    size_t count = ledger_was_charged(ledger) ? ledger_read(ledger, accounts) : 0;
    *reading = (struct worker_reading){0};
    for (size_t i = 0; i < count; i++) {
        reading->allocated += accounts[i].allocated;
        reading->refusals += accounts[i].refusals;
    }
}

static char *explain(const struct ledger_account *account)
{
    struct buffer text = {0};
    buffer_printf(&text, "out of GPU memory: the task asked for %s while its worker held %s",
                  format_size(account->refused_size).text, format_size(account->refused_used).text);
    if (account->mode == LEDGER_PEER)
        buffer_printf(&text, " on a GPU that is only its peer; raise gpus to allocate there");
    else if (account->mode != LEDGER_FIXED)
        buffer_printf(&text, ", which is more than the GPU has free; use less, or a larger GPU");
    else
        buffer_printf(&text, " of its %s share; %s", format_size(account->limit).text,
                      account->refused_used + account->refused_size > account->limit
                          ? "raise gpu_mem, perhaps by much more than that, or set it to \"auto\""
                          : "others had filled the card, as 'berth gpus' shows");
    return buffer_take(&text);
}

char *berth_private_explain_refusal(struct ledger *ledger)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    size_t count = ledger_read(ledger, accounts);
    for (size_t i = 0; i < count; i++)
        if (accounts[i].unrecovered)
            return explain(&accounts[i]);
    return NULL;
}
