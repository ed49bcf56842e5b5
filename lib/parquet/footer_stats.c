#include "lib/parquet/footer_stats.h"

#include "lib/parquet/thrift.h"
#include "lib/text.h"

/* Before it, Arrow counted no nulls in a dictionary array. */
#define ARROW_COUNTS_NULLS_SINCE 6

struct trust {
    /* Many writers have compared decimals and unsigned integers as the bytes that hold them, or
     * have counted only a nested column's own nulls. These are known not to. */
    bool is_careful;
    bool counts_nulls;
    bool has_old_calendar;
};

struct statistics {
    struct parquet_bytes min, max;
    struct parquet_bytes signed_min, signed_max; /* the deprecated ones */
    bool has_no_nan;
};

bool footer_has_old_calendar(const struct parquet_file *file, bool is_int96)
{
    const char *mark =
        is_int96 ? "org.apache.spark.legacyINT96" : "org.apache.spark.legacyDateTime";

    for (size_t i = 0; i < file->property_count; i++) {
        const struct parquet_property *property = &file->properties[i];

        if (text_equal(property->key, mark) ||
            (text_equal(property->key, "org.apache.spark.version") && property->value &&
             strverscmp(property->value, is_int96 ? "3.1.0" : "3.0.0") < 0))
            return true;
    }
    return false;
}

static struct trust trust_in(const struct parquet_file *file)
{
    const char *writer = file->created_by ? file->created_by : "";
    const char *arrow = text_after(writer, "parquet-cpp-arrow version ");
    bool is_mended = arrow && strtol(arrow, NULL, 10) >= ARROW_COUNTS_NULLS_SINCE;

    return (struct trust){
        .is_careful = is_mended || text_after(writer, "parquet-mr version ") ||
                      text_after(writer, "deltad version "),
        .counts_nulls = is_mended || !text_after(writer, "parquet-cpp"),
        .has_old_calendar = footer_has_old_calendar(file, false),
    };
}

static struct statistics parse_statistics(struct parquet_bytes encoded)
{
    struct statistics found = {0};
    struct parquet_bytes *const bounds[] = {
        [1] = &found.signed_max, [2] = &found.signed_min, [5] = &found.max, [6] = &found.min};

    if (!encoded.data)
        return found;

    struct thrift in = {.input = input_of(encoded.data, encoded.length)};

    for (struct thrift_field field = {0}; thrift_next(&in, &field);) {
        if (field.id > 0 && (size_t)field.id < ARRAY_LEN(bounds) && bounds[field.id])
            *bounds[field.id] = thrift_bytes(&in, &field);
        else if (field.id == 9)
            found.has_no_nan = thrift_i64(&in, &field) == 0;
        else
            thrift_skip(&in, &field);
    }
    return in.failed ? (struct statistics){0} : found;
}

static bool trusts_bounds(const struct parquet_file *file, size_t column, struct trust trust)
{
    const struct parquet_node *leaf = file->columns[column];
    bool is_declared = file->has_type_order && file->has_type_order[column];

    if (leaf->logical.kind == PARQUET_LOGICAL_DATE ||
        leaf->logical.kind == PARQUET_LOGICAL_TIMESTAMP)
        return !trust.has_old_calendar && (is_declared || !file->has_type_order);
    switch (parquet_order_of(leaf)) {
    case PARQUET_ORDER_SIGNED:
        return is_declared || !file->has_type_order;
    case PARQUET_ORDER_FLOAT:
    case PARQUET_ORDER_BYTES:
        return is_declared;
    default:
        return is_declared && trust.is_careful;
    }
}

static int64_t count_nulls(const struct parquet_node *leaf, const struct parquet_chunk *chunk,
                           struct trust trust)
{
    if (leaf->definition_level == 0 || chunk->slot_count == 0)
        return 0;
    if (!trust.counts_nulls || (leaf->parent->parent && !trust.is_careful) ||
        chunk->null_count > chunk->slot_count)
        return -1;
    return chunk->null_count;
}

static void add_chunk(struct parquet_bounds *bounds, const struct parquet_chunk *chunk)
{
    enum parquet_order order = parquet_order_of(bounds->leaf);
    struct statistics found = parse_statistics(chunk->statistics);

    if (!found.min.data && !found.max.data && order == PARQUET_ORDER_SIGNED) {
        found.min = found.signed_min;
        found.max = found.signed_max;
    }
    bounds->has_nan |= order == PARQUET_ORDER_FLOAT && !found.has_no_nan;
    if (found.min.data && found.max.data)
        parquet_bounds_add_range(bounds, found.min, found.max);
    else
        bounds->is_unknown = true;
}

static struct parquet_column_stats read_column(const struct parquet_file *file, size_t column,
                                               struct trust trust, struct parquet_bounds *bounds)
{
    int64_t total = 0;

    bounds->leaf = file->columns[column];
    bounds->is_unknown = !trusts_bounds(file, column, trust);
    for (size_t i = 0; i < file->row_group_count; i++) {
        const struct parquet_chunk *chunk = &file->row_groups[i].chunks[column];
        int64_t nulls = count_nulls(bounds->leaf, chunk, trust);

        if (total < 0 || nulls < 0 || __builtin_add_overflow(total, nulls, &total))
            total = -1;
        if (nulls < 0 || nulls != chunk->slot_count)
            add_chunk(bounds, chunk);
    }
    return parquet_bounds_close(bounds, total);
}

struct footer_stats footer_stats_of(const struct parquet_file *file)
{
    struct trust trust = trust_in(file);
    struct footer_stats stats = {
        .columns = xcalloc(MAX(file->column_count, 1), sizeof(*stats.columns)),
        .bounds = xcalloc(MAX(file->column_count, 1), sizeof(*stats.bounds)),
        .count = file->column_count,
    };

    for (size_t i = 0; i < stats.count; i++)
        stats.columns[i] = read_column(file, i, trust, &stats.bounds[i]);
    return stats;
}

void footer_stats_done(struct footer_stats *stats)
{
    for (size_t i = 0; i < stats->count; i++)
        parquet_bounds_done(&stats->bounds[i]);
    free(stats->bounds);
    free(stats->columns);
}
