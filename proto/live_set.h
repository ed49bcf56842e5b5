/* The actions that are live at one version, by key: files, application transactions or domains.
 *
 * Copies of a set share append-only storage. A copy sees the entries appended before it was made,
 * less those ended by then, so one thread may change the newest copy while any others read the
 * older ones. `{0}` is an empty set. */
#pragma once

#include "proto/live_batch.h"

struct live_storage;

struct live_set {
    struct live_storage *storage;
    uint64_t step;      /* how many times the set was sealed */
    uint32_t appended;  /* entries in sight, ended ones included */
    uint32_t sealed;    /* of those, the ones from before this step */
    uint32_t count;     /* live entries */
    __int128_t total;   /* the sum of their numbers */
    __int128_t rows;    /* the sum of their rows, where known */
    uint32_t uncounted; /* how many have unknown rows */
    size_t memory_bytes;
};

/* Copies a sealed set. From then on, only the copy may be changed. */
struct live_set live_set_share(const struct live_set *set);
void live_set_done(struct live_set *set);

/* Copies `entry` in, and ends the live one with its key. False if the set cannot hold it. */
bool live_set_put(struct live_set *set, const struct live_entry *entry);
/* The same for each entry of a finished batch, in order. On success the batch is left empty. */
bool live_set_put_batch(struct live_set *set, struct live_batch *batch);
/* Ends the live entry with this key and variant, unless it was put in this step. So the order of
 * the puts and removals within a step does not matter. */
void live_set_remove(struct live_set *set, struct span key, struct span variant);
/* Ends a step (a commit), and moves to new storage once most of the entries have ended. */
void live_set_seal(struct live_set *set);

/* *ret_entry lasts as long as the set, if it is not changed. It lacks its body until unpacked. */
bool live_set_find(const struct live_set *set, struct span key, struct live_entry *ret_entry);
/* Start with *cursor = 0. Entries come in the order they were put. */
bool live_set_next(const struct live_set *set, size_t *cursor, struct live_entry *ret_entry);
