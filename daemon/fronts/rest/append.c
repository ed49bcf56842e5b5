/* The route that takes rows. */
#include "daemon/catalog/name.h"
#include "daemon/fronts/rest/routes.h"
#include "daemon/maintenance/append/ingest.h"

static int read_flag(const struct front_call *call, const char *name, bool *ret_value,
                     struct error *err)
{
    const char *text = call_query(call, name);

    if (text && !text_equal(text, "true") && !text_equal(text, "false"))
        return error_set(err, ERR_INVALID_ARGUMENT, "'%s' must be true or false, not '%.100s'",
                         name, text);
    *ret_value = text_equal(text, "true");
    return 0;
}

static bool take_bytes(void *ingest, const char *data, size_t length)
{
    return ingest_write(ingest, data, length);
}

static void end_bytes(void *ingest, const struct error *err)
{
    ingest_end(ingest, err);
}

static void resume(void *context)
{
    const struct front_call *call = context;

    http_resume_body(call->exchange);
}

static void appended(void *call, json_t *result, const struct error *err)
{
    if (err)
        call_fail(call, err);
    else
        call_reply(call, 201, json_incref(result));
}

int post_append(struct front_call *call, struct error *err)
{
    CLEANUP(freep) char *given = TAKE(call->name);
    struct ingest *ingest = NULL;
    struct ingest_order order = {
        .principal = call->principal,
        .size_bytes = http_request(call->exchange)->content_length,
        .resume = resume,
        .done = appended,
        .context = call,
    };

    if (table_name_parse(given, &call->name, err) < 0 ||
        read_flag(call, "merge_schema", &order.merge_schema, err) < 0 ||
        read_flag(call, "create", &order.create, err) < 0 ||
        call_idempotency_key(call, &order.idempotency_key, err) < 0)
        return -1;
    order.name = call->name;
    if (ingest_begin(call->services, &order, &ingest, err) < 0)
        return -1;
    http_stream_body(call->exchange, &(struct http_sink){take_bytes, end_bytes, ingest});
    return 0;
}
