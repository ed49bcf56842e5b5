#include "proto/file_rules.h"

#include <inttypes.h>

#include "proto/read_set.h"

static void copy_member(struct span object, const char *name, struct buf *out)
{
    struct span value = value_member(object, name);

    if (value_is_null(value))
        return;
    buf_printf(out, ",\"%s\":", name);
    buf_append(out, value.data, value.length);
}

void file_removal_describe(struct span add, struct buf *out)
{
    if (value_is_object(value_member(add, "partitionValues")))
        buf_puts(out, ",\"extendedFileMetadata\":true");
    copy_member(add, "partitionValues", out);
    copy_member(add, "size", out);
    copy_member(add, "tags", out);
    copy_member(add, "deletionVector", out);
    row_ids_write(row_ids_of(add), out);
}

/* Engines match paths by their spelling, so a live file keeps the one that it has. */
static void open_line(const struct file_context *context, const struct file_change *file,
                      struct span live_add, struct buf *out)
{
    struct span path = live_add.data ? value_member(live_add, "path") : span_of(file->path_json);

    buf_puts(out, "{\"");
    buf_puts(out, action_name(file->kind));
    buf_puts(out, "\":{\"path\":");
    buf_append(out, path.data, path.length);
    buf_putc(out, ',');
    buf_puts(out, file->fields_json);
    if (file->needs_time)
        buf_printf(out, ",\"%s\":%" PRId64,
                   file->kind == ACTION_ADD ? "modificationTime" : "deletionTimestamp",
                   context->now_ms);
}

static int check_partition_values(const struct table_config *config, const struct file_change *file,
                                  struct error *err)
{
    return partition_values_check(config->partition_columns, config->partition_count,
                                  file->partition_values, err);
}

static int64_t deleted_rows(const struct live_entry *live)
{
    int64_t count = 0;

    value_to_int64(value_member(value_member(live->body, "deletionVector"), "cardinality"), &count);
    return count;
}

/* `live` is empty for a new path. */
static bool brings_rows(const struct transaction *transaction, const struct file_change *add,
                        const struct live_entry *live)
{
    if (!live->body.data)
        return add->data_change || transaction->removes.count == 0;
    if (map_get(&transaction->removes, add->key))
        return add->deleted_rows < deleted_rows(live);
    return add->data_change;
}

static int check_new_rows(const struct file_context *context, struct error *err)
{
    unsigned rules = context->config->used & FEATURES_ROW_RULES;

    if (rules)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "the table uses the feature '%s', and deltad cannot check added rows "
                         "against it; write with an engine",
                         feature_name(rules));
    if (context->config->schema_traits.has_unwritable_void)
        return error_set(err, ERR_INVALID_COMMIT,
                         "no file can be added while the schema has void inside an array or map, "
                         "or a struct of only void");
    return 0;
}

/* The add gives its file another deletion vector than it has, or takes that away. */
static int check_vector_change(const struct file_context *context,
                               const struct transaction *transaction, const struct file_change *add,
                               const struct live_entry *live, struct error *err)
{
    const struct file_change *removal = map_get(&transaction->removes, add->key);

    if (add->vector_id.length > 0 && !(context->config->active & FEATURE_DELETION_VECTORS))
        return error_set(err, ERR_INVALID_COMMIT,
                         "a new 'deletionVector' needs the feature 'deletionVectors' and "
                         "delta.enableDeletionVectors = true");
    if (!live->body.data)
        return 0;
    if (!removal)
        return error_set(err, ERR_INVALID_COMMIT,
                         "%s is in the table with another 'deletionVector'; remove that in the "
                         "same commit",
                         add->path_json);
    if (deleted_rows(live) != add->deleted_rows && !(add->data_change && removal->data_change))
        return error_set(err, ERR_INVALID_COMMIT,
                         "its 'deletionVector' changes the rows, so 'dataChange' must be true here "
                         "and in the remove");
    return 0;
}

static int write_add(const struct file_context *context, const struct transaction *transaction,
                     const struct file_change *add, struct buf *out, struct error *err)
{
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};
    struct live_entry live = {0};
    struct live_entry domain;

    if (live_set_find(&context->base->files, span_of(add->key), &live))
        live_entry_unpack(&live, &unpacker);
    if (check_partition_values(context->config, add, err) < 0)
        return -1;
    if (live.body.data && partitions_differ(context->config, add->partition_values,
                                            value_member(live.body, "partitionValues")))
        return error_set(err, ERR_INVALID_COMMIT, "%s is in the table with other 'partitionValues'",
                         add->path_json);
    if (brings_rows(transaction, add, &live) && check_new_rows(context, err) < 0)
        return -1;
    if (!span_equal(live.variant, span_of_buf(&add->vector_id)) &&
        check_vector_change(context, transaction, add, &live, err) < 0)
        return -1;
    if (!add->has_stats && (context->config->protocol.features & FEATURE_CLUSTERING) &&
        live_set_find(&context->base->domains, span_of(CLUSTERING_DOMAIN), &domain))
        return error_set(err, ERR_INVALID_COMMIT, "the feature 'clustering' needs 'stats'");

    struct row_ids ids = row_ids_of(live.body);
    if (context->row_ids && row_ids_assign(context->row_ids, add, &ids, err) < 0)
        return -1;
    open_line(context, add, live.body, out);
    row_ids_write(ids, out);
    return 0;
}

static int write_remove(const struct file_context *context, const struct transaction *transaction,
                        const struct file_change *removal, struct buf *out, struct error *err)
{
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};
    struct live_entry live;

    if (!live_set_find(&context->base->files, span_of(removal->key), &live))
        return error_set(err, ERR_INVALID_COMMIT, "%s is not a live file of version %" PRId64,
                         removal->path_json, context->base->summary.version);
    if (!span_equal(live.variant, span_of_buf(&removal->vector_id)))
        return error_set(err, ERR_INVALID_COMMIT, "%s is live with %s 'deletionVector'",
                         removal->path_json, live.variant.length > 0 ? "another" : "no");
    /* With nothing added, the rows go whatever dataChange says; but a worker has seen that
     * there are none. */
    if ((context->base->config->active & FEATURE_APPEND_ONLY) &&
        (removal->data_change || (transaction->adds.count == 0 && !transaction->by_worker)))
        return error_set(err, ERR_INVALID_COMMIT,
                         "the table is append-only (delta.appendOnly), so no data can be removed");

    live_entry_unpack(&live, &unpacker);
    open_line(context, removal, live.body, out);
    file_removal_describe(live.body, out);
    return 0;
}

static int write_change_file(const struct file_context *context, const struct file_change *file,
                             struct buf *out, struct error *err)
{
    if (!(context->config->active & FEATURE_CHANGE_DATA_FEED))
        return error_set(err, ERR_INVALID_COMMIT,
                         "it needs the feature 'changeDataFeed' and delta.enableChangeDataFeed = "
                         "true");
    if (check_partition_values(context->config, file, err) < 0)
        return -1;
    open_line(context, file, (struct span){0}, out);
    return 0;
}

int file_actions_write(const struct file_context *context, const struct transaction *transaction,
                       struct buf *out, struct error *err)
{
    for (size_t i = 0; i < transaction->file_count; i++) {
        const struct file_change *file = &transaction->files[i];
        int result = file->kind == ACTION_ADD ? write_add(context, transaction, file, out, err)
                     : file->kind == ACTION_REMOVE
                         ? write_remove(context, transaction, file, out, err)
                         : write_change_file(context, file, out, err);

        if (result < 0)
            return blame_action(err, file->index, file->kind);
        buf_puts(out, "}}\n");
    }
    /* Without cdc files, readers of the feed would take rewritten rows for deleted and inserted. */
    if ((context->config->active & FEATURE_CHANGE_DATA_FEED) && transaction->adds_data &&
        transaction->removes_data && transaction->change_files.count == 0)
        return error_set(err, ERR_INVALID_COMMIT,
                         "the table has the feature 'changeDataFeed' enabled, so a commit that "
                         "both adds and removes data needs cdc actions");
    return 0;
}
