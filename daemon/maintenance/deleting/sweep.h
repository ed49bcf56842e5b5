/* Finds the files that VACUUM may delete. They wait in the job's scratch folder, since only a whole
 * listing shows which folders are other tables. Calls block. */
#pragma once

#include <stdio.h>

#include "daemon/maintenance/deleting/needs.h"
#include "daemon/maintenance/deleting/territory.h"

struct sweep {
    const struct inventory *inventory;
    struct needs *needs;
    struct territory territory;
    FILE *spool;
    int64_t folders;          /* that it has looked in */
    int64_t untracked_spared; /* old enough, but `needs` was not complete */
};

/* A full sweep lists the table; a lite one looks only for the expired files that the log names.
 * Either way, call sweep_done(). */
int sweep_run(struct sweep *sweep, const struct inventory *inventory, struct needs *needs,
              bool lite, struct error *err);

typedef int sweep_visitor(void *context, const char *key, int64_t size, struct error *err);

/* Visits in byte order what was found, but for what has been kept since. */
int sweep_each(struct sweep *sweep, sweep_visitor *visit, void *context, struct error *err);

void sweep_done(struct sweep *sweep);
