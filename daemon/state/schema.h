/* The database's tables, as the steps that make them. `PRAGMA user_version` counts those taken. */
#pragma once

#include "daemon/state/db.h"

struct migrations {
    const char *const *steps;
    size_t count;
};

extern const struct migrations state_migrations;

/* Takes the missing steps in one transaction. Refuses a database that has taken more. */
int schema_migrate(struct db *db, const struct migrations *migrations, struct error *err);
