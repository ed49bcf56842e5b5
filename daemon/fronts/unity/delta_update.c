/* The /delta/v1 update. The log is the only record of a table, so the actions that come with a
 * commit repeat what its file says, and only the file is read. */
#include <inttypes.h>
#include <strings.h>

#include "daemon/catalog/reader.h"
#include "daemon/commit/intake.h"
#include "daemon/fronts/unity/delta_body.h"
#include "daemon/fronts/unity/delta_request.h"
#include "daemon/fronts/unity/routes.h"
#include "proto/alter.h"

static const struct table_update *update_of(const struct front_call *call)
{
    return api_of(call)->own;
}

static int64_t version_of(const struct front_call *call)
{
    return snapshot_summary(call->state.snapshot)->version;
}

static void reloaded(void *context, const struct table_state *state, const struct error *err)
{
    struct front_call *call = context;

    if (state) {
        table_state_done(&call->state);
        call->state = (struct table_state){snapshot_ref(state->snapshot), state->anchor};
    }
    if (err || reply_delta_table(call, &call->err) < 0)
        call_fail_unsure(call, err ? err : &call->err);
}

/* Not call_with_newest(), whose failure would read as the commit's. */
static int reply_changed_table(struct front_call *call, UNUSED struct error *err)
{
    const struct snapshot_query query = {
        .storage = call->storage, .table = call->location, .at = NEWEST_VERSION};

    readers_get(call->services->readers, &query, reloaded, call);
    return 0;
}

static int check_etag(const struct front_call *call, struct error *err)
{
    const char *asked = update_of(call)->etag;

    if (asked && !text_equal(asked, delta_etag(call->state.snapshot).text))
        return error_set(err, ERR_TABLE_CHANGED,
                         "assert-etag failed: %s has changed since it was loaded", call->name);
    return 0;
}

static int add_commit(struct front_call *call)
{
    return call_commit_staged(call, &update_of(call)->commit, reply_changed_table);
}

/* The etag is tested on the version before the commit's, so nothing can come between the two. A
 * commit whose version exists is a retry or has lost, and the sequencer tells which. */
static int add_commit_if_unchanged(struct front_call *call, struct error *err)
{
    int64_t version = update_of(call)->commit.version;

    if (version - 1 > version_of(call))
        return error_set(err, ERR_VERSION_GAP,
                         "version %" PRId64
                         " would leave a gap: the next version of %s is %" PRId64,
                         version, call->name, version_of(call) + 1);
    if (version > version_of(call) && check_etag(call, err) < 0)
        return -1;
    return add_commit(call);
}

/* Leaves `body` empty if there is nothing to commit. */
static int draw_up_changes(struct front_call *call, struct error *err)
{
    json_auto_t *changes = NULL;
    json_auto_t *request = NULL;

    buf_truncate(&call->body, 0);
    if (table_update_compare(update_of(call), call->state.snapshot, &changes, err) < 0)
        return -1;
    if (json_object_size(changes) == 0)
        return 0;
    if (alter_request(call->state.snapshot, changes, &request, err) < 0)
        return -1;
    json_append(&call->body, request);
    return 0;
}

static void altered(void *call, const struct commit_answer *answer)
{
    const struct error *err = answer->err;
    struct error changed;

    if (err && (err->kind == ERR_METADATA_CHANGED || err->kind == ERR_PROTOCOL_CHANGED)) {
        error_format(&changed, ERR_TABLE_CHANGED, "%s", err->message);
        call_fail(call, &changed);
    } else {
        call_committed(call, answer);
    }
}

static int commit_changes(struct front_call *call, struct error *err)
{
    const struct commit_request request = {
        .front = FRONT_UNITY, .principal = call->principal, .table = call->location};

    if (call->body.length == 0) {
        api_of(call)->effect = EFFECT_NONE;
        return reply_delta_table(call, err);
    }
    call->then = reply_changed_table;
    intake_commit(call->services, &request, &call->body, altered, call);
    return 0;
}

static int update_without_commit(struct front_call *call, struct error *err)
{
    const json_t *published = update_of(call)->values[UPDATE_PUBLISHED_VERSION];
    const json_t *reported = update_of(call)->values[UPDATE_SNAPSHOT_VERSION];

    if (check_etag(call, err) < 0 ||
        check_published(json_integer_value(published ? published : reported), version_of(call),
                        err) < 0)
        return -1;
    if (!reported)
        return call_offload(call, draw_up_changes, commit_changes, err);
    /* The update describes a version of the log, which may have been overtaken since. */
    api_of(call)->effect = EFFECT_NONE;
    return reply_delta_table(call, err);
}

int post_delta_update(struct front_call *call, struct error *err)
{
    struct table_update *update = xcalloc(1, sizeof(*update));
    const struct table *table = NULL;

    api_own(call, update, free);
    if (table_update_read(call->json, update, err) < 0 || call_find_table(call, &table, err) < 0)
        return -1;
    if (strcasecmp(update->uuid, table->id.text) != 0)
        return error_set(err, ERR_TABLE_CHANGED,
                         "assert-table-uuid failed: %s has the id %s, not %.100s", call->name,
                         table->id.text, update->uuid);
    if ((update->values[UPDATE_ADD_COMMIT] || update->values[UPDATE_PUBLISHED_VERSION]) &&
        check_managed(table, err) < 0)
        return -1;
    if (update->values[UPDATE_SNAPSHOT_VERSION] && table->managed)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "update-metadata-snapshot-version is for external tables");

    if (!update->commit.file_name)
        return call_with_newest(call, update_without_commit);
    return update->etag ? call_with_newest(call, add_commit_if_unchanged) : add_commit(call);
}
