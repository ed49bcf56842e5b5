#include "proto/optimize/clustering.h"

#include "lib/random.h"
#include "lib/text.h"
#include "proto/data/stats.h"

#define TAG_CUBE "ZCUBE_ID"
#define TAG_COLUMNS "ZCUBE_ZORDER_BY"
#define TAG_CURVE "ZCUBE_ZORDER_CURVE"
#define PROVIDER "liquid"

int clustering_check_names(const json_t *zorder_by, struct error *err)
{
    if (json_array_size(zorder_by) > CLUSTERING_COLUMNS_MAX)
        return error_set(err, ERR_INVALID_ARGUMENT, "'zorder_by' has at most %d columns",
                         CLUSTERING_COLUMNS_MAX);
    for (size_t i = 0; i < json_array_size(zorder_by); i++)
        if (json_string_length(json_array_get(zorder_by, i)) == 0)
            return error_set(err, ERR_INVALID_ARGUMENT, "zorder_by[%zu] must be a column's name",
                             i);
    return 0;
}

static const struct layout_field *find_by_path(const struct layout_field *holder,
                                               const char *folded_path)
{
    for (size_t i = 0; i < holder->child_count; i++) {
        const struct layout_field *field = &holder->children[i];
        CLEANUP(freep) char *folded = name_fold_case(field->path);

        if (field->is_hidden || !text_after(folded_path, folded))
            continue;
        const struct layout_field *found =
            text_equal(folded, folded_path) ? field : find_by_path(field, folded_path);
        if (found)
            return found;
    }
    return NULL;
}

/* `path` is a physical name, or an array of them from the top down. */
static const struct layout_field *find_by_physical_path(const struct layout *layout,
                                                        const json_t *path)
{
    const struct layout_field *field = &layout->top;
    size_t depth = json_is_array(path) ? json_array_size(path) : 1;

    for (size_t level = 0; field && level < depth; level++) {
        const char *name =
            json_string_value(json_is_array(path) ? json_array_get(path, level) : path);
        const struct layout_field *holder = TAKE(field);

        for (size_t i = 0; i < holder->child_count; i++)
            if (holder->children[i].node && text_equal(holder->children[i].node->name, name))
                field = &holder->children[i];
    }
    return depth > 0 ? field : NULL;
}

static const char *why_unordered(const struct layout *layout, const struct layout_field *field)
{
    if (!field->node || field->type.kind >= TYPE_VARIANT)
        return "is of a type that has no order";
    for (const struct layout_field *outer = field->parent; outer && outer != &layout->top;
         outer = outer->parent)
        if (outer->type.kind != TYPE_STRUCT)
            return "is inside an array, a map or a variant";
    for (size_t i = 0; i < layout->config->partition_count; i++)
        if (layout->columns[layout->partition_columns[i]] == field)
            return "is a partition column, so each file has one value of it";
    return NULL;
}

static int add_column(struct clustering *clustering, const struct layout *layout,
                      const struct layout_field *field, struct error *err)
{
    const char *fault = why_unordered(layout, field);

    for (size_t i = 0; !fault && i < clustering->count; i++)
        if (layout->columns[clustering->columns[i]] == field)
            fault = "is named twice";
    if (fault)
        return error_set(err, ERR_INVALID_ARGUMENT, "column '%.300s' %s", field->path, fault);
    if (!clustering->names)
        clustering->names = json_array();
    json_array_append_new(clustering->names, json_string(field->path));
    clustering->columns[clustering->count++] = field->node->first_column;
    return 0;
}

static int choose_named(const struct layout *layout, const json_t *names,
                        struct clustering *clustering, struct error *err)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        CLEANUP(freep) char *folded = name_fold_case(name);
        const struct layout_field *field = find_by_path(&layout->top, folded);

        if (!field)
            return error_set(err, ERR_INVALID_ARGUMENT, "the table has no column '%.300s'", name);
        if (add_column(clustering, layout, field, err) < 0)
            return -1;
    }
    return 0;
}

static int choose_declared(const struct layout *layout, const json_t *paths,
                           struct clustering *clustering, struct error *err)
{
    if (json_array_size(paths) > CLUSTERING_COLUMNS_MAX)
        return error_set(err, ERR_UNSUPPORTED_FEATURE, "deltad orders by at most %d",
                         CLUSTERING_COLUMNS_MAX);
    clustering->is_the_tables = true;
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const struct layout_field *field = find_by_physical_path(layout, json_array_get(paths, i));

        if (!field)
            return error_set(err, ERR_CORRUPT_LOG, "number %zu is not in the schema", i + 1);
        if (add_column(clustering, layout, field, err) < 0)
            return -1;
    }
    return 0;
}

int clustering_choose(const struct snapshot *snapshot, const struct layout *layout,
                      const json_t *zorder_by, struct clustering *clustering, struct error *err)
{
    json_auto_t *declared = layout->config->protocol.features & FEATURE_CLUSTERING
                                ? stats_clustering_columns(snapshot)
                                : NULL;
    CLEANUP(clustering_done) struct clustering asked = {0};
    CLEANUP(buf_done) struct buf names = {0};

    if (choose_named(layout, zorder_by, json_array_size(declared) ? &asked : clustering, err) < 0)
        return error_wrap(err, "'zorder_by'");
    if (json_array_size(declared) == 0)
        return 0;
    if (choose_declared(layout, declared, clustering, err) < 0)
        return error_wrap(err, "the table's clustering columns");
    if (asked.count == 0 || json_equal(asked.names, clustering->names))
        return 0;
    json_append(&names, clustering->names);
    return error_set(err, ERR_INVALID_ARGUMENT,
                     "the table is clustered by %.500s, so leave 'zorder_by' out", names.data);
}

void clustering_done(struct clustering *clustering)
{
    json_decref(clustering->names);
    *clustering = (struct clustering){0};
}

enum file_order clustering_of_file(const struct clustering *clustering, struct span add,
                                   struct buf *cube)
{
    struct span provider = value_member(add, "clusteringProvider");
    struct span tags = value_member(add, "tags");
    struct span id = value_member(tags, TAG_CUBE);
    struct span columns = value_member(tags, TAG_COLUMNS);
    CLEANUP(buf_done) struct buf scratch = {0};

    if (value_is_string(provider) && !span_equal(value_text(provider, &scratch), span_of(PROVIDER)))
        return ORDER_OTHER_PROVIDER;
    if (!value_is_string(id) || !value_is_string(columns))
        return ORDER_NONE;
    buf_append(cube, id.data, id.length);

    json_auto_t *names = json_parse_lenient(value_text(columns, &scratch));
    return json_equal(names, clustering->names) ? ORDER_WANTED : ORDER_OTHER_COLUMNS;
}

static void set_marks(json_t *actions, const json_t *tags, const char *provider)
{
    for (size_t i = 0; i < json_array_size(actions); i++) {
        json_t *add = json_object_get(json_array_get(actions, i), "add");

        if (json_object_size(tags) > 0)
            json_object_set_new(add, "tags", json_deep_copy(tags));
        if (provider)
            json_object_set_new(add, "clusteringProvider", json_string(provider));
    }
}

void clustering_mark(const struct clustering *clustering, json_t *actions)
{
    CLEANUP(buf_done) struct buf names = {0};

    json_append(&names, clustering->names);
    json_auto_t *tags = json_pack("{ss ss}", TAG_CUBE, random_uuid().text, TAG_COLUMNS, names.data);
    set_marks(actions, tags, clustering->is_the_tables ? PROVIDER : NULL);
}

void clustering_inherit(const json_t *original, json_t *actions)
{
    static const char *const keys[] = {TAG_CUBE, TAG_COLUMNS, TAG_CURVE};
    json_auto_t *tags = json_object();

    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const char *value = json_get_text(json_object_get(original, "tags"), keys[i]);
        if (value)
            json_object_set_new(tags, keys[i], json_string(value));
    }
    set_marks(actions, tags, json_get_text(original, "clusteringProvider"));
}
