/* Removes private details from a message, such as a framework's exception, so it can be shared. */
#pragma once

#include "base/error.h"

/* Replaces the names of this host and this user, GPUs' UUIDs, and paths outside /dev. */
void redact(struct error *message);
