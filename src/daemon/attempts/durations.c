#include "daemon/attempts/durations.h"

#include "base/clock.h"

#define SETTING "durations"
#define SAVE_SECONDS 1.0

void attempts_load_durations(struct attempts *attempts)
{
    json_t *setting = store_setting(attempts->jobs->store, SETTING);
    durations_load(&attempts->durations, get(setting, "groups"));
    json_decref(setting);
}

void attempts_save_durations(struct attempts *attempts)
{
    if (!attempts->durations_unsaved)
        return;
    json_t *setting = json_object();
    put(setting, "groups", durations_save(&attempts->durations));
    store_set(attempts->jobs->store, SETTING, setting);
    json_decref(setting);
    attempts->durations_saved_at = clock_steady();
    attempts->durations_unsaved = false;
}

void attempts_note_duration(struct attempt *attempt)
{
    struct attempts *attempts = attempt->owner;
    double now = clock_steady();
    durations_observe(&attempts->durations, &attempt->active, now);
    attempts->durations_unsaved = true;
    if (now >= attempts->durations_saved_at + SAVE_SECONDS)
        attempts_save_durations(attempts);
}
