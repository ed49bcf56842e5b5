/* Open addressing with linear probing, at most half full. */
#include "lib/map.h"

#include <assert.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/random.h"

struct map_slot {
    char *key; /* NULL in a free slot */
    void *value;
    uint64_t hash;
};

static uint64_t seeds[2];

__attribute__((constructor)) static void choose_seeds(void)
{
    random_bytes(seeds, sizeof(seeds));
}

static uint64_t mix(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)a * b;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const void *data, size_t length)
{
    const char *at = data;
    uint64_t hash = seeds[0] ^ length;
    uint64_t words[2];

    for (; length >= sizeof(words); at += sizeof(words), length -= sizeof(words)) {
        memcpy(words, at, sizeof(words));
        hash = mix(words[0] ^ seeds[1], words[1] ^ hash);
    }
    /* Reading some bytes again is quicker than a copy whose length varies. */
    memset(words, 0, sizeof(words));
    if (at != data)
        memcpy(words, at + length - sizeof(words), sizeof(words));
    else if (length > 0)
        memcpy(words, at, length);
    return mix(mix(words[0] ^ seeds[1], words[1] ^ hash), seeds[0] | 1);
}

/* The slot that holds `key`, or the free one where it belongs. */
static struct map_slot *find_slot(const struct map *map, const char *key, uint64_t hash)
{
    for (size_t at = hash;; at++) {
        struct map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->key || (slot->hash == hash && strcmp(slot->key, key) == 0))
            return slot;
    }
}

static void grow(struct map *map)
{
    struct map old = *map;

    map->capacity = MAX(old.capacity * 2, 16);
    map->slots = xcalloc(map->capacity, sizeof(*map->slots));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            *find_slot(map, old.slots[i].key, old.slots[i].hash) = old.slots[i];
    free(old.slots);
}

void *map_get(const struct map *map, const char *key)
{
    return map->count > 0 ? find_slot(map, key, hash_bytes(key, strlen(key)))->value : NULL;
}

void *map_put(struct map *map, const char *key, void *value)
{
    uint64_t hash = hash_bytes(key, strlen(key));

    assert(value);
    if (map->count >= map->capacity / 2)
        grow(map);
    struct map_slot *slot = find_slot(map, key, hash);
    void *replaced = slot->value;
    if (!slot->key) {
        *slot = (struct map_slot){.key = xstrdup(key), .hash = hash};
        map->count++;
    }
    slot->value = value;
    return replaced;
}

void *map_remove(struct map *map, const char *key)
{
    if (map->count == 0)
        return NULL;
    struct map_slot *slot = find_slot(map, key, hash_bytes(key, strlen(key)));
    if (!slot->key)
        return NULL;
    void *value = slot->value;
    free(slot->key);
    *slot = (struct map_slot){0};
    map->count--;

    /* The entries after the hole may have probed past it: place them again. */
    for (size_t at = (size_t)(slot - map->slots) + 1;; at++) {
        struct map_slot *next = &map->slots[at & (map->capacity - 1)];
        struct map_slot moved = *next;
        if (!moved.key)
            return value;
        *next = (struct map_slot){0};
        *find_slot(map, moved.key, moved.hash) = moved;
    }
}

void *map_next(const struct map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        const struct map_slot *slot = &map->slots[(*cursor)++];
        if (slot->key)
            return slot->value;
    }
    return NULL;
}

void map_done(struct map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        free(map->slots[i].key);
    free(map->slots);
    *map = (struct map){0};
}
