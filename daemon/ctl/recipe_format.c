#include <ctype.h>
#include <string.h>

#include "daemon/ctl/recipe.h"
#include "lib/xml.h"

static bool is_plain_word(const char *text)
{
    for (; *text; text++)
        if (!isalnum((unsigned char)*text) && !strchr("/._-=:+", *text))
            return false;
    return true;
}

/* Between two `quote`s, with `escape` in place of each one inside. */
static void append_quoted(struct buf *out, const char *text, char quote, const char *escape)
{
    buf_putc(out, quote);
    for (; *text; text++) {
        if (*text == quote)
            buf_puts(out, escape);
        else
            buf_putc(out, *text);
    }
    buf_putc(out, quote);
}

void quote_for_shell(struct buf *out, const char *text)
{
    if (is_plain_word(text))
        buf_puts(out, text);
    else
        append_quoted(out, text, '\'', "'\\''");
}

void quote_java_option(struct buf *out, const char *text)
{
    if (is_plain_word(text)) {
        buf_puts(out, text);
        return;
    }
    buf_putc(out, '"');
    for (; *text; text++)
        buf_printf(out, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    buf_putc(out, '"');
}

/* Some readers take a properties file as Latin-1 and others as UTF-8, so it is kept to ASCII. JSON
 * has the same escapes, except that Java knows no \b. */
static void append_property_value(struct buf *out, const json_t *value)
{
    CLEANUP(freep) char *quoted = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    const char *end = quoted + strlen(quoted) - 1;

    if (strchr(" =:", quoted[1]))
        buf_putc(out, '\\');
    for (const char *at = quoted + 1; at < end; at++) {
        if (*at != '\\')
            buf_putc(out, *at);
        else if (*++at == 'b')
            buf_puts(out, "\\u0008");
        else
            buf_printf(out, "%s%c", *at == '"' ? "" : "\\", *at);
    }
}

static void append_properties(struct buf *out, json_t *settings, char separator)
{
    const char *key;
    json_t *value;

    json_object_foreach (settings, key, value) {
        buf_printf(out, "%s%c", key, separator);
        append_property_value(out, value);
        buf_putc(out, '\n');
    }
}

void format_spark_defaults(struct buf *out, json_t *settings)
{
    append_properties(out, settings, ' ');
}

void format_properties(struct buf *out, json_t *settings)
{
    append_properties(out, settings, '=');
}

void format_json(struct buf *out, json_t *settings)
{
    CLEANUP(freep) char *text = json_dumps(settings, JSON_INDENT(2));

    buf_printf(out, "%s\n", text);
}

static void append_duckdb_secret(struct buf *out, const char *name, const char *type,
                                 json_t *settings)
{
    const char *key;
    json_t *value;

    buf_printf(out, "CREATE OR REPLACE SECRET %s (\n    TYPE %s", name, type);
    json_object_foreach (settings, key, value) {
        buf_printf(out, ",\n    %s ", key);
        append_quoted(out, json_string_value(value), '\'', "''");
    }
    buf_puts(out, "\n);\n");
}

void format_duckdb_secret(struct buf *out, json_t *settings)
{
    append_duckdb_secret(out, "deltad", "s3", settings);
}

/* Up to the options. DuckDB reserves the name "main". */
static void begin_duckdb_attach(struct buf *out, const char *catalog, const char *alias_prefix)
{
    CLEANUP(freep) char *alias = xasprintf("%s_%s", alias_prefix, catalog);

    buf_puts(out, "ATTACH ");
    append_quoted(out, catalog, '\'', "''");
    buf_puts(out, " AS ");
    append_quoted(out, alias, '"', "\"\"");
}

void format_duckdb_unity(struct buf *out, json_t *settings)
{
    json_auto_t *secret = json_copy(settings);

    json_object_del(secret, "CATALOG");
    append_duckdb_secret(out, "deltad_unity", "unity_catalog", secret);
    begin_duckdb_attach(out, json_get_text(settings, "CATALOG"), "deltad");
    buf_puts(out, " (TYPE unity_catalog, SECRET deltad_unity, DEFAULT_SCHEMA 'default');\n");
}

void format_duckdb_iceberg(struct buf *out, json_t *settings)
{
    json_auto_t *secret = json_pack("{sO}", "TOKEN", json_object_get(settings, "TOKEN"));

    append_duckdb_secret(out, "deltad_iceberg", "iceberg", secret);
    begin_duckdb_attach(out, json_get_text(settings, "CATALOG"), "iceberg");
    buf_puts(out, " (TYPE iceberg, SECRET deltad_iceberg, ENDPOINT ");
    append_quoted(out, json_get_text(settings, "ENDPOINT"), '\'', "''");
    buf_puts(out, ");\n");
}

void format_hadoop_xml(struct buf *out, json_t *settings)
{
    const char *key;
    json_t *value;

    buf_puts(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<configuration>\n");
    json_object_foreach (settings, key, value) {
        buf_puts(out, "  <property>\n    ");
        xml_element(out, "name", key);
        buf_puts(out, "\n    ");
        xml_element(out, "value", json_string_value(value));
        buf_puts(out, "\n  </property>\n");
    }
    buf_puts(out, "</configuration>\n");
}
