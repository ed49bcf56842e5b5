#include "daemon/config/files.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/config/ini_file.h"
#include "daemon/config/values.h"
#include "lib/text.h"

static int locate(const char *name, const char *beside, char **path, struct error *err)
{
    const char *credentials = getenv("CREDENTIALS_DIRECTORY");

    if (credentials && *credentials == '/' && *name != '/') {
        CLEANUP(freep) char *candidate = xasprintf("%s/%s", credentials, name);
        if (access(candidate, F_OK) == 0)
            return value_path(candidate, NULL, path, err);
    }
    return value_path(name, beside, path, err);
}

int file_find_readable(const char *name, const char *beside, char **path, struct error *err)
{
    if (locate(name, beside, path, err) < 0)
        return -1;
    if (access(*path, R_OK) < 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "cannot read %s: %s", *path, strerror(errno));
    return 0;
}

static int take_secret(struct buf *text, char **ret_secret, struct error *err)
{
    const char *after_mark = text_after(buf_text(text), BYTE_ORDER_MARK);
    CLEANUP(freep) char *copy = xstrdup(after_mark ? after_mark : buf_text(text));
    const char *secret = text_trim(copy);

    if (*secret == '\0')
        return error_set(err, ERR_INVALID_ARGUMENT, "it is empty");
    if (strpbrk(secret, "\r\n"))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "it has several lines; expected the secret alone");
    if (ini_check_characters(secret, err) < 0)
        return -1;
    *ret_secret = xstrdup(secret);
    return 0;
}

int file_read_secret(const char *name, const char *beside, char **ret_secret, struct error *err)
{
    CLEANUP(freep) char *path = NULL;
    CLEANUP(buf_done) struct buf text = {0};
    struct stat status;

    if (locate(name, beside, &path, err) < 0)
        return -1;
    if (stat(path, &status) < 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "cannot find the file%s: %s",
                         *name == '/' ? "" : " in $CREDENTIALS_DIRECTORY or beside this one",
                         strerror(errno));
    /* Opening a pipe could wait for ever. */
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERR_INVALID_ARGUMENT, "%s is not a regular file", path);
    if (status.st_size > (off_t)SECRET_FILE_BYTES_MAX)
        return error_set(err, ERR_INVALID_ARGUMENT, "%s is larger than %zu KiB", path,
                         SECRET_FILE_BYTES_MAX / KIB);
    if (ini_read_text(path, &text, err) < 0 || take_secret(&text, ret_secret, err) < 0)
        return error_wrap(err, "cannot use %s", path);
    return 0;
}
