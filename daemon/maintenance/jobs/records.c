/* Keeps SQLite and the result files in step with the jobs in memory. */
#include "daemon/catalog/catalog.h"
#include "daemon/maintenance/jobs/folders.h"
#include "daemon/maintenance/jobs/internal.h"
#include "daemon/maintenance/worker/wire.h"
#include "daemon/storage/storage.h"
#include "lib/clock.h"
#include "lib/log.h"

/* Each kind has its own bound, so that frequent checkpoints do not push out what people asked. */
#define REQUESTED_HISTORY_MAX 5000
#define SCHEDULED_HISTORY_MAX 2000
#define RESULT_FILES_MAX 100

struct saving {
    struct job_entry *entry;
    struct job job;
    struct state *state;
    struct job_record record;
    struct buf request;
    struct buf result;
    saved_fn *done;
    struct error err; /* no kind after a success */
};

struct pruning {
    struct state *state;
    struct text_list ids;
    struct text_list paths;
};

static void save(void *context)
{
    struct saving *saving = context;

    state_put_job(saving->state, &saving->record, &saving->err);
}

static void saved(void *context)
{
    struct saving *saving = context;

    saving->done(saving->entry, &saving->job, saving->err.kind ? &saving->err : NULL);
    buf_done(&saving->request);
    buf_done(&saving->result);
    free(saving);
}

void records_save(struct job_entry *entry, const struct job *job, saved_fn *done)
{
    const struct error_kind *failure = job->failure.kind;
    struct saving *saving = xmalloc(sizeof(*saving));

    *saving = (struct saving){.entry = entry,
                              .job = *job,
                              .state = catalog_state(entry->jobs->services->catalog),
                              .done = done};
    json_append(&saving->request, job->request);
    if (job->result)
        json_append(&saving->result, job->result);
    saving->record = (struct job_record){
        .number = job->number,
        .id = job->id,
        .type = job->type->name,
        .table = job->table,
        .location = job->location,
        .principal = job->principal,
        .request_id = job->request_id ? job->request_id : "",
        .scheduled = job->scheduled,
        .request = buf_text(&saving->request),
        .token = entry->token ? entry->token : "",
        .state = job->state,
        .attempts = job->attempts,
        .created_ms = job->created_ms,
        .started_ms = job->started_ms,
        .finished_ms = job->finished_ms,
        .deleting_until_ms = entry->deleting_until_ms,
        .result = buf_text(&saving->result),
        .has_result_file = job->has_result_file,
        .error_code = failure ? failure->code : "",
        .error_status = failure ? failure->status : 0,
        .error_message = failure ? saving->job.failure.message : "",
    };
    lane_run(entry->jobs->record_lane, save, saved, saving);
}

static void load(void *context, const struct job_record *record)
{
    struct jobs *jobs = context;
    int64_t request_life_ms = jobs->services->storages->put_life_ms;
    struct job job = {
        .number = record->number,
        .type = task_type_find(record->type),
        .scheduled = record->scheduled,
        .request = json_loads(record->request, 0, NULL),
        .state = record->state == JOB_RUNNING ? JOB_QUEUED : record->state,
        .attempts = record->attempts,
        .created_ms = record->created_ms,
        .started_ms = record->started_ms,
        .finished_ms = record->finished_ms,
        .has_result_file = record->has_result_file,
    };

    jobs->next_number = record->number + 1;
    if (!job.type || !job.request || job.state > JOB_CANCELLED) {
        log_warning("passing over job %s (%s), which this deltad cannot read", record->id,
                    record->type);
        json_decref(job.request);
        return;
    }
    job.id = xstrdup(record->id);
    job.table = xstrdup(record->table);
    job.location = xstrdup(record->location);
    job.principal = xstrdup(record->principal);
    job.request_id = *record->request_id ? xstrdup(record->request_id) : NULL;
    job.result = json_loads(record->result, 0, NULL);
    if (record->state == JOB_RUNNING)
        error_format(&job.failure, ERR_WORKER_LOST, "deltad ended while the job was running");
    else if (*record->error_code)
        error_format(&job.failure, error_kind_find(record->error_code, record->error_status), "%s",
                     record->error_message);

    struct job_entry *entry = entry_new(jobs, &job, false, *record->token ? record->token : NULL);
    entry->deleting_until_ms = record->deleting_until_ms;
    if (record->state == JOB_RUNNING && job.type->traits & TASK_DELETES)
        entry->deleting_until_ms = clock_wall_ms() + request_life_ms;
    if (entry->deleting_until_ms > clock_wall_ms())
        queue_note_deleting(jobs, job.location,
                            MIN(entry->deleting_until_ms - clock_wall_ms(), request_life_ms));
    if (job.state == JOB_QUEUED)
        entry->stage = STAGE_QUEUED;
}

int records_load(struct jobs *jobs, struct error *err)
{
    return state_load_jobs(catalog_state(jobs->services->catalog), load, jobs, err);
}

static void prune(void *context)
{
    struct pruning *pruning = context;
    struct error err;

    for (size_t i = 0; i < pruning->paths.count; i++)
        remove_tree(pruning->paths.items[i]);
    if (pruning->ids.count > 0 && state_drop_jobs(pruning->state, &pruning->ids, &err) < 0)
        log_warning("pruning the history of jobs: %s", err.message);
}

static void pruned(void *context)
{
    struct pruning *pruning = context;

    text_list_done(&pruning->ids);
    text_list_done(&pruning->paths);
    free(pruning);
}

void records_prune(struct jobs *jobs)
{
    const struct config *config = jobs->services->config;
    int64_t now_ms = clock_wall_ms();
    struct pruning *pruning = xcalloc(1, sizeof(*pruning));
    int64_t room[] = {[false] = REQUESTED_HISTORY_MAX, [true] = SCHEDULED_HISTORY_MAX};
    int64_t files = 0;

    pruning->state = catalog_state(jobs->services->catalog);
    for (struct job_entry *entry = TAILQ_LAST(&jobs->history, entries), *older; entry;
         entry = older) {
        struct job *job = &entry->job;
        older = TAILQ_PREV(entry, entries, in_history);
        if (entry->stage != STAGE_ENDED)
            continue;
        bool spent = room[job->scheduled]-- <= 0 ||
                     now_ms - job->finished_ms > config->maintenance.job_history_ms;
        spent = spent && entry->deleting_until_ms < now_ms;
        if (job->has_result_file && (spent || ++files > RESULT_FILES_MAX)) {
            text_list_add(&pruning->paths, result_path(config->data_dir, job->id));
            job->has_result_file = false;
        }
        if (spent) {
            text_list_add(&pruning->ids, xstrdup(job->id));
            entry_free(entry);
        }
    }
    if (pruning->ids.count + pruning->paths.count > 0)
        lane_run(jobs->record_lane, prune, pruned, pruning);
    else
        pruned(pruning);
}

void records_discard_file(struct jobs *jobs, const char *path)
{
    struct pruning *pruning = xcalloc(1, sizeof(*pruning));

    text_list_add(&pruning->paths, xstrdup(path));
    lane_run(jobs->file_lane, prune, pruned, pruning);
}
