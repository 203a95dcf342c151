#include "cli/hints.h"

#include "base/alloc.h"
#include "base/text.h"

/* These are only hints and not aliases, so that every word stays free for a later use. */
struct synonyms {
    const char *name;
    const char *others[6];
};

static const struct synonyms of_commands[] = {
    {"run", {"exec"}},
    {"submit", {"add", "start", "batch", "enqueue"}},
    {"ls", {"list", "status", "queue", "jobs", "ps"}},
    {"show", {"info", "inspect", "describe"}},
    {"logs", {"tail", "cat", "output"}},
    {"results", {"rank", "best"}},
    {"report", {"plot"}},
    {"top", {"watch", "monitor"}},
    {"cancel", {"kill", "stop", "abort"}},
    {"edit", {"update", "modify"}},
    {"retry", {"rerun", "restart", "resubmit"}},
    {"rm", {"remove", "delete", "del", "clean"}},
    {"gpus", {"smi", "devices"}},
    {"doctor", {"test", "check"}},
    {"--version", {"version"}},
};

static const struct synonyms of_options[] = {
    {"gpus", {"g", "gres"}},
    {"gpu-mem", {"memory", "vram"}},
    {"host-mem", {"ram"}},
    {"cpus", {"cores", "threads"}},
    {"name", {"job-name", "label"}},
    {"after", {"depends", "depends-on", "dependency"}},
    {"timeout", {"time", "time-limit", "walltime"}},
    {"retries", {"retry"}},
    {"max-parallel", {"j", "jobs", "parallel"}},
    {"wait", {"follow"}},
    {"rank-by", {"min", "max", "sort"}},
    {"min", {"sort", "sort-by", "rank-by", "best", "metric"}},
    {"top", {"n", "limit", "head"}},
    {"state", {"status", "running", "queued", "failed", "done"}},
};

static bool is_called(const struct synonyms *synonyms, const char *typed)
{
    for (const char *const *other = synonyms->others; *other; other++)
        if (streq(*other, typed))
            return true;
    return false;
}

const char *hint_command(const char *typed, const struct command *const *known)
{
    struct guess guess = {typed};
    for (size_t i = 0; i < LENGTH(of_commands); i++)
        if (is_called(&of_commands[i], typed))
            return of_commands[i].name;
    for (; *known; known++)
        guess_offer(&guess, (*known)->name);
    return guess.best;
}

const char *hint_option(const char *typed, const struct flag *known)
{
    struct guess guess = {typed};
    for (; known->name; known++) {
        for (size_t i = 0; i < LENGTH(of_options); i++)
            if (streq(of_options[i].name, known->name) && is_called(&of_options[i], typed))
                return known->name;
        guess_offer(&guess, known->name);
    }
    return guess.best;
}
