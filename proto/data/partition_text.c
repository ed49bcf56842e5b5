#include "proto/data/partition_text.h"

#include <string.h>

#include "lib/text.h"
#include "proto/partition.h"
#include "proto/scalar_json.h"

#define HIVE_ESCAPED "\"#%'*/:=?\\\x7F{[]^"
#define FOLDER_NAME_BYTES_MAX 200
#define FOLDERS_BYTES_MAX 600 /* a key of S3 has 1024 */

/* NULL if it has no spelling. */
static json_t *spell_value(const struct layout_field *field, struct parquet_bytes value)
{
    CLEANUP(buf_done) struct buf text = {0};

    if (value.length == 0)
        return json_null();
    if (field->type.kind == TYPE_STRING || field->type.kind == TYPE_BINARY)
        return memchr(value.data, '\0', value.length) ? NULL
                                                      : json_stringn(value.data, value.length);
    if (!scalar_write(&text, field->node, (struct span){value.data, value.length},
                      SCALAR_PARTITION))
        return NULL;
    return json_loadb(text.data, text.length, JSON_DECODE_ANY, NULL);
}

int partition_values_spell(const struct layout *layout, const struct parquet_bytes *values,
                           json_t **ret_values, struct error *err)
{
    json_auto_t *spelled = json_object();

    for (size_t i = 0; i < layout->config->partition_count; i++) {
        const struct layout_field *field = layout->columns[layout->partition_columns[i]];
        const char *key = layout->config->partition_columns[i].physical_name;
        bool is_text = field->node->type == PARQUET_BYTE_ARRAY;

        if (values[i].length == 0 && !field->nullable)
            return error_set(err, ERR_SCHEMA_MISMATCH,
                             "partition column '%.200s' is NOT NULL, and an empty partition value "
                             "counts as null",
                             field->path);
        if (json_object_set_new(spelled, key, spell_value(field, values[i])) < 0)
            return error_set(
                err, ERR_SCHEMA_MISMATCH,
                "partition column '%.200s' has a value that the log cannot hold: %s", field->path,
                is_text ? "it has a NUL or is not UTF-8" : "its year is not from 1 to 9999");
    }
    *ret_values = TAKE(spelled);
    return 0;
}

/* Stops at the first whole character at or past `end`. */
static void write_escaped(struct buf *out, const char *text, size_t end)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (out->length >= end && (*at & 0xC0) != 0x80)
            return;
        if (*at < ' ' || strchr(HIVE_ESCAPED, *at))
            buf_printf(out, "%%%02X", *at);
        else
            buf_putc(out, (char)*at);
    }
}

void partition_folder_write(const struct table_config *config, const json_t *values,
                            struct buf *out)
{
    size_t start = out->length;

    for (size_t i = 0; i < config->partition_count; i++) {
        const char *name = config->partition_columns[i].physical_name;
        const char *value = json_get_text(values, name);
        size_t end = out->length + FOLDER_NAME_BYTES_MAX;

        if (end - start > FOLDERS_BYTES_MAX)
            return;
        write_escaped(out, name, end);
        buf_putc(out, '=');
        write_escaped(out, value && *value ? value : NULL_FOLDER, end);
        buf_putc(out, '/');
    }
}
