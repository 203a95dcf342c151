#include "model/slurm.h"

#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

#define AWAIT_SIGNALS_SECONDS 1.0

const int slurm_warnings[] = {SIGUSR1, SIGUSR2, SIGHUP, SIGINT, SIGQUIT, SIGALRM, SIGXCPU, 0};

const char *slurm_job(void)
{
    const char *job = getenv("SLURM_JOB_ID");
    return job && *job ? job : NULL;
}

const char *slurm_step(void)
{
    const char *step = getenv("SLURM_STEP_ID");
    return step ? step : "";
}

bool slurm_is_sender(pid_t sender, uid_t user)
{
    struct process process;
    if (!slurm_job() || sender <= 0)
        return false;
    return process_read(sender, &process) == 0 ? streq(process.name, "slurmstepd")
                                               : user == 0 && geteuid() != 0;
}

static bool is_daemon(pid_t sender)
{
    struct process process;
    return process_read(sender, &process) == 0 && streq(process.name, "berthd");
}

bool slurm_is_warning(int signal, pid_t sender, uid_t user)
{
    for (const int *warning = slurm_warnings; slurm_job() && *warning; warning++)
        if (*warning == signal)
            return slurm_is_sender(sender, user) || is_daemon(sender);
    return false;
}

bool slurm_may_single_out(pid_t sender)
{
    return sender == getppid() && !*slurm_step();
}

/* Returns 0 if there is none. Slurm then finds us by cgroup, which lists older processes first. */
static pid_t ancestral_slurmstepd(void)
{
    struct process process = {.parent = getppid()};
    while (process_read(process.parent, &process) == 0)
        if (streq(process.name, "slurmstepd"))
            return process.pid;
    return 0;
}

static bool has_running_thread(pid_t pid)
{
    char pattern[64], line[1024];
    glob_t threads = {0};
    bool running = false;
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/stat", pid);
    glob(pattern, GLOB_NOSORT, NULL, &threads);
    for (size_t i = 0; i < threads.gl_pathc && !running; i++)
        running = read_short_file(threads.gl_pathv[i], line, sizeof line) == 0 &&
                  strstr(line, ") R ") != NULL;
    globfree(&threads);
    return running;
}

/* slurmstepd does not sleep between one process and the next, and otherwise does little else. */
void slurm_await_signals(void)
{
    pid_t slurmstepd = slurm_job() ? ancestral_slurmstepd() : 0;
    double deadline = clock_steady() + AWAIT_SIGNALS_SECONDS;
    while (slurmstepd && has_running_thread(slurmstepd) && clock_steady() < deadline)
        poll(NULL, 0, 1);
}

void slurm_ignore_warnings(void)
{
    for (const int *warning = slurm_warnings; slurm_job() && *warning; warning++)
        signal(*warning, SIG_IGN);
}
