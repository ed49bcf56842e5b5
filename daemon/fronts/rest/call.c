#include "daemon/fronts/rest/call.h"

#include <inttypes.h>
#include <string.h>

#include "lib/clock.h"

#define WAIT_SECONDS_MAX 300
#define READS_WAITING_MAX 8192
/* Its client has most likely gone by then, and a backlog from an outage drains at once. */
#define READ_WAIT_MS_MAX 30000

struct rest_call *call_new(const struct services *services, struct http_exchange *exchange)
{
    struct rest_call *call = xcalloc(1, sizeof(*call));

    call->services = services;
    call->exchange = exchange;
    call->newest_version = NO_VERSION;
    trace_begin(&call->trace, services, &rest_trace_front, exchange);
    return call;
}

void call_free(struct rest_call *call)
{
    trace_done(&call->trace);
    free(call->name);
    free(call->location);
    buf_done(&call->body);
    buf_done(&call->reply);
    json_decref(call->json);
    table_state_done(&call->state);
    free(call);
}

static void do_work(void *context)
{
    struct rest_call *call = context;

    if (clock_steady_ms() - call->offloaded_ms > READ_WAIT_MS_MAX)
        call->result =
            error_set(&call->err, ERR_UNAVAILABLE, "the request waited over %d s for its turn",
                      READ_WAIT_MS_MAX / 1000);
    else
        call->result = call->work(call, &call->err);
}

static void work_done(void *context)
{
    struct rest_call *call = context;

    if (call->newest_version != NO_VERSION)
        catalog_note_listing(call->services->catalog, call->location, call->known_version,
                             call->newest_version);
    if (call->result < 0 || call->then(call, &call->err) < 0)
        call_fail(call, &call->err);
}

int call_offload(struct rest_call *call, rest_handler *work, rest_handler *then, struct error *err)
{
    struct lane *lane = call->storage ? call->storage->read_lane : call->services->parse_lane;

    if (lane_pending(lane) >= READS_WAITING_MAX)
        return error_set(err, ERR_UNAVAILABLE, "%d requests are already waiting",
                         READS_WAITING_MAX);
    call->work = work;
    call->then = then;
    call->offloaded_ms = clock_steady_ms();
    lane_run(lane, do_work, work_done, call);
    return 0;
}

int call_find_table(const struct rest_call *call, const struct table **ret_table, struct error *err)
{
    const struct table *table = catalog_find(call->services->catalog, call->name);

    if (!table || !text_equal(table->location, call->location))
        return error_set(err, ERR_TABLE_NOT_FOUND, "table %s has been dropped", call->name);
    *ret_table = table;
    return 0;
}

int call_find_storage(struct rest_call *call, struct error *err)
{
    const struct storages *storages = call->services->storages;

    for (size_t i = 0; i < storages->count; i++)
        if (text_equal(storages->items[i].config->name, call->name))
            call->storage = &storages->items[i];
    if (!call->storage)
        return error_set(err, ERR_NOT_FOUND, "there is no [storage %.200s] in the configuration",
                         call->name);
    return authorize(call->services, call->principal, VERB_ADMIN, call->storage->config->url, err);
}

int call_find_newest(struct rest_call *call, struct error *err)
{
    if (table_log_newest(&call->log, call->known_version, &call->newest_version, err) < 0)
        return -1;
    return call->newest_version == NO_VERSION ? table_not_found(call->location, err) : 0;
}

const char *call_query(const struct rest_call *call, const char *name)
{
    const char *value = uri_query_get(&http_request(call->exchange)->query, name);

    return value && *value ? value : NULL;
}

int call_query_int(const struct rest_call *call, const char *name, int64_t least, int64_t most,
                   int64_t *ret_value, struct error *err)
{
    const char *text = call_query(call, name);
    int64_t value = 0;

    if (!text)
        return 0;
    if (!text_to_int64(text, &value) || value < least || value > most)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "'%s' must be a whole number from %" PRId64 " to %" PRId64
                         ", not '%.100s'",
                         name, least, most, text);
    *ret_value = value;
    return 0;
}

int call_query_wait(struct rest_call *call, struct error *err)
{
    const char *text = call_query(call, "wait");
    char *end = NULL;

    if (!text)
        return 0;
    double seconds = strtod(text, &end);
    if (end == text || (*end != '\0' && strcmp(end, "s") != 0) ||
        !(seconds >= 0 && seconds <= WAIT_SECONDS_MAX))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "'wait' must be from 0 to %d seconds, not '%.100s'", WAIT_SECONDS_MAX,
                         text);
    call->asked.wait_ms = (int64_t)(seconds * 1000);
    return 0;
}

static void reply_json(struct http_exchange *exchange, unsigned status, json_t *body)
{
    CLEANUP(buf_done) struct buf text = {0};

    json_append(&text, body);
    buf_putc(&text, '\n');
    http_reply(exchange, status, "application/json", &text);
    json_decref(body);
}

int call_reply(struct rest_call *call, unsigned status, json_t *body)
{
    call->answer = body;
    reply_json(call->exchange, status, body);
    call_free(call);
    return 0;
}

int call_reply_buffer(struct rest_call *call, const char *content_type)
{
    http_reply(call->exchange, 200, content_type, &call->reply);
    call_free(call);
    return 0;
}

static void reply_error(struct http_exchange *exchange, const struct error *err)
{
    if (err->kind->status == ERR_UNAVAILABLE->status)
        http_add_header(exchange, "Retry-After", "1");
    if (err->kind == ERR_UNAUTHENTICATED)
        http_add_header(exchange, "WWW-Authenticate", "Bearer");
    reply_json(exchange, err->kind->status,
               json_pack("{s{ss ss}}", "error", "code", err->kind->code, "message", err->message));
}

void call_fail(struct rest_call *call, const struct error *err)
{
    call->trace.error_code = err->kind->code;
    call->trace.error_message = err->message;
    reply_error(call->exchange, err);
    call_free(call);
}
