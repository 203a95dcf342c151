/*
 * What the live page can ask for:
 *
 *   (nothing), live.css, live.js      the page itself
 *   machine?window=SECONDS            the events of client/live/machine.h
 *   sweep?id=ID&min=METRIC...         the events of client/live/sweep.h, with options of `results`
 *   curves?id=ID...&metric=NAME...    see client/live/curves.h
 *   origin?id=ID                      see describe_origin()
 *   log?id=ID&attempt=&bytes=&size=   see cli/view/job.h
 *
 * A stream of events has one each second, and may end with {"error", "refused"}.
 */
#pragma once

#include "cli/view/server.h"

void route(const struct exchange *exchange);
