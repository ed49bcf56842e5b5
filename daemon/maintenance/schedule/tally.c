#include "daemon/maintenance/schedule/tally.h"

#include <string.h>

#include "proto/scan.h"

/* A log may give any size. */
static int64_t add_capped(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

void tally_done(struct tally *tally)
{
    free(tally->buckets);
    *tally = (struct tally){0};
}

static void drop_buckets(struct tally *tally, size_t first, size_t count)
{
    struct tally_bucket *at = &tally->buckets[first];

    tally->count -= count;
    memmove(at, at + count, (tally->count - first) * sizeof(*at));
}

/* The first bucket is left alone, or a steady stream would keep it from expiring. */
static void merge_narrowest(struct tally *tally)
{
    struct tally_bucket *buckets = tally->buckets;
    size_t best = 1;

    for (size_t i = 2; i + 1 < tally->count; i++)
        if (buckets[i + 1].latest_ms - buckets[i - 1].latest_ms <
            buckets[best + 1].latest_ms - buckets[best - 1].latest_ms)
            best = i;
    buckets[best + 1].amount = add_capped(buckets[best + 1].amount, buckets[best].amount);
    drop_buckets(tally, best, 1);
}

void tally_add(struct tally *tally, int64_t at_ms, int64_t amount)
{
    if (amount <= 0)
        return;
    for (size_t i = 0; i < tally->count; i++) {
        if (tally->buckets[i].latest_ms >= at_ms) {
            tally->buckets[i].amount = add_capped(tally->buckets[i].amount, amount);
            return;
        }
    }
    if (tally->count == TALLY_BUCKETS_MAX)
        merge_narrowest(tally);
    else
        tally->buckets = xreallocarray(tally->buckets, tally->count + 1, sizeof(*tally->buckets));
    tally->buckets[tally->count++] = (struct tally_bucket){at_ms, amount};
}

void tally_merge(struct tally *tally, const struct tally *other)
{
    for (size_t i = 0; i < other->count; i++)
        tally_add(tally, other->buckets[i].latest_ms, other->buckets[i].amount);
}

void tally_forget(struct tally *tally, int64_t until_ms)
{
    size_t count = 0;

    while (count < tally->count && tally->buckets[count].latest_ms <= until_ms)
        count++;
    if (count == tally->count)
        tally_done(tally);
    else
        drop_buckets(tally, 0, count);
}

int64_t tally_sum(const struct tally *tally, int64_t until_ms)
{
    int64_t amount = 0;

    for (size_t i = 0; i < tally->count && tally->buckets[i].latest_ms <= until_ms; i++)
        amount = add_capped(amount, tally->buckets[i].amount);
    return amount;
}

json_t *tally_format(const struct tally *tally)
{
    json_t *buckets = json_array();

    for (const struct tally_bucket *at = tally->buckets; at < tally->buckets + tally->count; at++)
        json_array_append_new(buckets,
                              json_pack("[II]", (json_int_t)at->latest_ms, (json_int_t)at->amount));
    return buckets;
}

void tally_parse(struct tally *tally, struct span stored)
{
    struct span buckets[TALLY_BUCKETS_MAX];

    value_elements(stored, buckets, ARRAY_LEN(buckets));
    for (size_t i = 0; i < ARRAY_LEN(buckets) && !value_is_null(buckets[i]); i++) {
        struct span fields[2];
        struct tally_bucket bucket;

        value_elements(buckets[i], fields, ARRAY_LEN(fields));
        if (value_to_int64(fields[0], &bucket.latest_ms) &&
            value_to_int64(fields[1], &bucket.amount))
            tally_add(tally, bucket.latest_ms, bucket.amount);
    }
}
