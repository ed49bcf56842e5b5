#include "proto/data/file_type.h"

#include <stdio.h>

#define UINT64_DIGITS 20

static struct data_type integer_type(const struct parquet_logical *logical)
{
    /* An unsigned integer needs the next width. */
    switch (logical->is_signed ? logical->bit_width : 2 * logical->bit_width) {
    case 8:
        return (struct data_type){.kind = TYPE_BYTE};
    case 16:
        return (struct data_type){.kind = TYPE_SHORT};
    case 32:
        return (struct data_type){.kind = TYPE_INTEGER};
    case 64:
        return (struct data_type){.kind = TYPE_LONG};
    default:
        return (struct data_type){TYPE_DECIMAL, UINT64_DIGITS, 0};
    }
}

static struct data_type leaf_type(const struct parquet_node *leaf)
{
    static const enum type_kind plain[PARQUET_GROUP] = {
        [PARQUET_BOOLEAN] = TYPE_BOOLEAN,   [PARQUET_INT32] = TYPE_INTEGER,
        [PARQUET_INT64] = TYPE_LONG,        [PARQUET_INT96] = TYPE_TIMESTAMP,
        [PARQUET_FLOAT] = TYPE_FLOAT,       [PARQUET_DOUBLE] = TYPE_DOUBLE,
        [PARQUET_BYTE_ARRAY] = TYPE_BINARY, [PARQUET_FIXED_LEN_BYTE_ARRAY] = TYPE_BINARY,
    };
    static const enum type_kind annotated[PARQUET_LOGICAL_OTHER + 1] = {
        [PARQUET_LOGICAL_STRING] = TYPE_STRING, [PARQUET_LOGICAL_ENUM] = TYPE_STRING,
        [PARQUET_LOGICAL_JSON] = TYPE_STRING,   [PARQUET_LOGICAL_BSON] = TYPE_BINARY,
        [PARQUET_LOGICAL_UUID] = TYPE_BINARY,   [PARQUET_LOGICAL_DATE] = TYPE_DATE,
        [PARQUET_LOGICAL_FLOAT16] = TYPE_FLOAT, [PARQUET_LOGICAL_NULL] = TYPE_VOID,
    };
    const struct parquet_logical *logical = &leaf->logical;

    switch (logical->kind) {
    case PARQUET_LOGICAL_NONE:
        return (struct data_type){.kind = plain[leaf->type]};
    case PARQUET_LOGICAL_INTEGER:
        return integer_type(logical);
    case PARQUET_LOGICAL_TIMESTAMP:
        return (struct data_type){.kind = logical->is_utc ? TYPE_TIMESTAMP : TYPE_TIMESTAMP_NTZ};
    case PARQUET_LOGICAL_DECIMAL:
        if (logical->precision > DECIMAL_DIGITS_MAX)
            return (struct data_type){0};
        return (struct data_type){TYPE_DECIMAL, logical->precision, logical->scale};
    default:
        return (struct data_type){.kind = annotated[logical->kind]};
    }
}

/* Of one value of `node`, though the node may be repeated. */
static struct file_type item_type(const struct parquet_node *node)
{
    struct file_type item = {.node = node, .present_level = node->definition_level};
    struct parquet_list list;
    struct parquet_map map;

    if (node->type != PARQUET_GROUP) {
        item.type = leaf_type(node);
    } else if (!node->parent || node->logical.kind == PARQUET_LOGICAL_NONE) {
        item.type.kind = TYPE_STRUCT;
    } else if (node->logical.kind == PARQUET_LOGICAL_VARIANT) {
        item.type.kind = TYPE_VARIANT;
    } else if (parquet_as_list(node, &list)) {
        item.type.kind = TYPE_ARRAY;
        item.repeated = list.repeated;
        item.parts[PART_ELEMENT] = list.element;
    } else if (parquet_as_map(node, &map)) {
        item.type.kind = TYPE_MAP;
        item.repeated = map.repeated;
        item.parts[PART_KEY] = map.key;
        item.parts[PART_VALUE] = map.value;
    }
    return item;
}

struct file_type file_type_of(const struct parquet_node *node)
{
    if (!node->parent || node->repetition != PARQUET_REPEATED)
        return item_type(node);
    return (struct file_type){
        .type.kind = TYPE_ARRAY,
        .node = node,
        .present_level = node->parent->definition_level,
        .repeated = node,
        .parts[PART_ELEMENT] = node,
    };
}

struct file_type file_type_part(const struct file_type *collection, size_t part)
{
    const struct parquet_node *node = collection->parts[part];

    return node == collection->repeated ? item_type(node) : file_type_of(node);
}

struct type_text file_type_text(const struct file_type *type)
{
    static const char *const names[PARQUET_LOGICAL_OTHER + 1] = {
        [PARQUET_LOGICAL_TIME] = "TIME",
        [PARQUET_LOGICAL_INTERVAL] = "INTERVAL",
        [PARQUET_LOGICAL_DECIMAL] = "DECIMAL of over 38 digits",
        [PARQUET_LOGICAL_LIST] = "LIST in an unknown layout",
        [PARQUET_LOGICAL_MAP] = "MAP in an unknown layout",
    };
    const char *name = names[type->node->logical.kind];
    struct type_text text;

    if (type->type.kind != TYPE_UNKNOWN)
        return data_type_text(type->type);
    snprintf(text.text, sizeof(text.text), "%s", name ? name : "an unknown annotation");
    return text;
}
