#include "proto/data/infer.h"

#include "lib/map.h"
#include "proto/data/file_type.h"
#include "proto/schema_check.h"

static json_t *infer_type(const struct file_type *type, struct error *err);

static json_t *infer_struct(const struct parquet_node *group, struct error *err)
{
    json_auto_t *fields = json_array();

    for (size_t i = 0; i < group->child_count; i++) {
        struct file_type child = file_type_of(&group->children[i]);
        json_t *type = infer_type(&child, err);
        if (!type)
            return NULL;
        json_array_append_new(fields, json_pack("{ss so}", "name", child.node->name, "type", type));
    }
    return json_pack("{ss sO}", "type", "struct", "fields", fields);
}

static json_t *infer_collection(const struct file_type *collection, struct error *err)
{
    json_auto_t *type = json_pack("{ss}", "type", file_type_text(collection).text);

    for (size_t i = 0; i < TYPE_PART_COUNT; i++) {
        if (type_parts[i].container != collection->type.kind)
            continue;
        if (!collection->parts[i]) {
            json_object_set_new(type, type_parts[i].type_key, json_string("void"));
            continue;
        }
        struct file_type part = file_type_part(collection, i);
        if (json_object_set_new(type, type_parts[i].type_key, infer_type(&part, err)) < 0)
            return NULL;
    }
    return json_incref(type);
}

/* NULL on failure. */
static json_t *infer_type(const struct file_type *type, struct error *err)
{
    CLEANUP(buf_done) struct buf path = {0};

    if (type->type.kind == TYPE_STRUCT)
        return infer_struct(type->node, err);
    if (type->repeated)
        return infer_collection(type, err);
    if (type->type.kind != TYPE_UNKNOWN)
        return json_string(file_type_text(type).text);
    parquet_node_path(&path, type->node);
    error_format(err, ERR_INVALID_SCHEMA, "column '%.300s' has %s, for which Delta has no type",
                 buf_text(&path), file_type_text(type).text);
    return NULL;
}

int schema_infer(const struct parquet_node *root, json_t **ret_schema, struct error *err)
{
    json_auto_t *schema = infer_struct(root, err);

    if (!schema || schema_complete(schema, err) < 0)
        return -1;
    *ret_schema = TAKE(schema);
    return 0;
}

struct merge {
    bool changed;
    struct buf path;
    struct error difference; /* the first */
};

static void merge_struct(struct merge *merge, json_t *type, const json_t *other);

/* Merges the types that the two holders have under `key`. */
static void merge_type(struct merge *merge, const char *name, json_t *holder,
                       const json_t *other_holder, const char *key)
{
    json_t *type = json_object_get(holder, key);
    const json_t *other = json_object_get(other_holder, key);
    struct data_type ours = data_type_of(type);
    struct data_type theirs = data_type_of(other);
    size_t length = merge->path.length;

    if (theirs.kind == TYPE_VOID)
        return;
    buf_printf(&merge->path, "%s%s", length > 0 ? "." : "", name);
    if (ours.kind == TYPE_VOID) {
        json_object_set_new(holder, key, json_deep_copy(other));
        merge->changed = true;
    } else if (!data_type_equal(ours, theirs)) {
        if (!merge->difference.kind)
            error_format(&merge->difference, ERR_INVALID_SCHEMA,
                         "column '%.300s' is both %s and %s", merge->path.data,
                         data_type_text(ours).text, data_type_text(theirs).text);
    } else if (ours.kind == TYPE_STRUCT) {
        merge_struct(merge, type, other);
    } else {
        for (size_t i = 0; i < TYPE_PART_COUNT; i++)
            if (type_parts[i].container == ours.kind)
                merge_type(merge, type_parts[i].name, type, other, type_parts[i].type_key);
    }
    buf_truncate(&merge->path, length);
}

static void merge_struct(struct merge *merge, json_t *type, const json_t *other)
{
    CLEANUP(map_done) struct map known = {0};
    json_t *fields = json_object_get(type, "fields");
    json_t *field = NULL;
    size_t i = 0;

    json_array_foreach (fields, i, field) {
        CLEANUP(freep) char *folded = name_fold_case(field_name(field));
        map_put(&known, folded, field);
    }
    json_array_foreach (json_object_get(other, "fields"), i, field) {
        CLEANUP(freep) char *folded = name_fold_case(field_name(field));
        json_t *ours = map_get(&known, folded);

        if (ours) {
            merge_type(merge, field_name(ours), ours, field, "type");
        } else {
            json_array_append_new(fields, json_deep_copy(field));
            merge->changed = true;
        }
    }
}

static struct merge merge_schemas(json_t *schema, const json_t *other)
{
    struct merge merge = {0};

    merge_struct(&merge, schema, other);
    buf_done(&merge.path);
    return merge;
}

int schema_merge(json_t *schema, const json_t *other, bool *changed, struct error *err)
{
    struct merge merge = merge_schemas(schema, other);

    *changed |= merge.changed;
    if (!merge.difference.kind)
        return 0;
    *err = merge.difference;
    return -1;
}

bool schema_extend(json_t *schema, const json_t *other)
{
    return merge_schemas(schema, other).changed;
}
