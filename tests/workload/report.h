/* The lines on stdout; --help describes them. */
#pragma once
#include <stdint.h>

#include "job.h"

void report_ready(const struct job *job);

/* Consumes the samples taken since the last call. */
void report_second(const struct job *job, uint64_t seconds);
