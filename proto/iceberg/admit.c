/* Judges a data file by its Parquet schema. Iceberg readers find a field by the id that the file
 * gives it, and by the name mapping only if it has none. Where they find nothing they give nulls.
 */
#include <inttypes.h>

#include "lib/text.h"
#include "proto/data/file_type.h"
#include "proto/iceberg/known.h"

struct admission {
    struct iceberg_known *known;
    bool by_id; /* Delta readers go by ids too */
    struct error *err;
};

static int refuse(const struct admission *admission, const struct parquet_node *node)
{
    CLEANUP(buf_done) struct buf path = {0};

    parquet_node_path(&path, node);
    return error_wrap(admission->err, "column '%.300s'", buf_text(&path));
}

/* Whether Iceberg readers take values of type `from` for a column whose type is the text `wanted`.
 */
static bool is_readable(const struct file_type *from, const json_t *wanted)
{
    struct data_type own = from->type, to = data_type_of(wanted);

    if (text_equal(data_type_text(own).text, json_string_value(wanted)))
        return true;
    if (type_is_integer(own.kind) && type_is_integer(to.kind))
        return own.kind <= MAX(to.kind, TYPE_INTEGER);
    if (own.kind == TYPE_DECIMAL && to.kind == TYPE_DECIMAL)
        return own.scale == to.scale && own.precision <= to.precision;
    return (own.kind == TYPE_FLOAT && to.kind == TYPE_DOUBLE) ||
           (own.kind == TYPE_TIMESTAMP && to.kind == TYPE_TIMESTAMP_NTZ) ||
           (own.kind == TYPE_TIMESTAMP_NTZ && to.kind == TYPE_TIMESTAMP);
}

static int check_field(const struct admission *admission, const struct file_type *found,
                       const json_t *entry, bool within_id)
{
    const struct parquet_node *node = found->node;
    struct error *err = admission->err;

    if (!is_readable(found, json_object_get(entry, "type")))
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "the file holds %s, which Iceberg does not promote to %s" ICEBERG_REWRITE,
                         file_type_text(found).text, json_get_text(entry, "type"));
    if (node->has_field_id && node->field_id != entry_id(entry))
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "the file gives it the field id %" PRId32 " and the table %" PRId32
                         ", so Iceberg readers would miss its values" ICEBERG_REWRITE,
                         node->field_id, entry_id(entry));
    /* DuckDB does not apply the name mapping inside a field that has an id. */
    if (within_id && !node->has_field_id)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "the file gives it no field id, though the field around it has one, so "
                         "Iceberg readers would miss its values" ICEBERG_REWRITE);
    return 0;
}

static int check_stray(const struct admission *admission, const struct parquet_node *node)
{
    if (!node->has_field_id)
        return 0;
    if (id_set_has(admission->known->live_ids, node->field_id))
        return error_set(admission->err, ERR_UNSUPPORTED_FEATURE,
                         "the file gives it the field id %" PRId32 " of another column, so "
                         "Iceberg readers would mistake its values" ICEBERG_REWRITE,
                         node->field_id);
    id_set_add(admission->known->stray_ids, node->field_id);
    return 0;
}

static json_t *entry_or_stray(const struct admission *admission, json_t *parent, const char *name)
{
    json_t *entry = entry_by_name(&admission->known->index, parent, name);

    return entry ? entry : entry_add(parent, known_spare_id(admission->known), name);
}

/* The entry of the field that Delta readers take `node` for. NULL if its name is another's. */
static json_t *match(const struct admission *admission, json_t *parent,
                     const struct parquet_node *node)
{
    json_t *entry = admission->by_id && node->has_field_id
                        ? entry_by_id(&admission->known->index, parent, node->field_id)
                        : NULL;
    const json_t *namesake = entry_by_name(&admission->known->index, parent, node->name);

    if (entry && namesake && namesake != entry)
        return NULL;
    if (!entry)
        entry = entry_or_stray(admission, parent, node->name);
    entry_add_name(&admission->known->index, parent, entry, node->name);
    return entry;
}

static int admit_field(const struct admission *admission, const struct file_type *found,
                       json_t *entry, bool within_id);

static int admit_struct(const struct admission *admission, const struct parquet_node *group,
                        json_t *entry, bool within_id)
{
    json_auto_t *seen = json_object();

    for (size_t i = 0; i < group->child_count; i++) {
        const struct parquet_node *node = &group->children[i];
        struct file_type found = file_type_of(node);
        json_t *child = match(admission, entry, node);

        if (!child || id_set_has(seen, entry_id(child))) {
            error_format(
                admission->err, ERR_UNSUPPORTED_FEATURE,
                "two fields have this name, which Iceberg readers would confuse" ICEBERG_REWRITE);
            return refuse(admission, node);
        }
        id_set_add(seen, entry_id(child));
        if (admit_field(admission, &found, child, within_id) < 0)
            return -1;
    }
    return 0;
}

static int admit_field(const struct admission *admission, const struct file_type *found,
                       json_t *entry, bool within_id)
{
    const struct parquet_node *node = found->node;

    if ((entry_is_stray(entry) ? check_stray(admission, node)
                               : check_field(admission, found, entry, within_id)) < 0)
        return refuse(admission, node);
    if (found->type.kind == TYPE_STRUCT)
        return admit_struct(admission, node, entry, node->has_field_id);
    for (size_t i = 0; i < TYPE_PART_COUNT; i++) {
        if (!found->parts[i])
            continue;

        struct file_type part = file_type_part(found, i);
        json_t *child = entry_or_stray(admission, entry, type_parts[i].name);
        /* Older writers have other names for the parts. */
        if (!entry_by_name(&admission->known->index, entry, part.node->name))
            entry_add_name(&admission->known->index, entry, child, part.node->name);
        if (admit_field(admission, &part, child, node->has_field_id) < 0)
            return -1;
    }
    if (found->type.kind == TYPE_MAP && !node->has_field_id && !entry_is_stray(entry) &&
        !text_equal(found->repeated->name, "key_value"))
        entry_or_stray(admission, entry, found->repeated->name);
    return 0;
}

/* Appends a text that is the same for schemas that are judged the same. */
static void outline(const struct parquet_node *node, struct buf *out)
{
    const struct parquet_logical *logical = &node->logical;

    buf_printf(out, "%zu:%s %d %d %d %d %d %d %d %d %d %d %zu,", strlen(node->name), node->name,
               (int)node->repetition, (int)node->type, (int)logical->kind, logical->precision,
               logical->scale, logical->is_utc, logical->bit_width, logical->is_signed,
               node->has_field_id, node->field_id, node->child_count);
    for (size_t i = 0; i < node->child_count; i++)
        outline(&node->children[i], out);
}

int iceberg_mapping_admit(struct iceberg_mapping *mapping, const struct parquet_node *root,
                          struct error *err)
{
    struct iceberg_known *known = mapping->known;
    struct admission admission = {known, mapping->config->mapping == MAPPING_ID, err};
    CLEANUP(buf_done) struct buf key = {0};
    int result = 0;

    outline(root, &key);
    pthread_mutex_lock(&known->lock);
    if (!map_get(&known->admitted, buf_text(&key)))
        result = admit_struct(&admission, root, known->root, false);
    if (result == 0)
        map_put(&known->admitted, buf_text(&key), known);
    pthread_mutex_unlock(&known->lock);
    return result;
}
