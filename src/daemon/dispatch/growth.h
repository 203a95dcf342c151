/* Applies the policy for auto leases. */
#pragma once

#include "daemon/dispatch/dispatcher.h"

/* Measures the speed of auto jobs, and grows, shrinks and restarts them as the policies ask. */
void resize_leases(struct dispatcher *dispatcher);
