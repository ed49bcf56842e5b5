#include "daemon/catalog/index.h"

#include <string.h>

static const char *key_of(const struct index *index, const struct table *table)
{
    if (index->key == INDEX_BY_ID)
        return table->id.text;
    return index->key == INDEX_BY_NAME ? table->name : table->location;
}

size_t index_seek(const struct index *index, const char *key)
{
    size_t low = 0;

    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(key_of(index, index->items[middle]), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has_key(const struct index *index, size_t at, const char *key)
{
    return at < index->count && strcmp(key_of(index, index->items[at]), key) == 0;
}

struct table *index_get(const struct index *index, const char *key)
{
    size_t at = index_seek(index, key);

    return has_key(index, at, key) ? index->items[at] : NULL;
}

const struct table *index_after(const struct index *index, const char *key)
{
    for (size_t at = index_seek(index, key); at < index->count; at++)
        if (index->items[at]->standing != TABLE_RESERVED && !has_key(index, at, key))
            return index->items[at];
    return NULL;
}

void index_insert(struct index *index, struct table *table)
{
    const char *key = key_of(index, table);
    size_t at = index_seek(index, key);

    while (has_key(index, at, key))
        at++;
    index->items = array_grow(index->items, index->count, &index->capacity, sizeof(table));
    memmove(&index->items[at + 1], &index->items[at], (index->count++ - at) * sizeof(table));
    index->items[at] = table;
}

void index_remove(struct index *index, const struct table *table)
{
    size_t at = index_seek(index, key_of(index, table));

    while (index->items[at] != table)
        at++;
    memmove(&index->items[at], &index->items[at + 1], (--index->count - at) * sizeof(table));
}
