#include "daemon/maintenance/deleting/sweep.h"

#include <errno.h>

#include "daemon/maintenance/data/presence.h"
#include "lib/location.h"
#include "lib/uri.h"

#define CHANGE_DATA_FOLDER "_change_data/"
/* UniForm writes it, and it outlives the property that asked for it. */
#define ICEBERG_FOLDER "metadata/"
#define WRITE_ABANDONED_MS MS_PER_DAY

static bool is_partition_folder(const struct table_config *config, struct span folder)
{
    const char *equals = memchr(folder.data, '=', folder.length);

    if (!equals)
        return false;
    CLEANUP(freep) char *name = xmemdup(folder.data, (size_t)(equals - folder.data));
    CLEANUP(freep) char *decoded = uri_decode(name, strlen(name));

    return table_config_partition_column(config, name) ||
           (decoded && table_config_partition_column(config, decoded));
}

static bool is_hidden(const struct table_config *config, const char *key)
{
    const char *changes = text_after(key, CHANGE_DATA_FOLDER);

    if (text_after(key, ICEBERG_FOLDER))
        return true;
    for (const char *at = changes ? changes : key;; at++) {
        struct span segment = {at, strcspn(at, "/")};
        bool is_folder = at[segment.length] == '/';

        if ((*at == '_' || *at == '.') && !(is_folder && is_partition_folder(config, segment)))
            return true;
        if (!is_folder)
            return false;
        at += segment.length;
    }
}

static int spool_failed(struct error *err)
{
    return error_set(err, ERR_UNAVAILABLE,
                     "cannot keep the list of files in the data directory: %s", strerror(errno));
}

/* A failure to write shows in ferror(). */
static void spool_add(struct sweep *sweep, const char *key, int64_t size)
{
    kept_add_if_link(&sweep->needs->kept, key);
    (void)fwrite(&size, sizeof(size), 1, sweep->spool);
    (void)fwrite(key, strlen(key) + 1, 1, sweep->spool);
}

static bool may_go(struct sweep *sweep, const char *key, int64_t modified_ms)
{
    const struct needs *needs = sweep->needs;

    /* Even under an expired tombstone, a recent file may be an upload that reuses the name. */
    if (modified_ms > needs->horizon.cutoff_ms || kept_has(&needs->kept, key))
        return false;
    bool expired = needs_has_expired(needs, key);

    sweep->untracked_spared += !expired && !needs->complete;
    return expired || needs->complete;
}

/* However short the retention, it must not take the file of a write that is under way. */
static bool is_abandoned_write(const struct sweep *sweep, const struct store_entry *entry)
{
    return sweep->inventory->task->log.store->is_local &&
           text_after(path_base_name(entry->name), STORE_TEMPORARY_PREFIX) &&
           entry->info.modified_ms <= sweep->inventory->now_ms - WRITE_ABANDONED_MS;
}

struct walk {
    struct sweep *sweep;
    int64_t objects;
    struct buf previous;
};

static void walk_done(struct walk *walk)
{
    buf_done(&walk->previous);
}

/* In a sorted listing a folder's objects are together. */
static void count_folders(struct walk *walk, const char *key)
{
    const char *previous = buf_text(&walk->previous);
    size_t shared = 0;

    while (key[shared] && key[shared] == previous[shared])
        shared++;
    for (const char *at = key + shared; *at; at++)
        walk->sweep->folders += *at == '/';
    buf_truncate(&walk->previous, 0);
    buf_puts(&walk->previous, key);
}

static bool sweep_object(void *context, const struct store_entry *entry)
{
    struct walk *walk = context;
    struct sweep *sweep = walk->sweep;
    const struct task *task = sweep->inventory->task;

    task_progress(task, "listing files", ++walk->objects, 0);
    territory_note_object(&sweep->territory, entry->name);
    bool hidden = is_hidden(sweep->inventory->config, entry->name);

    if (!hidden)
        count_folders(walk, entry->name);
    if (hidden ? is_abandoned_write(sweep, entry)
               : may_go(sweep, entry->name, entry->info.modified_ms)) {
        spool_add(sweep, entry->name, entry->info.size);
        if (task->log.store->is_local)
            territory_note_folders(&sweep->territory, entry->name);
    }
    return !ferror(sweep->spool);
}

static int sweep_listing(struct sweep *sweep, struct error *err)
{
    const struct table_log *log = &sweep->inventory->task->log;
    CLEANUP(walk_done) struct walk walk = {.sweep = sweep};
    const struct store_listing listing = {.folder = log->table,
                                          .recursive = true,
                                          .unfinished = true,
                                          .visit = sweep_object,
                                          .context = &walk};

    return store_list(log->store, &listing, err);
}

static int sweep_log(struct sweep *sweep, struct error *err)
{
    const struct needs *needs = sweep->needs;
    CLEANUP(presence_done) struct presence presence = {0};

    for (size_t i = 0; i < needs->expired.count; i++) {
        const char *key = needs->expired.items[i];
        if (!is_hidden(sweep->inventory->config, key) && !kept_has(&needs->kept, key))
            presence_add(&presence, (struct file_key){.text = span_of(key)}, SIZE_UNKNOWN);
    }
    if (presence_check(sweep->inventory->task, &presence, err) < 0)
        return -1;
    for (size_t i = 0; i < presence.count; i++) {
        const struct sought_file *file = &presence.files[i];
        if (file->state == FILE_PRESENT && may_go(sweep, file->key, file->modified_ms)) {
            spool_add(sweep, file->key, file->stored_size);
            territory_note_folders(&sweep->territory, file->key);
        }
    }
    sweep->folders += (int64_t)sweep->territory.seen.count;
    return 0;
}

int sweep_run(struct sweep *sweep, const struct inventory *inventory, struct needs *needs,
              bool lite, struct error *err)
{
    CLEANUP(freep) char *path = xasprintf("%s/sweep", inventory->task->scratch);

    *sweep = (struct sweep){
        .inventory = inventory,
        .needs = needs,
        .territory.log = &inventory->task->log,
        .spool = fopen(path, "w+e"),
        .folders = 1,
    };
    if (!sweep->spool)
        return spool_failed(err);
    territory_note_log(&sweep->territory);
    if ((lite ? sweep_log(sweep, err) : sweep_listing(sweep, err)) < 0)
        return -1;
    if (fflush(sweep->spool) != 0 || ferror(sweep->spool))
        return spool_failed(err);
    return territory_examine(&sweep->territory, err);
}

int sweep_each(struct sweep *sweep, sweep_visitor *visit, void *context, struct error *err)
{
    CLEANUP(freep) char *key = NULL;
    size_t capacity = 0;
    int64_t size = 0;

    if (fseek(sweep->spool, 0, SEEK_SET) != 0)
        return spool_failed(err);
    while (fread(&size, sizeof(size), 1, sweep->spool) == 1) {
        ssize_t length = getdelim(&key, &capacity, '\0', sweep->spool);

        /* A key cut short would name another file. */
        if (length <= 0 || key[length - 1] != '\0')
            return spool_failed(err);
        if (territory_owns(&sweep->territory, key) && !kept_has(&sweep->needs->kept, key) &&
            visit(context, key, size, err) < 0)
            return -1;
    }
    return ferror(sweep->spool) ? spool_failed(err) : 0;
}

void sweep_done(struct sweep *sweep)
{
    if (sweep->spool)
        (void)fclose(sweep->spool);
    territory_done(&sweep->territory);
}
