#include "proto/iceberg/mapping.h"

#include <inttypes.h>

#include "lib/text.h"
#include "proto/iceberg/known.h"

#define MAP_GROUP_LEVELS_MAX 3
#define NO_ID (-1)

struct builder {
    struct iceberg_mapping *mapping;
    struct iceberg_known *known;
    enum column_mapping mode;
    struct field_index index; /* of the previous mapping, and of what inherits from it */
    struct buf path;          /* of the field in hand, for messages */
    struct error *err;
};

/* Where a type stands: in a struct's field, or in an array or a map within that. */
struct place {
    const json_t *field;
    const char *name;     /* physical */
    const char *id_key;   /* among the field's nested ids */
    int64_t position;     /* see derived_part_id() */
    json_t *parent;       /* the entry to add to */
    const json_t *former; /* that entry in the previous mapping, or NULL */
};

static json_t *primitive_json(struct data_type type)
{
    static const char *const renamed[TYPE_MAP + 1] = {
        [TYPE_BYTE] = "int",
        [TYPE_SHORT] = "int",
        [TYPE_INTEGER] = "int",
        [TYPE_TIMESTAMP] = "timestamptz",
        [TYPE_TIMESTAMP_NTZ] = "timestamp",
    };

    if (type.kind == TYPE_DECIMAL)
        return json_sprintf("decimal(%d, %d)", type.precision, type.scale);
    return json_string(renamed[type.kind] ? renamed[type.kind] : data_type_text(type).text);
}

/* NO_ID if the table leaves the choice to us. */
static int64_t given_id(const struct builder *builder, const struct place *place)
{
    const json_t *own = field_metadata(place->field, COLUMN_ID);
    const json_t *nested =
        json_object_get(field_metadata(place->field, COLUMN_NESTED_IDS), place->id_key);

    if (builder->mode == MAPPING_NONE || !json_is_integer(own))
        return NO_ID;
    if (place->position == PART_POSITION_FIELD)
        return json_integer_value(own);
    if (json_is_integer(nested))
        return json_integer_value(nested);

    int32_t derived = derived_part_id(json_integer_value(own), place->position);
    return derived > 0 ? derived : NO_ID;
}

/* Whether a field may keep its id as its type changes from the text `before`. */
static bool is_promotion(const char *before, struct data_type after)
{
    json_auto_t *text = json_string(before);
    struct data_type from = data_type_of(text);

    if (from.kind == TYPE_DECIMAL && after.kind == TYPE_DECIMAL)
        return from.scale == after.scale && from.precision < after.precision;
    return (type_is_integer(from.kind) && type_is_integer(after.kind) && from.kind < after.kind) ||
           (from.kind == TYPE_FLOAT && after.kind == TYPE_DOUBLE);
}

static int64_t choose_id(struct builder *builder, const struct place *place, const json_t *former,
                         struct data_type type)
{
    const char *before = json_get_text(former, "type");
    int64_t id = given_id(builder, place);

    if (id != NO_ID)
        return id;
    if (before && (text_equal(before, data_type_text(type).text) || is_promotion(before, type)) &&
        !id_set_has(builder->known->live_ids, entry_id(former)))
        return entry_id(former);
    if (builder->mode != MAPPING_NONE)
        return known_spare_id(builder->known);
    return (int64_t)builder->known->last_column_id + 1;
}

/* Gives a field its id and its entry. *ret_former is its entry in the previous mapping, or NULL. */
static int enter(struct builder *builder, const struct place *place, struct data_type type,
                 json_t **ret_entry, const json_t **ret_former)
{
    struct iceberg_known *known = builder->known;
    const json_t *former = entry_by_name(&builder->index, place->former, place->name);
    int64_t id = choose_id(builder, place, former, type);

    if (id < 0 || id > FIELD_ID_MAX || id_set_has(known->live_ids, id))
        return error_set(builder->err, ERR_UNSUPPORTED_FEATURE,
                         "column '%.300s' has the id %" PRId64 ", which is taken or out of "
                         "Iceberg's range; copy the rows into a new table",
                         buf_text(&builder->path), id);
    id_set_add(known->live_ids, id);
    known->last_column_id = MAX(known->last_column_id, (int32_t)id);

    json_t *entry = entry_add(place->parent, (int32_t)id, place->name);
    json_object_set_new(entry, "type", json_string(data_type_text(type).text));
    /* The files that passed were judged by what this name and this id meant then. */
    if (former ? entry_id(former) != id ||
                     !json_equal(json_object_get(former, "type"), json_object_get(entry, "type"))
               : id_set_has(known->stray_ids, id))
        builder->mapping->keeps_manifests = false;
    *ret_entry = entry;
    *ret_former = former;
    return 0;
}

static int convert(struct builder *builder, const struct place *place, const json_t *type,
                   json_t *out, const char *id_key, const char *type_key);

/* pyiceberg fails on a required column that a file lacks, as it does a partition column. It also
 * takes a required field for never null, though the struct around it may be. */
static bool is_required(const struct builder *builder, const json_t *entry, const json_t *field)
{
    return entry == builder->known->root && json_is_false(json_object_get(field, "nullable")) &&
           !is_partition_field(builder->mapping->config, field);
}

static int convert_struct(struct builder *builder, const json_t *type, json_t *entry,
                          const json_t *former, json_t *out)
{
    const json_t *fields = json_object_get(type, "fields");
    json_t *converted = json_array();
    size_t path_length = builder->path.length;

    json_object_set_new(out, "type", json_string("struct"));
    json_object_set_new(out, "fields", converted);
    if (json_array_size(fields) == 0)
        return error_set(builder->err, ERR_UNSUPPORTED_FEATURE,
                         "'%.300s' has no fields, which Iceberg readers cannot show; add one",
                         path_length > 0 ? buf_text(&builder->path) : "the schema");
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        const char *name = field_physical_name(field, builder->mode);
        struct place place = {field, name, name, PART_POSITION_FIELD, entry, former};
        json_t *comment = field_metadata(field, "comment");
        json_t *item = json_pack("{s:s, s:b}", "name", field_name(field), "required",
                                 is_required(builder, entry, field));

        json_array_append_new(converted, item);
        if (json_is_string(comment))
            json_object_set_new(item, "doc", json_copy(comment));
        buf_printf(&builder->path, "%s%s", path_length > 0 ? "." : "", field_name(field));
        if (convert(builder, &place, json_object_get(field, "type"), item, "id", "type") < 0)
            return -1;
        buf_truncate(&builder->path, path_length);
    }
    return 0;
}

/* `inner` has the collection's own place, but for the entries. */
static int convert_collection(struct builder *builder, struct place inner, const json_t *type,
                              json_t *out)
{
    static const char *const keys[TYPE_PART_COUNT][2] = {
        [PART_ELEMENT] = {"element-id", "element-required"},
        [PART_KEY] = {"key-id", NULL},
        [PART_VALUE] = {"value-id", "value-required"},
    };
    enum type_kind kind = data_type_of(type).kind;
    size_t path_length = builder->path.length;

    json_object_set_new(out, "type", json_string(kind == TYPE_ARRAY ? "list" : "map"));
    for (size_t i = 0; i < TYPE_PART_COUNT; i++) {
        const struct type_part *part = &type_parts[i];
        struct place place = inner;

        if (part->container != kind)
            continue;
        CLEANUP(freep) char *id_key = xasprintf("%s.%s", inner.id_key, part->name);
        place.name = part->name;
        place.id_key = id_key;
        place.position = part_position(inner.position, i);
        buf_printf(&builder->path, ".%s", part->name);
        if (convert(builder, &place, json_object_get(type, part->type_key), out, keys[i][0],
                    part->name) < 0)
            return -1;
        buf_truncate(&builder->path, path_length);
        if (keys[i][1])
            json_object_set_new(out, keys[i][1], json_false());
    }
    return 0;
}

/* Sets the id and the Iceberg type of a field in `out`. */
static int convert(struct builder *builder, const struct place *place, const json_t *type,
                   json_t *out, const char *id_key, const char *type_key)
{
    struct data_type own = data_type_of(type);
    struct place inner = *place;

    if (own.kind == TYPE_UNKNOWN || own.kind == TYPE_VARIANT || own.kind == TYPE_VOID)
        return error_set(builder->err, ERR_UNSUPPORTED_FEATURE,
                         "column '%.300s' has the type %.100s, which Iceberg v2 lacks; drop the "
                         "column, or copy the other columns into a new table",
                         buf_text(&builder->path),
                         json_is_string(type) ? json_string_value(type) : "of a user's own");
    if (enter(builder, place, own, &inner.parent, &inner.former) < 0)
        return -1;
    json_object_set_new(out, id_key, json_integer(entry_id(inner.parent)));
    if (own.kind < TYPE_STRUCT) {
        json_object_set_new(out, type_key, primitive_json(own));
        return 0;
    }

    json_t *nested = json_object();
    json_object_set_new(out, type_key, nested);
    if (own.kind == TYPE_STRUCT)
        return convert_struct(builder, type, inner.parent, inner.former, nested);
    return convert_collection(builder, inner, type, nested);
}

/* False if one of them is now another field's. */
static bool inherit_names(struct builder *builder, const json_t *parent, json_t *entry,
                          const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        const json_t *namesake = name ? entry_by_name(&builder->index, parent, name) : NULL;

        if (!name || (namesake != entry && entry_has_name(namesake, name)))
            return false;
        entry_add_name(&builder->index, parent, entry, name);
    }
    return true;
}

/* Takes over what the files that passed have taught. A field that the table has lost becomes a
 * stray. False if its id or a name of it is now another field's. */
static bool inherit(struct builder *builder, json_t *entry, const json_t *former)
{
    struct iceberg_known *known = builder->known;
    const json_t *fields = entry_fields(former);

    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *old = json_array_get(fields, i);
        const json_t *names = json_object_get(old, "names");
        const char *name = json_string_value(json_array_get(names, 0));
        json_t *child = name ? entry_by_name(&builder->index, entry, name) : NULL;

        if (!name ||
            (child ? entry_id(child) != entry_id(old) : id_set_has(known->live_ids, entry_id(old))))
            return false;
        if (!child) {
            child = entry_add(entry, entry_id(old), name);
            id_set_add(known->stray_ids, entry_id(old));
        }
        if (!inherit_names(builder, entry, child, names) || !inherit(builder, child, old))
            return false;
    }
    return true;
}

static int make_partition_spec(struct iceberg_mapping *mapping, const json_t *previous,
                               struct error *err)
{
    const struct table_config *config = mapping->config;
    const json_t *names = json_object_get(config->metadata_action, "partitionColumns");
    const json_t *former = json_object_get(previous, "partition-spec");

    if (json_array_size(names) != config->partition_count)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "a partition column is not a primitive column of the schema; copy the "
                         "rows into a new table");
    mapping->partition_fields =
        xcalloc(config->partition_count + 1, sizeof(*mapping->partition_fields));
    mapping->last_partition_id = ICEBERG_PARTITION_ID_FIRST - 1;
    mapping->keeps_manifests &= json_array_size(former) == config->partition_count;
    for (size_t i = 0; i < config->partition_count; i++) {
        const struct partition_column *column = &config->partition_columns[i];
        const json_t *source = column->field;
        struct iceberg_partition_field field = {
            .field_id = ++mapping->last_partition_id,
            .source_id = entry_id(entry_by_name(&mapping->known->index, mapping->known->root,
                                                field_physical_name(source, config->mapping))),
            .name = field_name(source),
            .type = column->type,
        };

        if (field.type.kind == TYPE_BYTE || field.type.kind == TYPE_SHORT)
            field.type.kind = TYPE_INTEGER;
        mapping->partition_fields[mapping->partition_count++] = field;

        json_t *item =
            json_pack("{s:s, s:s, s:i, s:i}", "name", field.name, "transform", "identity",
                      "source-id", field.source_id, "field-id", field.field_id);
        json_array_append_new(mapping->partition_spec, item);
        mapping->keeps_manifests &= json_equal(item, json_array_get(former, i));
    }
    return 0;
}

/* One of another mode says nothing of this one's ids. */
static bool is_usable(const json_t *previous, enum column_mapping mode)
{
    json_int_t old_mode = 0, last = 0, spare = 0;

    return json_unpack((json_t *)previous, "{s:I, s:I, s:I, s:{s:[]}, s:{}}", "mode", &old_mode,
                       "last-column-id", &last, "next-spare-id", &spare, "row", "fields",
                       "stray-ids") == 0 &&
           old_mode == mode && last >= 0 && last <= FIELD_ID_MAX && spare >= SPARE_ID_FIRST &&
           spare < DERIVED_PART_ID_FIRST;
}

static struct iceberg_known *known_new(const json_t *previous)
{
    struct iceberg_known *known = xcalloc(1, sizeof(*known));

    pthread_mutex_init(&known->lock, NULL);
    known->root = json_pack("{s:s}", "type", "struct");
    known->live_ids = json_object();
    known->stray_ids =
        previous ? json_deep_copy(json_object_get(previous, "stray-ids")) : json_object();
    known->last_column_id =
        (int32_t)json_integer_value(json_object_get(previous, "last-column-id"));
    known->next_spare_id = MAX(
        SPARE_ID_FIRST, (int32_t)json_integer_value(json_object_get(previous, "next-spare-id")));
    return known;
}

static int build(struct builder *builder, const json_t *previous)
{
    struct iceberg_mapping *mapping = builder->mapping;
    struct iceberg_known *known = builder->known;
    const json_t *former = json_object_get(previous, "row");

    if (convert_struct(builder, mapping->config->schema, known->root, former, mapping->schema) <
            0 ||
        make_partition_spec(mapping, previous, builder->err) < 0)
        return -1;

    json_auto_t *richer = json_deep_copy(known->root);
    mapping->keeps_manifests = mapping->keeps_manifests && inherit(builder, richer, former);
    if (mapping->keeps_manifests)
        json_object_update(known->root, richer);
    else
        json_object_clear(known->stray_ids);
    return 0;
}

int iceberg_mapping_new(struct table_config *config, const json_t *previous,
                        struct iceberg_mapping **ret_mapping, struct error *err)
{
    if (protocol_check_readable(config->protocol_action, err) < 0)
        return error_wrap(err, "drop the feature with the engine that added it, to show the table "
                               "as Iceberg");
    if (!is_usable(previous, config->mapping))
        previous = NULL;

    CLEANUP(iceberg_mapping_freep) struct iceberg_mapping *mapping = xmalloc(sizeof(*mapping));
    *mapping = (struct iceberg_mapping){
        .config = table_config_ref(config),
        .schema = json_object(),
        .partition_spec = json_array(),
        .keeps_manifests = previous != NULL,
        .known = known_new(previous),
    };

    struct builder builder = {mapping, mapping->known, config->mapping, .err = err};
    int result = build(&builder, previous);
    field_index_done(&builder.index);
    buf_done(&builder.path);
    if (result == 0)
        *ret_mapping = TAKE(mapping);
    return result;
}

void iceberg_mapping_free(struct iceberg_mapping *mapping)
{
    if (!mapping)
        return;
    pthread_mutex_destroy(&mapping->known->lock);
    json_decref(mapping->known->root);
    json_decref(mapping->known->live_ids);
    json_decref(mapping->known->stray_ids);
    field_index_done(&mapping->known->index);
    map_done(&mapping->known->admitted);
    free(mapping->known);
    json_decref(mapping->schema);
    json_decref(mapping->partition_spec);
    free(mapping->partition_fields);
    table_config_unref(mapping->config);
    free(mapping);
}

int32_t iceberg_mapping_last_column_id(const struct iceberg_mapping *mapping)
{
    return mapping->known->last_column_id;
}

static void drop_types(json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_object_del(json_array_get(entries, i), "type");
        drop_types(entry_fields(json_array_get(entries, i)));
    }
}

/* DuckDB takes a map's repeated group for a field unless it is called `key_value`, and delta-rs
 * calls it `entries`. So that stray holds the key and the value again. Each level of maps doubles
 * the text, hence `levels`. */
static void fill_map_groups(json_t *entry, unsigned levels)
{
    json_t *fields = entry_fields(entry), *child;
    bool is_map = text_equal(json_get_text(entry, "type"), "map");
    json_auto_t *parts = json_array();
    size_t i;

    if (is_map && levels == 0)
        return;
    json_array_foreach (fields, i, child) {
        fill_map_groups(child, levels - is_map);
        if (!entry_is_stray(child))
            json_array_append(parts, child);
    }
    json_array_foreach (fields, i, child) {
        if (is_map && entry_is_stray(child))
            json_object_set(child, "fields", parts);
    }
}

/* Delta readers take a partition column from the log whatever a file holds, but pyiceberg and
 * DuckDB prefer the file's. So its name leads to an id that no column has. */
static void hide_partition_columns(const struct iceberg_mapping *mapping, json_t *root)
{
    CLEANUP(field_index_done) struct field_index index = {0};
    int32_t id = mapping->known->next_spare_id;

    for (size_t i = 0; i < mapping->partition_count; i++) {
        while (id_set_has(mapping->known->live_ids, id))
            id++;
        json_object_set_new(entry_by_id(&index, root, mapping->partition_fields[i].source_id),
                            "field-id", json_integer(id++));
    }
}

json_t *iceberg_mapping_names(const struct iceberg_mapping *mapping)
{
    json_auto_t *root = json_deep_copy(mapping->known->root);

    hide_partition_columns(mapping, root);
    fill_map_groups(root, MAP_GROUP_LEVELS_MAX);
    drop_types(entry_fields(root));
    return json_incref(entry_fields(root));
}

json_t *iceberg_mapping_state(const struct iceberg_mapping *mapping)
{
    const struct iceberg_known *known = mapping->known;

    return json_pack("{s:i, s:i, s:i, s:o, s:o, s:o}", "mode", (int)mapping->config->mapping,
                     "last-column-id", known->last_column_id, "next-spare-id", known->next_spare_id,
                     "row", json_deep_copy(known->root), "stray-ids",
                     json_deep_copy(known->stray_ids), "partition-spec",
                     json_deep_copy(mapping->partition_spec));
}
