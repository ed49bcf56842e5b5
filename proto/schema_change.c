#include "proto/schema_change.h"

#include "lib/map.h"
#include "lib/text.h"

#define UNLESS_REWRITTEN "unless the commit removes every file"

struct change {
    const struct table_config *before;
    const struct table_config *after;
    struct error *err;
};

/* A type, with the field that holds it and its path from there, such as `element.key`. */
struct place {
    const json_t *old_type;
    const json_t *new_type;
    const json_t *new_field;
    const char *path;
};

static bool is_recorded(const json_t *field, struct data_type from, struct data_type to,
                        const char *path)
{
    json_t *record = NULL;
    size_t i = 0;

    json_array_foreach (field_metadata(field, COLUMN_TYPE_CHANGES), i, record) {
        const char *recorded_path = json_get_text(record, "fieldPath");
        if (data_type_equal(data_type_of(json_object_get(record, "fromType")), from) &&
            data_type_equal(data_type_of(json_object_get(record, "toType")), to) &&
            text_equal(recorded_path ? recorded_path : "", path))
            return true;
    }
    return false;
}

static const char *type_label(const json_t *type)
{
    const char *name = json_is_object(type) ? json_get_text(type, "type") : json_string_value(type);

    return name ? name : "an unknown type";
}

/* An expression may name any column, and deltad does not parse them. */
static int check_no_expression(const struct change *change, const char *deed)
{
    unsigned rules = change->after->used & FEATURES_ROW_RULES & ~FEATURE_IDENTITY_COLUMNS;

    if (rules)
        return error_set(change->err, ERR_UNSUPPORTED_FEATURE,
                         "it cannot be %s while the table uses '%s', whose expressions may name it",
                         deed, feature_name(rules));
    return 0;
}

static int check_widening(const struct change *change, struct place place)
{
    struct data_type from = data_type_of(place.old_type);
    struct data_type to = data_type_of(place.new_type);
    const char *need = NULL;

    if (!data_type_widens(from, to))
        need = "is not possible " UNLESS_REWRITTEN;
    else if (!property_is(change->after->properties, "delta.enableTypeWidening", "true"))
        need = "needs the feature typeWidening and delta.enableTypeWidening = true";
    else if (!is_recorded(place.new_field, from, to, place.path))
        need = "must be recorded in the column's delta.typeChanges";
    else if ((change->after->protocol.features & FEATURES_ICEBERG) &&
             (from.scale != to.scale || from.kind == TYPE_DATE ||
              type_is_integer(from.kind) != type_is_integer(to.kind)))
        need = "is not possible in a table that supports Iceberg compatibility";
    if (need)
        return error_set(change->err, ERR_INVALID_SCHEMA, "changing its type from %s to %s %s",
                         type_label(place.old_type), type_label(place.new_type), need);
    return check_no_expression(change, "widened");
}

static int check_nullability(const struct change *change, const json_t *before, const json_t *after,
                             const char *key)
{
    if (!json_is_false(json_object_get(before, key)) && json_is_false(json_object_get(after, key)))
        return error_set(change->err, ERR_INVALID_SCHEMA,
                         "'%s' cannot become false " UNLESS_REWRITTEN, key);
    return 0;
}

static int check_struct(const struct change *change, const json_t *before, const json_t *after);

static int check_type(const struct change *change, struct place place)
{
    struct data_type from = data_type_of(place.old_type);

    if (from.kind == TYPE_VOID)
        return 0;
    if (!data_type_equal(from, data_type_of(place.new_type)))
        return check_widening(change, place);
    if (from.kind == TYPE_STRUCT)
        return check_struct(change, place.old_type, place.new_type);

    for (const struct type_part *part = type_parts; part < type_parts + TYPE_PART_COUNT; part++) {
        if (part->container != from.kind)
            continue;
        CLEANUP(freep)
        char *path = xasprintf("%s%s%s", place.path, *place.path ? "." : "", part->name);
        struct place inner = {json_object_get(place.old_type, part->type_key),
                              json_object_get(place.new_type, part->type_key), place.new_field,
                              path};
        if (part->nullable_key &&
            check_nullability(change, place.old_type, place.new_type, part->nullable_key) < 0)
            return -1;
        if (check_type(change, inner) < 0)
            return -1;
    }
    return 0;
}

/* `before` is NULL for a new column. */
static int check_row_rules(const struct change *change, const json_t *before, const json_t *after)
{
    static const struct {
        const char *key;
        enum feature feature;
    } rules[] = {
        {"delta.invariants", FEATURE_INVARIANTS},
        {"delta.generationExpression", FEATURE_GENERATED_COLUMNS},
        {"delta.identity.start", FEATURE_IDENTITY_COLUMNS},
        {"delta.identity.step", FEATURE_IDENTITY_COLUMNS},
        {"delta.identity.highWaterMark", FEATURE_IDENTITY_COLUMNS},
    };

    for (size_t i = 0; i < ARRAY_LEN(rules); i++) {
        const json_t *rule = field_metadata(after, rules[i].key);
        if (rule && !json_equal(rule, field_metadata(before, rules[i].key)))
            return error_set(change->err, ERR_UNSUPPORTED_FEATURE,
                             "deltad cannot check existing rows against a new %s (feature '%s')",
                             rules[i].key, feature_name(rules[i].feature));
    }
    return 0;
}

static int check_new_field(const struct change *change, const json_t *field)
{
    int64_t highest = property_number(change->before->properties, PROPERTY_MAX_COLUMN_ID, -1);

    if (json_is_false(json_object_get(field, "nullable")))
        return error_set(change->err, ERR_INVALID_SCHEMA,
                         "a new column must be nullable " UNLESS_REWRITTEN);
    if (field_features(field) & FEATURE_COLUMN_DEFAULTS)
        return error_set(change->err, ERR_INVALID_SCHEMA,
                         "a new column gets its CURRENT_DEFAULT in a later commit");
    if (change->before->mapping != MAPPING_NONE &&
        json_integer_value(field_metadata(field, COLUMN_ID)) <= highest)
        return error_set(change->err, ERR_INVALID_SCHEMA,
                         "a column with a new physical name needs an id above the table's "
                         "previous " PROPERTY_MAX_COLUMN_ID);
    return check_row_rules(change, NULL, field);
}

static int check_kept_field(const struct change *change, const json_t *before, const json_t *after)
{
    json_t *old_records = field_metadata(before, COLUMN_TYPE_CHANGES);
    json_t *new_records = field_metadata(after, COLUMN_TYPE_CHANGES);

    if (change->before->mapping != MAPPING_NONE &&
        !json_equal(field_metadata(before, COLUMN_ID), field_metadata(after, COLUMN_ID)))
        return error_set(change->err, ERR_INVALID_SCHEMA, "its " COLUMN_ID " cannot change");
    for (size_t i = 0; i < json_array_size(old_records); i++)
        if (!json_equal(json_array_get(old_records, i), json_array_get(new_records, i)))
            return error_set(change->err, ERR_INVALID_SCHEMA,
                             "its earlier delta.typeChanges must be kept");
    if (!text_equal(field_name(before), field_name(after)) &&
        check_no_expression(change, "renamed") < 0)
        return -1;
    if (check_nullability(change, before, after, "nullable") < 0 ||
        check_row_rules(change, before, after) < 0)
        return -1;
    return check_type(change, (struct place){json_object_get(before, "type"),
                                             json_object_get(after, "type"), after, ""});
}

static int check_dropped_field(const struct change *change)
{
    if (change->before->mapping == MAPPING_NONE)
        return error_set(change->err, ERR_INVALID_SCHEMA,
                         "it cannot be dropped or renamed before column mapping is on (with each "
                         "column's name as its physical name), " UNLESS_REWRITTEN);
    return check_no_expression(change, "dropped");
}

/* Data files know a column by its physical name. */
static int check_struct(const struct change *change, const json_t *before, const json_t *after)
{
    CLEANUP(map_done) struct map unmatched = {0};
    json_t *field = NULL;
    size_t i = 0;

    json_array_foreach (json_object_get(before, "fields"), i, field)
        map_put(&unmatched, field_physical_name(field, change->before->mapping), field);
    json_array_foreach (json_object_get(after, "fields"), i, field) {
        json_t *old = map_remove(&unmatched, field_physical_name(field, change->after->mapping));
        if (old ? check_kept_field(change, old, field) < 0 : check_new_field(change, field) < 0)
            return error_wrap(change->err, "column '%.100s'", field_name(field));
    }

    i = 0;
    field = map_next(&unmatched, &i);
    if (field && check_dropped_field(change) < 0)
        return error_wrap(change->err, "column '%.100s'", field_name(field));
    return 0;
}

static bool same_partitioning(const struct table_config *before, const struct table_config *after)
{
    if (before->partition_count != after->partition_count)
        return false;
    for (size_t i = 0; i < before->partition_count; i++)
        if (!text_equal(before->partition_columns[i].physical_name,
                        after->partition_columns[i].physical_name))
            return false;
    return true;
}

int schema_change_check(const struct table_config *before, const struct table_config *after,
                        struct error *err)
{
    struct change change = {before, after, err};

    if (before->mapping != after->mapping &&
        (before->mapping != MAPPING_NONE || after->mapping != MAPPING_NAME))
        return error_set(err, ERR_INVALID_SCHEMA,
                         PROPERTY_MAPPING_MODE " can only go from none to name " UNLESS_REWRITTEN);
    if (check_struct(&change, before->schema, after->schema) < 0)
        return -1;
    if (!same_partitioning(before, after))
        return error_set(err, ERR_INVALID_SCHEMA,
                         "the partition columns cannot change " UNLESS_REWRITTEN);
    return 0;
}
