/* Which tables with the feature `catalogManaged` are deltad's own. The log of any other may lack
 * commits that its catalog has ratified, so it is neither read nor written. For the loop thread. */
#pragma once

#include "daemon/catalog/catalog.h"
#include "lib/text.h"

/* The managed table at exactly `location`, be it live, staged or dropped; or NULL. */
static inline const struct table *catalog_managed_at(const struct catalog *catalog,
                                                     const char *location)
{
    const struct table *table = catalog_at(catalog, location);

    if (!table)
        table = catalog_unnamed_containing(catalog, location);
    return table && table->managed && text_equal(table->location, location) ? table : NULL;
}
