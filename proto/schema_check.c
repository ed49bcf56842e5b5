#include "proto/schema_check.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/map.h"
#include "lib/random.h"
#include "lib/text.h"

#define SCHEMA_JSON_DEPTH_MAX 125 /* delta-rs reads 128 levels */
#define NEEDS_MAPPING " ,;{}()\n\t="

static int complete_flag(json_t *object, const char *key, struct error *err)
{
    bool value = true;

    if (json_read_bool(object, key, JSON_OPTIONAL, &value, err) < 0)
        return -1;
    return json_object_set_new(object, key, json_boolean(value));
}

static int complete_type(json_t *type, int depth, struct error *err);

static int complete_field(json_t *field, int depth, struct error *err)
{
    static const char *const keys[] = {"name", "type", "nullable", "metadata", NULL};
    json_t *metadata = NULL;

    if (json_check_keys(field, keys, err) < 0 || complete_flag(field, "nullable", err) < 0 ||
        json_read_object(field, "metadata", JSON_OPTIONAL, &metadata, err) < 0)
        return -1;
    if (!metadata)
        json_object_set_new(field, "metadata", json_object());
    return complete_type(json_object_get(field, "type"), depth + 1, err);
}

static int complete_struct(json_t *type, int depth, struct error *err)
{
    CLEANUP(map_done) struct map names = {0};
    json_t *fields = NULL;
    json_t *field = NULL;
    size_t i = 0;

    if (json_check_keys(type, (const char *[]){"type", "fields", NULL}, err) < 0 ||
        json_read_array(type, "fields", JSON_REQUIRED, &fields, err) < 0)
        return -1;
    if (json_array_size(fields) == 0)
        return error_set(err, ERR_INVALID_SCHEMA, "a struct needs at least one field");
    json_array_foreach (fields, i, field) {
        const char *name = field_name(field);
        if (*name == '\0')
            return error_set(err, ERR_INVALID_SCHEMA, "fields[%zu] needs a 'name'", i);

        CLEANUP(freep) char *folded = name_fold_case(name);
        if (map_put(&names, folded, field))
            return error_set(err, ERR_INVALID_SCHEMA,
                             "duplicate column '%.200s': names must differ in more than case",
                             name);
        if (complete_field(field, depth, err) < 0)
            return error_wrap(err, "'%.100s'", name);
    }
    return 0;
}

static int refuse_type(const json_t *type, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};

    if (!type)
        return error_set(err, ERR_INVALID_SCHEMA, "the type is missing");
    json_append(&text, type);
    return error_set(err, ERR_INVALID_SCHEMA,
                     "unknown type %.100s; the types are string, long, integer, short, byte, "
                     "float, double, decimal(P,S) up to 38 digits, boolean, binary, date, "
                     "timestamp, timestamp_ntz, variant, and objects for struct, array and map",
                     buf_text(&text));
}

static int complete_type(json_t *type, int depth, struct error *err)
{
    static const char *const array_keys[] = {"type", "elementType", "containsNull", NULL};
    static const char *const map_keys[] = {"type", "keyType", "valueType", "valueContainsNull",
                                           NULL};
    enum type_kind kind = data_type_of(type).kind;

    if (kind == TYPE_UNKNOWN)
        return refuse_type(type, err);
    if (kind < TYPE_STRUCT)
        return 0;
    if (depth > SCHEMA_DEPTH_MAX)
        return error_set(err, ERR_INVALID_SCHEMA, "types are nested deeper than %d levels",
                         SCHEMA_DEPTH_MAX);
    if (kind == TYPE_STRUCT)
        return complete_struct(type, depth, err);

    if (json_check_keys(type, kind == TYPE_ARRAY ? array_keys : map_keys, err) < 0)
        return -1;
    for (const struct type_part *part = type_parts; part < type_parts + TYPE_PART_COUNT; part++) {
        if (part->container != kind)
            continue;
        if (part->nullable_key && complete_flag(type, part->nullable_key, err) < 0)
            return -1;
        if (complete_type(json_object_get(type, part->type_key), depth + 1, err) < 0)
            return error_wrap(err, "%s", part->type_key);
    }
    return 0;
}

int schema_complete(json_t *schema, struct error *err)
{
    if (data_type_of(schema).kind != TYPE_STRUCT)
        return error_set(err, ERR_INVALID_SCHEMA,
                         "a schema is {\"type\": \"struct\", \"fields\": [...]}");
    if (complete_type(schema, 1, err) < 0) {
        err->kind = ERR_INVALID_SCHEMA;
        return error_wrap(err, "schema");
    }
    if (json_deeper_than(schema, SCHEMA_JSON_DEPTH_MAX))
        return error_set(err, ERR_INVALID_SCHEMA, "a column's metadata is nested too deeply");
    return 0;
}

struct name_check {
    struct map old_names;
    struct error *err;
};

static int note_old_name(json_t *field, void *context)
{
    map_put(&((struct name_check *)context)->old_names, field_name(field), field);
    return 0;
}

static int check_plain_name(json_t *field, void *context)
{
    const struct name_check *check = context;
    const char *name = field_name(field);

    if (!strpbrk(name, NEEDS_MAPPING) || map_get(&check->old_names, name))
        return 0;
    return error_set(check->err, ERR_INVALID_SCHEMA,
                     "'%.100s': a name with a space, tab, newline or one of ,;{}()= needs the "
                     "property " PROPERTY_MAPPING_MODE " = name",
                     name);
}

int schema_check_plain_names(const json_t *schema, const json_t *old_schema, struct error *err)
{
    struct name_check check = {.err = err};

    if (old_schema)
        schema_each_field(old_schema, note_old_name, &check);
    int result = schema_each_field(schema, check_plain_name, &check);
    map_done(&check.old_names);
    return result;
}

static int raise_highest_id(json_t *field, void *context)
{
    int64_t *highest = context;
    int64_t id = json_integer_value(field_metadata(field, COLUMN_ID));

    if (id > *highest && id <= INT32_MAX)
        *highest = id;
    return 0;
}

static int assign_field(json_t *field, void *context)
{
    json_t *metadata = json_object_get(field, "metadata");
    int64_t *highest = context;

    if (!json_object_get(metadata, COLUMN_ID))
        json_object_set_new(metadata, COLUMN_ID, json_integer(++*highest));
    if (!json_object_get(metadata, COLUMN_PHYSICAL_NAME))
        json_object_set_new(metadata, COLUMN_PHYSICAL_NAME,
                            json_sprintf("col-%s", random_uuid().text));
    return 0;
}

void schema_assign_mapping(json_t *schema, json_t *properties)
{
    int64_t highest = property_number(properties, PROPERTY_MAX_COLUMN_ID, 0);

    schema_each_field(schema, raise_highest_id, &highest);
    schema_each_field(schema, assign_field, &highest);
    json_object_set_new(properties, PROPERTY_MAX_COLUMN_ID, json_sprintf("%" PRId64, highest));
}

static int keep_name_as_physical(json_t *field, UNUSED void *context)
{
    return json_object_set_new(json_object_get(field, "metadata"), COLUMN_PHYSICAL_NAME,
                               json_string(field_name(field)));
}

void schema_keep_names_as_physical(json_t *schema)
{
    schema_each_field(schema, keep_name_as_physical, NULL);
}

struct mapping_check {
    int64_t highest_id;
    struct map ids;
    struct error *err;
};

static int check_physical_names(const json_t *type, struct error *err)
{
    CLEANUP(map_done) struct map names = {0};
    json_t *field = NULL;
    size_t i = 0;

    for (i = 0; i < TYPE_PART_COUNT; i++) {
        const json_t *inner = json_object_get(type, type_parts[i].type_key);
        if (inner && check_physical_names(inner, err) < 0)
            return -1;
    }
    json_array_foreach (json_object_get(type, "fields"), i, field) {
        const char *name = json_string_value(field_metadata(field, COLUMN_PHYSICAL_NAME));
        if (!name || *name == '\0' || map_put(&names, name, field))
            return error_set(err, ERR_INVALID_SCHEMA,
                             "column '%.200s' needs a " COLUMN_PHYSICAL_NAME " of its own",
                             field_name(field));
        if (check_physical_names(json_object_get(field, "type"), err) < 0)
            return -1;
    }
    return 0;
}

static int check_field_id(json_t *field, void *context)
{
    struct mapping_check *check = context;
    const json_t *member = field_metadata(field, COLUMN_ID);
    int64_t id = json_integer_value(member);
    CLEANUP(freep) char *key = xasprintf("%" PRId64, id);

    if (!json_is_integer(member) || id < 0 || id > INT32_MAX || map_put(&check->ids, key, field))
        return error_set(check->err, ERR_INVALID_SCHEMA,
                         "column '%.200s' needs a 32-bit " COLUMN_ID " of its own",
                         field_name(field));
    if (id > check->highest_id)
        return error_set(check->err, ERR_INVALID_SCHEMA,
                         "column '%.200s' has id %s, so " PROPERTY_MAX_COLUMN_ID
                         " must be at least that",
                         field_name(field), key);
    return 0;
}

int schema_check_mapping(const json_t *schema, const json_t *properties, struct error *err)
{
    struct mapping_check check = {
        .highest_id = property_number(properties, PROPERTY_MAX_COLUMN_ID, -1), .err = err};

    if (properties_mapping(properties) == MAPPING_NONE)
        return 0;
    int result = schema_each_field(schema, check_field_id, &check);
    map_done(&check.ids);
    return result < 0 ? -1 : check_physical_names(schema, err);
}

int schema_check_partitioning(const json_t *schema, const json_t *names, struct error *err)
{
    CLEANUP(map_done) struct map seen = {0};
    json_t *member = NULL;
    size_t i = 0;

    json_array_foreach (names, i, member) {
        const char *name = json_string_value(member);
        if (!name)
            return error_set(err, ERR_INVALID_SCHEMA, "partition columns are given by name");

        json_t *field = struct_field(schema, name);
        if (!field || !text_equal(field_name(field), name))
            return error_set(err, ERR_INVALID_SCHEMA,
                             "partition column '%.200s' is not a top-level column of the schema",
                             name);
        if (map_put(&seen, name, field))
            return error_set(err, ERR_INVALID_SCHEMA, "partition column '%.200s' is named twice",
                             name);
        if (data_type_of(json_object_get(field, "type")).kind >= TYPE_VARIANT)
            return error_set(err, ERR_INVALID_SCHEMA,
                             "partition column '%.200s' cannot be a struct, array, map, variant "
                             "or void",
                             name);
    }
    if (seen.count == json_array_size(json_object_get(schema, "fields")))
        return error_set(err, ERR_INVALID_SCHEMA,
                         "at least one column must not be a partition column");
    return 0;
}

static int check_field_voids(json_t *field, void *err)
{
    if (!schema_traits(json_object_get(field, "type")).has_unwritable_void)
        return 0;
    return error_set(err, ERR_INVALID_SCHEMA,
                     "column '%.200s' has void (the type of nothing but nulls) inside an array or "
                     "map, or as all of a struct, which no data file can hold",
                     field_name(field));
}

int schema_check_voids(const json_t *schema, struct error *err)
{
    if (!schema_traits(schema).has_unwritable_void)
        return 0;
    if (schema_each_field(schema, check_field_voids, err) < 0)
        return -1;
    return error_set(err, ERR_INVALID_SCHEMA, "every column is void, which no data file can hold");
}
