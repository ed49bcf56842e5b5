#include "proto/alter.h"

#include "lib/text.h"
#include "proto/definition.h"
#include "proto/field_index.h"
#include "proto/schema_check.h"
#include "proto/snapshot_state.h"

struct changes {
    json_t *set;
    json_t *unset;
    const char *comment;
    json_t *column_comments;
    json_t *columns;
};

static int read_changes(const json_t *given, struct changes *changes, struct error *err)
{
    static const char *const keys[] = {"set_properties",  "unset_properties", "comment",
                                       "column_comments", "add_columns",      NULL};

    if (json_check_keys(given, keys, err) < 0 ||
        json_read_object(given, "set_properties", JSON_OPTIONAL, &changes->set, err) < 0 ||
        json_read_array(given, "unset_properties", JSON_OPTIONAL, &changes->unset, err) < 0 ||
        json_read_text(given, "comment", JSON_OPTIONAL, &changes->comment, err) < 0 ||
        json_read_object(given, "column_comments", JSON_OPTIONAL, &changes->column_comments, err) <
            0 ||
        json_read_array(given, "add_columns", JSON_OPTIONAL, &changes->columns, err) < 0)
        return -1;
    if (!changes->comment && json_object_size(changes->set) + json_array_size(changes->unset) +
                                     json_object_size(changes->column_comments) +
                                     json_array_size(changes->columns) ==
                                 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "the request asks for no change");
    return 0;
}

/* The struct that a type is or holds: an array's elements, or a map's values. */
static json_t *struct_within(json_t *type)
{
    for (;;) {
        enum type_kind kind = data_type_of(type).kind;
        if (kind != TYPE_ARRAY && kind != TYPE_MAP)
            return kind == TYPE_STRUCT ? type : NULL;
        type = json_object_get(type, kind == TYPE_ARRAY ? "elementType" : "valueType");
    }
}

/* A name may itself have dots, so the longest that fits wins. */
static json_t *field_at(struct field_index *index, const json_t *type, const char *path)
{
    CLEANUP(freep) char *name = xstrdup(path);
    json_t *field = field_index_find(index, type, name);

    for (char *dot; !field && (dot = strrchr(name, '.'));) {
        *dot = '\0';
        json_t *inner = struct_within(json_object_get(field_index_find(index, type, name), "type"));
        field = inner ? field_at(index, inner, path + (dot - name) + 1) : NULL;
    }
    return field;
}

static int find_field(struct field_index *index, const json_t *schema, const char *path,
                      json_t **ret_field, struct error *err)
{
    *ret_field = field_at(index, schema, path);
    return *ret_field ? 0 : error_set(err, ERR_INVALID_SCHEMA, "there is no column '%.200s'", path);
}

static int add_column(struct field_index *index, json_t *schema, const json_t *given,
                      struct error *err)
{
    const char *path = NULL;
    json_t *parent = NULL;

    if (!json_is_object(given))
        return error_set(err, ERR_INVALID_SCHEMA, "it must be a field, with a name and a type");
    if (json_read_text(given, "parent", JSON_OPTIONAL, &path, err) < 0 ||
        (path && find_field(index, schema, path, &parent, err) < 0))
        return -1;
    json_t *type = parent ? struct_within(json_object_get(parent, "type")) : schema;
    if (!type)
        return error_set(err, ERR_INVALID_SCHEMA, "column '%.200s' is no struct", path);
    if (field_index_find(index, type, field_name(given)))
        return error_set(err, ERR_INVALID_SCHEMA, "column '%.200s' exists already",
                         field_name(given));

    json_t *field = json_deep_copy(given);
    json_object_del(field, "parent");
    json_array_append_new(json_object_get(type, "fields"), field);
    return 0;
}

/* An empty text takes the comment away. */
static void set_comment(json_t *object, const char *key, const char *comment)
{
    if (*comment)
        json_object_set_new(object, key, json_string(comment));
    else
        json_object_del(object, key);
}

static int change_schema(json_t *schema, const struct changes *changes, struct error *err)
{
    CLEANUP(field_index_done) struct field_index index = {0};
    const char *path = NULL;
    json_t *value = NULL;
    size_t i = 0;

    json_array_foreach (changes->columns, i, value)
        if (add_column(&index, schema, value, err) < 0)
            return error_wrap(err, "add_columns[%zu]", i);
    if (schema_complete(schema, err) < 0)
        return -1;
    json_object_foreach (changes->column_comments, path, value) {
        json_t *field = NULL;
        if (!json_is_string(value))
            return error_set(err, ERR_INVALID_ARGUMENT, "the comment on '%.200s' must be a string",
                             path);
        if (find_field(&index, schema, path, &field, err) < 0)
            return -1;
        set_comment(json_object_get(field, "metadata"), "comment", json_string_value(value));
    }
    return 0;
}

static int change_properties(json_t *properties, const struct changes *changes, struct error *err)
{
    json_auto_t *set = properties_spell(changes->set);
    json_t *name = NULL;
    size_t i = 0;

    json_array_foreach (changes->unset, i, name) {
        if (!json_is_string(name))
            return error_set(err, ERR_INVALID_ARGUMENT, "unset_properties[%zu] must be a name", i);
        if (json_object_del(properties, json_string_value(name)) < 0)
            return error_set(err, ERR_INVALID_ARGUMENT, "the table has no property '%.200s'",
                             json_string_value(name));
    }
    json_object_update(properties, set);
    return properties_complete(properties, err);
}

static int change_metadata(const struct table_config *config, const struct changes *changes,
                           json_t *metadata, struct protocol *ret_needed, struct error *err)
{
    json_auto_t *schema = json_deep_copy(config->schema);
    json_t *properties = config->properties ? json_deep_copy(config->properties) : json_object();

    json_object_set_new(metadata, "configuration", properties);
    if (change_properties(properties, changes, err) < 0 || schema_complete(schema, err) < 0)
        return -1;
    enum column_mapping mapping = properties_mapping(properties);
    if (mapping != MAPPING_NONE && config->mapping == MAPPING_NONE)
        schema_keep_names_as_physical(schema);
    if (change_schema(schema, changes, err) < 0)
        return -1;
    metadata_set_schema(metadata, schema, mapping);
    if (changes->comment)
        set_comment(metadata, "description", changes->comment);

    *ret_needed = protocol_needed(schema, properties);
    /* What the table asked for in vain before, this change does not switch on. */
    ret_needed->features &= ~(config->used & ~config->active) | properties_features(changes->set);
    return 0;
}

static const char *operation_of(const struct changes *changes)
{
    if (json_array_size(changes->columns) > 0)
        return "ADD COLUMNS";
    if (json_object_size(changes->column_comments) > 0)
        return "CHANGE COLUMN";
    return changes->set || changes->comment ? "SET TBLPROPERTIES" : "UNSET TBLPROPERTIES";
}

int alter_request(const struct snapshot *base, const json_t *given, json_t **ret_request,
                  struct error *err)
{
    const struct table_config *config = base->config;
    json_auto_t *metadata = json_deep_copy(config->metadata_action);
    struct changes changes = {0};
    struct protocol needed;

    if (read_changes(given, &changes, err) < 0 || table_config_check_writable(config, err) < 0 ||
        change_metadata(config, &changes, metadata, &needed, err) < 0)
        return -1;

    json_t *actions = json_pack("[{s{sO}} {sO}]", "commitInfo", "operationParameters", given,
                                "metaData", metadata);
    json_t *protocol = protocol_raise(config->protocol_action, needed);
    if (protocol)
        json_array_append_new(actions, json_pack("{so}", "protocol", protocol));
    *ret_request =
        json_pack("{so sI s{} ss}", "actions", actions, "read_version",
                  (json_int_t)base->summary.version, "read", "operation", operation_of(&changes));
    return 0;
}
