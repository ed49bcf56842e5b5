/* The route that finds tables, and streams an event a line. */
#include <string.h>

#include "daemon/catalog/discovery.h"
#include "daemon/fronts/rest/routes.h"
#include "lib/location.h"

/* Progress also keeps the connection alive, and shows when the client has left. */
#define PROGRESS_INTERVAL_MS 500
/* The search pauses while more than this waits for the client. */
#define UNSENT_BYTES_MAX (64 * KIB)

static const char *const outcome_names[] = {
    [FINDING_REGISTERED] = "registered",
    [FINDING_WOULD_REGISTER] = "would_register",
    [FINDING_KNOWN] = "known",
    [FINDING_SKIPPED] = "skipped",
};

struct event_stream {
    struct front_call *call;
    struct discovery *discovery;
    uv_timer_t progress_timer;
    struct buf events;
    size_t sent; /* of `events` */
    bool complete;
};

/* Releases `event`. */
static void send_event(struct event_stream *stream, json_t *event)
{
    if (!stream->complete) {
        json_append(&stream->events, event);
        buf_putc(&stream->events, '\n');
    }
    json_decref(event);
    http_resume_reply(stream->call->exchange);
}

static void send_counts(struct event_stream *stream, const char *event)
{
    const struct discovery_counts counts = discovery_counts(stream->discovery);

    send_event(stream, json_pack("{ss sI sI sI}", "event", event, "folders",
                                 (json_int_t)counts.folders, "tables", (json_int_t)counts.tables,
                                 "registered", (json_int_t)counts.registered));
}

static bool send_finding(void *context, const struct finding *finding)
{
    struct event_stream *stream = context;
    json_t *version = finding->version == NO_VERSION ? json_null() : json_integer(finding->version);

    send_event(stream,
               json_pack("{ss ss ss? so ss ss?}", "event", "table", "location", finding->location,
                         "name", finding->name, "version", version, "outcome",
                         outcome_names[finding->outcome], "reason", finding->reason));
    return stream->events.length < UNSENT_BYTES_MAX;
}

static void send_end(void *context, const struct error *err)
{
    struct event_stream *stream = context;

    uv_timer_stop(&stream->progress_timer);
    if (err)
        send_event(stream, json_pack("{ss ss ss}", "event", "error", "code", err->kind->code,
                                     "message", err->message));
    else
        send_counts(stream, "done");
    stream->complete = true;
}

static void send_progress(uv_timer_t *timer)
{
    static const struct error stopping = {ERR_UNAVAILABLE, "deltad is stopping"};
    struct event_stream *stream = timer->data;

    if (http_is_stopping(stream->call->exchange))
        send_end(stream, &stopping);
    else if (stream->events.length < UNSENT_BYTES_MAX)
        send_counts(stream, "progress");
}

static ssize_t read_events(void *context, char *out, size_t capacity)
{
    struct event_stream *stream = context;

    if (stream->sent == stream->events.length) {
        buf_truncate(&stream->events, 0);
        stream->sent = 0;
        discovery_resume(stream->discovery);
    }
    size_t length = MIN(capacity, stream->events.length - stream->sent);
    if (length == 0)
        return stream->complete ? HTTP_STREAM_END : HTTP_STREAM_WAIT;
    memcpy(out, stream->events.data + stream->sent, length);
    stream->sent += length;
    return (ssize_t)length;
}

static void free_stream(uv_handle_t *timer)
{
    free(timer->data);
}

static void close_events(void *context)
{
    struct event_stream *stream = context;

    discovery_free(stream->discovery);
    call_free(stream->call);
    buf_done(&stream->events);
    uv_close((uv_handle_t *)&stream->progress_timer, free_stream);
}

static int read_request(struct front_call *call, struct discovery_request *request,
                        struct error *err)
{
    static const char *const fields[] = {"location", "dry_run", NULL};
    const char *location = NULL;

    if (call_parse_body(call, err) < 0 || json_check_keys(call->json, fields, err) < 0 ||
        json_read_text(call->json, "location", JSON_REQUIRED, &location, err) < 0 ||
        json_read_bool(call->json, "dry_run", JSON_OPTIONAL, &request->dry_run, err) < 0 ||
        location_parse(location, &call->location, err) < 0)
        return -1;
    request->location = call->location;
    return 0;
}

int post_discover(struct front_call *call, struct error *err)
{
    struct event_stream *stream = xcalloc(1, sizeof(*stream));
    const struct discovery_sink sink = {send_finding, send_end, stream};
    struct discovery_request request = {.principal = call->principal,
                                        .request_id = http_request(call->exchange)->id};

    if (read_request(call, &request, err) < 0 ||
        discovery_start(call->services, &request, &sink, &stream->discovery, err) < 0) {
        free(stream);
        return -1;
    }
    stream->call = call;
    uv_timer_init(call->services->loop, &stream->progress_timer);
    stream->progress_timer.data = stream;
    uv_timer_start(&stream->progress_timer, send_progress, PROGRESS_INTERVAL_MS,
                   PROGRESS_INTERVAL_MS);
    http_reply_stream(call->exchange, 200, "application/x-ndjson", -1,
                      &(struct http_source){read_events, close_events, stream});
    return 0;
}
