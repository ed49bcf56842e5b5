#include "proto/census.h"

#include "lib/map.h"
#include "proto/snapshot_state.h"

/* Each bucket ends at four times the one before, so the last begins at 1 GiB. */
#define FIRST_BUCKET_BYTES (INT64_C(16) << 10)

static void add_up(int64_t *sum, int64_t amount)
{
    if (amount > 0 && __builtin_add_overflow(*sum, amount, sum))
        *sum = INT64_MAX;
}

static void count_size(struct census *census, int64_t bytes)
{
    struct census_bucket *bucket = census->buckets;

    while (bytes > bucket->up_to_bytes)
        bucket++;
    bucket->files++;
    add_up(&bucket->bytes, bytes);
}

static void count_vector(struct census *census, struct span add)
{
    int64_t rows = 0;

    census->files_with_vectors++;
    if (value_to_int64(value_member(value_member(add, "deletionVector"), "cardinality"), &rows))
        add_up(&census->deleted_rows, rows);
}

/* The same however its writer ordered and spaced the values. */
static uint64_t hash_partition(struct span add)
{
    struct scan scan = scan_start(value_member(add, "partitionValues"));
    struct span key, value;
    uint64_t hash = 0;

    if (scan_object(&scan))
        while (scan_key(&scan, &key) && scan_value(&scan, &value))
            hash += (hash_bytes(key.data, key.length) | 1) * hash_bytes(value.data, value.length);
    return hash;
}

static int compare_hashes(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

    return (first > second) - (first < second);
}

static int64_t count_repeated(uint64_t *hashes, size_t count)
{
    int64_t repeated = 0;

    if (count == 0)
        return 0;
    qsort(hashes, count, sizeof(*hashes), compare_hashes);
    for (size_t i = 0; i < count; i++)
        repeated +=
            (i > 0 && hashes[i - 1] == hashes[i]) || (i + 1 < count && hashes[i + 1] == hashes[i]);
    return repeated;
}

static bool is_clustered(struct span add)
{
    return !value_is_null(value_member(value_member(add, "tags"), "ZCUBE_ID"));
}

struct census census_take(const struct snapshot *snapshot, int64_t target_bytes)
{
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};
    CLEANUP(freep) uint64_t *partitions = NULL;
    size_t count = 0, capacity = 0;
    struct census census = {.small_bytes_max = target_bytes / 3};
    struct live_entry file;

    for (size_t i = 0; i < CENSUS_BUCKETS; i++)
        census.buckets[i].up_to_bytes =
            i + 1 < CENSUS_BUCKETS ? FIRST_BUCKET_BYTES << (2 * i) : INT64_MAX;
    for (size_t cursor = 0; live_set_next(&snapshot->files, &cursor, &file);) {
        bool small = file.number <= census.small_bytes_max;

        count_size(&census, file.number);
        census.small_files += small;
        if (!small && file.variant.length == 0)
            continue;
        live_entry_unpack(&file, &unpacker);
        if (file.variant.length > 0)
            count_vector(&census, file.body);
        if (small && !is_clustered(file.body)) {
            partitions = array_grow(partitions, count, &capacity, sizeof(*partitions));
            partitions[count++] = hash_partition(file.body);
        }
    }
    census.mergeable_files = count_repeated(partitions, count);
    return census;
}
