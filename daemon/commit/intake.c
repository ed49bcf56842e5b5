#include "daemon/commit/intake.h"

#include <string.h>

#include "daemon/access.h"
#include "daemon/audit/audit.h"
#include "daemon/catalog/enrol.h"
#include "daemon/commit/sequencer.h"
#include "daemon/metrics/metrics.h"
#include "daemon/storage/storage.h"
#include "lib/clock.h"

/* Parsing this much takes less than the trip to a thread and back. */
#define PARSE_ON_LOOP_BYTES_MAX (8 * KIB)

enum intake_kind {
    INTAKE_PUT,
    INTAKE_RECALL,
    INTAKE_COMMIT,
    INTAKE_CREATE,
};

/* A copy of the request, until it has been answered. */
struct intake {
    const struct services *services;
    enum intake_kind kind;
    struct put_request request; /* a commit and a create use its principal, table and token */
    struct text_list texts;     /* what `request` points to */
    struct digest content;
    bool from_worker;
    struct buf bytes;
    struct table_definition definition;

    struct submission *submission; /* NULL if it could not be parsed */
    struct error err;
    char *etag;
    uint64_t began_ns;

    commit_done_fn *done;
    void *context;
};

static const char *keep(struct intake *intake, const char *text)
{
    text_list_add(&intake->texts, xstrdup(text));
    return intake->texts.items[intake->texts.count - 1];
}

static struct intake *intake_new(const struct services *services, enum intake_kind kind,
                                 const struct put_request *request, commit_done_fn *done,
                                 void *context)
{
    struct intake *intake = xmalloc(sizeof(*intake));

    *intake = (struct intake){
        .services = services, .kind = kind, .request = *request, .done = done, .context = context};
    intake->began_ns = uv_hrtime();
    intake->request.table = keep(intake, request->table);
    intake->request.token = keep(intake, request->token);
    intake->request.name = keep(intake, request->name);
    if (request->content) {
        intake->content = *request->content;
        intake->request.content = &intake->content;
    }
    size_t headers_at = intake->texts.count;
    for (const char *const *text = request->headers; text && *text; text++)
        keep(intake, *text);
    keep(intake, NULL);
    intake->request.headers = (const char *const *)&intake->texts.items[headers_at];
    return intake;
}

static void finish(struct intake *intake, const struct commit_answer *answer)
{
    if (intake->kind != INTAKE_RECALL)
        metrics_note_commit(intake->services->metrics, intake->request.front,
                            (uv_hrtime() - intake->began_ns) / 1000, answer->err);
    intake->done(intake->context, answer);
    submission_free(intake->submission);
    json_decref(intake->definition.schema);
    json_decref(intake->definition.partition_columns);
    json_decref(intake->definition.properties);
    json_decref(intake->definition.description);
    text_list_done(&intake->texts);
    buf_done(&intake->bytes);
    free(intake->etag);
    free(intake);
}

static void refuse(struct intake *intake)
{
    finish(intake, &(struct commit_answer){.err = &intake->err});
}

/* The commit has landed, whatever became of the name. The next one tries again. */
static void registered(void *context, const struct table *table, const struct error *err)
{
    struct intake *intake = context;

    if (!err)
        audit_record(
            intake->services->audit,
            &(struct audit_event){.action = "register",
                                  .front = "daemon",
                                  .principal = intake->request.principal->name,
                                  .table = table->name,
                                  .detail = json_pack("{ss}", "location", table->location)});
    finish(intake,
           &(struct commit_answer){.version = intake->request.version, .etag = intake->etag});
}

static int reserve_name(struct intake *intake, struct table **ret_reserved)
{
    const struct put_request *request = &intake->request;

    if (request->name && catalog_reserve(intake->services->catalog, request->name, request->table,
                                         ret_reserved, &intake->err) == 0)
        return 0;
    return table_reserve_by_path(intake->services, request->table, NULL, ret_reserved,
                                 &intake->err);
}

static void sequenced(void *context, const struct commit_answer *answer)
{
    struct intake *intake = context;
    const char *location = intake->request.table;
    struct table *reserved = NULL;

    /* A table that overlaps a registered one is sequenced all the same, without a name. */
    if (answer->err || intake->kind != INTAKE_PUT ||
        catalog_containing(intake->services->catalog, location) ||
        reserve_name(intake, &reserved) < 0) {
        finish(intake, answer);
        return;
    }
    intake->etag = xstrdup(answer->etag);
    catalog_register(intake->services->catalog, reserved, answer->version, registered, intake);
}

static void parse(void *context)
{
    struct intake *intake = context;
    const struct put_request *put = &intake->request;
    const struct commit_request commit = {.principal = put->principal,
                                          .table = put->table,
                                          .idempotency_key = put->token,
                                          .content = put->content,
                                          .from_worker = intake->from_worker};

    if (intake->kind == INTAKE_PUT)
        submission_for_put(put, &intake->bytes, &intake->submission, &intake->err);
    else if (intake->kind == INTAKE_RECALL)
        intake->submission = submission_for_recall(put);
    else if (intake->kind == INTAKE_COMMIT)
        submission_for_commit(&commit, &intake->bytes, &intake->submission, &intake->err);
    else
        submission_for_create(&commit, &intake->definition, clock_wall_ms(), &intake->submission,
                              &intake->err);
}

/* A file named in the log is shown to every reader of the table. */
static int authorize_foreign_paths(const struct intake *intake, struct error *err)
{
    const struct text_list *paths = submission_foreign_paths(intake->submission);

    for (size_t i = 0; i < paths->count; i++)
        if (authorize(intake->services, intake->request.principal, VERB_READ, paths->items[i],
                      err) < 0)
            return error_wrap(err, "an action names a file outside the table");
    return 0;
}

static void parsed(void *context)
{
    struct intake *intake = context;

    if (!intake->submission || authorize_foreign_paths(intake, &intake->err) < 0)
        refuse(intake);
    else
        sequencer_submit(intake->services->sequencer, TAKE(intake->submission), sequenced, intake);
}

static int admit(const struct intake *intake, struct error *err)
{
    const struct services *services = intake->services;
    const struct put_request *request = &intake->request;
    struct storage *storage = NULL;

    if (storages_find(services->storages, request->table, &storage, err) < 0 ||
        authorize(services, request->principal, VERB_WRITE, request->table, err) < 0)
        return -1;
    if (intake->bytes.length > COMMIT_BYTES_MAX)
        return error_set(err, ERR_TOO_LARGE, "a commit has at most %zu MiB",
                         COMMIT_BYTES_MAX / MIB);
    return 0;
}

static void start(struct intake *intake, struct buf *bytes)
{
    intake->bytes = buf_move(bytes);
    if (admit(intake, &intake->err) < 0) {
        refuse(intake);
    } else if (intake->bytes.length > PARSE_ON_LOOP_BYTES_MAX) {
        lane_run(intake->services->parse_lane, parse, parsed, intake);
    } else {
        parse(intake);
        parsed(intake);
    }
}

void intake_put(const struct services *services, const struct put_request *request,
                struct buf *bytes, commit_done_fn *done, void *context)
{
    start(intake_new(services, INTAKE_PUT, request, done, context), bytes);
}

void intake_recall(const struct services *services, const struct put_request *request,
                   commit_done_fn *done, void *context)
{
    start(intake_new(services, INTAKE_RECALL, request, done, context), &(struct buf){0});
}

void intake_commit(const struct services *services, const struct commit_request *request,
                   struct buf *body, commit_done_fn *done, void *context)
{
    const struct put_request common = {.front = request->front,
                                       .principal = request->principal,
                                       .table = request->table,
                                       .token = request->idempotency_key,
                                       .content = request->content};
    struct intake *intake = intake_new(services, INTAKE_COMMIT, &common, done, context);

    intake->from_worker = request->from_worker;
    start(intake, body);
}

void intake_create(const struct services *services, const struct commit_request *request,
                   const struct table_definition *definition, commit_done_fn *done, void *context)
{
    const struct put_request common = {
        .front = request->front, .principal = request->principal, .table = request->table};
    struct intake *intake = intake_new(services, INTAKE_CREATE, &common, done, context);

    intake->definition = (struct table_definition){
        json_incref(definition->schema), json_incref(definition->partition_columns),
        json_incref(definition->properties), json_incref(definition->description)};
    lane_run(services->parse_lane, parse, parsed, intake);
}

void intake_drain(const struct services *services, const char *table, commit_done_fn *done,
                  void *context)
{
    sequencer_submit(services->sequencer, submission_for_drain(table), done, context);
}

struct condemning {
    struct text_list *keys;
    commit_done_fn *done;
    void *context;
};

static void condemned(void *context, const struct commit_answer *answer)
{
    CLEANUP(freep) struct condemning *condemning = context;

    if (!answer->err) {
        text_list_done(condemning->keys);
        *condemning->keys = *answer->condemned;
        *answer->condemned = (struct text_list){0};
    }
    condemning->done(condemning->context, answer);
}

void intake_condemn(const struct services *services, const char *table,
                    const struct log_anchor *plan, struct text_list *keys, commit_done_fn *done,
                    void *context)
{
    struct condemning *condemning = xmalloc(sizeof(*condemning));
    struct text_list copy = {0};

    /* A round may outlive its answer, and the caller may ask again with the same list. */
    for (size_t i = 0; i < keys->count; i++)
        text_list_add(&copy, xstrdup(keys->items[i]));
    *condemning = (struct condemning){keys, done, context};
    sequencer_submit(services->sequencer, submission_for_condemn(table, plan, &copy), condemned,
                     condemning);
}
