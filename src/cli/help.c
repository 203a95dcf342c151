#include <stdio.h>

#include "base/alloc.h"
#include "cli/command.h"

static void print_flags(const struct command *command)
{
    struct flag *flags = command_flags(command);
    puts("\nOptions:");
    for (const struct flag *flag = flags; flag->name; flag++) {
        int width = flag->letter ? printf("  -%c, --%s", flag->letter, flag->name)
                                 : printf("  --%s", flag->name);
        if (flag->value)
            width += printf(" %s", flag->value);
        printf(width < 21 ? "%*s%s\n" : "\n%*s%s\n", width < 21 ? 22 - width : 22, "", flag->help);
    }
    free(flags);
}

static void print_commands(void)
{
    puts("berth runs your jobs on the GPUs you have.\n\n"
         "Usage: berth [--simulate GPUS] [--remote HOST] COMMAND [OPTIONS]\n\nCommands:");
    for (const struct command *const *command = commands; *command; command++)
        printf("  %-9s %s\n", (*command)->name, (*command)->summary);
    print_flags(NULL);
    printf("\nExample:\n  %s\n\n'berth COMMAND --help' says more.\n", command_sweep.example);
}

void print_help(const struct command *command)
{
    if (!command) {
        print_commands();
        return;
    }
    printf("Usage: berth %s %s\n\n%s.\n", command->name, command->usage, command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    print_flags(command);
    printf("\nExample:\n  %s\n", command->example);
}
