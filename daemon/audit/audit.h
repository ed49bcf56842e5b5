/* Who changed what: each event goes to the log and to SQLite. For the loop thread.
 *
 * A request is recorded by its trace (trace.h). audit_record() is for all else. */
#pragma once

#include "daemon/services.h"
#include "daemon/state/audit.h"
#include "lib/json.h"

struct audit;

struct audit *audit_new(uv_loop_t *loop, struct state *state);
bool audit_busy(const struct audit *audit);
/* Writes what it has gathered, so it goes before the state is closed. It takes NULL. */
void audit_free(struct audit *audit);

enum audit_outcome {
    AUDIT_OK,
    AUDIT_REFUSED, /* for who asked */
    AUDIT_FAILED,
};

/* Only `action` and `front` cannot be NULL. */
struct audit_event {
    const char *action;
    const char *front;
    const char *principal;
    const char *table; /* its name */
    const char *request_id;
    enum audit_outcome outcome;
    json_t *detail; /* an object, which the call takes; never a secret */
};

/* Attempts that did not succeed are left out, and counted, beyond a rate. */
void audit_record(struct audit *audit, const struct audit_event *event);

/* For what happens too often to get an event each time: one principal's commits to a table, or
 * deletions from its log, become one event that lists the versions. `event` has no detail.
 * `version` is NO_VERSION for none. */
void audit_tally(struct audit *audit, const struct audit_event *event, const char *location,
                 int64_t version);

/* Each kind of line that requests cause has a rate of its own. */
enum audit_quota {
    QUOTA_COMMITS,
    QUOTA_WRITES,
    QUOTA_CLIENT_ERRORS,
    QUOTA_SERVER_ERRORS,
    QUOTA_FAILED_CHANGES,
    QUOTA_REFUSED_PRINCIPALS,
    QUOTA_REFUSED_STRANGERS,
    QUOTA_COUNT,
};

/* Whether there is room for one more. If not it is counted, and the count is reported later. */
bool audit_admit(struct audit *audit, enum audit_quota quota);

/* `page` is as the API shows it, and the callee's to release; or NULL, with `err`. */
typedef void audit_page_fn(void *context, json_t *page, const struct error *err);
/* The query's texts must last until `done`, which is never called before this returns. */
void audit_read(struct audit *audit, const struct audit_query *query, audit_page_fn *done,
                void *context);
