#include "daemon/fronts/dynamodb/call.h"

#define CONTENT_TYPE "application/x-amz-json-1.0"
#define ERROR_TYPE_PREFIX "com.amazonaws.dynamodb.v20120810#"
#define LANE_JOBS_MAX 1024

static void send_and_free(struct ddb_call *call, unsigned status, json_t *body)
{
    struct buf text = {0};

    json_append(&text, body);
    json_decref(body);
    http_reply(call->exchange, status, CONTENT_TYPE, &text);

    trace_done(&call->trace);
    signature_done(&call->signature);
    ddb_request_done(&call->request);
    free(call->temp_url);
    buf_done(&call->commit);
    free(call);
}

void ddb_call_reply(struct ddb_call *call, json_t *body)
{
    send_and_free(call, 200, body);
}

void ddb_call_fail(struct ddb_call *call, const struct error *err)
{
    const struct error_kind *kind = ddb_error_kind(err->kind);

    if (kind == ERR_DDB_UNAVAILABLE)
        http_add_header(call->exchange, "Retry-After", "1");
    call->trace.error_code = kind->code;
    call->trace.error_message = err->message;
    send_and_free(
        call, kind->status,
        json_pack("{ss+ss}", "__type", ERROR_TYPE_PREFIX, kind->code, "message", err->message));
}

void ddb_call_run(struct ddb_call *call, struct lane *lane, lane_fn *work, lane_fn *done)
{
    if (lane_pending(lane) < LANE_JOBS_MAX) {
        lane_run(lane, work, done, call);
        return;
    }
    error_format(&call->err, ERR_UNAVAILABLE, "too many requests wait for storage '%s'",
                 call->storage->config->name);
    ddb_call_fail(call, &call->err);
}
