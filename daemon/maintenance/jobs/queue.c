/* Which job runs when, and what becomes of it after each attempt. */
#include "daemon/access.h"
#include "daemon/maintenance/jobs/attempt.h"
#include "daemon/maintenance/jobs/internal.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "daemon/metrics/metrics.h"
#include "daemon/metrics/webhook.h"
#include "daemon/mirror/mirror.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "lib/random.h"

/* The first wait for a retry is `store_timeout` divided by this; each later one is longer. */
#define FIRST_RETRY_DIVISOR 10
#define RETRY_GROWTH 3

struct interruption {
    STAILQ_ENTRY(interruption) link;
    void (*done)(void *context);
    void *context;
};

/* The jobs that have a worker, or are about to. */
struct load {
    unsigned direct;
    unsigned durable;
    unsigned checkpoints;
    struct map changing; /* by location, as are the next */
    struct map checkpointing;
    struct map exporting;
};

static json_t *fields_of(const struct job *job)
{
    return json_pack("{ss ss ss ss ss*}", "job", job->id, "type", job->type->name, "table",
                     job->table, "principal", job->principal, "request_id", job->request_id);
}

static bool is_active(const struct job_entry *entry)
{
    return entry->stage == STAGE_STARTING || entry->stage == STAGE_WORKING;
}

static bool is_checkpoint(const struct job *job)
{
    return text_equal(job->type->name, "checkpoint");
}

void queue_note_deleting(struct jobs *jobs, const char *location, int64_t duration_ms)
{
    int64_t *until_ms = map_get(&jobs->deleting, location);

    if (!until_ms)
        map_put(&jobs->deleting, location, until_ms = xcalloc(1, sizeof(*until_ms)));
    *until_ms = MAX(*until_ms, clock_steady_ms() + duration_ms);
}

void queue_forget_deleting(struct jobs *jobs, int64_t now_ms)
{
    const int64_t *until_ms;
    size_t cursor = 0;

    while ((until_ms = map_next(&jobs->deleting, &cursor)))
        if (*until_ms > now_ms)
            return;
    cursor = 0;
    for (void *value; (value = map_next(&jobs->deleting, &cursor));)
        free(value);
    map_done(&jobs->deleting);
    jobs->deleting = (struct map){0};
}

bool jobs_may_be_deleting(const struct jobs *jobs, const char *location)
{
    const int64_t *until_ms = map_get(&jobs->deleting, location);
    const struct job_entry *entry;

    TAILQ_FOREACH (entry, &jobs->open, in_open)
        if (is_active(entry) && entry->job.type->traits & TASK_DELETES &&
            text_equal(entry->job.location, location))
            return true;
    return until_ms && *until_ms > clock_steady_ms();
}

static void end(struct job_entry *entry)
{
    struct jobs *jobs = entry->jobs;
    const struct job *job = &entry->job;

    TAILQ_REMOVE(&jobs->open, entry, in_open);
    entry->stage = STAGE_ENDED;
    if (entry->direct) {
        if (entry->input_path)
            records_discard_file(jobs, entry->input_path);
        entry_tell(entry, INT64_MAX, job->result ? NULL : &job->failure);
        entry_free(entry);
        return;
    }
    if (job->state == JOB_FAILED)
        log_fields(LEVEL_WARNING, fields_of(job), "job failed: %s", job->failure.message);
    else
        log_fields(LEVEL_INFO, fields_of(job), "job %s", job_state_name(job->state));
    metrics_note_job(jobs->services->metrics, job);
    if (job->state == JOB_FAILED)
        webhook_job_failed(jobs->services->webhook, job);
    if (jobs->overseer.ended)
        jobs->overseer.ended(jobs->overseer.context, job);
    entry_tell(entry, INT64_MAX, NULL);
}

static void settled(struct job_entry *entry, const struct job *saved, const struct error *err)
{
    /* At worst the job runs once more after a restart, which every task allows for. */
    if (err)
        log_error("recording job %s: %s", saved->id, err->message);
    entry->job = *saved;
    entry->interrupted = false;
    jobs_wake(entry->jobs);
    if (job_has_ended(saved)) {
        end(entry);
        return;
    }
    entry->stage = STAGE_QUEUED;
    if (entry->cancelled)
        queue_halt(entry);
}

static void settle(struct job_entry *entry, struct job *next, enum job_state state)
{
    next->state = state;
    if (job_has_ended(next))
        next->finished_ms = clock_wall_ms();
    entry->stage = STAGE_SETTLING;
    if (entry->direct)
        settled(entry, next, NULL);
    else
        records_save(entry, next, settled);
}

void queue_fail(struct job_entry *entry, const struct error *err)
{
    struct job next = entry->job;

    next.failure = *err;
    settle(entry, &next, JOB_FAILED);
}

static int64_t retry_delay_ms(const struct job_entry *entry)
{
    int64_t delay_ms = entry->jobs->services->config->store_timeout_ms / FIRST_RETRY_DIVISOR;

    for (unsigned i = 1; i < entry->job.attempts; i++)
        delay_ms *= RETRY_GROWTH;
    return delay_ms + (int64_t)random_below((uint64_t)delay_ms / 4 + 1);
}

/* For a job that gave no result. `err` may be NULL if it was halted. */
static void settle_unfinished(struct job_entry *entry, const struct error *err)
{
    struct job next = entry->job;

    if (entry->cancelled) {
        next.failure.kind = NULL;
        settle(entry, &next, JOB_CANCELLED);
    } else if (entry->interrupted && entry->direct) {
        error_format(&next.failure, ERR_UNAVAILABLE, "deltad is stopping");
        settle(entry, &next, JOB_FAILED);
    } else if (entry->interrupted || !err) {
        next.attempts--;
        settle(entry, &next, JOB_QUEUED);
    } else if (entry->direct || !error_may_pass(err) || next.attempts >= ATTEMPTS_MAX) {
        queue_fail(entry, err);
    } else {
        log_fields(LEVEL_WARNING, fields_of(&next), "job will be tried again: %s", err->message);
        next.failure = *err;
        entry->retry_ms = clock_steady_ms() + retry_delay_ms(entry);
        settle(entry, &next, JOB_QUEUED);
    }
}

static void finish_interruptions(struct jobs *jobs)
{
    const struct job_entry *entry;

    TAILQ_FOREACH (entry, &jobs->open, in_open)
        if (entry->interrupted && entry->attempt)
            return;
    struct interruption *next = STAILQ_FIRST(&jobs->interruptions);
    STAILQ_INIT(&jobs->interruptions);
    for (struct interruption *interruption; (interruption = next);) {
        next = STAILQ_NEXT(interruption, link);
        interruption->done(interruption->context);
        free(interruption);
    }
}

static void attempt_ended(void *context)
{
    struct job_entry *entry = context;
    struct jobs *jobs = entry->jobs;
    struct attempt *attempt = TAKE(entry->attempt);
    struct job next = entry->job;

    if (next.type->traits & TASK_DELETES) {
        int64_t request_life_ms = jobs->services->storages->put_life_ms;
        entry->deleting_until_ms = clock_wall_ms() + request_life_ms;
        queue_note_deleting(jobs, next.location, request_life_ms);
    }
    if (attempt->result) {
        next.result = TAKE(attempt->result);
        next.has_result_file = attempt->has_result_file;
        next.failure.kind = NULL;
        settle(entry, &next, JOB_SUCCEEDED);
    } else {
        settle_unfinished(entry, &attempt->failure);
    }
    finish_interruptions(jobs);
}

/* The configuration may have changed since the job was submitted. */
static int find_principal(const struct services *services, const struct job *job,
                          const struct principal **ret_principal, struct error *err)
{
    static struct grant everything = {VERB_ADMIN, GRANT_EVERYTHING, NULL};
    static const struct principal scheduler = {
        .name = SCHEDULER_PRINCIPAL, .grants = &everything, .grant_count = 1};
    enum verb verb = job->type->traits & TASK_READ_ONLY    ? VERB_READ
                     : job->type->traits & TASK_ON_REQUEST ? VERB_WRITE
                                                           : VERB_ADMIN;

    if (!job->scheduled && services->config->principal_count == 0)
        return access_anonymous(NULL, NULL, ret_principal, err);
    *ret_principal = job->scheduled ? &scheduler : access_by_name(services->config, job->principal);
    if (!*ret_principal)
        return error_set(err, ERR_PERMISSION_DENIED, "principal %s is no longer configured",
                         job->principal);
    return authorize(services, *ret_principal, verb, job->location, err);
}

static int start_worker(struct job_entry *entry, struct error *err)
{
    const struct services *services = entry->jobs->services;
    const struct job_overseer *overseer = &entry->jobs->overseer;
    const struct job *job = &entry->job;
    struct attempt_order order = {.services = services,
                                  .job = job,
                                  .principal = entry->principal,
                                  .durable = !entry->direct,
                                  .input_path = entry->input_path,
                                  .ended = attempt_ended,
                                  .context = entry};

    if (storages_find(services->storages, job->location, &order.storage, err) < 0 ||
        ((job->type->traits & TASK_DELETES) &&
         mirrors_check_whole(services->mirrors, order.storage, err) < 0) ||
        (order.durable && job_check_table(services, job, err) < 0) ||
        (!order.principal && find_principal(services, job, &order.principal, err) < 0))
        return -1;
    json_auto_t *pins = overseer->pins ? overseer->pins(overseer->context, job->location) : NULL;
    entry->attempt = attempt_start(entry->jobs->worker_lane, &order, pins);
    entry->stage = STAGE_WORKING;
    return 0;
}

static void started(struct job_entry *entry, UNUSED const struct job *saved,
                    const struct error *err)
{
    struct error refusal;

    if (err || entry->cancelled || entry->interrupted)
        settle_unfinished(entry, err);
    else if (start_worker(entry, &refusal) < 0)
        settle_unfinished(entry, &refusal);
}

static void start(struct job_entry *entry)
{
    entry->stage = STAGE_STARTING;
    entry->job.state = JOB_RUNNING;
    entry->job.started_ms = clock_wall_ms();
    entry->job.attempts++;
    if (entry->direct)
        started(entry, &entry->job, NULL);
    else
        records_save(entry, &entry->job, started);
}

/* Checkpoints and exports make no commit, so they wait only for their own kind. */
static struct map *table_turns(struct load *load, const struct job *job)
{
    if (job->type == &task_iceberg)
        return &load->exporting;
    return is_checkpoint(job) ? &load->checkpointing : &load->changing;
}

static void load_add(struct load *load, struct job_entry *entry)
{
    if (entry->direct) {
        load->direct++;
        return;
    }
    load->durable++;
    load->checkpoints += is_checkpoint(&entry->job);
    if (!(entry->job.type->traits & TASK_READ_ONLY))
        map_put(table_turns(load, &entry->job), entry->job.location, entry);
}

static void load_done(struct load *load)
{
    map_done(&load->changing);
    map_done(&load->checkpointing);
    map_done(&load->exporting);
}

static const char *reason_to_wait(const struct job_entry *entry, struct load *load)
{
    const struct job_overseer *overseer = &entry->jobs->overseer;
    const struct maintenance_config *config = &entry->jobs->services->config->maintenance;
    const struct job *job = &entry->job;

    if (entry->direct)
        return load->direct >= config->direct_workers ? "every worker is busy" : NULL;
    if (entry->jobs->quiesced)
        return "deltad is stopping";
    const char *reason =
        overseer->reason_to_wait ? overseer->reason_to_wait(overseer->context, job) : NULL;
    if (reason)
        return reason;
    if (entry->retry_ms > clock_steady_ms())
        return "the last attempt failed, and the next comes after a pause";
    if (!(job->type->traits & TASK_READ_ONLY) && map_get(table_turns(load, job), job->location))
        return "another job is working on the table";
    /* One checkpoint may always run, or long jobs would let every log grow. */
    if (load->durable >= config->workers && !(is_checkpoint(job) && load->checkpoints == 0))
        return "every worker is busy";
    return NULL;
}

static void consider(struct job_entry *entry, struct load *load)
{
    struct error err;

    free(TAKE(entry->job.waiting));
    if (!entry->direct && job_check_table(entry->jobs->services, &entry->job, &err) < 0) {
        queue_fail(entry, &err);
        return;
    }
    entry->job.waiting = xstrdup(reason_to_wait(entry, load));
    if (!entry->job.waiting) {
        load_add(load, entry);
        start(entry);
    }
}

void queue_dispatch(struct jobs *jobs)
{
    CLEANUP(load_done) struct load load = {0};
    struct job_entry *entry;

    TAILQ_FOREACH (entry, &jobs->open, in_open)
        if (is_active(entry))
            load_add(&load, entry);
    for (int scheduled = 0; scheduled <= 1; scheduled++) {
        for (struct job_entry *next = TAILQ_FIRST(&jobs->open); (entry = next);) {
            next = TAILQ_NEXT(entry, in_open);
            if (entry->stage == STAGE_QUEUED && entry->job.scheduled == scheduled)
                consider(entry, &load);
        }
    }
}

void queue_halt(struct job_entry *entry)
{
    if (entry->attempt)
        attempt_kill(entry->attempt);
    else if (entry->stage == STAGE_QUEUED)
        settle_unfinished(entry, NULL);
}

void jobs_interrupt(struct jobs *jobs, job_filter *filter, void (*done)(void *context),
                    void *context)
{
    struct job_entry *entry;

    TAILQ_FOREACH (entry, &jobs->open, in_open) {
        if (!entry->direct && is_active(entry) && filter(context, &entry->job)) {
            entry->interrupted = true;
            queue_halt(entry);
        }
    }
    if (done) {
        struct interruption *interruption = xmalloc(sizeof(*interruption));
        *interruption = (struct interruption){.done = done, .context = context};
        STAILQ_INSERT_TAIL(&jobs->interruptions, interruption, link);
        finish_interruptions(jobs);
    }
}
