#include "lib/parquet/page_out.h"

#include "lib/parquet/pages.h"
#include "lib/parquet/thrift_out.h"

void page_pool_done(struct page_pool *pool)
{
    while (pool->idle) {
        struct page_out *page = pool->idle;

        pool->idle = page->next;
        buf_done(&page->body);
        buf_done(&page->compressed);
        compressor_done(&page->compressor);
        free(page);
    }
}

struct page_out *page_out_take(struct page_pool *pool)
{
    pthread_mutex_lock(&pool->lock);

    struct page_out *page = pool->idle;

    if (page)
        pool->idle = page->next;
    pthread_mutex_unlock(&pool->lock);
    if (!page) {
        page = xmalloc(sizeof(*page));
        *page = (struct page_out){.compressor = {pool->codec, pool->level, NULL}, .pool = pool};
    }
    buf_truncate(&page->body, 0);
    return page;
}

void page_out_return(struct page_out *page)
{
    pthread_mutex_lock(&page->pool->lock);
    page->next = page->pool->idle;
    page->pool->idle = page;
    pthread_mutex_unlock(&page->pool->lock);
}

static size_t put_page(struct page_out *page, int32_t type, const struct buf *body, size_t count,
                       enum encoding encoding, struct buf *out)
{
    struct thrift_out header = {.buf = out};
    const struct buf *stored = body;
    size_t start = out->length;

    if (page->compressor.codec != PARQUET_UNCOMPRESSED) {
        codec_compress(&page->compressor, body, &page->compressed);
        stored = &page->compressed;
    }
    thrift_put_i32(&header, 1, type);
    thrift_put_i32(&header, 2, (int32_t)body->length);
    thrift_put_i32(&header, 3, (int32_t)stored->length);
    thrift_begin(&header, type == PAGE_DATA ? 5 : 7);
    thrift_put_i32(&header, 1, (int32_t)count);
    thrift_put_i32(&header, 2, (int32_t)encoding);
    if (type == PAGE_DATA) {
        thrift_put_i32(&header, 3, ENCODING_RLE);
        thrift_put_i32(&header, 4, ENCODING_RLE);
    }
    thrift_end(&header);
    thrift_end(&header);

    size_t header_length = out->length - start;

    buf_append(out, stored->data, stored->length);
    return header_length + body->length;
}

size_t page_put_data(struct page_out *page, size_t slot_count, enum encoding encoding,
                     struct buf *out)
{
    return put_page(page, PAGE_DATA, &page->body, slot_count, encoding, out);
}

size_t page_put_dictionary(struct page_out *page, const struct buf *plain, size_t value_count,
                           struct buf *out)
{
    return put_page(page, PAGE_DICTIONARY, plain, value_count, ENCODING_PLAIN, out);
}
