#include "model/job.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"


static const char *scan_count(const char *text, size_t most_digits, int64_t *count)
{
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > most_digits)
        return NULL;
    *count = strtoll(text, NULL, 10);
    return *count > 0 ? text + digits : NULL;
}

int job_id_parse(const char *text, struct job_id *id, struct error *err)
{
    *id = (struct job_id){0};
    const char *end = scan_count(text, 10, &id->batch);
    if (end && *end == '.')
        end = scan_count(end + 1, 9, &id->number);
    if (!end || *end)
        return refuse(err, "'%s' is not a job id; ids look like 17 or 17.3, as in 'berth ls'",
                      text);
    return 0;
}

struct label job_id_format(struct job_id id)
{
    struct label label;
    if (id.number)
        snprintf(label.text, sizeof label.text, "%" PRId64 ".%" PRId64, id.batch, id.number);
    else
        snprintf(label.text, sizeof label.text, "%" PRId64, id.batch);
    return label;
}

const char *stop_name(enum stop stop)
{
    return stop_names.names[stop];
}

enum job_reason job_reason_named(const char *name)
{
    return name_position(job_reason_names.names, job_reason_names.count, name);
}

enum stop stop_named(const char *name)
{
    return name_position(stop_names.names, stop_names.count, name);
}

json_t *job_last_attempt(const struct job_record *job)
{
    return json_array_get(job->attempts, json_array_size(job->attempts) - 1);
}
