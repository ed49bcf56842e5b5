/* The recent past of commits, in steps of equal length by the wall clock. */
#pragma once

#include "daemon/metrics/latency.h"
#include "lib/json.h"

struct series_step {
    int64_t number; /* its start, divided by the length of a step */
    uint64_t conflicts;
    struct latencies commits;
};

struct series {
    int64_t step_ms;
    int64_t began_ms;
    size_t count;
    struct series_step *steps; /* a ring */
};

void series_init(struct series *series, int64_t range_ms, int64_t step_ms, int64_t now_ms);
void series_done(struct series *series);

/* The step to count in at that time. */
struct series_step *series_step_at(struct series *series, int64_t now_ms);

/* The steps since series_init() that are in range, oldest first. The last has not ended. */
json_t *series_describe(const struct series *series, int64_t now_ms);
