#include "base/clock.h"

#include <limits.h>
#include <math.h>
#include <time.h>

static double read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

double clock_steady(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

double clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

double clock_uptime(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

int poll_timeout(double deadline)
{
    if (isinf(deadline))
        return -1;
    double milliseconds = (deadline - clock_steady()) * 1000 + 1;
    return milliseconds < 1 ? 0 : milliseconds > INT_MAX ? INT_MAX : (int)milliseconds;
}
