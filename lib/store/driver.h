/* For drivers. store.c has checked each url and range before a driver sees it, passes no NULL
 * `ret_info`, and undoes what a failed `get` appended. A driver frees its own `root`. */
#pragma once

#include <string.h>

#include "lib/store/store.h"

/* Whether a relative name can be part of a location: it has no empty, `.` or `..` segment. */
bool store_name_is_valid(const char *name);

static inline bool listing_wants(const struct store_listing *listing, const char *name)
{
    return !listing->after || strcmp(name, listing->after) > 0;
}
