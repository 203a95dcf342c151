/* Each command is described by one table entry, which drives both parsing and help. */
#pragma once

#include "client/submission.h"

enum { EXIT_WORK_FAILED = 1, EXIT_USAGE = 2, EXIT_OWN_FAILURE = 125 };

/* How long finished work stays in a listing without --all. */
#define RECENT_SECONDS (24 * 3600)

struct flag {
    const char *name;
    const char *value; /* the value's placeholder in the help, or NULL for a switch */
    const char *help;
    char letter;
    bool passed_on; /* it goes to libberth as an option of the job */
    bool repeats;   /* it may be given several times, and its values collect in an array */
};

#define JSON_FLAG                                                                                  \
    {                                                                                              \
        "json", NULL, "print JSON"                                                                 \
    }

struct invocation {
    const struct command *command;
    struct berth *client;
    json_t *flags;   /* the command's own flags by name: a string, an array, or true for a switch */
    json_t *options; /* the options of a job or sweep, as "name=value" and "name" */
    struct strings arguments;
    char **words;          /* the command that the job runs, or NULL */
    struct upload *upload; /* the snapshot and trials from another machine, or NULL */
};

enum takes {
    TAKES_REQUEST = 1,  /* the options of a job */
    TAKES_SWEEP = 2,    /* the options of a sweep */
    TAKES_WORDS = 4,    /* a command to run, after its arguments */
    PASSES_STATUS = 8,  /* it exits as the job does, so its own failures exit with 125 */
    TAKES_QUEUE = 16,   /* the options of work that runs later */
    TAKES_OTHERS = 32,  /* unknown options and all that follows --, in order among its arguments */
    TAKES_CHANGES = 64, /* the options that can be changed after submission */
};

enum { MANY = 1 << 30 };

struct command {
    const char *name;
    const char *usage; /* what follows the name */
    const char *summary;
    const char *details; /* may be NULL */
    const char *example;
    const struct flag *flags;       /* ends with a NULL name; may be NULL */
    const struct flag *hidden_flag; /* for berth's own scripts, so no help lists it; may be NULL */
    unsigned takes;
    int least_arguments, most_arguments;

    /* Returns the exit code, or -1 with the error filled. */
    int (*run)(struct invocation *invocation, struct error *err);
};

/* Every command, in the order in which the help lists them. The array ends with NULL. */
extern const struct command *const commands[];
extern const struct flag global_flags[];

extern const struct command command_run, command_submit, command_sweep, command_ls, command_show,
    command_why, command_logs, command_wait, command_cancel, command_retry, command_hold,
    command_release, command_rm, command_results, command_metrics, command_gpus, command_doctor,
    command_pause, command_resume, command_daemon, command_cap, command_report, command_top,
    command_remote, command_worker, command_fetch, command_view, command_edit, command_requeue;

/* Returns every flag that a command accepts, ending with a NULL name. The caller frees it. */
struct flag *command_flags(const struct command *command);

/* Returns how many of the command's first arguments are ids. That may be MANY. */
int command_id_count(const struct command *command);

/* Parses the whole command line. `command` stays NULL if the line names none. */
int invocation_parse(struct invocation *invocation, char **argv, struct error *err);
void invocation_free(struct invocation *invocation);

/* Says that a word is no option of the command, and suggests one that is. Returns -1. */
int refuse_unknown_option(const struct command *command, const char *word, struct error *err);

static inline bool has_flag(const struct invocation *invocation, const char *name)
{
    return get(invocation->flags, name) != NULL;
}

bool has_option(const struct invocation *invocation, const char *option);

/* Leaves `value` unchanged if the flag was not given. */
int flag_integer(const struct invocation *invocation, const char *name, int64_t least,
                 int64_t *value, struct error *err);

int check_ids_or_all(const struct invocation *invocation, struct error *err);

/* Prints the help for one command, or the list of commands if `command` is NULL. */
void print_help(const struct command *command);
