/* A change to a table is written to the mirror and the database, and only then shows. Meanwhile the
 * table's standing keeps others from making one, and a name that it is to get is held for it. */
#include "daemon/catalog/internal.h"
#include "daemon/mirror/mirror.h"
#include "lib/clock.h"

struct change {
    struct catalog *catalog;
    struct table *table;
    struct table_record record; /* as it is to be */
    bool forgets;
    struct table claim; /* holds the new name; without one, `name` is NULL */
    int result;
    struct error err;
    catalog_done_fn *done;
    void *context;
};

static void write_change(void *context)
{
    struct change *change = context;
    json_auto_t *record = record_of_table(&change->record, change->forgets);

    change->result = mirrors_write(change->catalog->mirrors, record, &change->err);
    if (change->result == 0)
        change->record.revision = record_view(record).revision;
}

static void take_name_and_phase(struct change *change)
{
    struct table *table = change->table;

    catalog_announce(change->catalog, table, false);
    catalog_unlist_name(change->catalog, table);
    if (change->claim.name) {
        free(table->name);
        free(TAKE(table->stager));
        table->name = TAKE(change->claim.name);
    }
    table->phase = change->record.phase;
    table->closed_ms = change->record.closed_ms;
    table->expires_ms = change->record.expires_ms;
    catalog_list_name(change->catalog, table);
}

static void finish_change(void *context)
{
    CLEANUP(freep) struct change *change = context;
    struct catalog *catalog = change->catalog;
    struct table *table = change->table;
    bool failed = change->result < 0;

    if (change->claim.name)
        index_remove(&catalog->by_name, &change->claim);
    if (failed ? table->standing == TABLE_RESERVED : change->forgets) {
        catalog_unlist(catalog, table);
        catalog_announce(catalog, table, false);
        change->done(change->context, failed ? NULL : table, failed ? &change->err : NULL);
        table_free(table);
        return;
    }
    if (!failed) {
        table->mode = change->record.mode;
        table->adopted_version = change->record.adopted_version;
        table->revision = change->record.revision;
        if (change->claim.name || table->phase != change->record.phase)
            take_name_and_phase(change);
    }
    free(change->claim.name);
    table->standing = TABLE_REGISTERED;
    if (table->version != change->record.version)
        state_note_version(catalog->state, table->location, table->version);
    catalog_announce(catalog, table, true);
    change->done(change->context, failed ? NULL : table, failed ? &change->err : NULL);
}

static struct change change_of(struct catalog *catalog, const struct table *table,
                               catalog_done_fn *done, void *context)
{
    return (struct change){
        .catalog = catalog,
        .table = index_get(&catalog->by_location, table->location),
        .record = {.name = table->name,
                   .location = table->location,
                   .version = table->version,
                   .mode = table->mode,
                   .adopted_version = table->adopted_version,
                   .created_here = table->created_here,
                   .id = table->id.text,
                   .managed = table->managed,
                   .created_ms = table->created_ms,
                   .phase = table->phase,
                   .stager = table->stager,
                   .closed_ms = table->closed_ms,
                   .expires_ms = table->expires_ms},
        .done = done,
        .context = context,
    };
}

/* `new_name` may be NULL. */
static void start_change(const struct change *wanted, enum table_standing standing,
                         const char *new_name)
{
    struct table *table = wanted->table;
    struct error err;

    if (table->standing == TABLE_CHANGING || table->standing == TABLE_DROPPING) {
        error_format(&err, ERR_UNAVAILABLE, "table %s is being changed or dropped", table->name);
        wanted->done(wanted->context, NULL, &err);
        return;
    }
    if (new_name && catalog_check_name_free(wanted->catalog, new_name, &err) < 0) {
        wanted->done(wanted->context, NULL, &err);
        return;
    }
    struct change *change = xmalloc(sizeof(*change));

    *change = *wanted;
    if (new_name) {
        change->claim = (struct table){.name = xstrdup(new_name), .standing = TABLE_RESERVED};
        change->record.name = change->claim.name;
        index_insert(&change->catalog->by_name, &change->claim);
    }
    table->standing = standing;
    lane_run(change->catalog->lane, write_change, finish_change, change);
}

void catalog_register(struct catalog *catalog, struct table *reserved, int64_t version,
                      catalog_done_fn *done, void *context)
{
    reserved->version = MAX(reserved->version, version);
    reserved->adopted_version = version;
    const struct change change = change_of(catalog, reserved, done, context);

    start_change(&change, TABLE_RESERVED, NULL);
}

void catalog_drop(struct catalog *catalog, const struct table *table, catalog_done_fn *done,
                  void *context)
{
    struct change change = change_of(catalog, table, done, context);

    change.forgets = !table->managed || table->phase != TABLE_LIVE;
    if (!change.forgets) {
        change.record.phase = TABLE_DROPPED;
        change.record.closed_ms = clock_wall_ms();
        change.record.expires_ms = change.record.closed_ms + catalog->drop_retention_ms;
    }
    start_change(&change, TABLE_DROPPING, NULL);
}

void catalog_rename(struct catalog *catalog, const struct table *table, const char *name,
                    catalog_done_fn *done, void *context)
{
    struct change change = change_of(catalog, table, done, context);
    struct error err;

    if (table->phase == TABLE_ERASING) {
        error_format(&err, ERR_TABLE_NOT_FOUND,
                     "the time to bring back table %s has passed, and its files are being deleted",
                     table->name);
        done(context, NULL, &err);
        return;
    }
    change.record.phase = TABLE_LIVE;
    change.record.closed_ms = change.record.expires_ms = 0;
    start_change(&change, TABLE_CHANGING, name);
}

void catalog_begin_erasing(struct catalog *catalog, const struct table *table,
                           catalog_done_fn *done, void *context)
{
    struct change change = change_of(catalog, table, done, context);

    change.record.phase = TABLE_ERASING;
    start_change(&change, TABLE_CHANGING, NULL);
}

void catalog_set_mode(struct catalog *catalog, const struct table *table, enum table_mode mode,
                      bool adopt, catalog_done_fn *done, void *context)
{
    struct change change = change_of(catalog, table, done, context);

    change.record.mode = mode;
    if (adopt)
        change.record.adopted_version = table->version;
    start_change(&change, TABLE_CHANGING, NULL);
}
