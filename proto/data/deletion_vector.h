/* Decodes a deletion vector: the rows of a data file that no longer count. Whatever is wrong with
 * one fails with ERR_CORRUPT_LOG. */
#pragma once

#include "proto/data/rows.h"

#define VECTOR_BYTES_MAX ((int64_t)(128 * MIB))
/* In a file a vector follows its length, and its checksum follows it. */
#define VECTOR_FRAME_BYTES 8

struct vector_descriptor {
    char type;         /* `i` for an inline one */
    const char *place; /* borrowed */
    int64_t offset, bytes, cardinality;
};

/* From the `deletionVector` of an add action. */
int vector_descriptor_read(const json_t *json, struct vector_descriptor *ret_descriptor,
                           struct error *err);

struct deletion_vector;

/* Takes the bytes of `frame`, which are those at the descriptor's offset in its file; none for an
 * inline vector. Checks them all, and that the data file has every row that they mark. */
int deletion_vector_new(const struct vector_descriptor *descriptor, struct buf *frame,
                        int64_t row_count, struct deletion_vector **ret_vector, struct error *err);
void deletion_vector_free(struct deletion_vector *vector);

/* The first run of rows in `within` that are not deleted; an empty one at its end if there is none.
 * It is quickest when calls go forward. */
struct row_range deletion_vector_next_live(struct deletion_vector *vector, struct row_range within);
