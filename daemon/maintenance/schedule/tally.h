/* Amounts by their time, in a few buckets. */
#pragma once

#include "lib/json.h"
#include "lib/span.h"

#define TALLY_BUCKETS_MAX 12

/* The buckets ascend. `{0}` has none. */
struct tally {
    struct tally_bucket {
        int64_t latest_ms;
        int64_t amount;
    } * buckets; /* only as many as it has needed, since every table has tallies */
    size_t count;
};

/* Leaves it empty. */
void tally_done(struct tally *tally);
/* Where buckets run out, an amount counts as later than it was, never earlier. */
void tally_add(struct tally *tally, int64_t at_ms, int64_t amount);
void tally_merge(struct tally *tally, const struct tally *other);
void tally_forget(struct tally *tally, int64_t until_ms);
int64_t tally_sum(const struct tally *tally, int64_t until_ms);

/* The stored form, a new array; and the adding of one, as scanned text, to a tally. */
json_t *tally_format(const struct tally *tally);
void tally_parse(struct tally *tally, struct span stored);
