#include "cli/remote/ssh.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "sweep/quote.h"

/* This prefix marks the line that separates the output of login scripts from berth's own. */
#define GREETING "berth-greeting:"

#define LONGEST_SCRIPT (127 * KIB) /* The script reaches the shell as one argument. */
enum { SSH_FAILED = 255 };

/* The signal handler uses these. */
static volatile sig_atomic_t ssh_pid, input_fd = -1, greeted, interrupted;

/* After the greeting, closing its input makes the remote berth exit. A second Ctrl-C ends ssh. */
static void interrupt(int number)
{
    (void)number;
    if (greeted && !interrupted)
        close(input_fd);
    else
        kill(ssh_pid, SIGTERM);
    interrupted = true;
}

/* All of the user's text is quoted, so the remote shell expands none of it. */
static void write_script(struct buffer *script, const struct ssh_session *session)
{
    int series = strrchr(BERTH_VERSION, '.') - BERTH_VERSION;
    buffer_add_text(script, "PATH=$PATH:$HOME/.local/bin; ");
    if (*session->setup) {
        buffer_add_text(script, "eval ");
        quote_for_sh(script, session->setup);
        buffer_add_text(script, " </dev/null >&2 || { echo " GREETING "setup; exit; }; ");
    }
    buffer_printf(script,
                  "command -v berth >/dev/null || { echo " GREETING "missing; exit; }; "
                  "found=$(berth --version </dev/null); case $found in 'berth %.*s.'*) ;; "
                  "*) echo \"" GREETING "version $found\"; exit;; esac; "
                  "echo " GREETING "ready; exec berth",
                  series, BERTH_VERSION);
    for (char *const *word = session->argv; *word; word++) {
        struct buffer quoted = {0};
        quote_for_sh(&quoted, *word);
        buffer_printf(script, " %s", quoted.data);
        buffer_free(&quoted);
    }
}

/*
 * ssh must end if it cannot have the port. Whoever had taken it would otherwise be sent what was
 * meant for the host.
 */
static void add_forwarding(struct strings *argv, const struct ssh_session *session)
{
    strings_add(argv, "-oExitOnForwardFailure=yes");
    strings_add(argv, "-oClearAllForwardings=no");
    strings_add_owned(
        argv, xasprintf("-L127.0.0.1:%d:127.0.0.1:%d", session->local_port, session->host_port));
}

/* Returns a stream of ssh's output. ssh keeps our terminal, because it may ask for a password. */
static FILE *start_ssh(const struct ssh_session *session, char *program, char *script,
                       struct error *err)
{
    bool terminal = !session->input && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    struct strings argv = {0};
    strings_add_all(&argv, (char *[]){program, terminal ? "-t" : "-T", NULL});
    if (session->local_port)
        add_forwarding(&argv, session);
    strings_add_all(&argv, (char *[]){"--", (char *)session->host, script, NULL});
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    FILE *stream = NULL;
    if ((session->input && pipe2(in, O_CLOEXEC) < 0) || pipe2(out, O_CLOEXEC) < 0 ||
        (ssh_pid = fork()) < 0) {
        fail_errno(err, "cannot start ssh");
        close_fd(&in[1]);
        close_fd(&out[0]);
        goto out;
    }
    if (ssh_pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (session->input) {
            signal(SIGINT, SIG_IGN);
            dup2(in[0], STDIN_FILENO);
        }
        dup2(out[1], STDOUT_FILENO);
        execv(program, argv.items);
        _exit(SSH_FAILED);
    }
    input_fd = in[1];
    stream = fdopen(out[0], "r");
    /* The stream has no buffer, because later output is read straight from the descriptor. */
    setvbuf(stream, NULL, _IONBF, 0);
out:
    close_fd(&in[0]);
    close_fd(&out[1]);
    strings_free(&argv);
    return stream;
}

/* Returns the text after GREETING, or NULL if the output has no greeting. */
static char *read_greeting(FILE *stream)
{
    char *line = NULL, *greeting = NULL;
    for (size_t size = 0; !greeting && getline(&line, &size, stream) > 0;) {
        const char *mark = strstr(line, GREETING);
        if (mark)
            greeting = xstrndup(mark + strlen(GREETING), strcspn(mark + strlen(GREETING), "\r\n"));
        else
            fputs(line, stderr);
    }
    free(line);
    return greeting;
}

static int relay_streams(const struct ssh_session *session, FILE *from, struct error *err)
{
    greeted = true;
    if (session->input) {
        /* If the remote berth has exited, its exit code says more than a failed write would. */
        void (*before)(int) = signal(SIGPIPE, SIG_IGN);
        write_all(input_fd, session->input->data, session->input->length);
        signal(SIGPIPE, before);
    }
    if (session->read_output)
        return session->read_output(from, session->data, err);
    static char bytes[64 * KIB];
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(fileno(from), bytes, sizeof bytes))) > 0;)
        if (write_all(STDOUT_FILENO, bytes, got) < 0)
            return fail_errno(err, "cannot write the output");
    return 0;
}

static int explain_greeting(const struct ssh_session *session, const char *greeting, int code,
                            struct error *err)
{
    const char *host = session->host,
               *version = greeting ? skip_prefix(greeting, "version ") : NULL;
    if (!greeting && code == SSH_FAILED)
        return fail(err, "cannot reach %s; mend what ssh reports, so that 'ssh %s true' works",
                    host, host);
    if (!greeting && !*session->setup)
        return fail(err, "%s ran no command; its login shell must be sh, bash, zsh or the like",
                    host);
    if (!greeting || streq(greeting, "setup"))
        return fail(err,
                    "the set-up command failed on %s; 'berth remote %s --setup CMD' changes it",
                    host, host);
    if (version)
        return fail(err,
                    "%s has an incompatible version (%s; this is berth " BERTH_VERSION
                    "); install the same release on both",
                    host, *version ? version : "unknown");
    return fail(err,
                "%s has no berth on its PATH; install it there, or say how to find it: berth "
                "remote %s --setup 'source ENV/bin/activate'",
                host, host);
}

static int supervise_ssh(const struct ssh_session *session, FILE *stream, struct error *err)
{
    struct sigaction before, action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, NULL, &before);
    if (session->input && before.sa_handler != SIG_IGN)
        sigaction(SIGINT, &action, NULL);
    char *greeting = read_greeting(stream);
    bool ready = greeting && streq(greeting, "ready");
    int result = ready ? relay_streams(session, stream, err) : 0, status = 0;
    if (result < 0)
        kill(ssh_pid, SIGTERM);
    TEMP_FAILURE_RETRY(waitpid(ssh_pid, &status, 0));
    sigaction(SIGINT, &before, NULL);
    if (interrupted)
        raise(SIGINT);

    int code = WIFEXITED(status) ? WEXITSTATUS(status) : SSH_FAILED;
    if (!ready)
        result = explain_greeting(session, greeting, code, err);
    else if (result == 0 && code == SSH_FAILED && session->input)
        result = fail(err,
                      "the connection to %s dropped; its jobs go on, and 'berth --remote %s ls' "
                      "shows them",
                      session->host, session->host);
    free(greeting);
    return result < 0 ? -1 : code;
}

int ssh_run(const struct ssh_session *session, struct error *err)
{
    struct buffer script = {0};
    char *program = find_program("ssh", getenv("PATH"), ".", err);
    FILE *stream = NULL;
    int code = -1;
    write_script(&script, session);
    if (!program)
        fail(err, "--remote needs ssh, which is not on your PATH; install OpenSSH's client");
    else if (script.length > LONGEST_SCRIPT)
        refuse(err, "the arguments are too long for ssh (over %s); put them in a file",
               format_size(LONGEST_SCRIPT).text);
    else if ((stream = start_ssh(session, program, script.data, err)))
        code = supervise_ssh(session, stream, err);
    if (stream)
        fclose(stream);
    if (input_fd >= 0)
        close(input_fd);
    input_fd = -1;
    greeted = false;
    buffer_free(&script);
    free(program);
    return code;
}
