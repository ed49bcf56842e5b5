/* The routes that submit, show and cancel jobs. */
#include "daemon/maintenance/jobs/jobs.h"

#include <inttypes.h>

#include "daemon/catalog/name.h"
#include "daemon/fronts/rest/job_reply.h"
#include "daemon/fronts/rest/routes.h"
#include "daemon/maintenance/tasks/tasks.h"

#define JOBS_PER_PAGE 100
/* A worker that is in the middle of a commit is not gone before that has an outcome. */
#define CANCEL_WAIT_MS_MAX 30000

struct job_query {
    char *table;
    const char *state;
    int64_t limit;
    int64_t before; /* a job's number */
};

static bool may_access_job(const struct front_call *call, enum verb verb, const struct job *job)
{
    return may_access_table(call->principal, verb,
                            &(struct table){.name = job->table, .location = job->location});
}

/* Leaves in `request` only what makes a difference, so that equal requests look equal. */
static int take_type(json_t *request, const struct task_type **ret_type, struct error *err)
{
    const char *name = NULL;
    const char *key;
    json_t *value;
    void *next;

    if (json_read_text(request, "type", JSON_REQUIRED, &name, err) < 0)
        return -1;
    const struct task_type *type = task_type_find(name);
    if (!type || !(type->traits & TASK_ON_REQUEST) || type == &task_spark_optimize)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "there is no 'type' of job called '%.100s'; /openapi.yaml lists them",
                         name);
    json_object_foreach_safe (request, next, key, value) {
        if (json_is_null(value) || text_equal(key, "type") ||
            (json_is_false(value) && (text_equal(key, "dry_run") || text_equal(key, "force"))))
            json_object_del(request, key);
    }
    *ret_type = type;
    return 0;
}

int post_job(struct front_call *call, struct error *err)
{
    struct job_order order = {
        .table = call->name, .location = call->location, .principal = call->principal};

    if (call_idempotency_key(call, &order.idempotency_key, err) < 0 ||
        json_parse_object(buf_text(&call->body), call->body.length, &call->json, err) < 0 ||
        take_type(call->json, &order.type, err) < 0)
        return -1;
    if (!(order.type->traits & TASK_READ_ONLY) &&
        authorize(call->services, call->principal, VERB_WRITE, call->location, err) < 0)
        return -1;
    if (order.type->check && order.type->check(call->json, err) < 0)
        return -1;
    order.type = task_type_by_policy(order.type, call->json,
                                     config_find_policy(call->services->config, call->name));
    order.request = call->json;
    order.request_id = http_request(call->exchange)->id;
    jobs_submit(call->services->jobs, &order, reply_submitted, call);
    return 0;
}

static int read_query(const struct front_call *call, struct job_query *query, struct error *err)
{
    const char *table = call_query(call, "table");
    bool known_state = false;

    query->state = call_query(call, "state");
    for (enum job_state state = JOB_QUEUED; state <= JOB_CANCELLED; state++)
        known_state |= text_equal(query->state, job_state_name(state));
    if (query->state && !known_state)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "'state' must be queued, running, succeeded, failed or cancelled, not "
                         "'%.100s'",
                         query->state);
    if (call_query_int(call, "limit", 1, PAGE_ENTRIES_MAX, &query->limit, err) < 0 ||
        call_query_int(call, "page_token", 1, INT64_MAX, &query->before, err) < 0)
        return -1;
    return table ? table_name_parse(table, &query->table, err) : 0;
}

static bool matches(const struct job_query *query, const struct job *job)
{
    return job->number < query->before && (!query->table || text_equal(query->table, job->table)) &&
           (!query->state || text_equal(query->state, job_state_name(job->state)));
}

int get_jobs(struct front_call *call, struct error *err)
{
    const struct jobs *jobs = call->services->jobs;
    struct job_query query = {.limit = JOBS_PER_PAGE, .before = INT64_MAX};
    json_t *token = NULL;

    if (read_query(call, &query, err) < 0)
        return -1;
    json_t *page = json_array();
    for (const struct job *job = jobs_older(jobs, NULL); job && !token;
         job = jobs_older(jobs, job)) {
        if (!matches(&query, job) || !may_access_job(call, VERB_READ, job))
            continue;
        if (query.limit-- > 0)
            json_array_append_new(page, job_describe(job));
        else
            token = json_sprintf("%" PRId64, job->number + 1);
    }
    free(query.table);
    return call_reply(call, 200, json_pack("{so so?}", "jobs", page, "next_page_token", token));
}

json_t *describe_job_counts(const struct front_call *call)
{
    const struct jobs *jobs = call->services->jobs;
    json_int_t counts[JOB_CANCELLED + 1] = {0};
    json_t *described = json_object();

    for (const struct job *job = jobs_older(jobs, NULL); job; job = jobs_older(jobs, job))
        counts[job->state] += may_access_job(call, VERB_READ, job);
    for (enum job_state state = JOB_QUEUED; state <= JOB_CANCELLED; state++)
        json_object_set_new(described, job_state_name(state), json_integer(counts[state]));
    return described;
}

static int find_job(const struct front_call *call, const struct job **ret_job, struct error *err)
{
    const struct job *job = jobs_find(call->services->jobs, call->name);

    if (!job || !may_access_job(call, VERB_READ, job))
        return error_set(err, ERR_JOB_NOT_FOUND, "there is no job %.100s", call->name);
    *ret_job = job;
    return 0;
}

static void awaited(void *call, const struct job *job, UNUSED const struct error *err)
{
    reply_job(call, 200, job);
}

int get_job(struct front_call *call, struct error *err)
{
    const struct job *job = NULL;

    if (call_query_wait(call, err) < 0 || find_job(call, &job, err) < 0)
        return -1;
    jobs_await(call->services->jobs, job, call->asked.wait_ms, awaited, call);
    return 0;
}

int post_cancel(struct front_call *call, struct error *err)
{
    const struct job *job = NULL;

    if (find_job(call, &job, err) < 0)
        return -1;
    if (!may_access_job(call, VERB_WRITE, job) &&
        (job->scheduled || !text_equal(job->principal, call->principal->name)))
        return error_set(err, ERR_PERMISSION_DENIED,
                         "principal %s did not submit the job, and has no write grant on %s",
                         call->principal->name, job->table);
    jobs_cancel(call->services->jobs, job);
    jobs_await(call->services->jobs, job, CANCEL_WAIT_MS_MAX, awaited, call);
    return 0;
}
