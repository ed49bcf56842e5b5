/* Checks that the levels of a layout's columns describe whole rows, and the same ones. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "lib/parquet/parquet.h"
#include "proto/data/layout.h"

/* A digest of a column's levels, as far as they concern the group that it shares with another. */
struct level_trace {
    const struct parquet_node *group;
    XXH64_state_t levels;
};

/* Of one column. */
struct nesting {
    const struct layout_field *field;
    struct level_trace with_previous, with_next;
    uint8_t last_definition; /* of the last slot so far */
};

/* The failures are ERR_UNREADABLE_PARQUET. */
void nesting_start(struct nesting *nesting, const struct layout *layout, size_t column);
int nesting_add(struct nesting *nesting, const struct parquet_batch *batch, struct error *err);
/* For neighbours that have seen the same rows. If all of those agree, then all columns do. */
int nesting_compare(const struct nesting *left, const struct nesting *right, struct error *err);
