#include "proto/data/new_rows.h"

#include "proto/data/infer.h"
#include "proto/definition.h"
#include "proto/schema_check.h"
#include "proto/table_change.h"

#define REMEDY "which deltad cannot enforce; write with an engine"

static int check_field_rules(json_t *field, void *err)
{
    unsigned rules = field_features(field) & FEATURES_ROW_RULES;

    if (!rules)
        return 0;
    return error_set(err, ERR_UNSUPPORTED_FEATURE, "column '%.200s' uses the feature '%s', " REMEDY,
                     field_name(field), feature_name(rules));
}

int new_rows_check_rules(const struct table_config *config, struct error *err)
{
    const char *key = NULL;
    json_t *value = NULL;

    if (table_config_check_writable(config, err) < 0 || table_check_honoured(config, err) < 0)
        return -1;
    json_object_foreach (config->properties, key, value) {
        const char *name = text_after(key, PROPERTY_CONSTRAINT_PREFIX);
        if (name)
            return error_set(err, ERR_UNSUPPORTED_FEATURE,
                             "the table has the constraint '%.200s' (feature '%s'), " REMEDY, name,
                             feature_name(FEATURE_CHECK_CONSTRAINTS));
    }
    return schema_each_field(config->schema, check_field_rules, err);
}

struct table_config *new_rows_extend(struct table_config *config, const json_t *schema)
{
    json_auto_t *extended = json_deep_copy(config->schema);

    if (!schema_extend(extended, schema))
        return table_config_ref(config);

    json_auto_t *metadata = json_deep_copy(config->metadata_action);
    metadata_set_schema(metadata, extended, config->mapping);

    unsigned types = schema_traits(extended).features & (FEATURE_TIMESTAMP_NTZ | FEATURE_VARIANT);
    json_auto_t *raised =
        protocol_raise(config->protocol_action, (struct protocol){.features = types});
    return table_config_new(raised ? raised : config->protocol_action, metadata);
}
