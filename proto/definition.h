/* What creating, altering, extending and restoring a table share: properties as people write them,
 * and the protocol that a definition needs. */
#pragma once

#include "proto/schema.h"

/* A new object. Properties are strings in the log, but people write `true` and `10`. */
json_t *properties_spell(json_t *given);

/* Makes a completed schema that of a metaData action. Under column mapping, the fields that have
 * no id and physical name get them, and the action's properties count those. */
void metadata_set_schema(json_t *metadata, json_t *schema, enum column_mapping mapping);

/* What a completed schema and the properties ask for. Takes out the properties that only ask for a
 * protocol, as engines do. */
struct protocol protocol_needed(const json_t *schema, json_t *properties);

/* The lowest protocol that has all of `action` and of `wanted`, which the caller releases; NULL if
 * `action` is enough. */
json_t *protocol_raise(const json_t *action, struct protocol wanted);
