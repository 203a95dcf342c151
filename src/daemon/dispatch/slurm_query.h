/* Asks Slurm whether it is ending a job. A SIGTERM to a step is the same whether it is or not. */
#pragma once

#include <stdbool.h>

/* Returns a descriptor that becomes readable within a few seconds, or -1. */
int slurm_query_start(const char *job);

/* Waits for the answer, and closes the descriptor. If there is no answer, it returns false. */
bool slurm_query_says_ending(int fd, const char *job);
