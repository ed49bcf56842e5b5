/* The backup is checked and made fit to run under another name. Only then does the former database
 * move aside, and the new one take its name. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/state/backup.h"
#include "daemon/state/schema.h"
#include "lib/clock.h"

#define STAGED "restoring.db"

static const char *const live_files[] = {"deltad.db", "deltad.db-wal", "deltad.db-shm"};
static const char *const staged_files[] = {STAGED, STAGED "-wal", STAGED "-shm"};

struct restore {
    const char *data_dir;
    int backup;
    int directory; /* holds the lock */
    int staged;
    struct restored_backup outcome;
};

static void restore_done(struct restore *restore)
{
    const int files[] = {restore->backup, restore->staged, restore->directory};

    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        if (files[i] >= 0)
            close(files[i]);
    free(restore->outcome.replaced);
}

static int failed(const char *what, struct error *err)
{
    return error_set(err, ERR_STATE_UNAVAILABLE, "%s: %s", what, strerror(errno));
}

static int lock_directory(struct restore *restore, struct error *err)
{
    if (mkdir(restore->data_dir, 0700) < 0 && errno != EEXIST)
        return failed(restore->data_dir, err);
    restore->directory = open(restore->data_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (restore->directory >= 0 && flock(restore->directory, LOCK_EX | LOCK_NB) == 0)
        return 0;
    if (errno != EWOULDBLOCK)
        return failed(restore->data_dir, err);
    return error_set(err, ERR_STATE_UNAVAILABLE, "a deltad is using %s: stop it first",
                     restore->data_dir);
}

static void discard_staged(const struct restore *restore)
{
    for (size_t i = 0; i < ARRAY_LEN(staged_files); i++)
        unlinkat(restore->directory, staged_files[i], 0);
}

static void read_verdict(void *context, sqlite3_stmt *row)
{
    if (!text_equal(db_column_text(row, 0), "ok"))
        error_format(context, ERR_INVALID_ARGUMENT, "it is damaged: %s", db_column_text(row, 0));
}

static int check_integrity(struct db *db, struct error *err)
{
    struct error damage = {0};
    const struct db_query query = {"PRAGMA integrity_check(1)", NULL, read_verdict, &damage};

    if (db_call_query(db, DB_READ, &query, err) < 0)
        return -1;
    if (damage.kind)
        *err = damage;
    return damage.kind ? -1 : 0;
}

/* Each claim and open job has long since ended, in a way that the backup does not know: a claim may
 * have been given up, and a VACUUM cancelled. The new id forces a takeover, which outlasts the PUTs
 * of the daemon before. The numbers are of enum job_state. */
static int disarm(struct db *db, void *context, struct error *err)
{
    struct restored_backup *outcome = context;

    if (db_execute(db,
                   "UPDATE receipts SET standing = ?"
                   " WHERE (location, version, commit_digest) IN"
                   " (SELECT location, version, digest FROM claims)",
                   DB_VALUES(DB_INT(RECEIPT_UNSETTLED)), err) < 0 ||
        db_script(db, "DELETE FROM claims", err) < 0)
        return -1;
    outcome->dropped_claims = sqlite3_changes64(db_connection(db));
    if (db_execute(db,
                   "UPDATE jobs SET state = 4, finished_ms = ?, error_code = '', error_status = 0,"
                   " error_message = '' WHERE state IN (0, 1)",
                   DB_VALUES(DB_INT(clock_wall_ms())), err) < 0)
        return -1;
    outcome->cancelled_jobs = sqlite3_changes64(db_connection(db));
    return db_script(db, "UPDATE daemon SET id = lower(hex(randomblob(16)))", err);
}

static int prepare_database(struct restore *restore, struct error *err)
{
    CLEANUP(freep) char *path = xasprintf("%s/" STAGED, restore->data_dir);
    struct db *db = NULL;

    bool sound = db_open(path, &db, err) == 0 && check_integrity(db, err) == 0 &&
                 schema_migrate(db, &state_migrations, err) == 0 &&
                 db_call(db, DB_WRITE, disarm, &restore->outcome, err) == 0;
    db_close(db);
    if (sound && faccessat(restore->directory, STAGED "-wal", F_OK, 0) == 0)
        return error_set(err, ERR_STATE_UNAVAILABLE, "%s could not be written in full", path);
    return sound ? 0 : -1;
}

static int stage(struct restore *restore, struct error *err)
{
    struct stat owner;

    discard_staged(restore);
    restore->staged =
        openat(restore->directory, STAGED, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (restore->staged < 0 || fstat(restore->directory, &owner) < 0)
        return failed(restore->data_dir, err);
    if (backup_verify(restore->backup, restore->staged, err) < 0 ||
        prepare_database(restore, err) < 0)
        return -1;
    /* Root restores for the service's user. */
    if ((geteuid() == 0 && fchown(restore->staged, owner.st_uid, owner.st_gid) < 0) ||
        fsync(restore->staged) < 0)
        return failed(restore->data_dir, err);
    return 0;
}

static int move_aside(struct restore *restore, struct error *err)
{
    char **folder = &restore->outcome.replaced;

    for (size_t i = 0; i < ARRAY_LEN(live_files); i++) {
        if (faccessat(restore->directory, live_files[i], F_OK, AT_SYMLINK_NOFOLLOW) < 0 &&
            errno == ENOENT)
            continue;
        if (!*folder) {
            *folder =
                xasprintf("%s/replaced-%s", restore->data_dir, time_format(clock_wall_ms()).text);
            if (mkdir(*folder, 0700) < 0)
                return failed(*folder, err);
        }
        CLEANUP(freep) char *target = xasprintf("%s/%s", *folder, live_files[i]);
        if (renameat(restore->directory, live_files[i], AT_FDCWD, target) < 0)
            return failed(target, err);
    }
    /* The former WAL must never be found beside the new database. */
    return fsync(restore->directory) < 0 ? failed(restore->data_dir, err) : 0;
}

int backup_restore(const char *path, const char *data_dir, struct restored_backup *ret_restoration,
                   struct error *err)
{
    CLEANUP(restore_done)
    struct restore restore = {.data_dir = data_dir,
                              .backup = open(path, O_RDONLY | O_CLOEXEC),
                              .directory = -1,
                              .staged = -1};

    if (restore.backup < 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "cannot read %s: %s", path, strerror(errno));
    if (lock_directory(&restore, err) < 0)
        return -1;
    if (stage(&restore, err) < 0 || move_aside(&restore, err) < 0) {
        discard_staged(&restore);
        return error_wrap(err, "restoring %s", path);
    }
    if (renameat(restore.directory, STAGED, restore.directory, live_files[0]) < 0 ||
        fsync(restore.directory) < 0)
        return failed(data_dir, err);
    *ret_restoration = restore.outcome;
    restore.outcome.replaced = NULL;
    return 0;
}
