#include "daemon/fronts/unity/table_info.h"

#include <inttypes.h>

#include "daemon/catalog/reader.h"
#include "daemon/fronts/unity/columns.h"
#include "daemon/fronts/unity/memos.h"

#define LOADS_AT_ONCE_MAX 8
/* After so many, a listing stops waiting for a storage that is down. */
#define OUTAGES_MAX 16
/* A larger schema is described off the loop. */
#define LOOP_SCHEMA_BYTES_MAX (16 * KIB)

/* It keeps two actions and not their snapshot, so that a page holds no table's files in memory. */
struct table_info {
    struct table_infos *infos;
    char *name;
    char *location;
    struct uuid_text id;
    bool managed;
    int64_t created_ms;
    struct storage *storage;

    json_t *protocol;
    json_t *metadata;
    int64_t updated_ms;
    char *unreadable;
};

struct table_infos {
    struct front_call *call;
    enum info_reply reply;
    char *next_page_token;
    struct table_info *items;
    size_t count, capacity;
    size_t started, loading;
    size_t outages;
    const struct storage *down;
};

static void table_infos_free(void *own)
{
    struct table_infos *infos = own;

    for (size_t i = 0; i < infos->count; i++) {
        struct table_info *info = &infos->items[i];
        free(info->name);
        free(info->location);
        free(info->unreadable);
        json_decref(info->protocol);
        json_decref(info->metadata);
    }
    free(infos->items);
    free(infos->next_page_token);
    free(infos);
}

struct table_infos *table_infos_new(struct front_call *call, enum info_reply reply)
{
    struct table_infos *infos = xmalloc(sizeof(*infos));

    *infos = (struct table_infos){.call = call, .reply = reply};
    api_own(call, infos, table_infos_free);
    return infos;
}

void table_infos_add(struct table_infos *infos, const struct table *table)
{
    infos->items = array_grow(infos->items, infos->count, &infos->capacity, sizeof(*infos->items));
    infos->items[infos->count++] = (struct table_info){.infos = infos,
                                                       .name = xstrdup(table->name),
                                                       .location = xstrdup(table->location),
                                                       .id = table->id,
                                                       .managed = table->managed,
                                                       .created_ms = table->created_ms};
}

json_t *describe_name_parts(const char *name)
{
    const char *schema = strchr(name, '.') + 1;
    const char *table = strchr(schema, '.') + 1;

    return json_pack("{ss ss% ss%}", "name", table, "catalog_name", name,
                     (size_t)(schema - name - 1), "schema_name", schema,
                     (size_t)(table - schema - 1));
}

const char *table_type_word(bool managed)
{
    return managed ? "MANAGED" : "EXTERNAL";
}

json_t *describe_table_properties(const json_t *protocol, const json_t *metadata)
{
    static const char *const versions[] = {"minReaderVersion", "minWriterVersion"};
    const json_t *features = json_object_get(protocol, "writerFeatures");
    json_t *properties = json_object();
    const char *key;
    json_t *value;

    json_object_foreach (json_object_get(metadata, "configuration"), key, value)
        if (json_is_string(value))
            json_object_set(properties, key, value);
    for (size_t i = 0; i < ARRAY_LEN(versions); i++) {
        CLEANUP(freep) char *name = xasprintf("delta.%s", versions[i]);
        int64_t version = json_integer_value(json_object_get(protocol, versions[i]));
        json_object_set_new(properties, name, json_sprintf("%" PRId64, version));
    }
    for (size_t i = 0; i < json_array_size(features); i++) {
        const char *feature = json_string_value(json_array_get(features, i));
        CLEANUP(freep) char *name = feature ? xasprintf("delta.feature.%s", feature) : NULL;
        if (name)
            json_object_set_new(properties, name, json_string("supported"));
    }
    return properties;
}

static json_t *describe(const struct table_info *info)
{
    const char *unreadable = info->unreadable;
    json_t *described = describe_name_parts(info->name);
    json_t *columns = NULL;
    struct error err;
    json_int_t created_ms =
        info->created_ms > 0 ? info->created_ms
                             : json_integer_value(json_object_get(info->metadata, "createdTime"));

    if (!unreadable && unity_describe_columns(info->metadata, &columns, &err) < 0)
        unreadable = err.message;
    json_object_update_new(
        described,
        json_pack("{ss ss ss ss ss ss* sI sI so so}", "full_name", info->name, "table_id",
                  info->id.text, "table_type", table_type_word(info->managed), "data_source_format",
                  "DELTA", "storage_location", info->location, "comment",
                  json_get_text(info->metadata, "description"), "created_at", created_ms,
                  "updated_at", (json_int_t)MAX(info->updated_ms, created_ms), "columns",
                  unreadable ? json_array() : columns, "properties",
                  unreadable ? json_pack("{ss}", PROPERTY_UNREADABLE, unreadable)
                             : describe_table_properties(info->protocol, info->metadata)));
    return described;
}

static int write_reply(struct front_call *call, UNUSED struct error *err)
{
    const struct table_infos *infos = api_of(call)->own;
    bool page = infos->reply == INFO_PAGE;

    buf_puts(&call->reply, page ? "{\"tables\":[" : "");
    for (size_t i = 0; i < infos->count; i++) {
        json_auto_t *described = describe(&infos->items[i]);
        buf_puts(&call->reply, i > 0 ? "," : "");
        json_append(&call->reply, described);
    }
    if (page) {
        json_auto_t *token = json_pack("s?", infos->next_page_token);
        buf_puts(&call->reply, "],\"next_page_token\":");
        json_append(&call->reply, token);
        buf_putc(&call->reply, '}');
    }
    return 0;
}

/* False for a reply that is not kept. */
static bool find_memo_key(const struct table_infos *infos, struct memo_key *ret_key)
{
    const struct table_info *info = infos->items;

    if (infos->reply != INFO_LOOKUP || info->unreadable)
        return false;
    *ret_key = (struct memo_key){info->id.text, info->name, info->protocol, info->metadata,
                                 info->updated_ms};
    return true;
}

static int send_reply(struct front_call *call, UNUSED struct error *err)
{
    struct memo_key key;

    if (find_memo_key(api_of(call)->own, &key))
        memos_put(call->services->memos, &key, buf_text(&call->reply));
    return call_reply_buffer(call, "application/json");
}

static bool is_small(const struct table_infos *infos)
{
    return infos->reply != INFO_PAGE &&
           json_string_length(json_object_get(infos->items[0].metadata, "schemaString")) <=
               LOOP_SCHEMA_BYTES_MAX;
}

static void finish(struct table_infos *infos)
{
    struct front_call *call = infos->call;
    struct memo_key key;
    const char *memo = find_memo_key(infos, &key) ? memos_get(call->services->memos, &key) : NULL;

    if (memo) {
        buf_puts(&call->reply, memo);
        call_reply_buffer(call, "application/json");
    } else if (is_small(infos)) {
        write_reply(call, &call->err);
        send_reply(call, &call->err);
    } else if (call_offload(call, write_reply, send_reply, &call->err) < 0) {
        call_fail(call, &call->err);
    }
}

static void load_more(struct table_infos *infos);

static void loaded(void *context, const struct table_state *state, const struct error *err)
{
    struct table_info *info = context;
    struct table_infos *infos = info->infos;

    infos->loading--;
    if (!err) {
        const struct snapshot_summary *summary = snapshot_summary(state->snapshot);
        info->protocol = json_incref(summary->protocol);
        info->metadata = json_incref(summary->metadata);
        info->updated_ms = table_state_time(state).epoch_ms;
    } else if (infos->reply == INFO_LOOKUP && err->kind->status >= 500) {
        call_fail(infos->call, err);
        return;
    } else {
        info->unreadable = xstrdup(err->message);
        if (err->kind == ERR_STORE_UNAVAILABLE && ++infos->outages >= OUTAGES_MAX)
            infos->down = info->storage;
    }
    load_more(infos);
}

static int start_load(struct table_info *info, struct error *err)
{
    const struct services *services = info->infos->call->services;

    if (storages_find(services->storages, info->location, &info->storage, err) < 0)
        return -1;
    if (info->storage == info->infos->down)
        return error_set(err, ERR_STORE_UNAVAILABLE, "storage %s is unavailable",
                         info->storage->config->name);
    const struct snapshot_query query = {info->storage, info->location, false, NEWEST_VERSION};
    info->infos->loading++;
    readers_get(services->readers, &query, loaded, info);
    return 0;
}

static void load_more(struct table_infos *infos)
{
    struct error err;

    while (infos->started < infos->count && infos->loading < LOADS_AT_ONCE_MAX) {
        struct table_info *info = &infos->items[infos->started++];
        if (start_load(info, &err) < 0)
            info->unreadable = xstrdup(err.message);
    }
    if (infos->loading == 0)
        finish(infos);
}

int table_infos_reply(struct table_infos *infos, const char *next_page_token)
{
    infos->next_page_token = xstrdup(next_page_token);
    load_more(infos);
    return 0;
}
