/* The routes for moving a table to deltad and away, and for checking that this is safe. */
#include "daemon/commit/bypass.h"
#include "daemon/commit/intake.h"
#include "daemon/commit/sequencer.h"
#include "daemon/fronts/rest/routes.h"

static void reply_changed(void *call, const struct table *table, const struct error *err)
{
    reply_table_change(call, 200, table, err);
}

static void drained(void *context, const struct commit_answer *answer)
{
    struct front_call *call = context;
    const struct table *table = NULL;

    if (answer->err) {
        call->err = *answer->err;
        error_prefix(&call->err,
                     "the table takes no new commit, but one may be in flight; ask again");
    }
    bool found = !answer->err && call_find_table(call, &table, &call->err) == 0;
    reply_changed(call, table, found ? NULL : &call->err);
}

/* The mode comes first, so that nothing new gets in behind the drain. */
static void closed(void *context, const struct table *table, const struct error *err)
{
    struct front_call *call = context;

    if (err)
        call_fail(call, err);
    else
        intake_drain(call->services, table->location, drained, call);
}

static int change_mode(struct front_call *call, enum table_mode mode, bool adopt, struct error *err)
{
    const struct table *table = NULL;

    if (call_find_table(call, &table, err) < 0)
        return -1;
    /* Other writers may have it by now. */
    if (table->mode == TABLE_RELEASED && mode != TABLE_RELEASED && !adopt)
        return table_check_open(table, err);
    catalog_set_mode(call->services->catalog, table, mode, adopt,
                     mode == TABLE_ACTIVE ? reply_changed : closed, call);
    return 0;
}

int post_freeze(struct front_call *call, struct error *err)
{
    return change_mode(call, TABLE_FROZEN, false, err);
}

int post_unfreeze(struct front_call *call, struct error *err)
{
    sequencer_distrust(call->services->sequencer, call->location);
    return change_mode(call, TABLE_ACTIVE, false, err);
}

int post_release(struct front_call *call, struct error *err)
{
    return change_mode(call, TABLE_RELEASED, false, err);
}

static int adopt_at_newest(struct front_call *call, struct error *err)
{
    sequencer_distrust(call->services->sequencer, call->location);
    return change_mode(call, TABLE_ACTIVE, true, err);
}

int post_adopt(struct front_call *call, struct error *err)
{
    return call_offload(call, call_find_newest, adopt_at_newest, err);
}

static int reply_found(struct front_call *call, UNUSED struct error *err)
{
    return call_reply(call, 200, json_incref(call->json));
}

static int find_bypasses(struct front_call *call, struct error *err)
{
    if (call_find_newest(call, err) < 0)
        return -1;
    /* A log shorter than the one adopted is another table's, all of it written since. */
    int64_t adopted = call->asked.version > call->newest_version ? NO_VERSION : call->asked.version;
    int64_t first = MAX(adopted, call->newest_version - call->asked.limit) + 1;
    return bypasses_find(catalog_state(call->services->catalog), &call->log, first,
                         call->newest_version, &call->json, err);
}

int get_bypasses(struct front_call *call, struct error *err)
{
    call->asked.version = catalog_find(call->services->catalog, call->name)->adopted_version;
    call->asked.limit = PAGE_ENTRIES_MAX;
    if (call_query_int(call, "limit", 1, PAGE_ENTRIES_MAX, &call->asked.limit, err) < 0)
        return -1;
    return call_offload(call, find_bypasses, reply_found, err);
}

static int probe(struct front_call *call, struct error *err)
{
    const struct storage *storage = call->storage;
    enum store_condition condition = CONDITION_IGNORED;
    bool consistent = false;

    if (owner_permit(storage->owner, &condition, err) < 0 ||
        store_probe(storage->store, storage->private_folder, &condition, err) < 0 ||
        store_probe_consistency(storage->store, storage->private_folder, &consistent, err) < 0)
        return -1;
    call->json = json_pack("{ss sb}", "conditional_put", store_condition_name(condition),
                           "consistent", consistent);
    return 0;
}

int post_probe(struct front_call *call, struct error *err)
{
    if (call_find_storage(call, err) < 0)
        return -1;
    return call_offload(call, probe, reply_found, err);
}
