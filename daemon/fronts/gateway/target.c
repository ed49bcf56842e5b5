#include "daemon/fronts/gateway/target.h"

#include <string.h>

#include "daemon/fronts/gateway/s3_error.h"
#include "lib/location.h"
#include "lib/text.h"
#include "lib/uri.h"
#include "proto/log_name.h"

int target_from_key(struct target *target, const char *bucket, const char *key, struct error *err)
{
    target->bucket = xstrdup(bucket);
    target->key = xstrdup(key);
    if (strlen(key) > KEY_BYTES_MAX)
        return error_set(err, ERR_S3_KEY_TOO_LONG, "a key has at most %d bytes", KEY_BYTES_MAX);
    if (strchr(key, '\\'))
        return error_set(err, ERR_S3_INVALID_ARGUMENT,
                         "key '%s' has a backslash, which some stores take for a slash", key);
    if (*key == '/' || strstr(key, "//"))
        return error_set(err, ERR_S3_INVALID_ARGUMENT, "key '%s' has an empty segment", key);

    CLEANUP(freep) char *url = xasprintf("s3://%s/%s", bucket, key);
    if (location_parse(url, &target->location, err) < 0) {
        err->kind = ERR_S3_INVALID_ARGUMENT;
        return -1;
    }
    return 0;
}

static int parse_encoded(struct target *target, const char *encoded, struct error *err)
{
    CLEANUP(freep) char *path = uri_decode(encoded, strlen(encoded));

    if (!path)
        return error_set(err, ERR_S3_INVALID_ARGUMENT,
                         "the path has a broken percent escape or a NUL");

    char *key = path;
    const char *bucket = strsep(&key, "/");
    return target_from_key(target, bucket, key ? key : "", err);
}

int target_parse_path(struct target *target, const char *raw_path, struct error *err)
{
    if (!text_equal(raw_path, "/"))
        return parse_encoded(target, raw_path + 1, err);
    target->bucket = xstrdup("");
    target->key = xstrdup("");
    return 0;
}

int target_parse_copy_source(struct target *target, const char *header, struct error *err)
{
    if (strchr(header, '?'))
        return error_set(err, ERR_S3_NOT_IMPLEMENTED,
                         "the gateway does not copy from a given versionId");
    if (parse_encoded(target, header + (*header == '/'), err) < 0)
        return error_wrap(err, "x-amz-copy-source");
    if (*target->key == '\0')
        return error_set(err, ERR_S3_INVALID_ARGUMENT, "x-amz-copy-source is not BUCKET/KEY");
    return 0;
}

int target_from_prefix(struct target *target, const char *bucket, const char *prefix,
                       struct error *err)
{
    CLEANUP(target_done) struct target whole = {0};
    const char *slash = strrchr(prefix, '/');
    CLEANUP(freep) char *folder = xmemdup(prefix, slash ? (size_t)(slash - prefix) : 0);

    if (target_from_key(&whole, bucket, prefix, err) < 0)
        return error_wrap(err, "prefix");
    return target_from_key(target, bucket, folder, err);
}

static bool is_commit(const char *location, size_t length)
{
    CLEANUP(freep) char *url = xmemdup(location, length);
    CLEANUP(freep) char *table = NULL;
    int64_t version;
    bool canonical;

    return log_commit_url_parse(url, &table, &version, &canonical);
}

int target_check_change(struct target *target, bool *ret_canonical, struct error *err)
{
    CLEANUP(freep) char *url = xasprintf("s3://%s/%s", target->bucket, target->key);

    for (const char *at = strstr(url, ".json/"); at; at = strstr(at + 1, ".json/"))
        if (is_commit(url, (size_t)(at - url) + strlen(".json")))
            return error_set(err, ERR_S3_INVALID_ARGUMENT,
                             "key '%s' uses the name of a commit as a folder", target->key);
    if (!log_commit_url_parse(target->location, &target->table, &target->version, ret_canonical))
        *ret_canonical = true;
    return 0;
}

void target_done(struct target *target)
{
    free(target->bucket);
    free(target->key);
    free(target->location);
    free(target->table);
    *target = (struct target){0};
}
