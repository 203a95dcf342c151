/* Shows the progress of a job or batch from its counts of jobs in each state. */
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/best.h"
#include "cli/follow.h"
#include "cli/output.h"
#include "cli/slurm_signals.h"
#include "cli/table.h"

#define BAR_WIDTH 24

/* Without a terminal to redraw, progress is printed as a line at most this often. */
#define PLAIN_PROGRESS_SECONDS 30.0

static char detach_message[KIB];

static void detach(int number)
{
    write_all(STDERR_FILENO, detach_message, strlen(detach_message));
    signal(number, SIG_DFL);
    raise(number);
}

void detach_on_interrupt(const struct invocation *invocation, const char *id)
{
    const char *host = get_text(invocation->flags, "remote");
    char *berth = xasprintf("berth%s%s", *host ? " --remote " : "", host);
    snprintf(detach_message, sizeof detach_message,
             "\nberth: %s goes on; '%s wait %s' follows it, and '%s cancel %s' ends it\n", id,
             berth, id, berth, id);
    free(berth);
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = detach}, NULL);
    slurm_catch_signals(&invocation->client->home);
    slurm_outlive_work();
}

struct progress progress_start(void)
{
    return (struct progress){clock_steady(), clock_steady(), -1};
}

static char *progress_line(struct progress *progress, const json_t *answer, bool with_bar)
{
    const json_t *counts = get(answer, "counts");
    int64_t finished = counts_in(counts, JOB_STATES_FINAL);
    int64_t total = finished + counts_in(counts, JOB_STATES_UNFINISHED);
    if (progress->finished_at_start < 0)
        progress->finished_at_start = finished;
    double elapsed = clock_steady() - progress->started;
    struct buffer line = {0};
    for (int i = 0; with_bar && i < BAR_WIDTH; i++)
        buffer_printf(&line, "%s%c%s", i ? "" : "[", i * total < finished * BAR_WIDTH ? '#' : '-',
                      i + 1 < BAR_WIDTH ? "" : "] ");
    char *states = describe_counts(counts);
    buffer_printf(&line, "%" PRId64 "/%" PRId64 " in %s: %s", finished, total,
                  format_duration(elapsed).text, states);
    /* The daemon cannot look ahead for jobs on other machines, so their pace so far must do. */
    if (get(answer, "expected_end"))
        buffer_printf(&line, "; about %s left", describe_wait(get(answer, "expected_end")).text);
    else if (!json_object_get(answer, "expected_end") && finished > progress->finished_at_start &&
             get_int(counts, "queued"))
        buffer_printf(
            &line, "; about %s left",
            format_duration(elapsed * (total - finished) / (finished - progress->finished_at_start))
                .text);
    free(states);
    return buffer_take(&line);
}

static void say_if_new_best(struct progress *progress, const json_t *best)
{
    if (!best || streq(progress->best.text, get_text(best, "id")))
        return;
    char *text = describe_best(best);
    say("best so far: %s", text);
    free(text);
    copy_text(progress->best.text, sizeof progress->best.text, get_text(best, "id"));
}

void progress_show(struct progress *progress, const json_t *answer, bool last)
{
    int columns = terminal_columns(STDERR_FILENO);
    const char *why = get_text(answer, "why");
    char *line = progress_line(progress, answer, columns > 0);
    if (columns)
        fputs("\r\033[K", stderr);
    if (*why && !last && !(progress->why && streq(why, progress->why))) {
        say("%s", why);
        free(progress->why);
        progress->why = xstrdup(why);
    }
    say_if_new_best(progress, get(answer, "best"));
    if (get(answer, "warning") && !progress->warned)
        say("%s", get_text(answer, "warning"));
    progress->warned |= get(answer, "warning") != NULL;
    if (columns) {
        text_cut(line, columns - 1);
        fprintf(stderr, "%s%s", line, last ? "\n" : "");
    } else if (last || clock_steady() >= progress->printed_at + PLAIN_PROGRESS_SECONDS) {
        say("%s", line);
        progress->printed_at = clock_steady();
    }
    free(line);
}

/* Explains the last answer about `id` if it is a failure, and returns the exit code. */
static int conclude(struct berth *client, const char *id, const json_t *answer, bool with_log)
{
    if (!counts_are_clean(get(answer, "counts")))
        explain_failure(client, id, with_log);
    say_if_halted(id, answer);
    return answer_is_failure(answer) ? EXIT_WORK_FAILED : 0;
}

int wait_quietly(struct berth *client, const char *id, struct error *err)
{
    json_t *answer = client_wait(client, id, false, INFINITY, err);
    int code = answer ? conclude(client, id, answer, false) : -1;
    if (get(answer, "warning"))
        say("%s", get_text(answer, "warning"));
    json_decref(answer);
    return code;
}

int follow_progress(struct berth *client, const char *id, struct error *err)
{
    struct progress progress = progress_start();
    int code = -1;
    int64_t seen = 0;
    for (bool last = false; !last;) {
        json_t *request = message_create("watch");
        put_text(request, "id", id);
        put_bool(request, "progress", true);
        put_int(request, "seen", seen);
        if (terminal_columns(STDERR_FILENO))
            put_real(request, "timeout", seen ? 1 : 0); /* This keeps the elapsed time ticking. */
        json_t *answer = client_call(client, request, err);
        if (!answer)
            break;
        seen = get_int(answer, "state");
        last = get_bool(answer, "finished") || get_bool(answer, "halted");
        progress_show(&progress, answer, last);
        if (last)
            code = conclude(client, id, answer, get_int(get(answer, "counts"), "done") == 0);
        json_decref(answer);
    }
    free(progress.why);
    return code;
}
