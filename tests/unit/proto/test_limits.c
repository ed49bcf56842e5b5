/* Limits that would take too many or too large files to reach through the daemon. */
#include "proto/convert.h"
#include "proto/data/deletion_vector.h"
#include "tests/unit/unit.h"

START_TEST(a_conversion_takes_half_a_million_files)
{
    json_auto_t *request = json_object();
    CLEANUP(conversion_done) struct conversion conversion = {0};
    struct error err;
    int added = 0;

    assert_ok(conversion_begin(&conversion, request, &err));
    while (added < 500000 && conversion_add(&conversion, "a.parquet", 1, 1, &err) == 0)
        added++;
    ck_assert_int_eq(added, 500000);
    assert_fails(conversion_add(&conversion, "a.parquet", 1, 1, &err), ERR_TOO_LARGE, "500000");
}
END_TEST

static int read_vector_of(size_t bytes, struct error *err)
{
    json_auto_t *json = json_pack("{ss ss sI si}", "storageType", "p", "pathOrInlineDv", "s3://b/v",
                                  "sizeInBytes", (json_int_t)bytes, "cardinality", 1);
    struct vector_descriptor descriptor;

    return vector_descriptor_read(json, &descriptor, err);
}

START_TEST(a_deletion_vector_has_up_to_128_mib)
{
    struct error err;

    assert_ok(read_vector_of(128 * MIB, &err));
    assert_fails(read_vector_of(128 * MIB + 1, &err), ERR_TOO_LARGE, "134217728");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_conversion_takes_half_a_million_files);
    tcase_add_test(tests, a_deletion_vector_has_up_to_128_mib);
}
