/* The routes that show what the scheduler would do. */
#include "daemon/fronts/rest/routes.h"
#include "daemon/maintenance/schedule/scheduler.h"

static void reply_table_plan(void *context)
{
    struct front_call *call = context;
    const struct table *table = NULL;

    if (call_find_table(call, &table, &call->err) < 0)
        call_fail(call, &call->err);
    else
        call_reply(call, 200, scheduler_plan(call->services->scheduler, table));
}

int get_table_plan(struct front_call *call, UNUSED struct error *err)
{
    struct text_list locations = {0};

    text_list_add(&locations, xstrdup(call->location));
    scheduler_refresh(call->services->scheduler, &locations, true, reply_table_plan, call);
    return 0;
}

static json_t *describe_plan(const struct front_call *call, const struct table *table)
{
    return scheduler_plan(call->services->scheduler, table);
}

static void reply_plans(void *call)
{
    reply_table_page(call, describe_plan);
}

int get_plan(struct front_call *call, struct error *err)
{
    struct text_list locations = {0};

    if (call_read_table_page(call, err) < 0)
        return -1;
    for (const struct table *table = next_readable_table(call, call->name);
         table && (int64_t)locations.count < call->asked.limit;
         table = next_readable_table(call, table->name))
        text_list_add(&locations, xstrdup(table->location));
    scheduler_refresh(call->services->scheduler, &locations, false, reply_plans, call);
    return 0;
}
