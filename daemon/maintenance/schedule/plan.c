/* What a table is due, and what stands in the way. The scheduler acts on the same answers that a
 * plan shows. */
#include <inttypes.h>

#include "daemon/maintenance/schedule/internal.h"
#include "lib/clock.h"

#define RETRY_MS_FIRST MS_PER_MINUTE
#define RETRY_MS_MAX MS_PER_DAY

int64_t backoff_ms(int64_t failures, int64_t first_ms, int64_t most_ms)
{
    for (; failures > 1 && first_ms < most_ms; failures--)
        first_ms *= 2;
    return MIN(first_ms, most_ms);
}

const struct policy_config *policy_for(const struct config *config, const struct table *table)
{
    const struct policy_config *named = config_find_policy(config, table->name);

    return named || !table->created_here ? named : &default_policy;
}

bool storage_is_throttling(const struct scheduler *scheduler, const struct storage *storage)
{
    return store_throttled_within(storage->store,
                                  scheduler->services->config->maintenance.throttle_pause_ms);
}

/* It may not last until the next pulse, which has to know that tracked tables wait for its end. */
static bool is_unusable(const struct scheduler *scheduler, const struct storage *storage,
                        struct buf *reason)
{
    if (owner_status(storage->owner).ownership != OWNERSHIP_OWNED)
        buf_printf(reason, "deltad may not write to storage %s; /v1/status says why",
                   storage->config->name);
    else if (storage_is_throttling(scheduler, storage))
        buf_printf(reason, "storage %s is throttling requests", storage->config->name);
    else
        return false;
    scheduler->storage_health[storage - scheduler->services->storages->items].usable = false;
    return true;
}

bool plan_find_obstacle(const struct scheduler *scheduler, const struct table *table,
                        struct buf *reason)
{
    const struct services *services = scheduler->services;
    const struct policy_config *policy = policy_for(services->config, table);
    struct storage *storage = NULL;
    struct error err;

    if (!policy)
        buf_puts(reason,
                 "deltad did not create the table in an empty location, and no [policy] names it");
    else if (!policy->enabled)
        buf_printf(reason, "[policy %s] has enabled = false", policy->name);
    else if (!services->config->maintenance.enabled)
        buf_puts(reason, "[maintenance] has enabled = false, so jobs run only on request");
    else if (table_check_open(table, &err) < 0 ||
             storages_find(services->storages, table->location, &storage, &err) < 0)
        buf_puts(reason, err.message);
    else if (!is_unusable(scheduler, storage, reason))
        return restraints_hold_off(scheduler->restraints, table->location, NULL, reason);
    return true;
}

static bool is_switched_off(enum step step, const struct policy_config *policy, struct buf *reason)
{
    if (step_is_enabled(step, policy))
        return false;
    buf_printf(reason, "[policy %s] has %s = false", policy->name, step_types[step].name);
    return true;
}

static int64_t next_start_ms(enum step step, const struct policy_config *policy, int64_t from_ms)
{
    return step_types[step].prompt ? from_ms : window_next_open(&policy->window, from_ms);
}

bool plan_bars(const struct scheduler *scheduler, const struct job *job, struct buf *reason)
{
    const struct table *table = catalog_at(scheduler->services->catalog, job->location);
    enum step step = step_of(job);
    int64_t now_ms = clock_wall_ms();

    /* The queue fails a job whose table has gone. */
    if (!table || step == STEP_COUNT)
        return false;
    const struct policy_config *policy = policy_for(scheduler->services->config, table);
    if (plan_find_obstacle(scheduler, table, reason) || is_switched_off(step, policy, reason))
        return true;
    const struct tracked_table *tracked = map_get(&scheduler->tracked_tables, job->location);
    if (step == STEP_OPTIMIZE && tracked &&
        quiet_from_ms(policy, &tracked->dossier.facts) > now_ms) {
        buf_puts(reason, "it waits for quiet after a MERGE, UPDATE or DELETE");
        return true;
    }
    if (next_start_ms(step, policy, now_ms) == now_ms)
        return false;
    buf_printf(reason, "it waits for the window %s UTC", policy->window.text);
    return true;
}

void plan_step(const struct tracked_table *tracked, enum step step, int64_t now_ms,
               struct need *need)
{
    const struct step_run *last = &tracked->dossier.runs[step];

    need->at_ms = NEVER;
    if (is_switched_off(step, tracked->policy, &need->reason))
        return;
    if (tracked->dossier.facts.version == NO_VERSION) {
        buf_puts(&need->reason, "the table's log has not been read yet");
        return;
    }
    json_auto_t *pins =
        restraints_pinned_versions(tracked->scheduler->restraints, tracked->location);
    const struct outlook outlook = {tracked->policy, &tracked->dossier, pins, now_ms};

    step_types[step].assess(&outlook, need);
    if (last->failures > 0) {
        int64_t retry_ms =
            last->failed_ms + backoff_ms(last->failures, RETRY_MS_FIRST, RETRY_MS_MAX);
        need->at_ms = MAX(need->at_ms, retry_ms);
        buf_printf(&need->reason, "; it has failed %" PRId64 " time%s in a row: %s", last->failures,
                   last->failures == 1 ? "" : "s", last->failure ? last->failure : "");
    }
    if (need->at_ms != NEVER && tracked->policy->window.text)
        need_delay(need, &outlook, next_start_ms(step, tracked->policy, MAX(need->at_ms, now_ms)),
                   "it waits for the window %s UTC", tracked->policy->window.text);
}

struct job_search {
    const char *location;
    enum step step;
    const struct job *found;
};

static bool is_sought(void *context, const struct job *job)
{
    struct job_search *search = context;

    if (text_equal(job->location, search->location) && step_of(job) == search->step)
        search->found = job;
    return search->found != NULL;
}

const struct job *plan_find_job(const struct tracked_table *tracked, enum step step)
{
    struct job_search search = {tracked->location, step, NULL};

    jobs_any(tracked->scheduler->services->jobs, is_sought, &search);
    return search.found;
}

static json_t *describe_step(const struct tracked_table *tracked, enum step step, int64_t now_ms)
{
    CLEANUP(need_done) struct need need = {0};
    const struct job *job = plan_find_job(tracked, step);

    plan_step(tracked, step, now_ms, &need);
    if (job)
        buf_printf(&need.reason, "; a job is %s", job_state_name(job->state));
    utf8_repair(need.reason.data);
    return json_pack("{ss sb ss so ss?}", "type", step_types[step].name, "due",
                     need.at_ms <= now_ms, "reason", need.reason.data, "at",
                     need.at_ms == NEVER ? json_null() : json_integer(MAX(need.at_ms, now_ms)),
                     "job", job ? job->id : NULL);
}

json_t *scheduler_plan(const struct scheduler *scheduler, const struct table *table)
{
    const struct policy_config *policy = policy_for(scheduler->services->config, table);
    const struct tracked_table *tracked =
        policy && policy->enabled ? map_get(&scheduler->tracked_tables, table->location) : NULL;
    CLEANUP(buf_done) struct buf reason = {0};
    json_t *steps = json_array();
    int64_t now_ms = clock_wall_ms();

    if (!plan_find_obstacle(scheduler, table, &reason) && tracked && tracked->survey_failure)
        buf_printf(&reason, "the table's log cannot be read: %s", tracked->survey_failure);
    for (enum step step = 0; tracked && step < STEP_COUNT; step++)
        if (step_is_shown(step, tracked->policy))
            json_array_append_new(steps, describe_step(tracked, step, now_ms));
    return json_pack("{ss ss? sb ss? so}", "table", table->name, "policy",
                     policy ? policy->name : NULL, "scheduled", reason.length == 0, "reason",
                     reason.data, "steps", steps);
}

json_t *scheduler_failures(const struct scheduler *scheduler, const struct table *table)
{
    const struct tracked_table *tracked = map_get(&scheduler->tracked_tables, table->location);
    json_t *failing = json_array();

    for (enum step step = 0; tracked && step < STEP_COUNT; step++) {
        const struct step_run *last = &tracked->dossier.runs[step];

        if (last->failures > 0 && step_is_shown(step, tracked->policy))
            json_array_append_new(failing,
                                  json_pack("{ss sI ss}", "type", step_types[step].name, "failures",
                                            (json_int_t)last->failures, "message",
                                            last->failure ? last->failure : ""));
    }
    return failing;
}
