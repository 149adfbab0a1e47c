/* Where the job's memory is now. Taking a census touches none of that memory. */
#pragma once
#include <stdint.h>

#include "job.h"

struct census {
    uint64_t hot_resident_bytes;
    uint64_t cold_resident_bytes;
    uint64_t huge_bytes;
    uint64_t hot_node_bytes[MAX_NODES];
};

void census_take(const struct job *job, struct census *census);
