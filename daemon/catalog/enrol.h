/* The two ways in which a table gets a name at a principal's request. `done` is called once, on the
 * loop, perhaps before the call returns; its `table` is NULL after a failure. */
#pragma once

#include "daemon/catalog/catalog.h"
#include "daemon/services.h"
#include "proto/create.h"

struct enrolment {
    const struct principal *principal;
    const char *name;     /* complete, see name.h */
    const char *location; /* NULL: a new folder under the first storage */
    /* NULL registers the table that is at `location`. It must last until `done`. */
    const struct table_definition *definition;
};

void table_enrol(const struct services *services, const struct enrolment *enrolment,
                 catalog_done_fn *done, void *context);
