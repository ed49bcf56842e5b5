/* A set of 64-bit hashes, none of them 0. `{0}` is an empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mark_set {
    uint64_t *slots;
    size_t capacity;
    size_t count;
};

bool mark_set_has(const struct mark_set *set, uint64_t mark);
void mark_set_add(struct mark_set *set, uint64_t mark);
/* Leaves an empty set. */
void mark_set_done(struct mark_set *set);
