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

struct restraint_node *restraint_node_new(const struct restraint *restraint)
{
    struct restraint copy = *restraint;
    const char **texts[] = {&copy.location, &copy.name, &copy.principal, &copy.reason};
    size_t size = sizeof(struct restraint_node);

    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        size += strlen(*texts[i]) + 1;
    struct restraint_node *node = xcalloc(1, size);
    char *at = node->texts;
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        size_t text_size = strlen(*texts[i]) + 1;
        *texts[i] = memcpy(at, *texts[i], text_size);
        at += text_size;
    }
    node->restraint = copy;
    return node;
}

struct restraint_node *restraint_node_find(const struct restraints *restraints,
                                           const struct restraint *which)
{
    struct restraint_node *node = map_get(&restraints->by_location, which->location);

    while (node &&
           (node->restraint.kind != which->kind || !text_equal(node->restraint.name, which->name)))
        node = node->next;
    return node;
}

static void note_expiry(struct restraints *restraints, const struct restraint *restraint)
{
    if (restraint->expires_ms != 0)
        restraints->next_expiry_ms = MIN(restraints->next_expiry_ms, restraint->expires_ms);
}

void restraint_node_link(struct restraints *restraints, struct restraint_node *node)
{
    struct restraint_node *first = map_get(&restraints->by_location, node->restraint.location);
    struct restraint_node **link = &first;

    while (*link && strcmp((*link)->restraint.name, node->restraint.name) < 0)
        link = &(*link)->next;
    node->next = *link;
    *link = node;
    map_put(&restraints->by_location, node->restraint.location, first);
    note_expiry(restraints, &node->restraint);
}

void restraint_node_unlink(struct restraints *restraints, struct restraint_node *node)
{
    struct restraint_node *first = map_remove(&restraints->by_location, node->restraint.location);
    struct restraint_node **link = &first;

    while (*link != node)
        link = &(*link)->next;
    *link = node->next;
    if (first)
        map_put(&restraints->by_location, node->restraint.location, first);
}

static void load_restraint(void *restraints, const struct restraint *restraint)
{
    restraint_node_link(restraints, restraint_node_new(restraint));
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
    const struct restraint_node *node = restraint_node_find(restraints, which);

    return node && node->changing;
}

void restraints_recover(struct restraints *restraints, const struct restraint *restraint,
                        bool removed)
{
    struct restraint_node *old = restraint_node_find(restraints, restraint);

    if (old)
        restraint_node_unlink(restraints, old);
    free(old);
    if (!removed)
        restraint_node_link(restraints, restraint_node_new(restraint));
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
    for (struct restraint_node *node; (node = map_next(&restraints->by_location, &cursor));) {
        for (; node; node = node->next) {
            note_expiry(restraints, &node->restraint);
            if (!node->changing && restraint_has_expired(&node->restraint, now_ms))
                placing_expire(restraints, node);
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
    for (struct restraint_node *next; (next = map_next(&restraints->by_location, &cursor));) {
        for (struct restraint_node *node; (node = next); free(node))
            next = node->next;
    }
    map_done(&restraints->by_location);
    lane_free(restraints->lane);
    free(restraints);
}

const struct restraint *restraints_next(const struct restraints *restraints, const char *location,
                                        enum restraint_kind kind, const struct restraint *previous)
{
    const struct restraint_node *node =
        previous ? CONTAINER_OF(previous, struct restraint_node, restraint)->next
                 : map_get(&restraints->by_location, location);

    while (node && (node->restraint.kind != kind ||
                    restraint_has_expired(&node->restraint, clock_wall_ms())))
        node = node->next;
    return node ? &node->restraint : NULL;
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
    const struct restraint_node *node = map_get(&restraints->by_location, job->location);

    if (job->type->traits & TASK_READ_ONLY)
        return false;
    for (; node && job->type->traits & TASK_DELETES; node = node->next) {
        if (node->changing && node->restraint.kind == RESTRAINT_PIN) {
            buf_printf(reason, "the pin '%s' is being changed", node->restraint.name);
            return true;
        }
    }
    return restraints_hold_off(restraints, job->location, job->scheduled ? NULL : job->principal,
                               reason);
}
