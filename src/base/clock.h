/* Time in seconds. */
#pragma once

/* Use this for durations and deadlines. It never jumps, and all processes of one boot share it. */
double clock_steady(void);

/* Returns the seconds since 1970, for times that people see. */
double clock_wall(void);

/* This never jumps either, but it also counts the time for which the machine sleeps. */
double clock_uptime(void);

/* Returns a timeout for poll() that lasts until a steady time, which may be INFINITY. */
int poll_timeout(double deadline);
