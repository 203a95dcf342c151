#include "sched/run_times.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "sched/sharing.h"

/* A job that outlasts SIGTERM by this long is expected to take its whole grace period. */
#define QUICK_EXIT_SECONDS 2

/* A run is unlike the others once it has lasted this many times as long as the longest. */
#define UNLIKE_FACTOR 2

const struct run_times *run_times_find(const struct run_time_table *table, uint64_t key)
{
    for (size_t i = table->count; i-- > 0;)
        if (table->kinds[i].key == key)
            return &table->kinds[i];
    return NULL;
}

static struct run_times *move_to_end(struct run_time_table *table, uint64_t key)
{
    const struct run_times *found = run_times_find(table, key);
    struct run_times times = found ? *found : (struct run_times){key};
    if (found || table->count == KINDS_OF_WORK_KEPT) {
        size_t gap = found ? found - table->kinds : 0;
        memmove(&table->kinds[gap], &table->kinds[gap + 1], (--table->count - gap) * sizeof times);
    }
    table->kinds[table->count] = times;
    return &table->kinds[table->count++];
}

void run_times_observe(struct run_time_table *table, uint64_t key, double seconds)
{
    struct run_times *times = move_to_end(table, key);
    if (times->count == RUN_TIMES_KEPT)
        memmove(times->seconds, times->seconds + 1, --times->count * sizeof *times->seconds);
    times->seconds[times->count++] = seconds;
}

/* Returns the expected length of a run that has lasted so far. */
static double expected_length(const struct run_times *times, double so_far)
{
    double longest = 0, sum = 0, longer = 0;
    for (size_t i = 0; times && i < times->count; i++) {
        longest = MAX(longest, times->seconds[i]);
        if (times->seconds[i] > so_far) {
            sum += times->seconds[i];
            longer++;
        }
    }
    if (longer > 0)
        return sum / longer;
    /* An overdue run is expected to go on for as long as it is overdue. */
    return so_far < UNLIKE_FACTOR * longest ? so_far + (so_far - longest) : INFINITY;
}

static double within_limit(double seconds, double time_limit)
{
    return time_limit > 0 && isfinite(seconds) ? MIN(seconds, time_limit) : seconds;
}

static int level_of(const struct active_lease *active)
{
    return active->lease.kind == LEASE_AUTO ? MAX(active->progress.company.leases, 1) : 1;
}

static double speed_at(const struct active_lease *active, int level)
{
    const struct speeds *speeds = active->forecast.speeds;
    return speeds ? expected_speed(&active->forecast, &speeds->own, level) : 1;
}

/* Returns how long a job's work so far would have taken alone. */
static double work_so_far(const struct active_lease *active, double now)
{
    if (!active->forecast.speeds)
        return now - active->started;
    return active->work_done +
           (now - active->progress.updated_at) * speed_at(active, level_of(active));
}

double expected_end(const struct active_lease *active, const struct run_times *times, double now)
{
    if (active->ending)
        return now < active->told_at + QUICK_EXIT_SECONDS
                   ? now
                   : MAX(active->told_at + active->grace, now);
    double done = work_so_far(active, now), age = now - active->started;
    double left = (expected_length(times, done) - done) / speed_at(active, level_of(active));
    return MAX(active->started + within_limit(age + left, active->time_limit), now);
}

struct pace expected_pace(const struct active_lease *const *running, size_t count,
                          const struct run_times *times, double time_limit, double now)
{
    int level = 1;
    double ended = times ? times->count : 1, sum = ended * expected_length(times, 0), speed = 1;
    /* Short jobs end first, so the mean would be too low without those that are still running. */
    for (size_t i = 0; i < count; i++) {
        double done = work_so_far(running[i], now), length = expected_length(times, done);
        sum += isfinite(length) ? length : done;
        if (level_of(running[i]) > level) {
            level = level_of(running[i]);
            speed = speed_at(running[i], level);
        }
    }
    return (struct pace){level, within_limit(sum / (ended + count) / speed, time_limit)};
}

/* A kind of work is [key, seconds...]. */
json_t *run_times_save(const struct run_time_table *table)
{
    json_t *json = json_array();
    for (const struct run_times *times = table->kinds; times < table->kinds + table->count;
         times++) {
        json_t *kind = json_pack("[I]", (json_int_t)times->key);
        for (size_t i = 0; i < times->count; i++)
            json_array_append_new(kind, json_real(times->seconds[i]));
        json_array_append_new(json, kind);
    }
    return json;
}

void run_times_load(struct run_time_table *table, const json_t *json)
{
    for (size_t k = 0; k < json_array_size(json); k++) {
        const json_t *kind = json_array_get(json, k);
        for (size_t i = 1; i < json_array_size(kind); i++) {
            double seconds = json_number_value(json_array_get(kind, i));
            if (seconds > 0)
                run_times_observe(table, json_integer_value(json_array_get(kind, 0)), seconds);
        }
    }
}
