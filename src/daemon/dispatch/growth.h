/* Applies the policy for auto leases. */
#pragma once

#include "daemon/dispatch/dispatcher.h"

/* Grows, shrinks and restarts auto leases until the policy has no more adjustments. */
void resize_leases(struct dispatcher *dispatcher);
