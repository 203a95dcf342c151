#include "selftest/jobs.h"

#include <inttypes.h>
#include <poll.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "client/submission.h"
#include "selftest/job/protocol.h"
#include "selftest/redact.h"

enum { POLL_MILLISECONDS = 100 };

/* A real context takes up to a second to destroy. */
#define EXIT_SECONDS 2.0

static int fail_redacted(struct error *err)
{
    redact(err);
    return -1;
}

int test_job_submit(struct test_job *job, struct session *session, const char *device,
                    const char *lease, char *const *command, struct error *err)
{
    char *path = xasprintf("%s/job%d", session->client->home.runtime, ++session->jobs_made);
    *job = (struct test_job){session, device, .listener = socket_listen(path, err)};
    channel_open(&job->channel, -1);

    struct strings options = {0};
    strings_add(&options, lease);
    strings_add(&options, "grace=0");
    strings_add_owned(&options, xasprintf("devices=%s", device));
    strings_add_owned(&options, xasprintf("env=" SELFTEST_SOCKET_VARIABLE "=%s", path));
    json_t *list = json_from_strings(options.items), *answer = NULL;
    if (job->listener >= 0)
        answer = client_submit(session->client, &(struct submission){list, command}, err);
    copy_text(job->id.text, sizeof job->id.text, get_text(answer, "id"));
    json_decref(answer);
    json_decref(list);
    strings_free(&options);
    free(path);
    return *job->id.text ? 0 : fail_redacted(err);
}

/* Returns the job as `berth show --json` gives it. */
static json_t *test_job_view(struct test_job *job, struct error *err)
{
    json_t *view = client_show(job->session->client, job->id.text, err);
    if (!view)
        redact(err);
    return view;
}

int test_job_number(struct test_job *job, const char *member, int64_t *value, struct error *err)
{
    json_t *view = test_job_view(job, err);
    if (!view)
        return -1;
    *value = get_int(view, member);
    json_decref(view);
    return 0;
}

static bool await_end(struct test_job *job, double seconds)
{
    double left = session_until(job->session, seconds) - clock_steady();
    json_t *answer = client_wait(job->session->client, job->id.text, false, MAX(left, 0), NULL);
    bool ended = get_bool(answer, "finished");
    json_decref(answer);
    return ended;
}

json_t *test_job_outcome(struct test_job *job, struct error *err)
{
    if (await_end(job, job->session->step_timeout))
        return test_job_view(job, err);
    fail(err, "the job did not end; look in dmesg for a fault of the driver");
    return NULL;
}

static int explain_end(const json_t *view, struct error *err)
{
    if (get(view, "signal"))
        return fail(err, "the job was killed by signal %" PRId64 "; " CURE_REPORT,
                    get_int(view, "signal"));
    if (get(view, "exit_code"))
        return fail(err, "the job exited %" PRId64 " before it answered; " CURE_REPORT,
                    get_int(view, "exit_code"));
    fail(err, "the job could not be run (%s); run 'berth doctor'", get_text(view, "message"));
    return fail_redacted(err);
}

static int explain_timeout(const char *what, double seconds, struct error *err)
{
    return fail(err, "the job did not %s in %s; if the machine is only slow, " CURE_TIME, what,
                format_duration(seconds).text);
}

static bool is_claimed(const struct test_job *job)
{
    struct reading reading;
    return session_read(job->session, job->device, &reading, &(struct error){0}) == 0 &&
           reading.claimed;
}

int test_job_accept(struct test_job *job, double seconds, struct error *err)
{
    double until = session_until(job->session, seconds);
    channel_close(&job->channel);
    for (;;) {
        /* Read the state first, so that a job that connected and then ended is still accepted. */
        json_t *view = test_job_view(job, err);
        if (!view)
            return -1;
        enum job_state state = job_state_named(get_text(view, "state"));
        poll(&(struct pollfd){job->listener, POLLIN}, 1, POLL_MILLISECONDS);
        channel_open(&job->channel, socket_accept(job->listener, 0));
        bool gone = job->channel.fd < 0 && job_state_is_final(state) && explain_end(view, err) < 0;
        json_decref(view);
        if (gone || job->channel.fd >= 0)
            return gone ? -1 : 0;
        if (state == JOB_QUEUED && is_claimed(job))
            return fail(err, "another job has taken the GPU");
        if (clock_steady() >= until)
            return explain_timeout("start", seconds, err);
    }
}

json_t *test_job_receive(struct test_job *job, double seconds, struct error *err)
{
    json_t *answer = channel_receive(&job->channel, session_until(job->session, seconds), NULL);
    if (!answer && errno == ETIMEDOUT) {
        explain_timeout("answer", seconds, err);
    } else if (!answer) {
        json_t *view = test_job_outcome(job, err);
        if (view)
            explain_end(view, err);
        json_decref(view);
    }
    return answer;
}

json_t *test_job_ask(struct test_job *job, json_t *request, struct error *err)
{
    channel_send(&job->channel, request); /* if the job has gone, the answer will be missing */
    return test_job_receive(job, job->session->step_timeout, err);
}

/* Closes the socket, which tells the job to exit. Returns whether it has, or was never queued. */
static bool disconnect(struct test_job *job)
{
    bool connected = job->channel.fd >= 0;
    channel_close(&job->channel);
    close_fd(&job->listener);
    return !*job->id.text || await_end(job, connected ? EXIT_SECONDS : 0);
}

void test_job_quote(struct test_job *job, struct error *failure)
{
    if (!*job->id.text)
        return;
    disconnect(job); /* the log is complete only once the job has ended */
    struct error line;
    json_t *view = test_job_view(job, &line);
    if (view && read_short_file(get_text(view, "log"), line.text, sizeof line.text) == 0 &&
        *line.text) {
        line.text[strcspn(line.text, "\n")] = '\0';
        redact(&line);
        int cause = strcspn(failure->text, ";");
        fail(failure, "%.*s (it printed '%.300s')%s", cause, failure->text, line.text,
             failure->text + cause);
    }
    json_decref(view);
}

void test_job_end(struct test_job *job)
{
    if (job->session && !disconnect(job)) {
        json_decref(
            client_control(job->session->client, "cancel", (char *[]){job->id.text, NULL}, NULL));
        await_end(job, job->session->step_timeout);
    }
    *job = (struct test_job){0};
}
