#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"

/* A descriptor that the caller left closed must not become our socket, and stays closed for a job.
 */
static void fill_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

static void choose_simulation(const char *spec)
{
    const char *inherited = getenv("BERTH_SIMULATE");
    if (inherited && !streq(inherited, spec))
        unsetenv("BERTH_SIM_DIR");
    setenv("BERTH_SIMULATE", spec, 1);
}

static int run(struct invocation *invocation, struct error *err)
{
    if (has_flag(invocation, "version")) {
        puts("berth " BERTH_VERSION);
        return 0;
    }
    if (!invocation->command || has_flag(invocation, "help")) {
        print_help(invocation->command);
        return has_flag(invocation, "help") ? 0 : EXIT_USAGE;
    }
    if (has_flag(invocation, "simulate"))
        choose_simulation(get_text(invocation->flags, "simulate"));
    invocation->client = client_create(err);
    /* A state folder that cannot be used is just what the doctor is called for. */
    if (!invocation->client && invocation->command != &command_doctor)
        return -1;
    return invocation->command->run(invocation, err);
}

int main(int argc, char **argv)
{
    struct invocation invocation;
    struct error err = {0};
    fill_standard_descriptors();
    int code = invocation_parse(&invocation, argv + (argc > 0), &err);
    if (code == 0)
        code = run(&invocation, &err);
    if (code >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        code = fail_errno(&err, "cannot write the output");
    if (code < 0) {
        say("%s", err.text);
        code = invocation.command && invocation.command->takes & PASSES_STATUS ? EXIT_OWN_FAILURE
               : err.refused                                                   ? EXIT_USAGE
                                                                               : EXIT_WORK_FAILED;
    }
    invocation_free(&invocation);
    return code;
}
