/* A chunk starts with a dictionary. If its first page shows that the dictionary does not pay, that
 * page is written without one. If the dictionary fills up later, the pages after that are. */
#include "lib/parquet/chunk_out.h"

#include "lib/parquet/batch.h"
#include "lib/parquet/encode.h"
#include "lib/parquet/writer.h"
#include "lib/random.h"

/* A page ends with the row that passes one of these. */
#define PAGE_SLOTS (32 * KIB)
#define PAGE_BYTES MIB
#define DICTIONARY_BYTES MIB

#define SLICE_SLOTS_MAX DICTIONARY_INDEXED_MAX
#define DELTA_VALUES_MIN 128 /* a block of them */

void chunk_out_start(struct chunk_out *chunk, const struct parquet_node *leaf,
                     struct page_pool *pool, bool packs_deltas)
{
    *chunk = (struct chunk_out){
        .leaf = leaf,
        .pool = pool,
        .packs_deltas =
            packs_deltas && (leaf->type == PARQUET_INT32 || leaf->type == PARQUET_INT64),
        .bounds.leaf = leaf,
        .uses_dictionary = leaf->type != PARQUET_BOOLEAN && leaf->type != PARQUET_INT96,
        .dictionary.leaf = leaf,
    };
    random_bytes(&chunk->dictionary.seed, sizeof(chunk->dictionary.seed));
}

static void free_page(struct chunk_out *chunk)
{
    buf_done(&chunk->page.repetition);
    buf_done(&chunk->page.definition);
    buf_done(&chunk->page.values);
}

void chunk_out_done(struct chunk_out *chunk)
{
    free_page(chunk);
    dictionary_done(&chunk->dictionary);
    parquet_bounds_done(&chunk->bounds);
    buf_done(&chunk->dictionary_page);
    buf_done(&chunk->data_pages);
}

static size_t page_memory(const struct chunk_out *chunk)
{
    return chunk->page.repetition.length + chunk->page.definition.length +
           chunk->page.values.length;
}

size_t chunk_out_memory(const struct chunk_out *chunk)
{
    return page_memory(chunk) + dictionary_memory(&chunk->dictionary) +
           chunk->dictionary_page.length + chunk->data_pages.length;
}

static size_t plain_size(const struct parquet_node *leaf, const void *values, size_t count)
{
    size_t size = count * sizeof(uint32_t);

    if (leaf->type == PARQUET_FIXED_LEN_BYTE_ARRAY)
        return count * (size_t)leaf->type_length;
    if (leaf->type != PARQUET_BYTE_ARRAY)
        return count * fixed_value_size(leaf->type);
    for (size_t i = 0; i < count; i++)
        size += MIN(((const struct parquet_bytes *)values)[i].length, UINT32_MAX);
    return size;
}

static void put_plain(const struct parquet_node *leaf, const void *values, size_t count,
                      size_t size, struct buf *out)
{
    const struct parquet_bytes *byte_arrays = values;

    if (leaf->type < PARQUET_BYTE_ARRAY) {
        buf_append(out, values, size);
        return;
    }

    char *at = buf_reserve(out, size);

    for (size_t i = 0; i < count; i++) {
        uint32_t length = (uint32_t)byte_arrays[i].length;

        if (leaf->type == PARQUET_BYTE_ARRAY)
            at = mempcpy(at, &length, sizeof(length));
        at = copy_value(at, byte_arrays[i].data, length);
    }
    buf_commit(out, size);
}

static const uint32_t *page_indices(const struct chunk_out *chunk)
{
    return (const uint32_t *)(const void *)chunk->page.values.data;
}

static struct buf page_as_plain(const struct chunk_out *chunk)
{
    struct parquet_bytes values[SLICE_SLOTS_MAX];
    struct buf plain = {0};

    for (size_t at = 0; at < chunk->page.value_count; at += SLICE_SLOTS_MAX) {
        size_t count = MIN(chunk->page.value_count - at, SLICE_SLOTS_MAX);

        dictionary_get(&chunk->dictionary, page_indices(chunk) + at, count, values);
        put_plain(chunk->leaf, values, count, plain_size(chunk->leaf, values, count), &plain);
    }
    return plain;
}

/* The bounds see each distinct value once, here, rather than each time that it occurs. */
static void end_dictionary(struct chunk_out *chunk, struct page_out *page)
{
    struct dictionary *dictionary = &chunk->dictionary;
    struct parquet_bytes values[SLICE_SLOTS_MAX];
    uint32_t indices[SLICE_SLOTS_MAX];

    for (size_t at = 0; at < dictionary->count; at += SLICE_SLOTS_MAX) {
        size_t count = MIN(dictionary->count - at, SLICE_SLOTS_MAX);

        for (size_t i = 0; i < count; i++)
            indices[i] = (uint32_t)(at + i);
        dictionary_get(dictionary, indices, count, values);
        parquet_bounds_add(&chunk->bounds, values, count);
    }
    if (!chunk->dictionary_has_paid)
        dictionary_done(dictionary);
    if (chunk->encodings & BIT(ENCODING_RLE_DICTIONARY))
        chunk->uncompressed_bytes += (int64_t)page_put_dictionary(
            page, &dictionary->plain, dictionary->count, &chunk->dictionary_page);
    dictionary_done(dictionary);
    chunk->uses_dictionary = false;
}

static bool may_pack_deltas(const struct chunk_out *chunk)
{
    return chunk->packs_deltas && chunk->page.value_count >= DELTA_VALUES_MIN;
}

static size_t size_as_deltas(const struct chunk_out *chunk)
{
    CLEANUP(buf_done) struct buf plain = page_as_plain(chunk);
    CLEANUP(buf_done) struct buf packed = {0};

    encode_deltas(&packed, plain.data, chunk->page.value_count,
                  fixed_value_size(chunk->leaf->type));
    return packed.length;
}

/* Judges by the first page with values. If more will follow, a few repeats among its values
 * foretell many among theirs, and they will share the dictionary's cost. */
static bool dictionary_pays(const struct chunk_out *chunk, size_t index_bytes, bool is_last)
{
    size_t entry_bytes = chunk->dictionary.plain.length;
    size_t plain_bytes = chunk->page.plain_bytes;

    if (is_last
            ? entry_bytes + index_bytes >= plain_bytes
            : chunk->page.value_count >= SLICE_SLOTS_MAX && entry_bytes >= plain_bytes / 20 * 19)
        return false;
    return !may_pack_deltas(chunk) ||
           size_as_deltas(chunk) > index_bytes + entry_bytes / (is_last ? 1 : 8);
}

/* Otherwise it leaves the page's values plain, and the chunk without a dictionary. */
static bool put_indices(struct chunk_out *chunk, struct page_out *page, bool is_last)
{
    unsigned width = bits_needed(MAX(chunk->dictionary.count, 2) - 1);
    size_t start = page->body.length;

    buf_putc(&page->body, (char)width);
    encode_indices(&page->body, page_indices(chunk), chunk->page.value_count, width);
    if (!chunk->dictionary_has_paid && chunk->page.value_count > 0)
        chunk->dictionary_has_paid = dictionary_pays(chunk, page->body.length - start, is_last);
    /* Some readers look for a dictionary only if the first page uses it, even one of nulls. */
    if (chunk->dictionary_has_paid || (chunk->page.value_count == 0 && !is_last))
        return true;

    struct buf plain = page_as_plain(chunk);

    buf_truncate(&page->body, start);
    buf_done(&chunk->page.values);
    chunk->page.values = plain;
    end_dictionary(chunk, page);
    return false;
}

static enum encoding put_values(struct chunk_out *chunk, struct page_out *page, bool is_last)
{
    const struct buf *values = &chunk->page.values;
    size_t count = chunk->page.value_count;
    size_t start = page->body.length;

    if (chunk->uses_dictionary && put_indices(chunk, page, is_last))
        return ENCODING_RLE_DICTIONARY;
    if (may_pack_deltas(chunk)) {
        encode_deltas(&page->body, values->data, count, fixed_value_size(chunk->leaf->type));
        if (page->body.length - start < values->length / 4 * 3)
            return ENCODING_DELTA_BINARY_PACKED;
        buf_truncate(&page->body, start);
    }
    if (chunk->leaf->type == PARQUET_BOOLEAN)
        encode_booleans(&page->body, (const uint8_t *)values->data, count);
    else
        buf_append(&page->body, values->data, values->length);
    return ENCODING_PLAIN;
}

static void put_levels(struct buf *levels, uint8_t highest, struct buf *out)
{
    size_t start = out->length;
    uint32_t length = 0;

    if (highest == 0)
        return;
    buf_append(out, &length, sizeof(length));
    encode_levels(out, (const uint8_t *)levels->data, levels->length, bits_needed(highest));
    length = (uint32_t)(out->length - start - sizeof(length));
    memcpy(out->data + start, &length, sizeof(length));
    buf_truncate(levels, 0);
}

static bool page_is_full(const struct chunk_out *chunk)
{
    return chunk->page.slot_count >= PAGE_SLOTS || chunk->page.values.length >= PAGE_BYTES ||
           chunk->dictionary.plain.length >= DICTIONARY_BYTES;
}

static void end_page(struct chunk_out *chunk, bool is_last)
{
    CLEANUP(page_out_returnp) struct page_out *page = page_out_take(chunk->pool);

    put_levels(&chunk->page.repetition, chunk->leaf->repetition_level, &page->body);
    put_levels(&chunk->page.definition, chunk->leaf->definition_level, &page->body);

    enum encoding encoding = put_values(chunk, page, is_last);

    chunk->encodings |= BIT(encoding);
    chunk->uncompressed_bytes +=
        (int64_t)page_put_data(page, chunk->page.slot_count, encoding, &chunk->data_pages);
    if (chunk->uses_dictionary && (is_last || chunk->dictionary.plain.length >= DICTIONARY_BYTES))
        end_dictionary(chunk, page);
    buf_truncate(&chunk->page.values, 0);
    chunk->page.slot_count = chunk->page.value_count = chunk->page.plain_bytes = 0;
}

void chunk_out_end(struct chunk_out *chunk)
{
    if (chunk->page.slot_count > 0)
        end_page(chunk, true);
    free_page(chunk);
}

/* Slots of a batch that go into a page at once. */
struct slice {
    size_t start, count;
    const char *values;
    size_t first_value, value_count;
    size_t plain_bytes;
};

static void measure_slice(const struct chunk_out *chunk, const struct parquet_batch *batch,
                          struct slice *slice)
{
    slice->count = MIN(batch->count - slice->start, SLICE_SLOTS_MAX);
    if (page_is_full(chunk)) {
        const uint8_t *levels = batch->repetition + slice->start;
        const uint8_t *next_row = memchr(levels, 0, slice->count);

        slice->count = next_row ? (size_t)(next_row - levels) : slice->count;
    }
    for (;; slice->count /= 2) {
        if (batch->uniform)
            slice->value_count = MIN(batch->value_count, slice->count);
        else
            slice->value_count = count_level(batch->definition + slice->start, slice->count,
                                             chunk->leaf->definition_level);
        slice->plain_bytes = plain_size(chunk->leaf, slice->values, slice->value_count);
        if (slice->plain_bytes <= PAGE_BYTES || slice->count == 1)
            return;
    }
}

static void repeat_level(struct buf *levels, uint8_t level, size_t count)
{
    memset(buf_reserve(levels, count), level, count);
    buf_commit(levels, count);
}

static void add_levels(struct chunk_out *chunk, const struct parquet_batch *batch,
                       const struct slice *slice)
{
    size_t rows = slice->count;

    if (chunk->leaf->repetition_level > 0 && batch->uniform) {
        repeat_level(&chunk->page.repetition, 0, slice->count);
    } else if (chunk->leaf->repetition_level > 0) {
        buf_append(&chunk->page.repetition, batch->repetition + slice->start, slice->count);
        rows = count_level(batch->repetition + slice->start, slice->count, 0);
    }
    if (chunk->leaf->definition_level > 0 && batch->uniform)
        repeat_level(&chunk->page.definition, batch->definition[0], slice->count);
    else if (chunk->leaf->definition_level > 0)
        buf_append(&chunk->page.definition, batch->definition + slice->start, slice->count);
    chunk->row_count += (int64_t)rows;
    chunk->slot_count += (int64_t)slice->count;
    chunk->page.slot_count += slice->count;
}

static void add_values(struct chunk_out *chunk, const struct parquet_batch *batch,
                       const struct slice *slice)
{
    struct buf *out = &chunk->page.values;
    size_t count = slice->value_count;

    if (chunk->uses_dictionary) {
        void *indices = buf_reserve(out, count * sizeof(uint32_t));

        if (batch->dictionary.indices)
            dictionary_add_indexed(&chunk->dictionary, batch, slice->first_value, count, indices);
        else
            dictionary_add(&chunk->dictionary, slice->values, count, indices);
        buf_commit(out, count * sizeof(uint32_t));
    } else {
        parquet_bounds_add(&chunk->bounds, slice->values, count);
        put_plain(chunk->leaf, slice->values, count, slice->plain_bytes, out);
    }
    chunk->value_count += (int64_t)count;
    chunk->page.value_count += count;
    chunk->page.plain_bytes += slice->plain_bytes;
}

int chunk_out_write(struct chunk_out *chunk, const struct parquet_batch *batch, struct error *err)
{
    if (batch_check(chunk->leaf, batch, &chunk->last_definition, err) < 0)
        return -1;
    for (struct slice slice = {.values = batch->values.any}; slice.start < batch->count;
         slice.start += slice.count) {
        if (page_is_full(chunk) && (batch->uniform || batch->repetition[slice.start] == 0))
            end_page(chunk, false);
        measure_slice(chunk, batch, &slice);
        if (page_memory(chunk) + dictionary_memory(&chunk->dictionary) + slice.plain_bytes >
            PARQUET_ROW_BYTES_MAX)
            return error_set(err, ERR_TOO_LARGE, "a row takes more than %zu bytes",
                             PARQUET_ROW_BYTES_MAX);
        add_levels(chunk, batch, &slice);
        if (slice.value_count > 0) {
            add_values(chunk, batch, &slice);
            slice.first_value += slice.value_count;
            slice.values += slice.value_count * fixed_value_size(chunk->leaf->type);
        }
    }
    return 0;
}
