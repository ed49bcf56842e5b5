/* The entries of the lock table are the commits in the log, all of them complete. Every answer
 * comes from the store: delta-rs claims the version after the one it is told, and checks for
 * conflicts only up to there, so a remembered version could make it skip a check. */
#include <inttypes.h>

#include "daemon/catalog/catalog.h"
#include "daemon/catalog/table_log.h"
#include "daemon/commit/intake.h"
#include "daemon/fronts/dynamodb/call.h"
#include "lib/text.h"
#include "proto/log_name.h"

/* Clients want a tempPath, and use it only if the entry is incomplete. This one names no file. */
static json_t *found_entry(const struct ddb_call *call)
{
    CLEANUP(freep) char *name = xasprintf("%020" PRId64 ".json", call->found_version);

    return json_pack("{s{ss}s{ss}s{ss++}s{ss}}", "tablePath", "S", call->request.table_path,
                     "fileName", "S", name, "tempPath", "S", ".tmp/", name, ".published",
                     "complete", "S", "true");
}

static void find_version(void *context)
{
    struct ddb_call *call = context;
    CLEANUP(freep) char *url = log_commit_url(call->request.table, call->request.version);
    struct store_info info;
    struct error err;

    if (store_stat(call->storage->store, url, &info, &err) == 0)
        call->found_version = call->request.version;
    else if (err.kind != ERR_NOT_FOUND)
        call->err = err;
}

/* `found_version` comes as a hint. */
static void find_newest(void *context)
{
    struct ddb_call *call = context;
    const struct table_log log = {call->storage->store, call->request.table};
    struct error err;

    if (table_log_newest(&log, call->found_version, &call->found_version, &err) < 0)
        call->err = err;
}

static void reply_to_get(void *context)
{
    struct ddb_call *call = context;

    if (call->err.kind)
        ddb_call_fail(call, &call->err);
    else if (call->found_version == NO_VERSION)
        ddb_call_reply(call, json_object());
    else
        ddb_call_reply(call, json_pack("{so}", "Item", found_entry(call)));
}

void ddb_get_entry(struct ddb_call *call)
{
    if (call->storage)
        ddb_call_run(call, call->storage->read_lane, find_version, reply_to_get);
    else
        reply_to_get(call);
}

static void reply_to_query(void *context)
{
    struct ddb_call *call = context;

    if (call->err.kind) {
        ddb_call_fail(call, &call->err);
        return;
    }
    int count = call->found_version != NO_VERSION;
    json_t *items = count ? json_pack("[o]", found_entry(call)) : json_array();
    ddb_call_reply(call,
                   json_pack("{sosisi}", "Items", items, "Count", count, "ScannedCount", count));
}

void ddb_newest_entry(struct ddb_call *call)
{
    if (!call->storage) {
        reply_to_query(call);
        return;
    }
    const struct table *known = catalog_at(call->services->catalog, call->request.table);
    if (known)
        call->found_version = known->version;
    ddb_call_run(call, call->storage->read_lane, find_newest, reply_to_query);
}

/* The refusal is not a failed condition, which delta-rs would take for "already complete". */
static void reply_to_completion(void *context)
{
    struct ddb_call *call = context;

    if (!call->err.kind && call->found_version == NO_VERSION)
        error_format(&call->err, ERR_INVALID_ARGUMENT,
                     "version %" PRId64 " is not in the log of %s, so it cannot be complete",
                     call->request.version, call->request.table);
    if (call->err.kind)
        ddb_call_fail(call, &call->err);
    else
        ddb_call_reply(call, json_object());
}

void ddb_complete(struct ddb_call *call)
{
    ddb_call_run(call, call->storage->commit_lane, find_version, reply_to_completion);
}

static void reply_to_abort(void *context, const struct commit_answer *head)
{
    struct ddb_call *call = context;

    if (!head->err && head->version < call->request.version) {
        ddb_call_reply(call, json_object());
        return;
    }
    error_format(&call->err, ERR_VERSION_EXISTS, "version %" PRId64 " of %s is committed",
                 call->request.version, call->request.table);
    ddb_call_fail(call, head->err ? head->err : &call->err);
}

/* A claim whose outcome is open may land yet, so the answer waits for it. */
void ddb_abort(struct ddb_call *call)
{
    intake_drain(call->services, call->request.table, reply_to_abort, call);
}
