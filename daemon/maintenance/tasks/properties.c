/* Reads a table's properties for the scheduler, which must not load a snapshot into the daemon. */
#include "daemon/maintenance/tasks/tasks.h"

static int check_properties(const json_t *request, struct error *err)
{
    return json_check_keys(request, (const char *const[]){NULL}, err);
}

static int run_properties(const struct task *task, json_t **ret_result, struct error *err)
{
    CLEANUP(table_state_done) struct table_state state = {0};

    if (table_load(&task->log, NEWEST_VERSION, &state, err) < 0)
        return -1;
    *ret_result =
        json_pack("{sO?}", "properties",
                  json_object_get(snapshot_summary(state.snapshot)->metadata, "configuration"));
    return 0;
}

const struct task_type task_properties = {"properties", TASK_READ_ONLY, check_properties,
                                          run_properties};
