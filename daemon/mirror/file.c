#include "daemon/mirror/file.h"

#include <inttypes.h>

#include "daemon/catalog/name.h"
#include "lib/clock.h"
#include "lib/location.h"
#include "lib/random.h"

#define FOLDER "catalog"
#define SUFFIX ".ndjson"
#define FORMAT 1
/* Many times the largest that deltad writes. */
#define FILE_BYTES_MAX (64 * MIB)

char *mirror_file_url(const struct storage *storage, const char *name)
{
    return xasprintf("%s/" FOLDER "/%s", storage->private_folder, name);
}

static bool note_file(void *names, const struct store_entry *entry)
{
    if (!entry->is_folder && text_ends_with(entry->name, SUFFIX))
        text_list_add(names, xstrdup(entry->name));
    return true;
}

int mirror_files_list(const struct storage *storage, struct text_list *names, struct error *err)
{
    CLEANUP(freep) char *folder = xasprintf("%s/" FOLDER, storage->private_folder);
    const struct store_listing listing = {.folder = folder, .visit = note_file, .context = names};

    return store_list(storage->store, &listing, err);
}

int mirror_file_write(const struct storage *storage, const json_t *records, struct text_list *names,
                      struct error *err)
{
    CLEANUP(freep)
    char *name = xasprintf("%" PRId64 "-%s" SUFFIX, clock_wall_ms(), random_uuid().text);
    CLEANUP(freep) char *url = mirror_file_url(storage, name);
    CLEANUP(buf_done) struct buf bytes = {0};

    buf_printf(&bytes, "{\"format\":%d,\"records\":%zu}\n", FORMAT, json_array_size(records));
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_auto_t *line = json_copy(json_array_get(records, i));
        const char *path = location_relative(storage->config->url, record_view(line).location);

        /* Relative, so that a copy of the storage elsewhere describes itself. */
        json_object_set_new(line, "path", json_string(path));
        json_object_del(line, "location");
        json_append(&bytes, line);
        buf_putc(&bytes, '\n');
    }
    struct store_write write = {.url = url, .data = bytes.data, .length = bytes.length};
    if (store_put(storage->store, &write, err) < 0)
        return -1;
    text_list_add(names, TAKE(name));
    return 0;
}

static int parse_line(const struct buf *bytes, size_t *at, json_t **ret_object, struct error *err)
{
    const char *line = buf_text(bytes) + *at;
    const char *end = memchr(line, '\n', bytes->length - *at);
    size_t length = end ? (size_t)(end - line) : bytes->length - *at;

    *at += length + 1;
    return json_parse_object(line, length, ret_object, err);
}

static int take_record(const struct storage *storage, json_t *json, json_t *records,
                       struct error *err)
{
    CLEANUP(freep) char *location = NULL;
    CLEANUP(freep) char *name = NULL;
    const char *path = NULL;
    struct record record;

    if (json_read_text(json, "path", JSON_REQUIRED, &path, err) < 0)
        return -1;
    CLEANUP(freep) char *joined = xasprintf("%s/%s", storage->config->url, path);
    if (location_parse(joined, &location, err) < 0)
        return -1;
    if (!location_contains(storage->config->url, location) || storage_is_private(storage, location))
        return error_set(err, ERR_INVALID_ARGUMENT, "no table can be at %s", location);
    json_object_del(json, "path");
    json_object_set_new(json, "location", json_string(location));
    if (record_read(json, &record, err) < 0 ||
        (record.is_table && table_name_parse(record.table.name, &name, err) < 0))
        return -1;
    if (name && !text_equal(name, record.table.name))
        return error_set(err, ERR_INVALID_ARGUMENT, "the name should read %s", name);
    if (record.is_namespace && !namespace_name_is_valid(record.key))
        return error_set(err, ERR_INVALID_ARGUMENT, "'%.300s' names no catalog or schema",
                         record.key);
    json_array_append(records, json);
    return 0;
}

static int parse_file(const struct storage *storage, const struct buf *bytes, json_t *records,
                      struct error *err)
{
    json_auto_t *header = NULL;
    int64_t format = 0;
    int64_t expected = 0;
    int64_t count = 0;
    size_t at = 0;
    int result = 0;

    if (parse_line(bytes, &at, &header, err) < 0 ||
        json_read_int(header, "format", JSON_REQUIRED, &format, err) < 0)
        return error_wrap(err, "line 1");
    if (format != FORMAT)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "it has format %" PRId64 ", which takes a newer deltad", format);
    if (json_read_int(header, "records", JSON_REQUIRED, &expected, err) < 0)
        return error_wrap(err, "line 1");
    for (; at < bytes->length; count++) {
        json_auto_t *json = NULL;

        if (parse_line(bytes, &at, &json, err) < 0 || take_record(storage, json, records, err) < 0)
            result = error_wrap(err, "line %" PRId64, count + 2);
    }
    if (result == 0 && count != expected)
        return error_set(err, ERR_INVALID_ARGUMENT, "it has %" PRId64 " of %" PRId64 " records",
                         count, expected);
    return result;
}

int mirror_file_read(const struct storage *storage, const char *name, json_t *records,
                     struct error *err)
{
    const struct store_range range = {0, FILE_BYTES_MAX};
    CLEANUP(freep) char *url = mirror_file_url(storage, name);
    CLEANUP(buf_done) struct buf bytes = {0};

    if (store_get(storage->store, url, &range, &bytes, NULL, err) < 0)
        return -1;
    if (parse_file(storage, &bytes, records, err) == 0)
        return 0;
    err->kind = ERR_MIRROR_DAMAGED;
    return error_wrap(err, "%s cannot be read", url);
}
