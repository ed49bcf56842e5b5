/* Deletes the files of a managed table whose time to be brought back has passed. It fails with
 * ERR_TABLE_CHANGED, before it deletes, where somebody may still want them. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/maintenance/deleting/kept.h"
#include "daemon/maintenance/deleting/territory.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "lib/clock.h"
#include "lib/location.h"

#define KEYS_PER_BATCH 10000
#define KEYS_PER_REQUEST 250
/* For a commit that was in flight at the drop, and for the store's clock. */
#define LATE_COMMIT_MS (5 * MS_PER_MINUTE)
#define FOLDER_DEPTH_MAX 64

struct erasure {
    const struct task *task;
    int64_t closed_ms;
    bool staged;
    bool written_since;
    struct territory territory;
    struct text_list batch;
    int64_t *sizes;
    int64_t files, bytes, spared;
};

static void erasure_done(struct erasure *erasure)
{
    territory_done(&erasure->territory);
    text_list_done(&erasure->batch);
    free(erasure->sizes);
}

static int read_request(const json_t *request, struct erasure *erasure, struct error *err)
{
    if (json_read_int(request, "closed", JSON_REQUIRED, &erasure->closed_ms, err) < 0)
        return -1;
    return json_read_bool(request, "staged", JSON_REQUIRED, &erasure->staged, err);
}

static int check(const json_t *request, struct error *err)
{
    return read_request(request, &(struct erasure){0}, err);
}

static bool note_log_file(void *context, const struct store_entry *entry)
{
    struct erasure *erasure = context;
    const struct log_name name = log_name_parse(entry->name);

    erasure->written_since = name.kind == LOG_FILE_COMMIT &&
                             (entry->info.modified_ms - LATE_COMMIT_MS > erasure->closed_ms ||
                              (erasure->staged && name.version > 0));
    return !erasure->written_since;
}

static bool is_link(const char *path)
{
    struct stat status;

    return path && lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

/* `folder` is the table's path, or NULL if it is not local. */
static int check_abandoned(struct erasure *erasure, const char *folder, struct error *err)
{
    const struct table_log *log = &erasure->task->log;
    CLEANUP(freep) char *url = xasprintf("%s/" LOG_FOLDER, log->table);
    CLEANUP(freep) char *path = local_path(log, LOG_FOLDER);
    const struct store_listing listing = {
        .folder = url, .visit = note_log_file, .context = erasure};

    if (erasure->task->pin_count > 0)
        return error_set(err, ERR_TABLE_CHANGED, "%s has a pin", log->table);
    if (is_link(folder) || is_link(path))
        return error_set(err, ERR_TABLE_CHANGED, "%s or its log has become a link", log->table);
    if (store_list(log->store, &listing, err) < 0)
        return -1;
    if (erasure->written_since)
        return error_set(err, ERR_TABLE_CHANGED, "%s has a commit from after it was %s", log->table,
                         erasure->staged ? "staged" : "dropped");
    return 0;
}

static bool note_file(void *context, const struct store_entry *entry)
{
    struct erasure *erasure = context;

    territory_note_object(&erasure->territory, entry->name);
    territory_note_folders(&erasure->territory, entry->name);
    erasure->sizes[erasure->batch.count] = entry->info.size;
    text_list_add(&erasure->batch, xstrdup(entry->name));
    return erasure->batch.count < KEYS_PER_BATCH;
}

static int delete_batch(struct erasure *erasure, struct error *err)
{
    const struct task *task = erasure->task;
    CLEANUP(text_list_done) struct text_list urls = {0};

    if (territory_examine(&erasure->territory, err) < 0)
        return -1;
    for (size_t i = 0; i < erasure->batch.count; i++) {
        const char *key = erasure->batch.items[i];
        CLEANUP(freep) char *url = xasprintf("%s/%s", task->log.table, key);
        CLEANUP(freep) char *location = NULL;

        /* A key that is no location, such as one with `..`, could stand for another's file. */
        if (territory_owns(&erasure->territory, key) && location_parse(url, &location, err) == 0 &&
            text_equal(location, url)) {
            text_list_add(&urls, TAKE(url));
            erasure->files++;
            erasure->bytes += erasure->sizes[i];
        } else {
            erasure->spared++;
        }
    }
    for (size_t at = 0; at < urls.count; at += KEYS_PER_REQUEST) {
        task_progress(task, "deleting files", erasure->files - (int64_t)(urls.count - at), 0);
        if (task_permit(task, err) < 0 ||
            store_remove(task->log.store, (const char *const *)urls.items + at,
                         MIN(KEYS_PER_REQUEST, urls.count - at), err) < 0)
            return -1;
    }
    return 0;
}

/* It follows no link, and leaves any folder that has something in it, and a nested table's. */
static void remove_empty_folders(int parent, const char *name, unsigned depth)
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *entries = folder >= 0 ? fdopendir(folder) : NULL;

    if (!entries) {
        if (folder >= 0)
            close(folder);
        return;
    }
    bool descends = depth == 0 || (depth < FOLDER_DEPTH_MAX &&
                                   faccessat(folder, LOG_FOLDER, F_OK, AT_SYMLINK_NOFOLLOW) < 0);

    for (const struct dirent *entry; descends && (entry = readdir(entries));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            remove_empty_folders(folder, entry->d_name, depth + 1);
    closedir(entries);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static int run(const struct task *task, json_t **ret_result, struct error *err)
{
    CLEANUP(erasure_done)
    struct erasure erasure = {.task = task,
                              .territory.log = &task->log,
                              .sizes = xcalloc(KEYS_PER_BATCH, sizeof(int64_t))};
    const char *folder = text_after(task->log.table, "file://");
    CLEANUP(freep) char *after = NULL;

    if (read_request(task->request, &erasure, err) < 0 ||
        check_abandoned(&erasure, folder, err) < 0)
        return -1;
    do {
        const struct store_listing listing = {.folder = task->log.table,
                                              .after = after,
                                              .recursive = true,
                                              .unfinished = true,
                                              .visit = note_file,
                                              .context = &erasure};

        text_list_done(&erasure.batch);
        if (store_list(task->log.store, &listing, err) < 0 || delete_batch(&erasure, err) < 0)
            return -1;
        free(after);
        after = erasure.batch.count == KEYS_PER_BATCH
                    ? xstrdup(erasure.batch.items[KEYS_PER_BATCH - 1])
                    : NULL;
    } while (after);
    if (folder)
        remove_empty_folders(AT_FDCWD, folder, 0);
    *ret_result =
        json_pack("{sb sI sI sI}", "dry_run", false, "files", (json_int_t)erasure.files, "bytes",
                  (json_int_t)erasure.bytes, "spared", (json_int_t)erasure.spared);
    return 0;
}

const struct task_type task_erase = {
    .name = "erase", .traits = TASK_DELETES, .check = check, .run = run};
