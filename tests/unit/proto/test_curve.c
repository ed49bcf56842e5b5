/* The order of keys, their ranks in a sample, and the curve through them. */
#include "proto/optimize/curve.h"
#include "proto/snapshot_state.h"
#include "tests/unit/proto/fixture.h"

#define ROWS 4096
#define SIDE 64

static struct error err;
static const size_t key_columns[] = {0, 1};

static struct table table;
static struct layout *layout;
static struct row_block *block;
static struct key_sample *sample;
static struct curve *curve;
static int64_t x[ROWS], y[ROWS];
static uint32_t cells[ROWS];

static void set_up(void)
{
    assert_ok(table_create(&table, STRUCT(COLUMN("x", "long") "," COLUMN("y", "long")), NULL, NULL,
                           &err));
    assert_ok(layout_new(table.head->config, NULL, &layout, &err));
    block = row_block_new(layout);
    sample = key_sample_new(layout, key_columns, 2, 64 * MIB);
}

static void tear_down(void)
{
    curve_free(TAKE(curve));
    key_sample_free(sample);
    row_block_free(block);
    layout_free(layout);
    table_done(&table);
}

static void fill_block(size_t count)
{
    static const uint8_t zeros[ROWS];
    uint8_t ones[ROWS];
    const struct row_sink sink = row_block_sink(block);

    memset(ones, 1, sizeof(ones));
    row_block_clear(block);
    for (size_t i = 0; i < 2; i++) {
        const struct parquet_batch batch = {count, zeros, ones, .value_count = count,
                                            .values.int64s = i ? y : x};

        assert_ok(sink.write(sink.context, i, &batch, &err));
    }
}

static void lay_curve(size_t files, size_t cell_count)
{
    fill_block(ROWS);
    key_sample_offer(sample, block, 0);
    curve = curve_new(key_sample_rank(sample), files, cell_count);
    curve_locate(curve, block, cells);
}

static size_t rows_in(const struct curve_box *box)
{
    size_t rows = 0;

    for (size_t i = 0; i < ROWS; i++)
        rows += cells[i] >= box->first_cell && cells[i] < box->end_cell;
    return rows;
}

static int compare(struct key_order order, struct parquet_bytes a, struct parquet_bytes b)
{
    const struct sort_key left = sort_key_of(&order, a), right = sort_key_of(&order, b);

    return sort_key_compare(&left, &right);
}

/* Null comes before them all. */
static void assert_ascending(struct key_order order, const struct parquet_bytes *values,
                             size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ck_assert_int_lt(compare(order, (struct parquet_bytes){0}, values[i]), 0);
        for (size_t j = 0; j < count; j++) {
            int outcome = compare(order, values[i], values[j]);

            ck_assert_msg((outcome < 0) == (i < j) && (outcome > 0) == (i > j), "%zu and %zu", i,
                          j);
        }
    }
}

static void assert_array_ascends(enum parquet_type type, const void *array, size_t bytes,
                                 size_t width)
{
    struct parquet_bytes values[16];

    for (size_t i = 0; i < bytes / width; i++)
        values[i] = (struct parquet_bytes){(const char *)array + i * width, width};
    assert_ascending((struct key_order){.type = type}, values, bytes / width);
}

START_TEST(numbers_are_in_order)
{
    const uint8_t booleans[] = {0, 1};
    const int32_t integers[] = {INT32_MIN, -1, 0, 256, INT32_MAX};
    const int64_t longs[] = {INT64_MIN, -1, 0, 256, INT64_MAX};
    const float floats[] = {-INFINITY, -2, -1e-40F, 0, 1, INFINITY, -NAN};
    const double doubles[] = {-INFINITY, -2, -1e-310, -0.0, 1e-310, 1, INFINITY, NAN}, zero = 0;
    const uint8_t decimals[][10] = {{0x80},
                                    {255, 255, 255, 255, 255, 255, 255, 255, 255, 0},
                                    {255, 255, 255, 255, 255, 255, 255, 255, 255, 255},
                                    {0},
                                    {[9] = 200},
                                    {[8] = 1},
                                    {0x7f}};

    assert_array_ascends(PARQUET_BOOLEAN, booleans, sizeof(booleans), 1);
    assert_array_ascends(PARQUET_INT32, integers, sizeof(integers), 4);
    assert_array_ascends(PARQUET_INT64, longs, sizeof(longs), 8);
    assert_array_ascends(PARQUET_FLOAT, floats, sizeof(floats), 4);
    assert_array_ascends(PARQUET_DOUBLE, doubles, sizeof(doubles), 8);
    assert_array_ascends(PARQUET_FIXED_LEN_BYTE_ARRAY, decimals, sizeof(decimals), 10);
    ck_assert_uint_eq(head_of_number(PARQUET_DOUBLE, (const char *)&doubles[3]),
                      head_of_number(PARQUET_DOUBLE, (const char *)&zero));
}

START_TEST(a_prefix_changes_no_order_of_strings)
{
    const struct parquet_bytes texts[] = {{"", 0},
                                          {"\0", 1},
                                          {"a", 1},
                                          {"id", 2},
                                          {"id-", 3},
                                          {"id-\0", 4},
                                          {"id-1", 4},
                                          {"id-123456789", 12},
                                          {"id-12345678:", 12},
                                          {"id-\xff\xff\xff\xff\xff\xff\xff\xff", 11},
                                          {"id.", 3},
                                          {"\xc3\xa9", 2}};

    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        assert_ascending((struct key_order){PARQUET_BYTE_ARRAY, texts[i]}, texts, ARRAY_LEN(texts));
}

START_TEST(equal_values_share_a_rank)
{
    const uint32_t ranks[][2] = {{0, 1}, {1, 4}, {1, 4}, {1, 4}, {4, 5}};

    memcpy(x, (int64_t[]){7, INT64_MAX, 7, -3, 7}, 5 * sizeof(*x));
    fill_block(5);
    key_sample_offer(sample, block, 0);

    const struct ranked_value *values = key_sample_rank(sample)->columns[0].values;
    for (size_t i = 0; i < ARRAY_LEN(ranks); i++) {
        ck_assert_uint_eq(values[i].rank, ranks[i][0]);
        ck_assert_uint_eq(values[i].end, ranks[i][1]);
    }
    ck_assert_uint_eq(values[0].row, 3);
    ck_assert_uint_eq(values[4].row, 1);
}

START_TEST(a_sample_is_bounded_and_even_in_any_order_of_offers)
{
    const int64_t blocks = 50, rows = blocks * ROWS;
    CLEANUP(key_sample_freep) struct key_sample *up = key_sample_new(layout, key_columns, 1, MIB);
    CLEANUP(key_sample_freep) struct key_sample *down = key_sample_new(layout, key_columns, 1, MIB);

    for (int64_t step = 0; step < 2 * blocks; step++) {
        int64_t first = (step < blocks ? step : 2 * blocks - 1 - step) * ROWS;

        for (int64_t i = 0; i < ROWS; i++)
            x[i] = first + i;
        fill_block(ROWS);
        key_sample_offer(step < blocks ? up : down, block, (uint64_t)first);
    }

    const struct ranks *ranks = key_sample_rank(up), *others = key_sample_rank(down);
    ck_assert_int_eq(ranks->offered_rows, rows);
    ck_assert(ranks->row_count > 2000 && ranks->row_count < 8000);
    ck_assert_uint_eq(ranks->row_count, others->row_count);
    for (size_t i = 0; i < ranks->row_count; i++) {
        uint64_t head = ranks->columns->values[i].key.head;

        ck_assert_uint_eq(head, others->columns->values[i].key.head);
        ck_assert_double_eq_tol((double)(head ^ SORT_KEY_SIGN) / (double)rows,
                                (double)i / (double)ranks->row_count, 0.03);
    }
}

START_TEST(a_skewed_grid_is_in_the_z_order_of_its_ranks)
{
    for (int64_t i = 0; i < ROWS; i++) {
        x[i] = (int64_t)((UINT64_C(1) << (i / SIDE)) - 1);
        y[i] = (i % SIDE) * (i % SIDE) - 1000;
    }
    lay_curve(16, ROWS);
    ck_assert_uint_eq(curve->box_count, 16);
    for (uint32_t i = 0; i < ROWS; i++) {
        uint32_t z = 0;

        for (unsigned bit = 0; BIT(bit) < SIDE; bit++)
            z |= (i / SIDE >> bit & 1) << (2 * bit + 1) | (i % SIDE >> bit & 1) << 2 * bit;
        ck_assert_uint_eq(cells[i], z);
    }
}

START_TEST(any_number_of_files_get_equal_rows)
{
    size_t files = (size_t)_i;
    uint64_t seed = 1;

    for (size_t i = 0; i < ROWS; i++) {
        x[i] = (int64_t)roll(&seed, 1000000);
        y[i] = (int64_t)roll(&seed, 1000000);
    }
    lay_curve(files, 100);
    ck_assert_uint_eq(curve->box_count, files);
    for (size_t i = 0; i < files; i++) {
        ck_assert_uint_eq(curve->boxes[i].first_cell, i ? curve->boxes[i - 1].end_cell : 0);
        ck_assert_double_eq_tol((double)rows_in(&curve->boxes[i]), (double)ROWS / _i, 3);
    }
}

START_TEST(equal_keys_and_a_stray_make_one_box)
{
    for (size_t i = 0; i < ROWS; i++)
        x[i] = y[i] = i == 7;
    lay_curve(8, 100);
    ck_assert_uint_eq(curve->box_count, 1);
    ck_assert_double_eq(curve->boxes->files, 8);
    for (size_t i = 0; i < ROWS; i++)
        ck_assert_uint_eq(cells[i], i == 7);
}

START_TEST(an_empty_sample_has_one_cell)
{
    curve = curve_new(key_sample_rank(sample), 3, 100);
    fill_block(ROWS);
    curve_locate(curve, block, cells);
    ck_assert_uint_eq(curve->box_count, 1);
    ck_assert_uint_eq(rows_in(curve->boxes), ROWS);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, numbers_are_in_order);
    tcase_add_test(tests, a_prefix_changes_no_order_of_strings);
    tcase_add_test(tests, equal_values_share_a_rank);
    tcase_add_test(tests, a_sample_is_bounded_and_even_in_any_order_of_offers);
    tcase_add_test(tests, a_skewed_grid_is_in_the_z_order_of_its_ranks);
    tcase_add_loop_test(tests, any_number_of_files_get_equal_rows, 1, 14);
    tcase_add_test(tests, equal_keys_and_a_stray_make_one_box);
    tcase_add_test(tests, an_empty_sample_has_one_cell);
}
