#include "proto/table_config.h"

#include "lib/text.h"
#include "proto/scan.h"

/* About how much larger a jansson tree is than its text. */
#define TREE_BYTES_PER_TEXT_BYTE 12

static int read_partition_columns(struct table_config *config, struct error *err)
{
    json_t *names = json_object_get(config->metadata_action, "partitionColumns");
    json_t *member = NULL;
    size_t i = 0;

    config->partition_columns =
        xcalloc(json_array_size(names) + 1, sizeof(*config->partition_columns));
    json_array_foreach (names, i, member) {
        const char *name = json_is_string(member) ? json_string_value(member) : "";
        json_t *field = struct_field(config->schema, name);
        const char *type_name = json_get_text(field, "type");

        if (!type_name)
            return error_set(err, ERR_CORRUPT_LOG,
                             "partition column '%.200s' is no primitive column of the schema",
                             name);
        config->partition_columns[config->partition_count++] = (struct partition_column){
            .name = name,
            .physical_name = config->mapping == MAPPING_NONE
                                 ? name
                                 : field_physical_name(field, config->mapping),
            .type_name = type_name,
            .type = data_type_of(json_object_get(field, "type")),
            .nullable = !json_is_false(json_object_get(field, "nullable")),
            .field = field,
        };
    }
    return 0;
}

size_t partition_number(const struct table_config *config, const json_t *field)
{
    size_t i = 0;

    while (i < config->partition_count && config->partition_columns[i].field != field)
        i++;
    return i;
}

static int find_write_obstacle(const struct table_config *config, struct error *err)
{
    if (protocol_check_writable(config->protocol_action, err) < 0)
        return -1;
    if (data_type_of(config->schema).kind != TYPE_STRUCT)
        return error_set(err, ERR_CORRUPT_LOG, "the table's schemaString is not a struct");
    return 0;
}

struct table_config *table_config_new(json_t *protocol, json_t *metadata)
{
    struct table_config *config = xcalloc(1, sizeof(*config));
    const char *schema_text = json_get_text(metadata, "schemaString");
    struct span schema = span_of(schema_text ? schema_text : "");

    atomic_init(&config->references, 1);
    config->protocol_action = json_incref(protocol);
    config->metadata_action = json_incref(metadata);
    config->protocol = protocol_of(protocol);
    config->properties = json_object_get(metadata, "configuration");
    config->schema = json_parse_lenient(schema);
    config->schema_traits = schema_traits(config->schema);
    config->used = config->schema_traits.features | properties_features(config->properties);
    config->active = config->used & config->protocol.features;
    /* Readers map columns at reader version 2, whatever the writer version lists. */
    if ((config->active & FEATURE_COLUMN_MAPPING) || config->protocol.reader_version == 2)
        config->mapping = properties_mapping(config->properties);
    config->memory_bytes = sizeof(*config) + schema.length * TREE_BYTES_PER_TEXT_BYTE;

    /* Of two obstacles, the later one is reported. */
    read_partition_columns(config, &config->unwritable);
    find_write_obstacle(config, &config->unwritable);
    return config;
}

struct table_config *table_config_ref(struct table_config *config)
{
    atomic_fetch_add(&config->references, 1);
    return config;
}

void table_config_unref(struct table_config *config)
{
    if (!config || atomic_fetch_sub(&config->references, 1) > 1)
        return;
    json_decref(config->protocol_action);
    json_decref(config->metadata_action);
    json_decref(config->schema);
    free(config->partition_columns);
    free(config);
}

int table_config_check_writable(const struct table_config *config, struct error *err)
{
    if (!config->unwritable.kind)
        return 0;
    *err = config->unwritable;
    return -1;
}

const struct partition_column *table_config_partition_column(const struct table_config *config,
                                                             const char *name)
{
    const struct partition_column *found = NULL;

    for (size_t i = 0; i < config->partition_count; i++) {
        const struct partition_column *column = &config->partition_columns[i];
        if (text_equal(column->name, name))
            return column;
        if (text_equal(column->physical_name, name))
            found = column;
    }
    return found;
}
