/* Vends the caller of a catalog's API a key for the gateway. This authorizes nothing. */
#pragma once

#include "daemon/fronts/call.h"
#include "daemon/vending.h"

/* `table` is NULL for the call's `location`, a path that is no table's. The texts are borrowed. */
struct key_terms key_terms_for(const struct front_call *call, const struct table *table,
                               enum verb verb);
bool key_is_needed(const struct key_terms *terms);
/* It also keeps the reply out of caches. */
struct vended_key key_issue(struct front_call *call, const struct key_terms *terms);
/* The gateway as this caller reaches it. The caller frees it. */
char *key_gateway_url(const struct front_call *call);
