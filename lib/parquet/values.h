/* Decodes the values of one column chunk, page after page, into the arrays of a batch. */
#pragma once

#include "lib/parquet/batch.h"
#include "lib/parquet/deltas.h"
#include "lib/parquet/encoding.h"
#include "lib/parquet/rle.h"

/* DELTA_BYTE_ARRAY values can be far larger than their page, so a batch of them ends at this size,
 * or after one value. */
#define VALUES_BUILT_BYTES_MAX (4 * MIB)

/* Starts as `{.leaf = leaf}`. */
struct values {
    const struct parquet_node *leaf;

    void *dictionary; /* as a batch holds values */
    size_t dictionary_count;
    struct buf dictionary_page;
    uint32_t *indices; /* if set, where a batch's indices are kept */

    int (*decode)(struct values *values, size_t count, void *out, struct error *err);
    struct input in;
    size_t position; /* in values, where they are not taken off `in` */
    struct rle rle;
    struct deltas numbers; /* integers, or the lengths of byte arrays */
    struct deltas prefixes;

    struct buf built;   /* the byte arrays of a batch, where the page does not hold them whole */
    size_t last_length; /* of the DELTA_BYTE_ARRAY value at the end of `built` */
};

void values_done(struct values *values);

/* Takes over `page`, which holds `count` PLAIN values. */
int values_set_dictionary(struct values *values, struct buf *page, size_t count, struct error *err);

/* `in` must last while the page is read, and while its byte arrays are used. */
int values_start(struct values *values, enum encoding encoding, struct input in, struct error *err);

/* How many slots the next batch may have: from 1 to `wanted`. */
size_t values_batch_limit(const struct values *values, size_t wanted);

/* Whether the page's values come from the dictionary. */
bool values_are_indexed(const struct values *values);

int values_read(struct values *values, size_t count, void *out, struct error *err);
