/* The check that the targets for sweeps, files and descriptions end in. */
#pragma once

#include "fuzz.h"

#include "sweep/trials.h"
#include "sweep/warnings.h"

/* Takes over the trials. */
static inline json_t *sample_trials(struct trials *trials)
{
    int64_t count = trials_count(trials);
    require(count >= 0 && count <= TRIALS_MAX);
    json_t *sample = json_array();
    json_array_append_new(sample, trials_template(trials));
    const int64_t indices[] = {0, count / 2, count - 1};
    for (size_t i = 0; count > 0 && i < LENGTH(indices); i++) {
        struct strings command = {0};
        trials_command(trials, indices[i], (struct trial){"7.1", "/jobs/it's 7.1"}, &command);
        json_array_append_new(sample, json_from_strings(command.items));
        json_array_append_new(sample, trials_params(trials, indices[i]));
        strings_free(&command);

        struct job_setup setup = {0};
        json_t *values = trials_values(trials, indices[i]);
        trials_set_up(trials, (struct trial){"7.1", "/jobs/it's 7.1", values}, &setup);
        json_array_append_new(sample, setup.files ? setup.files : json_null());
        strings_free(&setup.defaults);
        strings_free(&setup.forced);
        json_decref(values);
    }
    trials_destroy(trials);
    return sample;
}

/* Takes over the description, which must give the same trials once it has been stored. */
static inline void check_batch(json_t *description, struct error *why_none)
{
    if (!description) {
        require_refusal(why_none);
        return;
    }
    json_t *stored = round_trip(description);
    struct trials *first = trials_create(description, NULL), *second = trials_create(stored, NULL);
    require(first && second);
    require(trials_count(first) > 0 || get(description, "shard"));
    json_t *notices = json_array();
    warn_of_commands(stored, NULL, notices);
    json_decref(notices);
    json_t *before = sample_trials(first), *after = sample_trials(second);
    require(json_equal(before, after));
    json_decref(before);
    json_decref(after);
    json_decref(stored);
    json_decref(description);
}
