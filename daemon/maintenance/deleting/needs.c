/* The retained versions need the files that are live at the horizon, all that later commits name,
 * the files of pinned versions, and the change data of each. A tombstone from after the cutoff
 * keeps its file too, whatever the time of its commit. */
#include "daemon/maintenance/deleting/needs.h"

#include <inttypes.h>

#include "daemon/maintenance/deleting/commit_walk.h"
#include "proto/properties.h"
#include "proto/snapshot_state.h"
#include "proto/vector_file.h"

static void add_expired(struct needs *needs, struct file_key key)
{
    if (!key.foreign && key.text.length > 0)
        text_list_add(&needs->expired, xmemdup(key.text.data, key.text.length));
}

/* For the actions of versions up to the horizon. */
static int judge_old_action(void *context, const struct action *action, struct error *err)
{
    struct needs *needs = context;
    const char *table = needs->kept.log->table;
    CLEANUP(buf_done) struct buf scratch = {0};
    struct file_key vector;
    int64_t removed_ms = 0;

    if (action->kind != ACTION_REMOVE && action->kind != ACTION_CDC)
        return 0;
    bool dated = value_to_int64(value_member(action->body, "deletionTimestamp"), &removed_ms);
    if (dated ? removed_ms > needs->horizon.cutoff_ms : !needs->horizon.in_log)
        return kept_add_action(&needs->kept, action, err);

    add_expired(needs, path_key(table, action->subject, &scratch));
    if (vector_file_key(table, action, &scratch, &vector))
        add_expired(needs, vector);
    return 0;
}

struct changes {
    struct kept *kept;
    enum action_kind kind;
    bool found;
};

static int keep_change(void *context, const struct action *action, struct error *err)
{
    struct changes *changes = context;

    if (action->kind != changes->kind || (action->kind == ACTION_REMOVE && !action->data_change))
        return 0;
    changes->found = true;
    return kept_add_action(changes->kept, action, err);
}

/* The change feed reads a commit's `cdc` files or, if it has none, the files that it removed. */
static int keep_changes(struct needs *needs, const struct task *task,
                        const struct table_state *state, struct error *err)
{
    int64_t version = state->anchor.version;
    struct changes changes = {&needs->kept, ACTION_CDC, false};
    struct commit_walk walk = {.task = task, .visit = keep_change, .context = &changes};

    if (!state->anchor.has_commit)
        return 0;
    if (commits_walk(&walk, version, version, err) < 0)
        return -1;
    if (changes.found || !(state->snapshot->config->active & FEATURE_CHANGE_DATA_FEED))
        return 0;
    changes.kind = ACTION_REMOVE;
    return commits_walk(&walk, version, version, err);
}

static int keep_version(struct needs *needs, const struct task *task,
                        const struct table_state *state, struct error *err)
{
    if (protocol_check_writable(snapshot_summary(state->snapshot)->protocol, err) < 0 ||
        snapshot_each_file(state->snapshot, kept_add_action, &needs->kept, err) < 0)
        return -1;
    return keep_changes(needs, task, state, err);
}

/* Whether the checkpoint with which the log starts still has each tombstone since the cutoff. */
static bool has_all_tombstones(const struct inventory *inventory, const struct table_state *oldest,
                               int64_t cutoff_ms)
{
    int64_t kept_ms = 0;
    struct error ignored;

    if (property_duration_ms(oldest->snapshot->config->properties, PROPERTY_FILE_RETENTION,
                             FILE_RETENTION_MS_DEFAULT, &kept_ms, &ignored) < 0)
        return false;
    for (size_t i = 0; i < inventory->files.count; i++) {
        const struct log_file *file = &inventory->files.items[i];
        if (file->name.version == inventory->oldest && log_name_is_checkpoint(&file->name) &&
            file->modified_ms - kept_ms > cutoff_ms)
            return false;
    }
    return true;
}

/* `state` is the newest version, and becomes the horizon's. */
static int read_horizon(struct needs *needs, const struct inventory *inventory,
                        struct table_state *state, struct error *err)
{
    const struct horizon *horizon = &needs->horizon;

    if (horizon->version != state->anchor.version) {
        /* Replay should give these again. They are kept by their own word all the same. */
        if (snapshot_each_file(state->snapshot, kept_add_action, &needs->kept, err) < 0)
            return -1;
        table_state_done(state);
        if (table_load_whole(&inventory->task->log, horizon->version, state, err) < 0)
            return error_wrap(err, "reading retained version %" PRId64, horizon->version);
    }
    needs->complete = horizon->in_log || has_all_tombstones(inventory, state, horizon->cutoff_ms);
    if (keep_version(needs, inventory->task, state, err) < 0)
        return -1;
    return snapshot_each_tombstone(state->snapshot, judge_old_action, needs, err);
}

static int keep_pins(struct needs *needs, const struct task *task, struct error *err)
{
    for (size_t i = 0; i < task->pin_count && task->pins[i] < needs->horizon.version; i++) {
        CLEANUP(table_state_done) struct table_state state = {0};

        if (table_load(&task->log, task->pins[i], &state, err) < 0 ||
            keep_version(needs, task, &state, err) < 0)
            return error_wrap(err, "reading pinned version %" PRId64, task->pins[i]);
    }
    return 0;
}

/* Commits from which no retained version can be built may still be recent. */
static int keep_stranded(struct commit_walk *walk, const struct inventory *inventory,
                         struct error *err)
{
    for (size_t i = 0; i < inventory->files.count; i++) {
        const struct log_name *name = &inventory->files.items[i].name;
        if (name->kind != LOG_FILE_COMMIT || name->version >= inventory->first_commit)
            continue;
        if (commits_walk(walk, name->version, name->version, err) < 0)
            return -1;
    }
    return commits_walk(walk, inventory->first_commit, inventory->oldest, err);
}

int needs_find(struct needs *needs, const struct inventory *inventory, struct table_state *newest,
               int64_t retention_ms, bool thorough, struct error *err)
{
    const struct task *task = inventory->task;
    const struct horizon *horizon = &needs->horizon;
    struct commit_walk keep = {.task = task, .visit = kept_add_action, .context = &needs->kept};
    struct commit_walk judge = {.task = task, .visit = judge_old_action, .context = needs};

    *needs = (struct needs){.kept.log = &task->log};
    if (inventory_horizon(inventory, inventory->now_ms - retention_ms, &needs->horizon, err) < 0 ||
        read_horizon(needs, inventory, newest, err) < 0)
        return -1;
    table_state_done(newest);

    if (commits_walk(&keep, horizon->version + 1, inventory->newest.version, err) < 0 ||
        keep_pins(needs, task, err) < 0)
        return -1;
    if (!horizon->in_log && keep_stranded(&keep, inventory, err) < 0)
        return -1;
    if (horizon->in_log && thorough &&
        commits_walk(&judge, inventory->first_commit, horizon->version, err) < 0)
        return -1;
    text_list_sort(&needs->expired);
    return 0;
}

static int compare_key(const void *key, const void *item)
{
    return strcmp(key, *(char *const *)item);
}

bool needs_has_expired(const struct needs *needs, const char *key)
{
    const struct text_list *expired = &needs->expired;

    return expired->count > 0 &&
           bsearch(key, expired->items, expired->count, sizeof(*expired->items), compare_key);
}

void needs_done(struct needs *needs)
{
    kept_done(&needs->kept);
    text_list_done(&needs->expired);
}
