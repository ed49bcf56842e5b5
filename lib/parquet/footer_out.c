#include "lib/parquet/footer_out.h"

#include "lib/parquet/logical.h"

void footer_out_done(struct footer_out *footer)
{
    buf_done(&footer->properties);
    buf_done(&footer->row_groups);
}

void footer_add_property(struct footer_out *footer, const struct parquet_property *property)
{
    struct thrift_out out = {.buf = &footer->properties};

    thrift_put_text(&out, 1, property->key);
    if (property->value)
        thrift_put_text(&out, 2, property->value);
    thrift_end(&out);
    footer->property_count++;
}

/* Engines sort NaN above every number, so beside one no bounds are safe. */
static void put_statistics(struct thrift_out *out, struct chunk_out *chunk)
{
    struct parquet_column_stats stats =
        parquet_bounds_close(&chunk->bounds, chunk->slot_count - chunk->value_count);

    thrift_put_i64(out, 3, stats.null_count);
    if (!stats.min.data || !stats.max.data || stats.may_have_nan)
        return;
    thrift_put_bytes(out, 5, stats.max);
    thrift_put_bytes(out, 6, stats.min);
    thrift_put_bool(out, 7, !chunk->bounds.max_is_cut);
    thrift_put_bool(out, 8, !chunk->bounds.min_is_cut);
    if (parquet_order_of(chunk->leaf) == PARQUET_ORDER_FLOAT)
        thrift_put_i64(out, 9, 0); /* NaNs */
}

static void put_path(struct thrift_out *out, const struct parquet_node *node, size_t below)
{
    if (!node->parent) {
        thrift_put_list(out, 3, THRIFT_BINARY, below);
        return;
    }
    put_path(out, node->parent, below + 1);
    thrift_put_text(out, THRIFT_ITEM, node->name);
}

static int64_t stored_bytes(const struct chunk_out *chunk)
{
    return (int64_t)(chunk->dictionary_page.length + chunk->data_pages.length);
}

static void put_chunk(struct thrift_out *out, struct chunk_out *chunk, int64_t offset)
{
    bool has_dictionary = chunk->dictionary_page.length > 0;
    unsigned encodings =
        chunk->encodings | BIT(ENCODING_RLE) | (has_dictionary ? BIT(ENCODING_PLAIN) : 0);

    thrift_put_i64(out, 2, 0);
    thrift_begin(out, 3);
    thrift_put_i32(out, 1, (int32_t)chunk->leaf->type);
    thrift_put_list(out, 2, THRIFT_I32, (size_t)__builtin_popcount(encodings));
    for (; encodings; encodings &= encodings - 1)
        thrift_put_i32(out, THRIFT_ITEM, __builtin_ctz(encodings));
    put_path(out, chunk->leaf, 0);
    thrift_put_i32(out, 4, (int32_t)chunk->pool->codec);
    thrift_put_i64(out, 5, chunk->slot_count);
    thrift_put_i64(out, 6, chunk->uncompressed_bytes);
    thrift_put_i64(out, 7, stored_bytes(chunk));
    thrift_put_i64(out, 9, offset + (int64_t)chunk->dictionary_page.length);
    if (has_dictionary)
        thrift_put_i64(out, 11, offset);
    thrift_begin(out, 12);
    put_statistics(out, chunk);
    thrift_end(out);
    thrift_end(out);
}

void footer_add_row_group(struct footer_out *footer, struct chunk_out *chunks, size_t count,
                          int64_t offset)
{
    struct thrift_out out = {.buf = &footer->row_groups};
    int64_t stored = 0, uncompressed = 0;

    thrift_put_list(&out, 1, THRIFT_STRUCT, count);
    for (size_t i = 0; i < count; i++) {
        thrift_begin(&out, THRIFT_ITEM);
        put_chunk(&out, &chunks[i], offset + stored);
        thrift_end(&out);
        stored += stored_bytes(&chunks[i]);
        uncompressed += chunks[i].uncompressed_bytes;
    }
    thrift_put_i64(&out, 2, uncompressed);
    thrift_put_i64(&out, 3, chunks->row_count);
    thrift_put_i64(&out, 5, offset);
    thrift_put_i64(&out, 6, stored);
    thrift_end(&out);
    footer->row_group_count++;
    footer->row_count += chunks->row_count;
}

static size_t count_nodes(const struct parquet_node *node)
{
    size_t count = 1;

    for (size_t i = 0; i < node->child_count; i++)
        count += count_nodes(&node->children[i]);
    return count;
}

static void put_node(struct thrift_out *out, const struct parquet_node *node)
{
    int32_t converted_type = logical_converted_type(&node->logical);

    thrift_begin(out, THRIFT_ITEM);
    if (node->type != PARQUET_GROUP)
        thrift_put_i32(out, 1, (int32_t)node->type);
    if (node->type == PARQUET_FIXED_LEN_BYTE_ARRAY)
        thrift_put_i32(out, 2, node->type_length);
    if (node->parent)
        thrift_put_i32(out, 3, (int32_t)node->repetition);
    thrift_put_text(out, 4, node->name);
    if (node->type == PARQUET_GROUP)
        thrift_put_i32(out, 5, (int32_t)node->child_count);
    if (converted_type != CONVERTED_TYPE_NONE)
        thrift_put_i32(out, 6, converted_type);
    if (node->logical.kind == PARQUET_LOGICAL_DECIMAL) {
        thrift_put_i32(out, 7, node->logical.scale);
        thrift_put_i32(out, 8, node->logical.precision);
    }
    if (node->has_field_id)
        thrift_put_i32(out, 9, node->field_id);
    logical_put(out, 10, &node->logical);
    thrift_end(out);
    for (size_t i = 0; i < node->child_count; i++)
        put_node(out, &node->children[i]);
}

void footer_put(const struct footer_out *footer, const struct parquet_node *root, struct buf *out)
{
    struct thrift_out fields = {.buf = out};

    thrift_put_i32(&fields, 1, 1);
    thrift_put_list(&fields, 2, THRIFT_STRUCT, count_nodes(root));
    put_node(&fields, root);
    thrift_put_i64(&fields, 3, footer->row_count);
    thrift_put_list(&fields, 4, THRIFT_STRUCT, footer->row_group_count);
    buf_append(out, footer->row_groups.data, footer->row_groups.length);
    if (footer->property_count > 0) {
        thrift_put_list(&fields, 5, THRIFT_STRUCT, footer->property_count);
        buf_append(out, footer->properties.data, footer->properties.length);
    }
    thrift_put_text(&fields, 6, "deltad version " DELTAD_VERSION);
    /* Each column is in the order that its type defines. */
    thrift_put_list(&fields, 7, THRIFT_STRUCT, root->column_count);
    for (size_t i = 0; i < root->column_count; i++) {
        thrift_begin(&fields, THRIFT_ITEM);
        thrift_begin(&fields, 1);
        thrift_end(&fields);
        thrift_end(&fields);
    }
    thrift_end(&fields);
}
