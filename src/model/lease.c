#include "model/lease.h"

#include "base/alloc.h"

static const char *const kinds[] = {"cpu", "whole", "share", "auto"};
const struct enum_names lease_kind_names = {kinds, LENGTH(kinds)};
