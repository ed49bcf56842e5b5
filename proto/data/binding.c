#include "proto/data/binding.h"

#include <inttypes.h>
#include <string.h>

#include "lib/map.h"
#include "lib/text.h"

struct binder {
    const struct layout *layout;
    const struct parquet_file *file;
    enum file_origin origin;
    struct bound_column *columns;
    struct error *err;
};

/* A field of the table with its counterpart in the file, on the way down from the top. */
struct pair {
    const struct layout_field *field;
    struct file_type found; /* no node if the file has no value for it */
    const struct pair *outer;
};

/* What a slot of the file with that definition level holds: the outermost field that is null or
 * empty in it, else `pair` itself. Returns whether that is the end of the slot's path. */
static bool resolve_level(const struct pair *pair, uint8_t level, struct bound_column *column)
{
    const struct layout_field *field = pair->field;

    if (pair->outer && resolve_level(pair->outer, level, column))
        return true;
    if (!pair->found.node || level < pair->found.present_level) {
        column->levels[level] = field->nullable ? field->node->definition_level - 1 : LEVEL_REFUSED;
        column->null_fields[level] = field;
        return true;
    }
    column->levels[level] = field->node->definition_level;
    return pair->found.repeated && level < pair->found.repeated->definition_level;
}

static void map_levels(const struct binder *binder, const struct pair *pair,
                       struct bound_column *column)
{
    size_t count = 1;

    if (column->source != NO_SOURCE)
        count += binder->file->columns[column->source]->definition_level;
    column->levels = xmalloc(count);
    column->null_fields = xcalloc(count, sizeof(*column->null_fields));
    column->same_levels = !column->is_missing;
    for (size_t level = 0; level < count; level++) {
        resolve_level(pair, (uint8_t)level, column);
        column->same_levels &= column->levels[level] == level;
    }
}

/* A field at the top that is not asked of a stored file, as partition columns mostly are not. */
static bool is_passed_over(const struct binder *binder, const struct layout_field *field)
{
    const struct layout *layout = binder->layout;
    const struct parquet_node *node = field->node;

    if (binder->origin != FILE_STORED || field->parent->parent || !node)
        return false;
    return node->first_column >= layout->file_column_count ||
           (layout->wanted_columns &&
            !memchr(layout->wanted_columns + node->first_column, true, node->column_count));
}

static int bind_missing(const struct binder *binder, const struct pair *pair)
{
    const struct parquet_node *node = pair->field->node;
    const struct file_type *holder = &pair->outer->found;
    const struct parquet_node *group = holder->repeated ? holder->repeated : holder->node;

    for (size_t i = 0; node && i < node->column_count; i++) {
        struct bound_column *column = &binder->columns[node->first_column + i];

        column->source = group->definition_level > 0 ? group->first_column : NO_SOURCE;
        column->is_missing = true;
        column->repetition_max = group->repetition_level;
        map_levels(binder, pair, column);
        if (is_passed_over(binder, pair->field))
            column->levels[0] = 0; /* even if it is NOT NULL */
    }
    return 0;
}

static int refuse_types(const struct binder *binder, const struct pair *pair)
{
    return error_set(binder->err, ERR_SCHEMA_MISMATCH,
                     "column '%.300s' is %s in the table but %s in the file", pair->field->path,
                     data_type_text(pair->field->type).text, file_type_text(&pair->found).text);
}

static int bind_leaf(const struct binder *binder, const struct pair *pair)
{
    struct bound_column *column = &binder->columns[pair->field->node->first_column];

    if (!cast_choose(binder->file, binder->origin, &pair->found, pair->field, &column->cast))
        return refuse_types(binder, pair);
    column->source = pair->found.node->first_column;
    column->repetition_max = pair->found.node->repetition_level;
    map_levels(binder, pair, column);
    return 0;
}

static int bind_field(const struct binder *binder, struct pair *pair);

static int bind_collection(const struct binder *binder, const struct pair *pair)
{
    const struct layout_field *child = pair->field->children;

    for (size_t i = 0; i < TYPE_PART_COUNT; i++) {
        if (type_parts[i].container != pair->field->type.kind)
            continue;
        struct pair part = {.field = child++, .outer = pair};
        if (pair->found.parts[i])
            part.found = file_type_part(&pair->found, i);
        if (bind_field(binder, &part) < 0)
            return -1;
    }
    return 0;
}

static bool goes_by_id(const struct binder *binder, const struct layout_field *holder)
{
    return binder->origin == FILE_STORED && binder->layout->config->mapping == MAPPING_ID &&
           holder->type.kind == TYPE_STRUCT;
}

/* No folded name has a capital letter. */
static char *id_key(const struct parquet_node *node)
{
    return xasprintf("ID%" PRId32, node->field_id);
}

static int index_children(const struct binder *binder, const struct pair *pair, struct map *index)
{
    const struct parquet_node *group = pair->found.node;
    bool by_id = goes_by_id(binder, pair->field);
    bool any_id = false;

    for (size_t i = 0; i < group->child_count; i++) {
        struct parquet_node *child = &group->children[i];
        CLEANUP(buf_done) struct buf path = {0};
        CLEANUP(freep)
        char *key = by_id && child->has_field_id ? id_key(child) : name_fold_case(child->name);

        any_id |= child->has_field_id;
        if (!map_put(index, key, child))
            continue;
        parquet_node_path(&path, child);
        return error_set(binder->err, ERR_SCHEMA_MISMATCH, "the file has column '%.300s' twice",
                         buf_text(&path));
    }
    if (by_id && !any_id && !pair->outer)
        return error_set(binder->err, ERR_SCHEMA_MISMATCH,
                         "the table maps columns by id, but the file has no field ids");
    return 0;
}

/* Takes the field's counterpart out of the index. */
static const struct parquet_node *take_child(const struct binder *binder, struct map *index,
                                             const struct layout_field *field)
{
    const struct parquet_node *node = field->node;

    if ((binder->origin == FILE_STORED && !node) || is_passed_over(binder, field))
        return NULL;
    /* It goes by its name, though a writer may have given it an id. */
    if (field->is_hidden)
        return binder->origin == FILE_STORED ? parquet_child(binder->file->root, node->name) : NULL;

    CLEANUP(freep)
    char *key = binder->origin == FILE_UPLOADED ? name_fold_case(field->name)
                : goes_by_id(binder, field->parent) && node->has_field_id
                    ? id_key(node)
                    : name_fold_case(node->name);
    return map_remove(index, key);
}

/* A column that a stored file lacks is null. But where only its id is lacking, some engines find it
 * by its name. */
static int check_stored_omission(const struct binder *binder, const struct pair *pair)
{
    const struct layout_field *field = pair->field;

    if (!field->node || is_passed_over(binder, field) || !goes_by_id(binder, field->parent))
        return 0;

    const struct parquet_node *namesake = parquet_child(pair->outer->found.node, field->node->name);
    if (namesake && !namesake->has_field_id)
        return error_set(binder->err, ERR_SCHEMA_MISMATCH,
                         "the table maps columns by id, but the file gives '%.300s' none",
                         field->path);
    return 0;
}

static int check_omission(const struct binder *binder, const struct pair *pair)
{
    const struct layout_field *field = pair->field;

    if (binder->origin == FILE_STORED)
        return check_stored_omission(binder, pair);
    if (field->has_default)
        return error_set(binder->err, ERR_UNSUPPORTED_FEATURE,
                         "the file lacks column '%.300s', and deltad cannot compute its default "
                         "(feature '%s')",
                         field->path, feature_name(FEATURE_COLUMN_DEFAULTS));
    if (!field->nullable)
        return error_set(binder->err, ERR_SCHEMA_MISMATCH,
                         "the file lacks column '%.300s' (%s), which is NOT NULL", field->path,
                         data_type_text(field->type).text);
    return 0;
}

static int refuse_stranger(const struct binder *binder, const struct pair *pair,
                           const struct map *left)
{
    const struct parquet_node *first = pair->found.node->children + pair->found.node->child_count;
    const struct parquet_node *node = NULL;

    for (size_t cursor = 0; (node = map_next(left, &cursor));)
        first = MIN(first, node);

    struct file_type type = file_type_of(first);
    return error_set(binder->err, ERR_SCHEMA_MISMATCH,
                     "column '%.200s%s%.200s' (%s) is not in the table; merge_schema adds it",
                     pair->outer ? pair->field->path : "", pair->outer ? "." : "", first->name,
                     file_type_text(&type).text);
}

static int bind_struct(const struct binder *binder, const struct pair *pair)
{
    CLEANUP(map_done) struct map index = {0};

    if (index_children(binder, pair, &index) < 0)
        return -1;
    for (size_t i = 0; i < pair->field->child_count; i++) {
        struct pair child = {.field = &pair->field->children[i], .outer = pair};
        const struct parquet_node *node = take_child(binder, &index, child.field);

        if (node)
            child.found = file_type_of(node);
        else if (check_omission(binder, &child) < 0)
            return -1;
        if (bind_field(binder, &child) < 0)
            return -1;
    }
    if (index.count > 0 && binder->origin == FILE_UPLOADED)
        return refuse_stranger(binder, pair, &index);
    return 0;
}

/* Engines may leave a variant without its annotation. */
static int bind_variant(const struct binder *binder, const struct pair *pair)
{
    const struct parquet_node *group = pair->found.node;

    if (pair->found.type.kind != TYPE_VARIANT && pair->found.type.kind != TYPE_STRUCT)
        return refuse_types(binder, pair);
    if (parquet_child(group, "typed_value"))
        return error_set(binder->err, ERR_UNSUPPORTED_FEATURE,
                         "column '%.300s' is a shredded variant (feature '%s'), which deltad "
                         "cannot rewrite",
                         pair->field->path, feature_name(FEATURE_VARIANT_SHREDDING));
    if (group->child_count != 2 || !parquet_child(group, "value") ||
        !parquet_child(group, "metadata"))
        return refuse_types(binder, pair);
    return bind_struct(binder, pair);
}

static int bind_field(const struct binder *binder, struct pair *pair)
{
    enum type_kind kind = pair->field->type.kind;

    if (!pair->found.node || pair->found.type.kind == TYPE_VOID ||
        pair->found.node->column_count == 0) {
        pair->found = (struct file_type){0};
        return bind_missing(binder, pair);
    }
    if (kind < TYPE_VARIANT)
        return bind_leaf(binder, pair);
    if (kind == TYPE_VARIANT)
        return bind_variant(binder, pair);
    if (kind != pair->found.type.kind)
        return refuse_types(binder, pair);
    return kind == TYPE_STRUCT ? bind_struct(binder, pair) : bind_collection(binder, pair);
}

int binding_new(const struct layout *layout, const struct parquet_file *file,
                enum file_origin origin, struct bound_column **ret_columns, struct error *err)
{
    struct bound_column *columns = xcalloc(layout->column_count, sizeof(*columns));
    const struct binder binder = {layout, file, origin, columns, err};
    const struct pair top = {.field = &layout->top, .found = file_type_of(file->root)};

    if (bind_struct(&binder, &top) < 0) {
        binding_free(columns, layout->column_count);
        return -1;
    }
    *ret_columns = columns;
    return 0;
}

void binding_free(struct bound_column *columns, size_t count)
{
    for (size_t i = 0; columns && i < count; i++) {
        free(columns[i].levels);
        free(columns[i].null_fields);
    }
    free(columns);
}
