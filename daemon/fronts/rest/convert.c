/* POST /v1/convert. The job checks again that its name and location are free. */
#include "daemon/catalog/enrol.h"
#include "daemon/catalog/name.h"
#include "daemon/fronts/rest/job_reply.h"
#include "daemon/fronts/rest/routes.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "lib/location.h"

static int parse_request(struct front_call *call, struct error *err)
{
    const char *location = NULL;
    const char *name = NULL;

    if (call_parse_body(call, err) < 0 || task_convert.check(call->json, err) < 0 ||
        json_read_text(call->json, "location", JSON_REQUIRED, &location, err) < 0 ||
        json_read_text(call->json, "name", JSON_OPTIONAL, &name, err) < 0 ||
        location_parse(location, &call->location, err) < 0)
        return -1;
    return name ? table_name_parse(name, &call->name, err) : 0;
}

/* The name's grants come to cover the files, so this takes what registering a table does. */
static int check_access(const struct front_call *call, struct error *err)
{
    struct storage *storage = NULL;

    if (storages_find(call->services->storages, call->location, &storage, err) < 0 ||
        authorize(call->services, call->principal, VERB_ADMIN, call->location, err) < 0 ||
        (call->name && authorize_name(call->principal, VERB_WRITE, call->name, err) < 0))
        return -1;
    if (path_has_segment(call->location, LOG_FOLDER))
        return error_set(err, ERR_INVALID_ARGUMENT, "%s is inside a table's " LOG_FOLDER,
                         call->location);
    return 0;
}

static int choose_name(struct front_call *call, bool has_key, struct error *err)
{
    struct catalog *catalog = call->services->catalog;
    const struct table *table = catalog_at(catalog, call->location);
    struct table *reserved = NULL;

    /* A retry gets the job that made the table; any other job would fail. */
    if (table && has_key && (!call->name || text_equal(call->name, table->name))) {
        free(call->name);
        call->name = xstrdup(table->name);
        return 0;
    }
    if (table)
        return error_set(err, ERR_TABLE_ALREADY_EXISTS, "%s is already the table %s",
                         call->location, table->name);
    if (call->name)
        return catalog_check_free(catalog, call->name, call->location, err);
    if (table_reserve_by_path(call->services, call->location, NULL, &reserved, err) < 0)
        return -1;
    call->name = xstrdup(reserved->name);
    catalog_cancel(catalog, reserved);
    return 0;
}

/* Conversions of one location run in turn, and need no such check. */
static bool is_rival(void *context, const struct job *job)
{
    const struct front_call *call = context;

    return job->type == &task_convert && !text_equal(job->location, call->location) &&
           (location_overlaps(job->location, call->location) || text_equal(job->table, call->name));
}

static int submit(struct front_call *call, struct error *err)
{
    struct job_order order = {.type = &task_convert,
                              .location = call->location,
                              .principal = call->principal,
                              .request = call->json};

    if (call_idempotency_key(call, &order.idempotency_key, err) < 0 ||
        check_access(call, err) < 0 || choose_name(call, order.idempotency_key, err) < 0)
        return -1;
    if (jobs_any(call->services->jobs, is_rival, call))
        return error_set(err, ERR_LOCATION_OVERLAP,
                         "a conversion that has not ended has the name %s, or a location that "
                         "overlaps %s",
                         call->name, call->location);
    order.table = call->name;
    json_object_set_new(call->json, "name", json_string(call->name));
    json_object_set_new(call->json, "location", json_string(call->location));
    order.request_id = http_request(call->exchange)->id;
    jobs_submit(call->services->jobs, &order, reply_submitted, call);
    return 0;
}

int post_convert(struct front_call *call, struct error *err)
{
    return call_offload(call, parse_request, submit, err);
}
