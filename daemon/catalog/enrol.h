/* How a table gets a name: the one that a principal asks for, or one made from its path. */
#pragma once

#include "daemon/catalog/catalog.h"
#include "daemon/services.h"
#include "lib/map.h"
#include "proto/create.h"

struct enrolment {
    const struct principal *principal;
    const char *name;     /* complete, see name.h */
    const char *location; /* NULL: a new folder under the first storage */
    /* NULL registers the table that is at `location`. It must last until `done`. */
    const struct table_definition *definition;
};

/* Creates or registers a table. `done` is called once, on the loop, perhaps before the call
 * returns; its `table` is NULL after a failure. */
void table_enrol(const struct services *services, const struct enrolment *enrolment,
                 catalog_done_fn *done, void *context);

/* Renames a table, or brings back a dropped one, as the complete `name`. The principal needs write
 * on both names, and must have no more rights under the new one. `done` is as above. */
void table_rename(const struct services *services, const struct principal *principal,
                  const struct table *table, const char *name, catalog_done_fn *done,
                  void *context);

/* As catalog_reserve(), under a name made from the path of `location`. A name that is taken, or is
 * a key of `avoided`, gets `_2`, `_3` and so on. `avoided` may be NULL. */
int table_reserve_by_path(const struct services *services, const char *location,
                          const struct map *avoided, struct table **ret_reserved,
                          struct error *err);
