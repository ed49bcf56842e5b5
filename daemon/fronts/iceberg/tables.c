/* A table's metadata, and the key with which to read its files. */
#include <inttypes.h>

#include "daemon/fronts/iceberg/exports.h"
#include "daemon/fronts/iceberg/routes.h"
#include "daemon/fronts/keys.h"

/* The gateway accepts any, but a client without one asks AWS. */
#define ANY_REGION "us-east-1"

/* NULL for a table in a folder, which clients read as it is. */
static json_t *vend_config(struct front_call *call, const struct table *table)
{
    const struct key_terms terms = key_terms_for(call, table, VERB_READ);

    if (!key_is_needed(&terms))
        return NULL;
    api_of(call)->action = "vend";
    api_of(call)->effect = EFFECT_WRITE;

    CLEANUP(vended_key_done) struct vended_key key = key_issue(call, &terms);
    CLEANUP(freep) char *url = key_gateway_url(call);
    return json_pack("{ss ss ss ss ss ss ss so}", "s3.endpoint", url, "s3.path-style-access",
                     "true", "s3.region", ANY_REGION, "client.region", ANY_REGION,
                     "s3.access-key-id", key.id, "s3.secret-access-key", key.secret.text,
                     "s3.session-token", key.session_token, "s3.session-token-expires-at-ms",
                     json_sprintf("%" PRId64, terms.expires_ms));
}

static json_t *storage_credentials(const struct table *table, json_t *config)
{
    return config ? json_pack("[{ss sO}]", "prefix", table->location, "config", config)
                  : json_array();
}

/* Older clients look for the key in `config`, and newer ones in `storage-credentials`. */
static void export_ready(void *context, const struct iceberg_export *export,
                         const struct error *err)
{
    struct front_call *call = context;
    const struct table *table = NULL;

    if (err || call_find_table(call, &table, &call->err) < 0) {
        call_fail(call, err ? err : &call->err);
        return;
    }
    json_auto_t *config = vend_config(call, table);
    json_t *reply =
        json_pack("{ss sO so}", "metadata-location", export->location, "metadata", export->metadata,
                  "config", config ? json_incref(config) : json_object());

    if (config)
        json_object_set_new(reply, "storage-credentials", storage_credentials(table, config));
    call_reply(call, 200, reply);
}

int iceberg_load_table(struct front_call *call, UNUSED struct error *err)
{
    const struct export_query query = {call->storage, call->name, call->location};

    exports_get(call->services->exports, &query, export_ready, call);
    return 0;
}

int iceberg_get_credentials(struct front_call *call, struct error *err)
{
    const struct table *table = NULL;

    if (call_find_table(call, &table, err) < 0)
        return -1;
    json_auto_t *config = vend_config(call, table);
    return call_reply(call, 200,
                      json_pack("{so}", "storage-credentials", storage_credentials(table, config)));
}

int iceberg_acknowledge(struct front_call *call, UNUSED struct error *err)
{
    return api_reply_empty(call);
}
