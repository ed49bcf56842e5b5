#include "proto/row_shape.h"

static bool is_bound(enum scalar_use use)
{
    return use == SCALAR_MINIMUM || use == SCALAR_MAXIMUM;
}

/* Not every writer annotates a variant. */
static bool is_variant(const struct parquet_node *node)
{
    const struct parquet_node *metadata = parquet_child(node, "metadata");

    return node->logical.kind == PARQUET_LOGICAL_VARIANT ||
           (metadata && metadata->type == PARQUET_BYTE_ARRAY &&
            metadata->logical.kind == PARQUET_LOGICAL_NONE &&
            (parquet_child(node, "value") || parquet_child(node, "typed_value")));
}

static bool is_item(const struct parquet_node *node)
{
    return node->type != PARQUET_GROUP && node->repetition_level == 1;
}

static bool is_named(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

static void need_leaf(struct leaf_list *leaves, const struct parquet_node *leaf)
{
    leaves->items = array_grow(leaves->items, leaves->count, &leaves->capacity,
                               sizeof(const struct parquet_node *));
    leaves->items[leaves->count++] = leaf;
}

static void plan_members(struct shape *shape, const char *const *only, struct leaf_list *leaves)
{
    const struct parquet_node *node = shape->node;
    bool is_statistics = shape->use == SCALAR_MINIMUM && strcmp(node->name, "stats_parsed") == 0 &&
                         !node->parent->parent->parent;
    struct shape **end = &shape->members;

    shape->kind = SHAPE_STRUCT;
    for (size_t i = 0; i < node->child_count; i++) {
        const struct parquet_node *child = &node->children[i];
        bool is_maximum = is_statistics && strcmp(child->name, "maxValues") == 0;

        if (only && !is_named(only, child->name))
            continue;
        *end = shape_new(child, NULL, is_maximum ? SCALAR_MAXIMUM : shape->use, leaves);
        if (*end)
            end = &(*end)->next;
    }
}

static void plan_items(struct shape *shape, const struct parquet_node *repeated,
                       const struct parquet_node *key, const struct parquet_node *value,
                       struct leaf_list *leaves)
{
    if (shape->use != SCALAR_FIELD || (key && !is_item(key)) || (value && !is_item(value)))
        return;
    shape->kind = key ? SHAPE_MAP : SHAPE_LIST;
    shape->item_level = repeated->definition_level;
    shape->key = key;
    shape->value = value;
    if (key)
        need_leaf(leaves, key);
    if (value)
        need_leaf(leaves, value);
}

struct shape *shape_new(const struct parquet_node *node, const char *const *only,
                        enum scalar_use use, struct leaf_list *leaves)
{
    struct parquet_list list;
    struct parquet_map map;

    if (!node)
        return NULL;
    struct shape *shape = xcalloc(1, sizeof(*shape));
    *shape = (struct shape){.node = node, .use = use, .first_leaf = leaves->count};

    if (node->repetition == PARQUET_REPEATED)
        plan_items(shape, node, NULL, node, leaves);
    else if (node->type != PARQUET_GROUP)
        need_leaf(leaves, node);
    else if (parquet_as_map(node, &map))
        plan_items(shape, map.repeated, map.key, map.value, leaves);
    else if (parquet_as_list(node, &list))
        plan_items(shape, list.repeated, NULL, list.element, leaves);
    else if (!is_bound(use) || !is_variant(node))
        plan_members(shape, only, leaves);

    shape->leaf_count = leaves->count - shape->first_leaf;
    if (shape->leaf_count == 0) {
        free(shape);
        return NULL;
    }
    buf_putc(&shape->label, ',');
    string_write(&shape->label, span_of(node->name));
    buf_putc(&shape->label, ':');
    return shape;
}

void shape_free(struct shape *shape)
{
    while (shape) {
        struct shape *next = shape->next;

        shape_free(shape->members);
        buf_done(&shape->label);
        free(shape);
        shape = next;
    }
}

const struct shape *shape_member(const struct shape *shape, const char *name)
{
    const struct shape *member = shape ? shape->members : NULL;

    while (member && strcmp(member->node->name, name) != 0)
        member = member->next;
    return member;
}

static int unreadable(const struct shape *shape, const char *problem, struct error *err)
{
    return error_set(err, ERR_CORRUPT_LOG, "'%.200s' %s", shape->node->name, problem);
}

/* Everything after `start` was written with a comma before each part. */
static void enclose(struct buf *out, size_t start, const char brackets[2])
{
    if (out->length == start)
        buf_putc(out, ',');
    out->data[start] = brackets[0];
    buf_putc(out, brackets[1]);
}

static bool write_item(const struct parquet_node *leaf, const struct column_slice *slice,
                       size_t slot, enum scalar_use use, struct buf *out)
{
    return slice->definition[slot] == leaf->definition_level &&
           scalar_write(out, leaf, slice_value(slice, slot), use);
}

static int write_items(const struct shape *shape, const struct column_slice *slices, size_t row,
                       struct buf *out, struct error *err)
{
    const struct column_slice *keys = &slices[shape->first_leaf];
    const struct column_slice *values = keys + shape->leaf_count - 1;
    size_t key_slot = slice_row_start(keys, row);
    size_t value_slot = slice_row_start(values, row);
    size_t count = slice_row_start(keys, row + 1) - key_slot;
    size_t start = out->length;

    if (count != slice_row_start(values, row + 1) - value_slot)
        return unreadable(shape, "has more keys than values, or fewer", err);
    for (size_t i = 0; i < count && keys->definition[key_slot + i] >= shape->item_level; i++) {
        buf_putc(out, ',');
        if (shape->key) {
            if (!write_item(shape->key, keys, key_slot + i, SCALAR_PARTITION, out))
                return unreadable(shape, "has a null key", err);
            buf_putc(out, ':');
        }
        if (!shape->value || !write_item(shape->value, values, value_slot + i, SCALAR_FIELD, out))
            buf_puts(out, "null");
    }
    enclose(out, start, shape->key ? "{}" : "[]");
    return 1;
}

static int write_struct(const struct shape *shape, const struct column_slice *slices, size_t row,
                        struct buf *out, struct error *err)
{
    size_t start = out->length;

    for (const struct shape *member = shape->members; member; member = member->next) {
        int written = shape_write_member(member, slices, row, out, err);
        if (written < 0)
            return -1;
        if (written == 0 && shape->use == SCALAR_PARTITION) {
            buf_append(out, member->label.data, member->label.length);
            buf_puts(out, "null");
        }
    }
    if (out->length == start && is_bound(shape->use))
        return 0;
    enclose(out, start, "{}");
    return 1;
}

int shape_write(const struct shape *shape, const struct column_slice *slices, size_t row,
                struct buf *out, struct error *err)
{
    if (!shape_present(shape, slices, row))
        return 0;
    if (shape->kind == SHAPE_STRUCT)
        return write_struct(shape, slices, row, out, err);
    if (shape->kind != SHAPE_SCALAR)
        return write_items(shape, slices, row, out, err);
    if (scalar_write(out, shape->node, slice_value(&slices[shape->first_leaf], row), shape->use))
        return 1;
    /* Null would be a wrong partition value, whereas a missing bound only costs a read. */
    return shape->use == SCALAR_PARTITION ? unreadable(shape, "cannot be a partition value", err)
                                          : 0;
}

int shape_write_member(const struct shape *shape, const struct column_slice *slices, size_t row,
                       struct buf *out, struct error *err)
{
    size_t start = out->length;

    if (!shape_present(shape, slices, row))
        return 0;
    buf_append(out, shape->label.data, shape->label.length);
    int written = shape_write(shape, slices, row, out, err);
    if (written == 0)
        buf_truncate(out, start);
    return written;
}
