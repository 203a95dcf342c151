/*
 * berth-hook runs the command of --on-end under a keeper that no daemon talks to. It reads a struct
 * hook_spec from descriptor 3. A daemon may start it again for the same spec, so only the process
 * that creates the log runs the command.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "keeper/keeper.h"
#include "model/scope.h"

enum { SPEC_FD = 3 };

#define GRACE_SECONDS 5

static int read_spec(struct hook_spec *hook)
{
    struct buffer text = {0};
    json_t *json = read_all(SPEC_FD, "the hook", 64 * MIB, &text, NULL) == 0
                       ? json_read(buffer_text(&text), text.length, NULL)
                       : NULL;
    int result = record_decode(hook_spec_fields, json, hook, NULL);
    json_decref(json);
    buffer_free(&text);
    close(SPEC_FD);
    return result;
}

/* The command inherits these, as it does from a keeper in the foreground. */
static int enter_context(const json_t *encoded, struct error *err)
{
    struct launch_context context = {0};
    if (record_decode(launch_context_fields, encoded, &context, err) < 0)
        return -1;
    umask(context.umask);
    setpriority(PRIO_PROCESS, 0, context.nice);
    int result =
        context.cwd && chdir(context.cwd) < 0 ? fail_errno(err, "cannot enter %s", context.cwd) : 0;
    record_free(launch_context_fields, &context);
    return result;
}

/* Returns the command's wait status. */
static int run(const struct hook_spec *hook, const char *runtime)
{
    struct launch_spec spec = {.cpus = hook->cpus,
                               .timeout = hook->timeout,
                               .grace = GRACE_SECONDS,
                               .last = true,
                               .is_hook = true};
    strings_add_all(&spec.command, (char *[]){"/bin/sh", "-c", hook->command, NULL});
    strings_add_all(&spec.env, hook->env.items);
    char *helper = xasprintf(HELPER_VARIABLE "=%s", runtime);
    int status = keeper_run(&(struct keeper_setup){.files = {.listener = -1, .journal = -1},
                                                   .helper = helper,
                                                   .context = hook->context,
                                                   .spec = &spec});
    free(helper);
    return status;
}

static void run_and_report(const struct hook_spec *hook, const char *runtime)
{
    struct error err;
    if (enter_context(hook->context, &err) < 0) {
        fprintf(stderr, "berth: the command of --on-end did not run: %s\n", err.text);
        return;
    }
    int status = run(hook, runtime);
    if (WIFSIGNALED(status))
        fprintf(stderr, "berth: the command of --on-end was killed by signal %d\n",
                WTERMSIG(status));
    else if (status)
        fprintf(stderr, "berth: the command of --on-end failed with exit code %d\n",
                WEXITSTATUS(status));
}

int main(void)
{
    const char *runtime = getenv(HELPER_VARIABLE);
    struct hook_spec hook = {0};
    if (!runtime || read_spec(&hook) < 0)
        return 2;
    int log = create_file(hook.log, O_EXCL | O_APPEND, NULL);
    if (log >= 0 && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0)
        run_and_report(&hook, runtime);
    close_fd(&log);
    record_free(hook_spec_fields, &hook);
    return 0;
}
