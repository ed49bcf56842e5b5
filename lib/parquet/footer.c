#include "lib/parquet/footer.h"

#include "lib/parquet/logical.h"
#include "lib/text.h"

#define ABSENT (-1)

static int malformed(struct error *err)
{
    return unreadable(err, "the footer is malformed");
}

static int encrypted(struct error *err)
{
    return unreadable(err, "its columns are encrypted, which is not supported");
}

/* The footer lists the tree's nodes depth first. They are placed in one array so that the children
 * of each group are neighbours. */
struct schema_builder {
    struct thrift *in;
    struct parquet_file *file;
    struct parquet_node *spare;
    size_t spare_count;
};

struct schema_element {
    struct parquet_bytes name;
    int32_t type, type_length, repetition, child_count;
    bool has_field_id;
    int32_t field_id;
    struct annotations annotations;
};

static struct schema_element parse_element(struct thrift *in)
{
    struct schema_element element = {
        .type = ABSENT,
        .annotations.converted_type = CONVERTED_TYPE_NONE,
    };

    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        switch (field.id) {
        case 1:
            element.type = thrift_i32(in, &field);
            break;
        case 2:
            element.type_length = thrift_i32(in, &field);
            break;
        case 3:
            element.repetition = thrift_i32(in, &field);
            break;
        case 4:
            element.name = thrift_bytes(in, &field);
            break;
        case 5:
            element.child_count = thrift_i32(in, &field);
            break;
        case 6:
            element.annotations.converted_type = thrift_i32(in, &field);
            break;
        case 7:
            element.annotations.scale = thrift_i32(in, &field);
            break;
        case 8:
            element.annotations.precision = thrift_i32(in, &field);
            break;
        case 9:
            element.has_field_id = true;
            element.field_id = thrift_i32(in, &field);
            break;
        case 10:
            thrift_struct(in, &field);
            element.annotations.logical = logical_parse(in);
            break;
        default:
            thrift_skip(in, &field);
        }
    }
    return element;
}

/* For every node but the root, whose type and repetition mean nothing. */
static int describe_field(struct parquet_node *node, const struct schema_element *element,
                          struct error *err)
{
    if (element->repetition < PARQUET_REQUIRED || element->repetition > PARQUET_REPEATED)
        return unreadable(err, "field '%.200s' has an unknown repetition", node->name);
    node->repetition = (enum parquet_repetition)element->repetition;
    node->definition_level =
        node->parent->definition_level + (node->repetition != PARQUET_REQUIRED);
    node->repetition_level =
        node->parent->repetition_level + (node->repetition == PARQUET_REPEATED);

    if (element->child_count == 0 && element->type != ABSENT) {
        if (element->type < PARQUET_BOOLEAN || element->type >= PARQUET_GROUP)
            return unreadable(err, "field '%.200s' has an unknown physical type", node->name);
        node->type = (enum parquet_type)element->type;
    }
    if (node->type == PARQUET_FIXED_LEN_BYTE_ARRAY) {
        if (element->type_length <= 0)
            return unreadable(err, "field '%.200s' has no valid length", node->name);
        node->type_length = element->type_length;
    }
    node->has_field_id = element->has_field_id;
    node->field_id = element->field_id;
    node->logical = logical_resolve(&element->annotations, node);
    return 0;
}

static int build_node(struct schema_builder *builder, struct parquet_node *node, unsigned depth,
                      struct error *err)
{
    struct parquet_file *file = builder->file;
    struct schema_element element = parse_element(builder->in);

    if (builder->in->failed || !element.name.data)
        return malformed(err);
    if (depth > PARQUET_SCHEMA_DEPTH_MAX)
        return unreadable(err, "the schema is more than %d levels deep", PARQUET_SCHEMA_DEPTH_MAX);
    if (element.child_count < 0 || (size_t)element.child_count > builder->spare_count)
        return unreadable(err, "the schema has fewer fields than its groups claim");
    node->name = xmemdup(element.name.data, element.name.length);
    utf8_repair(node->name);
    node->type = PARQUET_GROUP;
    if (node->parent && describe_field(node, &element, err) < 0)
        return -1;

    node->first_column = file->column_count;
    if (node->type != PARQUET_GROUP)
        file->columns[file->column_count++] = node;
    node->child_count = (size_t)element.child_count;
    node->children = node->child_count > 0 ? builder->spare : NULL;
    builder->spare += node->child_count;
    builder->spare_count -= node->child_count;
    for (size_t i = 0; i < node->child_count; i++) {
        node->children[i].parent = node;
        if (build_node(builder, &node->children[i], depth + 1, err) < 0)
            return -1;
    }
    node->column_count = file->column_count - node->first_column;
    return 0;
}

static int parse_schema(struct thrift *in, const struct thrift_field *field,
                        struct parquet_file *file, struct error *err)
{
    size_t count = thrift_struct_list(in, field);

    if (count == 0 || file->root)
        return malformed(err);
    if (count > PARQUET_SCHEMA_NODES_MAX)
        return unreadable(err, "the schema has more than %d fields", PARQUET_SCHEMA_NODES_MAX);

    struct parquet_node *nodes = xcalloc(count, sizeof(*nodes));
    struct schema_builder builder = {in, file, nodes + 1, count - 1};

    file->root = nodes;
    file->columns = xcalloc(count, sizeof(*file->columns));
    if (build_node(&builder, nodes, 0, err) < 0)
        return -1;
    if (builder.spare_count > 0)
        return unreadable(err, "the schema has fields that belong to no group");
    return 0;
}

static void parse_statistics(struct thrift *in, struct parquet_chunk *chunk)
{
    const uint8_t *start = in->input.at;
    int64_t count = ABSENT;

    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        if (field.id == 3)
            count = thrift_i64(in, &field);
        else
            thrift_skip(in, &field);
    }
    chunk->null_count = MAX(count, ABSENT);
    chunk->statistics = (struct parquet_bytes){(const char *)start, (size_t)(in->input.at - start)};
}

/* Returns the physical type. The reader checks the numbers, so that a fault in one column does not
 * keep the others from being read. */
static int32_t parse_column_metadata(struct thrift *in, struct parquet_chunk *chunk)
{
    int32_t type = ABSENT;
    int64_t dictionary_offset = 0;

    *chunk = (struct parquet_chunk){.null_count = ABSENT};
    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        switch (field.id) {
        case 1:
            type = thrift_i32(in, &field);
            break;
        case 4:
            chunk->codec = (enum parquet_codec)thrift_i32(in, &field);
            break;
        case 5:
            chunk->slot_count = thrift_i64(in, &field);
            break;
        case 6:
            chunk->uncompressed_bytes = thrift_i64(in, &field);
            break;
        case 7:
            chunk->compressed_bytes = thrift_i64(in, &field);
            break;
        case 9:
            chunk->offset = thrift_i64(in, &field);
            break;
        case 11:
            dictionary_offset = thrift_i64(in, &field);
            break;
        case 12:
            thrift_struct(in, &field);
            parse_statistics(in, chunk);
            break;
        default:
            thrift_skip(in, &field);
        }
    }
    /* Some writers give 0 as the offset of a page that they did not write. */
    if (dictionary_offset >= MAGIC_BYTES &&
        (dictionary_offset < chunk->offset || chunk->offset == 0))
        chunk->offset = dictionary_offset;
    return type;
}

static int parse_chunk(struct thrift *in, const struct parquet_node *column,
                       struct parquet_chunk *chunk, struct error *err)
{
    int32_t type = ABSENT;

    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        switch (field.id) {
        case 1:
            if (thrift_bytes(in, &field).length > 0)
                return unreadable(err, "its columns lie in other files, which is not supported");
            break;
        case 3:
            thrift_struct(in, &field);
            type = parse_column_metadata(in, chunk);
            break;
        case 8:
        case 9:
            return encrypted(err);
        default:
            thrift_skip(in, &field);
        }
    }
    if (in->failed || type == ABSENT)
        return malformed(err);
    if (type != (int32_t)column->type)
        return unreadable(err, "a chunk of '%.200s' is not of the schema's type", column->name);
    return 0;
}

static int parse_row_group(struct thrift *in, const struct parquet_file *file,
                           struct parquet_row_group *group, struct error *err)
{
    group->row_count = ABSENT;
    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        if (field.id == 1 && !group->chunks) {
            if (thrift_struct_list(in, &field) != file->column_count)
                return unreadable(err, "a row group does not have the schema's columns");
            group->chunks = xcalloc(MAX(file->column_count, 1), sizeof(*group->chunks));
            for (size_t i = 0; i < file->column_count; i++)
                if (parse_chunk(in, file->columns[i], &group->chunks[i], err) < 0)
                    return -1;
        } else if (field.id == 3) {
            group->row_count = thrift_i64(in, &field);
        } else {
            thrift_skip(in, &field);
        }
    }
    return in->failed || !group->chunks || group->row_count < 0 ? malformed(err) : 0;
}

/* The footer's own count of rows is not used: some writers leave it at 0. */
static int parse_row_groups(struct thrift *in, const struct thrift_field *field,
                            struct parquet_file *file, struct error *err)
{
    size_t count = thrift_struct_list(in, field);

    if (in->failed)
        return malformed(err);
    if (count > PARQUET_CHUNKS_MAX / MAX(file->column_count, 1))
        return unreadable(err, "it has more than %d column chunks", PARQUET_CHUNKS_MAX);
    file->row_groups = xcalloc(MAX(count, 1), sizeof(*file->row_groups));
    while (file->row_group_count < count) {
        struct parquet_row_group *group = &file->row_groups[file->row_group_count++];

        if (parse_row_group(in, file, group, err) < 0)
            return -1;
        if (__builtin_add_overflow(file->row_count, group->row_count, &file->row_count))
            return malformed(err);
    }
    return 0;
}

static void parse_text(struct thrift *in, const struct thrift_field *field, char **text)
{
    struct parquet_bytes bytes = thrift_bytes(in, field);

    free(*text);
    *text = xmemdup(bytes.data, bytes.length);
}

static int parse_properties(struct thrift *in, const struct thrift_field *list,
                            struct parquet_file *file, struct error *err)
{
    size_t count = thrift_struct_list(in, list);

    if (file->properties)
        return malformed(err);
    if (count > PARQUET_PROPERTIES_MAX)
        return unreadable(err, "it has more than %d properties", PARQUET_PROPERTIES_MAX);
    file->properties = xcalloc(MAX(count, 1), sizeof(*file->properties));
    while (file->property_count < count) {
        struct parquet_property *property = &file->properties[file->property_count++];

        for (struct thrift_field field = {0}; thrift_next(in, &field);) {
            if (field.id == 1 || field.id == 2)
                parse_text(in, &field, field.id == 1 ? &property->key : &property->value);
            else
                thrift_skip(in, &field);
        }
        if (!property->key)
            return malformed(err);
    }
    return 0;
}

/* A fault here only costs the bounds. */
static void parse_orders(struct thrift *in, const struct thrift_field *list,
                         struct parquet_file *file)
{
    if (thrift_struct_list(in, list) != file->column_count)
        return;
    file->has_type_order = xcalloc(MAX(file->column_count, 1), sizeof(bool));
    for (size_t i = 0; i < file->column_count; i++)
        for (struct thrift_field field = {0}; thrift_next(in, &field); thrift_skip(in, &field))
            file->has_type_order[i] = field.id == 1;
}

int footer_parse(struct input footer, struct parquet_file *file, struct error *err)
{
    struct thrift in = {.input = footer};
    /* These are read last, since they need the schema and fields may come in any order. */
    struct thrift row_groups = {0}, orders = {0};
    struct thrift_field row_groups_field = {0}, orders_field = {0};

    for (struct thrift_field field = {0}; thrift_next(&in, &field);) {
        switch (field.id) {
        case 2:
            if (parse_schema(&in, &field, file, err) < 0)
                return -1;
            break;
        case 4:
            row_groups = in;
            row_groups_field = field;
            thrift_skip(&in, &field);
            break;
        case 5:
            if (parse_properties(&in, &field, file, err) < 0)
                return -1;
            break;
        case 6:
            parse_text(&in, &field, &file->created_by);
            break;
        case 7:
            orders = in;
            orders_field = field;
            thrift_skip(&in, &field);
            break;
        case 8:
            return encrypted(err);
        default:
            thrift_skip(&in, &field);
        }
    }
    if (in.failed || !file->root || !row_groups.input.at)
        return malformed(err);
    if (orders.input.at)
        parse_orders(&orders, &orders_field, file);
    return parse_row_groups(&row_groups, &row_groups_field, file, err);
}

static void free_names(const struct parquet_node *node)
{
    free(node->name);
    for (size_t i = 0; i < node->child_count; i++)
        free_names(&node->children[i]);
}

void footer_done(struct parquet_file *file)
{
    if (file->root)
        free_names(file->root);
    free((void *)file->root);
    free(file->columns);
    for (size_t i = 0; i < file->row_group_count; i++)
        free(file->row_groups[i].chunks);
    free(file->row_groups);
    for (size_t i = 0; i < file->property_count; i++) {
        free(file->properties[i].key);
        free(file->properties[i].value);
    }
    free(file->properties);
    free(file->created_by);
    free(file->has_type_order);
}
