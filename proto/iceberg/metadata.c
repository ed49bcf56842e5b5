#include "proto/iceberg/metadata.h"

#include "lib/text.h"
#include "proto/iceberg/avro_schemas.h"

#define HEAD_START_MS 5000

static json_int_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static json_t *find_schema(const json_t *schemas, json_int_t id)
{
    for (size_t i = 0; i < json_array_size(schemas); i++)
        if (number_at(json_array_get(schemas, i), "schema-id") == id)
            return json_array_get(schemas, i);
    return NULL;
}

int64_t iceberg_schema_id(const struct iceberg_mapping *mapping, const json_t *previous)
{
    json_int_t id = number_at(previous, "current-schema-id");
    const json_t *schema = find_schema(json_object_get(previous, "schemas"), id);

    if (!schema || id < 0 || id >= INT32_MAX)
        return 0;
    return id + !json_equal(json_object_get(schema, "fields"),
                            json_object_get(mapping->schema, "fields"));
}

/* Delta takes any text for a table's id, though writers give a UUID. */
static json_t *table_uuid(const struct table_config *config)
{
    const char *id = json_get_text(config->metadata_action, "id");
    char uuid[] = UUID_SHAPE;

    if (id && text_equal(text_after_uuid(id), ""))
        return json_string(id);

    struct digest digest = digest_of_texts((const char *[]){id ? id : ""}, 1);
    struct digest_text digits = digest_hex(&digest);
    for (size_t i = 0; uuid[i]; i++)
        if (uuid[i] != '-')
            uuid[i] = digits.text[i];
    return json_string(uuid);
}

static void add_snapshot(json_t *metadata, json_t *snapshot, json_t *schema)
{
    json_t *schemas = json_object_get(metadata, "schemas");

    json_array_append(json_object_get(metadata, "snapshots"), snapshot);
    json_array_append_new(json_object_get(metadata, "snapshot-log"),
                          json_pack("{sI sI}", "snapshot-id", number_at(snapshot, "snapshot-id"),
                                    "timestamp-ms", number_at(snapshot, "timestamp-ms")));
    if (!find_schema(schemas, number_at(schema, "schema-id")))
        json_array_append(schemas, schema);
}

static void keep_snapshots(json_t *metadata, const struct iceberg_revision *revision)
{
    const json_t *snapshots = json_object_get(revision->parent, "snapshots");
    size_t count = json_array_size(snapshots);

    for (size_t i = count - MIN(count, SNAPSHOTS_MAX - 1); i < count; i++) {
        json_t *snapshot = json_array_get(snapshots, i);
        json_t *schema = find_schema(json_object_get(revision->parent, "schemas"),
                                     number_at(snapshot, "schema-id"));

        if (schema && number_at(snapshot, "timestamp-ms") > revision->now_ms - SNAPSHOT_AGE_MS_MAX)
            add_snapshot(metadata, snapshot, schema);
    }
}

/* DuckDB reads the snapshot that was current when its transaction began, which is before the load
 * that causes the export. And readers refuse a history that goes back in time. */
static json_int_t snapshot_time_ms(const struct iceberg_revision *revision)
{
    json_int_t parent_ms = MIN(number_at(revision->parent, "last-updated-ms"), revision->now_ms);

    return MAX(MIN(revision->commit_ms, revision->now_ms - HEAD_START_MS), parent_ms + 1);
}

json_t *iceberg_metadata_new(const struct iceberg_revision *revision)
{
    const struct iceberg_target *target = revision->target;
    const struct iceberg_mapping *mapping = target->mapping;
    json_int_t id = target->snapshot_id;
    json_int_t time_ms = snapshot_time_ms(revision);
    json_auto_t *schema = json_copy(mapping->schema);
    json_auto_t *snapshot = json_pack(
        "{sI sO* sI sI ss sO sI}", "snapshot-id", id, "parent-snapshot-id",
        json_object_get(revision->parent, "current-snapshot-id"), "sequence-number",
        (json_int_t)target->sequence, "timestamp-ms", time_ms, "manifest-list", revision->list_url,
        "summary", revision->summary, "schema-id", (json_int_t)target->schema_id);
    /* With `gc.enabled`, Iceberg's tools would take the data files for theirs to delete. */
    json_t *properties =
        json_pack("{so ss}", "schema.name-mapping.default",
                  json_quote_new(iceberg_mapping_names(mapping)), "gc.enabled", "false");
    json_t *metadata = json_pack(
        "{si so ss sI sI si sI s[] si s[{si sO}] si si s[{si s[]}] so sI s{s{sI ss}} s[] s[] s[]}",
        "format-version", 2, "table-uuid", table_uuid(mapping->config), "location",
        revision->location, "last-sequence-number", (json_int_t)target->sequence, "last-updated-ms",
        time_ms, "last-column-id", iceberg_mapping_last_column_id(mapping), "current-schema-id",
        (json_int_t)target->schema_id, "schemas", "default-spec-id", ICEBERG_SPEC_ID,
        "partition-specs", "spec-id", ICEBERG_SPEC_ID, "fields", mapping->partition_spec,
        "last-partition-id", mapping->last_partition_id, "default-sort-order-id", 0, "sort-orders",
        "order-id", 0, "fields", "properties", properties, "current-snapshot-id", id, "refs",
        "main", "snapshot-id", id, "type", "branch", "snapshots", "snapshot-log", "metadata-log");

    json_object_set_new(schema, "schema-id", json_integer(target->schema_id));
    keep_snapshots(metadata, revision);
    add_snapshot(metadata, snapshot, schema);
    return metadata;
}
