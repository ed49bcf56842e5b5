#include "daemon/fronts/call.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "daemon/catalog/reader.h"
#include "daemon/catalog/time_travel.h"
#include "lib/clock.h"

#define BEARER "Bearer "
#define WAIT_SECONDS_MAX 300
#define READS_WAITING_MAX 8192
/* Its client has most likely gone by then, and a backlog from an outage drains at once. */
#define READ_WAIT_MS_MAX 30000

void call_init(struct front_call *call, const struct call_style *style,
               const struct services *services, struct http_exchange *exchange)
{
    call->style = style;
    call->services = services;
    call->exchange = exchange;
    call->newest_version = NO_VERSION;
    trace_begin(&call->trace, services, style->trace, exchange);
}

void call_free(struct front_call *call)
{
    trace_done(&call->trace);
    free(call->name);
    free(call->location);
    buf_done(&call->body);
    buf_done(&call->reply);
    json_decref(call->json);
    table_state_done(&call->state);
    call->style->release(call);
}

bool path_matches(const char *pattern, const char *path, struct span ret_slots[PATH_SLOTS_MAX])
{
    size_t count = 0;

    memset(ret_slots, 0, PATH_SLOTS_MAX * sizeof(*ret_slots));
    while (*pattern) {
        if (*pattern == '{' && *path && *path != '/') {
            assert(count < PATH_SLOTS_MAX);
            bool takes_rest = text_equal(strchr(pattern, '}') - 1, "*}");
            ret_slots[count] = (struct span){path, strcspn(path, takes_rest ? "" : "/")};
            pattern = strchr(pattern, '}') + 1;
            path += ret_slots[count++].length;
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return *path == '\0' || strcmp(path, "/") == 0;
}

enum verb route_access_verb(enum route_access access)
{
    static const enum verb verbs[] = {[ACCESS_READ_TABLE] = VERB_READ,
                                      [ACCESS_WRITE_TABLE] = VERB_WRITE,
                                      [ACCESS_ADMIN_TABLE] = VERB_ADMIN};

    return verbs[access];
}

int call_authenticate(struct front_call *call, struct error *err)
{
    const struct config *config = call->services->config;
    const char *header = http_header(call->exchange, "Authorization");

    if (config->principal_count == 0)
        return access_anonymous(http_header(call->exchange, "Host"),
                                http_header(call->exchange, "Origin"), &call->principal, err);
    if (!header || strncasecmp(header, BEARER, strlen(BEARER)) != 0)
        return error_set(err, ERR_UNAUTHENTICATED,
                         "send a principal's secret in the header 'Authorization: Bearer ...'");
    header += strlen(BEARER);
    header += strspn(header, " ");
    call->principal = access_by_secret(config, header);
    if (!call->principal)
        return error_set(err, ERR_UNAUTHENTICATED, "the bearer token is no principal's secret");
    call->by_previous_secret = !text_equal(header, call->principal->secret);
    return 0;
}

int call_authorize_table(struct front_call *call, enum verb verb, struct error *err)
{
    const struct table *table = NULL;

    if (authorize_table(call->services, call->principal, verb, call->name, &table, err) < 0)
        return -1;
    free(call->location);
    call->location = xstrdup(table->location);
    call->known_version = table->version;
    return 0;
}

int call_authorize_drop(const struct front_call *call, const struct table *table, struct error *err)
{
    /* Without its name it would take commits again. */
    if (table->mode != TABLE_ACTIVE &&
        authorize_table(call->services, call->principal, VERB_ADMIN, table->name, &table, err) < 0)
        return error_wrap(err, "the table is frozen or released");
    return 0;
}

int call_open_log(struct front_call *call, struct error *err)
{
    if (storages_find(call->services->storages, call->location, &call->storage, err) < 0)
        return -1;
    call->log = (struct table_log){call->storage->store, call->location};
    return 0;
}

int call_parse_body(struct front_call *call, struct error *err)
{
    if (json_parse_object(buf_text(&call->body), call->body.length, &call->json, err) < 0)
        return error_wrap(err, "the request's body");
    return 0;
}

static void do_work(void *context)
{
    struct front_call *call = context;

    if (clock_steady_ms() - call->offloaded_ms > READ_WAIT_MS_MAX)
        call->result =
            error_set(&call->err, ERR_UNAVAILABLE, "the request waited over %d s for its turn",
                      READ_WAIT_MS_MAX / 1000);
    else
        call->result = call->work(call, &call->err);
}

static void work_done(void *context)
{
    struct front_call *call = context;

    if (call->newest_version != NO_VERSION)
        catalog_note_listing(call->services->catalog, call->location, call->known_version,
                             call->newest_version);
    if (call->result < 0 || call->then(call, &call->err) < 0)
        call_fail(call, &call->err);
}

int call_offload(struct front_call *call, call_handler *work, call_handler *then, struct error *err)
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

int call_find_table(const struct front_call *call, const struct table **ret_table,
                    struct error *err)
{
    const struct table *table = catalog_find(call->services->catalog, call->name);

    if (!table || !text_equal(table->location, call->location))
        return error_set(err, ERR_TABLE_NOT_FOUND, "table %s has been dropped", call->name);
    *ret_table = table;
    return 0;
}

static void snapshot_ready(void *context, const struct table_state *state, const struct error *err)
{
    struct front_call *call = context;

    if (state)
        call->state = (struct table_state){snapshot_ref(state->snapshot), state->anchor};
    if (err || call->then(call, &call->err) < 0)
        call_fail(call, err ? err : &call->err);
}

int call_with_version(struct front_call *call, bool by_time, int64_t at, call_handler *then)
{
    const struct snapshot_query query = {call->storage, call->location, by_time, at};

    table_state_done(&call->state);
    call->then = then;
    readers_get(call->services->readers, &query, snapshot_ready, call);
    return 0;
}

int call_with_newest(struct front_call *call, call_handler *then)
{
    return call_with_version(call, false, NEWEST_VERSION, then);
}

int call_with_snapshot(struct front_call *call, call_handler *then, struct error *err)
{
    const char *timestamp = call_query(call, "timestamp");
    int64_t at = NEWEST_VERSION;

    if (timestamp && call_query(call, "version"))
        return error_set(err, ERR_INVALID_ARGUMENT, "give 'version' or 'timestamp', not both");
    if (call_query_int(call, "version", 0, NEWEST_VERSION - 1, &at, err) < 0 ||
        (timestamp && timestamp_parse(timestamp, &at, err) < 0))
        return -1;
    return call_with_version(call, timestamp != NULL, at, then);
}

int call_find_newest(struct front_call *call, struct error *err)
{
    if (table_log_newest(&call->log, call->known_version, &call->newest_version, err) < 0)
        return -1;
    return call->newest_version == NO_VERSION ? table_not_found(call->location, err) : 0;
}

const char *call_query(const struct front_call *call, const char *name)
{
    const char *value = uri_query_get(&http_request(call->exchange)->query, name);

    return value && *value ? value : NULL;
}

int call_query_int(const struct front_call *call, const char *name, int64_t least, int64_t most,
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

int call_query_wait(struct front_call *call, struct error *err)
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

int call_reply(struct front_call *call, unsigned status, json_t *body)
{
    call->answer = body;
    reply_json(call->exchange, status, body);
    call_free(call);
    return 0;
}

int call_reply_buffer(struct front_call *call, const char *content_type)
{
    http_reply(call->exchange, 200, content_type, &call->reply);
    call_free(call);
    return 0;
}

void call_fail(struct front_call *call, const struct error *err)
{
    unsigned status = err->kind->status;
    json_t *body = call->style->describe_error(call, err, &status);

    call->trace.error_code = err->kind->code;
    call->trace.error_message = err->message;
    if (status == ERR_UNAVAILABLE->status)
        http_add_header(call->exchange, "Retry-After", "1");
    if (err->kind == ERR_UNAUTHENTICATED)
        http_add_header(call->exchange, "WWW-Authenticate", "Bearer");
    reply_json(call->exchange, status, body);
    call_free(call);
}
