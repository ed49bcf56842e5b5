#include "daemon/fronts/unity/delta_body.h"

#include "daemon/fronts/unity/table_info.h"
#include "proto/feature.h"

/* A longer schema is spelt off the loop. */
#define LOOP_SCHEMA_BYTES_MAX (16 * KIB)

struct digest_text delta_etag(const struct snapshot *snapshot)
{
    const struct snapshot_summary *summary = snapshot_summary(snapshot);
    const json_t *metadata = summary->metadata;
    json_auto_t *defining = json_array();

    /* A checkpoint and a commit differ in which empty fields they leave out. */
    static const char *const keys[] = {"id", "description", "schemaString", "partitionColumns",
                                       "configuration"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        json_t *value = json_object_get(metadata, keys[i]);
        bool empty =
            json_string_length(value) + json_array_size(value) + json_object_size(value) == 0;
        json_array_append_new(defining, empty ? json_null() : json_incref(value));
    }
    struct protocol protocol = protocol_of(summary->protocol);
    json_array_append_new(defining, json_pack("[III]", (json_int_t)protocol.reader_version,
                                              (json_int_t)protocol.writer_version,
                                              (json_int_t)protocol.features));
    struct digest digest = json_digest(defining);
    return digest_hex(&digest);
}

/* In place. A field's metadata is its writer's, whatever its keys look like. */
static void respell_type(json_t *type)
{
    static const char *const spellings[][2] = {
        {"elementType", "element-type"},
        {"containsNull", "contains-null"},
        {"keyType", "key-type"},
        {"valueType", "value-type"},
        {"valueContainsNull", "value-contains-null"},
    };
    json_t *field = NULL;
    size_t i = 0;

    if (!json_is_object(type))
        return;
    json_array_foreach (json_object_get(type, "fields"), i, field) {
        if (!json_is_object(json_object_get(field, "metadata")))
            json_object_set_new(field, "metadata", json_object());
        respell_type(json_object_get(field, "type"));
    }
    for (i = 0; i < ARRAY_LEN(spellings); i++) {
        json_t *part = json_object_get(type, spellings[i][0]);
        if (!part)
            continue;
        respell_type(part);
        json_object_set(type, spellings[i][1], part);
        json_object_del(type, spellings[i][0]);
    }
}

static const json_t *schema_text(const struct snapshot *snapshot)
{
    return json_object_get(snapshot_summary(snapshot)->metadata, "schemaString");
}

int delta_columns(const struct snapshot *snapshot, json_t **ret_columns, struct error *err)
{
    const json_t *text = schema_text(snapshot);

    if (!json_is_string(text) ||
        json_parse_object(json_string_value(text), json_string_length(text), ret_columns, err) < 0)
        return error_set(err, ERR_CORRUPT_LOG, "the table's schemaString is no JSON object");
    respell_type(*ret_columns);
    return 0;
}

/* Adds what the snapshot says to the reply that is begun in `json`. */
static int describe_snapshot(struct front_call *call, struct error *err)
{
    const struct snapshot *snapshot = call->state.snapshot;
    const struct snapshot_summary *summary = snapshot_summary(snapshot);
    json_t *partitions = json_object_get(summary->metadata, "partitionColumns");
    json_t *metadata = json_object_get(call->json, "metadata");
    json_t *columns = NULL;

    if (delta_columns(snapshot, &columns, err) < 0)
        return -1;
    json_object_update_new(
        metadata,
        json_pack("{ss sI so so so}", "etag", delta_etag(snapshot).text, "updated-time",
                  (json_int_t)summary->timestamp_ms, "columns", columns, "partition-columns",
                  json_is_array(partitions) ? json_incref(partitions) : json_array(), "properties",
                  describe_table_properties(summary->protocol, summary->metadata)));
    return 0;
}

static int reply_described(struct front_call *call, UNUSED struct error *err)
{
    return call_reply(call, 200, json_incref(call->json));
}

int reply_delta_table(struct front_call *call, struct error *err)
{
    const struct table *table = catalog_at(call->services->catalog, call->location);
    const struct snapshot_summary *summary = snapshot_summary(call->state.snapshot);

    if (!table)
        return error_set(err, ERR_TABLE_NOT_FOUND, "table %s has been dropped", call->name);
    json_int_t created_ms = table->created_ms;
    if (created_ms == 0)
        created_ms = json_integer_value(json_object_get(summary->metadata, "createdTime"));

    /* A commit is in the log before it is answered, so none is ever left to list. */
    json_decref(call->json);
    call->json = json_pack("{s{ss ss ss sI} s[] sI}", "metadata", "table-type",
                           table_type_word(table->managed), "table-uuid", table->id.text,
                           "location", table->location, "created-time", created_ms, "commits",
                           "latest-table-version", (json_int_t)summary->version);
    if (json_string_length(schema_text(call->state.snapshot)) > LOOP_SCHEMA_BYTES_MAX)
        return call_offload(call, describe_snapshot, reply_described, err);
    return describe_snapshot(call, err) < 0 ? -1 : reply_described(call, err);
}
