/* The routes that change a log. */
#include <string.h>

#include "daemon/commit/intake.h"
#include "daemon/fronts/dynamodb/dynamodb.h"
#include "daemon/fronts/rest/routes.h"
#include "lib/location.h"

void reply_committed(void *call, const struct commit_answer *answer)
{
    if (answer->err)
        call_fail(call, answer->err);
    else
        call_reply(call, 201, json_pack("{sI}", "version", (json_int_t)answer->version));
}

int call_idempotency_key(const struct front_call *call, const char **ret_key, struct error *err)
{
    const char *key = http_header(call->exchange, "Idempotency-Key");

    if (key && (!*key || strlen(key) > IDEMPOTENCY_KEY_BYTES_MAX || !utf8_valid(key, strlen(key))))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "Idempotency-Key must be 1 to %d bytes of UTF-8",
                         IDEMPOTENCY_KEY_BYTES_MAX);
    *ret_key = key;
    return 0;
}

int post_commit(struct front_call *call, struct error *err)
{
    struct commit_request request = {.principal = call->principal, .table = call->location};

    if (call_idempotency_key(call, &request.idempotency_key, err) < 0)
        return -1;
    intake_commit(call->services, &request, &call->body, reply_committed, call);
    return 0;
}

int put_log(struct front_call *call, struct error *err)
{
    struct put_request request = {.front = FRONT_LOG, .principal = call->principal};
    const char *path = call_query(call, "path");
    CLEANUP(freep) char *url = NULL;
    bool canonical = false;

    if (!path)
        return error_set(err, ERR_INVALID_ARGUMENT, "the query needs 'path', the commit's URL");
    if (call_idempotency_key(call, &request.token, err) < 0 || location_parse(path, &url, err) < 0)
        return -1;
    if (!log_commit_url_parse(url, &call->location, &request.version, &canonical) || !canonical)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "'path' must end in /" LOG_FOLDER "/N.json, with N of 20 digits: %s", url);
    request.table = call->location;
    intake_put(call->services, &request, &call->body, reply_committed, call);
    return 0;
}

/* That front shares the port, but checks its own credentials and has its own errors. */
int post_dynamodb(struct front_call *call, UNUSED struct error *err)
{
    const struct services *services = call->services;
    struct http_exchange *exchange = call->exchange;

    call_free(call);
    dynamodb_handle(services, exchange);
    return 0;
}
