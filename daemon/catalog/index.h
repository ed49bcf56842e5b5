/* Tables sorted by one of their strings. Only ids may repeat: a copied storage has the same ones.
 */
#pragma once

#include "daemon/catalog/catalog.h"

enum index_key {
    INDEX_BY_NAME,
    INDEX_BY_LOCATION,
    INDEX_BY_ID,
};

struct index {
    enum index_key key;
    struct table **items;
    size_t count;
    size_t capacity;
};

/* Where the first key that is not less than `key` is. */
size_t index_seek(const struct index *index, const char *key);
struct table *index_get(const struct index *index, const char *key);
/* The first table with a greater key that is not a reservation, or NULL. */
const struct table *index_after(const struct index *index, const char *key);
void index_insert(struct index *index, struct table *table);
void index_remove(struct index *index, const struct table *table);
