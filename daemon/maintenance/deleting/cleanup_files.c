#include "daemon/maintenance/deleting/cleanup_files.h"

#include "lib/location.h"
#include "lib/map.h"

#define SIDECARS "_sidecars/"
#define VERSION_DIGITS 20
/* Long after its writer has committed or given up. */
#define TEMPORARY_MS (7 * MS_PER_DAY)

struct search {
    const struct inventory *inventory;
    int64_t cut;
    struct litter *litter;
    size_t sidecar_count;
};

void litter_done(struct litter *litter)
{
    for (size_t i = 0; i < litter->count; i++)
        free(litter->files[i].key);
    free(litter->files);
    *litter = (struct litter){0};
}

/* Hadoop's hidden `.NAME.crc` shares the fate of NAME. Any other path stands for itself. */
static char *subject_of(const char *path)
{
    const char *name = path_base_name(path);
    int length = (int)strlen(name) - (int)strlen("..crc");

    if (name[0] != '.' || length <= 0 || !text_ends_with(name, ".crc"))
        return xstrdup(path);
    return xasprintf("%.*s%.*s", (int)(name - path), path, length, name + 1);
}

/* Of a name that starts with `N.`; else NO_VERSION. */
static int64_t leading_version(const char *name)
{
    int64_t version = NO_VERSION;

    if (strspn(name, "0123456789") != VERSION_DIGITS || name[VERSION_DIGITS] != '.')
        return NO_VERSION;
    CLEANUP(freep) char *digits = xmemdup(name, VERSION_DIGITS);
    return text_to_int64(digits, &version) ? version : NO_VERSION;
}

/* NULL unless the path is directly in the folder. */
static const char *name_in(const char *folder, const char *path)
{
    const char *name = text_after(path, folder);

    return name && !strchr(name, '/') ? name : NULL;
}

/* The file of a version that is not in the log yet may be all there is of that commit. */
static bool is_leftover(const struct search *search, const char *path, int64_t modified_ms)
{
    const char *name = path_base_name(path);
    int64_t version = leading_version(name + (name[0] == '.'));
    bool is_staged =
        name_in("_staged_commits/", path) && version != NO_VERSION && text_ends_with(name, ".json");
    bool is_temporary =
        name_in(".tmp/", path) || text_after(name, STORE_TEMPORARY_PREFIX) ||
        (text_after(path, "_commit_") && name == path && text_ends_with(name, ".json.tmp")) ||
        (name == path && name[0] == '.' && text_ends_with(name, ".tmp"));

    if (is_staged && version <= search->cut)
        return true;
    return (is_staged || is_temporary) && version <= search->inventory->newest.version &&
           modified_ms <= search->inventory->now_ms - TEMPORARY_MS;
}

static bool has_expired(const struct search *search, const char *path, int64_t modified_ms,
                        enum litter_kind *ret_kind)
{
    const struct log_name name = log_name_parse(path);

    *ret_kind = LITTER_AUXILIARY;
    if (name.kind == LOG_FILE_COMMIT)
        *ret_kind = LITTER_COMMIT;
    else if (log_name_is_checkpoint(&name))
        *ret_kind = LITTER_CHECKPOINT;

    if (name.kind == LOG_FILE_COMPACTION)
        return name.version <= search->cut;
    if (name.kind != LOG_FILE_OTHER)
        return name.version < search->cut;
    if (is_leftover(search, path, modified_ms))
        return true;
    /* A young one may belong to a checkpoint that is being written. */
    *ret_kind = LITTER_SIDECAR;
    return name_in(SIDECARS, path) &&
           modified_ms <= midnight_before(search->inventory->now_ms) - MS_PER_DAY;
}

static bool sight_file(void *context, const struct store_entry *entry)
{
    struct search *search = context;
    struct litter *litter = search->litter;
    CLEANUP(freep) char *subject = subject_of(entry->name);
    enum litter_kind kind = LITTER_AUXILIARY;

    if (!has_expired(search, subject, entry->info.modified_ms, &kind))
        return true;
    if (kind != LITTER_SIDECAR && !text_equal(subject, entry->name))
        kind = LITTER_AUXILIARY;
    search->sidecar_count += kind == LITTER_SIDECAR;
    litter->files =
        array_grow(litter->files, litter->count, &litter->capacity, sizeof(*litter->files));
    litter->files[litter->count++] =
        (struct litter_file){xasprintf(LOG_FOLDER "/%s", entry->name), entry->info.size, kind};
    task_progress(search->inventory->task, "listing the log", (int64_t)litter->count, 0);
    return true;
}

static int note_sidecars(const struct table_log *log, const struct log_file *file,
                         struct map *in_use, struct error *err)
{
    CLEANUP(stored_object_done) struct stored_object object = {0};
    CLEANUP(text_list_done) struct text_list names = {0};
    CLEANUP(replay_freep) struct replay *replay = replay_new(log->table);

    stored_object_assume(&object, log->store,
                         xasprintf("%s/" LOG_FOLDER "/%s", log->table, file->text), file->size);
    const struct checkpoint_files files = {.version = file->name.version,
                                           .parts = &object.source,
                                           .part_count = 1,
                                           .is_json = text_ends_with(file->text, ".json")};
    if (checkpoint_list_sidecars(replay, &files, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        map_put(in_use, names.items[i], in_use);
    return 0;
}

/* The checkpoints are listed after the sidecars, so as to have any that has just appeared. One with
 * a classic name may be V2 too, but a multi-part one never is. */
static int find_sidecars_in_use(const struct search *search, struct map *in_use, struct error *err)
{
    const struct task *task = search->inventory->task;
    CLEANUP(log_files_done) struct log_files files = {0};

    if (table_log_list(&task->log, search->cut, INT64_MAX, &files, err) < 0)
        return -1;
    for (size_t i = 0; i < files.count; i++) {
        const struct log_file *file = &files.items[i];

        if (file->name.kind != LOG_FILE_CHECKPOINT && file->name.kind != LOG_FILE_CHECKPOINT_UUID)
            continue;
        task_progress(task, "reading checkpoints", (int64_t)i, (int64_t)files.count);
        if (note_sidecars(&task->log, file, in_use, err) < 0)
            return -1;
    }
    return 0;
}

static int spare_sidecars(const struct search *search, struct error *err)
{
    struct litter *litter = search->litter;
    CLEANUP(map_done) struct map in_use = {0};
    size_t kept = 0;

    if (find_sidecars_in_use(search, &in_use, err) < 0) {
        if (err->kind->status >= 500)
            return -1;
        litter->sidecars_spared = *err;
    }
    for (size_t i = 0; i < litter->count; i++) {
        struct litter_file *file = &litter->files[i];
        CLEANUP(freep) char *name = subject_of(path_base_name(file->key));

        if (file->kind == LITTER_SIDECAR &&
            (litter->sidecars_spared.kind || map_get(&in_use, name)))
            free(file->key);
        else
            litter->files[kept++] = *file;
    }
    litter->count = kept;
    return 0;
}

int litter_find(struct litter *litter, const struct inventory *inventory, int64_t cut,
                struct error *err)
{
    const struct table_log *log = &inventory->task->log;
    struct search search = {.inventory = inventory, .cut = cut, .litter = litter};
    CLEANUP(freep) char *folder = xasprintf("%s/" LOG_FOLDER, log->table);
    const struct store_listing listing = {.folder = folder,
                                          .recursive = true,
                                          .unfinished = true,
                                          .visit = sight_file,
                                          .context = &search};

    if (store_list(log->store, &listing, err) < 0)
        return -1;
    return search.sidecar_count > 0 ? spare_sidecars(&search, err) : 0;
}
