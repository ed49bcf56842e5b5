/* Counts what a snapshot's files are like. It unpacks the small ones, so it is not for the loop. */
#pragma once

#include "proto/snapshot.h"

#define CENSUS_BUCKETS 10

struct census {
    int64_t small_bytes_max; /* a compaction takes files up to this size */
    int64_t small_files;
    int64_t mergeable_files; /* those of them that share a partition with another, unclustered */
    int64_t files_with_vectors;
    int64_t deleted_rows;
    struct census_bucket {
        int64_t up_to_bytes; /* inclusive; INT64_MAX for the last */
        int64_t files;
        int64_t bytes;
    } buckets[CENSUS_BUCKETS];
};

/* Sums stop at INT64_MAX. */
struct census census_take(const struct snapshot *snapshot, int64_t target_bytes);
