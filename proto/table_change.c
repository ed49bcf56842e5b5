#include "proto/table_change.h"

#include <inttypes.h>

#include "proto/managed.h"
#include "proto/row_tracking.h"
#include "proto/schema_change.h"
#include "proto/schema_check.h"

int table_check_honoured(const struct table_config *config, struct error *err)
{
    if (config->active & FEATURES_ICEBERG)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "deltad cannot write to a table with '%s' enabled",
                         feature_name(config->active & FEATURES_ICEBERG));
    return 0;
}

int table_check_partitioning(const struct table_config *config, struct error *err)
{
    if ((config->protocol.features & FEATURE_CLUSTERING) && config->partition_count > 0)
        return error_set(err, ERR_INVALID_COMMIT,
                         "a table with the feature 'clustering' has no partition columns");
    return 0;
}

static int upgrade_protocol(const struct table_config *before, json_t *action, struct error *err)
{
    struct protocol old = before->protocol;
    struct protocol wanted = protocol_of(action);

    if (wanted.reader_version < old.reader_version || wanted.writer_version < old.writer_version)
        return error_set(err, ERR_INVALID_COMMIT,
                         "a downgrade is not allowed: the table has minReaderVersion %" PRId64
                         " and minWriterVersion %" PRId64,
                         old.reader_version, old.writer_version);

    /* What the old version numbers implied may have been used in the past, so it is listed too. */
    unsigned dropped = old.features & ~wanted.features;
    if (old.writer_version < WRITER_VERSION_FEATURES && !(dropped & before->used))
        protocol_list_features(action, dropped);
    else if (dropped)
        return error_set(err, ERR_INVALID_COMMIT,
                         "a downgrade is not allowed: it drops the feature '%s'",
                         feature_name(dropped & before->used ? dropped & before->used : dropped));
    return 0;
}

static void keep_property(json_t *properties, const json_t *old, const char *key)
{
    json_t *value = json_object_get(old, key);

    if (value)
        json_object_set(properties, key, value);
    else
        json_object_del(properties, key);
}

/* Readers learn from these from which version on to trust in-commit timestamps. */
static void stamp_timestamp_properties(const struct snapshot *base, bool enabled,
                                       int64_t timestamp_ms, json_t *properties)
{
    if (enabled && !(base->config->active & FEATURE_IN_COMMIT_TIMESTAMP)) {
        json_object_set_new(properties, PROPERTY_TIMESTAMPS_SINCE_VERSION,
                            json_sprintf("%" PRId64, base->summary.version + 1));
        json_object_set_new(properties, PROPERTY_TIMESTAMPS_SINCE_TIME,
                            json_sprintf("%" PRId64, timestamp_ms));
        return;
    }
    const json_t *kept = enabled ? base->config->properties : NULL;
    keep_property(properties, kept, PROPERTY_TIMESTAMPS_SINCE_VERSION);
    keep_property(properties, kept, PROPERTY_TIMESTAMPS_SINCE_TIME);
}

/* Returns the old action itself if there is nothing to write. */
static json_t *next_metadata(const struct snapshot *base, const struct transaction *transaction,
                             unsigned supported, int64_t timestamp_ms)
{
    json_t *old = base->config->metadata_action;
    json_t *metadata = json_deep_copy(transaction->metadata ? transaction->metadata->body : old);
    json_t *properties = json_object_get(metadata, "configuration");
    unsigned active = properties_features(properties) & supported;

    stamp_timestamp_properties(base, active & FEATURE_IN_COMMIT_TIMESTAMP, timestamp_ms,
                               properties);
    if (active & FEATURE_ROW_TRACKING)
        row_tracking_name_columns(properties, base->config->properties);
    if (transaction->metadata || !json_equal(metadata, old))
        return metadata;
    json_decref(metadata);
    return json_incref(old);
}

/* Whether a data file written under the old metadata stays in the table. */
static bool old_files_remain(const struct snapshot *base, const struct transaction *transaction)
{
    size_t leaving = 0;
    struct live_entry live;

    for (size_t i = 0; i < transaction->file_count; i++) {
        const struct file_change *file = &transaction->files[i];
        leaving += file->kind == ACTION_REMOVE && !map_get(&transaction->adds, file->key) &&
                   live_set_find(&base->files, span_of(file->key), &live);
    }
    return leaving < base->files.count;
}

static int check_no_new_rule(const struct table_config *before, const struct table_config *after,
                             struct error *err)
{
    unsigned new_rules = after->active & ~before->active & FEATURES_ROW_RULES;
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach (after->properties, key, value)
        if (text_after(key, PROPERTY_CONSTRAINT_PREFIX) &&
            !json_equal(value, json_object_get(before->properties, key)))
            new_rules |= FEATURE_CHECK_CONSTRAINTS;
    if (new_rules)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "deltad cannot check existing rows against a new rule of the feature '%s'",
                         feature_name(new_rules));
    return 0;
}

static int check_change(const struct snapshot *base, const struct transaction *transaction,
                        const struct table_config *after, struct error *err)
{
    const struct table_config *before = base->config;
    const char *id = json_get_text(before->metadata_action, "id");
    unsigned lacking = after->used & ~after->active & ~(before->used & ~before->active);

    if (!text_equal(json_get_text(after->metadata_action, "id"), id))
        return error_set(err, ERR_INVALID_COMMIT, "'id' must stay '%.100s'", id);
    if (lacking)
        return error_set(err, ERR_INVALID_COMMIT,
                         "it needs the feature '%s', which the table's protocol lacks; add a "
                         "protocol action",
                         feature_name(lacking));
    if (table_check_partitioning(after, err) < 0)
        return -1;
    if (after->mapping == MAPPING_NONE &&
        schema_check_plain_names(after->schema,
                                 before->mapping == MAPPING_NONE ? before->schema : NULL, err) < 0)
        return -1;
    if (after->mapping != MAPPING_NONE &&
        property_number(after->properties, PROPERTY_MAX_COLUMN_ID, 0) <
            property_number(before->properties, PROPERTY_MAX_COLUMN_ID, 0))
        return error_set(err, ERR_INVALID_SCHEMA, PROPERTY_MAX_COLUMN_ID " cannot go down");
    if (!old_files_remain(base, transaction))
        return 0;
    if (check_no_new_rule(before, after, err) < 0 || schema_change_check(before, after, err) < 0)
        return -1;
    if (after->active & ~before->active & FEATURE_ROW_TRACKING)
        return row_tracking_check_enable(base, transaction, err);
    return 0;
}

int table_change_apply(const struct snapshot *base, const struct transaction *transaction,
                       int64_t timestamp_ms, struct table_config **ret_config, struct error *err)
{
    const struct other_change *upgrade = transaction->protocol;
    const struct other_change *cause = transaction->metadata ? transaction->metadata : upgrade;

    if (!cause) {
        *ret_config = table_config_ref(base->config);
        return 0;
    }
    json_auto_t *protocol =
        upgrade ? json_deep_copy(upgrade->body) : json_incref(base->config->protocol_action);
    if (upgrade && upgrade_protocol(base->config, protocol, err) < 0)
        return blame_action(err, upgrade->index, upgrade->kind);

    json_auto_t *metadata =
        next_metadata(base, transaction, protocol_of(protocol).features, timestamp_ms);
    CLEANUP(table_config_unrefp) struct table_config *after = table_config_new(protocol, metadata);
    if (table_config_check_writable(after, err) < 0 ||
        managed_check_change(base, protocol, metadata, err) < 0 ||
        check_change(base, transaction, after, err) < 0)
        return blame_action(err, cause->index, cause->kind);
    *ret_config = TAKE(after);
    return 0;
}
