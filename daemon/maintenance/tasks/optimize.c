/* OPTIMIZE: merges small files, or clusters them. */
#include "daemon/maintenance/optimize/campaign.h"
#include "daemon/maintenance/tasks/tasks.h"

static int check(const json_t *request, struct error *err)
{
    return campaign_request_read(request, &(struct campaign_request){0}, err);
}

static int run(const struct task *task, json_t **ret_result, struct error *err)
{
    CLEANUP(campaign_done) struct campaign campaign = {.task = task};

    return campaign_run(&campaign, ret_result, err);
}

const struct task_type task_optimize = {"optimize", TASK_ON_REQUEST, check, run};
