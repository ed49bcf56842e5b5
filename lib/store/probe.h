/* Finds out what a store does with a conditional write. */
#pragma once

#include "lib/store/store.h"

enum store_condition {
    CONDITION_HONOURED, /* of concurrent creators, exactly one wins */
    CONDITION_IGNORED,  /* accepted, but a second writer can win too */
    CONDITION_REJECTED, /* the request is refused: do not send `if_absent` */
};

/* "honoured", "ignored" or "rejected". */
const char *store_condition_name(enum store_condition condition);

/* Writes a fresh object under `folder`, asks whether a read and a listing show it at once, and
 * deletes it again. */
int store_probe_consistency(struct store *store, const char *folder, bool *ret_consistent,
                            struct error *err);

/* Races concurrent writers for a few fresh objects under `folder`, and deletes them again. */
int store_probe(struct store *store, const char *folder, enum store_condition *ret_condition,
                struct error *err);
