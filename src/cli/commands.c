#include "cli/command.h"

const struct command *const commands[] = {
    &command_run,    &command_submit, &command_sweep,   &command_ls,      &command_show,
    &command_why,    &command_logs,   &command_wait,    &command_results, &command_metrics,
    &command_report, &command_fetch,  &command_top,     &command_view,    &command_cancel,
    &command_edit,   &command_retry,  &command_requeue, &command_hold,    &command_release,
    &command_rm,     &command_gpus,   &command_doctor,  &command_pause,   &command_resume,
    &command_daemon, &command_cap,    &command_remote,  &command_worker,  NULL,
};
