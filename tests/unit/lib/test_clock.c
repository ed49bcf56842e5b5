#include "lib/clock.h"

#include <time.h>

#include "tests/unit/unit.h"

#define NEW_CENTURY_US INT64_C(946684800000000) /* 2000-01-01 */
#define HOUR_US INT64_C(3600000000)

START_TEST(spellings_of_a_time)
{
    static const struct {
        const char *text;
        int64_t offset_us;
        bool has_time;
        bool has_zone;
    } cases[] = {
        {"2000-01-01", 0, false, false},
        {"2000-02-29", 59 * 24 * HOUR_US, false, false},
        {"2000-1-1 1:00", HOUR_US, true, false},
        {"2000-01-01T00:00:00.5", 500000, true, false},
        {"2000-01-01t00:00:00.123456789z", 123456, true, true},
        {"2000-01-01 00:00:01 UTC", 1000000, true, true},
        {"2000-01-01T00:00+01", -HOUR_US, true, true},
        {"2000-01-01T00:00+0130", -HOUR_US * 3 / 2, true, true},
        {"2000-01-01T00:00:00-00:30", HOUR_US / 2, true, true},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct parsed_time time = {0};
        ck_assert_msg(time_parse(cases[i].text, &time), "%s", cases[i].text);
        ck_assert_int_eq(time.epoch_us - NEW_CENTURY_US, cases[i].offset_us);
        ck_assert(time.has_time == cases[i].has_time && time.has_zone == cases[i].has_zone);
    }
}

START_TEST(what_is_no_time_is_refused)
{
    static const char *const refused[] = {"",
                                          "00-01-01",
                                          "1900-02-29",
                                          "2000-00-01",
                                          "2000-01-00",
                                          "2000-13-01",
                                          "2000-04-31",
                                          "2000/01/01",
                                          "2000-01-01Z",
                                          "2000-01-01T",
                                          "2000-01-01T24:00",
                                          "2000-01-01T00:60",
                                          "2000-01-01T00:00:00.",
                                          "2000-01-01T00:00+1",
                                          "2000-01-01T00:00+01:",
                                          "2000-01-01T00:00Zx",
                                          "999999-01-01"};
    struct parsed_time time;

    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        ck_assert_msg(!time_parse(refused[i], &time), "%s", refused[i]);
}

START_TEST(a_formatted_time_reads_back_in_any_zone)
{
    const int64_t year_1000_ms = INT64_C(-30610224000000);

    setenv("TZ", "EAST-9", 1);
    tzset();
    ck_assert_str_eq(time_format(-1).text, "1969-12-31T23:59:59.999Z");
    for (int64_t ms = year_1000_ms; ms < -10 * year_1000_ms; ms += INT64_C(98765432123)) {
        struct parsed_time time = {0};
        ck_assert(time_parse(time_format(ms).text, &time));
        ck_assert_int_eq(time.epoch_us, ms * 1000);
    }
}

START_TEST(extreme_times_do_not_overflow)
{
    struct parsed_time time = {0};

    ck_assert(strstr(time_format(INT64_MAX).text, "-08-17T07:12:55.807Z"));
    ck_assert(strstr(time_format(INT64_MIN).text, "-05-16T16:47:04.192Z"));
    ck_assert(time_parse("+290000-12-31T23:59:59-23:59", &time) && time.epoch_us > 0);
    ck_assert(time_parse("-290000-01-01T00:00:00+23:59", &time) && time.epoch_us < 0);
}

START_TEST(a_sleep_is_never_short)
{
    int64_t start_ms = clock_steady_ms();

    clock_sleep_ms(20);
    ck_assert_int_ge(clock_steady_ms() - start_ms, 20);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, spellings_of_a_time);
    tcase_add_test(tests, what_is_no_time_is_refused);
    tcase_add_test(tests, a_formatted_time_reads_back_in_any_zone);
    tcase_add_test(tests, extreme_times_do_not_overflow);
    tcase_add_test(tests, a_sleep_is_never_short);
}
