#include "daemon/ctl/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "daemon/ctl/errors.h"
#include "lib/text.h"

#define WHITE_SPACE " \t\r\n"

static bool is_standard_input(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

static const char *input_name(const char *path)
{
    return is_standard_input(path) ? "standard input" : path;
}

int input_read(const char *path, struct buf *content, struct error *err)
{
    const size_t step = 64 * KIB;

    if (!path && isatty(STDIN_FILENO))
        return error_set(err, ERR_USAGE, "name a file, or pipe one in");
    int fd = is_standard_input(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = -1;

    while (fd >= 0 && content->length <= INPUT_BYTES_MAX &&
           (got = read(fd, buf_reserve(content, step), step)) > 0)
        buf_commit(content, (size_t)got);
    int failure = got < 0 ? errno : got > 0 ? EFBIG : 0;
    if (fd >= 0)
        close(fd);
    if (failure != 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "cannot read %s: %s", input_name(path),
                         strerror(failure));
    return 0;
}

const char *input_text(const struct buf *content)
{
    const char *after_mark = text_after(buf_text(content), BYTE_ORDER_MARK);

    return after_mark ? after_mark : buf_text(content);
}

static int count_lines(const char *from, const char *to)
{
    int lines = 0;

    for (; from < to; from++)
        lines += *from == '\n';
    return lines;
}

int input_read_json(const char *path, json_t **ret_values, struct error *err)
{
    CLEANUP(buf_done) struct buf content = {0};
    json_auto_t *values = json_array();
    json_error_t why;

    if (input_read(path, &content, err) < 0)
        return -1;
    if (strlen(buf_text(&content)) != content.length)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "%s has NUL bytes, as UTF-16 does; save it as UTF-8", input_name(path));

    const char *start = input_text(&content);
    for (const char *at = start + strspn(start, WHITE_SPACE); *at; at += strspn(at, WHITE_SPACE)) {
        json_t *value = json_loads(at, JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &why);
        if (!value)
            return error_set(err, ERR_INVALID_ARGUMENT, "%s, line %d: invalid JSON: %s",
                             input_name(path), count_lines(start, at) + why.line, why.text);
        json_array_append_new(values, value);
        at += why.position;
    }
    if (json_array_size(values) == 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "%s is empty", input_name(path));
    *ret_values = TAKE(values);
    return 0;
}
