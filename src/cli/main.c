#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/remote/remote.h"
#include "cli/slurm_signals.h"
#include "client/ids.h"

/*
 * A standard descriptor that the caller closed must not be reused for our socket. The filler closes
 * on exec, so a job still finds the descriptor closed.
 */
static void fill_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

/* jansson would drop what it has no memory for, and the output would be wrong. */
static void *allocate_json(size_t size)
{
    return xrealloc(NULL, size);
}

static void choose_simulation(const char *spec)
{
    const char *inherited = getenv("BERTH_SIMULATE");
    if (inherited && !streq(inherited, spec))
        unsetenv("BERTH_SIM_DIR");
    setenv("BERTH_SIMULATE", spec, 1);
}

static void say_outage(const char *cause)
{
    say("%s", cause);
    say("waiting until that is mended");
}

/* `call` is NULL unless berth on another machine started this process. */
static int run(struct invocation *invocation, char **argv, const char *call, struct error *err)
{
    if (has_flag(invocation, "version")) {
        puts("berth " BERTH_VERSION);
        return 0;
    }
    if (!invocation->command || has_flag(invocation, "help")) {
        print_help(invocation->command);
        return has_flag(invocation, "help") ? 0 : EXIT_USAGE;
    }
    bool elsewhere = !call && remote_host(invocation) && invocation->command != &command_remote;
    if (has_flag(invocation, "simulate"))
        choose_simulation(get_text(invocation->flags, "simulate"));
    invocation->client = client_create(err);
    /* `berth doctor` must run even if the state folder is unusable, so that it can say why. */
    if (!invocation->client && (elsewhere || invocation->command != &command_doctor))
        return -1;
    if (invocation->client)
        invocation->client->on_outage = say_outage;
    if (invocation->client && !elsewhere)
        slurm_catch_signals(&invocation->client->home);
    if (invocation->client && !elsewhere &&
        client_find_ids(invocation->client, &invocation->arguments,
                        command_id_count(invocation->command), err) < 0)
        return -1;
    if (call)
        return remote_answer(invocation, call, err);
    return elsewhere ? remote_call(invocation, argv, err)
                     : invocation->command->run(invocation, err);
}

int main(int argc, char **argv)
{
    struct invocation invocation;
    struct error err = {0};
    fill_standard_descriptors();
    json_set_alloc_funcs(allocate_json, free);
    const char *call = argc > 1 ? skip_prefix(argv[1], ANSWER_PREFIX) : NULL;
    argv += (argc > 0) + (call != NULL);
    int code = invocation_parse(&invocation, argv, &err);
    if (code == 0)
        code = run(&invocation, argv, call, &err);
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
