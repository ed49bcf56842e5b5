/* Compresses pages and puts their headers before them. */
#pragma once

#include <pthread.h>

#include "lib/parquet/codec.h"
#include "lib/parquet/encoding.h"

/* What making a page takes. There is one for each busy thread rather than for each column. */
struct page_out {
    struct buf body;
    struct buf compressed;
    struct compressor compressor;
    struct page_pool *pool;
    struct page_out *next;
};

struct page_pool {
    pthread_mutex_t lock;
    enum parquet_codec codec;
    int level;
    struct page_out *idle;
};

void page_pool_done(struct page_pool *pool);

/* With an empty body. */
struct page_out *page_out_take(struct page_pool *pool);
void page_out_return(struct page_out *page);
DEFINE_CLEANUP(struct page_out *, page_out_return)

/* These append a page to `out`, and return its size with the header if it were not compressed. */
size_t page_put_data(struct page_out *page, size_t slot_count, enum encoding encoding,
                     struct buf *out);
size_t page_put_dictionary(struct page_out *page, const struct buf *plain, size_t value_count,
                           struct buf *out);
