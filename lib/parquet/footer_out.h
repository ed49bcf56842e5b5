/* Encodes a file's FileMetaData. */
#pragma once

#include "lib/parquet/chunk_out.h"
#include "lib/parquet/writer.h"

/* The parts, each encoded as soon as it is known. `{0}` is an empty one. */
struct footer_out {
    struct buf properties;
    size_t property_count;
    struct buf row_groups;
    size_t row_group_count;
    int64_t row_count;
};

void footer_out_done(struct footer_out *footer);

void footer_add_property(struct footer_out *footer, const struct parquet_property *property);
/* The chunks have ended, and lie one after another from `offset`. It closes their bounds. */
void footer_add_row_group(struct footer_out *footer, struct chunk_out *chunks, size_t count,
                          int64_t offset);
void footer_put(const struct footer_out *footer, const struct parquet_node *root, struct buf *out);
