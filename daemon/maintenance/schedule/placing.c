/* A restraint counts from the moment that it is asked for, and until its removal is durable.
 *
 * Hold: record it, kill the jobs that it bars, and let any commit of theirs end.
 * Pin:  record it, kill the jobs that delete, which stay barred meanwhile, wait out their requests,
 *       and check the version. A crash leaves a pin that was never answered: it only keeps files,
 *       and is checked when it is asked for again. */
#include <inttypes.h>

#include "daemon/access.h"
#include "daemon/commit/intake.h"
#include "daemon/maintenance/schedule/restraints_internal.h"
#include "daemon/mirror/mirror.h"
#include "lib/clock.h"
#include "lib/lane.h"

struct change {
    struct restraints *restraints;
    struct restraint_node *node;
    struct restraint_node *replaced; /* by a renewal, which takes its place once it is durable */
    bool is_renewal;
    char *table;
    int result; /* of the last write */
    struct error err;
    struct error refusal; /* why a new pin is being taken back; no kind otherwise */
    restraint_fn *done;
    void *context;
    LIST_ENTRY(change) in_parked;
};

static struct change *change_new(struct restraints *restraints, struct restraint_node *node,
                                 restraint_fn *done, void *context)
{
    struct change *change = xmalloc(sizeof(*change));

    *change =
        (struct change){.restraints = restraints, .node = node, .done = done, .context = context};
    node->changing = true;
    restraints->changes++;
    return change;
}

static void finish(struct change *change, bool stays, const struct error *err)
{
    struct restraints *restraints = change->restraints;
    struct restraint_node *node = change->node;

    node->changing = false;
    if (!stays)
        restraint_node_unlink(restraints, node);
    restraints->changed(restraints->context, node->restraint.location);
    if (change->done)
        change->done(change->context, err ? NULL : &node->restraint, err);
    if (!stays)
        free(node);
    restraints->changes--;
    free(change->table);
    free(change);
}

static void write_record(struct change *change, bool removed)
{
    json_auto_t *record = record_of_restraint(&change->node->restraint, removed);

    change->result = mirrors_write(change->restraints->services->mirrors, record, &change->err);
}

static void write_removal(void *change)
{
    write_record(change, true);
}

static void write_expiry(void *context)
{
    struct change *change = context;

    change->result = state_expire_restraint(catalog_state(change->restraints->services->catalog),
                                            &change->node->restraint, &change->err);
}

static void removed(void *context)
{
    struct change *change = context;
    const struct error *err = change->result < 0 ? &change->err : NULL;

    finish(change, change->result < 0, change->refusal.kind ? &change->refusal : err);
}

void placing_expire(struct restraints *restraints, struct restraint_node *node)
{
    lane_run(restraints->lane, write_expiry, removed, change_new(restraints, node, NULL, NULL));
}

/* A pin that stood before stays, since it may be keeping what is left. */
static void refuse_pin(struct change *change, const struct error *err)
{
    change->refusal = *err;
    error_prefix(&change->refusal, "version %" PRId64 " cannot be pinned",
                 change->node->restraint.version);
    if (change->is_renewal)
        finish(change, true, &change->refusal);
    else
        lane_run(change->restraints->lane, write_removal, removed, change);
}

static const char *first_text(const json_t *result, const char *key)
{
    const char *text = json_string_value(json_array_get(json_object_get(result, key), 0));

    return text ? text : "";
}

static void checked(void *context, const struct job *job, const struct error *err)
{
    struct change *change = context;
    struct error fault;

    if (err) {
        refuse_pin(change, err);
        return;
    }
    if (json_is_true(json_object_get(job->result, "healthy"))) {
        finish(change, true, NULL);
        return;
    }
    json_int_t missing = json_integer_value(json_object_get(job->result, "missing_count"));
    if (missing > 0)
        error_format(&fault, ERR_FILES_MISSING, "the store lacks %lld of its files, such as %s",
                     missing, first_text(job->result, "missing_files"));
    else
        error_format(&fault, ERR_VERSION_NOT_FOUND, "it is not readable: %s",
                     first_text(job->result, "problems"));
    refuse_pin(change, &fault);
}

static void check_version(struct change *change)
{
    const struct services *services = change->restraints->services;
    const struct restraint *pin = &change->node->restraint;
    json_auto_t *request = json_pack("{sI}", "version", (json_int_t)pin->version);
    const struct job_order order = {.type = task_type_find("check"),
                                    .table = change->table,
                                    .location = pin->location,
                                    .request = request};

    jobs_run(services->jobs, &order, checked, change);
}

static void check_or_park(struct change *change)
{
    struct restraints *restraints = change->restraints;

    if (restraints->stopping) {
        error_format(&change->err, ERR_UNAVAILABLE, "deltad is stopping");
        refuse_pin(change, &change->err);
    } else if (jobs_may_be_deleting(restraints->services->jobs, change->node->restraint.location)) {
        LIST_INSERT_HEAD(&restraints->parked, change, in_parked);
    } else {
        check_version(change);
    }
}

void placing_resume(struct restraints *restraints)
{
    struct change *next = LIST_FIRST(&restraints->parked);

    LIST_INIT(&restraints->parked);
    for (struct change *change; (change = next);) {
        next = LIST_NEXT(change, in_parked);
        check_or_park(change);
    }
}

static void drained(void *context, const struct commit_answer *answer)
{
    struct change *change = context;

    if (answer->err) {
        change->err = *answer->err;
        error_prefix(&change->err,
                     "the hold '%s' stands, but a job's commit may be in flight; ask again",
                     change->node->restraint.name);
    }
    finish(change, true, answer->err ? &change->err : NULL);
}

static void interrupted(void *context)
{
    struct change *change = context;
    const struct restraint *restraint = &change->node->restraint;

    if (restraint->kind == RESTRAINT_PIN)
        check_or_park(change);
    else
        intake_drain(change->restraints->services, restraint->location, drained, change);
}

static bool is_in_the_way(void *context, const struct job *job)
{
    const struct change *change = context;
    CLEANUP(buf_done) struct buf reason = {0};

    return text_equal(job->location, change->node->restraint.location) &&
           restraints_bar(change->restraints, job, &reason);
}

static void write_placement(void *change)
{
    write_record(change, false);
}

static void recorded(void *context)
{
    struct change *change = context;
    struct restraints *restraints = change->restraints;

    if (change->replaced && change->result < 0) {
        free(change->node);
        change->node = TAKE(change->replaced);
    } else if (change->replaced) {
        restraint_node_unlink(restraints, change->replaced);
        free(TAKE(change->replaced));
        restraint_node_link(restraints, change->node);
    }
    if (change->result < 0)
        finish(change, change->is_renewal, &change->err);
    else
        jobs_interrupt(restraints->services->jobs, is_in_the_way, interrupted, change);
}

static int check_settled(const struct restraint_node *node, struct error *err)
{
    if (node->changing)
        return error_set(err, ERR_UNAVAILABLE, "the %s '%s' is being changed",
                         restraint_kind_name(node->restraint.kind), node->restraint.name);
    return 0;
}

static int check_placement(const struct restraints *restraints, const struct restraint *wanted,
                           const struct restraint *standing, struct error *err)
{
    const char *kind = restraint_kind_name(wanted->kind);
    size_t count = 0;

    if (standing && !text_equal(standing->principal, wanted->principal))
        return error_set(err, ERR_ALREADY_EXISTS, "the %s '%s' belongs to %s", kind, wanted->name,
                         standing->principal);
    if (standing && standing->version != wanted->version)
        return error_set(err, ERR_ALREADY_EXISTS,
                         "the pin '%s' is on version %" PRId64 "; give that version to renew it, "
                         "or another name",
                         wanted->name, standing->version);
    for (const struct restraint *other = NULL;
         (other = restraints_next(restraints, wanted->location, wanted->kind, other));)
        count++;
    if (!standing && count >= RESTRAINTS_MAX)
        return error_set(err, ERR_INVALID_ARGUMENT, "the table has %d %ss, which is the limit",
                         RESTRAINTS_MAX, kind);
    return 0;
}

void restraints_place(struct restraints *restraints, const char *table,
                      const struct restraint *wanted, restraint_fn *done, void *context)
{
    struct restraint_node *old = restraint_node_find(restraints, wanted);
    bool is_renewal = old && !restraint_has_expired(&old->restraint, clock_wall_ms());
    struct error err;

    if ((old && check_settled(old, &err) < 0) ||
        check_placement(restraints, wanted, is_renewal ? &old->restraint : NULL, &err) < 0) {
        done(context, NULL, &err);
        return;
    }
    struct change *change = change_new(restraints, restraint_node_new(wanted), done, context);
    change->table = xstrdup(table);
    change->is_renewal = is_renewal;
    change->replaced = old;
    if (old)
        old->changing = true;
    else
        restraint_node_link(restraints, change->node);
    lane_run(restraints->lane, write_placement, recorded, change);
}

static int check_lifting(const struct restraints *restraints, const struct principal *principal,
                         const struct restraint *which, const struct restraint_node *node,
                         struct error *err)
{
    const char *kind = restraint_kind_name(which->kind);

    if (!node || restraint_has_expired(&node->restraint, clock_wall_ms()))
        return error_set(err, ERR_NOT_FOUND, "the table has no %s '%.200s'", kind, which->name);
    if (!text_equal(node->restraint.principal, principal->name) &&
        authorize(restraints->services, principal, VERB_ADMIN, which->location, err) < 0)
        return error_wrap(err, "the %s '%s' belongs to %s", kind, which->name,
                          node->restraint.principal);
    return check_settled(node, err);
}

void restraints_lift(struct restraints *restraints, const struct principal *principal,
                     const struct restraint *which, restraint_fn *done, void *context)
{
    struct restraint_node *node = restraint_node_find(restraints, which);
    struct error err;

    if (check_lifting(restraints, principal, which, node, &err) < 0)
        done(context, NULL, &err);
    else
        lane_run(restraints->lane, write_removal, removed,
                 change_new(restraints, node, done, context));
}
