/* How much of the disk rows may take. The spill begins behind a hole, so it takes none. */
#include <sys/statvfs.h>
#include <unistd.h>

#include "daemon/maintenance/data/scratch_file.h"
#include "daemon/maintenance/data/spill.h"
#include "tests/unit/unit.h"

static int64_t hole_bytes;
static size_t free_bytes = 1024 * MIB;
static struct error err;

/* The linker sends scratch_file_create() here. */
__typeof__(scratch_file_create) __real_scratch_file_create, __wrap_scratch_file_create;
int __wrap_scratch_file_create(struct scratch_file *file, const char *path, const char *label,
                               struct error *error)
{
    if (__real_scratch_file_create(file, path, label, error) < 0)
        return -1;
    file->source.size = lseek(file->fd, hole_bytes, SEEK_SET);
    ck_assert_int_eq(file->source.size, hole_bytes);
    return 0;
}

/* The linker sends fstatvfs() here, by its name for large files. */
int __wrap_fstatvfs64(int fd, struct statvfs *disk);
int __wrap_fstatvfs64(UNUSED int fd, struct statvfs *disk)
{
    *disk = (struct statvfs){.f_frsize = 1, .f_blocks = 1024 * MIB, .f_bavail = free_bytes};
    return 0;
}

static struct spill *new_spill(void)
{
    static const struct parquet_node node = {.type = PARQUET_INT64};
    static const struct layout_field field = {.node = &node};
    static const struct layout_field *columns[] = {&field};
    static const struct layout layout = {.columns = columns, .column_count = 1};
    static const struct task task = {.scratch = "/tmp"};
    struct spill *spill = NULL;

    assert_ok(spill_new(&task, &layout, &spill, &err));
    return spill;
}

static int spill_value(struct spill *spill, int64_t value, struct spill_run *ret_run)
{
    const struct row_sink sink = spill_sink(spill);
    const struct parquet_batch batch = {1, (uint8_t[]){0}, (uint8_t[]){0}, .value_count = 1,
                                        .values.any = &value};

    assert_ok(sink.write(sink.context, 0, &batch, &err));
    return spill_end_run(spill, ret_run, &err);
}

static int keep_value(void *value, UNUSED size_t column, const struct parquet_batch *batch,
                      UNUSED struct error *error)
{
    *(int64_t *)value = batch->values.int64s[0];
    return 0;
}

START_TEST(a_spill_grows_until_it_has_over_64_gib)
{
    struct spill_run run;
    int64_t value = 0;

    hole_bytes = (INT64_C(64) << 30) + _i;
    CLEANUP(spill_freep) struct spill *spill = new_spill();
    if (_i == 0) {
        assert_ok(spill_value(spill, 42, &run));
        run.start = hole_bytes;
        assert_ok(spill_send(spill, run, &(struct row_sink){keep_value, &value}, &err));
        ck_assert_int_eq(value, 42);
    }
    assert_fails(spill_value(spill, 43, &run), ERR_TOO_LARGE, "64 GiB of temporary space");
}
END_TEST

START_TEST(a_spill_leaves_256_mib_of_the_disk_free)
{
    CLEANUP(spill_freep) struct spill *spill = new_spill();
    struct spill_run first, run;

    assert_ok(spill_value(spill, 42, &first));
    free_bytes = 256 * MIB + (size_t)first.end;
    assert_ok(spill_value(spill, 42, &run));
    free_bytes--;
    assert_fails(spill_value(spill, 42, &run), ERR_UNAVAILABLE, "256 MiB must stay free");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_spill_grows_until_it_has_over_64_gib, 0, 2);
    tcase_add_test(tests, a_spill_leaves_256_mib_of_the_disk_free);
}
