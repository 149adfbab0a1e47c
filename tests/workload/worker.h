/* The threads that use the hot set. */
#pragma once

#include "job.h"

struct crew;

/* Starts the workers of one process. */
struct crew *crew_start(const struct job *job, unsigned process);

/* Waits for them to stop, and frees the crew. */
void crew_join(struct crew *crew);
