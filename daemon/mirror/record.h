/* One fact of the catalog: a table's name and mode, a catalog or schema, a hold or a pin, or that
 * one was removed. It is kept as JSON, so that members which this deltad does not know are carried
 * along. Of two records with one kind, location and key, the one with the greater revision holds.
 *
 * A table that is not live counts as removed, and has a `phase` besides. */
#pragma once

#include "daemon/state/upkeep.h"
#include "lib/json.h"
#include "lib/random.h"

/* Its strings belong to the JSON that it was read from. */
struct record {
    const char *kind;
    const char *location;
    const char *key; /* "" for a table, so that a location has one record whatever its name */
    int64_t revision;
    bool removed;
    bool is_table;
    bool is_namespace; /* its location is a storage's, and its key its name */
    struct table_record table;
    struct restraint restraint; /* unless it is one of those */
};

/* These have revision 0. */
json_t *record_of_table(const struct table_record *table, bool removed);
json_t *record_of_restraint(const struct restraint *restraint, bool removed);

/* Fails for a kind that it does not know. */
int record_read(const json_t *json, struct record *ret_record, struct error *err);
/* For JSON that was made above, or has passed record_read(). */
struct record record_view(const json_t *json);

/* The name for the table at `location`, which has lost `name` to another. The caller frees it. */
char *record_displaced_name(const char *name, const char *location);
/* The id of what was given none, made from its location or name. */
struct uuid_text record_derived_id(const char *text);
