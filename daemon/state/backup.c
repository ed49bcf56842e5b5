#include "daemon/state/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/state/db.h"

#define PAGES_PER_STEP 256
#define PIECE_BYTES (256 * KIB)
#define TRAILER_START "\ndeltad backup, SHA-256 "
#define TRAILER_BYTES (sizeof(TRAILER_START) - 1 + 2 * (size_t)DIGEST_BYTES + 1)

/* Only the database's thread touches it. SQLite passes what is written to the source meanwhile on
 * to the copy, because that goes through the same connection. */
struct copying {
    const char *path;
    sqlite3 *target;
    sqlite3_backup *backup;
    bool finished;
};

static int copy_failed(int code, struct error *err)
{
    return error_set(err, ERR_STATE_UNAVAILABLE, "copying the database in the data directory: %s",
                     sqlite3_errstr(code));
}

static int begin_copy(struct db *db, void *context, struct error *err)
{
    struct copying *copying = context;
    int code = sqlite3_open_v2(copying->path, &copying->target, SQLITE_OPEN_READWRITE, NULL);

    if (code == SQLITE_OK)
        code = sqlite3_exec(copying->target, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF",
                            NULL, NULL, NULL);
    if (code != SQLITE_OK)
        return copy_failed(code, err);
    copying->backup = sqlite3_backup_init(copying->target, "main", db_connection(db), "main");
    return copying->backup ? 0 : copy_failed(sqlite3_errcode(copying->target), err);
}

static int copy_pages(UNUSED struct db *db, void *context, struct error *err)
{
    struct copying *copying = context;
    int code = sqlite3_backup_step(copying->backup, PAGES_PER_STEP);

    copying->finished = code == SQLITE_DONE;
    return code == SQLITE_OK || copying->finished ? 0 : copy_failed(code, err);
}

static int end_copy(UNUSED struct db *db, void *context, UNUSED struct error *err)
{
    struct copying *copying = context;

    sqlite3_backup_finish(copying->backup);
    sqlite3_close(copying->target);
    return 0;
}

static int copy_database(struct db *db, const char *path, struct error *err)
{
    struct copying copying = {.path = path};
    int result = db_call(db, DB_READ, begin_copy, &copying, err);

    while (result == 0 && !copying.finished)
        result = db_call(db, DB_READ, copy_pages, &copying, err);
    db_call(db, DB_READ, end_copy, &copying, err);
    return result;
}

static int file_failed(const char *doing, struct error *err)
{
    return error_set(err, ERR_STATE_UNAVAILABLE, "%s the backup: %s", doing, strerror(errno));
}

static int write_at(int file, const char *data, size_t length, off_t offset, struct error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = pwrite(file, data + done, length - done, offset + (off_t)done);
        if (written < 0)
            return file_failed("writing", err);
        done += (size_t)written;
    }
    return 0;
}

/* Gives the trailer for the first `length` bytes, and writes those to `copy` unless that is -1. */
static int read_through(int file, off_t length, int copy, char **ret_trailer, struct error *err)
{
    CLEANUP(freep) char *piece = xmalloc(PIECE_BYTES);
    struct hasher *hasher = hasher_new();
    int result = 0;

    for (off_t at = 0; at < length && result == 0;) {
        ssize_t got = pread(file, piece, MIN(PIECE_BYTES, (size_t)(length - at)), at);
        if (got <= 0) {
            errno = got == 0 ? ENODATA : errno;
            result = file_failed("reading", err);
            break;
        }
        hasher_add(hasher, piece, (size_t)got);
        if (copy >= 0)
            result = write_at(copy, piece, (size_t)got, at, err);
        at += got;
    }
    struct digest digest = hasher_finish(hasher);
    hasher_free(hasher);
    if (result == 0)
        *ret_trailer = xasprintf(TRAILER_START "%s\n", digest_hex(&digest).text);
    return result;
}

static int append_trailer(int file, struct error *err)
{
    CLEANUP(freep) char *trailer = NULL;
    struct stat status;

    if (fstat(file, &status) < 0)
        return file_failed("reading", err);
    if (read_through(file, status.st_size, -1, &trailer, err) < 0)
        return -1;
    return write_at(file, trailer, TRAILER_BYTES, status.st_size, err);
}

int backup_make(struct state *state, const char *data_dir, int *ret_file, struct error *err)
{
    /* The name is fixed, so that crashes leave one such file at most. */
    static atomic_flag making = ATOMIC_FLAG_INIT;
    CLEANUP(freep) char *path = xasprintf("%s/backup.tmp", data_dir);

    if (atomic_flag_test_and_set(&making))
        return error_set(err, ERR_UNAVAILABLE, "another backup is being made");
    unlink(path);
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int result =
        file < 0 ? file_failed("creating", err) : copy_database(state_db(state), path, err);
    unlink(path);
    if (result == 0)
        result = append_trailer(file, err);
    atomic_flag_clear(&making);

    if (result == 0)
        *ret_file = file;
    else if (file >= 0)
        close(file);
    return result;
}

int backup_verify(int file, int copy, struct error *err)
{
    CLEANUP(freep) char *expected = NULL;
    char trailer[TRAILER_BYTES + 1] = {0};
    struct stat status;

    if (fstat(file, &status) < 0)
        return file_failed("reading", err);
    off_t length = status.st_size - (off_t)TRAILER_BYTES;
    if (length <= 0 || pread(file, trailer, TRAILER_BYTES, length) != TRAILER_BYTES ||
        !text_after(trailer, TRAILER_START))
        return error_set(err, ERR_INVALID_ARGUMENT, "it is not a deltad backup, or is cut short");
    if (read_through(file, length, copy, &expected, err) < 0)
        return -1;
    if (!text_equal(trailer, expected))
        return error_set(err, ERR_INVALID_ARGUMENT, "it is damaged: its digest does not match");
    return 0;
}
