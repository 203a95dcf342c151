/* Dimensions and results, as the tests of the search write them. */
#pragma once

#include "unit.h"

#include <float.h>
#include <math.h>

#include "base/alloc.h"
#include "search/tpe.h"
#include "sweep/random.h"

static const struct tpe_result running = {TPE_RUNNING}, failed = {TPE_FAILED};
static const struct tpe_result unknown = {TPE_UNKNOWN};

static inline struct tpe_result done(double loss)
{
    return (struct tpe_result){TPE_DONE, loss};
}

static inline struct tpe_result pruned(double loss, double progress)
{
    return (struct tpe_result){TPE_PRUNED, loss, progress};
}
