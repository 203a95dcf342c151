#include "daemon/jobs/changes.h"

void changes_note(struct jobs *jobs, struct job_id id)
{
    (void)jobs, (void)id;
}
