#include "tests/unit/predicate/table.h"

#include "proto/snapshot_state.h"

#define FIELD(name, type, metadata) "{'name':'" name "','type':" type ",'metadata':{" metadata "}}"
#define PHYSICAL(name) "'delta.columnMapping.physicalName':'" name "'"
#define STRUCT(fields) "{'type':'struct','fields':[" fields "]}"

static const char *const plain_columns[][2] = {
    {"n", "long"},          {"i", "integer"},       {"f", "float"},
    {"x", "double"},        {"s", "string"},        {"b", "boolean"},
    {"bytes", "binary"},    {"date", "date"},       {"t", "timestamp"},
    {"l", "timestamp_ntz"}, {"d", "decimal(38,0)"}, {"e", "decimal(38,10)"},
    {"a.b `c`", "long"},    {"p_n", "long"},        {"p_s", "string"},
    {"p_x", "double"},      {"p_t", "timestamp"},   {"p_l", "timestamp_ntz"},
    {"p_b", "boolean"},     {"p_bytes", "binary"},  {"p_e", "decimal(38,10)"},
};

static const char *const other_columns[] = {
    FIELD("mapped", STRUCT(FIELD("inner", "'long'", PHYSICAL("col-2"))), PHYSICAL("col-1")),
    FIELD("p_mapped", "'long'", PHYSICAL("col-3")),
    FIELD("list", "{'type':'array','elementType':'long','containsNull':true}", ""),
    FIELD("wide", "'double'", "'delta.typeChanges':[{'fromType':'float','toType':'double'}]"),
    FIELD("collated", "'string'", "'__COLLATIONS':{'collated':'spark.UTF8_LCASE'}"),
    FIELD("padded", "'string'", "'__CHAR_VARCHAR_TYPE_STRING':'char(3)'"),
};

static char *requote(const char *text)
{
    char *copy = xstrdup(text);

    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

struct table_config *condition_table_new(void)
{
    CLEANUP(buf_done) struct buf fields = {0};
    json_t *partitions = json_pack("[s]", "p_mapped");

    for (size_t i = 0; i < ARRAY_LEN(plain_columns); i++) {
        buf_printf(&fields, FIELD("%s", "'%s'", "") ",", plain_columns[i][0], plain_columns[i][1]);
        if (strncmp(plain_columns[i][0], "p_", 2) == 0)
            json_array_append_new(partitions, json_string(plain_columns[i][0]));
    }
    for (size_t i = 0; i < ARRAY_LEN(other_columns); i++)
        buf_printf(&fields, "%s%s", i > 0 ? "," : "", other_columns[i]);

    CLEANUP(freep) char *quoted = xasprintf(STRUCT("%s"), fields.data);
    CLEANUP(freep) char *schema = requote(quoted);
    json_auto_t *protocol = json_pack("{sisi}", "minReaderVersion", 2, "minWriterVersion", 5);
    json_auto_t *metadata =
        json_pack("{sssos{ss}}", "schemaString", schema, "partitionColumns", partitions,
                  "configuration", "delta.columnMapping.mode", "name");
    return table_config_new(protocol, metadata);
}

int condition_parse(const char *text, struct predicate **ret_predicate, struct error *err)
{
    CLEANUP(table_config_unrefp) struct table_config *config = condition_table_new();

    return predicate_parse(text, &(struct snapshot){.config = config}, ret_predicate, err);
}

bool condition_keeps(const char *text, const char *partition_values, const char *stats)
{
    CLEANUP(predicate_freep) struct predicate *predicate = NULL;
    CLEANUP(freep) char *values = requote(partition_values);
    CLEANUP(freep) char *stats_text = stats ? requote(stats) : NULL;
    json_auto_t *stats_string = stats ? json_string(stats_text) : json_null();
    CLEANUP(freep) char *stats_json = json_dumps(stats_string, JSON_ENCODE_ANY);
    CLEANUP(buf_done) struct buf line = {0};
    struct error err;

    assert_ok(condition_parse(text, &predicate, &err));
    buf_printf(&line, "{\"path\":\"f\",\"stats\":%s,\"partitionValues\":%s}\n", stats_json, values);
    predicate_filter(predicate, &line);
    return line.length > 0;
}
