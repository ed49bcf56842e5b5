/* Commands that back up and restore the daemon's own state. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/ctl/command.h"
#include "daemon/ctl/errors.h"
#include "daemon/ctl/output.h"
#include "daemon/state/backup.h"

static int cannot_write(const char *path, struct error *err)
{
    return error_set(err, ERR_INTERNAL, "cannot write %s: %s", path, strerror(errno));
}

static int write_piece(void *file, const char *data, size_t length, struct error *err)
{
    return fwrite(data, 1, length, file) == length ? 0 : cannot_write("the backup", err);
}

static int download(struct client *client, FILE *file, struct error *err)
{
    const struct call call = {.method = "POST", .target = "/v1/backup", .body = &(struct buf){0}};

    if (client_call_pieces(client, &call, write_piece, file, err) < 0)
        return -1;
    if (fflush(file) != 0 || fsync(fileno(file)) < 0)
        return cannot_write("the backup", err);
    if (backup_verify(fileno(file), -1, err) < 0)
        return error_wrap(err, "the backup that arrived");
    return 0;
}

static int rename_durably(const char *from, const char *to, struct error *err)
{
    CLEANUP(freep) char *copy = xstrdup(to);

    if (rename(from, to) < 0)
        return cannot_write(to, err);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    return 0;
}

static void print_backup(const json_t *backup)
{
    CLEANUP(freep) char *size = show_size(json_object_get(backup, "size_bytes"));

    printf("Wrote and verified a backup of %s.\n", size);
}

static int run_backup(const struct invocation *invocation, struct error *err)
{
    const char *path = operand(invocation, 0);
    CLEANUP(freep) char *partial = xasprintf("%s.partial-XXXXXX", path);
    struct stat status;

    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, ERR_USAGE, "%s is not a regular file", path);
    int descriptor = mkstemp(partial);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!file)
        return cannot_write(path, err);

    int result = download(invocation->client, file, err);
    json_auto_t *reply = json_pack("{sI}", "size_bytes", (json_int_t)ftello(file));
    fclose(file);
    if (result < 0 || rename_durably(partial, path, err) < 0) {
        unlink(partial);
        return -1;
    }
    print_reply(invocation, reply, print_backup);
    return 0;
}

const struct command command_backup = {
    .name = "backup",
    .operands = "FILE",
    .summary = "Back up the running daemon's state",
    .details = "FILE is replaced only by a whole, verified backup. It holds no table's data.",
    .run = run_backup,
};

static void print_restoration(const json_t *reply)
{
    const json_t *replaced = json_object_get(reply, "replaced");
    CLEANUP(freep) char *jobs = show_count(json_object_get(reply, "cancelled_jobs"), "open job");
    CLEANUP(freep) char *folder = show_value(replaced);

    printf("Restored the backup, and cancelled %s.\n", jobs);
    if (json_is_string(replaced))
        printf("The former database is in %s.\n", folder);
    puts("Start deltad, then run 'deltactl takeover' for each storage.");
}

static int run_restore_backup(const struct invocation *invocation, struct error *err)
{
    struct restored_backup restoration;

    if (backup_restore(operand(invocation, 0), operand(invocation, 1), &restoration, err) < 0)
        return -1;
    CLEANUP(freep) char *replaced = restoration.replaced;
    if (replaced)
        utf8_repair(replaced);
    json_auto_t *reply = json_pack("{ss? sI sI}", "replaced", replaced, "cancelled_jobs",
                                   (json_int_t)restoration.cancelled_jobs, "dropped_claims",
                                   (json_int_t)restoration.dropped_claims);
    print_reply(invocation, reply, print_restoration);
    return 0;
}

const struct command command_restore_backup = {
    .name = "restore-backup",
    .operands = "FILE DATA_DIR",
    .summary = "Put a backup into the data directory of a stopped daemon",
    .details = "A database that is there is kept in a folder beside it. Open jobs are cancelled.",
    .run = run_restore_backup,
};
