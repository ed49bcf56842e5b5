#include "daemon/catalog/staging.h"

#include "daemon/access.h"
#include "daemon/catalog/internal.h"
#include "daemon/catalog/loader.h"
#include "daemon/storage/storage.h"
#include "lib/clock.h"
#include "proto/managed.h"

/* For each principal. One that is abandoned counts until STAGING_LIFE_MS has passed. */
#define OPEN_STAGINGS_MAX 1000

static const struct table *if_staged(const struct table *table)
{
    return table && table->phase == TABLE_STAGED && clock_wall_ms() < table->closed_ms ? table
                                                                                       : NULL;
}

static int check_room(const struct catalog *catalog, const struct principal *principal,
                      struct error *err)
{
    size_t count = 0;

    for (size_t i = 0; i < catalog->unnamed.count; i++) {
        const struct table *table = if_staged(catalog->unnamed.items[i]);
        count += table && text_equal(table->stager, principal->name);
    }
    if (count >= OPEN_STAGINGS_MAX)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "principal %s has %d staged tables, which is the limit; each counts "
                         "until it is created, or for 48 hours",
                         principal->name, OPEN_STAGINGS_MAX);
    return 0;
}

void staging_create(const struct services *services, const struct principal *principal,
                    const char *name, catalog_done_fn *done, void *context)
{
    struct catalog *catalog = services->catalog;
    const struct uuid_text id = random_uuid();
    CLEANUP(freep)
    char *location =
        xasprintf("%s/" MANAGED_FOLDER "/%s", services->config->storages[0].url, id.text);
    int64_t now_ms = clock_wall_ms();
    const struct table_record record = {
        .name = name,
        .location = location,
        .version = NO_VERSION,
        .created_here = true,
        .id = id.text,
        .managed = true,
        .created_ms = now_ms,
        .phase = TABLE_STAGED,
        .stager = principal->name,
        .closed_ms = now_ms + STAGING_LIFE_MS,
        .expires_ms = now_ms + STAGING_LIFE_MS + catalog->drop_retention_ms,
    };
    struct error err;

    if (authorize_name(principal, VERB_WRITE, name, &err) < 0 ||
        storages_check_names(services->storages, NULL, &err) < 0 ||
        catalog_check_free(catalog, name, location, &err) < 0 ||
        check_room(catalog, principal, &err) < 0)
        done(context, NULL, &err);
    else
        catalog_register(catalog, catalog_insert(catalog, &record, TABLE_RESERVED), NO_VERSION,
                         done, context);
}

const struct table *staging_by_id(const struct catalog *catalog, const char *id)
{
    return if_staged(catalog_unnamed_by_id(catalog, id));
}

const struct table *staging_containing(const struct catalog *catalog, const char *location)
{
    return if_staged(catalog_unnamed_containing(catalog, location));
}

const struct table *staging_at(const struct catalog *catalog, const char *location)
{
    const struct table *table = staging_containing(catalog, location);

    return table && text_equal(table->location, location) ? table : NULL;
}

int staging_check_open(const struct catalog *catalog, const char *location, struct error *err)
{
    const struct table *table = catalog_unnamed_containing(catalog, location);

    if (!table || if_staged(table) || !text_equal(table->location, location))
        return 0;
    return error_set(err, ERR_TABLE_NOT_FOUND, "table %s %s", table->name,
                     table->stager ? "was staged, and not created in time" : "has been dropped");
}

int staging_authorize(const struct principal *principal, const struct table *staged,
                      struct error *err)
{
    if (!text_equal(principal->name, staged->stager))
        return error_set(err, ERR_PERMISSION_DENIED, "principal %s did not stage the table at %s",
                         principal->name, staged->location);
    return authorize_name(principal, VERB_WRITE, staged->name, err);
}

struct finalizing {
    struct catalog *catalog;
    struct store *store;
    char *location;
    struct uuid_text id;
    int64_t version;
    int result;
    struct error err;
    catalog_done_fn *done;
    void *context;
};

static int check_log(struct finalizing *finalizing, struct error *err)
{
    const struct table_log log = {finalizing->store, finalizing->location};
    CLEANUP(table_state_done) struct table_state state = {0};

    if (table_load(&log, NEWEST_VERSION, &state, err) < 0)
        return err->kind != ERR_TABLE_NOT_FOUND
                   ? -1
                   : error_set(err, ERR_INVALID_ARGUMENT,
                               "the staged table at %s has no version 0 yet", log.table);
    finalizing->version = state.anchor.version;
    return managed_check_new(state.snapshot, finalizing->id.text, err);
}

static void find_version(void *context)
{
    struct finalizing *finalizing = context;

    finalizing->result = check_log(finalizing, &finalizing->err);
}

static void version_found(void *context)
{
    CLEANUP(freep) struct finalizing *finalizing = context;
    CLEANUP(freep) char *location = finalizing->location;
    const struct table *staged = staging_at(finalizing->catalog, location);

    if (!staged)
        error_format(&finalizing->err,
                     catalog_at(finalizing->catalog, location) ? ERR_TABLE_ALREADY_EXISTS
                                                               : ERR_TABLE_NOT_FOUND,
                     "the table at %s is no longer staged", location);
    if (!staged || finalizing->result < 0) {
        finalizing->done(finalizing->context, NULL, &finalizing->err);
        return;
    }
    catalog_note_version(finalizing->catalog, location, MAX(finalizing->version, staged->version));
    catalog_rename(finalizing->catalog, staged, staged->name, finalizing->done,
                   finalizing->context);
}

void staging_finalize(const struct services *services, const struct principal *principal,
                      const struct table *staged, catalog_done_fn *done, void *context)
{
    struct storage *storage = NULL;
    struct error err;

    if (staging_authorize(principal, staged, &err) < 0 ||
        storages_find(services->storages, staged->location, &storage, &err) < 0) {
        done(context, NULL, &err);
        return;
    }
    struct finalizing *finalizing = xmalloc(sizeof(*finalizing));

    *finalizing = (struct finalizing){.catalog = services->catalog,
                                      .store = storage->store,
                                      .location = xstrdup(staged->location),
                                      .id = staged->id,
                                      .done = done,
                                      .context = context};
    lane_run(storage->read_lane, find_version, version_found, finalizing);
}
