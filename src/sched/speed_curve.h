/* Decides from a fit which level is best, and which to try next. This is private to src/sched. */
#pragma once

#include "sched/speed_fit.h"

/* Fills in all of the curve but its signal. */
void speed_curve_derive(struct speed_curve *curve, const struct speed_fit *fit);
