#include "daemon/catalog/catalog.h"

#include <string.h>

#include "daemon/mirror/mirror.h"
#include "lib/lane.h"
#include "lib/log.h"

/* Changes that wait together share a PUT and an fsync. */
#define WRITER_THREADS_MAX 16

/* Tables sorted by one of their strings. */
struct index {
    size_t key_offset;
    struct table **items;
    size_t count;
    size_t capacity;
};

struct catalog {
    struct state *state;
    struct mirrors *mirrors;
    struct lane *lane;
    struct index by_name;
    struct index by_location;
    catalog_observer *observer;
    void *observer_context;
};

static const char *key_of(const struct index *index, const struct table *table)
{
    return *(char *const *)((const char *)table + index->key_offset);
}

/* Where the first key that is not less than `key` is. */
static size_t index_seek(const struct index *index, const char *key)
{
    size_t low = 0;

    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(key_of(index, index->items[middle]), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct table *index_get(const struct index *index, const char *key)
{
    size_t at = index_seek(index, key);

    return at < index->count && strcmp(key_of(index, index->items[at]), key) == 0 ? index->items[at]
                                                                                  : NULL;
}

static void index_insert(struct index *index, struct table *table)
{
    size_t at = index_seek(index, key_of(index, table));

    index->items = array_grow(index->items, index->count, &index->capacity, sizeof(table));
    memmove(&index->items[at + 1], &index->items[at], (index->count++ - at) * sizeof(table));
    index->items[at] = table;
}

static void index_remove(struct index *index, const struct table *table)
{
    size_t at = index_seek(index, key_of(index, table));

    memmove(&index->items[at], &index->items[at + 1], (--index->count - at) * sizeof(table));
}

static struct table *insert(struct catalog *catalog, const struct table_record *record,
                            enum table_standing standing)
{
    struct table *table = xmalloc(sizeof(*table));

    *table = (struct table){.name = xstrdup(record->name),
                            .location = xstrdup(record->location),
                            .version = record->version,
                            .mode = record->mode,
                            .adopted_version = record->adopted_version,
                            .created_here = record->created_here,
                            .standing = standing};
    index_insert(&catalog->by_name, table);
    index_insert(&catalog->by_location, table);
    return table;
}

static void table_free(struct table *table)
{
    free(table->name);
    free(table->location);
    free(table);
}

static void unlist(struct catalog *catalog, const struct table *table)
{
    index_remove(&catalog->by_name, table);
    index_remove(&catalog->by_location, table);
}

static void load_table(void *catalog, const struct table_record *record)
{
    insert(catalog, record, TABLE_REGISTERED);
}

int catalog_open(uv_loop_t *loop, struct state *state, struct catalog **ret_catalog,
                 struct error *err)
{
    struct catalog *catalog = xcalloc(1, sizeof(*catalog));

    catalog->state = state;
    catalog->lane = lane_new(loop, WRITER_THREADS_MAX, 0);
    catalog->by_name.key_offset = offsetof(struct table, name);
    catalog->by_location.key_offset = offsetof(struct table, location);
    if (state_load_tables(state, load_table, catalog, err) < 0) {
        catalog_free(catalog);
        return -1;
    }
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

static void announce(const struct catalog *catalog, const struct table *table, bool is_listed)
{
    if (catalog->observer && table->standing != TABLE_RESERVED)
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
    for (size_t i = 0; i < catalog->by_name.count; i++)
        table_free(catalog->by_name.items[i]);
    free(catalog->by_name.items);
    free(catalog->by_location.items);
    free(catalog);
}

static const struct table *unless_reserved(const struct table *table)
{
    return table && table->standing != TABLE_RESERVED ? table : NULL;
}

const struct table *catalog_find(const struct catalog *catalog, const char *name)
{
    return unless_reserved(index_get(&catalog->by_name, name));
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
    return unless_reserved(index_get(&catalog->by_location, location));
}

const struct table *catalog_containing(const struct catalog *catalog, const char *location)
{
    return unless_reserved(find_above(catalog, location));
}

const struct table *catalog_after(const struct catalog *catalog, const char *name)
{
    for (size_t at = index_seek(&catalog->by_name, name); at < catalog->by_name.count; at++) {
        const struct table *table = unless_reserved(catalog->by_name.items[at]);
        if (table && strcmp(table->name, name) != 0)
            return table;
    }
    return NULL;
}

int catalog_check_free(const struct catalog *catalog, const char *name, const char *location,
                       struct error *err)
{
    const struct table *above = find_above(catalog, location);
    const struct table *other = above ? above : find_below(catalog, location);

    if (index_get(&catalog->by_name, name))
        return error_set(err, ERR_TABLE_ALREADY_EXISTS, "table %s already exists", name);
    if (other)
        return error_set(err, ERR_LOCATION_OVERLAP, "%s overlaps the location of table %s",
                         location, other->name);
    return 0;
}

int catalog_reserve(struct catalog *catalog, const char *name, const char *location,
                    struct table **ret_reserved, struct error *err)
{
    if (catalog_check_free(catalog, name, location, err) < 0)
        return -1;
    *ret_reserved = insert(
        catalog, &(struct table_record){.name = name, .location = location, .version = NO_VERSION},
        TABLE_RESERVED);
    return 0;
}

void catalog_cancel(struct catalog *catalog, struct table *reserved)
{
    unlist(catalog, reserved);
    table_free(reserved);
}

/* The table's standing says which change it is, and keeps others from making one meanwhile. */
struct change {
    struct catalog *catalog;
    struct table *table;
    struct table_record record; /* as it is to be */
    int result;
    struct error err;
    catalog_done_fn *done;
    void *context;
};

static void write_change(void *context)
{
    struct change *change = context;
    json_auto_t *record =
        record_of_table(&change->record, change->table->standing == TABLE_DROPPING);

    change->result = mirrors_write(change->catalog->mirrors, record, &change->err);
}

static void finish_change(void *context)
{
    CLEANUP(freep) struct change *change = context;
    struct table *table = change->table;
    bool stays = table->standing != (change->result == 0 ? TABLE_DROPPING : TABLE_RESERVED);

    if (change->result == 0) {
        table->mode = change->record.mode;
        table->adopted_version = change->record.adopted_version;
    }
    if (stays)
        table->standing = TABLE_REGISTERED;
    else
        unlist(change->catalog, table);
    if (stays && table->version != change->record.version)
        state_note_version(change->catalog->state, table->location, table->version);
    announce(change->catalog, table, stays);
    change->done(change->context, table, change->result < 0 ? &change->err : NULL);
    if (!stays)
        table_free(table);
}

static struct table_record record_of(const struct table *table)
{
    return (struct table_record){
        table->name, table->location,        table->version,
        table->mode, table->adopted_version, .created_here = table->created_here};
}

static void start_change(struct catalog *catalog, struct table_record record,
                         enum table_standing standing, catalog_done_fn *done, void *context)
{
    struct table *table = index_get(&catalog->by_name, record.name);
    struct error err;

    if (table->standing == TABLE_CHANGING || table->standing == TABLE_DROPPING) {
        error_format(&err, ERR_UNAVAILABLE, "table %s is being changed or dropped", table->name);
        done(context, table, &err);
        return;
    }
    struct change *change = xmalloc(sizeof(*change));
    *change = (struct change){
        .catalog = catalog, .table = table, .record = record, .done = done, .context = context};
    table->standing = standing;
    lane_run(catalog->lane, write_change, finish_change, change);
}

void catalog_register(struct catalog *catalog, struct table *reserved, int64_t version,
                      catalog_done_fn *done, void *context)
{
    reserved->version = MAX(reserved->version, version);
    reserved->adopted_version = version;
    start_change(catalog, record_of(reserved), TABLE_RESERVED, done, context);
}

void catalog_drop(struct catalog *catalog, const struct table *table, catalog_done_fn *done,
                  void *context)
{
    start_change(catalog, record_of(table), TABLE_DROPPING, done, context);
}

void catalog_set_mode(struct catalog *catalog, const struct table *table, enum table_mode mode,
                      bool adopt, catalog_done_fn *done, void *context)
{
    struct table_record record = record_of(table);

    record.mode = mode;
    if (adopt)
        record.adopted_version = table->version;
    start_change(catalog, record, TABLE_CHANGING, done, context);
}

bool catalog_is_changing(const struct catalog *catalog, const struct table_record *table)
{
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
    unlist(catalog, table);
    announce(catalog, table, false);
    table_free(table);
}

void catalog_recover(struct catalog *catalog, const struct record *record)
{
    struct table *other = index_get(&catalog->by_name, record->table.name);

    if (other) {
        index_remove(&catalog->by_name, other);
        announce(catalog, other, false);
        free(other->name);
        other->name = record_displaced_name(record);
        index_insert(&catalog->by_name, other);
        announce(catalog, other, true);
        log_warning("the catalog mirror gives the name %s to %s, so the table at %s is now %s",
                    record->table.name, record->location, other->location, other->name);
    }
    announce(catalog, insert(catalog, &record->table, TABLE_REGISTERED), true);
}

void catalog_note_version(struct catalog *catalog, const char *location, int64_t version)
{
    struct table *table = index_get(&catalog->by_location, location);

    if (!table || table->version == version)
        return;
    table->version = version;
    state_note_version(catalog->state, location, version);
    announce(catalog, table, true);
}

void catalog_note_listing(struct catalog *catalog, const char *location, int64_t version_then,
                          int64_t version)
{
    const struct table *table = index_get(&catalog->by_location, location);

    if (table && (version > table->version || table->version == version_then))
        catalog_note_version(catalog, location, version);
}
