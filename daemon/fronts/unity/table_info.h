/* Tables as the classic routes describe them, each from its newest snapshot. */
#pragma once

#include "daemon/fronts/api/call.h"

/* In place of its properties, a table that cannot be read has this one, which says why. */
#define PROPERTY_UNREADABLE "deltad.unreadable"

enum info_reply {
    INFO_LOOKUP,  /* one table; fails if its storage does */
    INFO_CHANGED, /* one table, after a change that must not look as if it had failed */
    INFO_PAGE,
};

/* The call owns it, as its `own`. */
struct table_infos *table_infos_new(struct front_call *call, enum info_reply reply);
void table_infos_add(struct table_infos *infos, const struct table *table);
/* Loads the tables and replies. `next_page_token` may be NULL. Returns 0. */
int table_infos_reply(struct table_infos *infos, const char *next_page_token);

/* A new object with the `catalog_name`, `schema_name` and `name` of a complete name. */
json_t *describe_name_parts(const char *name);
const char *table_type_word(bool managed);
/* A new object. The protocol is among them, as in SHOW TBLPROPERTIES: that is how clients know a
 * managed table. */
json_t *describe_table_properties(const json_t *protocol, const json_t *metadata);
