/* Opens a Parquet file, and reads its statistics and every page of every column.
 *
 * The input is a file, or else its pages, FOOTER_MARK and its footer. In that form the footer's
 * length is filled in here, so that the footer can grow and shrink. */
#include "lib/parquet/footer_stats.h"
#include "lib/parquet/values.h"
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

static int read_range(const struct byte_source *source, int64_t offset, size_t length,
                      struct buf *out, UNUSED struct error *err)
{
    REQUIRE(offset >= 0 && offset <= source->size && length <= (size_t)(source->size - offset));
    buf_append(out, (const char *)source->context + offset, length);
    return 0;
}

static struct buf assemble(struct span input)
{
    const char *mark = memmem(input.data, input.length, FOOTER_MARK, strlen(FOOTER_MARK));
    struct span pages = take_bytes(&input, mark ? (size_t)(mark - input.data) : input.length);
    struct buf file = {0};

    buf_append(&file, pages.data, pages.length);
    if (mark) {
        take_bytes(&input, strlen(FOOTER_MARK));
        buf_append(&file, input.data, input.length);
        for (unsigned shift = 0; shift < 32; shift += 8)
            buf_putc(&file, (char)(input.length >> shift));
        buf_puts(&file, "PAR1");
    }
    return file;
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
    CLEANUP(buf_done) struct buf bytes = assemble(input);
    const struct byte_source source = {"input", (int64_t)bytes.length, read_range, bytes.data};
    CLEANUP(parquet_closep) struct parquet_file *file = NULL;
    struct error err;
    size_t slots = 0;
    bool accepted = true;

    if (parquet_open(&source, &file, &err) < 0)
        return refused(&err, ERR_UNREADABLE_PARQUET);
    read_statistics(file);
    for (size_t group = 0; group < file->row_group_count; group++)
        accepted &= read_row_group(file, group, &slots);
    return accepted;
}
