#include "daemon/maintenance/deleting/territory.h"

#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>

#include "daemon/maintenance/deleting/kept.h"
#include "lib/location.h"
#include "lib/parallel.h"

#define LISTINGS_AT_ONCE 32

void territory_note_object(struct territory *territory, const char *key)
{
    const char *log = strstr(key, "/" LOG_FOLDER "/");

    if (log) {
        CLEANUP(freep) char *folder = xmemdup(key, (size_t)(log - key));
        map_put(&territory->foreign, folder, territory);
    }
}

static char *real_path(const struct table_log *log, const char *key)
{
    CLEANUP(freep) char *path = local_path(log, key);

    return path ? realpath(path, NULL) : NULL;
}

void territory_note_log(struct territory *territory)
{
    CLEANUP(freep) char *table = real_path(territory->log, "");
    CLEANUP(freep) char *log = real_path(territory->log, LOG_FOLDER);
    const char *folder = table && log ? location_relative(table, log) : NULL;

    if (folder && !text_equal(folder, LOG_FOLDER))
        map_put(&territory->foreign, folder, territory);
}

void territory_note_folders(struct territory *territory, const char *key)
{
    for (const char *slash = key; (slash = strchr(slash, '/')); slash++) {
        CLEANUP(freep) char *folder = xmemdup(key, (size_t)(slash - key));
        if (!map_put(&territory->seen, folder, territory))
            text_list_add(&territory->unexamined, TAKE(folder));
    }
}

/* A listing would pass over a log that is empty or a link. Any doubt makes the folder foreign. */
static bool is_foreign_folder(const char *path)
{
    CLEANUP(freep) char *log = xasprintf("%s/" LOG_FOLDER, path);
    struct stat status;

    return lstat(path, &status) < 0 || !S_ISDIR(status.st_mode) || lstat(log, &status) == 0 ||
           errno != ENOENT;
}

static bool note_any(void *found, UNUSED const struct store_entry *entry)
{
    *(bool *)found = true;
    return false;
}

struct examination {
    struct territory *territory;
    pthread_mutex_t lock;
};

static int examine_folder(void *context, size_t index, struct error *err)
{
    struct examination *examination = context;
    struct territory *territory = examination->territory;
    const char *folder = territory->unexamined.items[index];
    CLEANUP(freep) char *path = local_path(territory->log, folder);
    CLEANUP(freep) char *log = xasprintf("%s/%s/" LOG_FOLDER, territory->log->table, folder);
    bool foreign = path && is_foreign_folder(path);
    const struct store_listing listing = {.folder = log, .visit = note_any, .context = &foreign};

    if (!path && store_list(territory->log->store, &listing, err) < 0)
        return -1;
    pthread_mutex_lock(&examination->lock);
    if (foreign)
        map_put(&territory->foreign, folder, territory);
    pthread_mutex_unlock(&examination->lock);
    return 0;
}

int territory_examine(struct territory *territory, struct error *err)
{
    struct examination examination = {.territory = territory, .lock = PTHREAD_MUTEX_INITIALIZER};
    unsigned threads = territory->log->store->is_local ? 1 : LISTINGS_AT_ONCE;
    int result =
        try_in_parallel(territory->unexamined.count, threads, examine_folder, &examination, err);

    text_list_done(&territory->unexamined);
    return result;
}

bool territory_owns(const struct territory *territory, const char *key)
{
    if (territory->foreign.count == 0)
        return true;
    CLEANUP(freep) char *folder = xstrdup(key);

    for (char *slash = NULL; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (map_get(&territory->foreign, folder))
            return false;
    }
    return true;
}

void territory_done(struct territory *territory)
{
    map_done(&territory->foreign);
    map_done(&territory->seen);
    text_list_done(&territory->unexamined);
}
