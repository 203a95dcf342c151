/* Prints the manual's command reference, docs/reference/commands.md. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/manual/manual.h"

static void print_escaped(const char *text, const char *special)
{
    for (; *text; text++)
        printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void print_prose(const char *text, const char *ending)
{
    print_escaped(text, "\\`*<[|");
    fputs(ending, stdout);
}

/* Lists a command's options, or for NULL the global ones. An empty table is left out. */
static void print_options(const struct command *command)
{
    struct flag *flags = command_flags(command);
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (command && streq(flag->name, global_flags[0].name))
            break; /* The global options come last. */
        fputs(flag == flags ? "\n| Option | Meaning |\n|---|---|\n| " : "| ", stdout);
        if (flag->letter)
            printf("`-%c`, ", flag->letter);
        printf("`--%s%s", flag->name, flag->value ? " " : "");
        print_escaped(flag->value ? flag->value : "", "|");
        fputs("` | ", stdout);
        print_prose(flag->help, " |\n");
    }
    free(flags);
}

static void print_command(const struct command *command)
{
    printf("\n## berth %s\n\n```\nberth %s%s%s\n```\n\n", command->name, command->name,
           *command->usage ? " " : "", command->usage);
    print_prose(command->summary, ".\n");
    if (details_are_a_table(command)) {
        printf("\n```\n%s\n```\n", command->details);
    } else if (command->details) {
        putchar('\n');
        print_prose(command->details, "\n");
    }
    print_options(
        &(struct command){.flags = command->flags, .takes = command->takes & ~TAKES_REQUEST});
    if (command->takes & TAKES_REQUEST)
        puts("\nThis command also takes the [job options](#job-options).");
    printf("\nExample:\n\n```sh\n%s\n```\n", command->example);
}

void print_command_reference(void)
{
    puts("<!-- Do not edit. `cmake --build build --target docs` generates this page. -->\n"
         "# Commands\n\n"
         "This page has the same text as `berth COMMAND --help`. See also the\n"
         "[ids, sizes and durations](../guides/queue.md#ids-sizes-and-durations) that commands\n"
         "accept, and their [exit codes](../guides/queue.md#exit-codes).\n\n"
         "| Command | Purpose |\n|---|---|");
    for (const struct command *const *command = commands; *command; command++) {
        printf("| [`%s`](#berth-%s) | ", (*command)->name, (*command)->name);
        print_prose((*command)->summary, " |\n");
    }
    puts("\n## Global options\n\nEvery command takes these options.");
    print_options(NULL);
    puts("\n## Job options\n\nThese options say what a job needs and how berth runs it.");
    print_options(&(struct command){.takes = TAKES_REQUEST});
    for (const struct command *const *command = commands; *command; command++)
        print_command(*command);
}
