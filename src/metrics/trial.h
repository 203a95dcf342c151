/* A trial's metrics by name: the series of this attempt, joined to those of the earlier ones. */
#pragma once

#include "metrics/join.h"
#include "metrics/settings.h"
#include "sweep/halving.h"

struct trial_metrics {
    struct catalog catalog;
    struct settings settings;
    struct earlier earlier;

    /* Rungs stay with the first series that reaches one under the watched name. */
    char *watch;
    struct rungs schedule;
    const struct series *ranked;
    int first_rung;
    json_t *rungs;
};

/* `watch` may be NULL. */
void trial_metrics_init(struct trial_metrics *trial, const char *watch,
                        const struct rungs *schedule, struct earlier earlier);
void trial_metrics_free(struct trial_metrics *trial);

/* Adds a reading to one of the catalog's series. A redraw can reach a rung if it is `at_step`. */
void trial_metrics_add(struct trial_metrics *trial, struct series *series,
                       const struct reading *reading, const struct place *place, bool at_step);

/* metrics.h describes these. */
json_t *trial_metrics_summary(const struct trial_metrics *trial);
json_t *trial_metrics_curves(const struct trial_metrics *trial);
char *trial_metrics_problem(const struct trial_metrics *trial);
