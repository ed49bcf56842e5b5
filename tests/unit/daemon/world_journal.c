/* The world's journal. A write that fails may have taken effect all the same. */
#include <string.h>

#include "tests/unit/daemon/world.h"

struct journal_write {
    const struct claim *claim;
    const struct receipt *receipts;
    size_t receipt_count;
    bool applied;
};

static struct world *world_of(struct journal *journal)
{
    return CONTAINER_OF(journal, struct world, journal);
}

static int disk_full(struct error *err)
{
    return error_set(err, ERR_STATE_UNAVAILABLE, "the disk is full");
}

static struct claim *copy_claim(const struct claim *claim)
{
    struct claim *copy = xmalloc(sizeof(*copy));

    *copy = (struct claim){.table = xstrdup(claim->table),
                           .version = claim->version,
                           .digest = claim->digest,
                           .previous = claim->previous};
    buf_append(&copy->bytes, claim->bytes.data, claim->bytes.length);
    return copy;
}

static void mark_receipts(struct world *world, enum receipt_standing standing, bool erase)
{
    for (size_t i = 0; i < world->receipt_count; i++) {
        struct memory_receipt *kept = &world->receipts[i];
        if (digest_equal(&kept->receipt.commit, &world->claim->digest) &&
            kept->receipt.version == world->claim->version) {
            kept->receipt.standing = standing;
            kept->erased |= erase;
        }
    }
}

static struct memory_receipt *find_token(struct world *world, const struct digest *token)
{
    for (size_t i = 0; i < world->receipt_count; i++)
        if (!world->receipts[i].erased &&
            memcmp(&world->receipts[i].receipt.token, token, sizeof(*token)) == 0)
            return &world->receipts[i];
    return NULL;
}

static void keep_receipt(struct world *world, const struct receipt *receipt)
{
    struct memory_receipt *replaced = find_token(world, &receipt->token);

    if (replaced)
        replaced->erased = true;
    world->receipts = array_grow(world->receipts, world->receipt_count, &world->receipt_capacity,
                                 sizeof(*world->receipts));
    world->receipts[world->receipt_count++] = (struct memory_receipt){.receipt = *receipt};
}

static void apply(struct world *world, struct journal_write *write)
{
    if (world->claim && !world->claim_ended_lazily)
        mark_receipts(world, RECEIPT_UNSETTLED, false);
    claim_free(world->claim);
    world->claim = copy_claim(write->claim);
    world->claim_ended_lazily = false;

    for (size_t i = 0; i < write->receipt_count; i++) {
        struct receipt receipt = write->receipts[i];
        receipt.version = write->claim->version;
        receipt.commit = write->claim->digest;
        keep_receipt(world, &receipt);
    }
    write->applied = true;
}

static struct journal_write *begin_claim(struct journal *journal, const struct claim *claim,
                                         const struct receipt *receipts, size_t receipt_count)
{
    struct world *world = world_of(journal);
    struct journal_write *write = xmalloc(sizeof(*write));

    *write = (struct journal_write){claim, receipts, receipt_count, false};
    if (world_step(world) && world_random(world, 2) == 0)
        apply(world, write);
    return write;
}

static int await_claim(struct journal *journal, struct journal_write *write, struct error *err)
{
    struct world *world = world_of(journal);
    bool sound = world_step(world) && !world_fault(world);

    if (sound && !write->applied)
        apply(world, write);
    free(write);
    return world_step(world) && sound ? 0 : disk_full(err);
}

static void end_claim(struct journal *journal, const struct claim *claim, enum claim_end end)
{
    struct world *world = world_of(journal);

    if (!world_step(world) || world_fault(world) || !world->claim ||
        world->claim->version != claim->version ||
        !digest_equal(&world->claim->digest, &claim->digest))
        return;
    if (end == CLAIM_PUBLISHED &&
        (claim->version == 0 || seen_is_at(&world->seen, &claim->previous)))
        world->seen = (struct seen_version){claim->version, claim->mark};
    if (end == CLAIM_PUBLISHED && world_random(world, 2) == 0) {
        world->claim_ended_lazily = true;
    } else {
        if (end != CLAIM_PUBLISHED)
            mark_receipts(world, RECEIPT_ABANDONED, end != CLAIM_ABANDONED);
        claim_free(TAKE(world->claim));
    }
    world_step(world);
}

static int find_receipts(struct journal *journal, struct receipt *receipts, size_t count,
                         struct error *err)
{
    struct world *world = world_of(journal);

    if (!world_step(world) || world_fault(world))
        return disk_full(err);
    for (size_t i = 0; i < count; i++) {
        const struct memory_receipt *kept = find_token(world, &receipts[i].token);
        receipts[i].version = NO_VERSION;
        if (kept)
            receipts[i] = kept->receipt;
    }
    return 0;
}

static int has_receipt(struct journal *journal, UNUSED const char *table, int64_t version,
                       const struct digest *commit, bool *ret_found, struct error *err)
{
    struct world *world = world_of(journal);

    if (!world_step(world) || world_fault(world))
        return disk_full(err);
    *ret_found = false;
    for (size_t i = 0; i < world->receipt_count; i++)
        *ret_found |= !world->receipts[i].erased && world->receipts[i].receipt.version == version &&
                      digest_equal(&world->receipts[i].receipt.commit, commit);
    return 0;
}

static int keep_stray(struct journal *journal, UNUSED const char *table,
                      const struct stray_put *stray, struct error *err)
{
    struct world *world = world_of(journal);

    if (!world_step(world) || world_fault(world))
        return disk_full(err);
    world->stray = *stray;
    return 0;
}

static int find_stray(struct journal *journal, UNUSED const char *table, struct stray_put *stray,
                      struct error *err)
{
    struct world *world = world_of(journal);

    if (!world_step(world) || world_fault(world))
        return disk_full(err);
    *stray = world->stray;
    return 0;
}

static int condemn(struct journal *journal, UNUSED const char *table, UNUSED int64_t now_ms,
                   const struct buf *marks, struct error *err)
{
    struct world *world = world_of(journal);

    if (!world_step(world) || world_fault(world))
        return disk_full(err);
    buf_append(&world->condemned, marks->data, marks->length);
    return 0;
}

static int find_condemned(struct journal *journal, UNUSED const char *table,
                          UNUSED int64_t since_ms, struct buf *marks, struct error *err)
{
    struct world *world = world_of(journal);

    if (!world_step(world) || world_fault(world))
        return disk_full(err);
    buf_append(marks, world->condemned.data, world->condemned.length);
    return 0;
}

static int load_claims(struct journal *journal, struct claim_list *claims, UNUSED struct error *err)
{
    struct world *world = world_of(journal);

    if (world->claim)
        claim_list_add(claims, copy_claim(world->claim));
    return 0;
}

static int find_seen(struct journal *journal, UNUSED const char *table,
                     struct seen_version *ret_seen, struct error *err)
{
    struct world *world = world_of(journal);

    if (!world_step(world) || world_fault(world))
        return disk_full(err);
    *ret_seen = world->seen;
    return 0;
}

static int learn(struct journal *journal, UNUSED const char *table, const struct seen_version *seen,
                 const struct receipt *receipts, size_t count, struct error *err)
{
    struct world *world = world_of(journal);

    if (!world_step(world) || world_fault(world))
        return disk_full(err);
    for (size_t i = 0; i < count; i++)
        keep_receipt(world, &receipts[i]);
    world->seen = *seen;
    return world_step(world) && !world_fault(world) ? 0 : disk_full(err);
}

void world_copy_journal(struct world *to, const struct world *from)
{
    world_wipe_journal(to);
    to->claim = from->claim ? copy_claim(from->claim) : NULL;
    to->stray = from->stray;
    to->seen = from->seen;
    buf_append(&to->condemned, buf_text(&from->condemned), from->condemned.length);
    for (size_t i = 0; i < from->receipt_count; i++)
        if (!from->receipts[i].erased)
            keep_receipt(to, &from->receipts[i].receipt);
}

void world_wipe_journal(struct world *world)
{
    world->stray = (struct stray_put){0};
    world->seen = (struct seen_version){.version = NO_VERSION};
    claim_free(TAKE(world->claim));
    buf_done(&world->condemned);
    free(TAKE(world->receipts));
    world->receipt_count = 0;
    world->receipt_capacity = 0;
}

void world_journal_init(struct world *world)
{
    world->journal = (struct journal){begin_claim,    await_claim, end_claim,  find_receipts,
                                      has_receipt,    keep_stray,  find_stray, condemn,
                                      find_condemned, load_claims, find_seen,  learn};
    world_wipe_journal(world);
}
