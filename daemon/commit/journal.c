#include "daemon/commit/journal.h"

void claim_free(struct claim *claim)
{
    if (!claim)
        return;
    free(claim->table);
    buf_done(&claim->bytes);
    text_list_done(&claim->headers);
    free(claim);
}

void claim_list_add(struct claim_list *claims, struct claim *claim)
{
    claims->items = array_grow(claims->items, claims->count, &claims->capacity, sizeof(claim));
    claims->items[claims->count++] = claim;
}

bool seen_is_at(const struct seen_version *seen, const struct log_anchor *anchor)
{
    return seen->version == anchor->version && digest_equal(&seen->mark, &anchor->mark);
}
