#include "daemon/metrics/latency.h"

#include <assert.h>

uint64_t latency_bound_us(size_t bucket)
{
    static const uint64_t first_decade[LATENCY_BUCKETS_PER_DECADE] = {100, 130, 160, 200, 250,
                                                                      320, 400, 500, 630, 800};
    static const uint64_t scales[] = {1, 10, 100, 1000, 10000, 100000, 1000000};

    return first_decade[bucket % LATENCY_BUCKETS_PER_DECADE] *
           scales[bucket / LATENCY_BUCKETS_PER_DECADE];
}

void latencies_add(struct latencies *latencies, uint64_t duration_us)
{
    size_t bucket = 0;

    while (bucket < LATENCY_BUCKETS - 1 && duration_us > latency_bound_us(bucket))
        bucket++;
    latencies->buckets[bucket]++;
    latencies->count++;
    latencies->sum_us += duration_us;
}

uint64_t latencies_quantile_us(const struct latencies *latencies, double share)
{
    double rank = share * (double)latencies->count;
    size_t bucket = 0;

    assert(latencies->count > 0 && share > 0 && share < 1);
    while (rank > (double)latencies->buckets[bucket])
        rank -= (double)latencies->buckets[bucket++];

    uint64_t lower_us = bucket > 0 ? latency_bound_us(bucket - 1) : 0;
    double width_us = (double)(latency_bound_us(bucket) - lower_us);
    return lower_us + (uint64_t)(width_us * rank / (double)latencies->buckets[bucket]);
}
