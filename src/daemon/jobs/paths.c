#include "daemon/jobs/paths.h"

#include <inttypes.h>

#include "base/alloc.h"

char *job_folder(const struct home *home, const char *tag, struct job_id id)
{
    char *top = xasprintf("%s/jobs/%s/%" PRId64, home->user, tag, id.batch);
    if (!id.number)
        return top;
    char *folder = xasprintf("%s/%" PRId64, top, id.number);
    free(top);
    return folder;
}

char *logs_folder(const struct jobs *jobs)
{
    return xasprintf("%s/logs/%s", jobs->home->store, store_tag(jobs->store));
}

char *batch_log_folder(const struct jobs *jobs, int64_t batch)
{
    char *logs = logs_folder(jobs), *folder = xasprintf("%s/%" PRId64, logs, batch);
    free(logs);
    return folder;
}

char *job_log_prefix(const struct jobs *jobs, struct job_id id)
{
    char *folder = batch_log_folder(jobs, id.batch);
    char *prefix = xasprintf("%s/%s-", folder, job_id_format(id).text);
    free(folder);
    return prefix;
}

char *job_log(const struct jobs *jobs, struct job_id id, int attempt)
{
    char *prefix = job_log_prefix(jobs, id), *log = xasprintf("%s%d.log", prefix, attempt);
    free(prefix);
    return log;
}
