/* What an operator should look at now. It is told from memory alone, on the loop. */
#pragma once

#include "daemon/metrics/metrics.h"

/* Those that `principal` may read about, the critical first. */
json_t *attention_describe(const struct services *services, const struct principal *principal);

/* Whether the writer of a bypass may still be at work: it is recent, and the table has been neither
 * released nor adopted since. */
bool bypass_needs_attention(const struct services *services, const struct bypass *bypass);
