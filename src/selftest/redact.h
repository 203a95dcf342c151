/* Making a message from elsewhere, such as a framework's exception, fit to be published. */
#pragma once

#include "base/error.h"

/* Replaces the names of this host and this user, GPUs' UUIDs, and paths outside /dev. */
void redact(struct error *message);
