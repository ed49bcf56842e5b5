#include "lib/mark_set.h"

#include "lib/alloc.h"

/* Where the mark is, or would go. */
static uint64_t *slot_of(const struct mark_set *set, uint64_t mark)
{
    size_t at = mark & (set->capacity - 1);

    while (set->slots[at] != 0 && set->slots[at] != mark)
        at = (at + 1) & (set->capacity - 1);
    return &set->slots[at];
}

bool mark_set_has(const struct mark_set *set, uint64_t mark)
{
    return set->count > 0 && *slot_of(set, mark) != 0;
}

static void grow(struct mark_set *set)
{
    CLEANUP(freep) uint64_t *old = set->slots;
    size_t old_capacity = set->capacity;

    set->capacity = MAX(old_capacity * 2, 64);
    set->slots = xcalloc(set->capacity, sizeof(*set->slots));
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i] != 0)
            *slot_of(set, old[i]) = old[i];
}

void mark_set_add(struct mark_set *set, uint64_t mark)
{
    if (set->count >= set->capacity / 4 * 3)
        grow(set);
    uint64_t *slot = slot_of(set, mark);
    set->count += *slot == 0;
    *slot = mark;
}

void mark_set_done(struct mark_set *set)
{
    free(set->slots);
    *set = (struct mark_set){0};
}
