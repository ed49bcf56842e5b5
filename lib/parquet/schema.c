#include "lib/parquet/schema.h"

#include "lib/text.h"

void parquet_node_done(struct parquet_node *node)
{
    for (size_t i = 0; i < node->child_count; i++)
        parquet_node_done(&node->children[i]);
    free(node->children);
    free(node->name);
}

const struct parquet_node *parquet_child(const struct parquet_node *group, const char *name)
{
    for (size_t i = 0; group && i < group->child_count; i++)
        if (text_equal(group->children[i].name, name))
            return &group->children[i];
    return NULL;
}

void parquet_node_path(struct buf *out, const struct parquet_node *node)
{
    if (!node->parent)
        return;
    if (node->parent->parent) {
        parquet_node_path(out, node->parent);
        buf_putc(out, '.');
    }
    buf_puts(out, node->name);
}

static const struct parquet_node *only_repeated_child(const struct parquet_node *node)
{
    if (node->child_count != 1 || node->children->repetition != PARQUET_REPEATED)
        return NULL;
    return node->children;
}

/* The backward-compatibility rules of the format's LogicalTypes.md. */
static bool is_legacy_element(const struct parquet_node *repeated)
{
    return repeated->child_count != 1 || only_repeated_child(repeated) ||
           text_equal(repeated->name, "array") ||
           text_equal(text_after(repeated->name, repeated->parent->name), "_tuple");
}

bool parquet_as_list(const struct parquet_node *node, struct parquet_list *ret_list)
{
    const struct parquet_node *repeated = only_repeated_child(node);

    if (node->logical.kind != PARQUET_LOGICAL_LIST || !repeated)
        return false;
    ret_list->repeated = repeated;
    ret_list->element = is_legacy_element(repeated) ? repeated : repeated->children;
    return true;
}

bool parquet_as_map(const struct parquet_node *node, struct parquet_map *ret_map)
{
    const struct parquet_node *repeated = only_repeated_child(node);

    if (node->logical.kind != PARQUET_LOGICAL_MAP || !repeated || repeated->child_count == 0 ||
        repeated->child_count > 2)
        return false;
    ret_map->repeated = repeated;
    ret_map->key = &repeated->children[0];
    ret_map->value = repeated->child_count == 2 ? &repeated->children[1] : NULL;
    return true;
}
