/*
 * Divides the last waiting jobs of a demand group among its GPUs, so that they all end at about the
 * same time. This is private to src/sched.
 */
#pragma once

#include "sched/totals.h"

/* Returns whether the GPU has its part already, so that another should take the candidate. */
bool has_its_part(const struct machine_view *view, const struct usage_totals *totals,
                  const struct candidate *candidate, int g, double now);

/*
 * A level above the best often gains nothing and loses nothing. Choosing among such levels can save
 * a last round in which the GPU would run only a job or two. Returns that level, which is at most
 * `most`, or else the width of the candidate's curve.
 */
int level_for_last_rounds(const struct machine_view *view, const struct usage_totals *totals,
                          const struct candidate *candidate, int g, int most, double now);
