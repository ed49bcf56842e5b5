/* Finds out how much of a table can really be read. Damage is the job's result, not its failure. */
#include <inttypes.h>

#include "daemon/maintenance/data/presence.h"
#include "daemon/maintenance/deleting/commit_walk.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "proto/vector_file.h"

#define LISTED_MAX 1000

static int read_version(const json_t *request, int64_t *ret_version, struct error *err)
{
    static const char *const keys[] = {"version", NULL};
    int64_t version = NEWEST_VERSION;

    if (json_check_keys(request, keys, err) < 0 ||
        json_read_int(request, "version", JSON_OPTIONAL, &version, err) < 0)
        return -1;
    if (version < 0 ||
        (version == NEWEST_VERSION && json_is_integer(json_object_get(request, "version"))))
        return error_set(err, ERR_INVALID_ARGUMENT, "'version' must be from 0 to %" PRId64,
                         NEWEST_VERSION - 1);
    *ret_version = version;
    return 0;
}

static int check_request(const json_t *request, struct error *err)
{
    int64_t version = 0;

    return read_version(request, &version, err);
}

struct check {
    const struct task *task;
    int64_t version;
    struct log_files files;
    struct presence presence;
    struct buf scratch;

    json_t *problems;
    json_t *gaps;
    json_t *missing_files;
    int64_t missing_count;
    int64_t unchecked_count;
    int64_t oldest_readable; /* or NO_VERSION */

    /* While it goes through the history: the live files that cannot be read. Each key has the id of
     * its deletion vector. */
    struct map broken;
};

static void check_done(struct check *check)
{
    size_t cursor = 0;

    for (char *vector_id; (vector_id = map_next(&check->broken, &cursor));)
        free(vector_id);
    map_done(&check->broken);
    log_files_done(&check->files);
    presence_done(&check->presence);
    buf_done(&check->scratch);
    json_decref(check->problems);
    json_decref(check->gaps);
    json_decref(check->missing_files);
}

/* Takes `item`. */
static void list_item(json_t *list, json_t *item)
{
    if (json_array_size(list) < LISTED_MAX)
        json_array_append(list, item);
    json_decref(item);
}

/* Takes `text`. */
static void list_text(json_t *list, char *text)
{
    utf8_repair(text);
    list_item(list, json_string(text));
    free(text);
}

/* Makes a problem of an error that is the table's fault, and fails with any other. */
static int note_damage(struct check *check, const struct error *err)
{
    if (err->kind->status >= 500 || err->kind == ERR_UNSUPPORTED_FEATURE ||
        err->kind == ERR_TABLE_NOT_FOUND)
        return -1;
    list_text(check->problems, xstrdup(err->message));
    return 0;
}

static int seek_action(void *context, const struct action *action, struct error *err)
{
    struct check *check = context;

    if (action->kind != ACTION_ADD)
        return 0;
    return presence_add_action(&check->presence, check->task->log.table, action, err);
}

static bool has_wrong_size(const struct sought_file *file, int64_t size)
{
    return file->state == FILE_PRESENT && size != SIZE_UNKNOWN && size != file->stored_size;
}

static int check_files(struct check *check, const struct snapshot *snapshot, struct error *err)
{
    if (snapshot_each_file(snapshot, seek_action, check, err) < 0)
        return note_damage(check, err);
    if (presence_check(check->task, &check->presence, err) < 0)
        return -1;
    for (size_t i = 0; i < check->presence.count; i++) {
        const struct sought_file *file = &check->presence.files[i];

        check->unchecked_count += file->state == FILE_UNCHECKED;
        check->missing_count += file->state == FILE_MISSING;
        if (file->state == FILE_MISSING)
            list_text(check->missing_files, xstrdup(file->key));
        if (has_wrong_size(file, file->size))
            list_text(check->problems,
                      xasprintf("%s has %" PRId64 " bytes, but the log says %" PRId64, file->key,
                                file->stored_size, file->size));
    }
    return 0;
}

static bool is_sound(const struct check *check)
{
    return check->missing_count == 0 && json_array_size(check->problems) == 0;
}

static int check_version(struct check *check, struct error *err)
{
    CLEANUP(table_state_done) struct table_state state = {0};

    if (table_load(&check->task->log, check->version, &state, err) < 0)
        return note_damage(check, err);
    return check_files(check, state.snapshot, err);
}

static void note_gap(struct check *check, int64_t first, int64_t last)
{
    if (first <= last)
        list_item(check->gaps,
                  json_pack("{sI sI}", "first", (json_int_t)first, "last", (json_int_t)last));
}

/* What is missing before the first commit has been cleaned up, unless the table needs it. */
static void find_gaps(struct check *check)
{
    const struct log_files *files = &check->files;
    int64_t next = NO_VERSION;

    for (size_t i = 0; i < files->count; i++) {
        const struct log_name *name = &files->items[i].name;

        if (name->kind != LOG_FILE_COMMIT)
            continue;
        if (next != NO_VERSION)
            note_gap(check, next, name->version - 1);
        else if (log_files_oldest(files) == NO_VERSION)
            note_gap(check, segment_newest_checkpoint(files, name->version) + 1, name->version - 1);
        next = name->version + 1;
    }
    if (next != NO_VERSION)
        note_gap(check, next, check->version - 1);
}

static bool is_broken(struct check *check, const struct action *add)
{
    const char *table = check->task->log.table;
    const struct sought_file *file =
        presence_find(&check->presence, path_key(table, add->subject, &check->scratch));
    struct file_key vector;

    if (!file || file->state == FILE_MISSING || has_wrong_size(file, add->number))
        return true;
    if (!vector_file_key(table, add, &check->scratch, &vector))
        return false;
    file = presence_find(&check->presence, vector);
    return !file || file->state == FILE_MISSING;
}

static int follow_action(void *context, const struct action *action, UNUSED struct error *err)
{
    struct check *check = context;

    if (action->kind != ACTION_ADD && action->kind != ACTION_REMOVE)
        return 0;
    struct span name = path_key(check->task->log.table, action->subject, &check->scratch).text;
    CLEANUP(freep) char *key = xmemdup(name.data, name.length);
    CLEANUP(freep)
    char *vector_id = action->vector_id.length > 0
                          ? xmemdup(action->vector_id.data, action->vector_id.length)
                          : xstrdup("");

    if (action->kind == ACTION_ADD || text_equal(map_get(&check->broken, key), vector_id))
        free(map_remove(&check->broken, key));
    if (action->kind == ACTION_ADD && is_broken(check, action))
        map_put(&check->broken, key, TAKE(vector_id));
    return 0;
}

static void judge_version(void *context, int64_t version)
{
    struct check *check = context;

    if (check->broken.count > 0)
        check->oldest_readable = MIN(version + 1, check->version);
    task_progress(check->task, "reading the history", version, check->version);
}

/* One pass finds the files of the versions from `base` on, and a second the last version that lacks
 * one. Sets *ret_reached to the version at which the log failed, if it does. */
static int follow_history(struct check *check, int64_t base, int64_t *ret_reached,
                          struct error *err)
{
    CLEANUP(table_state_done) struct table_state state = {0};
    struct commit_walk walk = {check->task, seek_action, check, judge_version, {.version = base}};

    presence_done(&check->presence);
    if (table_load(&check->task->log, base, &state, err) < 0 ||
        snapshot_each_file(state.snapshot, seek_action, check, err) < 0 ||
        commits_walk(&walk, base + 1, check->version, err) < 0) {
        *ret_reached = walk.anchor.version;
        return -1;
    }
    if (presence_check(check->task, &check->presence, err) < 0 ||
        snapshot_each_file(state.snapshot, follow_action, check, err) < 0)
        return -1;
    check->oldest_readable = base;
    judge_version(check, base);
    walk.visit = follow_action;
    return commits_walk(&walk, base + 1, check->version, err);
}

/* The first version from `first` on that has a checkpoint; else the newest. */
static int64_t next_base(const struct check *check, int64_t first)
{
    CLEANUP(log_choice_done) struct log_choice parts = {0};
    int64_t base = check->version;

    for (size_t cursor = 0; segment_next_checkpoint(&check->files, base, &cursor, &parts) &&
                            parts.items[0]->name.version >= first;)
        base = parts.items[0]->name.version;
    return base;
}

/* The newest version is readable. An old one may have a feature that has since been dropped. */
static int find_oldest_readable(struct check *check, struct error *err)
{
    int64_t base = log_files_oldest(&check->files);

    while (base != NO_VERSION && base < check->version) {
        int64_t reached = base;

        if (follow_history(check, base, &reached, err) == 0)
            return 0;
        if (err->kind != ERR_UNSUPPORTED_FEATURE && note_damage(check, err) < 0)
            return -1;
        base = next_base(check, MAX(reached, base + 1));
    }
    check->oldest_readable = check->version;
    return 0;
}

static int check_table(struct check *check, struct error *err)
{
    const struct table_log *log = &check->task->log;
    CLEANUP(table_state_done) struct table_state state = {0};
    struct checkpoint_facts origin;

    if (table_log_list(log, 0, INT64_MAX, &check->files, err) < 0)
        return -1;
    check->version = log_files_newest(&check->files);
    if (check->version == NO_VERSION)
        return table_not_found(log->table, err);
    find_gaps(check);

    if (table_load_with_origin(log, check->version, &state, &origin, err) < 0)
        return note_damage(check, err);
    if (check_files(check, state.snapshot, err) < 0)
        return -1;
    table_state_done(&state);
    if (is_sound(check) && find_oldest_readable(check, err) < 0)
        return -1;

    /* deltad has passed over it, but engines stop there. */
    int64_t checkpoint = segment_newest_checkpoint(&check->files, check->version);
    if (origin.version < checkpoint)
        list_text(check->problems, xasprintf("the checkpoint of version %" PRId64
                                             " cannot be read; run a checkpoint job",
                                             checkpoint));
    return 0;
}

static int run(const struct task *task, json_t **ret_result, struct error *err)
{
    CLEANUP(check_done)
    struct check check = {.task = task,
                          .problems = json_array(),
                          .gaps = json_array(),
                          .missing_files = json_array(),
                          .oldest_readable = NO_VERSION};

    task_progress(task, "reading the log", 0, 0);
    if (read_version(task->request, &check.version, err) < 0 ||
        (check.version == NEWEST_VERSION ? check_table : check_version)(&check, err) < 0)
        return -1;
    *ret_result =
        json_pack("{sb sI so? sO sO sO sI sI}", "healthy",
                  is_sound(&check) && json_array_size(check.gaps) == 0, "version",
                  (json_int_t)check.version, "oldest_readable_version",
                  check.oldest_readable == NO_VERSION ? NULL : json_integer(check.oldest_readable),
                  "problems", check.problems, "gaps", check.gaps, "missing_files",
                  check.missing_files, "missing_count", (json_int_t)check.missing_count,
                  "unchecked_count", (json_int_t)check.unchecked_count);
    return 0;
}

const struct task_type task_check = {"check", TASK_ON_REQUEST | TASK_READ_ONLY, check_request, run};
