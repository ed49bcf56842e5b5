/* What the files that make up the catalog share. */
#pragma once

#include "daemon/catalog/index.h"
#include "lib/json.h"
#include "lib/lane.h"

struct catalog {
    struct state *state;
    struct mirrors *mirrors;
    struct lane *lane;
    int64_t drop_retention_ms;
    struct index by_location; /* every table; it owns them */
    struct index by_id;       /* likewise */
    struct index by_name;     /* the live ones, and the names that renames are about to take */
    struct index unnamed;     /* the others, by location */
    json_t *namespaces;       /* the newest record of each name, removed or not */
    json_t *namespaces_changing;
    catalog_observer *observer;
    void *observer_context;
};

/* catalog.c */
struct table *catalog_insert(struct catalog *catalog, const struct table_record *record,
                             enum table_standing standing);
void catalog_unlist(struct catalog *catalog, const struct table *table);
void table_free(struct table *table);
/* A table's name and phase change only between these two. */
void catalog_unlist_name(struct catalog *catalog, const struct table *table);
void catalog_list_name(struct catalog *catalog, struct table *table);
int catalog_check_name_free(const struct catalog *catalog, const char *name, struct error *err);
void catalog_announce(const struct catalog *catalog, const struct table *table, bool is_listed);
