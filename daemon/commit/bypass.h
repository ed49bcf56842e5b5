/* Finds the commits that were written around deltad. */
#pragma once

#include "daemon/state/state.h"

/* Looks at the versions `first` to `last`, less those too old for deltad to remember its own, and
 * gives `{examined, bypasses}` as in openapi.yaml. Blocks. */
int bypasses_find(struct state *state, const struct table_log *log, int64_t first, int64_t last,
                  json_t **ret_report, struct error *err);
