#include "proto/data/layout.h"

#include <string.h>
#include <strings.h>

#include "lib/parquet/parquet.h"
#include "lib/text.h"
#include "proto/data/leaf_type.h"
#include "proto/schema_check.h"

/* What a field is made from. */
struct origin {
    const char *name;
    const char *physical_name;
    const json_t *type;
    bool nullable;
    const json_t *id;
    const char *declared;     /* its part of a COLUMN_DECLARED_TYPE, or NULL */
    const json_t *nested_ids; /* of the nearest struct field */
    const char *id_key;       /* what its parts' keys among those start with */
    const json_t *field_id;   /* of that field too */
    int64_t position;         /* in it: see derived_part_id() */
};

static int add_field(struct layout *layout, struct layout_field *parent, struct parquet_node *group,
                     const struct origin *origin, struct error *err);

/* What follows the next `<` or `,` of this depth, or NULL at the end of the list. */
static const char *next_argument(const char *at)
{
    for (int depth = 0; at && *at && depth >= 0; at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (*at == ',' && depth == 0)
            return at + 1;
    }
    return NULL;
}

static const char *first_argument(const char *declared)
{
    const char *open = declared ? strchr(declared, '<') : NULL;

    return open ? open + 1 : NULL;
}

static const char *declared_field(const char *declared, const char *name)
{
    size_t length = strlen(name);

    for (const char *at = first_argument(declared); at; at = next_argument(at))
        if (strncasecmp(at, name, length) == 0 && at[length] == ':')
            return at + length + 1;
    return NULL;
}

static int64_t declared_length(const char *declared)
{
    if (!declared || (!text_after(declared, "char(") && !text_after(declared, "varchar(")))
        return 0;
    return strtoll(strchr(declared, '(') + 1, NULL, 10);
}

/* `group` has room for it. */
static struct parquet_node *add_node(const struct layout *layout, struct parquet_node *group,
                                     const char *name, enum parquet_repetition repetition)
{
    struct parquet_node *node = &group->children[group->child_count++];

    *node = (struct parquet_node){
        .name = xstrdup(name),
        .repetition = repetition,
        .type = PARQUET_GROUP,
        .definition_level = group->definition_level + (repetition != PARQUET_REQUIRED),
        .repetition_level = group->repetition_level + (repetition == PARQUET_REPEATED),
        .first_column = layout->column_count,
        .parent = group,
    };
    return node;
}

static void make_room(struct layout_field *field, struct parquet_node *group, size_t count)
{
    field->children = xcalloc(count + 1, sizeof(*field->children));
    group->children = xcalloc(count + 1, sizeof(*group->children));
}

static int add_struct_field(struct layout *layout, struct layout_field *parent,
                            struct parquet_node *group, const json_t *field, const char *declared,
                            struct error *err)
{
    enum column_mapping mapping = layout->config->mapping;
    const char *own = json_string_value(field_metadata(field, COLUMN_DECLARED_TYPE));
    const json_t *id = mapping != MAPPING_NONE ? field_metadata(field, COLUMN_ID) : NULL;
    const struct origin origin = {
        .name = field_name(field),
        .physical_name = field_physical_name(field, mapping),
        .type = json_object_get(field, "type"),
        .nullable = !json_is_false(json_object_get(field, "nullable")),
        .id = id,
        .declared = own ? own : declared_field(declared, field_name(field)),
        .nested_ids = mapping != MAPPING_NONE ? field_metadata(field, COLUMN_NESTED_IDS) : NULL,
        .id_key = field_physical_name(field, mapping),
        .field_id = id,
        .position = PART_POSITION_FIELD,
    };

    parent->children[parent->child_count].has_default =
        field_features(field) & FEATURE_COLUMN_DEFAULTS;
    return add_field(layout, parent, group, &origin, err);
}

static int fill_struct(struct layout *layout, struct layout_field *field, struct parquet_node *node,
                       const struct origin *origin, struct error *err)
{
    json_t *fields = json_object_get(origin->type, "fields");
    json_t *member = NULL;
    size_t i = 0;

    if (json_array_size(fields) == 0)
        return error_set(err, ERR_INVALID_SCHEMA, "column '%.300s' is a struct without fields",
                         field->path);
    make_room(field, node, json_array_size(fields));
    json_array_foreach (fields, i, member)
        if (add_struct_field(layout, field, node, member, origin->declared, err) < 0)
            return -1;
    return 0;
}

static int fill_collection(struct layout *layout, struct layout_field *field,
                           struct parquet_node *node, const struct origin *origin,
                           struct error *err)
{
    bool is_map = field->type.kind == TYPE_MAP;
    const char *declared = first_argument(origin->declared);

    node->logical.kind = is_map ? PARQUET_LOGICAL_MAP : PARQUET_LOGICAL_LIST;
    node->children = xcalloc(1, sizeof(*node->children));
    struct parquet_node *items =
        add_node(layout, node, is_map ? "key_value" : "list", PARQUET_REPEATED);
    make_room(field, items, TYPE_PART_COUNT);

    for (const struct type_part *part = type_parts; part < type_parts + TYPE_PART_COUNT; part++) {
        if (part->container != field->type.kind)
            continue;
        CLEANUP(freep) char *id_key = xasprintf("%s.%s", origin->id_key, part->name);
        const struct origin inner = {
            .name = part->name,
            .physical_name = part->name,
            .type = json_object_get(origin->type, part->type_key),
            .nullable = part->nullable_key &&
                        !json_is_false(json_object_get(origin->type, part->nullable_key)),
            .id = json_object_get(origin->nested_ids, id_key),
            .declared = declared,
            .nested_ids = origin->nested_ids,
            .id_key = id_key,
            .field_id = origin->field_id,
            .position = part_position(origin->position, (size_t)(part - type_parts)),
        };
        if (add_field(layout, field, items, &inner, err) < 0)
            return -1;
        declared = next_argument(declared);
    }
    items->column_count = layout->column_count - items->first_column;
    return 0;
}

static int fill_variant(struct layout *layout, struct layout_field *field,
                        struct parquet_node *node, struct error *err)
{
    static const char *const halves[] = {"value", "metadata"};
    json_auto_t *binary = json_string("binary");

    make_room(field, node, ARRAY_LEN(halves));
    for (size_t i = 0; i < ARRAY_LEN(halves); i++) {
        const struct origin half = {.name = halves[i], .physical_name = halves[i], .type = binary};
        if (add_field(layout, field, node, &half, err) < 0)
            return -1;
    }
    return 0;
}

static int fill_field(struct layout *layout, struct layout_field *field, struct parquet_node *node,
                      const struct origin *origin, struct error *err)
{
    switch (field->type.kind) {
    case TYPE_UNKNOWN:
        return error_set(err, ERR_INVALID_SCHEMA,
                         "column '%.300s' has a type that deltad does not know", field->path);
    case TYPE_STRUCT:
        return fill_struct(layout, field, node, origin, err);
    case TYPE_ARRAY:
    case TYPE_MAP:
        return fill_collection(layout, field, node, origin, err);
    case TYPE_VARIANT:
        return fill_variant(layout, field, node, err);
    default:
        leaf_describe(field->type, node);
        field->characters_max = declared_length(origin->declared);
        layout->columns = array_grow(layout->columns, layout->column_count,
                                     &layout->column_capacity, sizeof(*layout->columns));
        layout->columns[layout->column_count++] = field;
        return 0;
    }
}

static int add_field(struct layout *layout, struct layout_field *parent, struct parquet_node *group,
                     const struct origin *origin, struct error *err)
{
    struct layout_field *field = &parent->children[parent->child_count++];

    field->name = origin->name;
    field->path =
        parent->parent ? xasprintf("%s.%s", parent->path, origin->name) : xstrdup(origin->name);
    field->type = data_type_of(origin->type);
    field->nullable = origin->nullable;
    field->parent = parent;
    if (field->type.kind == TYPE_VOID)
        return 0;

    struct parquet_node *node = add_node(layout, group, origin->physical_name,
                                         origin->nullable ? PARQUET_OPTIONAL : PARQUET_REQUIRED);
    field->node = node;
    node->has_field_id = json_is_integer(origin->id);
    node->field_id = (int32_t)json_integer_value(origin->id);
    if (!node->has_field_id && json_is_integer(origin->field_id)) {
        node->field_id = derived_part_id(json_integer_value(origin->field_id), origin->position);
        node->has_field_id = node->field_id > 0;
    }
    if (node->definition_level > PARQUET_SCHEMA_DEPTH_MAX)
        return error_set(err, ERR_INVALID_SCHEMA, "column '%.300s' is nested too deeply",
                         field->path);
    if (fill_field(layout, field, node, origin, err) < 0)
        return -1;
    node->column_count = layout->column_count - node->first_column;
    return 0;
}

/* Adds the top-level fields that are in a data file, or those that are not. */
static int add_top_fields(struct layout *layout, bool in_file, struct error *err)
{
    const struct table_config *config = layout->config;
    json_t *field = NULL;
    size_t i = 0;

    json_array_foreach (json_object_get(config->schema, "fields"), i, field) {
        size_t number = partition_number(config, field);
        bool partitions = number < config->partition_count;

        if (in_file != (!partitions || (config->active & FEATURES_ICEBERG)))
            continue;
        if (partitions && data_type_of(json_object_get(field, "type")).kind >= TYPE_VARIANT)
            return error_set(err, ERR_INVALID_SCHEMA,
                             "partition column '%.200s' has a type without partition values",
                             field_name(field));
        if (partitions)
            layout->partition_columns[number] = layout->column_count;
        if (add_struct_field(layout, &layout->top, &layout->root, field, NULL, err) < 0)
            return -1;
    }
    return 0;
}

static int add_hidden_fields(struct layout *layout, const char *const *names, struct error *err)
{
    json_auto_t *type = json_string("long");

    for (; names && *names; names++) {
        const struct origin origin = {*names, *names, type, .nullable = true};
        struct layout_field *field = &layout->top.children[layout->top.child_count];

        if (add_field(layout, &layout->top, &layout->root, &origin, err) < 0)
            return -1;
        field->name = field->path;
        field->is_hidden = true;
    }
    return 0;
}

int layout_new(struct table_config *config, const char *const *hidden, struct layout **ret_layout,
               struct error *err)
{
    CLEANUP(layout_freep) struct layout *layout = xcalloc(1, sizeof(*layout));
    size_t count = json_array_size(json_object_get(config->schema, "fields"));

    for (const char *const *name = hidden; name && *name; name++)
        count++;
    layout->config = table_config_ref(config);
    layout->partition_columns = xcalloc(config->partition_count + 1, sizeof(size_t));
    layout->root = (struct parquet_node){.name = xstrdup("schema"), .type = PARQUET_GROUP};
    layout->top = (struct layout_field){.type.kind = TYPE_STRUCT, .node = &layout->root};
    make_room(&layout->top, &layout->root, count);

    if (table_config_check_writable(config, err) < 0 ||
        schema_check_voids(config->schema, err) < 0 || add_top_fields(layout, true, err) < 0)
        return -1;
    if (layout->column_count == 0)
        return error_set(err, ERR_INVALID_SCHEMA, "the table has no column for a data file");
    if (add_hidden_fields(layout, hidden, err) < 0)
        return -1;
    layout->file_root = layout->root;
    layout->file_root.column_count = layout->file_column_count = layout->column_count;
    if (add_top_fields(layout, false, err) < 0)
        return -1;
    layout->root.column_count = layout->column_count;
    *ret_layout = TAKE(layout);
    return 0;
}

static void field_done(struct layout_field *field)
{
    for (size_t i = 0; i < field->child_count; i++)
        field_done(&field->children[i]);
    free(field->children);
    free(field->path);
}

void layout_free(struct layout *layout)
{
    if (!layout)
        return;
    field_done(&layout->top);
    parquet_node_done(&layout->root);
    table_config_unref(layout->config);
    free(layout->columns);
    free(layout->partition_columns);
    free(layout);
}
