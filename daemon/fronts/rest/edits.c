/* The routes whose commit deltad works out from the table: RESTORE and ALTER. Worked out again it
 * would be another, so a retry is answered from its key before anything else. */
#include "daemon/commit/intake.h"
#include "daemon/fronts/rest/routes.h"
#include "daemon/maintenance/jobs/jobs.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "proto/alter.h"

static void recalled(void *context, const struct commit_answer *answer)
{
    struct front_call *call = context;

    if (!answer->err || answer->err->kind != ERR_NOT_FOUND)
        reply_committed(call, answer);
    else if (call->then(call, &call->err) < 0)
        call_fail(call, &call->err);
}

/* Calls `then`, unless the request has been committed before. */
static int unless_retried(struct front_call *call, call_handler *then, struct error *err)
{
    struct put_request request = {.principal = call->principal, .table = call->location};

    if (call_idempotency_key(call, &request.token, err) < 0 || call_parse_body(call, err) < 0)
        return -1;
    if (!request.token)
        return then(call, err);
    struct digest content = json_digest(call->json);
    request.content = &content;
    call->then = then;
    intake_recall(call->services, &request, recalled, call);
    return 0;
}

static void restored(void *call, const struct job *job, const struct error *err)
{
    if (err)
        call_fail(call, err);
    else
        call_reply(call, 201, json_incref(job->result));
}

static int restore(struct front_call *call, struct error *err)
{
    const char *key = NULL;

    if (call_idempotency_key(call, &key, err) < 0)
        return -1;
    json_auto_t *request = json_pack("{sO ss*}", "to", call->json, "idempotency_key", key);
    const struct job_order order = {
        .type = &task_restore,
        .table = call->name,
        .location = call->location,
        .principal = call->principal,
        .request = request,
    };
    if (task_restore.check(request, err) < 0)
        return -1;
    jobs_run(call->services->jobs, &order, restored, call);
    return 0;
}

int post_restore(struct front_call *call, struct error *err)
{
    return unless_retried(call, restore, err);
}

static int draw_up_alteration(struct front_call *call, struct error *err)
{
    json_auto_t *request = NULL;

    if (alter_request(call->state.snapshot, call->json, &request, err) < 0)
        return -1;
    buf_truncate(&call->body, 0);
    json_append(&call->body, request);
    return 0;
}

static int commit_alteration(struct front_call *call, struct error *err)
{
    struct digest content = json_digest(call->json);
    struct commit_request request = {.principal = call->principal, .table = call->location};

    if (call_idempotency_key(call, &request.idempotency_key, err) < 0)
        return -1;
    request.content = request.idempotency_key ? &content : NULL;
    intake_commit(call->services, &request, &call->body, reply_committed, call);
    return 0;
}

static int alter_snapshot(struct front_call *call, struct error *err)
{
    return call_offload(call, draw_up_alteration, commit_alteration, err);
}

static int alter(struct front_call *call, struct error *err)
{
    return call_with_snapshot(call, alter_snapshot, err);
}

int post_alter(struct front_call *call, struct error *err)
{
    return unless_retried(call, alter, err);
}
