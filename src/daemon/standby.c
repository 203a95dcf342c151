#include "daemon/standby.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/channel.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "store/store.h"

#define FLAG "--standby"

enum { FIRST_SLEEP_MILLISECONDS = 200 };

int standby_tries(char *const argv[])
{
    int64_t tries = 0;
    if (argv[0] && argv[1] && argv[2] && streq(argv[1], FLAG))
        parse_integer(FLAG, argv[2], 1, STANDBY_LONG_SLEEP, &tries, NULL);
    return tries;
}

void standby_exec(int tries)
{
    char *program = installed_path("berthd"), count[16];
    snprintf(count, sizeof count, "%d", MIN(tries, STANDBY_LONG_SLEEP));
    execl(program, program, FLAG, count, NULL);
    free(program);
}

static bool daemon_is_wanted(const struct home *home)
{
    char *socket = home_socket(home), *stop_mark = home_stop_mark(home);
    char *store = store_path(home->store);
    int other = socket_connect(socket, SOCK_NONBLOCK, NULL);
    bool wanted = other < 0 && access(stop_mark, F_OK) < 0 && !is_missing(store);
    close_fd(&other);
    free(store);
    free(stop_mark);
    free(socket);
    return wanted;
}

bool standby_sleep(const struct home *home, int tries)
{
    int lock = home ? home_lock(home, "standby", NULL) : -1;
    if (home && lock < 0 && errno == EWOULDBLOCK)
        return false;
    poll(NULL, 0, FIRST_SLEEP_MILLISECONDS << (tries - 1));
    /* From here on, a daemon that fails must find the place free. */
    close_fd(&lock);
    return !home || daemon_is_wanted(home);
}
