#include "daemon/audit/trace.h"

#include "daemon/catalog/catalog.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "proto/segment.h"

/* A request that has just been answered. */
struct ending {
    struct trace *trace;
    const struct http_request *request;
    unsigned status;
    struct request_facts facts;
    struct audit_event event;
};

static void name_table(struct ending *ending)
{
    const struct request_facts *facts = &ending->facts;
    const struct table *table =
        facts->location && !facts->table
            ? catalog_containing(ending->trace->services->catalog, facts->location)
            : NULL;

    ending->event.table = table ? table->name : facts->table;
}

/* Never the query, where a presigned URL has its signature. */
static json_t *new_detail(const struct ending *ending)
{
    struct trace *trace = ending->trace;
    json_t *detail = json_object();

    if (!ending->event.table)
        log_field_set(detail, "location", ending->facts.location);
    if (ending->facts.version != NO_VERSION)
        json_object_set_new(detail, "version", json_integer(ending->facts.version));
    if (trace->front->add_detail &&
        (ending->facts.effect != EFFECT_COMMIT || ending->event.outcome != AUDIT_OK))
        trace->front->add_detail(trace, detail);
    if (ending->event.outcome != AUDIT_OK || ending->facts.effect == EFFECT_WRITE) {
        log_field_set(detail, "method", ending->request->method);
        log_field_set(detail, "path", ending->request->raw_path);
    }
    json_object_set_new(detail, "status", json_integer(ending->status));
    log_field_set(detail, "code", trace->error_code);
    log_field_set(detail, "error", trace->error_message);
    return detail;
}

static enum audit_quota quota_of(const struct ending *ending)
{
    if (ending->status >= 400)
        return ending->status >= 500 ? QUOTA_SERVER_ERRORS : QUOTA_CLIENT_ERRORS;
    return ending->facts.effect == EFFECT_COMMIT ? QUOTA_COMMITS : QUOTA_WRITES;
}

static void log_request(const struct ending *ending)
{
    const struct audit_event *event = &ending->event;
    json_t *fields = json_object();

    log_field_set(fields, "action", event->action);
    log_field_set(fields, "principal", event->principal);
    log_field_set(fields, "request_id", event->request_id);
    log_field_set(fields, "front", event->front);
    log_field_set(fields, "table", event->table);
    json_object_update_missing_new(fields, new_detail(ending));
    json_object_set_new(fields, "duration_ms",
                        json_integer(clock_steady_ms() - ending->trace->started_ms));
    log_fields(ending->status >= 500 ? LEVEL_WARNING : LEVEL_INFO, fields, "request%s",
               event->outcome == AUDIT_OK ? "" : " failed");
}

static enum audit_outcome outcome_of(unsigned status, const struct request_facts *facts)
{
    if (status < 400)
        return AUDIT_OK;
    return facts->refused || status == 401 || status == 403 ? AUDIT_REFUSED : AUDIT_FAILED;
}

static void replied(void *context, unsigned status)
{
    struct trace *trace = context;
    struct audit *audit = trace->services->audit;
    struct ending ending = {.trace = trace,
                            .request = http_request(TAKE(trace->exchange)),
                            .status = status,
                            .facts = {.version = NO_VERSION}};
    const struct request_facts *facts = &ending.facts;

    if (!audit)
        return;
    trace->front->describe(trace, &ending.facts);
    enum audit_outcome outcome = outcome_of(status, facts);
    if (outcome == AUDIT_OK ? facts->effect == EFFECT_NONE : facts->routine)
        return;
    ending.event = (struct audit_event){
        .action = facts->action ? facts->action : "request",
        .front = trace->front->name,
        .principal = facts->principal ? facts->principal->name : NULL,
        .request_id = ending.request->id,
        .outcome = outcome,
    };
    name_table(&ending);
    if (outcome == AUDIT_REFUSED || facts->effect == EFFECT_CHANGE) {
        ending.event.detail = new_detail(&ending);
        audit_record(audit, &ending.event);
        return;
    }
    if (outcome == AUDIT_OK && facts->effect == EFFECT_COMMIT)
        audit_tally(audit, &ending.event, facts->location ? facts->location : facts->table,
                    facts->version);
    if (audit_admit(audit, quota_of(&ending)))
        log_request(&ending);
}

void trace_begin(struct trace *trace, const struct services *services,
                 const struct trace_front *front, struct http_exchange *exchange)
{
    *trace = (struct trace){.services = services,
                            .front = front,
                            .exchange = exchange,
                            .started_ms = clock_steady_ms()};
    http_on_reply(exchange, replied, trace);
}

void trace_done(struct trace *trace)
{
    if (trace->exchange)
        http_on_reply(TAKE(trace->exchange), NULL, NULL);
}
