/* Time in seconds. */
#pragma once

/* For durations and deadlines: it never jumps, and means the same in every process of one boot. */
double clock_steady(void);

/* For people: seconds since 1970. */
double clock_wall(void);

/* A timeout for poll() that lasts until a steady time, which may be INFINITY. */
int poll_timeout(double deadline);
