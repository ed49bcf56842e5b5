/* Fetches a column chunk by ranges and cuts it into pages, still compressed. */
#pragma once

#include "lib/parquet/bits.h"
#include "lib/parquet/encoding.h"

/* With the numbers of the format. Other types are to be skipped. */
enum page_type {
    PAGE_DATA = 0,
    PAGE_DICTIONARY = 2,
    PAGE_DATA_V2 = 3,
};

/* No count or length is negative, and the sizes are within PARQUET_PAGE_BYTES_MAX. */
struct page {
    enum page_type type;
    int32_t uncompressed_bytes;
    int32_t count; /* of slots, or of a dictionary's values */
    enum encoding encoding;
    enum encoding repetition_encoding, definition_encoding; /* v1 */
    int32_t repetition_bytes, definition_bytes;             /* v2 */
    bool is_compressed;
    struct input body;
};

struct pages {
    const struct parquet_file *file;
    struct input ready; /* fetched but not yet read, in `window` or in the file's tail */
    int64_t fetched;    /* the offset that follows `ready` */
    int64_t end;        /* of the chunk */
    int64_t overrun;    /* how far beyond `end` a page may reach */
    struct buf window;
};

/* False if the chunk is not inside the file, which leaves it without pages. */
bool pages_start(struct pages *pages, const struct parquet_file *file,
                 const struct parquet_chunk *chunk);
void pages_done(struct pages *pages);

/* Fetches the small chunks among `all`, which it reorders, joining the reads of neighbours. */
int pages_prefetch(struct pages **all, size_t count, struct error *err);

/* Verifies the checksum if there is one. The body lasts until the next call. To ask beyond the last
 * page is an error. */
int pages_next(struct pages *pages, struct page *ret_page, struct error *err);
