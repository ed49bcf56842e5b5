#include "proto/definition.h"

#include <inttypes.h>

#include "lib/text.h"
#include "proto/schema_check.h"

json_t *properties_spell(json_t *given)
{
    json_t *properties = json_object();
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach (given, key, value) {
        if (json_is_boolean(value))
            value = json_string(json_is_true(value) ? "true" : "false");
        else if (json_is_integer(value))
            value = json_sprintf("%" PRId64, (int64_t)json_integer_value(value));
        else
            value = json_copy(value);
        json_object_set_new(properties, key, value);
    }
    return properties;
}

void metadata_set_schema(json_t *metadata, json_t *schema, enum column_mapping mapping)
{
    CLEANUP(buf_done) struct buf text = {0};

    if (mapping != MAPPING_NONE)
        schema_assign_mapping(schema, json_object_get(metadata, "configuration"));
    json_append(&text, schema);
    json_object_set_new(metadata, "schemaString", json_string(buf_text(&text)));
}

static struct protocol take_protocol_properties(json_t *properties)
{
    struct protocol wanted = {
        .reader_version = property_number(properties, "delta.minReaderVersion", 0),
        .writer_version = property_number(properties, "delta.minWriterVersion", 0),
    };
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;

    json_object_del(properties, "delta.minReaderVersion");
    json_object_del(properties, "delta.minWriterVersion");
    json_object_foreach_safe (properties, next, key, value) {
        const char *name = text_after(key, PROPERTY_FEATURE_PREFIX);
        if (name) {
            wanted.features |= feature_by_name(name);
            json_object_del(properties, key);
        }
    }
    return wanted;
}

struct protocol protocol_needed(const json_t *schema, json_t *properties)
{
    struct protocol wanted = take_protocol_properties(properties);
    struct schema_traits traits = schema_traits(schema);

    wanted.features |= traits.features | properties_features(properties);
    /* Spark counts NOT NULL as an invariant, and refuses a table that lists features without it. */
    if (traits.has_not_null)
        wanted.features |= FEATURE_INVARIANTS;
    return wanted;
}

json_t *protocol_raise(const json_t *action, struct protocol wanted)
{
    struct protocol old = protocol_of(action);
    unsigned added = wanted.features & ~old.features;

    if (!added && wanted.reader_version <= old.reader_version &&
        wanted.writer_version <= old.writer_version)
        return NULL;
    json_t *raised = protocol_choose((struct protocol){
        .reader_version = MAX(old.reader_version, wanted.reader_version),
        .writer_version = MAX(old.writer_version, wanted.writer_version),
        .features = old.features | added,
    });

    /* A feature keeps the name that it is listed under, which may be that of its preview. */
    static const char *const lists[] = {"readerFeatures", "writerFeatures"};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        json_t *list = json_object_get(raised, lists[i]);
        json_t *name = NULL;
        size_t at = 0;
        json_array_foreach (json_object_get(action, lists[i]), at, name)
            for (size_t k = 0; k < json_array_size(list); k++)
                if (feature_by_name(json_string_value(json_array_get(list, k))) ==
                    feature_by_name(json_string_value(name)))
                    json_array_set(list, k, name);
    }
    return raised;
}
