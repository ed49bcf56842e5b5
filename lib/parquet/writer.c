/* The limits of the reader hold here too, so that it can read whatever this writes. */
#include "lib/parquet/writer.h"

#include <assert.h>
#include <inttypes.h>

#include "lib/parquet/footer_out.h"
#include "lib/parquet/logical.h"

#define ZSTD_LEVEL_DEFAULT 1

struct column {
    const struct parquet_node *leaf;
    struct parquet_bounds bounds;
    struct parquet_column_stats stats;
};

struct parquet_writer {
    struct parquet_sink sink;
    bool packs_deltas;
    struct parquet_node root;
    size_t node_count;
    struct column *columns;
    size_t column_count, column_capacity;
    struct chunk_out *chunks;
    struct page_pool pool;
    struct footer_out footer;
    int64_t bytes;
};

static int blame(const struct parquet_node *node, struct error *err)
{
    CLEANUP(buf_done) struct buf path = {0};

    parquet_node_path(&path, node);
    return error_wrap(err, "writing Parquet column '%.200s'", buf_text(&path));
}

static const char *node_fault(const struct parquet_writer *writer, const struct parquet_node *node,
                              size_t child_count, unsigned depth)
{
    enum parquet_logical_kind kind = node->logical.kind;

    if (depth > PARQUET_SCHEMA_DEPTH_MAX)
        return "the schema is too deep";
    if (writer->node_count > PARQUET_SCHEMA_NODES_MAX)
        return "the schema has too many fields";
    if (node->type == PARQUET_GROUP && child_count == 0)
        return "Parquet cannot hold a group without fields";
    if (node->type == PARQUET_FIXED_LEN_BYTE_ARRAY && node->type_length <= 0)
        return "it has no valid length";
    if (kind != PARQUET_LOGICAL_NONE && kind != PARQUET_LOGICAL_OTHER &&
        !logical_fits(&node->logical, node))
        return "its annotation does not fit its type";
    return NULL;
}

static int copy_node(struct parquet_writer *writer, const struct parquet_node *from,
                     const struct parquet_node *parent, unsigned depth, struct parquet_node *node,
                     struct error *err)
{
    *node = (struct parquet_node){.type = PARQUET_GROUP};
    if (parent) {
        *node = *from;
        node->definition_level = parent->definition_level + (from->repetition != PARQUET_REQUIRED);
        node->repetition_level = parent->repetition_level + (from->repetition == PARQUET_REPEATED);
    }
    node->name = xstrdup(from->name ? from->name : "schema");
    node->parent = parent;
    node->children = NULL;
    node->child_count = 0;
    node->first_column = writer->column_count;
    writer->node_count++;

    const char *fault = node_fault(writer, node, from->child_count, depth);

    if (fault) {
        error_format(err, ERR_INVALID_ARGUMENT, "%s", fault);
        return blame(node, err);
    }
    if (node->type == PARQUET_GROUP) {
        node->children = xcalloc(from->child_count, sizeof(*node->children));
        node->child_count = from->child_count;
    } else {
        writer->columns = array_grow(writer->columns, writer->column_count,
                                     &writer->column_capacity, sizeof(*writer->columns));
        writer->columns[writer->column_count++] = (struct column){node, .bounds.leaf = node};
    }
    for (size_t i = 0; i < node->child_count; i++)
        if (copy_node(writer, &from->children[i], node, depth + 1, &node->children[i], err) < 0)
            return -1;
    node->column_count = writer->column_count - node->first_column;
    return 0;
}

static void start_chunk(struct parquet_writer *writer, size_t column)
{
    chunk_out_start(&writer->chunks[column], writer->columns[column].leaf, &writer->pool,
                    writer->packs_deltas);
}

/* The next row group is likely to need the same room, and new memory costs a fault for each page.
 */
static void restart_chunk(struct parquet_writer *writer, size_t column)
{
    struct chunk_out *chunk = &writer->chunks[column];
    bool is_well_used = chunk->data_pages.length > chunk->data_pages.capacity / 3;
    struct buf room = is_well_used ? buf_move(&chunk->data_pages) : (struct buf){0};

    chunk_out_done(chunk);
    start_chunk(writer, column);
    buf_truncate(&room, 0);
    chunk->data_pages = room;
}

int parquet_writer_new(const struct parquet_writer_options *options,
                       struct parquet_writer **ret_writer, struct error *err)
{
    CLEANUP(parquet_writer_freep) struct parquet_writer *writer = xcalloc(1, sizeof(*writer));
    enum parquet_codec codec = options->codec;

    if (codec != PARQUET_UNCOMPRESSED && codec != PARQUET_SNAPPY && codec != PARQUET_ZSTD)
        return error_set(err, ERR_INVALID_ARGUMENT, "Parquet codec %d cannot be written",
                         (int)codec);
    writer->sink = options->sink;
    writer->packs_deltas = options->packs_deltas;
    writer->pool = (struct page_pool){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .codec = codec,
        .level = options->zstd_level ? options->zstd_level : ZSTD_LEVEL_DEFAULT,
    };
    if (copy_node(writer, options->root, NULL, 0, &writer->root, err) < 0)
        return -1;
    writer->chunks = xcalloc(writer->column_count, sizeof(*writer->chunks));
    for (size_t i = 0; i < writer->column_count; i++)
        start_chunk(writer, i);
    for (size_t i = 0; i < options->property_count; i++)
        footer_add_property(&writer->footer, &options->properties[i]);
    *ret_writer = TAKE(writer);
    return 0;
}

void parquet_writer_free(struct parquet_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; writer->chunks && i < writer->column_count; i++) {
        chunk_out_done(&writer->chunks[i]);
        parquet_bounds_done(&writer->columns[i].bounds);
    }
    free(writer->chunks);
    free(writer->columns);
    page_pool_done(&writer->pool);
    footer_out_done(&writer->footer);
    parquet_node_done(&writer->root);
    free(writer);
}

const struct parquet_node *parquet_writer_schema(const struct parquet_writer *writer)
{
    return &writer->root;
}

int parquet_write(struct parquet_writer *writer, size_t column, const struct parquet_batch *batch,
                  struct error *err)
{
    assert(column < writer->column_count);
    if (batch->count > 0 && chunk_out_write(&writer->chunks[column], batch, err) < 0)
        return blame(writer->columns[column].leaf, err);
    return 0;
}

size_t parquet_writer_buffered(const struct parquet_writer *writer)
{
    size_t bytes = 0;

    for (size_t i = 0; i < writer->column_count; i++)
        bytes += chunk_out_memory(&writer->chunks[i]);
    return bytes;
}

static int send_bytes(struct parquet_writer *writer, const char *data, size_t length,
                      struct error *err)
{
    if (length > 0 && writer->sink.write(writer->sink.context, data, length, err) < 0)
        return -1;
    writer->bytes += (int64_t)length;
    return 0;
}

static int start_file(struct parquet_writer *writer, struct error *err)
{
    return writer->bytes > 0 ? 0 : send_bytes(writer, MAGIC, MAGIC_BYTES, err);
}

static int send_row_group(struct parquet_writer *writer, struct error *err)
{
    if (writer->footer.row_group_count >= PARQUET_CHUNKS_MAX / writer->column_count)
        return error_set(err, ERR_TOO_LARGE, "a Parquet file would have more than %d column chunks",
                         PARQUET_CHUNKS_MAX);
    if (start_file(writer, err) < 0)
        return -1;

    int64_t offset = writer->bytes;

    for (size_t i = 0; i < writer->column_count; i++) {
        struct chunk_out *chunk = &writer->chunks[i];

        chunk_out_end(chunk);
        parquet_bounds_merge(&writer->columns[i].bounds, &chunk->bounds);
        writer->columns[i].stats.null_count += chunk->slot_count - chunk->value_count;
        if (send_bytes(writer, chunk->dictionary_page.data, chunk->dictionary_page.length, err) <
                0 ||
            send_bytes(writer, chunk->data_pages.data, chunk->data_pages.length, err) < 0)
            return -1;
    }
    footer_add_row_group(&writer->footer, writer->chunks, writer->column_count, offset);
    return 0;
}

int parquet_end_row_group(struct parquet_writer *writer, struct error *err)
{
    int64_t rows = writer->chunks[0].row_count;

    for (size_t i = 1; i < writer->column_count; i++) {
        if (writer->chunks[i].row_count != rows) {
            error_format(err, ERR_INVALID_ARGUMENT,
                         "it has %" PRId64 " rows, and the first column has %" PRId64,
                         writer->chunks[i].row_count, rows);
            return blame(writer->columns[i].leaf, err);
        }
    }
    if (rows > 0 && send_row_group(writer, err) < 0)
        return -1;
    for (size_t i = 0; i < writer->column_count; i++)
        restart_chunk(writer, i);
    return 0;
}

int parquet_finish(struct parquet_writer *writer, struct error *err)
{
    CLEANUP(buf_done) struct buf tail = {0};

    if (parquet_end_row_group(writer, err) < 0 || start_file(writer, err) < 0)
        return -1;
    footer_put(&writer->footer, &writer->root, &tail);
    if (tail.length > PARQUET_FOOTER_BYTES_MAX)
        return error_set(err, ERR_TOO_LARGE, "a Parquet footer would have more than %zu bytes",
                         PARQUET_FOOTER_BYTES_MAX);

    uint32_t length = (uint32_t)tail.length;

    buf_append(&tail, &length, sizeof(length));
    buf_puts(&tail, MAGIC);
    for (size_t i = 0; i < writer->column_count; i++) {
        struct column *column = &writer->columns[i];

        column->stats = parquet_bounds_close(&column->bounds, column->stats.null_count);
    }
    return send_bytes(writer, tail.data, tail.length, err);
}

int64_t parquet_writer_rows(const struct parquet_writer *writer)
{
    return writer->footer.row_count;
}

int64_t parquet_writer_bytes(const struct parquet_writer *writer)
{
    return writer->bytes;
}

struct parquet_column_stats parquet_writer_stats(const struct parquet_writer *writer, size_t column)
{
    assert(column < writer->column_count);
    return writer->columns[column].stats;
}
