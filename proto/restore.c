#include "proto/restore.h"

#include <inttypes.h>

#include "proto/commit_info.h"
#include "proto/definition.h"
#include "proto/file_rules.h"
#include "proto/table_change.h"

#define IDENTITY_MARK "delta.identity.highWaterMark"

static void copy_or_delete(json_t *object, const json_t *from, const char *key)
{
    json_t *value = json_object_get(from, key);

    if (value)
        json_object_set(object, key, value);
    else
        json_object_del(object, key);
}

/* Values given out since the target must not be given out again. */
static void keep_identity_marks(const struct table_config *head, const struct table_config *target,
                                json_t *metadata)
{
    json_auto_t *schema = json_deep_copy(target->schema);
    CLEANUP(buf_done) struct buf text = {0};
    json_t *field = NULL;
    json_t *now = NULL;
    size_t i = 0;
    size_t k = 0;

    json_array_foreach (json_object_get(schema, "fields"), i, field) {
        if (!(field_features(field) & FEATURE_IDENTITY_COLUMNS))
            continue;
        json_array_foreach (json_object_get(head->schema, "fields"), k, now)
            if (field_metadata(now, IDENTITY_MARK) &&
                text_equal(field_physical_name(now, head->mapping),
                           field_physical_name(field, target->mapping)))
                json_object_set(json_object_get(field, "metadata"), IDENTITY_MARK,
                                field_metadata(now, IDENTITY_MARK));
    }
    if (json_equal(schema, target->schema))
        return;
    json_append(&text, schema);
    json_object_set_new(metadata, "schemaString", json_string(buf_text(&text)));
}

static json_t *restored_metadata(const struct table_config *head, const struct table_config *target)
{
    static const char *const kept[] = {
        "delta.enableInCommitTimestamps", PROPERTY_TIMESTAMPS_SINCE_VERSION,
        PROPERTY_TIMESTAMPS_SINCE_TIME, PROPERTY_ROW_TRACKING_SUSPENDED};
    json_t *metadata = json_deep_copy(target->metadata_action);
    json_t *properties = target->properties ? json_deep_copy(target->properties) : json_object();

    json_object_set_new(metadata, "configuration", properties);
    copy_or_delete(metadata, head->metadata_action, "id");
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        copy_or_delete(properties, head->properties, kept[i]);
    /* While it is suspended or dropped, files lose their ids and the highest id is forgotten. */
    if ((target->active & FEATURE_ROW_TRACKING) && !row_tracking_applies(head))
        json_object_del(properties, "delta.enableRowTracking");
    if (target->mapping != MAPPING_NONE &&
        property_number(head->properties, PROPERTY_MAX_COLUMN_ID, 0) >
            property_number(properties, PROPERTY_MAX_COLUMN_ID, 0))
        copy_or_delete(properties, head->properties, PROPERTY_MAX_COLUMN_ID);
    if (target->used & FEATURE_IDENTITY_COLUMNS)
        keep_identity_marks(head, target, metadata);
    return metadata;
}

static int restored_config(const struct table_config *head, const struct table_config *target,
                           struct table_config **ret_config, struct error *err)
{
    /* A feature may have been dropped since. Files can have vectors while the property is off. */
    unsigned needed = (target->active & ~(FEATURE_IN_COMMIT_TIMESTAMP | FEATURE_ROW_TRACKING)) |
                      (target->protocol.features & (FEATURE_DELETION_VECTORS | FEATURE_CLUSTERING));

    if (table_config_check_writable(head, err) < 0 || table_check_honoured(head, err) < 0 ||
        table_config_check_writable(target, err) < 0)
        return -1;
    json_auto_t *metadata = restored_metadata(head, target);
    json_auto_t *raised =
        protocol_raise(head->protocol_action, (struct protocol){.features = needed});
    CLEANUP(table_config_unrefp)
    struct table_config *config =
        table_config_new(raised ? raised : head->protocol_action, metadata);
    if (table_check_honoured(config, err) < 0 || table_check_partitioning(config, err) < 0)
        return -1;
    *ret_config = TAKE(config);
    return 0;
}

struct writer {
    const struct restoration *restoration;
    struct row_id_source *row_ids; /* NULL unless files need ids */
    struct restore_counts counts;
    struct buf lines;
    struct unpacker unpacker;
};

static void writer_done(struct writer *writer)
{
    buf_done(&writer->lines);
    unpacker_done(&writer->unpacker);
}

static bool has_file(const struct snapshot *snapshot, const struct live_entry *file)
{
    struct live_entry other;

    return live_set_find(&snapshot->files, file->key, &other) &&
           span_equal(other.variant, file->variant);
}

static void write_removal(struct writer *writer, const struct live_entry *file)
{
    struct span path = value_member(file->body, "path");

    buf_puts(&writer->lines, "{\"remove\":{\"path\":");
    buf_append(&writer->lines, path.data, path.length);
    buf_printf(&writer->lines, ",\"deletionTimestamp\":%" PRId64 ",\"dataChange\":true",
               writer->restoration->now_ms);
    file_removal_describe(file->body, &writer->lines);
    buf_puts(&writer->lines, "}}\n");
    writer->counts.removed_files++;
    writer->counts.removed_bytes += file->number;
}

/* A file from before row tracking keeps the ids that it has been given since, or gets new ones. */
static int restored_row_ids(const struct writer *writer, const struct live_entry *file,
                            struct row_ids *ids, struct error *err)
{
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};
    CLEANUP(buf_done) struct buf scratch = {0};
    struct span stats = value_member(file->body, "stats");
    struct live_entry now;

    *ids = writer->row_ids ? row_ids_of(file->body) : (struct row_ids){NO_NUMBER, NO_NUMBER};
    if (!writer->row_ids || ids->base != NO_NUMBER)
        return 0;
    if (live_set_find(&writer->restoration->head->files, file->key, &now)) {
        live_entry_unpack(&now, &unpacker);
        *ids = row_ids_of(now.body);
    }
    const struct file_change add = {
        .num_records =
            value_is_string(stats) ? stats_num_records(value_text(stats, &scratch)) : NO_NUMBER,
        .base_row_id = NO_NUMBER,
        .row_commit_version = NO_NUMBER,
    };
    if (row_ids_assign(writer->row_ids, &add, ids, err) < 0)
        return error_wrap(err, "'%.*s'", (int)MIN(file->key.length, 300), file->key.data);
    return 0;
}

static int write_addition(struct writer *writer, const struct live_entry *file, struct error *err)
{
    struct scan scan = scan_start(file->body);
    struct buf *out = &writer->lines;
    struct row_ids ids;
    struct span value;

    if (restored_row_ids(writer, file, &ids, err) < 0)
        return -1;
    buf_puts(out, "{\"add\":{");
    scan_object(&scan);
    for (struct span key; scan_key(&scan, &key) && scan_value(&scan, &value);) {
        if (span_equal(key, span_of("\"dataChange\"")) ||
            span_equal(key, span_of("\"baseRowId\"")) ||
            span_equal(key, span_of("\"defaultRowCommitVersion\"")))
            continue;
        buf_append(out, key.data, key.length);
        buf_putc(out, ':');
        buf_append(out, value.data, value.length);
        buf_putc(out, ',');
    }
    buf_puts(out, "\"dataChange\":true");
    row_ids_write(ids, out);
    buf_puts(out, "}}\n");
    writer->counts.added_files++;
    writer->counts.added_bytes += file->number;
    return 0;
}

static int write_files(struct writer *writer, struct error *err)
{
    const struct snapshot *head = writer->restoration->head;
    const struct snapshot *target = writer->restoration->target;
    struct live_entry file;

    for (size_t cursor = 0; live_set_next(&head->files, &cursor, &file);) {
        if (has_file(target, &file))
            continue;
        live_entry_unpack(&file, &writer->unpacker);
        write_removal(writer, &file);
    }
    if (writer->counts.removed_files > 0 && (head->config->active & FEATURE_APPEND_ONLY))
        return error_set(err, ERR_INVALID_COMMIT,
                         "the table is append-only (delta.appendOnly), so no data can be removed");
    for (size_t cursor = 0; live_set_next(&target->files, &cursor, &file);) {
        if (has_file(head, &file))
            continue;
        live_entry_unpack(&file, &writer->unpacker);
        if (write_addition(writer, &file, err) < 0)
            return -1;
    }
    return 0;
}

/* The clustering columns are part of the definition, and may not exist in the restored schema. */
static void write_clustering(const struct restoration *restoration, struct buf *out)
{
    json_auto_t *now = snapshot_domains(restoration->head);
    json_auto_t *then = snapshot_domains(restoration->target);
    const char *columns = json_get_text(then, CLUSTERING_DOMAIN);

    if (text_equal(columns, json_get_text(now, CLUSTERING_DOMAIN)))
        return;
    json_auto_t *action =
        json_pack("{ss ss sb}", "domain", CLUSTERING_DOMAIN, "configuration",
                  columns ? columns : "{\"clusteringColumns\":[]}", "removed", false);
    action_write(ACTION_DOMAIN_METADATA, action, out);
}

static void write_commit_info(const struct restoration *restoration,
                              const struct table_config *config,
                              const struct restore_counts *counts, struct buf *out)
{
    const struct snapshot_summary *target = &restoration->target->summary;
    CLEANUP(transaction_freep) struct transaction *restore = xcalloc(1, sizeof(*restore));
    const struct transaction *members[] = {restore};
    const struct commit_stamp stamp =
        commit_stamp_after(restoration->head, config, restoration->now_ms, restoration->id);

    restore->traits.read_version = restoration->head->summary.version;
    restore->commit_info = json_pack(
        "{s{sI} s{sI sI sI sI sI sI}}", "operationParameters", "version",
        (json_int_t)target->version, "operationMetrics", "numRestoredFiles",
        (json_int_t)counts->added_files, "restoredFilesSize", (json_int_t)counts->added_bytes,
        "numRemovedFiles", (json_int_t)counts->removed_files, "removedFilesSize",
        (json_int_t)counts->removed_bytes, "numOfFilesAfterRestore", (json_int_t)target->num_files,
        "tableSizeAfterRestore", (json_int_t)target->size_bytes);
    restore->added_files = counts->added_files;
    restore->removed_files = counts->removed_files;
    commit_info_prepare(restore, "RESTORE", &restoration->author);
    commit_info_write(&stamp, members, ARRAY_LEN(members), out);
}

int restore_commit(const struct restoration *restoration, struct buf *out,
                   struct restore_counts *ret_counts, struct error *err)
{
    const struct snapshot *head = restoration->head;
    CLEANUP(table_config_unrefp) struct table_config *config = NULL;
    CLEANUP(writer_done) struct writer writer = {.restoration = restoration};
    struct row_id_source row_ids = {.version = head->summary.version + 1};

    if (restored_config(head->config, restoration->target->config, &config, err) < 0)
        return -1;
    if (row_tracking_applies(config)) {
        if (row_tracking_read_mark(head, &row_ids.base_mark, err) < 0)
            return -1;
        row_ids.mark = row_ids.base_mark;
        writer.row_ids = &row_ids;
    }
    if (write_files(&writer, err) < 0)
        return -1;

    write_commit_info(restoration, config, &writer.counts, out);
    if (config->protocol_action != head->config->protocol_action)
        action_write(ACTION_PROTOCOL, config->protocol_action, out);
    if (!json_equal(config->metadata_action, head->config->metadata_action))
        action_write(ACTION_METADATA, config->metadata_action, out);
    if (row_ids.mark > row_ids.base_mark)
        row_tracking_write_mark(row_ids.mark, out);
    write_clustering(restoration, out);
    buf_append(out, writer.lines.data, writer.lines.length);
    *ret_counts = writer.counts;
    return 0;
}
