/* Turns batches into the pages of one column chunk. */
#pragma once

#include "lib/parquet/bounds.h"
#include "lib/parquet/dictionary.h"
#include "lib/parquet/page_out.h"

struct chunk_out {
    const struct parquet_node *leaf;
    struct page_pool *pool;
    bool packs_deltas;

    /* The result, which is complete after chunk_out_end(). */
    struct buf dictionary_page, data_pages;
    int64_t uncompressed_bytes;
    int64_t row_count, slot_count, value_count;
    unsigned encodings; /* a bit for each that a data page has */
    struct parquet_bounds bounds;

    uint8_t last_definition;
    bool uses_dictionary; /* for the open page */
    bool dictionary_has_paid;
    struct dictionary dictionary;
    struct {
        size_t slot_count, value_count;
        size_t plain_bytes;
        struct buf repetition, definition;
        struct buf values; /* indices, or plain but for a byte to each boolean */
    } page;
};

void chunk_out_start(struct chunk_out *chunk, const struct parquet_node *leaf,
                     struct page_pool *pool, bool packs_deltas);
void chunk_out_done(struct chunk_out *chunk);

int chunk_out_write(struct chunk_out *chunk, const struct parquet_batch *batch, struct error *err);
/* No write may follow. */
void chunk_out_end(struct chunk_out *chunk);
size_t chunk_out_memory(const struct chunk_out *chunk);
