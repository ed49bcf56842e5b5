/* How jobs come in and are looked at, and the life of the queue itself. */
#include <string.h>

#include "daemon/maintenance/jobs/attempt.h"
#include "daemon/maintenance/jobs/folders.h"
#include "daemon/maintenance/jobs/internal.h"
#include "lib/clock.h"
#include "lib/random.h"

/* Of jobs that have not ended; the requested, the scheduled and the direct each have so many. */
#define OPEN_JOBS_MAX 1000
#define FILE_THREADS_MAX 4
#define BUSY_TICK_MS 100
#define PRUNE_INTERVAL_MS 5000

const char *job_state_name(enum job_state state)
{
    static const char *const names[] = {
        [JOB_QUEUED] = "queued", [JOB_RUNNING] = "running",     [JOB_SUCCEEDED] = "succeeded",
        [JOB_FAILED] = "failed", [JOB_CANCELLED] = "cancelled",
    };

    return names[state];
}

static void tell_overdue(struct jobs *jobs, int64_t now_ms)
{
    struct job_entry *entry;

    TAILQ_FOREACH (entry, &jobs->open, in_open)
        if (!entry->direct && entry->stage != STAGE_SUBMITTING)
            entry_tell(entry, now_ms, NULL);
}

static void tick(uv_timer_t *timer)
{
    struct jobs *jobs = timer->data;
    int64_t now_ms = clock_steady_ms();

    /* First, so that a jobs_wake() from what follows prevails. */
    uv_timer_start(timer, tick, TAILQ_EMPTY(&jobs->open) ? PRUNE_INTERVAL_MS : BUSY_TICK_MS, 0);
    queue_dispatch(jobs);
    tell_overdue(jobs, now_ms);
    if (now_ms - jobs->pruned_ms >= PRUNE_INTERVAL_MS) {
        jobs->pruned_ms = now_ms;
        records_prune(jobs);
        queue_forget_deleting(jobs, now_ms);
    }
}

void jobs_wake(struct jobs *jobs)
{
    if (!jobs->stopped)
        uv_timer_start(&jobs->timer, tick, 0, 0);
}

int jobs_open(const struct services *services, struct jobs **ret_jobs, struct error *err)
{
    const struct maintenance_config *config = &services->config->maintenance;
    struct jobs *jobs = xcalloc(1, sizeof(*jobs));
    struct job_entry *entry;

    jobs->services = services;
    jobs->next_number = 1;
    TAILQ_INIT(&jobs->open);
    TAILQ_INIT(&jobs->history);
    STAILQ_INIT(&jobs->interruptions);
    jobs->record_lane = lane_new(services->loop, 1, 0);
    jobs->worker_lane = lane_new(services->loop, config->workers + 1 + config->direct_workers, 0);
    jobs->file_lane = lane_new(services->loop, FILE_THREADS_MAX, 0);
    uv_timer_init(services->loop, &jobs->timer);
    jobs->timer.data = jobs;
    if (records_load(jobs, err) < 0 ||
        folders_prepare(services->config->data_dir, &jobs->by_id, err) < 0) {
        jobs_free(jobs);
        return -1;
    }
    TAILQ_FOREACH (entry, &jobs->open, in_open)
        if (entry->job.attempts >= ATTEMPTS_MAX && entry->job.failure.kind)
            queue_fail(entry, &entry->job.failure);
    jobs_wake(jobs);
    *ret_jobs = jobs;
    return 0;
}

static bool every_job(UNUSED void *context, UNUSED const struct job *job)
{
    return true;
}

void jobs_quiesce(struct jobs *jobs)
{
    jobs->quiesced = true;
    jobs_interrupt(jobs, every_job, NULL, NULL);
    tell_overdue(jobs, INT64_MAX);
}

void jobs_stop(struct jobs *jobs)
{
    jobs_quiesce(jobs);
    jobs->stopped = true;
    uv_timer_stop(&jobs->timer);
    for (struct job_entry *entry = TAILQ_FIRST(&jobs->open), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, in_open);
        if (entry->direct) {
            entry->interrupted = true;
            queue_halt(entry);
        }
    }
}

bool jobs_busy(const struct jobs *jobs)
{
    return lane_pending(jobs->record_lane) > 0 || lane_pending(jobs->worker_lane) > 0 ||
           lane_pending(jobs->file_lane) > 0;
}

static void free_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void jobs_free(struct jobs *jobs)
{
    if (!jobs)
        return;
    for (struct job_entry *entry = TAILQ_FIRST(&jobs->history), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, in_history);
        entry_free(entry);
    }
    queue_forget_deleting(jobs, INT64_MAX);
    map_done(&jobs->by_id);
    map_done(&jobs->by_token);
    lane_free(jobs->record_lane);
    lane_free(jobs->worker_lane);
    lane_free(jobs->file_lane);
    uv_close((uv_handle_t *)&jobs->timer, free_closed);
}

void jobs_set_overseer(struct jobs *jobs, const struct job_overseer *overseer)
{
    jobs->overseer = *overseer;
}

static const char *submitter(const struct job_order *order)
{
    return order->principal ? order->principal->name : SCHEDULER_PRINCIPAL;
}

static int admit(const struct jobs *jobs, const struct job_order *order, bool direct,
                 struct error *err)
{
    const struct job_entry *entry;
    size_t count = 0;

    if (direct ? jobs->stopped : jobs->quiesced)
        return error_set(err, ERR_UNAVAILABLE, "deltad is stopping");
    TAILQ_FOREACH (entry, &jobs->open, in_open)
        count += entry->direct == direct && entry->job.scheduled == !order->principal;
    if (count >= OPEN_JOBS_MAX)
        return error_set(err, ERR_UNAVAILABLE, "%d jobs are already waiting", OPEN_JOBS_MAX);
    return 0;
}

static struct job job_of(const struct job_order *order)
{
    return (struct job){
        .id = xstrdup(random_uuid().text),
        .type = order->type,
        .table = xstrdup(order->table),
        .location = xstrdup(order->location),
        .principal = xstrdup(submitter(order)),
        .request_id = xstrdup(order->request_id),
        .scheduled = !order->principal,
        .request = order->request ? json_incref(order->request) : json_object(),
        .created_ms = clock_wall_ms(),
    };
}

static bool asks_the_same(const struct job *job, const struct job_order *order)
{
    return job->type == order->type && text_equal(job->location, order->location) &&
           text_equal(job->table, order->table) && job->scheduled == !order->principal &&
           text_equal(job->principal, submitter(order)) &&
           (order->request ? json_equal(job->request, order->request)
                           : json_object_size(job->request) == 0);
}

static struct job_entry *find_queued(const struct jobs *jobs, const struct job_order *order)
{
    struct job_entry *entry;

    TAILQ_FOREACH (entry, &jobs->open, in_open)
        if (!entry->direct && entry->stage <= STAGE_QUEUED && asks_the_same(&entry->job, order))
            return entry;
    return NULL;
}

static void submitted(struct job_entry *entry, UNUSED const struct job *saved,
                      const struct error *err)
{
    entry->stage = err ? STAGE_SUBMITTING : STAGE_QUEUED;
    entry_tell(entry, 0, err);
    jobs_wake(entry->jobs);
    if (err)
        entry_free(entry);
}

static int submit(struct jobs *jobs, const struct job_order *order, struct job_entry **ret_entry,
                  struct error *err)
{
    const char *key = order->idempotency_key;
    const struct digest digest =
        digest_of_texts((const char *[]){submitter(order), order->location, key ? key : ""}, 3);
    const struct digest_text token = digest_hex(&digest);
    /* A new key gets a job of its own, since a job remembers only one. */
    struct job_entry *entry = key ? map_get(&jobs->by_token, token.text) : find_queued(jobs, order);

    if (entry && !asks_the_same(&entry->job, order))
        return error_set(err, ERR_IDEMPOTENCY_KEY_REUSED,
                         "this Idempotency-Key was used for another request, job %s",
                         entry->job.id);
    if (!entry) {
        if (admit(jobs, order, false, err) < 0)
            return -1;
        struct job job = job_of(order);
        job.number = jobs->next_number++;
        entry = entry_new(jobs, &job, false, key ? token.text : NULL);
        records_save(entry, &job, submitted);
    }
    *ret_entry = entry;
    return 0;
}

void jobs_submit(struct jobs *jobs, const struct job_order *order, job_fn *done, void *context)
{
    struct job_entry *entry = NULL;
    struct error err;

    if (submit(jobs, order, &entry, &err) < 0)
        done(context, NULL, &err);
    else if (entry->stage == STAGE_SUBMITTING)
        entry_listen(entry, done, context, 0);
    else
        done(context, &entry->job, NULL);
}

void jobs_run(struct jobs *jobs, const struct job_order *order, job_fn *done, void *context)
{
    struct error err;

    if (admit(jobs, order, true, &err) < 0) {
        if (order->input_path)
            records_discard_file(jobs, order->input_path);
        done(context, NULL, &err);
        return;
    }
    struct job job = job_of(order);
    struct job_entry *entry = entry_new(jobs, &job, true, NULL);
    entry->stage = STAGE_QUEUED;
    entry->principal = order->principal;
    entry->input_path = xstrdup(order->input_path);
    entry_listen(entry, done, context, INT64_MAX);
    jobs_wake(jobs);
}

char *jobs_spool_path(const struct jobs *jobs)
{
    return scratch_path(jobs->services->config->data_dir, random_uuid().text);
}

struct lane *jobs_file_lane(const struct jobs *jobs)
{
    return jobs->file_lane;
}

bool jobs_any(const struct jobs *jobs, job_filter *filter, void *context)
{
    const struct job_entry *entry;

    TAILQ_FOREACH (entry, &jobs->open, in_open)
        if (filter(context, &entry->job))
            return true;
    return false;
}

const struct job *jobs_find(const struct jobs *jobs, const char *id)
{
    const struct job_entry *entry = map_get(&jobs->by_id, id);

    return entry && !entry->direct && entry->stage != STAGE_SUBMITTING ? &entry->job : NULL;
}

const struct job *jobs_older(const struct jobs *jobs, const struct job *job)
{
    const struct job_entry *entry =
        job ? TAILQ_PREV(CONTAINER_OF(job, const struct job_entry, job), entries, in_history)
            : TAILQ_LAST(&jobs->history, entries);

    while (entry && entry->stage == STAGE_SUBMITTING)
        entry = TAILQ_PREV(entry, entries, in_history);
    return entry ? &entry->job : NULL;
}

void jobs_await(struct jobs *jobs, const struct job *job, int64_t wait_ms, job_fn *done,
                void *context)
{
    if (job_has_ended(job) || wait_ms == 0 || jobs->quiesced)
        done(context, job, NULL);
    else
        entry_listen(map_get(&jobs->by_id, job->id), done, context, clock_steady_ms() + wait_ms);
}

void jobs_cancel(struct jobs *jobs, const struct job *job)
{
    struct job_entry *entry = map_get(&jobs->by_id, job->id);

    entry->cancelled = true;
    queue_halt(entry);
}

static json_t *describe_time(int64_t epoch_ms)
{
    return epoch_ms == 0 ? NULL : json_integer(epoch_ms);
}

static json_t *describe_progress(const struct job_entry *entry)
{
    if (!entry->attempt)
        return NULL;
    struct progress progress = attempt_progress(entry->attempt);
    if (!*progress.phase)
        return NULL;
    return json_pack("{ss sI sI}", "phase", progress.phase, "done", (json_int_t)progress.done,
                     "total", (json_int_t)progress.total);
}

json_t *job_describe(const struct job *job)
{
    const struct error *failure = &job->failure;

    return json_pack("{ss ss ss ss ss ss ss? sb sO si sI so? so? so? ss? sO? so?}", "id", job->id,
                     "type", job->type->name, "table", job->table, "location", job->location,
                     "state", job_state_name(job->state), "principal", job->principal, "request_id",
                     job->request_id, "scheduled", job->scheduled, "request", job->request,
                     "attempts", (int)job->attempts, "created", (json_int_t)job->created_ms,
                     "started", describe_time(job->started_ms), "finished",
                     describe_time(job->finished_ms), "progress",
                     describe_progress(CONTAINER_OF(job, const struct job_entry, job)), "waiting",
                     job->state == JOB_QUEUED ? job->waiting : NULL, "result", job->result, "error",
                     failure->kind ? json_pack("{ss ss}", "code", failure->kind->code, "message",
                                               failure->message)
                                   : NULL);
}
