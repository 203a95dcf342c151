#include "cli/slurm_signals.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/channel.h"
#include "base/files.h"
#include "base/text.h"
#include "model/scope.h"
#include "model/slurm.h"

/* A handler may not allocate, so what it needs is made beforehand. */
static struct {
    struct sigaction before;
    struct buffer request;
} caught[NSIG];
static char *daemon_socket; /* NULL inside a job, whose signals come from berth or reach it too. */
static volatile sig_atomic_t outlives_work;

static bool tell_daemon(int number)
{
    const struct buffer *request = &caught[number].request;
    int fd = daemon_socket ? socket_connect(daemon_socket, SOCK_NONBLOCK, NULL) : -1;
    bool told = fd >= 0 && send(fd, request->data, request->length, MSG_NOSIGNAL) > 0;
    close_fd(&fd);
    return told;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    bool survives = false;
    /* The trap of a batch script may pass a warning on, so the usual two count from anyone. */
    if (number == SIGUSR1 || number == SIGUSR2 ||
        slurm_is_warning(number, info->si_pid, info->si_uid)) {
        tell_daemon(number);
        survives = true;
    } else if (slurm_is_sender(info->si_pid, info->si_uid)) {
        survives = tell_daemon(number) && outlives_work;
    }
    if (!survives) {
        sigaction(number, &caught[number].before, NULL);
        raise(number);
    }
    errno = saved;
}

static void catch_signal(int number)
{
    struct sigaction before,
        ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(number, NULL, &before);
    if (before.sa_handler == SIG_IGN || before.sa_sigaction == on_signal)
        return;
    json_t *message = message_create("slurm-signal");
    put_int(message, "protocol", PROTOCOL_VERSION);
    put_int(message, "signal", number);
    put_text(message, "step", slurm_step());
    buffer_clear(&caught[number].request);
    json_write(&caught[number].request, message);
    buffer_add_char(&caught[number].request, '\n');
    json_decref(message);
    caught[number].before = before;
    sigaction(number, &ours, NULL);
}

void slurm_catch_signals(const struct home *home)
{
    if (!home->allocation)
        return;
    if (!daemon_socket && !getenv(LEASE_VARIABLE))
        daemon_socket = home_socket(home);
    for (const int *warning = slurm_warnings; *warning; warning++)
        catch_signal(*warning);
    catch_signal(SIGTERM);
}

void slurm_outlive_work(void)
{
    outlives_work = true;
}
