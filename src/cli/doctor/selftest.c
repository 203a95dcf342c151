#include "cli/doctor/selftest.h"

#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "base/files.h"
#include "cli/output.h"
#include "selftest/selftest.h"

static void print_machine(const json_t *report)
{
    print_line("berth %s on %s, with %sdriver %s", get_text(report, "berth"),
               get_text(report, "system"), get_bool(report, "simulated") ? "the simulated " : "",
               get_text(report, "driver"));
    for (size_t i = 0; i < json_array_size(get(report, "gpus")); i++) {
        const json_t *gpu = json_array_get(get(report, "gpus"), i);
        print_line("GPU %s: %s, %s%s%s%s", get_text(gpu, "label"), get_text(gpu, "name"),
                   describe_size(get(gpu, "memory_total"), "memory unknown").text,
                   get_bool(gpu, "exclusive") ? ", in exclusive mode" : "",
                   get(gpu, "spared") ? "; left alone, as " : "", get_text(gpu, "spared"));
    }
    putchar('\n');
}

/* The machine is printed with the first check, so a test that runs no check prints only why. */
static void print_latest(const json_t *report)
{
    const json_t *checks = get(report, "checks");
    if (json_array_size(checks) == 1)
        print_machine(report);
    const json_t *check = json_array_get(checks, json_array_size(checks) - 1);
    print_line("%-7s  GPU %s  %-10s  %s", get_text(check, "result"), get_text(check, "gpu"),
               get_text(check, "name"), get_text(check, "text"));
    fflush(stdout);
}

static void print_summary(const json_t *report)
{
    putchar('\n');
    print_line("%d passed, %d failed and %d skipped, in %s%s", selftest_count(report, "passed"),
               selftest_count(report, "failed"), selftest_count(report, "skipped"),
               format_duration(get_real(report, "seconds")).text,
               get_bool(report, "simulated") ? ", on simulated GPUs" : "");
}

/* SIGINT is blocked until the test has cleaned up, and then ends this process as usual. */
static json_t *run_until_interrupt(const struct home *home, double seconds, selftest_watcher *watch,
                                   struct error *err)
{
    sigset_t interrupt, before;
    struct sigaction action;
    sigemptyset(&interrupt);
    if (sigaction(SIGINT, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
        sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, &before);
    int fd = signalfd(-1, &interrupt, SFD_CLOEXEC);
    json_t *report = selftest_run(home, seconds, fd, watch, err);
    close_fd(&fd);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return report;
}

int show_selftest(const struct invocation *invocation, struct error *err)
{
    double seconds = SELFTEST_SECONDS;
    const char *timeout = get_text(invocation->flags, "timeout");
    if (has_flag(invocation, "timeout") && parse_duration("--timeout", timeout, &seconds, err) < 0)
        return -1;
    if (seconds < 1)
        return refuse(err, "--timeout %s is too short for any check; give a time such as 5m",
                      timeout);
    if (!invocation->client)
        return fail(err, "berth cannot use its folders; 'berth doctor' says why");

    bool as_json = has_flag(invocation, "json");
    json_t *report =
        run_until_interrupt(&invocation->client->home, seconds, as_json ? NULL : print_latest, err);
    if (!report)
        return -1;
    if (as_json)
        print_json(report);
    else if (json_array_size(get(report, "checks")) > 0)
        print_summary(report);
    int code = get_bool(report, "ok") ? 0 : EXIT_WORK_FAILED;
    if (get(report, "problem"))
        code = fail(err, "%s", get_text(report, "problem"));
    json_decref(report);
    return code;
}
