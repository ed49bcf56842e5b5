/* The replies to recent table lookups, because to spell the columns costs more than all the rest
 * of one. A memo is used only after the log has been checked. For the loop thread. */
#pragma once

#include "lib/json.h"

/* What a reply was made from. A snapshot's actions never change, so they compare by address. */
struct memo_key {
    const char *id;
    const char *name;
    json_t *protocol;
    json_t *metadata;
    int64_t updated_ms;
};

struct memos *memos_new(void);
void memos_free(struct memos *memos);

/* NULL if there is none. It is valid until the next memos_put(). */
const char *memos_get(const struct memos *memos, const struct memo_key *key);
/* Keeps a copy, in place of others if room is short. */
void memos_put(struct memos *memos, const struct memo_key *key, const char *reply);
