#include "tests/unit/proto/iceberg_fixture.h"

#include "lib/text.h"

static json_t *take_word(const char **at, const char *ends)
{
    size_t length = strcspn(*at, ends);

    *at += length;
    return json_stringn(*at - length, length);
}

/* Gives objects with the keys `name`, `=`, `#`, `!`, `*`, `:` and `fields`. */
static json_t *parse_fields(const char **at)
{
    json_t *fields = json_array();

    while (**at && **at != '}') {
        json_t *field = json_pack("{s:o}", "name", take_word(at, "=#!*:"));

        while (**at && strchr("=#!*:", **at)) {
            char mark[] = {*(*at)++, '\0'};
            json_object_set_new(field, mark, take_word(at, "=#!*:{} "));
        }
        if (**at == '{') {
            ++*at;
            json_object_set_new(field, "fields", parse_fields(at));
            ++*at;
        }
        *at += strspn(*at, " ");
        json_array_append_new(fields, field);
    }
    return fields;
}

static int32_t id_of(const json_t *field)
{
    return (int32_t)strtol(json_get_text(field, "#"), NULL, 10);
}

static json_t *delta_type(const json_t *field);

static json_t *delta_field(const json_t *field)
{
    const char *name = json_get_text(field, "name"), *physical = json_get_text(field, "=");
    const json_t *element = json_array_get(json_object_get(field, "fields"), 0);
    json_t *metadata = json_object();

    if (json_object_get(field, "#"))
        json_object_update_new(metadata,
                               json_pack("{s:i, s:s}", COLUMN_ID, id_of(field),
                                         COLUMN_PHYSICAL_NAME, physical ? physical : name));
    if (text_equal(json_get_text(field, ":"), "array") && json_object_get(element, "#"))
        json_object_set_new(metadata, COLUMN_NESTED_IDS,
                            json_pack("{s+:i}", physical, ".element", id_of(element)));
    return json_pack("{s:s, s:o, s:b, s:o}", "name", name, "type", delta_type(field), "nullable",
                     !json_object_get(field, "!"), "metadata", metadata);
}

static json_t *delta_type(const json_t *field)
{
    const json_t *fields = json_object_get(field, "fields");
    const char *type = json_get_text(field, ":");

    if (!fields)
        return json_string(type);
    if (text_equal(type, "array"))
        return json_pack("{s:s, s:o}", "type", type, "elementType",
                         delta_type(json_array_get(fields, 0)));
    if (text_equal(type, "map"))
        return json_pack("{s:s, s:o, s:o}", "type", type, "keyType",
                         delta_type(json_array_get(fields, 0)), "valueType",
                         delta_type(json_array_get(fields, 1)));

    json_t *converted = json_array();
    for (size_t i = 0; i < json_array_size(fields); i++)
        json_array_append_new(converted, delta_field(json_array_get(fields, i)));
    return json_pack("{s:s, s:o}", "type", type, "fields", converted);
}

static json_t *parse_row(const char *fields)
{
    return json_pack("{s:s, s:s, s:o}", "name", "schema", ":", "struct", "fields",
                     parse_fields(&fields));
}

int remap(struct iceberg_mapping **mapping, struct sketch sketch, struct error *err)
{
    json_auto_t *row = parse_row(sketch.fields);
    json_auto_t *schema = delta_type(row);
    CLEANUP(freep) char *schema_text = json_dumps(schema, JSON_COMPACT);
    json_auto_t *features = json_pack("[s, s*]", "columnMapping", sketch.feature);
    json_auto_t *protocol =
        json_pack("{s:i, s:i, s:O, s:O}", "minReaderVersion", 3, "minWriterVersion", 7,
                  "readerFeatures", features, "writerFeatures", features);
    json_auto_t *metadata =
        json_pack("{s:s, s:o, s:{s:s*}}", "schemaString", schema_text, "partitionColumns",
                  parse_json(sketch.partitions ? sketch.partitions : "[]"), "configuration",
                  "delta.columnMapping.mode", sketch.mode);
    CLEANUP(table_config_unrefp) struct table_config *config = table_config_new(protocol, metadata);
    json_auto_t *state = *mapping ? iceberg_mapping_state(*mapping) : NULL;

    iceberg_mapping_free(TAKE(*mapping));
    return iceberg_mapping_new(config, state, mapping, err);
}

static void set_type(struct parquet_node *node, struct data_type type)
{
    static const struct {
        enum parquet_type type;
        struct parquet_logical logical;
    } types[TYPE_MAP + 1] = {
        [TYPE_UNKNOWN] = {PARQUET_INT64, {.kind = PARQUET_LOGICAL_TIME}},
        [TYPE_SHORT] = {PARQUET_INT32,
                        {PARQUET_LOGICAL_INTEGER, .bit_width = 16, .is_signed = true}},
        [TYPE_INTEGER] = {.type = PARQUET_INT32},
        [TYPE_LONG] = {.type = PARQUET_INT64},
        [TYPE_FLOAT] = {.type = PARQUET_FLOAT},
        [TYPE_DOUBLE] = {.type = PARQUET_DOUBLE},
        [TYPE_DECIMAL] = {PARQUET_INT64, {.kind = PARQUET_LOGICAL_DECIMAL}},
        [TYPE_STRING] = {PARQUET_BYTE_ARRAY, {.kind = PARQUET_LOGICAL_STRING}},
        [TYPE_DATE] = {PARQUET_INT32, {.kind = PARQUET_LOGICAL_DATE}},
        [TYPE_TIMESTAMP] = {.type = PARQUET_INT96},
        [TYPE_TIMESTAMP_NTZ] = {PARQUET_INT64, {.kind = PARQUET_LOGICAL_TIMESTAMP}},
        [TYPE_STRUCT] = {.type = PARQUET_GROUP},
        [TYPE_ARRAY] = {PARQUET_GROUP, {.kind = PARQUET_LOGICAL_LIST}},
        [TYPE_MAP] = {PARQUET_GROUP, {.kind = PARQUET_LOGICAL_MAP}},
    };

    node->type = types[type.kind].type;
    node->logical = types[type.kind].logical;
    node->logical.precision = type.precision;
    node->logical.scale = type.scale;
}

static void make_node(struct parquet_node *node, const json_t *field)
{
    const json_t *fields = json_object_get(field, "fields");
    json_t *name = json_object_get(field, ":");
    json_auto_t *type = fields ? json_pack("{s:O}", "type", name) : json_incref(name);

    node->name = xstrdup(json_get_text(field, "name"));
    node->repetition = json_object_get(field, "*") ? PARQUET_REPEATED : PARQUET_OPTIONAL;
    node->has_field_id = json_object_get(field, "#");
    node->field_id = node->has_field_id ? id_of(field) : 0;
    set_type(node, data_type_of(type));
    node->child_count = json_array_size(fields);
    node->children = xcalloc(node->child_count + 1, sizeof(*node));
    for (size_t i = 0; i < node->child_count; i++) {
        node->children[i].parent = node;
        make_node(&node->children[i], json_array_get(fields, i));
    }
}

static void node_done(struct parquet_node *node)
{
    for (size_t i = 0; i < node->child_count; i++)
        node_done(&node->children[i]);
    free(node->children);
    free(node->name);
}

int admit(struct iceberg_mapping *mapping, const char *fields, struct error *err)
{
    json_auto_t *row = parse_row(fields);
    CLEANUP(node_done) struct parquet_node root = {0};

    make_node(&root, row);
    return iceberg_mapping_admit(mapping, &root, err);
}
