/* Log cleanup: cuts the log at a checkpoint that no retained version precedes.
 *
 * The checkpoint is read and `_last_checkpoint` mended before anything goes. Then commits go,
 * oldest first, then checkpoints, then sidecars. So wherever a worker is killed, the versions from
 * the cut on are whole, and no checkpoint lacks a sidecar. */
#include <inttypes.h>

#include "daemon/maintenance/checkpoint/pointer.h"
#include "daemon/maintenance/deleting/cleanup_files.h"
#include "daemon/maintenance/deleting/deleter.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "proto/properties.h"

#define CHECKPOINTS_TRIED_MAX 4

static int read_dry_run(const json_t *request, bool *ret_dry_run, struct error *err)
{
    static const char *const keys[] = {"dry_run", NULL};

    if (json_check_keys(request, keys, err) < 0)
        return -1;
    return json_read_bool(request, "dry_run", JSON_OPTIONAL, ret_dry_run, err);
}

static int check_request(const json_t *request, struct error *err)
{
    bool dry_run = false;

    return read_dry_run(request, &dry_run, err);
}

struct cleanup {
    const struct task *task;
    bool dry_run;
    struct inventory inventory;
    int64_t cut; /* the checkpoint with which the log is to start, or NO_VERSION */
    struct litter litter;
    struct kept kept;
    struct deleter deleter;
    struct buf note; /* why it keeps what has expired */
};

static void cleanup_done(struct cleanup *cleanup)
{
    buf_done(&cleanup->note);
    deleter_done(&cleanup->deleter);
    kept_done(&cleanup->kept);
    litter_done(&cleanup->litter);
    inventory_done(&cleanup->inventory);
}

/* For the next remark to be appended to. */
static struct buf *next_note(struct cleanup *cleanup)
{
    if (cleanup->note.length > 0)
        buf_puts(&cleanup->note, "; ");
    return &cleanup->note;
}

/* The oldest version that must stay readable, or NO_VERSION if there is no telling. */
static int find_first_needed(struct cleanup *cleanup, int64_t *ret_version, struct error *err)
{
    const struct inventory *inventory = &cleanup->inventory;
    const struct task *task = cleanup->task;
    int64_t retention_ms = 0;
    struct horizon horizon;

    if (property_duration_ms(inventory->config->properties, PROPERTY_LOG_RETENTION,
                             LOG_RETENTION_MS_DEFAULT, &retention_ms, err) < 0)
        return -1;
    int64_t cutoff_ms =
        midnight_before(inventory->now_ms - MAX(retention_ms, inventory->retention_ms));
    if (inventory_horizon(inventory, cutoff_ms, &horizon, err) < 0)
        return -1;

    *ret_version = horizon.in_log ? horizon.version : NO_VERSION;
    if (task->pin_count > 0 && task->pins[0] < *ret_version) {
        *ret_version = task->pins[0];
        buf_printf(next_note(cleanup), "version %" PRId64 " is pinned", task->pins[0]);
    }
    return 0;
}

/* The log may be cut at this version or later, but not before it. */
static int find_protected(const struct table_config *config, int64_t *ret_version,
                          struct error *err)
{
    const char *text = json_get_text(config->properties, PROPERTY_PROTECTED_BEFORE);

    *ret_version = 0;
    if (!(config->protocol.features & FEATURE_CHECKPOINT_PROTECTION) || !text ||
        text_to_int64(text, ret_version))
        return 0;
    return error_set(err, ERR_INVALID_ARGUMENT,
                     PROPERTY_PROTECTED_BEFORE " is '%.100s', no version", text);
}

/* Returns 1 if the table loads from the checkpoint, to which `_last_checkpoint` is then no older.
 */
static int secure_checkpoint(struct cleanup *cleanup, int64_t version, struct error *err)
{
    const struct task *task = cleanup->task;
    struct checkpoint_facts facts;

    task_progress(task, "reading checkpoints", 0, 0);
    int found = checkpoint_find(&task->log, version, &facts, err);
    if (found < 0 && (err->kind->status >= 500 || err->kind == ERR_UNSUPPORTED_FEATURE))
        return -1;
    if (found <= 0) {
        buf_printf(next_note(cleanup), "the checkpoint of version %" PRId64 " cannot be read",
                   version);
        return 0;
    }
    return cleanup->dry_run || checkpoint_point(task, &facts, false, err) == 0 ? 1 : -1;
}

static int choose_cut(struct cleanup *cleanup, struct error *err)
{
    const struct inventory *inventory = &cleanup->inventory;
    CLEANUP(log_choice_done) struct log_choice parts = {0};
    int64_t last = NO_VERSION;
    int64_t protected = 0;

    if (find_first_needed(cleanup, &last, err) < 0 ||
        find_protected(inventory->config, &protected, err) < 0)
        return -1;
    for (size_t cursor = 0, tried = 0;
         tried < CHECKPOINTS_TRIED_MAX &&
         segment_next_checkpoint(&inventory->files, last, &cursor, &parts);
         tried++) {
        int64_t version = parts.items[0]->name.version;

        if (version < inventory->oldest)
            break;
        if (version < protected) {
            buf_printf(next_note(cleanup),
                       "checkpointProtection keeps the log until all of it before version %" PRId64
                       " can go",
                       protected);
            break;
        }
        int secured = secure_checkpoint(cleanup, version, err);
        if (secured > 0)
            cleanup->cut = version;
        if (secured != 0)
            return MIN(secured, 0);
        last = version - 1;
    }
    return 0;
}

static int delete_litter(struct cleanup *cleanup, struct error *err)
{
    const struct litter *litter = &cleanup->litter;
    struct deleter *deleter = &cleanup->deleter;

    deleter->files_planned = (int64_t)litter->count;
    for (enum litter_kind kind = 0; kind < LITTER_KIND_COUNT; kind++) {
        deleter->in_order = kind == LITTER_COMMIT || kind == LITTER_CHECKPOINT;
        for (size_t i = 0; i < litter->count; i++) {
            const struct litter_file *file = &litter->files[i];

            if (file->kind == kind && deleter_add(deleter, file->key, file->size, err) < 0)
                return -1;
        }
        if (deleter_flush(deleter, err) < 0)
            return -1;
    }
    return 0;
}

static int clean(struct cleanup *cleanup, struct error *err)
{
    const json_t *properties = cleanup->inventory.config->properties;
    const struct error *spared = &cleanup->litter.sidecars_spared;

    if (json_get_text(properties, PROPERTY_LOG_CLEANUP) &&
        !property_is(properties, PROPERTY_LOG_CLEANUP, "true")) {
        buf_puts(next_note(cleanup), "the table's " PROPERTY_LOG_CLEANUP " is not true");
        return 0;
    }
    if (choose_cut(cleanup, err) < 0 ||
        litter_find(&cleanup->litter, &cleanup->inventory, cleanup->cut, err) < 0)
        return -1;
    if (spared->kind)
        buf_printf(next_note(cleanup), "any sidecar may be in use: %s", spared->message);
    return delete_litter(cleanup, err);
}

static int run(const struct task *task, json_t **ret_result, struct error *err)
{
    CLEANUP(cleanup_done)
    struct cleanup cleanup = {.task = task, .cut = NO_VERSION, .kept = {.log = &task->log}};
    CLEANUP(table_state_done) struct table_state newest = {0};

    if (read_dry_run(task->request, &cleanup.dry_run, err) < 0 ||
        inventory_take(&cleanup.inventory, task, cleanup.dry_run, &newest, err) < 0)
        return -1;
    table_state_done(&newest);
    cleanup.deleter = deleter_start(&cleanup.inventory, &cleanup.kept, cleanup.dry_run);
    if (clean(&cleanup, err) < 0)
        return -1;

    *ret_result = deleter_result(&cleanup.deleter);
    json_object_set_new(*ret_result, "oldest_version",
                        json_integer(MAX(cleanup.cut, cleanup.inventory.oldest)));
    if (cleanup.note.length > 0)
        json_object_set_new(*ret_result, "note", json_string(buf_text(&cleanup.note)));
    return 0;
}

const struct task_type task_cleanup = {"cleanup", TASK_ON_REQUEST | TASK_DELETES, check_request,
                                       run};
