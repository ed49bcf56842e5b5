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

static void write_commit_info(const struct table_config *config, const struct author *author,
                              const struct digest *digest, int64_t now_ms, struct buf *out)
{
    CLEANUP(transaction_freep) struct transaction *creation = xcalloc(1, sizeof(*creation));
    struct uuid_text id = random_uuid();
    struct commit_stamp stamp = {
        .timestamp_ms = now_ms,
        .in_commit_timestamp = config->active & FEATURE_IN_COMMIT_TIMESTAMP,
        .row_tracking = config->active & FEATURE_ROW_TRACKING,
        .base_version = NO_READ_VERSION,
        .id = id.text,
    };
    const struct transaction *members[] = {creation};

    creation->traits.digest = *digest;
    commit_info_prepare(creation, "CREATE TABLE", author);
    commit_info_write(&stamp, members, ARRAY_LEN(members), out);
}

static struct digest digest_definition(const struct table_definition *definition)
{
    json_auto_t *parts = json_pack("[O?O?O?]", definition->schema, definition->partition_columns,
                                   definition->properties);

    return json_digest(parts);
}

int table_create_commit(const struct table_definition *definition, const struct author *author,
                        int64_t now_ms, struct buf *out, struct error *err)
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
    CLEANUP(table_config_unrefp) struct table_config *config = table_config_new(protocol, metadata);
    if (table_check_honoured(config, err) < 0 || table_check_partitioning(config, err) < 0)
        return -1;

    struct digest digest = digest_definition(definition);
    write_commit_info(config, author, &digest, now_ms, out);
    action_write(ACTION_PROTOCOL, protocol, out);
    action_write(ACTION_METADATA, metadata, out);
    return 0;
}
