#include <string.h>

#include "daemon/catalog/catalog.h"
#include "daemon/maintenance/schedule/restraints_internal.h"
#include "lib/clock.h"
#include "lib/lane.h"

/* Changes that wait together share a PUT. Each restraint has one change at a time. */
#define WRITER_THREADS_MAX 16

const char *restraint_kind_name(enum restraint_kind kind)
{
    return kind == RESTRAINT_PIN ? "pin" : "hold";
}

bool restraint_has_expired(const struct restraint *restraint, int64_t now_ms)
{
    return restraint->expires_ms != 0 && restraint->expires_ms <= now_ms;
}

struct kept *kept_new(const struct restraint *restraint)
{
    struct restraint copy = *restraint;
    const char **texts[] = {&copy.location, &copy.name, &copy.principal, &copy.reason};
    size_t size = sizeof(struct kept);

    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        size += strlen(*texts[i]) + 1;
    struct kept *kept = xcalloc(1, size);
    char *at = kept->texts;
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        size_t text_size = strlen(*texts[i]) + 1;
        *texts[i] = memcpy(at, *texts[i], text_size);
        at += text_size;
    }
    kept->restraint = copy;
    return kept;
}

struct kept *kept_find(const struct restraints *restraints, const struct restraint *which)
{
    struct kept *kept = map_get(&restraints->by_location, which->location);

    while (kept &&
           (kept->restraint.kind != which->kind || !text_equal(kept->restraint.name, which->name)))
        kept = kept->next;
    return kept;
}

static void note_expiry(struct restraints *restraints, const struct restraint *restraint)
{
    if (restraint->expires_ms != 0)
        restraints->next_expiry_ms = MIN(restraints->next_expiry_ms, restraint->expires_ms);
}

void kept_link(struct restraints *restraints, struct kept *kept)
{
    struct kept *first = map_get(&restraints->by_location, kept->restraint.location);
    struct kept **link = &first;

    while (*link && strcmp((*link)->restraint.name, kept->restraint.name) < 0)
        link = &(*link)->next;
    kept->next = *link;
    *link = kept;
    map_put(&restraints->by_location, kept->restraint.location, first);
    note_expiry(restraints, &kept->restraint);
}

void kept_unlink(struct restraints *restraints, struct kept *kept)
{
    struct kept *first = map_remove(&restraints->by_location, kept->restraint.location);
    struct kept **link = &first;

    while (*link != kept)
        link = &(*link)->next;
    *link = kept->next;
    if (first)
        map_put(&restraints->by_location, kept->restraint.location, first);
}

static void load_restraint(void *restraints, const struct restraint *restraint)
{
    kept_link(restraints, kept_new(restraint));
}

int restraints_open(const struct services *services,
                    void (*changed)(void *context, const char *location), void *context,
                    struct restraints **ret_restraints, struct error *err)
{
    struct restraints *restraints = xmalloc(sizeof(*restraints));

    *restraints = (struct restraints){.services = services,
                                      .lane = lane_new(services->loop, WRITER_THREADS_MAX, 0),
                                      .changed = changed,
                                      .context = context};
    if (state_load_restraints(catalog_state(services->catalog), load_restraint, restraints, err) <
        0) {
        restraints_free(restraints);
        return -1;
    }
    *ret_restraints = restraints;
    return 0;
}

bool restraints_is_changing(const struct restraints *restraints, const struct restraint *which)
{
    const struct kept *kept = kept_find(restraints, which);

    return kept && kept->changing;
}

void restraints_recover(struct restraints *restraints, const struct restraint *restraint,
                        bool removed)
{
    struct kept *old = kept_find(restraints, restraint);

    if (old)
        kept_unlink(restraints, old);
    free(old);
    if (!removed)
        kept_link(restraints, kept_new(restraint));
    restraints->changed(restraints->context, restraint->location);
}

void restraints_tick(struct restraints *restraints)
{
    int64_t now_ms = clock_wall_ms();
    size_t cursor = 0;

    placing_resume(restraints);
    if (now_ms < restraints->next_expiry_ms)
        return;
    restraints->next_expiry_ms = INT64_MAX;
    for (struct kept *kept; (kept = map_next(&restraints->by_location, &cursor));) {
        for (; kept; kept = kept->next) {
            note_expiry(restraints, &kept->restraint);
            if (!kept->changing && restraint_has_expired(&kept->restraint, now_ms))
                placing_expire(restraints, kept);
        }
    }
}

void restraints_stop(struct restraints *restraints)
{
    restraints->stopping = true;
    placing_resume(restraints);
}

bool restraints_busy(const struct restraints *restraints)
{
    return restraints->changes > 0;
}

void restraints_free(struct restraints *restraints)
{
    size_t cursor = 0;

    if (!restraints)
        return;
    for (struct kept *next; (next = map_next(&restraints->by_location, &cursor));) {
        for (struct kept *kept; (kept = next); free(kept))
            next = kept->next;
    }
    map_done(&restraints->by_location);
    lane_free(restraints->lane);
    free(restraints);
}

const struct restraint *restraints_next(const struct restraints *restraints, const char *location,
                                        enum restraint_kind kind, const struct restraint *previous)
{
    const struct kept *kept = previous ? CONTAINER_OF(previous, struct kept, restraint)->next
                                       : map_get(&restraints->by_location, location);

    while (kept && (kept->restraint.kind != kind ||
                    restraint_has_expired(&kept->restraint, clock_wall_ms())))
        kept = kept->next;
    return kept ? &kept->restraint : NULL;
}

json_t *restraints_pinned_versions(const struct restraints *restraints, const char *location)
{
    json_t *versions = json_array();

    for (const struct restraint *pin = NULL;
         (pin = restraints_next(restraints, location, RESTRAINT_PIN, pin));) {
        size_t at = json_array_size(versions);

        while (at > 0 && json_integer_value(json_array_get(versions, at - 1)) > pin->version)
            at--;
        if (at == 0 || json_integer_value(json_array_get(versions, at - 1)) != pin->version)
            json_array_insert_new(versions, at, json_integer(pin->version));
    }
    return versions;
}

bool restraints_hold_off(const struct restraints *restraints, const char *location,
                         const char *exempt, struct buf *reason)
{
    for (const struct restraint *hold = NULL;
         (hold = restraints_next(restraints, location, RESTRAINT_HOLD, hold));) {
        if (text_equal(hold->principal, exempt))
            continue;
        buf_printf(reason, "%s has the hold '%s' until %s%s%s", hold->principal, hold->name,
                   time_format(hold->expires_ms).text, *hold->reason ? ": " : "", hold->reason);
        return true;
    }
    return false;
}

bool restraints_bar(const struct restraints *restraints, const struct job *job, struct buf *reason)
{
    const struct kept *kept = map_get(&restraints->by_location, job->location);

    if (job->type->traits & TASK_READ_ONLY)
        return false;
    for (; kept && job->type->traits & TASK_DELETES; kept = kept->next) {
        if (kept->changing && kept->restraint.kind == RESTRAINT_PIN) {
            buf_printf(reason, "the pin '%s' is being changed", kept->restraint.name);
            return true;
        }
    }
    return restraints_hold_off(restraints, job->location, job->scheduled ? NULL : job->principal,
                               reason);
}
