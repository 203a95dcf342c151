/* Prints the man page, in roff. */
#include <stdio.h>

#include "cli/command.h"
#include "cli/manual/manual.h"
#include "model/edit.h"

/* Options that several commands take are described once, in a section of their own. */
static const struct group {
    enum takes takes;
    const char *title;
    const struct request_option *options;
} groups[] = {
    {TAKES_REQUEST, "JOB OPTIONS", request_options},
    {TAKES_QUEUE, "QUEUE OPTIONS", queue_option_table},
    {TAKES_SWEEP, "SWEEP OPTIONS", sweep_option_table},
    {TAKES_SWEEP, "SEARCH OPTIONS", objective_options},
    {0},
};

/* Unescaped, roff curls quotes and shortens dashes, and a copied command would not run. */
static void print_escaped(const char *text)
{
    for (const char *c = text; *c; c++) {
        if (*c == '.' && (c == text || c[-1] == '\n'))
            fputs("\\&", stdout);
        if (*c == '-')
            fputs("\\-", stdout);
        else if (*c == '\\')
            fputs("\\e", stdout);
        else if (*c == '\'')
            fputs("\\(aq", stdout);
        else
            putchar(*c);
    }
}

static void print_between(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_escaped(text);
    fputs(after, stdout);
}

static void print_flag(const struct flag *flag)
{
    puts(".TP");
    if (flag->letter)
        printf("\\fB\\-%c\\fR, ", flag->letter);
    print_between("\\fB\\-\\-", flag->name, "\\fR");
    if (flag->value)
        print_between(" \\fI", flag->value, "\\fR");
    print_between("\n", flag->help, "\n");
}

static void print_flags(const struct flag *flags)
{
    for (; flags && flags->name; flags++)
        print_flag(flags);
}

static void print_command(const struct command *command)
{
    printf(".SS %s\n\\fBberth %s\\fR ", command->name, command->name);
    print_between("", command->usage, "\n.PP\n");
    print_between("", command->summary, ".\n");
    if (command->details)
        print_between(details_are_a_table(command) ? ".PP\n.nf\n" : "", command->details,
                      "\n.fi\n");
    for (const struct group *group = groups; group->takes; group++)
        if (command->takes & group->takes)
            printf(".br\nIt takes the \\fB%s\\fR.\n", group->title);
    print_flags(command->flags);
    for (const struct request_option *option = NULL;
         command == &command_edit && (option = edit_option_after(option));)
        print_flag(&(struct flag){option->name, option->value, option->help});
    print_between(".PP\nExample:\n.RS\n.EX\n", command->example, "\n.EE\n.RE\n");
}

void print_man_page(void)
{
    puts(".TH BERTH 1 \"\" \"berth " BERTH_VERSION "\"\n"
         ".nh\n.ad l\n"
         ".SH NAME\n"
         "berth \\- run your jobs on the GPUs you have\n"
         ".SH SYNOPSIS\n"
         "\\fBberth\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n"
         ".SH DESCRIPTION\n"
         "berth gives each job a place and a share of GPU memory, and no job can take more.\n"
         "It needs no root and no configuration, and its daemon starts on first use.\n"
         ".PP\n"
         "A job or batch has an id such as 17, and the third job of that batch is 17.3.\n"
         "A batch's id works wherever a job's does, and so do last and a name.\n"
         ".SH OPTIONS");
    print_flags(global_flags);
    puts(".SH COMMANDS");
    for (const struct command *const *command = commands; *command; command++)
        print_command(*command);
    for (const struct group *group = groups; group->takes; group++) {
        printf(".SH %s\n", group->title);
        for (const struct request_option *option = group->options; option->name; option++)
            print_flag(&(struct flag){option->name, option->value, option->help});
    }
    printf(".SH EXIT STATUS\n"
           "0 on success, %d if the work or a job in it failed, and %d for wrong usage or a\n"
           "refused request. \\fBrun\\fR and \\fBcap\\fR exit as their command does, and keep %d\n"
           "to 127 for their own failures.\n",
           EXIT_WORK_FAILED, EXIT_USAGE, EXIT_OWN_FAILURE);
    puts(".SH FILES\n"
         ".TP\n"
         "\\fI$XDG_STATE_HOME/berth\\fR, or \\fI\\(ti/.local/state/berth\\fR\n"
         "The queue, the logs and the jobs' folders.\n"
         "\\fBBERTH_HOME\\fR names another place, with a daemon of its own.");
}
