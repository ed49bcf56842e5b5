#include "daemon/maintenance/iceberg/expiry.h"

#include "daemon/maintenance/deleting/territory.h"
#include "daemon/maintenance/iceberg/current.h"
#include "daemon/maintenance/iceberg/names.h"
#include "lib/clock.h"

#define URLS_PER_REQUEST 250

struct expiry {
    const struct table_log *log;
    int64_t cutoff_ms;
    char *newest, *floor; /* metadata files */
    int64_t floor_ms;
    struct map needed;
    struct text_list expired;
};

static void expiry_done(struct expiry *expiry)
{
    free(expiry->newest);
    free(expiry->floor);
    map_done(&expiry->needed);
    text_list_done(&expiry->expired);
}

/* They come newest first. */
static bool note_metadata(void *context, const struct store_entry *entry)
{
    struct expiry *expiry = context;
    const char *table = expiry->log->table;
    CLEANUP(freep) char *url = xasprintf("%s/" EXPORT_FOLDER "/%s", table, entry->name);

    if (entry->is_folder || !export_is_metadata_url(table, url))
        return true;
    if (!expiry->newest)
        expiry->newest = xstrdup(url);
    if (entry->info.modified_ms > expiry->cutoff_ms)
        return true;
    if (expiry->floor) {
        text_list_add(&expiry->expired, TAKE(url));
    } else {
        expiry->floor = TAKE(url);
        expiry->floor_ms = entry->info.modified_ms;
    }
    return true;
}

static bool note_avro(void *context, const struct store_entry *entry)
{
    struct expiry *expiry = context;
    const char *table = expiry->log->table;
    CLEANUP(freep) char *url = xasprintf("%s/" EXPORT_MANIFESTS_FOLDER "/%s", table, entry->name);

    if (!entry->is_folder && entry->info.modified_ms < expiry->floor_ms &&
        export_is_avro_url(table, url) && !map_get(&expiry->needed, url))
        text_list_add(&expiry->expired, TAKE(url));
    return true;
}

static int need_snapshot(struct expiry *expiry, const json_t *snapshot, struct error *err)
{
    const char *list_url = json_get_text(snapshot, "manifest-list");
    CLEANUP(iceberg_index_done) struct iceberg_index index = {0};

    if (list_url && map_get(&expiry->needed, list_url))
        return 0;
    if (iceberg_snapshot_index(expiry->log, snapshot, &index, err) < 0)
        return -1;
    CLEANUP(freep) char *index_url = export_index_url(list_url);

    map_put(&expiry->needed, list_url, expiry);
    map_put(&expiry->needed, index_url, expiry);
    for (size_t i = 0; i < index.count; i++)
        map_put(&expiry->needed, index.manifests[i].url, expiry);
    return 0;
}

static int need_export(struct expiry *expiry, const char *url, struct error *err)
{
    CLEANUP(iceberg_export_done) struct iceberg_export export = {0};

    if (iceberg_export_read(expiry->log, url, &export, err) < 0)
        return -1;
    const json_t *snapshots = json_object_get(export.metadata, "snapshots");

    for (size_t i = 0; i < json_array_size(snapshots); i++)
        if (need_snapshot(expiry, json_array_get(snapshots, i), err) < 0)
            return -1;
    return 0;
}

static int list(struct expiry *expiry, const char *key,
                bool (*visit)(void *context, const struct store_entry *entry), struct error *err)
{
    CLEANUP(freep) char *folder = xasprintf("%s/%s", expiry->log->table, key);
    const struct store_listing listing = {.folder = folder, .visit = visit, .context = expiry};

    return store_list(expiry->log->store, &listing, err);
}

/* Returns 0 if a folder is a link, or another table. */
static int owns_folders(const struct table_log *log, struct error *err)
{
    static const char key[] = EXPORT_MANIFESTS_FOLDER "/";
    CLEANUP(territory_done) struct territory territory = {.log = log};

    territory_note_folders(&territory, key);
    return territory_examine(&territory, err) < 0 ? -1 : territory_owns(&territory, key);
}

int iceberg_expire(const struct task *task, int64_t *deleted, struct error *err)
{
    CLEANUP(expiry_done)
    struct expiry expiry = {.log = &task->log, .cutoff_ms = clock_wall_ms() - EXPORT_GRACE_MS};
    const struct text_list *urls = &expiry.expired;

    if (list(&expiry, EXPORT_FOLDER, note_metadata, err) < 0)
        return -1;
    int owns = expiry.floor ? owns_folders(&task->log, err) : 0;

    if (owns <= 0)
        return owns;
    /* The newest is safe even if a copy of the table has muddled the files' times. */
    if (need_export(&expiry, expiry.floor, err) < 0 || need_export(&expiry, expiry.newest, err) < 0)
        return err->kind == ERR_NOT_FOUND ? 0 : -1;
    if (list(&expiry, EXPORT_MANIFESTS_FOLDER, note_avro, err) < 0)
        return -1;
    for (size_t at = 0; at < urls->count; at += URLS_PER_REQUEST) {
        size_t count = MIN(URLS_PER_REQUEST, urls->count - at);

        task_progress(task, "deleting old metadata", (int64_t)at, (int64_t)urls->count);
        if (task_permit(task, err) < 0 ||
            store_remove(task->log.store, (const char *const *)urls->items + at, count, err) < 0)
            return -1;
        *deleted += (int64_t)count;
    }
    return 0;
}
