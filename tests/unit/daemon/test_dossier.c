#include "daemon/maintenance/schedule/dossier.h"
#include "tests/unit/unit.h"

#define WHOLE                                                                                    \
    "{\"removals\":[[10,1],[20,9223372036854775807]],\"small_files\":[[30,3]],"                  \
    "\"runs\":[[1,2,3,4,\"a \\\"b\\\"\\né\"],[5,6,0,0,null],[0,0,0,0,null],[0,0,7,8,\"\"],"     \
    "[9,10,0,0,null]],\"opened\":1,\"version\":2,\"version_size\":3,\"version_time\":4,"         \
    "\"checkpoint\":5,\"changed\":6,\"edited\":7,\"cut_version\":8,\"cut_time\":9,"              \
    "\"checkpoint_commits\":10,\"file_retention\":-1,\"log_retention\":12,\"keeps_log\":1,"      \
    "\"vacuumed_until\":14,\"swept\":15,\"swept_until\":16,\"swept_pins\":-9223372036854775808," \
    "\"optimized_until\":18,\"optimized\":19,\"futile_optimizes\":20,\"exported_version\":21}"

static char *read_and_write(const char *record)
{
    CLEANUP(dossier_done) struct dossier dossier;

    dossier_init(&dossier);
    dossier_parse(&dossier, record);
    return dossier_format(&dossier);
}

static void assert_read_as(const char *record, const char *equivalent)
{
    CLEANUP(freep) char *found = read_and_write(record);
    CLEANUP(freep) char *wanted = read_and_write(equivalent);

    ck_assert_str_eq(found, wanted);
}

START_TEST(a_stored_record_comes_back_whole)
{
    CLEANUP(freep) char *written = read_and_write(WHOLE);

    ck_assert_str_eq(written, WHOLE);
}
END_TEST

START_TEST(a_full_tally_keeps_every_bucket)
{
    CLEANUP(dossier_done) struct dossier before;
    CLEANUP(dossier_done) struct dossier after;

    dossier_init(&before);
    dossier_init(&after);
    for (int64_t at_ms = 1; at_ms <= 100; at_ms++)
        tally_add(&before.removals, at_ms, 1);
    CLEANUP(freep) char *record = dossier_format(&before);
    dossier_parse(&after, record);
    ck_assert_uint_eq(after.removals.count, TALLY_BUCKETS_MAX);
    ck_assert_int_eq(tally_sum(&after.removals, NEVER), 100);
}
END_TEST

START_TEST(what_cannot_be_read_stays_unknown)
{
    assert_read_as("{\"version\":1.5,\"checkpoint\":\"2\",\"new\":[{}],\"opened\":3}",
                   "{\"opened\":3}");
    assert_read_as("{\"runs\":[7,[1],{}],\"removals\":[[],[1],\"x\",[2,3]],\"small_files\":4}",
                   "{\"runs\":[[],[1,0,0,0,null]],\"removals\":[[2,3]]}");
    for (size_t length = 0; length < sizeof(WHOLE) - 1; length++) {
        CLEANUP(freep) char *cut = xmemdup(WHOLE, length);
        assert_read_as(cut, "{}");
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_stored_record_comes_back_whole);
    tcase_add_test(tests, a_full_tally_keeps_every_bucket);
    tcase_add_test(tests, what_cannot_be_read_stays_unknown);
}
