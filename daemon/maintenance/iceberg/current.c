#include "daemon/maintenance/iceberg/current.h"

#include <inttypes.h>

#include "daemon/maintenance/iceberg/names.h"

void iceberg_export_done(struct iceberg_export *export)
{
    free(export->location);
    json_decref(export->metadata);
    *export = (struct iceberg_export){0};
}

int iceberg_file_read(const struct table_log *log, const char *url, struct buf *out,
                      struct error *err)
{
    struct store_info info;

    if (store_get(log->store, url, &(struct store_range){0, EXPORT_FILE_BYTES_MAX}, out, &info,
                  err) < 0)
        return -1;
    if (info.size > (int64_t)EXPORT_FILE_BYTES_MAX)
        return error_set(err, ERR_NOT_FOUND, "%s is too large to be deltad's", url);
    return 0;
}

static const char *summary_text(const struct iceberg_export *export, const char *key)
{
    return json_get_text(json_object_get(export->snapshot, "summary"), key);
}

static bool parse(const char *table, const struct buf *bytes, struct iceberg_export *export)
{
    struct error ignored;

    if (json_parse_object(buf_text(bytes), bytes->length, &export->metadata, &ignored) < 0)
        return false;
    const json_t *properties = json_object_get(export->metadata, "properties");
    const json_t *snapshots = json_object_get(export->metadata, "snapshots");

    export->snapshot = json_array_get(snapshots, json_array_size(snapshots) - 1);
    const char *version = summary_text(export, EXPORT_VERSION_KEY);
    if (!text_equal(json_get_text(properties, EXPORT_FORMAT_PROPERTY), EXPORT_FORMAT) || !version ||
        !text_to_int64(version, &export->version) || export->version < 0 ||
        export->version == INT64_MAX ||
        !export_is_avro_url(table, json_get_text(export->snapshot, "manifest-list")))
        return false;
    CLEANUP(freep)
    char *url =
        export_metadata_url(table, export_sequence_of(export->location), export->version, bytes);

    return text_equal(url, export->location);
}

int iceberg_export_read(const struct table_log *log, const char *location,
                        struct iceberg_export *ret_export, struct error *err)
{
    CLEANUP(iceberg_export_done) struct iceberg_export export = {.location = xstrdup(location)};
    CLEANUP(buf_done) struct buf bytes = {0};

    if (!export_is_metadata_url(log->table, location))
        return error_set(err, ERR_NOT_FOUND, "that is no Iceberg metadata of %s", log->table);
    if (iceberg_file_read(log, location, &bytes, err) < 0)
        return -1;
    if (!parse(log->table, &bytes, &export))
        return error_set(err, ERR_NOT_FOUND, "%s is damaged, or of another format", location);
    *ret_export = export;
    export = (struct iceberg_export){0};
    return 0;
}

int iceberg_snapshot_index(const struct table_log *log, const json_t *snapshot,
                           struct iceberg_index *ret_index, struct error *err)
{
    const char *list_url = json_get_text(snapshot, "manifest-list");
    const char *expected = json_get_text(json_object_get(snapshot, "summary"), EXPORT_INDEX_KEY);
    CLEANUP(iceberg_index_done) struct iceberg_index index = {0};
    CLEANUP(buf_done) struct buf bytes = {0};

    if (!export_is_avro_url(log->table, list_url))
        return error_set(err, ERR_NOT_FOUND, "that is no Iceberg snapshot of %s", log->table);
    CLEANUP(freep) char *url = export_index_url(list_url);

    if (iceberg_file_read(log, url, &bytes, err) < 0)
        return -1;
    struct digest digest = digest_of(bytes.data, bytes.length);
    bool is_sound =
        text_equal(digest_hex(&digest).text, expected) && iceberg_index_read(&bytes, &index);

    for (size_t i = 0; is_sound && i < index.count; i++)
        is_sound = export_is_avro_url(log->table, index.manifests[i].url);
    if (!is_sound)
        return error_set(err, ERR_NOT_FOUND, "%s is damaged", url);
    *ret_index = index;
    index = (struct iceberg_index){0};
    return 0;
}

int iceberg_commit_id(const struct table_log *log, int64_t version, struct digest_text *ret_id,
                      struct log_anchor *ret_anchor, struct error *err)
{
    struct log_anchor anchor;
    struct log_tail tail = {0};

    /* Where only a checkpoint is left of the newest version, that stands for it. */
    if (table_log_anchor(log, version, &anchor, err) < 0 ||
        (!anchor.has_commit && table_log_check(log, &anchor, &tail, err) < 0))
        return -1;
    const struct store_info *info = anchor.has_commit ? &anchor.info : &tail.info;
    CLEANUP(freep) char *numbers = xasprintf("%" PRId64 " %" PRId64, version, info->modified_ms);
    struct digest_text mark = digest_hex(&anchor.mark);
    struct digest id =
        digest_of_texts((const char *[]){log->table, numbers, mark.text, info->etag}, 4);

    *ret_id = digest_hex(&id);
    if (ret_anchor)
        *ret_anchor = anchor;
    return 0;
}

int iceberg_export_in_log(const struct table_log *log, const struct iceberg_export *export,
                          struct error *err)
{
    struct digest_text id;

    if (iceberg_commit_id(log, export->version, &id, NULL, err) < 0)
        return -1;
    return text_equal(id.text, summary_text(export, EXPORT_COMMIT_KEY));
}

int iceberg_export_current(const struct table_log *log, struct iceberg_export *ret_export,
                           struct error *err)
{
    CLEANUP(text_list_done) struct text_list urls = {0};
    CLEANUP(iceberg_export_done) struct iceberg_export export = {0};
    struct store_info info;
    int64_t newest = NO_VERSION;

    if (export_list_newest(log, 1, &urls, err) < 0)
        return -1;
    if (urls.count == 0)
        return 0;
    if (iceberg_export_read(log, urls.items[0], &export, err) < 0 ||
        store_stat(log->store, json_get_text(export.snapshot, "manifest-list"), &info, err) < 0)
        return err->kind == ERR_NOT_FOUND ? 0 : -1;
    if (table_log_newest(log, export.version, &newest, err) < 0)
        return -1;
    int found = newest == export.version ? iceberg_export_in_log(log, &export, err) : 0;

    if (found > 0) {
        *ret_export = export;
        export = (struct iceberg_export){0};
    }
    return found;
}
