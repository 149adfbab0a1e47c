#pragma once
#include "job.h"

/* Maps, faults and unmaps until the job stops, and then prints how long that took. */
void stalls_measure(const struct job *job);
