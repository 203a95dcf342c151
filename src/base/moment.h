/* Moments in time as people type them. A moment is in seconds since 1970. */
#pragma once

#include "base/units.h"

/*
 * Reads "now", "+3h", "22:00", "2030-01-31" or "2030-01-31 22:00". A time may have seconds. After a
 * date, it may also have a T before it, and a zone such as "Z" or "+01:00". Any other is local. A
 * time without a date means the next such time after `now`. `what` names the value in the message.
 */
int parse_moment(const char *what, const char *text, double now, double *moment, struct error *err);

/* Returns the local time with its zone, which parse_moment() reads the same in any zone. */
struct label format_moment(double moment);
