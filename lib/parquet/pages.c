#include "lib/parquet/pages.h"

#include <zlib.h>

#include "lib/parquet/thrift.h"

/* Some writers put a chunk's metadata between it and the next, which is cheaper to read through. */
#define PREFETCH_GAP_BYTES_MAX (4 * KIB)
#define DICTIONARY_HEADER_BYTES_MAX 100
#define ABSENT (-1)

bool pages_start(struct pages *pages, const struct parquet_file *file,
                 const struct parquet_chunk *chunk)
{
    int64_t size = file->source->size;
    int64_t tail_offset = size - (int64_t)file->tail.length;

    *pages = (struct pages){.file = file, .ready = input_of("", 0)};
    if (chunk->offset < MAGIC_BYTES || chunk->offset > size || chunk->compressed_bytes < 0 ||
        chunk->compressed_bytes > size - chunk->offset)
        return false;
    pages->fetched = chunk->offset;
    pages->end = chunk->offset + chunk->compressed_bytes;
    if (chunk->offset >= tail_offset) {
        pages->ready = input_of(file->tail.data + (chunk->offset - tail_offset),
                                (size_t)chunk->compressed_bytes);
        pages->fetched = pages->end;
    }
    return true;
}

void pages_done(struct pages *pages)
{
    buf_done(&pages->window);
}

/* Appends a range of the file, taking from its tail what that holds. */
static int read_range(const struct parquet_file *file, int64_t offset, int64_t end, struct buf *out,
                      struct error *err)
{
    const struct byte_source *source = file->source;
    int64_t tail_offset = source->size - (int64_t)file->tail.length;
    int64_t split = MAX(offset, MIN(end, tail_offset));

    buf_reserve(out, (size_t)(end - offset));
    if (split > offset && source->read(source, offset, (size_t)(split - offset), out, err) < 0)
        return -1;
    if (end > split)
        buf_append(out, file->tail.data + (split - tail_offset), (size_t)(end - split));
    return 0;
}

static void window_filled(struct pages *pages, int64_t end)
{
    pages->ready = input_of(pages->window.data, pages->window.length);
    pages->fetched = end;
}

static int compare_offsets(const void *a, const void *b)
{
    int64_t first = (*(struct pages *const *)a)->fetched;
    int64_t second = (*(struct pages *const *)b)->fetched;

    return (first > second) - (first < second);
}

static int fetch_together(struct pages **group, size_t count, int64_t end, struct error *err)
{
    CLEANUP(buf_done) struct buf range = {0};
    int64_t start = group[0]->fetched;

    if (read_range(group[0]->file, start, end, count == 1 ? &group[0]->window : &range, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        struct pages *pages = group[i];

        if (count > 1)
            buf_append(&pages->window, range.data + (pages->fetched - start),
                       (size_t)(pages->end - pages->fetched));
        window_filled(pages, pages->end);
    }
    return 0;
}

/* Chunks that overlap are damaged. They are left out, or one range could be copied without end. */
static size_t keep_prefetchable(struct pages **all, size_t count)
{
    size_t kept = 0;

    qsort(all, count, sizeof(*all), compare_offsets);
    for (size_t i = 0; i < count; i++) {
        int64_t length = all[i]->end - all[i]->fetched;

        if (!all[i]->window.data && length > 0 && length <= (int64_t)PARQUET_RANGE_BYTES &&
            (kept == 0 || all[i]->fetched >= all[kept - 1]->end))
            all[kept++] = all[i];
    }
    return kept;
}

int pages_prefetch(struct pages **all, size_t count, struct error *err)
{
    count = keep_prefetchable(all, count);
    for (size_t first = 0, next; first < count; first = next) {
        int64_t end = all[first]->end;

        for (next = first + 1; next < count; end = all[next++]->end)
            if (all[next]->fetched - end > (int64_t)PREFETCH_GAP_BYTES_MAX ||
                all[next]->end - all[first]->fetched > (int64_t)PARQUET_RANGE_BYTES)
                break;
        if (fetch_together(all + first, next - first, end, err) < 0)
            return -1;
    }
    return 0;
}

/* Makes at least `length` bytes ready. */
static int require(struct pages *pages, size_t length, struct error *err)
{
    struct buf *window = &pages->window;
    size_t held = input_left(&pages->ready);

    if (length <= held)
        return 0;

    int64_t needed_end = pages->fetched + (int64_t)(length - held);
    /* A range beyond the need, so that the next header comes along with a large page. */
    int64_t end = MAX(needed_end, MIN(needed_end + (int64_t)PARQUET_RANGE_BYTES, pages->end));

    if (needed_end > MIN(pages->end + pages->overrun, pages->file->source->size))
        return unreadable(err, "the chunk ends before its pages do");
    if (window->data) {
        memmove(window->data, pages->ready.at, held);
        buf_truncate(window, held);
    } else if (pages->ready.at) {
        buf_append(window, pages->ready.at, held);
    }
    if (read_range(pages->file, pages->fetched, end, window, err) < 0)
        return -1;
    window_filled(pages, end);
    return 0;
}

struct page_header {
    struct page page;
    int32_t compressed_bytes;
    bool has_crc;
    uint32_t crc;
    int32_t described_type; /* the type whose own header was present */
};

static void parse_details(struct thrift *in, enum page_type type, struct page *page)
{
    bool is_v1 = type == PAGE_DATA, is_v2 = type == PAGE_DATA_V2;

    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        if (field.id == 1)
            page->count = thrift_i32(in, &field);
        else if (field.id == (is_v2 ? 4 : 2))
            page->encoding = (enum encoding)thrift_i32(in, &field);
        else if (is_v1 && field.id == 3)
            page->definition_encoding = (enum encoding)thrift_i32(in, &field);
        else if (is_v1 && field.id == 4)
            page->repetition_encoding = (enum encoding)thrift_i32(in, &field);
        else if (is_v2 && field.id == 5)
            page->definition_bytes = thrift_i32(in, &field);
        else if (is_v2 && field.id == 6)
            page->repetition_bytes = thrift_i32(in, &field);
        else if (is_v2 && field.id == 7)
            page->is_compressed = thrift_bool(in, &field);
        else
            thrift_skip(in, &field);
    }
}

static struct page_header parse_header(struct thrift *in)
{
    struct page_header header = {
        .page = {.uncompressed_bytes = ABSENT, .count = ABSENT, .is_compressed = true},
        .compressed_bytes = ABSENT,
        .described_type = ABSENT,
    };

    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        switch (field.id) {
        case 1:
            header.page.type = (enum page_type)thrift_i32(in, &field);
            break;
        case 2:
            header.page.uncompressed_bytes = thrift_i32(in, &field);
            break;
        case 3:
            header.compressed_bytes = thrift_i32(in, &field);
            break;
        case 4:
            header.has_crc = true;
            header.crc = (uint32_t)thrift_i32(in, &field);
            break;
        case 5:
        case 7:
        case 8:
            /* The headers of the page types are numbered in the order of the types. */
            header.described_type = field.id - 5;
            thrift_struct(in, &field);
            parse_details(in, (enum page_type)header.described_type, &header.page);
            break;
        default:
            thrift_skip(in, &field);
        }
    }
    return header;
}

static bool is_well_formed(const struct page_header *header)
{
    const struct page *page = &header->page;

    if (header->compressed_bytes < 0 || page->uncompressed_bytes < 0)
        return false;
    if (page->type != PAGE_DATA && page->type != PAGE_DICTIONARY && page->type != PAGE_DATA_V2)
        return true;
    return header->described_type == (int32_t)page->type && page->count >= 0 &&
           page->repetition_bytes >= 0 && page->definition_bytes >= 0;
}

/* A header does not give its own length, so it is parsed again whenever more must be fetched. */
static int read_header(struct pages *pages, struct page_header *header, struct error *err)
{
    struct thrift in;

    for (;;) {
        size_t held = input_left(&pages->ready);

        in = (struct thrift){.input = pages->ready};
        *header = parse_header(&in);
        if (!in.ran_out || held > PARQUET_PAGE_HEADER_BYTES_MAX)
            break;
        /* Nothing is read ahead in the overrun, so it is asked for in one piece. */
        int64_t overrun_left = pages->end + pages->overrun - pages->fetched;
        size_t more = pages->fetched < pages->end ? 1 : (size_t)MAX(overrun_left, 1);

        if (require(pages, held + more, err) < 0)
            return -1;
    }
    if (in.failed || !is_well_formed(header))
        return unreadable(err, "a page header is malformed");

    /* Early parquet-java left the dictionary's header out of the chunk's size. */
    if (header->page.type == PAGE_DICTIONARY)
        pages->overrun = MIN(in.input.at - pages->ready.at, DICTIONARY_HEADER_BYTES_MAX);
    pages->ready = in.input;
    return 0;
}

int pages_next(struct pages *pages, struct page *ret_page, struct error *err)
{
    struct page_header header;

    if (read_header(pages, &header, err) < 0)
        return -1;

    size_t length = (size_t)header.compressed_bytes;
    size_t largest = MAX(length, (size_t)header.page.uncompressed_bytes);

    if (largest > PARQUET_PAGE_BYTES_MAX)
        return unreadable(err, "a page has %zu bytes, and the limit is %zu", largest,
                          PARQUET_PAGE_BYTES_MAX);
    if (require(pages, length, err) < 0)
        return -1;
    if (header.has_crc && crc32_z(0, pages->ready.at, length) != header.crc)
        return unreadable(err, "a page does not match its checksum");
    *ret_page = header.page;
    ret_page->body = input_of(pages->ready.at, length);
    pages->ready.at += length;
    return 0;
}
