#include "daemon/fronts/unity/columns.h"

#include <inttypes.h>

#include "lib/text.h"
#include "proto/errors.h"
#include "proto/schema.h"

/* `sql` is there only where Spark's SQL and the log differ. */
static const struct {
    const char *name;
    const char *sql;
} type_words[] = {
    [TYPE_UNKNOWN] = {"USER_DEFINED_TYPE", NULL},
    [TYPE_BYTE] = {"BYTE", "tinyint"},
    [TYPE_SHORT] = {"SHORT", "smallint"},
    [TYPE_INTEGER] = {"INT", "int"},
    [TYPE_LONG] = {"LONG", "bigint"},
    [TYPE_FLOAT] = {"FLOAT", NULL},
    [TYPE_DOUBLE] = {"DOUBLE", NULL},
    [TYPE_DECIMAL] = {"DECIMAL", NULL},
    [TYPE_STRING] = {"STRING", NULL},
    [TYPE_BINARY] = {"BINARY", NULL},
    [TYPE_BOOLEAN] = {"BOOLEAN", NULL},
    [TYPE_DATE] = {"DATE", NULL},
    [TYPE_TIMESTAMP] = {"TIMESTAMP", NULL},
    [TYPE_TIMESTAMP_NTZ] = {"TIMESTAMP_NTZ", NULL},
    [TYPE_VARIANT] = {"VARIANT", NULL},
    [TYPE_VOID] = {"NULL", NULL},
    [TYPE_STRUCT] = {"STRUCT", NULL},
    [TYPE_ARRAY] = {"ARRAY", NULL},
    [TYPE_MAP] = {"MAP", NULL},
};

static void write_identifier(struct buf *out, const char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

    if (name[strspn(name, plain)] == '\0' && strcspn(name, "0123456789") > 0) {
        buf_puts(out, name);
        return;
    }
    buf_putc(out, '`');
    for (; *name; name++) {
        if (*name == '`')
            buf_putc(out, '`');
        buf_putc(out, *name);
    }
    buf_putc(out, '`');
}

/* Recurses no deeper than JSON_DEPTH_MAX. */
static void write_sql_type(struct buf *out, const json_t *type)
{
    struct data_type data_type = data_type_of(type);
    const json_t *fields = json_object_get(type, "fields");

    if (data_type.kind == TYPE_STRUCT) {
        buf_puts(out, "struct<");
        for (size_t i = 0; i < json_array_size(fields); i++) {
            buf_puts(out, i > 0 ? "," : "");
            write_identifier(out, field_name(json_array_get(fields, i)));
            buf_putc(out, ':');
            write_sql_type(out, json_object_get(json_array_get(fields, i), "type"));
        }
        buf_putc(out, '>');
    } else if (data_type.kind == TYPE_ARRAY) {
        buf_puts(out, "array<");
        write_sql_type(out, json_object_get(type, type_parts[PART_ELEMENT].type_key));
        buf_putc(out, '>');
    } else if (data_type.kind == TYPE_MAP) {
        buf_puts(out, "map<");
        write_sql_type(out, json_object_get(type, type_parts[PART_KEY].type_key));
        buf_putc(out, ',');
        write_sql_type(out, json_object_get(type, type_parts[PART_VALUE].type_key));
        buf_putc(out, '>');
    } else if (type_words[data_type.kind].sql) {
        buf_puts(out, type_words[data_type.kind].sql);
    } else {
        buf_puts(out, json_is_string(type) ? json_string_value(type) : "unknown");
    }
}

static json_t *describe_column(const json_t *field, size_t position, const json_t *partitions)
{
    const json_t *type = json_object_get(field, "type");
    struct data_type data_type = data_type_of(type);
    const char *comment = json_string_value(field_metadata(field, "comment"));
    CLEANUP(buf_done) struct buf sql = {0};
    CLEANUP(buf_done) struct buf spelt = {0};

    write_sql_type(&sql, type);
    json_append(&spelt, field);
    json_t *column =
        json_pack("{ss ss ss ss si si sI sb ss*}", "name", field_name(field), "type_name",
                  type_words[data_type.kind].name, "type_text", buf_text(&sql), "type_json",
                  buf_text(&spelt), "type_precision", data_type.precision, "type_scale",
                  data_type.scale, "position", (json_int_t)position, "nullable",
                  !json_is_false(json_object_get(field, "nullable")), "comment", comment);
    for (size_t i = 0; i < json_array_size(partitions); i++)
        if (text_equal(json_string_value(json_array_get(partitions, i)), field_name(field)))
            json_object_set_new(column, "partition_index", json_integer((json_int_t)i));
    return column;
}

/* Polars refuses a column with any other metadata, such as the id of column mapping. */
static int keep_text_metadata(json_t *field, UNUSED void *context)
{
    json_t *metadata = json_object_get(field, "metadata");
    const char *key;
    json_t *value;
    void *next;

    json_object_foreach_safe (metadata, next, key, value)
        if (!json_is_string(value))
            json_object_del(metadata, key);
    return 0;
}

int unity_describe_columns(const json_t *metadata, json_t **ret_columns, struct error *err)
{
    const char *text = json_get_text(metadata, "schemaString");
    const json_t *partitions = json_object_get(metadata, "partitionColumns");
    CLEANUP(json_decrefp) json_t *schema = NULL;

    if (text && json_parse_object(text, strlen(text), &schema, err) < 0) {
        err->kind = ERR_CORRUPT_LOG;
        return error_wrap(err, "the table's schema");
    }
    schema_each_field(schema, keep_text_metadata, NULL);
    const json_t *fields = json_object_get(schema, "fields");
    *ret_columns = json_array();
    for (size_t i = 0; i < json_array_size(fields); i++)
        json_array_append_new(*ret_columns,
                              describe_column(json_array_get(fields, i), i, partitions));
    return 0;
}

static int type_by_name(const json_t *column, json_t *field, struct error *err)
{
    const char *name = json_get_text(column, "type_name");
    int64_t precision = 10;
    int64_t scale = 0;

    if (json_read_int(column, "type_precision", JSON_OPTIONAL, &precision, err) < 0 ||
        json_read_int(column, "type_scale", JSON_OPTIONAL, &scale, err) < 0)
        return -1;
    for (enum type_kind kind = TYPE_BYTE; kind < TYPE_STRUCT; kind++) {
        if (!text_equal(name, type_words[kind].name))
            continue;
        json_t *type = kind == TYPE_DECIMAL
                           ? json_sprintf("decimal(%" PRId64 ",%" PRId64 ")", precision, scale)
                           : json_string(data_type_text((struct data_type){.kind = kind}).text);
        json_object_set_new(field, "type", type);
        return 0;
    }
    return error_set(err, ERR_INVALID_ARGUMENT,
                     "give 'type_json', or the 'type_name' of a Delta type that is not nested");
}

/* Clients put a whole field in `type_json`, or only its type, or nothing of use. */
static int read_type(const json_t *column, json_t *field, struct error *err)
{
    const char *text = "";
    CLEANUP(json_decrefp) json_t *given = NULL;

    if (json_read_text(column, "type_json", JSON_OPTIONAL, &text, err) < 0)
        return -1;
    text += strspn(text, " \t\r\n");
    if (*text == '"')
        given = json_loads(text, JSON_DECODE_ANY, NULL);
    else if (*text == '{' && json_parse_object(text, strlen(text), &given, err) < 0)
        return error_wrap(err, "'type_json'");

    if (json_object_get(given, "name"))
        json_object_update_existing(field, given);
    else if (json_is_string(given) || json_object_size(given) > 0)
        json_object_set(field, "type", given);
    else
        return type_by_name(column, field, err);
    return 0;
}

static int read_column(const json_t *column, json_t *fields, json_t *partitions, struct error *err)
{
    json_t *field = json_pack("{sn sn sb s{}}", "name", "type", "nullable", true, "metadata");
    const char *name = NULL;
    const char *comment = NULL;
    int64_t index = -1;

    json_array_append_new(fields, field);
    if (json_read_text(column, "name", JSON_REQUIRED, &name, err) < 0 ||
        json_read_text(column, "comment", JSON_OPTIONAL, &comment, err) < 0 ||
        json_read_int(column, "partition_index", JSON_OPTIONAL, &index, err) < 0 ||
        read_type(column, field, err) < 0)
        return -1;
    /* Clients send `true` when they were told nothing, so either place can forbid nulls. */
    bool nullable = !json_is_false(json_object_get(field, "nullable")) &&
                    !json_is_false(json_object_get(column, "nullable"));
    json_object_set_new(field, "name", json_string(name));
    json_object_set_new(field, "nullable", json_boolean(nullable));
    if (!json_is_object(json_object_get(field, "metadata")))
        json_object_set_new(field, "metadata", json_object());
    if (comment && *comment)
        json_object_set_new(json_object_get(field, "metadata"), "comment", json_string(comment));
    if (index < 0)
        return 0;
    if (!json_is_null(json_array_get(partitions, (size_t)index)))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "'partition_index' %" PRId64 " is used twice, or is too large", index);
    json_array_set_new(partitions, (size_t)index, json_string(name));
    return 0;
}

int unity_read_columns(const json_t *columns, json_t **ret_schema, json_t **ret_partition_columns,
                       struct error *err)
{
    CLEANUP(json_decrefp) json_t *fields = json_array();
    CLEANUP(json_decrefp) json_t *by_index = json_array();
    size_t count = json_array_size(columns);

    for (size_t i = 0; i < count; i++)
        json_array_append_new(by_index, json_null());
    for (size_t i = 0; i < count; i++)
        if (read_column(json_array_get(columns, i), fields, by_index, err) < 0)
            return error_wrap(err, "columns[%zu]", i);

    *ret_schema = json_pack("{ss sO}", "type", "struct", "fields", fields);
    *ret_partition_columns = json_array();
    for (size_t i = 0; i < count; i++)
        if (json_is_string(json_array_get(by_index, i)))
            json_array_append(*ret_partition_columns, json_array_get(by_index, i));
    return 0;
}
