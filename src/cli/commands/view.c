#include "cli/command.h"

const struct command command_view = {
    .name = "view", .usage = "[ID]", .summary = "Watch in a browser", .example = "berth view"};
