#include "proto/iceberg/avro_schemas.h"

#include <ctype.h>

json_t *json_quote_new(json_t *value)
{
    CLEANUP(buf_done) struct buf text = {0};

    json_append(&text, value);
    json_decref(value);
    return json_string(buf_text(&text));
}

size_t iceberg_decimal_bytes(int precision)
{
    __int128 largest = 0;
    size_t bytes = 1;

    for (int i = 0; i < precision; i++)
        largest = largest * 10 + 9;
    for (; largest > INT8_MAX; largest >>= 8)
        bytes++;
    return bytes;
}

static json_t *field_of(int id, const char *name, json_t *type)
{
    return json_pack("{ss so si}", "name", name, "type", type, "field-id", id);
}

static json_t *field(int id, const char *name, const char *type)
{
    return field_of(id, name, json_string(type));
}

static json_t *optional(json_t *required)
{
    json_object_set_new(required, "type",
                        json_pack("[sO]", "null", json_object_get(required, "type")));
    json_object_set_new(required, "default", json_null());
    return required;
}

/* `fields` ends with NULL. */
static json_t *record(const char *name, json_t *const *fields)
{
    json_t *array = json_array();

    for (; *fields; fields++)
        json_array_append_new(array, *fields);
    return json_pack("{ss ss so}", "type", "record", "name", name, "fields", array);
}

/* A map from a column's id. The id of its value follows that of its key. */
static json_t *by_column(int id, const char *name, int key_id, const char *value_type)
{
    CLEANUP(freep) char *pair_name = xasprintf("k%d_v%d", key_id, key_id + 1);
    json_t *pair = record(pair_name, (json_t *[]){field(key_id, "key", "int"),
                                                  field(key_id + 1, "value", value_type), NULL});

    return optional(field_of(
        id, name, json_pack("{ss ss so}", "type", "array", "logicalType", "map", "items", pair)));
}

static json_t *partition_type(const struct iceberg_partition_field *partition)
{
    struct data_type type = partition->type;

    switch (type.kind) {
    case TYPE_INTEGER:
        return json_string("int");
    case TYPE_BINARY:
        return json_string("bytes");
    case TYPE_DATE:
        return json_pack("{ss ss}", "type", "int", "logicalType", "date");
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NTZ:
        return json_pack("{ss ss sb}", "type", "long", "logicalType", "timestamp-micros",
                         "adjust-to-utc", type.kind == TYPE_TIMESTAMP);
    case TYPE_DECIMAL:
        return json_pack("{ss so si ss si si}", "type", "fixed", "name",
                         json_sprintf("decimal_%d", partition->field_id), "size",
                         (int)iceberg_decimal_bytes(type.precision), "logicalType", "decimal",
                         "precision", (int)type.precision, "scale", (int)type.scale);
    default:
        return json_string(data_type_text(type).text);
    }
}

static bool is_plain_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return false;
    return isalpha((unsigned char)*name);
}

/* Readers go by ids, so a name that Avro forbids gives way to one that no plain name equals. */
static json_t *partition_record(const struct iceberg_mapping *mapping)
{
    json_t *type = record("r102", (json_t *[]){NULL});

    for (size_t i = 0; i < mapping->partition_count; i++) {
        const struct iceberg_partition_field *partition = &mapping->partition_fields[i];
        CLEANUP(freep) char *spare = xasprintf("_%d", partition->field_id);
        const char *name = is_plain_name(partition->name) ? partition->name : spare;

        json_array_append_new(
            json_object_get(type, "fields"),
            optional(field_of(partition->field_id, name, partition_type(partition))));
    }
    return type;
}

json_t *iceberg_entry_schema(const struct iceberg_mapping *mapping)
{
    json_t *data_file[] = {
        field(134, "content", "int"),
        field(100, "file_path", "string"),
        field(101, "file_format", "string"),
        field_of(102, "partition", partition_record(mapping)),
        field(103, "record_count", "long"),
        field(104, "file_size_in_bytes", "long"),
        by_column(109, "value_counts", 119, "long"),
        by_column(110, "null_value_counts", 121, "long"),
        by_column(125, "lower_bounds", 126, "bytes"),
        by_column(128, "upper_bounds", 129, "bytes"),
        NULL,
    };
    json_t *entry[] = {
        field(0, "status", "int"),
        optional(field(1, "snapshot_id", "long")),
        optional(field(3, "sequence_number", "long")),
        optional(field(4, "file_sequence_number", "long")),
        field_of(2, "data_file", record("r2", data_file)),
        NULL,
    };

    return json_quote_new(record("manifest_entry", entry));
}

json_t *iceberg_list_schema(void)
{
    json_t *summary[] = {
        field(509, "contains_null", "boolean"),
        optional(field(518, "contains_nan", "boolean")),
        optional(field(510, "lower_bound", "bytes")),
        optional(field(511, "upper_bound", "bytes")),
        NULL,
    };
    json_t *summaries = json_pack("{ss si so}", "type", "array", "element-id", 508, "items",
                                  record("r508", summary));
    json_t *manifest[] = {
        field(500, "manifest_path", "string"),
        field(501, "manifest_length", "long"),
        field(502, "partition_spec_id", "int"),
        field(517, "content", "int"),
        field(515, "sequence_number", "long"),
        field(516, "min_sequence_number", "long"),
        field(503, "added_snapshot_id", "long"),
        field(504, "added_files_count", "int"),
        field(505, "existing_files_count", "int"),
        field(506, "deleted_files_count", "int"),
        field(512, "added_rows_count", "long"),
        field(513, "existing_rows_count", "long"),
        field(514, "deleted_rows_count", "long"),
        optional(field_of(507, "partitions", summaries)),
        NULL,
    };

    return json_quote_new(record("manifest_file", manifest));
}
