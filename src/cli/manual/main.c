/* Writes one generated document to a file: berth-manual man|markdown|bash|zsh FILE */
#include <err.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/manual/manual.h"

int main(int argc, char **argv)
{
    const char *format = argc == 3 ? argv[1] : "";
    void (*print)(void) = streq(format, "man")        ? print_man_page
                          : streq(format, "markdown") ? print_command_reference
                          : streq(format, "bash")     ? print_bash_completion
                          : streq(format, "zsh")      ? print_zsh_completion
                                                      : NULL;
    if (!print)
        errx(EXIT_USAGE, "the form is: berth-manual man|markdown|bash|zsh FILE");
    if (freopen(argv[2], "w", stdout)) {
        print();
        if (fflush(stdout) == 0 && !ferror(stdout))
            return 0;
    }
    err(EXIT_WORK_FAILED, "cannot write %s", argv[2]);
}
