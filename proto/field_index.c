#include "proto/field_index.h"

#include <inttypes.h>

void field_index_done(struct field_index *index)
{
    size_t cursor = 0;

    for (struct field_keys *keys; (keys = map_next(&index->keys, &cursor));) {
        json_decref(keys->fields);
        map_done(&keys->names);
        map_done(&keys->folded_names);
        map_done(&keys->ids);
        free(keys);
    }
    map_done(&index->keys);
}

struct field_keys *field_index_keys(struct field_index *index, const json_t *parent)
{
    json_t *fields = json_object_get(parent, "fields");
    CLEANUP(freep) char *address = xasprintf("%p", (void *)fields);
    struct field_keys *keys = map_get(&index->keys, address);

    if (!keys) {
        keys = xcalloc(1, sizeof(*keys));
        keys->fields = json_incref(fields);
        map_put(&index->keys, address, keys);
    }
    return keys;
}

json_t *field_index_find(struct field_index *index, const json_t *type, const char *name)
{
    struct field_keys *keys = field_index_keys(index, type);

    for (json_t *field; (field = json_array_get(keys->fields, keys->entered)); keys->entered++)
        field_keys_add_name(keys, field_name(field), field);
    return field_keys_by_name(keys, name);
}

static void put_unless_taken(struct map *map, const char *key, json_t *field)
{
    if (!map_get(map, key))
        map_put(map, key, field);
}

void field_keys_add_name(struct field_keys *keys, const char *name, json_t *field)
{
    CLEANUP(freep) char *folded = name_fold_case(name);

    put_unless_taken(&keys->names, name, field);
    put_unless_taken(&keys->folded_names, folded, field);
}

void field_keys_add_alias(struct field_keys *keys, const char *name, json_t *field)
{
    put_unless_taken(&keys->names, name, field);
}

void field_keys_add_id(struct field_keys *keys, int32_t id, json_t *field)
{
    CLEANUP(freep) char *key = xasprintf("%" PRId32, id);

    put_unless_taken(&keys->ids, key, field);
}

json_t *field_keys_by_name(const struct field_keys *keys, const char *name)
{
    json_t *field = map_get(&keys->names, name);
    CLEANUP(freep) char *folded = field ? NULL : name_fold_case(name);

    return field ? field : map_get(&keys->folded_names, folded);
}

json_t *field_keys_by_id(const struct field_keys *keys, int32_t id)
{
    CLEANUP(freep) char *key = xasprintf("%" PRId32, id);

    return map_get(&keys->ids, key);
}
