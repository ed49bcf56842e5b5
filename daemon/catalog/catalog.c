#include <stdio.h>
#include <string.h>

#include "daemon/catalog/internal.h"
#include "daemon/state/mirror.h"
#include "lib/clock.h"
#include "lib/log.h"

/* Changes that wait together share a PUT and an fsync. */
#define WRITER_THREADS_MAX 16

void catalog_list_name(struct catalog *catalog, struct table *table)
{
    index_insert(table->phase == TABLE_LIVE ? &catalog->by_name : &catalog->unnamed, table);
}

void catalog_unlist_name(struct catalog *catalog, const struct table *table)
{
    index_remove(table->phase == TABLE_LIVE ? &catalog->by_name : &catalog->unnamed, table);
}

struct table *catalog_insert(struct catalog *catalog, const struct table_record *record,
                             enum table_standing standing)
{
    struct table *table = xmalloc(sizeof(*table));

    *table = (struct table){
        .name = xstrdup(record->name),
        .location = xstrdup(record->location),
        .version = record->version,
        .mode = record->mode,
        .adopted_version = record->adopted_version,
        .created_here = record->created_here,
        .standing = standing,
        .managed = record->managed,
        .created_ms = record->created_ms,
        .revision = record->revision,
        .phase = record->phase,
        .stager = xstrdup(record->stager),
        .closed_ms = record->closed_ms,
        .expires_ms = record->expires_ms,
    };
    if (record->id && *record->id)
        snprintf(table->id.text, sizeof(table->id.text), "%s", record->id);
    else
        table->id = record_derived_id(record->location);
    catalog_list_name(catalog, table);
    index_insert(&catalog->by_location, table);
    index_insert(&catalog->by_id, table);
    return table;
}

void table_free(struct table *table)
{
    free(table->name);
    free(table->location);
    free(table->stager);
    free(table);
}

void catalog_unlist(struct catalog *catalog, const struct table *table)
{
    catalog_unlist_name(catalog, table);
    index_remove(&catalog->by_location, table);
    index_remove(&catalog->by_id, table);
}

static void load_table(void *catalog, const struct table_record *record)
{
    catalog_insert(catalog, record, TABLE_REGISTERED);
}

int catalog_open(uv_loop_t *loop, struct state *state, int64_t drop_retention_ms,
                 struct catalog **ret_catalog, struct error *err)
{
    struct catalog *catalog = xmalloc(sizeof(*catalog));
    json_auto_t *records = json_array();

    *catalog = (struct catalog){
        .state = state,
        .lane = lane_new(loop, WRITER_THREADS_MAX, 0),
        .drop_retention_ms = drop_retention_ms,
        .by_location.key = INDEX_BY_LOCATION,
        .by_id.key = INDEX_BY_ID,
        .by_name.key = INDEX_BY_NAME,
        .unnamed.key = INDEX_BY_LOCATION,
        .namespaces = json_object(),
        .namespaces_changing = json_object(),
    };
    if (state_load_tables(state, load_table, catalog, err) < 0 ||
        state_load_rowless_records(state, records, err) < 0) {
        catalog_free(catalog);
        return -1;
    }
    for (size_t i = 0; i < json_array_size(records); i++)
        catalog_recover(catalog, json_array_get(records, i));
    *ret_catalog = catalog;
    return 0;
}

void catalog_set_mirrors(struct catalog *catalog, struct mirrors *mirrors)
{
    catalog->mirrors = mirrors;
}

struct state *catalog_state(const struct catalog *catalog)
{
    return catalog->state;
}

void catalog_observe(struct catalog *catalog, catalog_observer *observer, void *context)
{
    catalog->observer = observer;
    catalog->observer_context = context;
}

void catalog_announce(const struct catalog *catalog, const struct table *table, bool is_listed)
{
    if (catalog->observer && table->standing != TABLE_RESERVED && table->phase == TABLE_LIVE)
        catalog->observer(catalog->observer_context, table->location, is_listed ? table : NULL);
}

int table_check_open(const struct table *table, struct error *err)
{
    if (table->mode == TABLE_FROZEN)
        return error_set(err, ERR_TABLE_FROZEN, "table %s is frozen until an admin unfreezes it",
                         table->name);
    if (table->mode == TABLE_RELEASED)
        return error_set(err, ERR_TABLE_RELEASED,
                         "table %s was released to other writers; deltad commits to it again only "
                         "once it is adopted",
                         table->name);
    return 0;
}

bool catalog_busy(const struct catalog *catalog)
{
    return lane_pending(catalog->lane) > 0;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    lane_free(catalog->lane);
    for (size_t i = 0; i < catalog->by_location.count; i++)
        table_free(catalog->by_location.items[i]);
    free(catalog->by_location.items);
    free(catalog->by_id.items);
    free(catalog->by_name.items);
    free(catalog->unnamed.items);
    json_decref(catalog->namespaces);
    json_decref(catalog->namespaces_changing);
    free(catalog);
}

static const struct table *if_live(const struct table *table)
{
    return table && table->standing != TABLE_RESERVED && table->phase == TABLE_LIVE ? table : NULL;
}

static const struct table *if_unnamed(const struct table *table)
{
    return table && table->standing != TABLE_RESERVED && table->phase != TABLE_LIVE ? table : NULL;
}

const struct table *catalog_find(const struct catalog *catalog, const char *name)
{
    return if_live(index_get(&catalog->by_name, name));
}

const struct table *catalog_by_id(const struct catalog *catalog, const char *id)
{
    return if_live(index_get(&catalog->by_id, id));
}

static const struct table *find_above(const struct catalog *catalog, const char *location)
{
    CLEANUP(freep) char *folder = xstrdup(location);

    for (;;) {
        const struct table *table = index_get(&catalog->by_location, folder);
        char *slash = strrchr(folder, '/');
        if (table || !slash)
            return table;
        *slash = '\0';
    }
}

static const struct table *find_below(const struct catalog *catalog, const char *location)
{
    const struct index *index = &catalog->by_location;
    CLEANUP(freep) char *prefix = xasprintf("%s/", location);
    size_t at = index_seek(index, prefix);

    return at < index->count && text_after(index->items[at]->location, prefix) ? index->items[at]
                                                                               : NULL;
}

const struct table *catalog_at(const struct catalog *catalog, const char *location)
{
    return if_live(index_get(&catalog->by_location, location));
}

const struct table *catalog_containing(const struct catalog *catalog, const char *location)
{
    return if_live(find_above(catalog, location));
}

const struct table *catalog_after(const struct catalog *catalog, const char *name)
{
    return index_after(&catalog->by_name, name);
}

const struct table *catalog_unnamed_by_id(const struct catalog *catalog, const char *id)
{
    return if_unnamed(index_get(&catalog->by_id, id));
}

const struct table *catalog_unnamed_containing(const struct catalog *catalog, const char *location)
{
    return catalog->unnamed.count > 0 ? if_unnamed(find_above(catalog, location)) : NULL;
}

const struct table *catalog_unnamed_after(const struct catalog *catalog, const char *location)
{
    return index_after(&catalog->unnamed, location);
}

int catalog_check_name_free(const struct catalog *catalog, const char *name, struct error *err)
{
    if (index_get(&catalog->by_name, name))
        return error_set(err, ERR_TABLE_ALREADY_EXISTS, "table %s already exists", name);
    return 0;
}

int catalog_check_free(const struct catalog *catalog, const char *name, const char *location,
                       struct error *err)
{
    const struct table *above = find_above(catalog, location);
    const struct table *other = above ? above : find_below(catalog, location);

    if (catalog_check_name_free(catalog, name, err) < 0)
        return -1;
    if (other)
        return error_set(err, ERR_LOCATION_OVERLAP, "%s overlaps the location of %stable %s",
                         location,
                         other->phase == TABLE_LIVE ? ""
                         : other->stager            ? "the staged "
                                                    : "the dropped ",
                         other->name);
    return 0;
}

int catalog_reserve(struct catalog *catalog, const char *name, const char *location,
                    struct table **ret_reserved, struct error *err)
{
    if (catalog_check_free(catalog, name, location, err) < 0)
        return -1;
    const struct uuid_text id = random_uuid();
    const struct table_record record = {.name = name,
                                        .location = location,
                                        .version = NO_VERSION,
                                        .id = id.text,
                                        .created_ms = clock_wall_ms()};

    *ret_reserved = catalog_insert(catalog, &record, TABLE_RESERVED);
    return 0;
}

void catalog_cancel(struct catalog *catalog, struct table *reserved)
{
    catalog_unlist(catalog, reserved);
    table_free(reserved);
}

bool catalog_is_changing(const struct catalog *catalog, const struct record *record)
{
    if (record->is_namespace)
        return json_object_get(catalog->namespaces_changing, record->key) != NULL;
    const struct table_record *table = &record->table;
    const struct table *others[] = {index_get(&catalog->by_name, table->name),
                                    find_above(catalog, table->location),
                                    find_below(catalog, table->location)};

    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        if (others[i] && others[i]->standing != TABLE_REGISTERED)
            return true;
    return false;
}

void catalog_forget(struct catalog *catalog, const char *location)
{
    struct table *table = index_get(&catalog->by_location, location);

    if (!table)
        return;
    catalog_unlist(catalog, table);
    catalog_announce(catalog, table, false);
    table_free(table);
}

static void displace(struct catalog *catalog, struct table *loser, const struct table *winner)
{
    catalog_unlist_name(catalog, loser);
    catalog_announce(catalog, loser, false);
    free(loser->name);
    loser->name = record_displaced_name(winner->name, loser->location);
    catalog_list_name(catalog, loser);
    catalog_announce(catalog, loser, true);
    log_warning("the catalog mirror gives the name %s to %s, so the table at %s is now %s",
                winner->name, winner->location, loser->location, loser->name);
}

static void recover_table(struct catalog *catalog, const struct table_record *record)
{
    struct table *other =
        record->phase == TABLE_LIVE ? index_get(&catalog->by_name, record->name) : NULL;
    struct table *table = catalog_insert(catalog, record, TABLE_REGISTERED);

    if (other && table->revision > other->revision)
        displace(catalog, other, table);
    else if (other)
        displace(catalog, table, other);
    catalog_announce(catalog, table, true);
}

void catalog_recover(struct catalog *catalog, json_t *json)
{
    const struct record record = record_view(json);
    const json_t *known =
        record.is_namespace ? json_object_get(catalog->namespaces, record.key) : NULL;

    if (record.is_table && (!record.removed || record.table.phase != TABLE_LIVE))
        recover_table(catalog, &record.table);
    else if (record.is_namespace && (!known || record.revision > record_view(known).revision))
        json_object_set_new(catalog->namespaces, record.key, json_deep_copy(json));
}

void catalog_note_version(struct catalog *catalog, const char *location, int64_t version)
{
    struct table *table = index_get(&catalog->by_location, location);

    if (!table || table->version == version)
        return;
    table->version = version;
    state_note_version(catalog->state, location, version);
    catalog_announce(catalog, table, true);
}

void catalog_note_listing(struct catalog *catalog, const char *location, int64_t version_then,
                          int64_t version)
{
    const struct table *table = index_get(&catalog->by_location, location);

    if (table && (version > table->version || table->version == version_then))
        catalog_note_version(catalog, location, version);
}
