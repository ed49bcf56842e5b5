#include "daemon/catalog/table_log.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/map.h"

#define MARKED_BYTES SERIES_HEAD_BYTES_MIN

struct log_anchor log_anchor_of(int64_t version, const struct buf *head,
                                const struct store_info *info)
{
    size_t length = MIN(head->length, MARKED_BYTES);
    struct log_anchor anchor = {version, true, digest_of(head->data, length),
                                commit_stamp_ms(buf_text(head), length), *info};

    if (info->size > (int64_t)length) {
        CLEANUP(freep) char *size = xasprintf("%" PRId64, info->size);
        struct digest_text start = digest_hex(&anchor.mark);
        anchor.mark = digest_of_texts((const char *[]){start.text, size}, 2);
    }
    return anchor;
}

struct version_time version_time_of(int64_t stamp_ms, int64_t modified_ms)
{
    return stamp_ms == NO_STAMP ? (struct version_time){modified_ms, "file"}
                                : (struct version_time){stamp_ms, "commit"};
}

bool log_anchor_equal(const struct log_anchor *a, const struct log_anchor *b)
{
    return a->version == b->version && a->has_commit == b->has_commit &&
           (!a->has_commit || digest_equal(&a->mark, &b->mark));
}

bool log_anchor_same_object(const struct log_anchor *a, const struct log_anchor *b)
{
    return log_anchor_equal(a, b) && a->has_commit && strcmp(a->info.etag, b->info.etag) == 0;
}

struct log_scan {
    int64_t last;
    void (*visit)(void *context, const struct log_name *name, const struct store_entry *entry);
    void *context;
};

static bool scan_entry(void *context, const struct store_entry *entry)
{
    const struct log_scan *scan = context;

    if (entry->is_folder)
        return true;
    struct log_name name = log_name_parse(entry->name);
    if (name.kind == LOG_FILE_OTHER || name.kind == LOG_FILE_CHECKSUM)
        return (unsigned char)entry->name[0] <= '9'; /* temporary files follow, and may be many */
    if (name.version > scan->last)
        return false;
    scan->visit(scan->context, &name, entry);
    return true;
}

static int scan_log(const struct table_log *log, int64_t first, struct log_scan *scan,
                    struct error *err)
{
    CLEANUP(freep) char *folder = xasprintf("%s/" LOG_FOLDER, log->table);
    CLEANUP(freep) char *after = xasprintf("%020" PRId64, MAX(first, 0));
    const struct store_listing listing = {
        .folder = folder, .after = after, .visit = scan_entry, .context = scan};

    return store_list(log->store, &listing, err);
}

static uint64_t hash_etag(const struct store_info *info)
{
    return hash_bytes(info->etag, strlen(info->etag));
}

bool log_anchor_was_listed(const struct log_anchor *anchor, const struct log_file *listed)
{
    if (!listed || listed->name.kind != LOG_FILE_COMMIT)
        return !anchor->has_commit;
    return anchor->has_commit && listed->etag_hash == hash_etag(&anchor->info);
}

static void collect_file(void *files, const struct log_name *name, const struct store_entry *entry)
{
    log_files_add(files, &(struct log_file){*name, (char *)entry->name, entry->info.size,
                                            entry->info.modified_ms, hash_etag(&entry->info)});
}

int table_log_list(const struct table_log *log, int64_t first, int64_t last,
                   struct log_files *files, struct error *err)
{
    return scan_log(log, first, &(struct log_scan){last, collect_file, files}, err);
}

/* Leaves `commit` closed if there is none. */
static int open_commit(const struct table_log *log, int64_t version, struct stored_object *commit,
                       struct log_anchor *ret_anchor, struct error *err)
{
    if (version != NO_VERSION) {
        if (stored_object_open(commit, log->store, log_commit_url(log->table, version),
                               MARKED_BYTES, err) == 0) {
            *ret_anchor = log_anchor_of(version, &commit->head, &commit->info);
            return 0;
        }
        if (err->kind != ERR_NOT_FOUND)
            return -1;
    }
    stored_object_done(commit);
    *ret_anchor = (struct log_anchor){.version = version, .stamp_ms = NO_STAMP};
    return 0;
}

int table_log_anchor(const struct table_log *log, int64_t version, struct log_anchor *ret_anchor,
                     struct error *err)
{
    CLEANUP(stored_object_done) struct stored_object commit = {0};

    return open_commit(log, version, &commit, ret_anchor, err);
}

int table_log_find(const struct table_log *log, int64_t version, struct found_commit *ret_found,
                   struct error *err)
{
    CLEANUP(stored_object_done) struct stored_object commit = {0};

    if (open_commit(log, version, &commit, &ret_found->anchor, err) < 0 ||
        stored_object_read_all(&commit, err) < 0)
        return -1;
    ret_found->digest = digest_of(commit.head.data, commit.head.length);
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

static void sight_file(void *context, const struct log_name *name, const struct store_entry *entry)
{
    struct sighting *sighting = context;

    if (name->kind == LOG_FILE_COMPACTION)
        return;
    sighting->newest = MAX(sighting->newest, name->version);
    if (name->version == sighting->newest)
        sighting->newest_info = entry->info; /* a version's commit is listed after its checkpoint */
    if (name->version != sighting->version)
        return;
    if (name->kind == LOG_FILE_COMMIT) {
        sighting->commit = true;
        sighting->info = entry->info;
    } else {
        sighting->checkpoint = true;
    }
}

static void sight_commit(struct sighting *sighting, const struct store_info *info)
{
    const struct log_name name = {.kind = LOG_FILE_COMMIT, .version = sighting->version};

    sight_file(sighting, &name, &(struct store_entry){.info = *info});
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
    return scan_log(log, version, &(struct log_scan){INT64_MAX, sight_file, ret_sighting}, err);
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
    bool rewritten =
        intact && known->has_commit && strcmp(known->info.etag, sighting.info.etag) != 0;
    *ret_tail = (struct log_tail){intact, rewritten, sighting.newest, sighting.newest_info};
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

struct commit_series {
    const char *table;
    int64_t first;
    log_commit_fn *visit;
    void *context;
};

static char *commit_url(void *context, size_t index)
{
    const struct commit_series *commits = context;

    return log_commit_url(commits->table, commits->first + (int64_t)index);
}

static int visit_commit(void *context, size_t index, struct stored_object *object,
                        struct error *err)
{
    const struct commit_series *commits = context;

    return commits->visit(commits->context, commits->first + (int64_t)index, object, err);
}

int table_log_read(const struct table_log *log, int64_t first, int64_t last, log_commit_fn *visit,
                   void *context, struct error *err)
{
    struct commit_series commits = {log->table, first, visit, context};
    size_t count = last < first ? 0 : (size_t)(last - first) + 1;

    return stored_objects_visit(
        &(struct object_series){log->store, count, commit_url, visit_commit, &commits}, err);
}
