/* Shows the scheduler the machine and the front of the queue, and starts the jobs that it picks. */
#pragma once

#include "daemon/dispatch/dispatcher.h"

/* Starts every job that can start now. */
void start_jobs(struct dispatcher *dispatcher);
