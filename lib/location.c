#include "lib/location.h"

#include <string.h>
#include <strings.h>

#include "lib/text.h"

#define BUCKET_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

/* Longer spellings come before those they start with. */
static const struct {
    const char *spelling;
    const char *canonical;
} schemes[] = {
    {"s3://", "s3://"},       {"s3a://", "s3://"},
    {"s3n://", "s3://"},      {"file://localhost/", "file:///"},
    {"file:///", "file:///"}, {"file:/", "file:///"},
    {"/", "file:///"},
};

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

bool path_has_segment(const char *path, const char *segment)
{
    size_t wanted = strlen(segment);

    for (;; path++) {
        size_t length = strcspn(path, "/");
        if (length == wanted && memcmp(path, segment, length) == 0)
            return true;
        path += length;
        if (*path == '\0')
            return false;
    }
}

static int parse_path(const char *scheme, const char *text, char **ret_location, struct error *err)
{
    size_t length = strlen(text);

    while (length > 0 && text[length - 1] == '/')
        length--;
    CLEANUP(freep) char *path = xmemdup(text, length);

    if (length == 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "it names no bucket or folder");
    if (path_has_segment(path, "") || path_has_segment(path, ".") || path_has_segment(path, ".."))
        return error_set(err, ERR_INVALID_ARGUMENT, "it has an empty, '.' or '..' segment");
    if (strcmp(scheme, "s3://") == 0 && strspn(path, BUCKET_CHARACTERS) != strcspn(path, "/"))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "a bucket's name has only letters, digits, '.', '-' and '_'");
    *ret_location = xasprintf("%s%s", scheme, path);
    return 0;
}

bool url_has_credentials(const char *text)
{
    const char *rest = strstr(text, "://");

    if (!rest)
        return false;
    rest += strlen("://");
    /* A secret may have a slash, so the `@` may come after one. */
    return rest[strcspn(rest, ":/")] == ':' && strchr(rest, '@');
}

int location_parse(const char *text, char **ret_location, struct error *err)
{
    size_t length = strlen(text);

    if (url_has_credentials(text))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "a location holds no credentials; they belong in its [storage] section");
    if (length > LOCATION_BYTES_MAX)
        return error_set(err, ERR_INVALID_ARGUMENT, "a location has at most %d bytes, not %zu",
                         LOCATION_BYTES_MAX, length);
    if (!utf8_valid(text, length))
        return error_set(err, ERR_INVALID_ARGUMENT, "location '%s' is not valid UTF-8", text);

    for (size_t i = 0; i < ARRAY_LEN(schemes); i++) {
        size_t skip = strlen(schemes[i].spelling);
        if (strncasecmp(text, schemes[i].spelling, skip) != 0)
            continue;
        if (parse_path(schemes[i].canonical, text + skip, ret_location, err) < 0)
            return error_wrap(err, "location '%s'", text);
        return 0;
    }
    return error_set(err, ERR_INVALID_ARGUMENT,
                     "location '%s' is neither s3://bucket/path nor file:///path", text);
}

const char *location_relative(const char *folder, const char *location)
{
    const char *rest = text_after(location, folder);

    if (!rest || *rest == '\0')
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}
