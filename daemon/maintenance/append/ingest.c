/* Spool the file; if the table is to be created, have a worker inspect the file and enrol the table
 * with its schema; have a worker append. A crash after the enrolment leaves an empty table, which
 * the same request fills when it is sent again. */
#include "daemon/maintenance/append/ingest.h"

#include "daemon/access.h"
#include "daemon/catalog/enrol.h"
#include "daemon/maintenance/append/spool.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "daemon/storage/storage.h"
#include "lib/clock.h"

/* While another request is creating or dropping a table of the name. */
#define NAP_MS 20
#define NAPPING_MS_MAX MS_PER_MINUTE

struct ingest {
    const struct services *services;
    struct ingest_order order;
    struct spool *spool;
    struct spooled spooled;
    struct table_definition definition;
    int64_t deadline_ms;
};

static void finish(struct ingest *ingest, json_t *result, const struct error *err)
{
    spool_discard(ingest->services->jobs, ingest->spooled.path);
    ingest->order.done(ingest->order.context, result, err);
    json_decref(ingest->definition.schema);
    free(ingest);
}

static void run_job(struct ingest *ingest, struct job_order order, char *path, job_fn *done)
{
    order.table = ingest->order.name;
    order.principal = ingest->order.principal;
    order.input_path = path;
    jobs_run(ingest->services->jobs, &order, done, ingest);
    free(path);
}

static void appended(void *ingest, const struct job *job, const struct error *err)
{
    finish(ingest, job ? job->result : NULL, err);
}

static void append(struct ingest *ingest)
{
    const struct ingest_order *order = &ingest->order;
    const struct table *table = NULL;
    struct error err;

    if (authorize_table(ingest->services, order->principal, VERB_WRITE, order->name, &table, &err) <
        0) {
        finish(ingest, NULL, &err);
        return;
    }
    json_auto_t *request =
        json_pack("{sb ss? ss}", "merge_schema", order->merge_schema, "idempotency_key",
                  order->idempotency_key, "digest", digest_hex(&ingest->spooled.digest).text);
    const struct job_order job = {
        .type = &task_append, .location = table->location, .request = request};
    run_job(ingest, job, TAKE(ingest->spooled.path), appended);
}

static void create_table(void *context);

static void nap(UNUSED void *context)
{
    clock_sleep_ms(NAP_MS);
}

static void enrolled(void *context, UNUSED const struct table *table, const struct error *err)
{
    struct ingest *ingest = context;

    if (!err)
        append(ingest);
    else if (err->kind == ERR_TABLE_ALREADY_EXISTS && clock_steady_ms() < ingest->deadline_ms)
        lane_run(ingest->services->storages->items[0].read_lane, nap, create_table, ingest);
    else
        finish(ingest, NULL, err);
}

static void create_table(void *context)
{
    struct ingest *ingest = context;
    const struct enrolment enrolment = {.principal = ingest->order.principal,
                                        .name = ingest->order.name,
                                        .definition = &ingest->definition};

    if (catalog_find(ingest->services->catalog, enrolment.name))
        append(ingest);
    else
        table_enrol(ingest->services, &enrolment, enrolled, ingest);
}

static void inspected(void *context, const struct job *job, const struct error *err)
{
    struct ingest *ingest = context;

    if (err) {
        finish(ingest, NULL, err);
        return;
    }
    ingest->definition.schema = json_incref(json_object_get(job->result, "schema"));
    ingest->deadline_ms = clock_steady_ms() + NAPPING_MS_MAX;
    create_table(ingest);
}

static void spooled(void *context, const struct spooled *file, const struct error *err)
{
    struct ingest *ingest = context;
    /* A worker is always given a store, though this one uses none. */
    const struct job_order inspection = {.type = &task_inspect,
                                         .location = ingest->services->config->storages[0].url};

    if (err) {
        finish(ingest, NULL, err);
        return;
    }
    ingest->spooled = *file;
    if (file->twin_path)
        run_job(ingest, inspection, TAKE(ingest->spooled.twin_path), inspected);
    else
        append(ingest);
}

static void resume(void *context)
{
    const struct ingest *ingest = context;

    ingest->order.resume(ingest->order.context);
}

int ingest_begin(const struct services *services, const struct ingest_order *order,
                 struct ingest **ret_ingest, struct error *err)
{
    bool creating = order->create && !catalog_find(services->catalog, order->name);
    const struct table *table = NULL;
    int result = creating ? authorize_name(order->principal, VERB_WRITE, order->name, err)
                          : authorize_table(services, order->principal, VERB_WRITE, order->name,
                                            &table, err);

    if (result < 0 || spool_check_size(order->size_bytes, err) < 0)
        return -1;

    struct ingest *ingest = xmalloc(sizeof(*ingest));
    *ingest = (struct ingest){
        .services = services,
        .order = *order,
        .spool =
            spool_new(services->jobs, creating, &(struct spool_owner){resume, spooled, ingest}),
    };
    *ret_ingest = ingest;
    return 0;
}

bool ingest_write(struct ingest *ingest, const char *data, size_t length)
{
    return spool_write(ingest->spool, data, length);
}

void ingest_end(struct ingest *ingest, const struct error *err)
{
    spool_end(ingest->spool, err);
}
