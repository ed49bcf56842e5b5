/* Opens a Parquet file, and reads its statistics and every page of every column.
 *
 * The input is a file, or else its pages, FOOTER_MARK, a byte and its footer. In that form the
 * footer's length is filled in here, so that the footer can grow and shrink. If the byte is 1,
 * enough zeros follow the pages that they must be fetched by ranges. */
#include "lib/parquet/batch.h"
#include "lib/parquet/footer_stats.h"
#include "tests/fuzz/fuzz.h"

#define FOOTER_MARK "<footer>"
/* A few valid bytes can hold billions of rows, or one long value any number of times. */
#define FILE_SLOTS_MAX 50000

/* Keeps the compiler from dropping reads whose only purpose is to be checked by a sanitizer. */
static volatile char touched;

static void touch(const void *data, size_t length)
{
    REQUIRE(data);
    if (length > 0)
        touched = (char)(((const char *)data)[0] ^ ((const char *)data)[length - 1]);
}

struct file_parts {
    struct span pages;
    struct span gap;
    struct buf end;
};

static void file_parts_done(struct file_parts *parts)
{
    buf_done(&parts->end);
}

static int read_range(const struct byte_source *source, int64_t offset, size_t length,
                      struct buf *out, UNUSED struct error *err)
{
    const struct file_parts *parts = source->context;
    struct span spans[] = {parts->pages, parts->gap, span_of_buf(&parts->end)};
    size_t to_skip = (size_t)offset;

    REQUIRE(offset >= 0 && offset <= source->size && length <= (size_t)(source->size - offset));
    for (size_t i = 0; i < ARRAY_LEN(spans); i++) {
        to_skip -= take_bytes(&spans[i], to_skip).length;

        struct span piece = take_bytes(&spans[i], length);
        buf_append(out, piece.data, piece.length);
        length -= piece.length;
    }
    return 0;
}

static struct file_parts assemble(struct span input)
{
    static char zeros[PARQUET_SMALL_FILE_BYTES];
    const char *mark = memmem(input.data, input.length, FOOTER_MARK, strlen(FOOTER_MARK));
    struct file_parts parts = {
        .pages = take_bytes(&input, mark ? (size_t)(mark - input.data) : input.length),
        .gap = {zeros, 0},
    };

    if (!mark)
        return parts;
    take_bytes(&input, strlen(FOOTER_MARK));
    parts.gap.length = take_number(&input, 1) == 1 ? sizeof(zeros) : 0;
    buf_append(&parts.end, input.data, input.length);
    for (unsigned shift = 0; shift < 32; shift += 8)
        buf_putc(&parts.end, (char)(input.length >> shift));
    buf_puts(&parts.end, "PAR1");
    return parts;
}

static void check_schema(const struct parquet_node *node)
{
    struct parquet_list list;
    struct parquet_map map;

    if (parquet_as_list(node, &list))
        REQUIRE(list.element->repetition_level > node->repetition_level);
    if (parquet_as_map(node, &map))
        REQUIRE(map.key->repetition_level > node->repetition_level);
    for (size_t i = 0; i < node->child_count; i++) {
        REQUIRE(node->children[i].parent == node);
        check_schema(&node->children[i]);
    }
}

static void check_values(const struct parquet_node *leaf, const struct parquet_batch *batch)
{
    if (batch->value_count == 0)
        return;
    touch(batch->values.any, batch->value_count * fixed_value_size(leaf->type));
    for (size_t i = 0; i < batch->value_count; i++) {
        if (leaf->type == PARQUET_BOOLEAN)
            REQUIRE(batch->values.booleans[i] <= 1);
        else if (leaf->type == PARQUET_INT96)
            touched = (char)parquet_int96_micros(&batch->values.int96s[i]);
        else if (leaf->type == PARQUET_BYTE_ARRAY || leaf->type == PARQUET_FIXED_LEN_BYTE_ARRAY)
            touch(batch->values.bytes[i].data, batch->values.bytes[i].length);
        if (batch->dictionary.indices)
            REQUIRE(batch->dictionary.indices[i] < batch->dictionary.count);
    }
}

/* Gives the number of rows that start in the batch. */
static int64_t check_batch(const struct parquet_node *leaf, const struct parquet_batch *batch)
{
    size_t values = 0;
    int64_t rows = 0;

    REQUIRE(batch->count > 0 && batch->count <= PARQUET_BATCH_SLOTS_MAX);
    for (size_t i = 0; i < batch->count; i++) {
        REQUIRE(batch->repetition[i] <= leaf->repetition_level);
        REQUIRE(batch->definition[i] <= leaf->definition_level);
        if (batch->uniform)
            REQUIRE(batch->repetition[i] == 0 && batch->definition[i] == batch->definition[0]);
        values += batch->definition[i] == leaf->definition_level;
        rows += batch->repetition[i] == 0;
    }
    REQUIRE(values == batch->value_count);
    check_values(leaf, batch);
    return rows;
}

static bool read_chunk(struct parquet_reader *reader, const struct parquet_node *leaf,
                       int64_t rows_left, size_t *slots)
{
    struct parquet_batch batch;
    struct error err;

    while (*slots < FILE_SLOTS_MAX) {
        int status = parquet_read(reader, &batch, &err);

        if (status < 0)
            return refused(&err, ERR_UNREADABLE_PARQUET);
        if (status == 0) {
            REQUIRE(rows_left == 0);
            break;
        }
        rows_left -= check_batch(leaf, &batch);
        REQUIRE(rows_left >= 0);
        *slots += batch.count;
    }
    return true;
}

static bool read_row_group(const struct parquet_file *file, size_t group, size_t *slots)
{
    CLEANUP(freep)
    struct parquet_reader **readers = xcalloc(file->column_count + 1, sizeof(*readers));
    struct error err;
    bool accepted = true;

    for (size_t i = 0; i < file->column_count; i++)
        readers[i] = parquet_reader_new(file, group, i);
    if (group % 2 == 1)
        REQUIRE(parquet_prefetch(readers, file->column_count, &err) == 0);
    for (size_t i = 0; i < file->column_count; i++) {
        accepted &=
            read_chunk(readers[i], file->columns[i], file->row_groups[group].row_count, slots);
        parquet_reader_free(readers[i]);
    }
    return accepted;
}

static void read_statistics(const struct parquet_file *file)
{
    CLEANUP(footer_stats_done) struct footer_stats stats = footer_stats_of(file);

    for (size_t i = 0; i < stats.count; i++) {
        const struct parquet_column_stats *column = &stats.columns[i];

        REQUIRE(column->null_count >= -1);
        if (column->min.data)
            touch(column->min.data, column->min.length);
        if (column->max.data)
            touch(column->max.data, column->max.length);
    }
}

bool fuzz_one(struct span input)
{
    CLEANUP(file_parts_done) struct file_parts parts = assemble(input);
    size_t size = parts.pages.length + parts.gap.length + parts.end.length;
    const struct byte_source source = {"input", (int64_t)size, read_range, &parts};
    CLEANUP(parquet_closep) struct parquet_file *file = NULL;
    struct error err;
    size_t slots = 0;
    bool accepted = true;

    if (parquet_open(&source, &file, &err) < 0)
        return refused(&err, ERR_UNREADABLE_PARQUET);
    check_schema(file->root);
    read_statistics(file);
    for (size_t group = 0; group < file->row_group_count; group++)
        accepted &= read_row_group(file, group, &slots);
    return accepted;
}
