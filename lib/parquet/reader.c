/* Turns the pages of a column chunk into batches. */
#include <assert.h>
#include <inttypes.h>
#include <stdatomic.h>

#include "lib/parquet/codec.h"
#include "lib/parquet/levels.h"
#include "lib/parquet/pages.h"
#include "lib/parquet/values.h"

/* Indices are passed on where they save work: of a small dictionary whose values repeat. */
#define INDEXED_VALUES_MAX 65536
#define INDEXED_REPEATS_MIN 2

static atomic_uint_fast64_t last_serial;

struct parquet_reader {
    const struct parquet_file *file;
    const struct parquet_node *leaf;
    const struct parquet_chunk *chunk;
    size_t row_group;
    bool is_inside_file;
    int64_t slots_read;
    int64_t rows_left;

    struct pages pages;
    struct buf decompressed;
    size_t page_slots_left;
    struct levels repetition, definition;
    struct values values;
    uint64_t dictionary_serial;

    struct {
        uint8_t *repetition, *definition;
        void *values;
    } batch;
};

struct parquet_reader *parquet_reader_new(const struct parquet_file *file, size_t row_group,
                                          size_t column)
{
    assert(row_group < file->row_group_count && column < file->column_count);

    struct parquet_reader *reader = xcalloc(1, sizeof(*reader));

    reader->file = file;
    reader->leaf = reader->values.leaf = file->columns[column];
    reader->chunk = &file->row_groups[row_group].chunks[column];
    reader->row_group = row_group;
    reader->rows_left = file->row_groups[row_group].row_count;
    reader->is_inside_file = pages_start(&reader->pages, file, reader->chunk);
    return reader;
}

void parquet_reader_free(struct parquet_reader *reader)
{
    if (!reader)
        return;
    pages_done(&reader->pages);
    buf_done(&reader->decompressed);
    values_done(&reader->values);
    free(reader->batch.repetition);
    free(reader->batch.definition);
    free(reader->batch.values);
    free(reader);
}

int parquet_prefetch(struct parquet_reader *const *readers, size_t count, struct error *err)
{
    CLEANUP(freep) struct pages **all = xcalloc(MAX(count, 1), sizeof(*all));
    const char *name = "";
    size_t found = 0;

    for (size_t i = 0; i < count; i++) {
        if (readers[i]) {
            all[found++] = &readers[i]->pages;
            name = readers[i]->file->source->name;
        }
    }
    return pages_prefetch(all, found, err) < 0 ? error_wrap(err, "%.600s", name) : 0;
}

/* Points `body` at the `length` bytes that it holds compressed, if it is. */
static int expand(struct parquet_reader *reader, struct input *body, size_t length,
                  struct error *err)
{
    if (reader->chunk->codec == PARQUET_UNCOMPRESSED)
        return 0;
    if (codec_decompress(reader->chunk->codec, *body, length, &reader->decompressed, err) < 0)
        return -1;
    *body = input_of(reader->decompressed.data, length);
    return 0;
}

static int load_dictionary(struct parquet_reader *reader, struct page *page, struct error *err)
{
    if (page->encoding != ENCODING_PLAIN && page->encoding != ENCODING_PLAIN_DICTIONARY)
        return unreadable(err, "encoding %d is not supported for a dictionary",
                          (int)page->encoding);
    if (expand(reader, &page->body, (size_t)page->uncompressed_bytes, err) < 0)
        return -1;
    if (reader->chunk->codec == PARQUET_UNCOMPRESSED)
        buf_append(&reader->decompressed, page->body.at, input_left(&page->body));
    return values_set_dictionary(&reader->values, &reader->decompressed, (size_t)page->count, err);
}

/* These two start the levels and leave the values in the page's body. */
static int open_v1(struct parquet_reader *reader, struct page *page, struct error *err)
{
    size_t count = (size_t)page->count;

    if (expand(reader, &page->body, (size_t)page->uncompressed_bytes, err) < 0 ||
        levels_start_v1(&reader->repetition, reader->leaf->repetition_level,
                        page->repetition_encoding, count, &page->body, err) < 0)
        return -1;
    return levels_start_v1(&reader->definition, reader->leaf->definition_level,
                           page->definition_encoding, count, &page->body, err);
}

static int open_v2(struct parquet_reader *reader, struct page *page, struct error *err)
{
    int64_t length =
        (int64_t)page->uncompressed_bytes - page->repetition_bytes - page->definition_bytes;
    struct input repetition, definition;

    if (length < 0 || !input_take(&page->body, (size_t)page->repetition_bytes, &repetition) ||
        !input_take(&page->body, (size_t)page->definition_bytes, &definition))
        return unreadable(err, "a page is too short for its levels");
    levels_start_v2(&reader->repetition, reader->leaf->repetition_level, repetition);
    levels_start_v2(&reader->definition, reader->leaf->definition_level, definition);
    return page->is_compressed ? expand(reader, &page->body, (size_t)length, err) : 0;
}

/* Leaves `page_slots_left` at 0 for a page without slots. */
static int open_next_page(struct parquet_reader *reader, struct error *err)
{
    struct page page;

    if (!reader->is_inside_file)
        return unreadable(err, "the chunk lies outside the file");
    if (pages_next(&reader->pages, &page, err) < 0)
        return -1;
    if (page.type == PAGE_DICTIONARY)
        return load_dictionary(reader, &page, err);
    if ((page.type != PAGE_DATA && page.type != PAGE_DATA_V2) || page.count == 0)
        return 0;
    if (page.count > reader->chunk->slot_count - reader->slots_read)
        return unreadable(err, "the pages hold more values than the footer says");
    if ((page.type == PAGE_DATA ? open_v1(reader, &page, err) : open_v2(reader, &page, err)) < 0 ||
        values_start(&reader->values, page.encoding, page.body, err) < 0)
        return -1;
    reader->page_slots_left = (size_t)page.count;
    return 0;
}

static void allocate_batch(struct parquet_reader *reader)
{
    size_t slots = (size_t)MIN(reader->chunk->slot_count, PARQUET_BATCH_SLOTS_MAX);
    size_t entries = reader->values.dictionary_count;

    reader->batch.repetition = xcalloc(slots, 1);
    reader->batch.definition = xcalloc(slots, 1);
    reader->batch.values = xreallocarray(NULL, slots, fixed_value_size(reader->leaf->type));
    if (entries > 0 && entries <= INDEXED_VALUES_MAX &&
        (int64_t)entries <= reader->chunk->slot_count / INDEXED_REPEATS_MIN) {
        reader->values.indices = xreallocarray(NULL, slots, sizeof(uint32_t));
        reader->dictionary_serial = ++last_serial;
    }
}

static int read_batch(struct parquet_reader *reader, struct parquet_batch *ret_batch,
                      struct error *err)
{
    struct level_tally repeats, defined;

    while (reader->page_slots_left == 0)
        if (open_next_page(reader, err) < 0)
            return -1;
    if (!reader->batch.values)
        allocate_batch(reader);

    size_t count =
        values_batch_limit(&reader->values, MIN(reader->page_slots_left, PARQUET_BATCH_SLOTS_MAX));

    if (levels_read(&reader->repetition, count, reader->batch.repetition, &repeats, err) < 0 ||
        levels_read(&reader->definition, count, reader->batch.definition, &defined, err) < 0 ||
        values_read(&reader->values, defined.maxima, reader->batch.values, err) < 0)
        return -1;
    if (reader->slots_read == 0 && reader->batch.repetition[0] != 0)
        return unreadable(err, "the chunk starts in the middle of a row");
    if ((int64_t)repeats.zeros > reader->rows_left)
        return unreadable(err, "the chunk has more rows than its row group");
    reader->rows_left -= (int64_t)repeats.zeros;
    reader->slots_read += (int64_t)count;
    reader->page_slots_left -= count;
    *ret_batch = (struct parquet_batch){
        .count = count,
        .repetition = reader->batch.repetition,
        .definition = reader->batch.definition,
        .uniform = repeats.zeros == count && defined.all_equal,
        .value_count = defined.maxima,
        .values.any = reader->batch.values,
        .dictionary = {values_are_indexed(&reader->values) ? reader->values.indices : NULL,
                       reader->values.dictionary_count, reader->dictionary_serial},
    };
    return 1;
}

int parquet_read(struct parquet_reader *reader, struct parquet_batch *ret_batch, struct error *err)
{
    if (reader->slots_read < reader->chunk->slot_count) {
        if (read_batch(reader, ret_batch, err) > 0)
            return 1;
    } else if (reader->rows_left == 0) {
        return 0;
    } else {
        error_format(err, ERR_UNREADABLE_PARQUET, "the chunk lacks %" PRId64 " of its rows",
                     reader->rows_left);
    }

    CLEANUP(buf_done) struct buf path = {0};

    parquet_node_path(&path, reader->leaf);
    return error_wrap(err, "%.600s: column %.200s of row group %zu", reader->file->source->name,
                      buf_text(&path), reader->row_group);
}
