/* Vended keys, as the Unity Catalog API spells them. */
#pragma once

#include "daemon/fronts/api/call.h"

/* The `storage-credentials` of /delta/v1 for a table or a staged one, on which the call's principal
 * has been authorized for `verb`. */
json_t *unity_storage_credentials(struct front_call *call, const struct table *table,
                                  enum verb verb);
