/* Admits a request: who asks, for what, and whether they may. */
#include "daemon/fronts/dynamodb/dynamodb.h"

#include "daemon/access.h"
#include "daemon/fronts/dynamodb/call.h"
#include "lib/clock.h"
#include "proto/snapshot.h"

#define REQUEST_BYTES_MAX (64 * KIB)

/* Every lock table exists, and they are all one. */
static void describe_table(struct ddb_call *call)
{
    json_t *table = json_pack(
        "{ss ss s[{ssss}{ssss}] s[{ssss}{ssss}]}", "TableName", call->request.lock_table,
        "TableStatus", "ACTIVE", "KeySchema", "AttributeName", "tablePath", "KeyType", "HASH",
        "AttributeName", "fileName", "KeyType", "RANGE", "AttributeDefinitions", "AttributeName",
        "tablePath", "AttributeType", "S", "AttributeName", "fileName", "AttributeType", "S");
    const char *key = call->request.intent == DDB_CREATE_TABLE ? "TableDescription" : "Table";

    ddb_call_reply(call, json_pack("{so}", key, table));
}

static const struct {
    void (*serve)(struct ddb_call *call);
    enum verb verb;
} ways[DDB_INTENT_COUNT] = {
    [DDB_DESCRIBE_TABLE] = {describe_table, VERB_READ},
    [DDB_CREATE_TABLE] = {describe_table, VERB_READ},
    [DDB_GET_ENTRY] = {ddb_get_entry, VERB_READ},
    [DDB_NEWEST_ENTRY] = {ddb_newest_entry, VERB_READ},
    [DDB_CLAIM] = {ddb_claim, VERB_WRITE},
    [DDB_COMPLETE] = {ddb_complete, VERB_WRITE},
    [DDB_ABORT] = {ddb_abort, VERB_WRITE},
};

static int identify(struct ddb_call *call, struct error *err)
{
    const struct config *config = call->services->config;

    if (config->principal_count == 0)
        return access_anonymous(http_header(call->exchange, "Host"),
                                http_header(call->exchange, "Origin"), &call->principal, err);
    if (signature_parse(&call->signature, &ddb_signing, http_request(call->exchange),
                        clock_wall_ms(), err) < 0)
        return -1;
    call->principal = access_by_name(config, call->signature.key_id);
    /* The key id is not quoted: a secret in the wrong field would land in the client's log. */
    if (!call->principal)
        return error_set(err, ERR_DDB_UNKNOWN_KEY_ID,
                         "the access key id is not the name of a [principal] of deltad");
    return 0;
}

static int verify(struct ddb_call *call, const struct buf *body, struct error *err)
{
    /* The caller was let in as `anonymous`, whatever a reload has done since. */
    if (!call->principal->secret)
        return 0;

    struct digest digest = digest_of(buf_text(body), body->length);
    struct digest_text hash = digest_hex(&digest);
    call->signature.payload_hash = hash.text;
    int result = signature_verify(&call->signature, http_request(call->exchange),
                                  call->principal->secret, call->principal->previous_secret, err);
    call->signature.payload_hash = NULL;
    return result;
}

/* Spark has one log store for all buckets, and asks before it reads any table. So a table outside
 * the storages has no entries, and only a change to it is refused. */
static int admit_table(struct ddb_call *call, struct error *err)
{
    const char *table = call->request.table;
    enum verb verb = ways[call->request.intent].verb;

    if (!table)
        return 0;
    if (storages_find(call->services->storages, table, &call->storage, err) < 0)
        return verb == VERB_READ ? 0 : -1;
    return authorize(call->services, call->principal, verb, table, err);
}

static void serve(void *context, struct buf *body, const struct error *body_err)
{
    struct ddb_call *call = context;
    const char *target = http_header(call->exchange, "X-Amz-Target");
    struct error err;

    call->authenticated = !body_err && verify(call, body, &err) == 0;
    if (body_err)
        ddb_call_fail(call, body_err);
    else if (!call->authenticated || ddb_request_parse(&call->request, target, body, &err) < 0 ||
             admit_table(call, &err) < 0)
        ddb_call_fail(call, &err);
    else
        ways[call->request.intent].serve(call);
}

static void describe(struct trace *trace, struct request_facts *facts)
{
    const struct error_kind *const refusals[] = {ERR_DDB_ACCESS_DENIED, ERR_DDB_BAD_SIGNATURE,
                                                 ERR_DDB_INCOMPLETE_SIGNATURE,
                                                 ERR_DDB_UNKNOWN_KEY_ID};
    const struct ddb_call *call = CONTAINER_OF(trace, struct ddb_call, trace);

    facts->principal = call->authenticated ? call->principal : NULL;
    facts->location = call->request.table;
    for (size_t i = 0; i < ARRAY_LEN(refusals); i++)
        facts->refused |= text_equal(trace->error_code, refusals[i]->code);
    if (call->request.intent == DDB_CLAIM) {
        facts->effect = EFFECT_COMMIT;
        facts->action = "commit";
        facts->version = call->request.version;
    }
}

static const struct trace_front trace_front = {"dynamodb", describe, NULL};

void dynamodb_handle(const struct services *services, struct http_exchange *exchange)
{
    struct ddb_call *call = xmalloc(sizeof(*call));
    struct error err;

    *call =
        (struct ddb_call){.services = services, .exchange = exchange, .found_version = NO_VERSION};
    trace_begin(&call->trace, services, &trace_front, exchange);
    if (identify(call, &err) < 0)
        ddb_call_fail(call, &err);
    else
        http_read_body(exchange, REQUEST_BYTES_MAX, serve, call);
}
