#include "proto/data/survey.h"

#include "lib/parquet/footer_stats.h"
#include "lib/text.h"
#include "proto/data/infer.h"
#include "proto/data/stats.h"
#include "proto/field_index.h"

static const char *unreadable_in_place(const struct parquet_node *node)
{
    switch (node->logical.kind) {
    case PARQUET_LOGICAL_TIMESTAMP:
        return node->logical.unit == PARQUET_NANOS ? "timestamps in nanoseconds" : NULL;
    case PARQUET_LOGICAL_FLOAT16:
        return "16-bit floats";
    case PARQUET_LOGICAL_VARIANT:
        return parquet_child(node, "typed_value") ? "shredded variants" : NULL;
    default:
        return NULL;
    }
}

static int check_types(const struct parquet_node *node, struct error *err)
{
    CLEANUP(buf_done) struct buf path = {0};
    const char *what = unreadable_in_place(node);

    if (what) {
        parquet_node_path(&path, node);
        return error_set(err, ERR_INVALID_SCHEMA,
                         "column '%.300s' has %s, which cannot join a table without being "
                         "rewritten",
                         buf_text(&path), what);
    }
    for (size_t i = 0; i < node->child_count; i++)
        if (check_types(&node->children[i], err) < 0)
            return -1;
    return 0;
}

/* By the file's own schema, since the table's is not known before every footer has been read. */
static char *spell_stats(const struct parquet_file *file, json_t *schema, json_t *properties,
                         const json_t *partition)
{
    CLEANUP(footer_stats_done) struct footer_stats found = footer_stats_of(file);
    CLEANUP(freep)
    struct partition_column *columns = xcalloc(json_object_size(partition) + 1, sizeof(*columns));
    struct table_config config = {
        .schema = schema, .properties = properties, .partition_columns = columns};
    struct buf text = {0};
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach ((json_t *)partition, name, value)
        columns[config.partition_count++].field = struct_field(schema, name);
    stats_write(&config, &(struct file_stats){file->root, found.columns, file->row_count, NULL},
                &text);
    return buf_take(&text);
}

int file_survey_take(const struct parquet_file *file, json_t *properties, const json_t *partition,
                     struct file_survey *ret_survey, struct error *err)
{
    json_t *schema = NULL;

    if (check_types(file->root, err) < 0 || schema_infer(file->root, &schema, err) < 0)
        return -1;
    *ret_survey = (struct file_survey){schema, file->row_count,
                                       spell_stats(file, schema, properties, partition)};
    return 0;
}

void file_survey_done(struct file_survey *survey)
{
    json_decref(TAKE(survey->schema));
    free(TAKE(survey->stats));
}

/* `merged` has every field of `type`. */
static int check_case(struct field_index *index, const json_t *merged, const json_t *type,
                      struct error *err)
{
    json_t *field = NULL;
    size_t i = 0;

    if (json_equal(merged, type))
        return 0;
    for (i = 0; i < TYPE_PART_COUNT; i++) {
        const json_t *part = json_object_get(type, type_parts[i].type_key);
        if (part &&
            check_case(index, json_object_get(merged, type_parts[i].type_key), part, err) < 0)
            return -1;
    }
    json_array_foreach (json_object_get(type, "fields"), i, field) {
        const json_t *known = field_index_find(index, merged, field_name(field));

        if (!text_equal(field_name(known), field_name(field)))
            return error_set(err, ERR_INVALID_SCHEMA,
                             "a column is called both '%.200s' and '%.200s'", field_name(known),
                             field_name(field));
        if (check_case(index, json_object_get(known, "type"), json_object_get(field, "type"), err) <
            0)
            return -1;
    }
    return 0;
}

int file_survey_merge(json_t *schema, const struct file_survey *survey, struct error *err)
{
    CLEANUP(field_index_done) struct field_index index = {0};
    bool changed = false;

    if (json_equal(schema, survey->schema))
        return 0;
    if (schema_merge(schema, survey->schema, &changed, err) < 0)
        return -1;
    return check_case(&index, schema, survey->schema, err);
}
