/* Changes that wait together share a file: PUT it, then note it and its records in the database. A
 * crash between the two leaves a file that the next start takes in. A failure leaves one that may
 * land yet, so the next file restates what still holds, at a greater revision.
 *
 * A rewrite puts all records in new files, notes them, and only then deletes the old ones. */
#include "daemon/catalog/catalog.h"
#include "daemon/mirror/internal.h"
#include "lib/clock.h"

#define RECORDS_PER_FILE_MAX 2000
/* For each file of the last rewrite, so that a change costs the same in a catalog of any size. */
#define FILES_BETWEEN_REWRITES 100
#define HOLD_MEMORY_MS (30 * MS_PER_DAY)

struct pending_write {
    json_t *record;
    bool finished;
    int result;
    struct error *err;
    STAILQ_ENTRY(pending_write) link;
};

static bool needs_rewrite(const struct mirror *mirror)
{
    size_t rewritten = mirror->files_after_rewrite;

    return mirror->incomplete ||
           mirror->files >= rewritten + FILES_BETWEEN_REWRITES * MAX(rewritten, 1);
}

void mirror_note_needs(struct mirror *mirror)
{
    mirror->needs_tending = needs_rewrite(mirror) || json_array_size(mirror->doubtful) > 0;
}

/* The wait for `writing` may have outlasted the permit. */
static int check_owned(const struct mirror *mirror, struct error *err)
{
    if (owner_holds_lease(mirror->storage->owner) && !mirror->storage->recovering)
        return 0;
    return error_set(err, ERR_UNAVAILABLE, "deltad may not write to storage %s just now",
                     mirror->storage->config->name);
}

static void stamp(json_t *record, int64_t *revision)
{
    *revision = MAX(*revision + 1, clock_wall_ms());
    json_object_set_new(record, "revision", json_integer(*revision));
}

static int restate_doubtful(struct mirror *mirror, json_t *restated, struct error *err)
{
    for (size_t i = 0; i < json_array_size(mirror->doubtful); i++) {
        json_t *failed = json_array_get(mirror->doubtful, i);
        const struct record which = record_view(failed);

        if (state_find_record(mirror->state, &which, restated, err) < 0)
            return -1;
        if (json_array_size(restated) == i) {
            json_object_set_new(failed, "removed", json_true());
            json_object_del(failed, "phase");
            json_array_append(restated, failed);
        }
        stamp(json_array_get(restated, i), &mirror->revision);
    }
    return 0;
}

static void note_doubtful(struct mirror *mirror, json_t *json)
{
    const struct record record = record_view(json);

    for (size_t i = 0; i < json_array_size(mirror->doubtful); i++) {
        const struct record other = record_view(json_array_get(mirror->doubtful, i));

        if (text_equal(other.location, record.location) && text_equal(other.kind, record.kind) &&
            text_equal(other.key, record.key))
            return;
    }
    json_array_append_new(mirror->doubtful, json_deep_copy(json));
}

static int write_records(struct mirror *mirror, json_t *records, struct error *err)
{
    CLEANUP(text_list_done) struct text_list files = {0};
    json_auto_t *restated = json_array();
    const struct mirror_update update = {.storage = mirror->storage->config->url,
                                         .records = records,
                                         .restated = restated,
                                         .files = &files};

    if (restate_doubtful(mirror, restated, err) < 0 || check_owned(mirror, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(records); i++)
        stamp(json_array_get(records, i), &mirror->revision);
    json_auto_t *all = json_copy(restated);
    json_array_extend(all, records);

    if (mirror_file_write(mirror->storage, all, &files, err) < 0 ||
        state_update_mirror(mirror->state, &update, NULL, err) < 0) {
        for (size_t i = 0; i < json_array_size(records); i++)
            note_doubtful(mirror, json_array_get(records, i));
        return -1;
    }
    json_array_clear(mirror->doubtful);
    mirror->files++;
    return 0;
}

static void write_queue(struct mirror *mirror)
{
    json_auto_t *records = json_array();
    struct error err;

    pthread_mutex_lock(&mirror->lock);
    struct pending_write *first = STAILQ_FIRST(&mirror->queue);
    STAILQ_INIT(&mirror->queue);
    pthread_mutex_unlock(&mirror->lock);

    for (struct pending_write *write = first; write; write = STAILQ_NEXT(write, link))
        json_array_append(records, write->record);
    int result = write_records(mirror, records, &err);
    for (struct pending_write *write = first; write; write = STAILQ_NEXT(write, link)) {
        write->finished = true;
        write->result = result;
        if (result < 0)
            *write->err = err;
    }
    mirror_note_needs(mirror);
}

static int write_without_storage(struct state *state, json_t *record, struct error *err)
{
    json_auto_t *records = json_pack("[O]", record);
    int64_t revision = 0;

    if (state_mirror_revision(state, record_view(record).location, &revision, err) < 0)
        return -1;
    stamp(record, &revision);
    return state_update_mirror(state, &(struct mirror_update){.records = records}, NULL, err);
}

int mirrors_write(struct mirrors *mirrors, json_t *record, struct error *err)
{
    const struct services *services = mirrors->services;
    struct pending_write write = {.record = record, .err = err};
    enum store_condition condition;
    struct storage *storage = NULL;

    if (!record)
        return error_set(err, ERR_INVALID_ARGUMENT, "a name or location is not UTF-8");
    if (storages_find(services->storages, record_view(record).location, &storage, err) < 0)
        return write_without_storage(catalog_state(services->catalog), record, err);
    if (owner_permit(storage->owner, &condition, err) < 0)
        return -1;
    struct mirror *mirror = &mirrors->items[storage - services->storages->items];

    pthread_mutex_lock(&mirror->lock);
    STAILQ_INSERT_TAIL(&mirror->queue, &write, link);
    pthread_mutex_unlock(&mirror->lock);

    pthread_mutex_lock(&mirror->writing);
    if (!write.finished)
        write_queue(mirror);
    pthread_mutex_unlock(&mirror->writing);
    return write.result;
}

static int write_all(struct mirror *mirror, struct text_list *files, struct error *err)
{
    for (int64_t cursor = 0;;) {
        json_auto_t *records = json_array();

        if (state_load_records(mirror->state, mirror->storage->config->url, &cursor,
                               RECORDS_PER_FILE_MAX, records, err) < 0)
            return -1;
        if (json_array_size(records) == 0)
            return 0;
        if (check_owned(mirror, err) < 0 ||
            mirror_file_write(mirror->storage, records, files, err) < 0)
            return -1;
    }
}

/* It deletes only files whose records the database has. */
static int rewrite(struct mirror *mirror, struct error *err)
{
    const struct storage *storage = mirror->storage;
    CLEANUP(text_list_done) struct text_list old = {0};
    CLEANUP(text_list_done) struct text_list files = {0};
    CLEANUP(text_list_done) struct text_list urls = {0};
    const struct mirror_update update = {
        .storage = storage->config->url, .files = &files, .replaces_files = true};

    if (state_forget_holds(mirror->state, clock_wall_ms() - HOLD_MEMORY_MS, err) < 0 ||
        state_load_mirror_files(mirror->state, storage->config->url, &old, err) < 0 ||
        write_all(mirror, &files, err) < 0 ||
        state_update_mirror(mirror->state, &update, NULL, err) < 0)
        return -1;
    mirror->files = mirror->files_after_rewrite = files.count;
    mirror->incomplete = false;

    for (size_t i = 0; i < old.count; i++)
        text_list_add(&urls, mirror_file_url(storage, old.items[i]));
    if (urls.count == 0)
        return 0;
    if (check_owned(mirror, err) < 0)
        return -1;
    return store_remove(storage->store, (const char *const *)urls.items, urls.count, err);
}

int mirror_tend(struct mirror *mirror, struct error *err)
{
    json_auto_t *none = json_array();
    int result = 0;

    pthread_mutex_lock(&mirror->writing);
    if (json_array_size(mirror->doubtful) > 0)
        result = write_records(mirror, none, err);
    if (result == 0 && needs_rewrite(mirror))
        result = rewrite(mirror, err);
    mirror_note_needs(mirror);
    pthread_mutex_unlock(&mirror->writing);
    return result;
}
