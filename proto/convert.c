#include "proto/convert.h"

#include <inttypes.h>
#include <string.h>

#include "lib/uri.h"
#include "proto/create.h"
#include "proto/data/hive.h"
#include "proto/definition.h"
#include "proto/path.h"
#include "proto/row_tracking.h"
#include "proto/schema_check.h"

/* Later files get only a count of rows, so that the commit stays within its limit. */
#define STATS_BYTES_MAX (96 * MIB)

static int check_declared(const json_t *columns, struct error *err)
{
    static const char *const keys[] = {"name", "type", NULL};
    json_auto_t *schema = json_pack("{ss so}", "type", "struct", "fields", json_deep_copy(columns));
    const char *text = NULL;
    json_t *column = NULL;
    size_t i = 0;

    json_array_foreach (columns, i, column) {
        if (!json_is_object(column))
            return error_set(err, ERR_INVALID_ARGUMENT, "each is an object: {name, type}");
        if (json_check_keys(column, keys, err) < 0 ||
            json_read_text(column, "name", JSON_REQUIRED, &text, err) < 0 ||
            json_read_text(column, "type", JSON_REQUIRED, &text, err) < 0)
            return -1;
    }
    return json_array_size(columns) > 0 ? schema_complete(schema, err) : 0;
}

int conversion_begin(struct conversion *conversion, const json_t *request, struct error *err)
{
    json_t *given = NULL;

    if (json_read_array(request, "partition_columns", JSON_OPTIONAL, &conversion->declared, err) <
            0 ||
        json_read_object(request, "properties", JSON_OPTIONAL, &given, err) < 0)
        return -1;
    if (conversion->declared && check_declared(conversion->declared, err) < 0)
        return error_wrap(err, "'partition_columns'");
    conversion->schema = json_pack("{ss s[]}", "type", "struct", "fields");
    conversion->properties = properties_spell(given);
    if (properties_complete(conversion->properties, err) < 0)
        return -1;
    if (properties_mapping(conversion->properties) == MAPPING_ID)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "the files lack the table's column ids; set " PROPERTY_MAPPING_MODE
                         " to name");
    if (properties_features(conversion->properties) & FEATURE_CHECK_CONSTRAINTS)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "a conversion reads no rows, so it cannot check a constraint; have an "
                         "engine add it afterwards");
    return 0;
}

void conversion_done(struct conversion *conversion)
{
    for (size_t i = 0; i < conversion->file_count; i++) {
        free(conversion->files[i].key);
        json_decref(conversion->files[i].partition);
        file_survey_done(&conversion->files[i].survey);
    }
    free(conversion->files);
    json_decref(conversion->properties);
    json_decref(conversion->schema);
}

static json_t *partition_names(json_t *partition)
{
    json_t *names = json_array();
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach (partition, name, value)
        json_array_append_new(names, json_string(name));
    return names;
}

static json_t *declared_field(const struct conversion *conversion, const char *name)
{
    json_auto_t *schema = json_pack("{sO?}", "fields", conversion->declared);

    return struct_field(schema, name);
}

/* The first file must agree with the request, and the others with the first. */
static int check_partition(const struct conversion *conversion, const struct convert_file *file,
                           struct error *err)
{
    const struct convert_file *first = &conversion->files[0];
    json_auto_t *names = partition_names(file->partition);
    json_auto_t *wanted = partition_names(first->partition);
    bool is_declared = json_array_size(conversion->declared) == json_array_size(names);
    CLEANUP(buf_done) struct buf text = {0};

    json_append(&text, names);
    if (!json_equal(names, wanted))
        return error_set(err, ERR_SCHEMA_MISMATCH,
                         "its folders give the partition columns %.200s, unlike those of %.300s",
                         text.data, first->key);
    if (file != first || !conversion->declared)
        return 0;
    for (size_t i = 0; i < json_array_size(names); i++)
        is_declared &= !!declared_field(conversion, json_string_value(json_array_get(names, i)));
    if (!is_declared)
        return error_set(err, ERR_SCHEMA_MISMATCH,
                         "its folders give the partition columns %.200s, and 'partition_columns' "
                         "must name exactly those",
                         text.data);
    return 0;
}

int conversion_add(struct conversion *conversion, const char *key, int64_t size,
                   int64_t modified_ms, struct error *err)
{
    if (conversion->file_count == CONVERT_FILES_MAX)
        return error_set(err, ERR_TOO_LARGE, "a conversion takes at most %d files",
                         CONVERT_FILES_MAX);
    conversion->files = array_grow(conversion->files, conversion->file_count,
                                   &conversion->file_capacity, sizeof(*conversion->files));
    struct convert_file *file = &conversion->files[conversion->file_count++];

    *file = (struct convert_file){.key = xstrdup(key), .size = size, .modified_ms = modified_ms};
    conversion->bytes += size;
    if (hive_partition_parse(key, &file->partition, err) < 0 ||
        check_partition(conversion, file, err) < 0)
        return error_wrap(err, "%.300s", key);
    return 0;
}

int conversion_survey(struct conversion *conversion, size_t index, const struct parquet_file *file,
                      struct error *err)
{
    struct convert_file *found = &conversion->files[index];

    if (file_survey_take(file, conversion->properties, found->partition, &found->survey, err) < 0)
        return error_wrap(err, "%.300s", found->key);
    return 0;
}

int conversion_merge(struct conversion *conversion, size_t index, struct error *err)
{
    struct convert_file *file = &conversion->files[index];
    struct file_survey *survey = &file->survey;

    if (file_survey_merge(conversion->schema, survey, err) < 0)
        return error_wrap(err, "%.300s clashes with a file before it", file->key);
    json_decref(TAKE(survey->schema));
    if (__builtin_add_overflow(conversion->rows, survey->row_count, &conversion->rows))
        return error_set(err, ERR_TOO_LARGE, "%.300s: its rows are too many to count", file->key);
    conversion->stats_bytes += strlen(survey->stats);
    if (conversion->stats_bytes > STATS_BYTES_MAX) {
        free(survey->stats);
        survey->stats = xasprintf("{\"numRecords\":%" PRId64 "}", survey->row_count);
    }
    return 0;
}

static json_t *infer_partition_field(const struct conversion *conversion, const char *name)
{
    enum type_kind kind = TYPE_VOID;

    for (size_t i = 0; i < conversion->file_count; i++) {
        const char *text = json_get_text(conversion->files[i].partition, name);
        if (text)
            kind = hive_type_widen(kind, text);
    }
    struct data_type type = {.kind = kind == TYPE_VOID ? TYPE_STRING : kind};
    return json_pack("{ss ss}", "name", name, "type", data_type_text(type).text);
}

/* Puts a partition column into the schema, unless the files hold it too. Appends its name. */
static int define_partition(struct conversion *conversion, const char *name, json_t *names,
                            struct error *err)
{
    json_t *declared = declared_field(conversion, name);
    json_t *field = struct_field(conversion->schema, name);
    struct data_type wanted = data_type_of(json_object_get(declared, "type"));
    struct data_type held = data_type_of(json_object_get(field, "type"));

    if (field && declared && !data_type_equal(held, wanted))
        return error_set(err, ERR_SCHEMA_MISMATCH,
                         "partition column '%.200s' is given as %s, but the files hold it as %s",
                         name, data_type_text(wanted).text, data_type_text(held).text);
    if (!field) {
        field = declared ? json_deep_copy(declared) : infer_partition_field(conversion, name);
        json_array_append_new(json_object_get(conversion->schema, "fields"), field);
    }
    json_array_append_new(names, json_string(field_name(field)));
    return 0;
}

static int define_table(struct conversion *conversion, int64_t now_ms,
                        struct table_config **ret_config, struct error *err)
{
    json_auto_t *names = json_array();
    const struct table_definition definition = {conversion->schema, names, conversion->properties,
                                                NULL};
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach (conversion->files[0].partition, name, value)
        if (define_partition(conversion, name, names, err) < 0)
            return -1;
    if (schema_complete(conversion->schema, err) < 0 ||
        schema_check_voids(conversion->schema, err) < 0)
        return -1;
    if (properties_mapping(conversion->properties) != MAPPING_NONE)
        schema_keep_names_as_physical(conversion->schema);
    return table_create_config(&definition, now_ms, ret_config, err);
}

static int spell_partition(const struct table_config *config, const struct convert_file *file,
                           json_t *values, struct error *err)
{
    const struct partition_column *column = config->partition_columns;
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach (file->partition, name, value) {
        const char *text = json_string_value(value);
        json_t *spelled = text ? hive_value_spell(column->type, text) : json_null();

        if (!spelled)
            return error_set(err, ERR_SCHEMA_MISMATCH,
                             "partition column '%.200s': '%.100s' is not a valid %s", name, text,
                             column->type_name);
        json_object_set_new(values, column->physical_name, spelled);
        column++;
    }
    return partition_values_check(config->partition_columns, config->partition_count, values, err);
}

static int write_add(const struct table_config *config, const char *table,
                     const struct convert_file *file, int64_t rows_before, struct buf *out,
                     struct error *err)
{
    CLEANUP(buf_done) struct buf path = {0};
    json_auto_t *values = json_object();

    uri_encode(&path, file->key, "/=");
    if (path_check_writable(table, path.data, err) < 0 ||
        spell_partition(config, file, values, err) < 0)
        return error_wrap(err, "%.300s", file->key);

    json_auto_t *add =
        json_pack("{ss sO sI sI sb ss}", "path", path.data, "partitionValues", values, "size",
                  (json_int_t)file->size, "modificationTime", (json_int_t)file->modified_ms,
                  "dataChange", true, "stats", file->survey.stats);
    if (row_tracking_applies(config)) {
        json_object_set_new(add, "baseRowId", json_integer(rows_before));
        json_object_set_new(add, "defaultRowCommitVersion", json_integer(0));
    }
    action_write(ACTION_ADD, add, out);
    return 0;
}

int conversion_write(struct conversion *conversion, const char *table, const struct author *author,
                     int64_t now_ms, struct buf *out, struct error *err)
{
    CLEANUP(table_config_unrefp) struct table_config *config = NULL;
    CLEANUP(transaction_freep) struct transaction *creation = xcalloc(1, sizeof(*creation));
    int64_t rows = 0;

    if (define_table(conversion, now_ms, &config, err) < 0)
        return -1;
    creation->added_files = (int64_t)conversion->file_count;
    creation->commit_info =
        json_pack("{s{sI sO sb ss} s{sI sI sI}}", "operationParameters", "numFiles",
                  (json_int_t)conversion->file_count, "partitionedBy",
                  json_object_get(config->metadata_action, "partitionColumns"), "collectStats",
                  true, "sourceFormat", "parquet", "operationMetrics", "numConvertedFiles",
                  (json_int_t)conversion->file_count, "numConvertedRows",
                  (json_int_t)conversion->rows, "numConvertedBytes", (json_int_t)conversion->bytes);
    creation->traits.digest = json_digest(creation->commit_info);
    table_create_write(config, creation, "CONVERT", author, now_ms, out);

    for (size_t i = 0; i < conversion->file_count; i++) {
        if (write_add(config, table, &conversion->files[i], rows, out, err) < 0)
            return -1;
        rows += conversion->files[i].survey.row_count;
        file_survey_done(&conversion->files[i].survey);
    }
    if (row_tracking_applies(config) && rows > 0)
        row_tracking_write_mark(rows - 1, out);
    return 0;
}

json_t *conversion_recognize(struct span commit, const struct author *author)
{
    const char *end = memchr(commit.data, '\n', commit.length);
    json_auto_t *line = NULL;
    const char *key = NULL;
    json_int_t files = 0, rows = 0, bytes = 0;
    struct error ignored;

    if (!end || json_parse_object(commit.data, (size_t)(end - commit.data), &line, &ignored) < 0 ||
        json_unpack(line, "{s{s{s[{ss s{s{sI sI sI}}}]}}}", "commitInfo", "deltad", "commits",
                    "idempotencyKey", &key, "commitInfo", "operationMetrics", "numConvertedFiles",
                    &files, "numConvertedRows", &rows, "numConvertedBytes", &bytes) < 0 ||
        !text_equal(key, author->idempotency_key))
        return NULL;
    return json_pack("{sI sI sI}", "files", files, "rows", rows, "bytes", bytes);
}
