#include "proto/data/new_rows.h"

#include "proto/data/infer.h"
#include "proto/schema_check.h"
#include "proto/table_change.h"

#define REMEDY "which deltad cannot enforce; write with an engine"

static int check_field_rules(json_t *field, void *err)
{
    unsigned rules = field_features(field) & FEATURES_ROW_RULES;

    if (!rules)
        return 0;
    return error_set(err, ERR_UNSUPPORTED_FEATURE,
                     "column '%.200s' uses the feature '%s', " REMEDY, field_name(field),
                     feature_name(rules));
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

static json_t *protocol_with(const struct table_config *config, unsigned features)
{
    struct protocol wanted = config->protocol;
    unsigned lacking = features & ~wanted.features;

    if (!lacking)
        return json_incref(config->protocol_action);
    if (wanted.reader_version < READER_VERSION_FEATURES) {
        wanted.features |= lacking;
        return protocol_choose(wanted);
    }
    /* Choosing anew would respell the features that are listed by a preview's name. */
    json_t *action = json_deep_copy(config->protocol_action);
    protocol_list_features(action, lacking);
    return action;
}

struct table_config *new_rows_extend(struct table_config *config, const json_t *schema)
{
    json_auto_t *extended = json_deep_copy(config->schema);
    CLEANUP(buf_done) struct buf text = {0};

    if (!schema_extend(extended, schema))
        return table_config_ref(config);

    json_auto_t *metadata = json_deep_copy(config->metadata_action);
    if (config->mapping != MAPPING_NONE)
        schema_assign_mapping(extended, json_object_get(metadata, "configuration"));
    json_append(&text, extended);
    json_object_set_new(metadata, "schemaString", json_string(buf_text(&text)));

    json_auto_t *protocol = protocol_with(
        config, schema_traits(extended).features & (FEATURE_TIMESTAMP_NTZ | FEATURE_VARIANT));
    return table_config_new(protocol, metadata);
}
