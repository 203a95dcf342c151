#include "keeper/spawn.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"

/* After vfork() the child may only make system calls, so everything is prepared beforehand. */
struct launch {
    char *program;
    struct strings argv, env;
    struct strings script_argv; /* The shell runs a file with no #! line, as under execvp(). */
    const sigset_t *mask;
    cpu_set_t cpus;

    int output; /* The settings below apply only if this is open. */
    const char *cwd;
    mode_t umask;
    int nice;
    struct rlimit limits[RLIM_NLIMITS];
    bool limit_differs[RLIM_NLIMITS];

    volatile int error; /* The child shares our memory, and puts its errno here. */
};

static void plan_limits(struct launch *launch, const json_t *limits)
{
    static struct rlimit own[RLIM_NLIMITS];
    static bool own_known;
    for (size_t r = 0; r < MIN(RLIM_NLIMITS, json_array_size(limits) / 2); r++) {
        if (!own_known)
            getrlimit(r, &own[r]);
        /* No process can raise its hard limit, so ours caps the submitter's. */
        rlim_t soft = json_integer_value(json_array_get(limits, 2 * r));
        rlim_t hard = json_integer_value(json_array_get(limits, 2 * r + 1));
        launch->limits[r] = (struct rlimit){MIN(soft, own[r].rlim_max), MIN(hard, own[r].rlim_max)};
        launch->limit_differs[r] = soft != own[r].rlim_cur || hard != own[r].rlim_max;
    }
    own_known = json_array_size(limits) > 0;
}

static int apply_context(const struct launch *launch)
{
    if (setpgid(0, 0) < 0 || dup2(launch->output, STDOUT_FILENO) < 0 ||
        dup2(launch->output, STDERR_FILENO) < 0 || chdir(launch->cwd) < 0)
        return -1;
    umask(launch->umask);
    setpriority(PRIO_PROCESS, 0, launch->nice);
    for (int r = 0; r < RLIM_NLIMITS; r++)
        if (launch->limit_differs[r])
            setrlimit(r, &launch->limits[r]);
    return 0;
}

static void become_job(struct launch *launch)
{
    if (launch->output < 0 || apply_context(launch) == 0) {
        /* A binding that fails leaves the job slower, not broken. */
        sched_setaffinity(0, sizeof launch->cpus, &launch->cpus);
        sigprocmask(SIG_SETMASK, launch->mask, NULL);
        execve(launch->program, launch->argv.items, launch->env.items);
        if (errno == ENOEXEC)
            execve("/bin/sh", launch->script_argv.items, launch->env.items);
    }
    launch->error = errno;
}

static pid_t start(struct launch *launch, struct error *err)
{
    /* NOLINTBEGIN(clang-analyzer-unix.Vfork): posix_spawn() cannot set limits or a binding */
    pid_t pid = vfork();
    if (pid == 0) {
        become_job(launch);
        _exit(127);
    }
    /* NOLINTEND(clang-analyzer-unix.Vfork) */
    if (pid < 0)
        return fail_errno(err, "cannot start a process");
    if (!launch->error)
        return pid;
    waitpid(pid, NULL, 0);
    errno = launch->error;
    if (errno == ENOENT)
        return fail(err, "cannot run '%s': the interpreter on its #! line is missing",
                    launch->program);
    return fail_errno(err, "cannot run '%s'", launch->program);
}

pid_t spawn_leader(const struct launch_spec *spec, const struct launch_context *context, int output,
                   const sigset_t *mask, struct error *err)
{
    struct launch launch = {
        .mask = mask,
        .cpus = spec->cpus,
        .output = output,
        .cwd = output < 0     ? "."
               : context->cwd ? context->cwd
                              : "",
        .umask = context->umask,
        .nice = context->nice,
    };
    pid_t pid = -1;
    strings_add_all(&launch.argv, spec->command.items);
    launch_environment(spec, context, &launch.env);
    plan_limits(&launch, context->limits);
    if (launch.argv.count == 0 || access(launch.cwd, X_OK) < 0) {
        fail_errno(err, "cannot enter the job's folder %s", launch.cwd);
        errno = EACCES;
        goto out;
    }
    launch.program =
        find_program(launch.argv.items[0], env_get(&launch.env, "PATH"), launch.cwd, err);
    if (!launch.program)
        goto out;
    strings_add(&launch.script_argv, "sh");
    strings_add(&launch.script_argv, launch.program);
    strings_add_all(&launch.script_argv, launch.argv.items + 1);
    pid = start(&launch, err);
out:;
    int saved = errno;
    free(launch.program);
    strings_free(&launch.argv);
    strings_free(&launch.script_argv);
    strings_free(&launch.env);
    errno = saved;
    return pid;
}
