/* A histogram of durations, with ten buckets to each power of ten from 0.1 ms to 100 s. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define LATENCY_BUCKETS_PER_DECADE 10
/* The last has no upper bound. */
#define LATENCY_BUCKETS (6 * LATENCY_BUCKETS_PER_DECADE + 1)

struct latencies {
    uint64_t buckets[LATENCY_BUCKETS];
    uint64_t count;
    uint64_t sum_us;
};

/* The longest duration that falls in `bucket`. */
uint64_t latency_bound_us(size_t bucket);

void latencies_add(struct latencies *latencies, uint64_t duration_us);

/* The duration that `share` of them stay within, interpolated in its bucket. There must be some. */
uint64_t latencies_quantile_us(const struct latencies *latencies, double share);
