#include "daemon/catalog/name.h"

#include <ctype.h>
#include <string.h>

#include "lib/buf.h"
#include "lib/text.h"

#define NAME_PARTS 3
/* Leaves room for the number that tells two like names apart. */
#define MADE_PART_BYTES_MAX (NAME_PART_BYTES_MAX - 16)

/* What stands before a name of so many parts. */
static const char *const default_prefix[NAME_PARTS + 1] = {"", "main.default.", "main.", ""};

static bool is_name_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '-';
}

/* Appends the first `length` bytes of `text` in lower case. Returns its parts, or 0 if invalid. */
static size_t fold_parts(const char *text, size_t length, struct buf *out)
{
    size_t parts = 1;
    size_t part_length = 0;

    for (size_t i = 0; i < length; i++) {
        if (text[i] == '.' && part_length > 0) {
            parts++;
            part_length = 0;
        } else if (!is_name_character(text[i]) || ++part_length > NAME_PART_BYTES_MAX) {
            return 0;
        }
        buf_putc(out, (char)tolower((unsigned char)text[i]));
    }
    return part_length > 0 ? parts : 0;
}

int table_name_parse(const char *text, char **ret_name, struct error *err)
{
    CLEANUP(buf_done) struct buf folded = {0};
    size_t parts = fold_parts(text, strlen(text), &folded);

    if (parts == 0 || parts > NAME_PARTS)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "'%.300s' is no table name: write [[catalog.]schema.]table, each part "
                         "of 1 to %d letters, digits, '_' or '-'",
                         text, NAME_PART_BYTES_MAX);
    *ret_name = xasprintf("%s%s", default_prefix[parts], buf_text(&folded));
    return 0;
}

bool namespace_name_is_valid(const char *name)
{
    CLEANUP(buf_done) struct buf folded = {0};
    size_t parts = fold_parts(name, strlen(name), &folded);

    return parts > 0 && parts < NAME_PARTS && text_equal(buf_text(&folded), name);
}

int table_pattern_parse(const char *text, char **ret_pattern, struct error *err)
{
    CLEANUP(buf_done) struct buf folded = {0};
    size_t length = strlen(text);

    if (!strchr(text, '*'))
        return table_name_parse(text, ret_pattern, err);
    if (strcmp(text, "*") != 0) {
        size_t stars = text_ends_with(text, ".*.*") ? 2 : text_ends_with(text, ".*");
        size_t parts = fold_parts(text, length - 2 * stars, &folded);
        if (parts == 0 || parts + stars > NAME_PARTS)
            return error_set(err, ERR_INVALID_ARGUMENT,
                             "'%.300s' is no table pattern: write a name, catalog.schema.*, "
                             "catalog.* or *",
                             text);
        buf_putc(&folded, '.');
    }
    *ret_pattern = buf_take(&folded);
    return 0;
}

bool table_pattern_is_prefix(const char *pattern)
{
    return *pattern == '\0' || text_ends_with(pattern, ".");
}

bool table_pattern_matches(const char *pattern, const char *name)
{
    if (table_pattern_is_prefix(pattern))
        return text_after(name, pattern) != NULL;
    return strcmp(pattern, name) == 0;
}

char *table_name_from_path(const char *storage, const char *path)
{
    struct buf name = {0};
    size_t segments = 1;
    size_t part_length = 0;

    if (*path == '\0')
        path = storage;
    for (const char *at = path; *at; at++)
        segments += *at == '/';
    /* A path deeper than a name has all its folders joined into the schema. */
    bool join_folders = segments > NAME_PARTS;
    buf_puts(&name, default_prefix[join_folders ? 2 : segments]);

    for (const char *at = path; *at; at++) {
        if (*at == '/' && !(join_folders && strchr(at + 1, '/'))) {
            buf_putc(&name, '.');
            part_length = 0;
        } else if (part_length++ < MADE_PART_BYTES_MAX) {
            buf_putc(&name, (char)(is_name_character(*at) ? tolower((unsigned char)*at) : '_'));
        }
    }
    return buf_take(&name);
}
