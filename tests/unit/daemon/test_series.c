#include "daemon/metrics/series.h"
#include "tests/unit/unit.h"

static void assert_series(const struct series *series, int64_t now_ms, const char *wanted)
{
    json_auto_t *points = series_describe(series, now_ms);
    CLEANUP(buf_done) struct buf text = {0};

    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        buf_printf(&text, "%lld:%lld ", json_integer_value(json_object_get(point, "at")),
                   json_integer_value(json_object_get(point, "conflicts")));
    }
    ck_assert_str_eq(buf_text(&text), wanted);
}

START_TEST(old_steps_leave_the_ring)
{
    struct series series;

    series_init(&series, 30, 10, 105);
    series_step_at(&series, 105)->conflicts += 1;
    series_step_at(&series, 119)->conflicts += 2;
    assert_series(&series, 119, "100:1 110:2 ");
    assert_series(&series, 130, "110:2 120:0 130:0 ");
    series_step_at(&series, 140)->conflicts += 4;
    assert_series(&series, 140, "120:0 130:0 140:4 ");
    assert_series(&series, 1000, "980:0 990:0 1000:0 ");
    assert_series(&series, 50, "50:0 "); /* the clock was set back */
    series_done(&series);
}
END_TEST

START_TEST(quantiles_are_near_the_true_ones)
{
    struct latencies even = {0};

    for (uint64_t us = 1; us <= 100000; us++)
        latencies_add(&even, us);
    ck_assert_double_eq_tol((double)latencies_quantile_us(&even, 0.5), 50000, 2);
    ck_assert_double_eq_tol((double)latencies_quantile_us(&even, 0.99), 99000, 2);

    for (uint64_t us = 100; us < 100000000; us += us / 20) {
        struct latencies one = {0};
        latencies_add(&one, us + 1);
        ck_assert_double_eq_tol((double)latencies_quantile_us(&one, 0.99) / (double)us, 1, 0.3);
    }
}
END_TEST

START_TEST(a_bound_belongs_to_its_bucket_and_the_last_takes_the_rest)
{
    struct latencies latencies = {0};

    latencies_add(&latencies, 1000);
    latencies_add(&latencies, 1001);
    latencies_add(&latencies, UINT64_C(1) << 50);
    ck_assert_uint_eq(latency_bound_us(10), 1000);
    ck_assert_uint_eq(latencies.buckets[10], 1);
    ck_assert_uint_eq(latencies.buckets[11], 1);
    ck_assert_uint_eq(latencies.buckets[LATENCY_BUCKETS - 1], 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, old_steps_leave_the_ring);
    tcase_add_test(tests, quantiles_are_near_the_true_ones);
    tcase_add_test(tests, a_bound_belongs_to_its_bucket_and_the_last_takes_the_rest);
}
