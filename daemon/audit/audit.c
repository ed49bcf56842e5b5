#include "daemon/audit/audit.h"

#include <inttypes.h>

#include "lib/clock.h"
#include "lib/lane.h"
#include "lib/log.h"
#include "lib/map.h"
#include "proto/segment.h"

/* Tallies are written, and quotas renewed, this often. */
#define PERIOD_MS 10000
#define TALLIES_MAX 1000
#define TALLY_RANGES_MAX 64

static const int64_t kept_max[] = {
    [SHELF_CHANGES] = 100000, [SHELF_COMMITS] = 200000, [SHELF_ATTEMPTS] = 20000};

static const struct {
    const char *name;
    int64_t per_period;
    bool of_events;
} quotas[QUOTA_COUNT] = {
    [QUOTA_COMMITS] = {"commits", 200, false},
    [QUOTA_WRITES] = {"writes", 100, false},
    [QUOTA_CLIENT_ERRORS] = {"client_errors", 100, false},
    [QUOTA_SERVER_ERRORS] = {"server_errors", 100, false},
    [QUOTA_FAILED_CHANGES] = {"failed_changes", 50, true},
    [QUOTA_REFUSED_PRINCIPALS] = {"refused_principals", 50, true},
    [QUOTA_REFUSED_STRANGERS] = {"refused_strangers", 20, true},
};

struct event_tally {
    json_t *event; /* of the first, without its detail */
    char *location;
    int64_t count;
    struct version_range {
        int64_t first, last;
    } ranges[TALLY_RANGES_MAX];
    size_t range_count;
};

struct audit {
    struct state *state;
    struct lane *lane;
    uv_timer_t timer; /* runs from the first thing of a period */
    struct map tallies;
    int64_t asked[QUOTA_COUNT];
};

static json_t *describe(const struct audit_event *event)
{
    static const char *const outcomes[] = {
        [AUDIT_OK] = "ok", [AUDIT_REFUSED] = "refused", [AUDIT_FAILED] = "failed"};
    json_t *object = json_pack("{sI ss ss sn sn ss}", "at", (json_int_t)clock_wall_ms(), "action",
                               event->action, "outcome", outcomes[event->outcome], "principal",
                               "request_id", "front", event->front);

    log_field_set(object, "principal", event->principal);
    log_field_set(object, "request_id", event->request_id);
    log_field_set(object, "table", event->table);
    return object;
}

static void store_and_log(struct audit *audit, enum audit_shelf shelf, json_t *event)
{
    CLEANUP(buf_done) struct buf text = {0};
    json_t *fields = json_object();
    const char *key;
    json_t *value;

    json_append(&text, event);
    state_note_event(audit->state, shelf, kept_max[shelf], json_get_text(event, "table"),
                     json_get_text(event, "principal"), text.data);
    json_object_foreach (event, key, value)
        if (!json_is_null(value) && !text_equal(key, "at") && !text_equal(key, "detail"))
            json_object_set(fields, key, value);
    json_object_update_missing(fields, json_object_get(event, "detail"));
    log_fields(shelf == SHELF_ATTEMPTS ? LEVEL_WARNING : LEVEL_INFO, fields, "audit");
}

static void write_tally(struct audit *audit, struct event_tally *tally)
{
    bool of_commits = text_equal(json_get_text(tally->event, "action"), "commit");
    json_t *versions = json_array();
    json_t *detail = json_pack("{sI so}", "count", (json_int_t)tally->count, "versions", versions);

    for (size_t i = 0; i < tally->range_count; i++)
        json_array_append_new(versions, json_pack("[II]", (json_int_t)tally->ranges[i].first,
                                                  (json_int_t)tally->ranges[i].last));
    if (!json_object_get(tally->event, "table"))
        log_field_set(detail, "location", tally->location);
    json_object_set_new(tally->event, "detail", detail);
    store_and_log(audit, of_commits ? SHELF_COMMITS : SHELF_CHANGES, tally->event);
    json_decref(tally->event);
    free(tally->location);
    free(tally);
}

static void write_tallies(struct audit *audit)
{
    size_t cursor = 0;

    for (struct event_tally *tally; (tally = map_next(&audit->tallies, &cursor));)
        write_tally(audit, tally);
    map_done(&audit->tallies);
}

static void end_period(uv_timer_t *timer)
{
    struct audit *audit = timer->data;

    write_tallies(audit);
    for (enum audit_quota quota = 0; quota < QUOTA_COUNT; quota++) {
        json_int_t excess = audit->asked[quota] - quotas[quota].per_period;

        audit->asked[quota] = 0;
        if (excess <= 0)
            continue;
        json_t *detail = json_pack("{ss sI}", "kind", quotas[quota].name, "count", excess);
        if (!quotas[quota].of_events) {
            log_fields(LEVEL_INFO, detail, "requests were left out of the log");
            continue;
        }
        json_auto_t *event = describe(&(struct audit_event){
            .action = "left_out",
            .front = "daemon",
            .outcome = quota == QUOTA_FAILED_CHANGES ? AUDIT_FAILED : AUDIT_REFUSED});
        json_object_set_new(event, "detail", detail);
        store_and_log(audit, SHELF_ATTEMPTS, event);
    }
}

static void begin_period(struct audit *audit)
{
    if (!uv_is_active((uv_handle_t *)&audit->timer))
        uv_timer_start(&audit->timer, end_period, PERIOD_MS, 0);
}

bool audit_admit(struct audit *audit, enum audit_quota quota)
{
    begin_period(audit);
    return ++audit->asked[quota] <= quotas[quota].per_period;
}

static enum audit_quota quota_of_attempt(const struct audit_event *event)
{
    if (event->outcome == AUDIT_FAILED)
        return QUOTA_FAILED_CHANGES;
    return event->principal ? QUOTA_REFUSED_PRINCIPALS : QUOTA_REFUSED_STRANGERS;
}

void audit_record(struct audit *audit, const struct audit_event *event)
{
    json_auto_t *detail = event->detail ? event->detail : json_object();
    bool succeeded = event->outcome == AUDIT_OK;

    if (!succeeded && !audit_admit(audit, quota_of_attempt(event)))
        return;
    /* A table's commits stand before its drop. */
    if (succeeded)
        write_tallies(audit);
    json_auto_t *described = describe(event);
    json_object_set(described, "detail", detail);
    store_and_log(audit, succeeded ? SHELF_CHANGES : SHELF_ATTEMPTS, described);
}

static void add_version(struct event_tally *tally, int64_t version)
{
    struct version_range *last = tally->range_count ? &tally->ranges[tally->range_count - 1] : NULL;

    if (last && version >= last->first && version - 1 <= last->last)
        last->last = MAX(last->last, version);
    else
        tally->ranges[tally->range_count++] = (struct version_range){version, version};
}

void audit_tally(struct audit *audit, const struct audit_event *event, const char *location,
                 int64_t version)
{
    CLEANUP(freep)
    char *key = xasprintf("%s %s %s %s", event->action, event->front,
                          event->principal ? event->principal : "", location);
    struct event_tally *tally = map_get(&audit->tallies, key);

    if (!tally) {
        if (audit->tallies.count >= TALLIES_MAX)
            write_tallies(audit);
        tally = xmalloc(sizeof(*tally));
        *tally = (struct event_tally){.event = describe(event), .location = xstrdup(location)};
        map_put(&audit->tallies, key, tally);
        begin_period(audit);
    }
    tally->count++;
    if (version != NO_VERSION)
        add_version(tally, version);
    if (tally->range_count == TALLY_RANGES_MAX)
        write_tally(audit, map_remove(&audit->tallies, key));
}

struct reading {
    struct state *state;
    struct audit_query query;
    json_t *events;
    int64_t next_before; /* 0 on the last page */
    int result;
    struct error err;
    audit_page_fn *done;
    void *context;
};

static void add_event(void *context, int64_t number, const char *event)
{
    struct reading *reading = context;

    if ((int64_t)json_array_size(reading->events) + 1 < reading->query.limit)
        json_array_append_new(reading->events, json_loads(event, 0, NULL));
    else
        reading->next_before = number + 1;
}

static void read_page(void *context)
{
    struct reading *reading = context;

    reading->result =
        state_load_events(reading->state, &reading->query, add_event, reading, &reading->err);
}

static void page_read(void *context)
{
    CLEANUP(freep) struct reading *reading = context;
    json_auto_t *events = reading->events;
    json_auto_t *token =
        reading->next_before ? json_sprintf("%" PRId64, reading->next_before) : json_null();

    if (reading->result < 0)
        reading->done(reading->context, NULL, &reading->err);
    else
        reading->done(reading->context,
                      json_pack("{sO sO}", "events", events, "next_page_token", token), NULL);
}

void audit_read(struct audit *audit, const struct audit_query *query, audit_page_fn *done,
                void *context)
{
    struct reading *reading = xmalloc(sizeof(*reading));

    *reading = (struct reading){.state = audit->state,
                                .query = *query,
                                .events = json_array(),
                                .done = done,
                                .context = context};
    reading->query.limit++; /* the one more shows that there is another page */
    write_tallies(audit);
    lane_run(audit->lane, read_page, page_read, reading);
}

struct audit *audit_new(uv_loop_t *loop, struct state *state)
{
    struct audit *audit = xmalloc(sizeof(*audit));

    *audit = (struct audit){.state = state, .lane = lane_new(loop, 1, 0)};
    uv_timer_init(loop, &audit->timer);
    audit->timer.data = audit;
    return audit;
}

bool audit_busy(const struct audit *audit)
{
    return lane_pending(audit->lane) > 0;
}

static void free_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void audit_free(struct audit *audit)
{
    if (!audit)
        return;
    end_period(&audit->timer);
    lane_free(audit->lane);
    uv_close((uv_handle_t *)&audit->timer, free_closed);
}
