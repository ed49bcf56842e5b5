/* RESTORE. It chooses its own version, as an engine does, and plans again if another writer takes
 * that: so the new version has exactly the target's files. The sequencer refuses it if VACUUM has
 * condemned one of them meanwhile.
 *
 * Its request is `{to: what the caller sent, idempotency_key?}`. */
#include "proto/restore.h"

#include <inttypes.h>

#include "daemon/catalog/time_travel.h"
#include "daemon/maintenance/data/presence.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "lib/clock.h"

#define ATTEMPTS_MAX 50
#define MISSING_NAMES_BYTES_MAX 600

struct restore_request {
    int64_t version; /* NO_VERSION if it is by time */
    int64_t epoch_ms;
};

static int read_request(const json_t *json, struct restore_request *request, struct error *err)
{
    static const char *const keys[] = {"version", "timestamp", NULL};
    const json_t *time = json_object_get(json, "timestamp");
    bool by_time = time && !json_is_null(time);

    request->version = NO_VERSION;
    if (json_check_keys(json, keys, err) < 0 ||
        json_read_int(json, "version", JSON_OPTIONAL, &request->version, err) < 0)
        return -1;
    if (by_time == json_is_integer(json_object_get(json, "version")))
        return error_set(err, ERR_INVALID_ARGUMENT, "give either 'version' or 'timestamp'");
    if (!by_time)
        return request->version >= 0
                   ? 0
                   : error_set(err, ERR_INVALID_ARGUMENT, "'version' must be an integer from 0");

    CLEANUP(buf_done) struct buf text = {0};
    json_append(&text, time);
    return timestamp_parse(json_is_string(time) ? json_string_value(time) : buf_text(&text),
                           &request->epoch_ms, err);
}

static int check(const json_t *json, struct error *err)
{
    return read_request(json_object_get(json, "to"), &(struct restore_request){0}, err);
}

static int load_target(const struct task *task, const struct table_state *head,
                       struct table_state *ret_target, struct error *err)
{
    struct restore_request request = {0};

    if (read_request(json_object_get(task->request, "to"), &request, err) < 0 ||
        (request.version == NO_VERSION &&
         table_version_at(&task->log, head, request.epoch_ms, &request.version, err) < 0))
        return -1;
    if (request.version > head->anchor.version)
        return error_set(err, ERR_VERSION_NOT_FOUND,
                         "version %" PRId64 " does not exist; the newest is %" PRId64,
                         request.version, head->anchor.version);
    return table_load(&task->log, request.version, ret_target, err);
}

struct additions {
    const char *table;
    struct presence files;
};

static void additions_done(struct additions *additions)
{
    presence_done(&additions->files);
}

static int note_addition(void *context, const struct action *action, struct error *err)
{
    struct additions *additions = context;

    return action->kind == ACTION_ADD
               ? presence_add_action(&additions->files, additions->table, action, err)
               : 0;
}

static int check_files(const struct task *task, const struct buf *commit, int64_t target,
                       struct error *err)
{
    CLEANUP(additions_done) struct additions additions = {.table = task->log.table};
    CLEANUP(buf_done) struct buf names = {0};
    size_t missing = 0;
    size_t named = 0;

    if (actions_read(span_of_buf(commit), note_addition, &additions, err) < 0 ||
        presence_check(task, &additions.files, err) < 0)
        return -1;
    for (size_t i = 0; i < additions.files.count; i++) {
        const struct sought_file *file = &additions.files.files[i];
        if (file->state != FILE_MISSING)
            continue;
        missing++;
        if (named == 0 || names.length + strlen(file->key) <= MISSING_NAMES_BYTES_MAX)
            buf_printf(&names, "%s%s", named++ > 0 ? ", " : "", file->key);
    }
    if (missing == 0)
        return 0;
    if (named < missing)
        buf_printf(&names, " and %zu more, which a check of that version lists", missing - named);
    return error_set(err, ERR_FILES_MISSING,
                     "version %" PRId64 " cannot be restored, because %zu of its files %s gone: %s",
                     target, missing, missing == 1 ? "is" : "are", buf_text(&names));
}

/* Only the first attempt looks for the files, or on a busy table every attempt would be too slow.
 * What a later one adds besides was live at the first, and the sequencer knows what VACUUM did. */
static int attempt(const struct task *task, const struct table_state *head,
                   const struct table_state *target, bool is_first, json_t **ret_result,
                   struct error *err)
{
    const char *key = json_get_text(task->request, "idempotency_key");
    const struct digest content = json_digest(json_object_get(task->request, "to"));
    const struct restoration restoration = {
        .head = head->snapshot,
        .target = target->snapshot,
        .author = {.principal = task->principal,
                   .idempotency_key = key,
                   .content = key ? &content : NULL},
        .id = task->id,
        .now_ms = clock_wall_ms(),
    };
    CLEANUP(buf_done) struct buf commit = {0};
    const struct keyed_put put = {head->anchor.version + 1, &commit, key, key ? &content : NULL};
    struct restore_counts counts;
    int64_t version = NO_VERSION;

    if (restore_commit(&restoration, &commit, &counts, err) < 0 ||
        (is_first && check_files(task, &commit, target->anchor.version, err) < 0) ||
        task_put_keyed(task, &put, &version, err) < 0)
        return -1;
    *ret_result = json_pack("{sI}", "version", (json_int_t)version);
    /* Otherwise a twin of this request has landed first. */
    if (version == put.version)
        json_object_update_new(*ret_result,
                               json_pack("{sI sI sI}", "restored_version",
                                         (json_int_t)target->anchor.version, "added_files",
                                         (json_int_t)counts.added_files, "removed_files",
                                         (json_int_t)counts.removed_files));
    return 0;
}

static int catch_up(const struct task *task, struct table_state *head, struct error *err)
{
    struct log_tail tail;

    if (table_log_check(&task->log, &head->anchor, &tail, err) < 0)
        return -1;
    if (!tail.intact)
        return error_set(err, ERR_TABLE_CHANGED, "the table was replaced during the restore");
    return table_catch_up(&task->log, head, tail.newest, err);
}

static int run(const struct task *task, json_t **ret_result, struct error *err)
{
    CLEANUP(table_state_done) struct table_state head = {0};
    CLEANUP(table_state_done) struct table_state target = {0};

    task_progress(task, "reading the log", 0, 0);
    if (table_load(&task->log, NEWEST_VERSION, &head, err) < 0 ||
        load_target(task, &head, &target, err) < 0)
        return -1;
    for (unsigned attempts = 1;; attempts++) {
        if (catch_up(task, &head, err) < 0)
            return -1;
        if (attempt(task, &head, &target, attempts == 1, ret_result, err) == 0)
            return 0;
        if (err->kind != ERR_VERSION_EXISTS || attempts == ATTEMPTS_MAX)
            return -1;
    }
}

const struct task_type task_restore = {.name = "restore", .check = check, .run = run};
