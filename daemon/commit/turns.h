/* Turn-taking at one table. An engine that is refused reads the winners and tries the next version;
 * a lease keeps that version free until it is back. Leases that nobody returns for draw on a
 * budget, so clients that never retry cost the others little. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/digest.h"

#define TURN_LEASE_MS_MAX 4000
/* Waiting for leases that lapse takes at most this long at once, and a tenth of the time after. */
#define TURN_IDLE_MS_MAX 3000
#define LAPSED_LEASES_KEPT 8

struct lease {
    bool active;
    struct digest writer;
    int64_t granted_ms;
    int64_t idle_ms; /* how long it kept others waiting */
};

/* `{0}` is a table without leases. */
struct turns {
    struct lease lease;
    int64_t expires_ms;
    unsigned streak;          /* leases in a row to this writer */
    int64_t blocking_from_ms; /* when the first had to wait for it, or 0 */

    int64_t return_ms; /* how long writers take to come back, smoothed */
    int64_t idle_spent_ms;
    int64_t idle_counted_ms; /* when `idle_spent_ms` was last paid down */
    struct lease lapsed[LAPSED_LEASES_KEPT];
    unsigned lapsed_count;
};

/* `writer` has just been told that its version is taken. */
void turns_refused(struct turns *turns, const struct digest *writer, int64_t now_ms);

/* `writer` has sent a commit. Returns whether it goes to the front of the queue: it does if it
 * holds the lease, which thereby ends, or comes late for one. */
bool turns_arrived(struct turns *turns, const struct digest *writer, int64_t now_ms);

/* Whether those in the queue must wait for the lease's holder. Ask only when some are. */
bool turns_must_wait(struct turns *turns, int64_t now_ms);
