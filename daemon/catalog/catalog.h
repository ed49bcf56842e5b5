/* The names of tables. No two registered locations overlap. The catalog lives in memory, for the
 * loop thread, and a change shows once it is durable. */
#pragma once

#include <uv.h>

#include "daemon/state/state.h"
#include "lib/json.h"
#include "lib/random.h"

struct catalog;
struct mirrors;
struct record;

enum table_standing {
    TABLE_RESERVED, /* keeps its name and location from others, and is not found yet */
    TABLE_REGISTERED,
    TABLE_CHANGING, /* its mode, name or phase */
    TABLE_DROPPING,
};

/* One that was looked up is valid until the loop next runs. */
struct table {
    char *name;
    char *location;
    int64_t version; /* the newest seen */
    enum table_mode mode;
    int64_t adopted_version;
    bool created_here; /* set in a reservation, for a table that deltad began in an empty place */
    enum table_standing standing;
    struct uuid_text id; /* it outlasts renames and recovery */
    bool managed;        /* deltad chose its folder, and deletes it some time after a drop */
    int64_t created_ms;  /* when it was staged or registered; 0 if unknown */
    int64_t revision;    /* of its record */

    enum table_phase phase;
    /* These are for one that is not live. */
    char *stager;       /* the principal's name; NULL unless it was never finalized */
    int64_t closed_ms;  /* when it was dropped, or its staging ends */
    int64_t expires_ms; /* from when its files may be deleted */
};

/* Fails with ERR_TABLE_FROZEN or ERR_TABLE_RELEASED. */
int table_check_open(const struct table *table, struct error *err);

int catalog_open(uv_loop_t *loop, struct state *state, int64_t drop_retention_ms,
                 struct catalog **ret_catalog, struct error *err);
/* Changes are written through these. */
void catalog_set_mirrors(struct catalog *catalog, struct mirrors *mirrors);
struct state *catalog_state(const struct catalog *catalog);
bool catalog_busy(const struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/* Hears that a table was registered or has another mode or version; or, with a NULL `table`, that
 * it was dropped. It must not change the catalog. */
typedef void catalog_observer(void *context, const char *location, const struct table *table);
/* There is one at most; NULL for none. */
void catalog_observe(struct catalog *catalog, catalog_observer *observer, void *context);

/* These find live tables, and return NULL if there is none. */
const struct table *catalog_by_id(const struct catalog *catalog, const char *id);
const struct table *catalog_find(const struct catalog *catalog, const char *name);
const struct table *catalog_at(const struct catalog *catalog, const char *location);
const struct table *catalog_containing(const struct catalog *catalog, const char *location);
/* The first table whose name is greater than `name`. */
const struct table *catalog_after(const struct catalog *catalog, const char *name);

/* The same for tables that are not live. The last goes by location, after "". */
const struct table *catalog_unnamed_by_id(const struct catalog *catalog, const char *id);
const struct table *catalog_unnamed_containing(const struct catalog *catalog, const char *location);
const struct table *catalog_unnamed_after(const struct catalog *catalog, const char *location);

/* Fails with ERR_TABLE_ALREADY_EXISTS or ERR_LOCATION_OVERLAP. */
int catalog_check_free(const struct catalog *catalog, const char *name, const char *location,
                       struct error *err);
/* Fails likewise. The reservation must be passed to catalog_register() or catalog_cancel(). */
int catalog_reserve(struct catalog *catalog, const char *name, const char *location,
                    struct table **ret_reserved, struct error *err);
void catalog_cancel(struct catalog *catalog, struct table *reserved);

/* `err` is NULL on success. Only then is there a `table`, valid during the call. */
typedef void catalog_done_fn(void *context, const struct table *table, const struct error *err);

void catalog_register(struct catalog *catalog, struct table *reserved, int64_t version,
                      catalog_done_fn *done, void *context);
/* A managed table becomes TABLE_DROPPED. Any other, and one that is not live, is forgotten. */
void catalog_drop(struct catalog *catalog, const struct table *table, catalog_done_fn *done,
                  void *context);

/* Gives the table a complete name, which makes it live. It authorizes nothing: fronts call
 * table_rename() of enrol.h. Fails with ERR_TABLE_ALREADY_EXISTS. */
void catalog_rename(struct catalog *catalog, const struct table *table, const char *name,
                    catalog_done_fn *done, void *context);

/* With `adopt`, all versions so far count as written before deltad had the table. */
void catalog_set_mode(struct catalog *catalog, const struct table *table, enum table_mode mode,
                      bool adopt, catalog_done_fn *done, void *context);

/* From now on a table that is not live cannot become so. */
void catalog_begin_erasing(struct catalog *catalog, const struct table *table,
                           catalog_done_fn *done, void *context);

/* Whether a change is under way to what has the name of this table or namespace, or is in its way.
 */
bool catalog_is_changing(const struct catalog *catalog, const struct record *record);
/* These put into effect what the database has taken from a mirror, once no such change is. A
 * table's location is forgotten first. Of two tables with one name, the later revision keeps it, or
 * else the one that had it; the other gets record_displaced_name(). */
void catalog_forget(struct catalog *catalog, const char *location);
void catalog_recover(struct catalog *catalog, json_t *json);

/* These do nothing for a location that is no table's. */
void catalog_note_version(struct catalog *catalog, const char *location, int64_t version);
/* For what a listing showed, begun when the catalog had `version_then`: a commit that has finished
 * since may know better. */
void catalog_note_listing(struct catalog *catalog, const char *location, int64_t version_then,
                          int64_t version);
