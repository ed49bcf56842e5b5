/* For looking up many fields of a tree, which takes quadratic time with struct_field(). The tree's
 * nodes have their children in an array `fields`, which may grow between lookups. */
#pragma once

#include "lib/map.h"
#include "proto/schema.h"

/* The keys of one node's children. Of two children with the same key, the first entered has it. */
struct field_keys {
    json_t *fields;
    size_t entered; /* how many of them have their keys here */
    struct map names, folded_names, ids;
};

/* `{0}` is a new one. It keeps a reference to each array that it has seen. */
struct field_index {
    struct map keys; /* by the array's address */
};

void field_index_done(struct field_index *index);

/* As struct_field(). */
json_t *field_index_find(struct field_index *index, const json_t *type, const char *name);

/* For trees other than a schema, whose owner enters the children. `parent` may be NULL. */
struct field_keys *field_index_keys(struct field_index *index, const json_t *parent);

void field_keys_add_name(struct field_keys *keys, const char *name, json_t *field);
/* A further name, which is found only in its own case. */
void field_keys_add_alias(struct field_keys *keys, const char *name, json_t *field);
void field_keys_add_id(struct field_keys *keys, int32_t id, json_t *field);

/* It prefers the same case. NULL if there is none. */
json_t *field_keys_by_name(const struct field_keys *keys, const char *name);
json_t *field_keys_by_id(const struct field_keys *keys, int32_t id);
