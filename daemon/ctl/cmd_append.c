/* The command that appends Parquet files. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/ctl/errors.h"
#include "daemon/ctl/output.h"
#include "daemon/ctl/send.h"
#include "daemon/ctl/terminal.h"

/* deltad is silent while it works through a file: at least this fast, it is assumed. */
#define REWRITE_BYTES_PER_S ((int64_t)MIB)
#define MAGIC_BYTES 4

static void upload_done(struct upload *upload)
{
    if (upload->fd >= 0)
        close(upload->fd);
}

static int upload_open(struct upload *upload, const char *path, struct error *err)
{
    char magic[MAGIC_BYTES + 1] = "";
    struct stat facts;

    /* A pipe with no writer would block. */
    upload->fd =
        strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (upload->fd < 0 || fstat(upload->fd, &facts) < 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "cannot read %s: %s", path, strerror(errno));
    if (S_ISDIR(facts.st_mode))
        return error_set(err, ERR_INVALID_ARGUMENT, "%s is a folder; name the files in it", path);
    if (!S_ISREG(facts.st_mode))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "%s is not a regular file, so it could not be sent a second time", path);
    upload->size_bytes = facts.st_size;
    if (pread(upload->fd, magic, MAGIC_BYTES, MAX(facts.st_size - MAGIC_BYTES, 0)) < 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "cannot read %s: %s", path, strerror(errno));
    if (text_equal(magic, "PARE"))
        return error_set(err, ERR_INVALID_ARGUMENT, "%s is encrypted", path);
    if (!text_equal(magic, "PAR1"))
        return error_set(err, ERR_INVALID_ARGUMENT, "%s is not a Parquet file, or is cut short",
                         path);
    return 0;
}

static void print_appended(const json_t *reply)
{
    CLEANUP(freep) char *path = show_value(json_object_get(reply, "file"));
    CLEANUP(freep) char *rows = show_count(json_object_get(reply, "rows"), "row");

    printf("Appended %s in version %lld: %s\n", path,
           json_integer_value(json_object_get(reply, "version")), rows);
}

/* Files are numbered from 1, as their operands are. */
static int append_file(const struct invocation *invocation, const char *target, size_t number,
                       struct error *err)
{
    const char *path = operand(invocation, number);
    CLEANUP(upload_done) struct upload upload = {.fd = -1};
    json_auto_t *reply = NULL;

    if (upload_open(&upload, path, err) < 0)
        return -1;
    const struct call call = {.method = "POST",
                              .target = target,
                              .upload = &upload,
                              .content_type = "application/vnd.apache.parquet",
                              .key_part = number,
                              .wait_s = upload.size_bytes / REWRITE_BYTES_PER_S};
    if (call_commit(invocation, call, &reply, err) < 0)
        return error_wrap(err, "%s", path);

    json_object_set_new(reply, "file", json_string(path));
    if (option_text(invocation, "json"))
        print_json_line(reply);
    else
        print_appended(reply);
    fflush(stdout);
    return 0;
}

static int run_append(const struct invocation *invocation, struct error *err)
{
    CLEANUP(freep)
    char *route = xasprintf("/append?merge_schema=%s&create=%s",
                            option_text(invocation, "merge-schema") ? "true" : "false",
                            option_text(invocation, "create") ? "true" : "false");
    CLEANUP(freep) char *target = operand_target(invocation, "/v1/tables/", route);
    size_t count = invocation->operands.count - 1;
    const char *key = NULL;

    if (option_key(invocation, &key, err) < 0)
        return -1;
    for (size_t number = 1; number <= count; number++) {
        CLEANUP(upload_done) struct upload upload = {.fd = -1};
        if (upload_open(&upload, operand(invocation, number), err) < 0)
            return error_wrap(err, "nothing was appended");
    }

    CLEANUP(freep)
    char *resume = xasprintf("to go on without appending any file twice, run the same command with "
                             "--idempotency-key '%s'",
                             key);
    terminal_note_on_interrupt(resume);
    for (size_t number = 1; number <= count; number++) {
        if (append_file(invocation, target, number, err) == 0)
            continue;
        if (number == 1)
            return -1;
        return error_set(err, err->kind, "%.650s; the first %zu of %zu files landed; %s",
                         err->message, number - 1, count, resume);
    }
    return 0;
}

const struct command command_append = {
    .name = "append",
    .operands = "TABLE FILE...",
    .summary = "Append the rows of Parquet files",
    .details = "Each file is one commit, and lands at most once. It prints a line for each as it\n"
               "lands, and stops at the first that fails.\n\n"
               "  deltactl append sales.orders --create export/*.parquet",
    .options =
        {
            {"merge-schema", NULL, "add the files' new columns to the table", false},
            {"create", NULL, "create the table from the first file if it does not exist", false},
            KEY_OPTION,
        },
    .run = run_append,
};
