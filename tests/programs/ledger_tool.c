/*
 * A lease's owner, for tests of the guard that have no daemon.
 *
 *   ledger_tool PATH create|reset [UUID MODE LIMIT FRACTION CEILING]...
 *   ledger_tool PATH read                           one JSON object a line
 *   ledger_tool PATH launch                         takes a mark, and prints NUMBER TIME if any
 *   ledger_tool PATH resize|ceiling UUID SIZE
 *   ledger_tool PATH reconcile UUID PID SIZE        exits 1 if the process has escaped
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu.h"
#include "ledger/ledger.h"

static const char *const modes[] = {"count", "fixed", "elastic", "peer", "escaped"};

static enum ledger_mode parse_mode(const char *name)
{
    for (enum ledger_mode mode = LEDGER_COUNT; mode <= LEDGER_ESCAPED; mode++)
        if (strcmp(modes[mode], name) == 0)
            return mode;
    errx(2, "unknown mode '%s'", name);
}

static void reset(struct ledger *ledger, char **words, int word_count)
{
    struct ledger_terms terms[LEDGER_MAX_GPUS];
    int count = 0;
    for (; count < word_count / 5 && count < LEDGER_MAX_GPUS; count++, words += 5) {
        terms[count] = (struct ledger_terms){"", parse_mode(words[1]), parse_bytes(words[2]),
                                             strtod(words[3], NULL), parse_bytes(words[4])};
        snprintf(terms[count].uuid, LEDGER_UUID_SIZE, "%s", words[0]);
    }
    ledger_reset(ledger, terms, count);
}

static void print(struct ledger *ledger)
{
#define FIELD(name) printf(", \"" #name "\": %" PRIu64, accounts[i].name)
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    for (size_t i = 0, count = ledger_read(ledger, accounts); i < count; i++) {
        printf("{\"uuid\": \"%s\", \"mode\": \"%s\"", accounts[i].uuid, modes[accounts[i].mode]);
        FIELD(limit);
        FIELD(used);
        FIELD(allocated);
        FIELD(peak);
        FIELD(wanted);
        FIELD(refusals);
        FIELD(card_refusals);
        FIELD(refused_size);
        FIELD(refused_used);
        puts("}");
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "give a ledger's path and a command");
    const char *path = argv[1], *command = argv[2];
    bool create = strcmp(command, "create") == 0, escaped = false;
    struct ledger *ledger = create ? ledger_create(path) : ledger_open(path);
    if (!ledger)
        err(2, "%s", path);

    if (create || strcmp(command, "reset") == 0) {
        reset(ledger, argv + 3, argc - 3);
    } else if (strcmp(command, "read") == 0) {
        print(ledger);
    } else if (strcmp(command, "launch") == 0) {
        struct launch_mark mark;
        if (ledger_take_launch(ledger, &mark))
            printf("%" PRIu64 " %.9f\n", mark.number, mark.at);
    } else if (strcmp(command, "resize") == 0 && argc == 5) {
        printf("%" PRIu64 "\n", ledger_resize(ledger, argv[3], parse_bytes(argv[4])));
    } else if (strcmp(command, "ceiling") == 0 && argc == 5) {
        ledger_set_ceiling(ledger, argv[3], parse_bytes(argv[4]));
    } else if (strcmp(command, "reconcile") == 0 && argc == 6) {
        ledger_begin_reconcile(ledger);
        pid_t pid = strtol(argv[4], NULL, 10);
        escaped = ledger_reconcile(ledger, argv[3], pid, parse_bytes(argv[5])) < 0;
    } else {
        errx(2, "cannot understand '%s'", command);
    }
    ledger_close(ledger);
    return escaped;
}
