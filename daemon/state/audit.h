/* The stored audit trail. */
#pragma once

#include "daemon/state/state.h"

/* Each has its own bound, so that a flood of one pushes out no other. The numbers are stored. */
enum audit_shelf {
    SHELF_CHANGES = 0,
    SHELF_COMMITS = 1,
    SHELF_ATTEMPTS = 2,
};

struct audit_query {
    const char *table;     /* or NULL */
    const char *principal; /* or NULL */
    int64_t before;        /* an event's number */
    int64_t limit;
};

/* Does not block: the event is written within 100 ms, and the shelf's oldest beyond `kept_max` go.
 * `event` is JSON; `table` and `principal` may be NULL. */
void state_note_event(struct state *state, enum audit_shelf shelf, int64_t kept_max,
                      const char *table, const char *principal, const char *event);

/* Newest first, with all that were noted before the call. It blocks. */
int state_load_events(struct state *state, const struct audit_query *query,
                      void (*visit)(void *context, int64_t number, const char *event),
                      void *context, struct error *err);
