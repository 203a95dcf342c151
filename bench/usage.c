/*
 * bench_usage FILE CMD... runs a command, and writes its CPU seconds and peak kB to FILE.
 *
 * A process's peak includes its parent's size at the fork, so Python cannot measure a small child.
 */
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds(struct timeval time)
{
    return time.tv_sec + time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    pid_t pid;
    int status;
    struct rusage usage;
    if (argc < 3 || posix_spawnp(&pid, argv[2], NULL, NULL, argv + 2, environ))
        return 127;
    signal(SIGINT, SIG_IGN); /* An interrupt of the group is meant for the command. */
    FILE *out = wait4(pid, &status, 0, &usage) < 0 ? NULL : fopen(argv[1], "w");
    if (!out)
        return 127;
    fprintf(out, "%.6f %ld\n", seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss);
    if (fclose(out) != 0)
        return 127;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
