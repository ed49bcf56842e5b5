/* A hash map from strings to pointers. It copies its keys and does not own its values. `{0}` is an
 * empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_slot;

struct map {
    struct map_slot *slots;
    size_t capacity;
    size_t count;
};

void *map_get(const struct map *map, const char *key);
/* `value` is not NULL. Returns the value that it replaces, or NULL. */
void *map_put(struct map *map, const char *key, void *value);
/* Returns the value removed, or NULL. */
void *map_remove(struct map *map, const char *key);
/* Start with *cursor = 0; returns NULL at the end. The map must not change meanwhile. */
void *map_next(const struct map *map, size_t *cursor);
void map_done(struct map *map);

/* A fast hash, seeded anew in each process so that input cannot be prepared to collide. */
uint64_t hash_bytes(const void *data, size_t length);
