/* What only a folder can do to the `file://` driver. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/store/file_internal.h"
#include "lib/store/probe.h"
#include "tests/unit/store/fixture.h"

static unsigned syncs_until_fault; /* 0 for no fault */
static bool lacks_renameat2;

/* These two replace the C library's, for the whole program. */
int fsync(int fd)
{
    if (syncs_until_fault > 0 && --syncs_until_fault == 0) {
        errno = EIO;
        return -1;
    }
    return (int)syscall(SYS_fsync, fd);
}

int renameat2(int oldfd, const char *old, int newfd, const char *new, unsigned flags)
{
    errno = EINVAL;
    return lacks_renameat2 ? -1 : (int)syscall(SYS_renameat2, oldfd, old, newfd, new, flags);
}

/* Hidden files included. */
static int count_files(void)
{
    DIR *listing = opendir(file_path(folder));
    int count = 0;

    ck_assert(listing);
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += entry->d_type != DT_DIR;
    closedir(listing);
    return count;
}

START_TEST(a_full_disk_leaves_nothing_behind)
{
    CLEANUP(freep) char *data = xcalloc(2, MIB);
    struct store_write write = {.url = at("a"), .data = data, .length = 2 * MIB};
    struct store_upload *upload = NULL;
    struct rlimit before;

    put_text("a", "old");
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, before.rlim_max}), 0);
    assert_fails(store_put(store, &write, &err), ERR_STORE_UNAVAILABLE, "too large");
    ck_assert(!write.unanswered);
    assert_ok(store_upload_begin(store, at("a"), &upload, &err));
    assert_fails(store_upload_write(upload, data, 2 * MIB, &err), ERR_STORE_UNAVAILABLE, "large");
    assert_fails(store_upload_finish(upload, &err), ERR_INTERNAL, "failed");
    store_upload_free(upload);
    ck_assert_int_eq(count_files(), 1);
    ck_assert_str_eq(get_text("a", NULL), "old");

    setrlimit(RLIMIT_FSIZE, &before);
    assert_ok(store_put(store, &write, &err));
}
END_TEST

START_TEST(each_failed_sync_is_reported)
{
    /* Those of the two new folders' parents, of the file, and of its folder. */
    enum {
        SYNCS = 4
    };
    struct store_write write = {.url = at("a"), .data = "x", .length = 1, .if_absent = true};

    syncs_until_fault = (unsigned)_i;
    assert_fails(store_put(store, &write, &err), ERR_STORE_UNAVAILABLE, "Input/output error");
    ck_assert_int_eq(write.unanswered, _i == SYNCS);
    ck_assert_int_eq(access(file_path(folder), F_OK) == 0, _i > 2);
    ck_assert_str_eq(list_names(NULL, true), _i == SYNCS ? "a" : "");

    /* A retry may not take the object as durable until its folder is synced. */
    if (write.unanswered) {
        syncs_until_fault = 3;
        assert_fails(put_if_absent("a", "x"), ERR_STORE_UNAVAILABLE, "existing");
        assert_fails(put_if_absent("a", "x"), ERR_ALREADY_EXISTS, "exists");
    } else {
        assert_ok(put_if_absent("a", "x"));
    }
    ck_assert_int_eq(count_files(), 1);
}
END_TEST

START_TEST(a_direct_writer_is_not_overwritten)
{
    enum store_condition condition;

    lacks_renameat2 = _i;
    assert_ok(store_probe(store, folder, &condition, &err));
    ck_assert_int_eq(condition, CONDITION_HONOURED);

    int fd = open(file_path(at("a")), O_WRONLY | O_CREAT | O_EXCL, 0600);
    ck_assert_int_eq(write(fd, "theirs", 6), 6);
    close(fd);
    assert_fails(put_if_absent("a", "ours"), ERR_ALREADY_EXISTS, "exists");
    ck_assert_str_eq(get_text("a", NULL), "theirs");
    ck_assert_int_eq(count_files(), 1);
}
END_TEST

START_TEST(impossible_paths_are_no_outage)
{
    char long_name[300] = "";

    memset(long_name, 'n', sizeof(long_name) - 1);
    put_text("file", "x");
    put_text("folder/a", "x");
    const char *const names[] = {long_name, "file/below", "file/far/below", "folder"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        struct store_write write = {.url = at(names[i])};
        assert_fails(store_stat(store, write.url, NULL, &err), ERR_NOT_FOUND, "");
        assert_fails(store_put(store, &write, &err), ERR_INVALID_ARGUMENT, "");
        assert_fails(put_if_absent(names[i], "x"), ERR_INVALID_ARGUMENT, "");
    }
    assert_ok(store_list(store, &(struct store_listing){.folder = at("file")}, &err));
    assert_ok(store_list(store, &(struct store_listing){.folder = at(long_name)}, &err));
    ck_assert_int_eq(count_files(), 1);
}
END_TEST

START_TEST(links_and_special_files_do_not_trap_a_walk)
{
    put_text("a", "x");
    ck_assert_int_eq(symlink(".", file_path(at("here"))), 0);
    ck_assert_int_eq(symlink("loop", file_path(at("loop"))), 0);
    ck_assert_int_eq(symlink("a", file_path(at("link"))), 0);
    ck_assert_int_eq(mkfifo(file_path(at("fifo")), 0600), 0);
    ck_assert_str_eq(list_names(NULL, true), "a|link");
    assert_fails(store_get(store, at("fifo"), NULL, &(struct buf){0}, NULL, &err), ERR_NOT_FOUND,
                 "");
}
END_TEST

void add_tests(TCase *tests)
{
    add_store_fixture(tests);
    tcase_add_test(tests, a_full_disk_leaves_nothing_behind);
    tcase_add_loop_test(tests, each_failed_sync_is_reported, 1, 5);
    tcase_add_loop_test(tests, a_direct_writer_is_not_overwritten, 0, 2);
    tcase_add_test(tests, impossible_paths_are_no_outage);
    tcase_add_test(tests, links_and_special_files_do_not_trap_a_walk);
}
