#include "daemon/catalog/table_log.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/lane.h"

#define FETCHES_AT_ONCE_MAX 32
/* The window narrows when commits turn out so large that a wide one would hold more than this. */
#define FETCH_WINDOW_BYTES (32 * MIB)

bool log_anchor_equal(const struct log_anchor *a, const struct log_anchor *b)
{
    return a->version == b->version && a->has_commit == b->has_commit &&
           (!a->has_commit || digest_equal(&a->digest, &b->digest));
}

struct scan {
    int64_t last;
    void (*visit)(void *context, const struct log_file *file);
    void *context;
};

static bool scan_entry(void *context, const struct store_entry *entry)
{
    const struct scan *scan = context;

    if (entry->is_folder)
        return true;
    struct log_file file = {log_name_parse(entry->name), entry->info};
    if (file.name.kind != LOG_FILE_COMMIT && !log_name_is_checkpoint(&file.name))
        return (unsigned char)entry->name[0] <= '9'; /* temporary files follow, and may be many */
    if (file.name.version > scan->last)
        return false;
    scan->visit(scan->context, &file);
    return true;
}

static int scan_log(const struct table_log *log, int64_t first, struct scan *scan,
                    struct error *err)
{
    CLEANUP(freep) char *folder = xasprintf("%s/" LOG_FOLDER, log->table);
    CLEANUP(freep) char *after = xasprintf("%020" PRId64, MAX(first, 0));
    const struct store_listing listing = {
        .folder = folder, .after = after, .visit = scan_entry, .context = scan};

    return store_list(log->store, &listing, err);
}

static void collect_file(void *context, const struct log_file *file)
{
    struct log_files *files = context;

    files->items = array_grow(files->items, files->count, &files->capacity, sizeof(*file));
    files->items[files->count++] = *file;
}

int table_log_list(const struct table_log *log, int64_t first, int64_t last,
                   struct log_files *files, struct error *err)
{
    return scan_log(log, first, &(struct scan){last, collect_file, files}, err);
}

void log_files_done(struct log_files *files)
{
    free(files->items);
    *files = (struct log_files){0};
}

int table_log_anchor(const struct table_log *log, int64_t version, struct log_anchor *ret_anchor,
                     struct error *err)
{
    struct log_anchor anchor = {.version = version};

    if (version != NO_VERSION) {
        CLEANUP(freep) char *url = log_commit_url(log->table, version);
        CLEANUP(buf_done) struct buf bytes = {0};

        anchor.has_commit = store_get(log->store, url, NULL, &bytes, &anchor.info, err) == 0;
        if (!anchor.has_commit && err->kind != ERR_NOT_FOUND)
            return -1;
        anchor.digest = digest_of(bytes.data, bytes.length);
    }
    *ret_anchor = anchor;
    return 0;
}

/* What a listing shows of one version, and of those after it. */
struct sighting {
    int64_t version;
    bool commit;
    struct store_info info;
    bool checkpoint;
    int64_t newest;
    struct store_info newest_info;
};

static void sight_file(void *context, const struct log_file *file)
{
    struct sighting *sighting = context;

    sighting->newest = MAX(sighting->newest, file->name.version);
    if (file->name.version == sighting->newest)
        sighting->newest_info = file->info; /* a version's commit is listed after its checkpoint */
    if (file->name.version != sighting->version)
        return;
    if (file->name.kind == LOG_FILE_COMMIT) {
        sighting->commit = true;
        sighting->info = file->info;
    } else {
        sighting->checkpoint = true;
    }
}

static void sight_commit(struct sighting *sighting, const struct store_info *info)
{
    const struct log_name name = {.kind = LOG_FILE_COMMIT, .version = sighting->version};

    sight_file(sighting, &(struct log_file){name, *info});
}

/* Listing a local folder reads all of it. Versions have no gaps, so two stats tell as much. */
static bool stats_show_head(const struct table_log *log, int64_t version,
                            struct store_info *ret_info)
{
    CLEANUP(freep) char *head = log_commit_url(log->table, version);
    CLEANUP(freep) char *next = log_commit_url(log->table, version + 1);
    struct error err;

    return store_stat(log->store, next, ret_info, &err) < 0 && err.kind == ERR_NOT_FOUND &&
           store_stat(log->store, head, ret_info, &err) == 0;
}

static int sight(const struct table_log *log, int64_t version, struct sighting *ret_sighting,
                 struct error *err)
{
    struct store_info info;

    *ret_sighting = (struct sighting){.version = version, .newest = NO_VERSION};
    if (log->store->is_local && version != NO_VERSION && stats_show_head(log, version, &info)) {
        sight_commit(ret_sighting, &info);
        return 0;
    }
    return scan_log(log, version, &(struct scan){INT64_MAX, sight_file, ret_sighting}, err);
}

static int is_intact(const struct table_log *log, const struct log_anchor *known,
                     struct sighting *sighting, bool *ret_intact, struct error *err)
{
    struct log_anchor now;

    if (!known->has_commit) {
        *ret_intact = known->version == NO_VERSION || (!sighting->commit && sighting->checkpoint);
        return 0;
    }
    if (known->info.etag[0] != '\0' && strcmp(known->info.etag, sighting->info.etag) == 0) {
        *ret_intact = true;
        return 0;
    }
    /* Engines' recovery writes the same bytes again, which may change the ETag. And a listing alone
     * is never taken as proof that a commit is gone: its version would be written anew. */
    if (table_log_anchor(log, known->version, &now, err) < 0)
        return -1;
    *ret_intact = log_anchor_equal(known, &now);
    if (now.has_commit && !sighting->commit)
        sight_commit(sighting, &now.info);
    return 0;
}

/* MinIO lists a folder as empty while an object has the folder's name. */
static int confirm_empty(const struct table_log *log, struct sighting *sighting, struct error *err)
{
    struct log_anchor first;

    if (table_log_anchor(log, 0, &first, err) < 0 ||
        (first.has_commit && sight(log, NO_VERSION, sighting, err) < 0))
        return -1;
    if (first.has_commit && sighting->newest == NO_VERSION)
        return error_set(
            err, ERR_CORRUPT_LOG,
            "the store lists the log of %s as empty, but has its version 0; if there is "
            "an object named " LOG_FOLDER ", delete it",
            log->table);
    return 0;
}

int table_log_check(const struct table_log *log, const struct log_anchor *known,
                    struct log_tail *ret_tail, struct error *err)
{
    struct sighting sighting = {.newest = NO_VERSION};
    bool intact = false;

    if (known && (sight(log, known->version, &sighting, err) < 0 ||
                  is_intact(log, known, &sighting, &intact, err) < 0))
        return -1;
    if (!intact && sighting.newest == NO_VERSION && sight(log, NO_VERSION, &sighting, err) < 0)
        return -1;
    if (sighting.newest == NO_VERSION && confirm_empty(log, &sighting, err) < 0)
        return -1;
    *ret_tail = (struct log_tail){intact, sighting.newest, sighting.newest_info};
    return 0;
}

int table_log_newest(const struct table_log *log, int64_t likely, int64_t *ret_newest,
                     struct error *err)
{
    struct sighting sighting;

    if (sight(log, likely, &sighting, err) < 0 ||
        (sighting.newest == NO_VERSION && likely > 0 && sight(log, NO_VERSION, &sighting, err) < 0))
        return -1;
    *ret_newest = sighting.newest;
    return 0;
}

struct fetch {
    struct buf bytes;
    struct store_info info;
    int result;
    struct error err;
};

struct window {
    const struct table_log *log;
    int64_t first;
    struct fetch fetches[FETCHES_AT_ONCE_MAX];
};

static void fetch_commit(void *context, size_t index)
{
    struct window *window = context;
    struct fetch *fetch = &window->fetches[index];
    CLEANUP(freep) char *url = log_commit_url(window->log->table, window->first + (int64_t)index);

    fetch->result =
        store_get(window->log->store, url, NULL, &fetch->bytes, &fetch->info, &fetch->err);
}

static int show_fetch(const struct fetch *fetch, int64_t version, log_commit_fn *visit,
                      void *context, struct error *err)
{
    const struct log_commit commit = {version, fetch->info.modified_ms, buf_text(&fetch->bytes),
                                      fetch->bytes.length};

    if (fetch->result < 0) {
        *err = fetch->err;
        return -1;
    }
    return visit(context, &commit, &fetch->info, err);
}

int table_log_read(const struct table_log *log, int64_t first, int64_t last, log_commit_fn *visit,
                   void *context, struct error *err)
{
    CLEANUP(freep) struct window *window = xcalloc(1, sizeof(*window));
    size_t width_max = log->store->is_local ? 1 : FETCHES_AT_ONCE_MAX;
    size_t width = MIN(width_max, 4);
    int result = 0;

    window->log = log;
    for (window->first = first; window->first <= last && result == 0;) {
        size_t count = (size_t)MIN((int64_t)width, last - window->first + 1);
        size_t largest = 1;

        run_in_parallel(count, (unsigned)count, fetch_commit, window);
        for (size_t i = 0; i < count; i++, window->first++) {
            if (result == 0)
                result = show_fetch(&window->fetches[i], window->first, visit, context, err);
            largest = MAX(largest, window->fetches[i].bytes.length);
            buf_done(&window->fetches[i].bytes);
        }
        width = MAX(MIN(MIN(width * 2, width_max), FETCH_WINDOW_BYTES / largest), 1);
    }
    return result;
}
