/* Reading a table's own files after its schema has changed. Uploads are tested end to end. */
#include <inttypes.h>

#include "lib/parquet/writer.h"
#include "proto/data/rows.h"
#include "tests/unit/unit.h"

#define FIELD(name, type, id, physical)                                            \
    "{'name':'" name "','type':" type ",'metadata':{'delta.columnMapping.id':" #id \
    ",'delta.columnMapping.physicalName':'" physical                               \
    "','delta.columnMapping.nested.ids':{'" physical ".element':9" #id "}}}"
#define STRUCT(fields) "{'type':'struct','fields':[" fields "]}"
#define ARRAY(element) "{'type':'array','elementType':" element "}"
#define COLUMNS_MAX 4
#define GROUPS 3

static struct error err;

static struct layout *layout_of(const char *schema, const char *mode, const char *iceberg,
                                const char *const *hidden)
{
    CLEANUP(freep) char *text = xstrdup(schema);
    struct layout *layout = NULL;

    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_auto_t *protocol =
        protocol_choose((struct protocol){.features = FEATURE_ICEBERG_COMPAT_V2});
    json_auto_t *metadata = json_pack(
        "{ss s[s] s{ss ss}}", "schemaString", text, "partitionColumns", "p", "configuration",
        PROPERTY_MAPPING_MODE, mode, "delta.enableIcebergCompatV2", iceberg);
    CLEANUP(table_config_unrefp) struct table_config *config = table_config_new(protocol, metadata);
    assert_ok(layout_new(config, hidden, &layout, &err));
    return layout;
}

static int keep_bytes(void *bytes, const void *data, size_t length, UNUSED struct error *error)
{
    buf_append(bytes, data, length);
    return 0;
}

static int read_bytes(const struct byte_source *source, int64_t offset, size_t length,
                      struct buf *out, UNUSED struct error *error)
{
    buf_append(out, (char *)source->context + offset, length);
    return 0;
}

/* In row group g, `list` is [{x: 10g}, {x: 10g + 1}], [], null. `dropped` and `row` count rows. */
static void write_old_file(struct buf *bytes)
{
    CLEANUP(layout_freep)
    struct layout *old = layout_of(STRUCT(FIELD("p", "'long'", 1, "c1") "," FIELD(
                                       "list", ARRAY(STRUCT(FIELD("x", "'integer'", 3, "c3"))), 2,
                                       "c2") "," FIELD("dropped", "'long'", 4, "c4")),
                                   "name", "false", (const char *[]){"row", NULL});
    CLEANUP(parquet_writer_freep) struct parquet_writer *writer = NULL;
    const struct parquet_writer_options options = {.root = &old->file_root,
                                                   .sink = {keep_bytes, bytes}};

    assert_ok(parquet_writer_new(&options, &writer, &err));
    for (int group = 0; group < GROUPS; group++) {
        int64_t row = INT64_C(3) * group;
        const struct parquet_batch lists = {4, (uint8_t[]){0, 1, 0, 0}, (uint8_t[]){4, 4, 1, 0},
                                            .value_count = 2,
                                            .values.any = (int32_t[]){10 * group, 10 * group + 1}};
        const struct parquet_batch rows = {3, (uint8_t[]){0, 0, 0}, (uint8_t[]){1, 1, 1},
                                           .value_count = 3,
                                           .values.any = (int64_t[]){row, row + 1, row + 2}};

        assert_ok(parquet_write(writer, 0, &lists, &err));
        assert_ok(parquet_write(writer, 1, &rows, &err));
        assert_ok(parquet_write(writer, 2, &rows, &err));
        assert_ok(parquet_end_row_group(writer, &err));
    }
    assert_ok(parquet_finish(writer, &err));
}

struct printed {
    const struct layout *layout;
    struct buf columns[COLUMNS_MAX];
};

/* A slot is `|` or `,` for its repetition level, then its value or `d` and its definition level. */
static int print_batch(void *context, size_t column, const struct parquet_batch *batch,
                       UNUSED struct error *error)
{
    struct printed *printed = context;
    struct buf *out = &printed->columns[column];
    const int64_t *value = batch->values.int64s;

    for (size_t i = 0; i < batch->count; i++) {
        buf_putc(out, batch->repetition[i] ? ',' : '|');
        if (batch->definition[i] == printed->layout->columns[column]->node->definition_level)
            buf_printf(out, "%" PRId64, *value++);
        else
            buf_printf(out, "d%d", batch->definition[i]);
    }
    return 0;
}

static void assert_reads(const char *schema, const char *mode, const char *const *wanted)
{
    static const struct row_range ranges[] = {{0, 1}, {2, 3}, {6, 8}};
    CLEANUP(buf_done) struct buf bytes = {0};
    CLEANUP(layout_freep)
    struct layout *layout = layout_of(schema, mode, "false", (const char *[]){"row", NULL});
    struct printed printed = {.layout = layout};

    write_old_file(&bytes);
    const struct byte_source source = {"old", (int64_t)bytes.length, read_bytes, bytes.data};
    CLEANUP(parquet_closep) struct parquet_file *file = NULL;
    CLEANUP(row_reader_freep) struct row_reader *reader = NULL;
    const struct row_request request = {ranges, ARRAY_LEN(ranges), {print_batch, &printed}, 2};

    assert_ok(parquet_open(&source, &file, &err));
    assert_ok(row_reader_new(layout, file, FILE_STORED, &reader, &err));
    assert_ok(row_reader_read(reader, &request, &err));
    for (size_t i = 0; i < COLUMNS_MAX; i++) {
        ck_assert_str_eq(buf_text(&printed.columns[i]), wanted[i]);
        buf_done(&printed.columns[i]);
    }
}

/* `x` is widened and renamed, and a new field takes its name. */
#define CHANGED(physical)                                                                      \
    STRUCT(FIELD("p", "'long'", 1, "c1") "," FIELD(                                            \
        "renamed",                                                                             \
        ARRAY(STRUCT(FIELD("x", "'long'", 5, "c5") "," FIELD("y", "'long'", 3, physical))), 2, \
        "c2"))

START_TEST(chosen_rows_are_read_by_physical_name_or_id)
{
    const char *wanted[] = {"|d3,d3|d0|d3,d3|d1", "|0,1|d0|20,21|d1", "|0|2|6|7", "|d0|d0|d0|d0"};

    assert_reads(CHANGED("c3"), "name", wanted);
    assert_reads(CHANGED("other"), "id", wanted);
    wanted[1] = wanted[0];
    assert_reads(CHANGED("other"), "name", wanted);
}

START_TEST(iceberg_tables_keep_partition_columns_and_nested_ids)
{
    CLEANUP(layout_freep) struct layout *layout = layout_of(CHANGED("c3"), "name", "true", NULL);
    const struct parquet_node *list = parquet_child(&layout->file_root, "c2");

    ck_assert_uint_eq(layout->file_column_count, 3);
    ck_assert_str_eq(layout->columns[layout->partition_columns[0]]->node->name, "c1");
    ck_assert_int_eq(parquet_child(parquet_child(list, "list"), "element")->field_id, 92);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, chosen_rows_are_read_by_physical_name_or_id);
    tcase_add_test(tests, iceberg_tables_keep_partition_columns_and_nested_ids);
}
