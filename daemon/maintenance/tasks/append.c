/* Adds the uploaded file's rows to the table: plan against the newest version, write, commit.
 *
 * The commit reads no file but names the version planned for, so only a change of metadata or
 * protocol conflicts with it. Then the plan is made again, and the files too if they no longer
 * suit. A worker that dies leaves files that no commit names, for VACUUM. */
#include "daemon/maintenance/data/upload.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "proto/action.h"
#include "proto/data/infer.h"
#include "proto/data/new_rows.h"
#include "proto/schema_check.h"
#include "proto/snapshot_state.h"

#define ATTEMPTS_MAX 32

struct append {
    const struct task *task;
    bool merge_schema;
    struct digest content;
    struct task_commit commit; /* without its body */
    struct upload upload;

    struct table_state state;
    struct table_config *target; /* the table as the commit leaves it */
    struct table_config *base;   /* that it was made from */
    struct layout *layout;
    struct data_output *output;

    int64_t version;
    int64_t file_count;
};

static int read_request(const json_t *request, struct append *append, struct error *err)
{
    static const char *const keys[] = {"merge_schema", "idempotency_key", "digest", NULL};
    const char *digest = NULL;

    if (json_check_keys(request, keys, err) < 0 ||
        json_read_bool(request, "merge_schema", JSON_OPTIONAL, &append->merge_schema, err) < 0 ||
        json_read_text(request, "idempotency_key", JSON_OPTIONAL, &append->commit.idempotency_key,
                       err) < 0 ||
        json_read_text(request, "digest", JSON_REQUIRED, &digest, err) < 0)
        return -1;
    append->content = digest_of_texts((const char *[]){"append", digest}, 2);
    append->commit.content = append->commit.idempotency_key ? &append->content : NULL;
    return 0;
}

static int check_request(const json_t *request, struct error *err)
{
    return read_request(request, &(struct append){0}, err);
}

static void forget_files(struct append *append)
{
    data_output_free(TAKE(append->output));
    layout_free(TAKE(append->layout));
    table_config_unref(TAKE(append->base));
}

/* Until a commit's outcome is unknown, none that names them can land. */
static void discard_files(struct append *append)
{
    if (append->output)
        data_output_discard(append->output);
    forget_files(append);
}

static void append_done(struct append *append)
{
    discard_files(append);
    table_config_unref(append->target);
    table_state_done(&append->state);
    upload_done(&append->upload);
}

static int send_commit(struct append *append, json_t *actions, int64_t read_version,
                       struct error *err)
{
    json_auto_t *body = json_pack("{sO sI s{} ss}", "actions", actions, "read_version",
                                  (json_int_t)read_version, "read", "operation", "WRITE");
    struct task_commit commit = append->commit;

    commit.body = body;
    return task_commit(append->task, &commit, &append->version, err);
}

static int count_add(void *count, const struct action *action, UNUSED struct error *err)
{
    *(int64_t *)count += action->kind == ACTION_ADD;
    return 0;
}

static int count_adds(void *count, UNUSED int64_t version, struct stored_object *commit,
                      struct error *err)
{
    if (stored_object_read_all(commit, err) < 0)
        return -1;
    return actions_read(span_of_buf(&commit->head), count_add, count, err);
}

/* Returns 1 if the key's commit has landed before. The sequencer answers a retry before it looks at
 * the commit, so one that it must otherwise refuse asks just that: nothing is written twice, and a
 * change of schema since cannot hide the first answer. */
static int recall(struct append *append, struct error *err)
{
    json_auto_t *actions = json_pack("[{s{}}]", "commitInfo");

    if (!append->commit.idempotency_key)
        return 0;
    if (send_commit(append, actions, INT64_MAX, err) < 0)
        return err->kind == ERR_INVALID_COMMIT ? 0 : -1;
    if (table_log_read(&append->task->log, append->version, append->version, count_adds,
                       &append->file_count, err) < 0 &&
        err->kind != ERR_NOT_FOUND)
        return -1;
    return 1;
}

static int choose_target(struct append *append, struct error *err)
{
    struct table_config *now = append->state.snapshot->config;
    json_auto_t *schema = NULL;

    if (append->merge_schema && schema_infer(append->upload.file->root, &schema, err) < 0)
        return -1;
    table_config_unref(append->target);
    append->target = schema ? new_rows_extend(now, schema) : table_config_ref(now);
    if (now->mapping != MAPPING_NONE)
        return 0;
    return schema_check_plain_names(append->target->schema, now->schema, err);
}

static int write_files(struct append *append, struct error *err)
{
    discard_files(append);
    append->base = table_config_ref(append->state.snapshot->config);
    if (choose_target(append, err) < 0 ||
        layout_new(append->target, NULL, &append->layout, err) < 0)
        return -1;
    append->output = data_output_new(append->task, append->layout, append->state.snapshot, true);
    return upload_write(&append->upload, append->layout, append->output, err);
}

static bool same_rows(const struct table_config *a, const struct table_config *b)
{
    return a->mapping == b->mapping && json_equal(a->schema, b->schema) &&
           json_equal(json_object_get(a->metadata_action, "partitionColumns"),
                      json_object_get(b->metadata_action, "partitionColumns"));
}

/* Whether the files can be committed to the version loaded. Metadata that they bring would undo any
 * change since, unless that is the same change. */
static bool files_suit(struct append *append)
{
    struct table_config *now = append->state.snapshot->config;

    if (!append->output)
        return false;
    if (same_rows(now, append->target)) {
        table_config_unref(append->target);
        table_config_unref(append->base);
        append->target = table_config_ref(now);
        append->base = table_config_ref(now);
    }
    return json_equal(now->metadata_action, append->base->metadata_action) &&
           json_equal(now->protocol_action, append->base->protocol_action);
}

static json_t *commit_actions(const struct append *append)
{
    const struct table_config *now = append->state.snapshot->config;
    const struct table_config *target = append->target;
    json_t *actions = json_array();

    if (!json_equal(target->protocol_action, now->protocol_action))
        json_array_append_new(actions, json_pack("{sO}", "protocol", target->protocol_action));
    if (!json_equal(target->metadata_action, now->metadata_action))
        json_array_append_new(actions, json_pack("{sO}", "metaData", target->metadata_action));
    json_array_extend(actions, data_output_actions(append->output));
    return actions;
}

static int commit_files(struct append *append, struct error *err)
{
    json_auto_t *actions = commit_actions(append);

    append->version = append->state.anchor.version;
    append->file_count = (int64_t)json_array_size(data_output_actions(append->output));
    if (json_array_size(actions) == 0)
        return 0;
    json_array_append_new(
        actions, json_pack("{s{s{ss} s{sI sI}}}", "commitInfo", "operationParameters", "mode",
                           "Append", "operationMetrics", "numFiles", (json_int_t)append->file_count,
                           "numOutputRows", (json_int_t)append->upload.file->row_count));

    int result = send_commit(append, actions, append->state.anchor.version, err);
    if (result == 0 || err->kind->status >= 500)
        forget_files(append);
    return result;
}

static bool lost_a_race(const struct error *err)
{
    return err->kind == ERR_METADATA_CHANGED || err->kind == ERR_PROTOCOL_CHANGED ||
           err->kind == ERR_READ_VERSION_TOO_OLD;
}

static int add_rows(struct append *append, struct error *err)
{
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        /* After writing too: the sequencer would read each commit since while others wait. */
        if (table_refresh(&append->task->log, &append->state, err) < 0 ||
            new_rows_check_rules(append->state.snapshot->config, err) < 0)
            return -1;
        if (!files_suit(append)) {
            if (write_files(append, err) < 0)
                return -1;
        } else if (commit_files(append, err) == 0) {
            return 0;
        } else if (!lost_a_race(err)) {
            return -1;
        }
    }
    return error_set(err, ERR_METADATA_CHANGED,
                     "the table's metadata kept changing, and no row was added; send it again");
}

static int run(const struct task *task, json_t **ret_result, struct error *err)
{
    CLEANUP(append_done) struct append append = {.task = task};

    if (read_request(task->request, &append, err) < 0 || upload_open(&append.upload, task, err) < 0)
        return -1;

    int recalled = recall(&append, err);
    if (recalled < 0 || (!recalled && (task_permit(task, err) < 0 || add_rows(&append, err) < 0)))
        return -1;
    *ret_result =
        json_pack("{sI sI sI}", "version", (json_int_t)append.version, "files",
                  (json_int_t)append.file_count, "rows", (json_int_t)append.upload.file->row_count);
    return 0;
}

const struct task_type task_append = {.name = "append", .check = check_request, .run = run};
