#include "proto/data/row_digest.h"
#include "tests/unit/unit.h"

#define ROWS 5000
#define ITEMS_MAX 3

static struct error err;

/* A row of (id long, name string, items array<integer>). */
struct row {
    int64_t id;
    const char *name; /* or NULL */
    size_t item_count;
    int32_t items[ITEMS_MAX];
};

static struct layout *layout_of_rows(void)
{
    static const char schema[] =
        "{\"type\":\"struct\",\"fields\":["
        "{\"name\":\"id\",\"type\":\"long\",\"nullable\":true,\"metadata\":{}},"
        "{\"name\":\"name\",\"type\":\"string\",\"nullable\":true,\"metadata\":{}},"
        "{\"name\":\"items\",\"type\":{\"type\":\"array\",\"elementType\":\"integer\","
        "\"containsNull\":false},\"nullable\":false,\"metadata\":{}}]}";
    json_auto_t *protocol = protocol_choose((struct protocol){0});
    json_auto_t *metadata =
        json_pack("{ss s[] s{}}", "schemaString", schema, "partitionColumns", "configuration");
    CLEANUP(table_config_unrefp) struct table_config *config = table_config_new(protocol, metadata);
    struct layout *layout = NULL;

    assert_ok(layout_new(config, NULL, &layout, &err));
    return layout;
}

static struct row *sample_rows(void)
{
    static const char *const names[] = {"ab", "c", "", NULL, "a", "bc", "abc"};
    struct row *rows = xcalloc(ROWS, sizeof(*rows));

    for (int i = 0; i < ROWS; i++)
        rows[i] = (struct row){i, names[i % 7], i % (ITEMS_MAX + 1), {i, i + 1, i + 2}};
    return rows;
}

struct slots {
    uint8_t repetition[ROWS * ITEMS_MAX], definition[ROWS * ITEMS_MAX];
    size_t count;
    struct buf values;
};

/* Every column's greatest definition level is 1. */
static void add_slot(struct slots *slots, bool continues, const void *value, size_t size)
{
    slots->repetition[slots->count] = continues;
    slots->definition[slots->count++] = value != NULL;
    if (value)
        buf_append(&slots->values, value, size);
}

static void send_column(struct row_sink sink, size_t column, const struct row *rows, size_t count,
                        size_t batch_slots)
{
    size_t size = (size_t[]){8, sizeof(struct parquet_bytes), 4}[column];
    struct slots slots = {0};

    for (const struct row *row = rows; row < rows + count; row++) {
        struct parquet_bytes name = {row->name, row->name ? strlen(row->name) : 0};

        if (column == 0)
            add_slot(&slots, false, &row->id, size);
        else if (column == 1)
            add_slot(&slots, false, row->name ? &name : NULL, size);
        else
            for (size_t i = 0; i < MAX(row->item_count, 1); i++)
                add_slot(&slots, i > 0, row->item_count ? &row->items[i] : NULL, size);
    }
    for (size_t at = 0, value = 0; at < slots.count; at += batch_slots) {
        struct parquet_batch batch = {.count = MIN(batch_slots, slots.count - at),
                                      .repetition = slots.repetition + at,
                                      .definition = slots.definition + at,
                                      .values.any = buf_text(&slots.values) + value * size};

        batch.uniform = batch.count == 1 && batch.repetition[0] == 0;
        for (size_t i = 0; i < batch.count; i++)
            batch.value_count += batch.definition[i];
        value += batch.value_count;
        assert_ok(sink.write(sink.context, column, &batch, &err));
    }
    buf_done(&slots.values);
}

/* Compares `rows`, in small steps and batches, with the sample in large ones. */
static int compare(enum row_order order, const struct row *rows, size_t count, size_t batch_slots)
{
    CLEANUP(layout_freep) struct layout *layout = layout_of_rows();
    CLEANUP(freep) struct row *sample = sample_rows();
    CLEANUP(row_digest_freep) struct row_digest *input = row_digest_new(layout, order);
    CLEANUP(row_digest_freep) struct row_digest *output = row_digest_new(layout, order);

    for (size_t column = 0; column < 3; column++)
        send_column(row_digest_sink(input), column, sample, ROWS, PARQUET_BATCH_SLOTS_MAX);
    for (size_t at = 0; at < count; at += 70)
        for (size_t column = 3; column-- > 0;)
            send_column(row_digest_sink(output), column, rows + at, MIN(70, count - at),
                        batch_slots);
    ck_assert_int_eq(row_digest_rows(output), count);
    return row_digest_compare(input, output, &err);
}

START_TEST(batches_make_no_difference)
{
    CLEANUP(freep) struct row *rows = sample_rows();

    for (size_t slots = 1; slots < 100; slots += 4 * slots)
        assert_ok(compare(_i, rows, ROWS, slots));
}
END_TEST

START_TEST(changes_are_noticed)
{
    CLEANUP(freep) struct row *rows = sample_rows();

    assert_fails(compare(_i, rows, ROWS - 1, 7), ERR_INTERNAL, "4999 rows in the output");
    rows[3].items[0] = 4;
    rows[3].items[1] = 3;
    assert_fails(compare(_i, rows, ROWS, 7), ERR_INTERNAL, "'items");
    rows[2].name = NULL;
    assert_fails(compare(_i, rows, ROWS, 7), ERR_INTERNAL, "'name' differs");
    rows[2].name = "";
    rows[0].name = "a";
    rows[1].name = "bc";
    assert_fails(compare(_i, rows, ROWS, 7), ERR_INTERNAL, "'name' differs");
    rows[ROWS - 1].id ^= INT64_MIN;
    assert_fails(compare(_i, rows, ROWS, 7), ERR_INTERNAL, "'id' differs");
}
END_TEST

START_TEST(rows_may_move_but_values_may_not)
{
    CLEANUP(freep) struct row *rows = sample_rows();
    struct row first = rows[1];

    rows[1] = rows[ROWS - 1];
    rows[ROWS - 1] = first;
    assert_ok(compare(ROWS_IN_ANY_ORDER, rows, ROWS, 7));
    assert_fails(compare(ROWS_IN_ORDER, rows, ROWS, 7), ERR_INTERNAL, "'id' differs");
    rows[10].id = 11;
    rows[11].id = 10;
    assert_fails(compare(ROWS_IN_ANY_ORDER, rows, ROWS, 7), ERR_INTERNAL, "moved between rows");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, batches_make_no_difference, ROWS_IN_ORDER, ROWS_IN_ANY_ORDER + 1);
    tcase_add_loop_test(tests, changes_are_noticed, ROWS_IN_ORDER, ROWS_IN_ANY_ORDER + 1);
    tcase_add_test(tests, rows_may_move_but_values_may_not);
}
