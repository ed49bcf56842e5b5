/* Each tracked table says when it next needs a look, and anything that could change that wakes it.
 * A pass considers those whose time has come: it surveys them and submits their jobs as room
 * allows. A steady pulse watches what sends no event: storages and expiries. */
#include "daemon/maintenance/schedule/internal.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "lib/clock.h"
#include "lib/location.h"
#include "lib/random.h"

/* Events that come together share a pass. */
#define PASS_DELAY_MS 20
#define PULSE_MS 500
#define SURVEY_NICENESS 10
/* Throttling persists once it has lasted for this part of `throttle_pause`. */
#define PERSISTENCE_DIVISOR 6

static void pass(uv_timer_t *timer);

static void request_pass(struct scheduler *scheduler)
{
    if (!scheduler->stopping && !uv_is_active((uv_handle_t *)&scheduler->pass_timer))
        uv_timer_start(&scheduler->pass_timer, pass, PASS_DELAY_MS, 0);
}

void tracked_wake(struct tracked_table *tracked)
{
    tracked->look_ms = 0;
    request_pass(tracked->scheduler);
}

static void tracked_free(struct tracked_table *tracked)
{
    dossier_done(&tracked->dossier);
    free(tracked->survey_failure);
    free(tracked->location);
    free(tracked);
}

static void free_if_unused(struct tracked_table *tracked)
{
    if (tracked->dropped && !tracked->surveying && !tracked->submitting)
        tracked_free(tracked);
}

void tracked_release(struct tracked_table *tracked)
{
    tracked->scheduler->under_way--;
    tracked_wake(tracked);
    free_if_unused(tracked);
}

void tracked_save(const struct tracked_table *tracked)
{
    CLEANUP(freep) char *record = dossier_format(&tracked->dossier);

    if (!tracked->dropped)
        state_note_upkeep(catalog_state(tracked->scheduler->services->catalog), tracked->location,
                          record);
}

/* NULL for a table that no policy looks after. */
static struct tracked_table *start_tracking(struct scheduler *scheduler, const struct table *table)
{
    const struct config *config = scheduler->services->config;
    const struct policy_config *policy = policy_for(config, table);

    if (!policy || !policy->enabled)
        return NULL;
    struct tracked_table *tracked = xmalloc(sizeof(*tracked));
    int64_t now_ms = clock_wall_ms();
    int64_t spread_ms = (int64_t)random_below((uint64_t)config->maintenance.survey_interval_ms);

    *tracked = (struct tracked_table){.scheduler = scheduler,
                                      .location = xstrdup(table->location),
                                      .policy = policy,
                                      .routine_ms = now_ms + spread_ms};
    dossier_init(&tracked->dossier);
    tracked->dossier.opened_ms = now_ms;
    map_put(&scheduler->tracked_tables, tracked->location, tracked);
    return tracked;
}

static void table_changed(void *context, const char *location, const struct table *table)
{
    struct scheduler *scheduler = context;
    struct tracked_table *tracked = map_get(&scheduler->tracked_tables, location);

    if (table && (tracked || (tracked = start_tracking(scheduler, table)))) {
        tracked->touched = true;
        tracked_wake(tracked);
    } else if (!table) {
        state_note_upkeep(catalog_state(scheduler->services->catalog), location, NULL);
        if (map_remove(&scheduler->tracked_tables, location)) {
            tracked->dropped = true;
            free_if_unused(tracked);
        }
    }
}

static void restraints_changed(void *context, const char *location)
{
    struct scheduler *scheduler = context;
    struct tracked_table *tracked = map_get(&scheduler->tracked_tables, location);

    if (tracked)
        tracked_wake(tracked);
    if (!scheduler->stopping)
        jobs_wake(scheduler->services->jobs);
}

static void note_failure(struct step_run *run, const char *message)
{
    run->failures++;
    run->failed_ms = clock_wall_ms();
    free(run->failure);
    run->failure = xstrdup(message);
}

static void job_ended(void *context, const struct job *job)
{
    struct scheduler *scheduler = context;
    struct tracked_table *tracked = map_get(&scheduler->tracked_tables, job->location);
    enum step step = step_of(job);

    request_pass(scheduler);
    if (job->type == &task_erase)
        erasure_ended(scheduler, job);
    /* It is the remedy for a refused export, which need not sit out its pause. */
    if (tracked && job->type == &task_purge && job->state == JOB_SUCCEEDED) {
        tracked->dossier.runs[STEP_ICEBERG].failed_ms = 0;
        tracked_wake(tracked);
    }
    if (!tracked || step == STEP_COUNT)
        return;
    struct step_run *run = &tracked->dossier.runs[step];
    if (job->state == JOB_SUCCEEDED && !json_is_true(json_object_get(job->request, "dry_run"))) {
        json_auto_t *pins = restraints_pinned_versions(scheduler->restraints, job->location);

        free(run->failure);
        *run = (struct step_run){.ended_ms = job->finished_ms,
                                 .took_ms = MAX(job->finished_ms - job->started_ms, 0)};
        if (step_types[step].learn)
            step_types[step].learn(&tracked->dossier, job, pins);
        tracked->recut |=
            step == STEP_CLEANUP ||
            (step == STEP_CHECKPOINT && tracked->dossier.facts.cut_version == NO_VERSION);
    } else if (job->scheduled) {
        note_failure(run, job->state == JOB_FAILED ? job->failure.message : "it was cancelled");
    }
    tracked_save(tracked);
    tracked_wake(tracked);
}

static const char *reason_to_wait(void *context, const struct job *job)
{
    struct scheduler *scheduler = context;
    struct buf *reason = &scheduler->reason;

    buf_truncate(reason, 0);
    if (restraints_bar(scheduler->restraints, job, reason) ||
        (job->scheduled && plan_bars(scheduler, job, reason)))
        return buf_text(reason);
    return NULL;
}

static json_t *pinned_versions(void *context, const char *location)
{
    const struct scheduler *scheduler = context;

    return restraints_pinned_versions(scheduler->restraints, location);
}

static enum room room_of(enum step step)
{
    if (step == STEP_ICEBERG)
        return ROOM_EXPORT_JOB;
    return step_types[step].prompt ? ROOM_PROMPT_JOB : ROOM_ROUTINE_JOB;
}

/* Routine jobs leave a worker for those that people ask for, where there are two. */
static bool has_room(const struct scheduler *scheduler, enum room room)
{
    size_t workers = scheduler->services->config->maintenance.workers;
    const size_t sizes[ROOM_COUNT] = {
        [ROOM_PROMPT_SURVEY] = SURVEYS_PER_ROOM, [ROOM_ROUTINE_SURVEY] = SURVEYS_PER_ROOM,
        [ROOM_PROMPT_JOB] = 2 * workers,         [ROOM_ROUTINE_JOB] = MAX(workers - 1, 1),
        [ROOM_EXPORT_JOB] = MAX(workers - 1, 1),
    };

    return scheduler->taken[room] < sizes[room];
}

static bool find_room(struct tracked_table *tracked, enum room room)
{
    if (has_room(tracked->scheduler, room))
        return true;
    tracked->awaits |= BIT(room);
    return false;
}

struct submission_note {
    struct tracked_table *tracked;
    enum step step;
};

static void submitted(void *context, UNUSED const struct job *job, const struct error *err)
{
    CLEANUP(freep) struct submission_note *note = context;

    if (err)
        note_failure(&note->tracked->dossier.runs[note->step], err->message);
    note->tracked->submitting &= ~BIT(note->step);
    tracked_release(note->tracked);
}

static void submit(struct tracked_table *tracked, const struct table *table, enum step step,
                   const struct need *need)
{
    struct scheduler *scheduler = tracked->scheduler;
    struct submission_note *note = xmalloc(sizeof(*note));
    json_auto_t *request = need->request ? json_incref(need->request) : json_object();
    const struct task_type *type = task_type_find(step_types[step].name);
    const struct job_order order = {.type = task_type_by_policy(type, request, tracked->policy),
                                    .table = table->name,
                                    .location = table->location,
                                    .request = request};

    *note = (struct submission_note){tracked, step};
    tracked->submitting |= BIT(step);
    scheduler->taken[room_of(step)]++;
    scheduler->under_way++;
    jobs_submit(scheduler->services->jobs, &order, submitted, note);
}

static void consider(struct tracked_table *tracked, int64_t now_ms)
{
    const struct table *table =
        catalog_at(tracked->scheduler->services->catalog, tracked->location);
    CLEANUP(buf_done) struct buf obstacle = {0};
    bool is_free = !plan_find_obstacle(tracked->scheduler, table, &obstacle);
    int64_t survey_ms = is_free ? tracked_next_survey_ms(tracked, table) : NEVER;

    tracked->look_ms = NEVER;
    tracked->awaits = 0;
    if (tracked->surveying)
        return;
    /* Findings that are fresh come first, or a table surveyed without a pause would get no job. */
    bool may_act = is_free && tracked->survey_failures == 0 &&
                   (survey_ms > now_ms || now_ms - tracked->surveyed_ms < PULSE_MS);
    for (enum step step = 0; may_act && step < STEP_COUNT; step++) {
        CLEANUP(need_done) struct need need = {0};

        plan_step(tracked, step, now_ms, &need);
        if (need.at_ms > now_ms)
            tracked->look_ms = MIN(tracked->look_ms, need.at_ms);
        else if (!(tracked->submitting & BIT(step)) && !plan_find_job(tracked, step) &&
                 find_room(tracked, room_of(step)))
            submit(tracked, table, step, &need);
    }

    enum room room = tracked->touched ? ROOM_PROMPT_SURVEY : ROOM_ROUTINE_SURVEY;
    if (!tracked->wanted && survey_ms > now_ms)
        tracked->look_ms = MIN(tracked->look_ms, survey_ms);
    else if (find_room(tracked, room))
        tracked_survey(tracked, table, room);
}

/* A job that is barred takes no room, or one held table would stop the care of all. */
static bool count_job(void *context, const struct job *job)
{
    struct scheduler *scheduler = context;
    enum step step = step_of(job);

    if (job->scheduled && step != STEP_COUNT &&
        (job->state == JOB_RUNNING || !reason_to_wait(scheduler, job)))
        scheduler->taken[room_of(step)]++;
    return false;
}

static unsigned free_rooms(const struct scheduler *scheduler)
{
    unsigned rooms = 0;

    for (enum room room = 0; room < ROOM_COUNT; room++)
        rooms |= has_room(scheduler, room) ? BIT(room) : 0;
    return rooms;
}

static void pass(uv_timer_t *timer)
{
    struct scheduler *scheduler = timer->data;
    int64_t now_ms = clock_wall_ms();
    size_t cursor = scheduler->cursor;

    scheduler->taken[ROOM_PROMPT_JOB] = scheduler->taken[ROOM_ROUTINE_JOB] = 0;
    scheduler->taken[ROOM_EXPORT_JOB] = 0;
    jobs_any(scheduler->services->jobs, count_job, scheduler);
    unsigned rooms = free_rooms(scheduler);
    for (size_t left = scheduler->tracked_tables.count; left > 0; left--) {
        struct tracked_table *tracked = map_next(&scheduler->tracked_tables, &cursor);

        if (!tracked) {
            cursor = 0;
            tracked = map_next(&scheduler->tracked_tables, &cursor);
        }
        if (tracked->look_ms > now_ms && !(tracked->awaits & rooms))
            continue;
        consider(tracked, now_ms);
        /* Those behind the last to get room are the first to get it next time. */
        if (free_rooms(scheduler) != rooms)
            scheduler->cursor = cursor;
        rooms = free_rooms(scheduler);
    }
    refreshes_settle(scheduler);
}

static bool is_scheduled_in(void *context, const struct job *job)
{
    const struct storage *storage = context;

    return job->scheduled && location_contains(storage->config->url, job->location);
}

/* Returns whether the storage has become usable. */
static bool watch_storage(struct scheduler *scheduler, struct storage *storage,
                          struct storage_health *health)
{
    int64_t pause_ms = scheduler->services->config->maintenance.throttle_pause_ms;
    bool throttling = storage_is_throttling(scheduler, storage);
    int64_t throttled_ms = storage->store->throttled_ms;
    bool was_usable = health->usable;

    if (!throttling)
        health->throttled_since_ms = 0;
    else if (health->throttled_since_ms == 0)
        health->throttled_since_ms = throttled_ms;
    else if (throttled_ms - health->throttled_since_ms > pause_ms / PERSISTENCE_DIVISOR)
        jobs_interrupt(scheduler->services->jobs, is_scheduled_in, NULL, storage);
    health->usable = !throttling && owner_status(storage->owner).ownership == OWNERSHIP_OWNED;
    return health->usable && !was_usable;
}

static void pulse(uv_timer_t *timer)
{
    struct scheduler *scheduler = timer->data;
    struct storages *storages = scheduler->services->storages;
    bool recovered = false;
    size_t cursor = 0;

    for (size_t i = 0; i < storages->count; i++)
        recovered |= watch_storage(scheduler, &storages->items[i], &scheduler->storage_health[i]);
    for (struct tracked_table *tracked;
         recovered && (tracked = map_next(&scheduler->tracked_tables, &cursor));)
        tracked->look_ms = 0;
    restraints_tick(scheduler->restraints);
    erasures_tick(scheduler);
    jobs_wake(scheduler->services->jobs);
    request_pass(scheduler);
}

static void load_dossier(void *context, const char *location, const char *record)
{
    struct scheduler *scheduler = context;
    struct tracked_table *tracked = map_get(&scheduler->tracked_tables, location);

    if (!tracked)
        return;
    const struct step_run *runs = tracked->dossier.runs;

    dossier_parse(&tracked->dossier, record);
    /* The last run may have stopped between a first checkpoint and the survey after it. */
    tracked->recut = tracked->dossier.facts.cut_version == NO_VERSION &&
                     runs[STEP_CHECKPOINT].ended_ms > runs[STEP_CLEANUP].ended_ms;
}

int scheduler_open(struct services *services, struct scheduler **ret_scheduler, struct error *err)
{
    struct scheduler *scheduler = xcalloc(1, sizeof(*scheduler));
    struct catalog *catalog = services->catalog;

    scheduler->services = services;
    scheduler->storage_health =
        xcalloc(services->storages->count, sizeof(*scheduler->storage_health));
    scheduler->lane = lane_new(services->loop, 2 * SURVEYS_PER_ROOM, SURVEY_NICENESS);
    for (const struct table *table = catalog_after(catalog, ""); table;
         table = catalog_after(catalog, table->name))
        start_tracking(scheduler, table);
    if (restraints_open(services, restraints_changed, scheduler, &scheduler->restraints, err) < 0 ||
        state_load_upkeep(catalog_state(catalog), load_dossier, scheduler, err) < 0) {
        scheduler_free(scheduler);
        return -1;
    }
    uv_timer_init(services->loop, &scheduler->pass_timer);
    uv_timer_init(services->loop, &scheduler->pulse_timer);
    scheduler->pass_timer.data = scheduler->pulse_timer.data = scheduler;
    uv_timer_start(&scheduler->pulse_timer, pulse, PULSE_MS, PULSE_MS);
    catalog_observe(catalog, table_changed, scheduler);
    jobs_set_overseer(services->jobs, &(struct job_overseer){reason_to_wait, pinned_versions,
                                                             job_ended, scheduler});
    *ret_scheduler = scheduler;
    return 0;
}

/* A tracked table that loses its policy stays, with its dossier; plan_find_obstacle() keeps work
 * off it. */
void scheduler_policies_changed(struct scheduler *scheduler)
{
    const struct services *services = scheduler->services;

    for (const struct table *table = catalog_after(services->catalog, ""); table;
         table = catalog_after(services->catalog, table->name)) {
        const struct policy_config *policy = policy_for(services->config, table);
        struct tracked_table *tracked = map_get(&scheduler->tracked_tables, table->location);

        if (tracked && policy)
            tracked->policy = policy;
        if (tracked || (tracked = start_tracking(scheduler, table)))
            tracked_wake(tracked);
    }
    jobs_wake(services->jobs);
}

struct restraints *scheduler_restraints(const struct scheduler *scheduler)
{
    return scheduler->restraints;
}

void scheduler_stop(struct scheduler *scheduler)
{
    scheduler->stopping = true;
    uv_close((uv_handle_t *)&scheduler->pass_timer, NULL);
    uv_close((uv_handle_t *)&scheduler->pulse_timer, NULL);
    restraints_stop(scheduler->restraints);
    refreshes_settle(scheduler);
}

bool scheduler_busy(const struct scheduler *scheduler)
{
    return scheduler->under_way > 0 || restraints_busy(scheduler->restraints);
}

void scheduler_free(struct scheduler *scheduler)
{
    size_t cursor = 0;

    if (!scheduler)
        return;
    catalog_observe(scheduler->services->catalog, NULL, NULL);
    for (struct tracked_table *tracked; (tracked = map_next(&scheduler->tracked_tables, &cursor));)
        tracked_free(tracked);
    map_done(&scheduler->tracked_tables);
    erasures_done(scheduler);
    restraints_free(scheduler->restraints);
    lane_free(scheduler->lane);
    buf_done(&scheduler->reason);
    free(scheduler->storage_health);
    free(scheduler);
}
