#include "daemon/commit/turns.h"

#include "lib/alloc.h"

#define LEASE_MS_MIN 250
#define FIRST_RETURN_MS 250
#define LEASE_PER_RETURN_TIME 4
#define IDLE_SHARE 10
/* A writer that keeps coming back with a taken version must not keep the table to itself. */
#define STREAK_MAX 2

void turns_refused(struct turns *turns, const struct digest *writer, int64_t now_ms)
{
    int64_t paid_ms = (now_ms - turns->idle_counted_ms) / IDLE_SHARE;

    turns->idle_counted_ms += paid_ms * IDLE_SHARE;
    turns->idle_spent_ms = MAX(turns->idle_spent_ms - paid_ms, 0);
    if (turns->lease.active)
        return;
    turns->streak = digest_equal(writer, &turns->lease.writer) ? turns->streak + 1 : 1;
    if (turns->return_ms == 0)
        turns->return_ms = FIRST_RETURN_MS;

    int64_t length_ms = MAX(turns->return_ms * LEASE_PER_RETURN_TIME, LEASE_MS_MIN);
    length_ms = MIN(MIN(length_ms, TURN_LEASE_MS_MAX), TURN_IDLE_MS_MAX - turns->idle_spent_ms);
    if (length_ms < LEASE_MS_MIN || turns->streak > STREAK_MAX)
        return;
    turns->lease = (struct lease){.active = true, .writer = *writer, .granted_ms = now_ms};
    turns->expires_ms = now_ms + length_ms;
    turns->blocking_from_ms = 0;
}

static bool redeem(struct turns *turns, struct lease *lease, const struct digest *writer,
                   int64_t now_ms)
{
    if (!lease->active || !digest_equal(writer, &lease->writer))
        return false;
    int64_t took_ms = MIN(now_ms - lease->granted_ms, TURN_LEASE_MS_MAX);
    turns->return_ms = MAX((turns->return_ms * 3 + took_ms) / 4, 1);
    /* A late writer shows that its lease was too short, not wasted. */
    turns->idle_spent_ms = MAX(turns->idle_spent_ms - lease->idle_ms, 0);
    lease->active = false;
    return true;
}

bool turns_arrived(struct turns *turns, const struct digest *writer, int64_t now_ms)
{
    if (redeem(turns, &turns->lease, writer, now_ms))
        return true;
    for (size_t i = 0; i < LAPSED_LEASES_KEPT; i++)
        if (redeem(turns, &turns->lapsed[i], writer, now_ms))
            return true;
    return false;
}

bool turns_must_wait(struct turns *turns, int64_t now_ms)
{
    if (!turns->lease.active)
        return false;
    if (now_ms < turns->expires_ms) {
        if (turns->blocking_from_ms == 0)
            turns->blocking_from_ms = now_ms;
        return true;
    }
    if (turns->blocking_from_ms != 0)
        turns->lease.idle_ms = turns->expires_ms - turns->blocking_from_ms;
    turns->idle_spent_ms += turns->lease.idle_ms;
    turns->lapsed[turns->lapsed_count++ % LAPSED_LEASES_KEPT] = turns->lease;
    turns->lease.active = false;
    return false;
}
