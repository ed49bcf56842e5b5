#include "proto/create.h"

#include "lib/random.h"
#include "proto/commit_info.h"
#include "proto/definition.h"
#include "proto/row_tracking.h"
#include "proto/schema_check.h"
#include "proto/table_change.h"

static int complete_definition(json_t *schema, const json_t *partition_columns, json_t *properties,
                               struct error *err)
{
    enum column_mapping mapping = properties_mapping(properties);

    if (properties_complete(properties, err) < 0 || schema_complete(schema, err) < 0 ||
        (mapping == MAPPING_NONE && schema_check_plain_names(schema, NULL, err) < 0) ||
        schema_check_partitioning(schema, partition_columns, err) < 0)
        return -1;
    if (mapping != MAPPING_NONE)
        schema_assign_mapping(schema, properties);
    if (properties_features(properties) & FEATURE_ROW_TRACKING)
        row_tracking_name_columns(properties, NULL);
    /* Copied from another table, these would tell readers to ignore this one's timestamps. */
    json_object_del(properties, PROPERTY_TIMESTAMPS_SINCE_VERSION);
    json_object_del(properties, PROPERTY_TIMESTAMPS_SINCE_TIME);
    return schema_check_mapping(schema, properties, err);
}

void table_create_write(const struct table_config *config, struct transaction *creation,
                        const char *operation, const struct author *author, int64_t now_ms,
                        struct buf *out)
{
    struct uuid_text id = random_uuid();
    struct commit_stamp stamp = {
        .timestamp_ms = now_ms,
        .in_commit_timestamp = config->active & FEATURE_IN_COMMIT_TIMESTAMP,
        .row_tracking = config->active & FEATURE_ROW_TRACKING,
        .base_version = NO_READ_VERSION,
        .id = id.text,
    };
    const struct transaction *members[] = {creation};

    commit_info_prepare(creation, operation, author);
    commit_info_write(&stamp, members, ARRAY_LEN(members), out);
    action_write(ACTION_PROTOCOL, config->protocol_action, out);
    action_write(ACTION_METADATA, config->metadata_action, out);
}

static struct digest digest_definition(const struct table_definition *definition)
{
    json_auto_t *parts = json_pack("[O?O?O?]", definition->schema, definition->partition_columns,
                                   definition->properties);

    if (definition->description)
        json_array_append(parts, definition->description);
    return json_digest(parts);
}

int table_create_config(const struct table_definition *definition, int64_t now_ms,
                        struct table_config **ret_config, struct error *err)
{
    json_t *columns = definition->partition_columns;

    if (columns && !json_is_array(columns))
        return error_set(err, ERR_INVALID_SCHEMA, "the partition columns must be an array");
    if (definition->properties && !json_is_object(definition->properties))
        return error_set(err, ERR_INVALID_COMMIT, "the properties must be an object");

    json_auto_t *schema = json_deep_copy(definition->schema);
    json_auto_t *properties = properties_spell(definition->properties);
    if (complete_definition(schema, columns, properties, err) < 0)
        return -1;

    CLEANUP(buf_done) struct buf schema_text = {0};
    json_append(&schema_text, schema);
    json_auto_t *protocol = protocol_choose(protocol_needed(schema, properties));
    json_auto_t *metadata =
        json_pack("{ss s{ss s{}} ss so sO sI}", "id", random_uuid().text, "format", "provider",
                  "parquet", "options", "schemaString", buf_text(&schema_text), "partitionColumns",
                  columns ? json_incref(columns) : json_array(), "configuration", properties,
                  "createdTime", (json_int_t)now_ms);
    if (definition->description)
        json_object_set(metadata, "description", definition->description);
    CLEANUP(table_config_unrefp) struct table_config *config = table_config_new(protocol, metadata);
    if (table_check_honoured(config, err) < 0 || table_check_partitioning(config, err) < 0)
        return -1;
    *ret_config = TAKE(config);
    return 0;
}

int table_create_commit(const struct table_definition *definition, const struct author *author,
                        int64_t now_ms, struct buf *out, struct error *err)
{
    CLEANUP(table_config_unrefp) struct table_config *config = NULL;
    CLEANUP(transaction_freep) struct transaction *creation = xcalloc(1, sizeof(*creation));

    if (table_create_config(definition, now_ms, &config, err) < 0)
        return -1;
    creation->traits.digest = digest_definition(definition);
    table_create_write(config, creation, "CREATE TABLE", author, now_ms, out);
    return 0;
}
