/* Commands about the jobs that deltad has been given. */
#include <stdio.h>

#include "daemon/ctl/errors.h"
#include "daemon/ctl/job.h"
#include "daemon/ctl/output.h"
#include "daemon/ctl/send.h"

#define JOBS_LISTED_DEFAULT 50

static char *show_activity(const json_t *job)
{
    char *activity = job_activity(job);

    return activity ? activity : xstrdup("-");
}

static char *show_requester(const json_t *job)
{
    return json_is_true(json_object_get(job, "scheduled"))
               ? xstrdup("(scheduler)")
               : show_value(json_object_get(job, "principal"));
}

static void print_jobs(const json_t *reply)
{
    static const char *const titles[] = {"ID",      "TYPE", "TABLE",  "STATE",
                                         "CREATED", "BY",   "DETAIL", NULL};
    CLEANUP(grid_done) struct grid grid = grid_with_titles(titles);
    json_t *job = NULL;
    size_t index = 0;

    json_array_foreach (json_object_get(reply, "jobs"), index, job) {
        grid_add(&grid, show_value(json_object_get(job, "id")));
        grid_add(&grid, show_value(json_object_get(job, "type")));
        grid_add(&grid, show_value(json_object_get(job, "table")));
        grid_add(&grid, show_value(json_object_get(job, "state")));
        grid_add(&grid, show_time(json_object_get(job, "created")));
        grid_add(&grid, show_requester(job));
        grid_add(&grid, show_activity(job));
    }
    grid_print(&grid);
}

static int list_jobs(const struct invocation *invocation, struct error *err)
{
    static const char *const filters[] = {"table", "state", NULL};
    CLEANUP(buf_done) struct buf path = {0};

    if (option_text(invocation, "no-wait"))
        return error_set(err, ERR_USAGE, "--no-wait needs a job's ID");
    buf_puts(&path, "/v1/jobs");
    options_to_query(invocation, filters, &path);
    return send_listing(invocation, path.data, "jobs", JOBS_LISTED_DEFAULT, print_jobs, err);
}

static void print_job(const json_t *job)
{
    CLEANUP(grid_done) struct grid facts = {.columns = 2};

    grid_add_pair(&facts, "Job", show_value(json_object_get(job, "id")));
    grid_add_pair(&facts, "Type", show_value(json_object_get(job, "type")));
    grid_add_pair(&facts, "Table", show_value(json_object_get(job, "table")));
    grid_add_pair(&facts, "Request", show_list(json_object_get(job, "request")));
    grid_add_pair(&facts, "By", show_requester(job));
    grid_add_pair(&facts, "State", show_value(json_object_get(job, "state")));
    grid_add_pair(&facts, "Detail", show_activity(job));
    grid_add_pair(&facts, "Attempts", show_value(json_object_get(job, "attempts")));
    grid_add_pair(&facts, "Created", show_time(json_object_get(job, "created")));
    grid_add_pair(&facts, "Started", show_time(json_object_get(job, "started")));
    grid_add_pair(&facts, "Finished", show_time(json_object_get(job, "finished")));
    grid_print(&facts);
    if (json_is_object(json_object_get(job, "result")))
        putchar('\n');
    job_print_result(job);
}

static int run_jobs(const struct invocation *invocation, struct error *err)
{
    if (!operand(invocation, 0))
        return list_jobs(invocation, err);
    if (option_text(invocation, "table") || option_text(invocation, "state") ||
        option_text(invocation, "limit"))
        return error_set(err, ERR_USAGE, "--table, --state and --limit take no job's ID");

    CLEANUP(freep) char *target = operand_target(invocation, "/v1/jobs/", "");
    if (option_text(invocation, "no-wait"))
        return send_get(invocation, target, print_job, err);

    json_auto_t *job = NULL;
    if (client_get(invocation->client, target, &job, err) < 0)
        return -1;
    return job_finish(invocation, &job, print_job, err);
}

const struct command command_jobs = {
    .name = "jobs",
    .operands = "[ID]",
    .summary = "List the jobs, newest first, or wait for one",
    .details =
        "With an ID it waits for that job, and exits as the command that submitted it would.",
    .options =
        {
            {"table", "TABLE", "only this table's", false},
            {"state", "STATE", "only those queued, running, succeeded, failed or cancelled", false},
            {"limit", "N", "only the newest N (default: 50)", false},
            {"no-wait", NULL, "show the job with that ID as it is now", false},
        },
    .run = run_jobs,
};

static void print_cancelled(const json_t *job)
{
    CLEANUP(freep) char *id = show_value(json_object_get(job, "id"));
    CLEANUP(freep) char *state = show_value(json_object_get(job, "state"));

    printf(text_equal(state, "cancelled") ? "Job %s is %s\n" : "Job %s had already %s\n", id,
           state);
}

static int run_cancel(const struct invocation *invocation, struct error *err)
{
    CLEANUP(freep) char *target = operand_target(invocation, "/v1/jobs/", "/cancel");
    const struct call call = {.method = "POST", .target = target, .body = &(struct buf){0}};
    json_auto_t *job = NULL;

    if (client_call(invocation->client, &call, &job, err) < 0 ||
        job_await(invocation->client, &job, err) < 0)
        return -1;
    print_reply(invocation, job, print_cancelled);
    return 0;
}

const struct command command_cancel = {
    .name = "cancel",
    .operands = "ID",
    .summary = "Cancel a job, and wait until it has stopped",
    .details = "What the job has done by then stays done.",
    .run = run_cancel,
};
