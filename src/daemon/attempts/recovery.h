/* Finds out what became of an attempt after its keeper, or the previous daemon, has died. */
#pragma once

#include "daemon/attempts/attempt.h"

/* Takes up the running jobs, or the waiting `berth run`, of a batch of an earlier daemon. */
void attempts_recover(struct attempts *attempts, struct batch *batch);

/* Call it when the connection to the attempt's keeper is lost. It may free the attempt. */
void attempt_lose_keeper(struct attempt *attempt);

/* Call it when the keeper is known not to be running the attempt. It may free the attempt. */
void attempt_settle_from_journal(struct attempt *attempt);
