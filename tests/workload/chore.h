/* The work beside the hot set: sweeping all of the memory, growing, or timing stalls. */
#pragma once
#include <stdbool.h>

#include "options.h"

bool chore_wanted(const struct options *options);

/* A thread's body; the argument is the job. While it runs, it alone may fill the region. */
void *chore_main(void *argument);
