#include "proto/snapshot.h"

#include <inttypes.h>

#include "proto/action.h"
#include "proto/path.h"
#include "proto/snapshot_state.h"

struct replay {
    struct snapshot *next; /* in the making, and seen by nobody else */
    json_t *protocol;
    json_t *metadata;
    bool has_commit_timestamp; /* of the last commit */
    int64_t commit_timestamp_ms;
    struct buf scratch;
};

struct replay *replay_new(const char *table)
{
    struct replay *replay = xcalloc(1, sizeof(*replay));

    replay->next = xcalloc(1, sizeof(*replay->next));
    atomic_init(&replay->next->references, 1);
    replay->next->table = xstrdup(table);
    replay->next->summary.version = -1;
    return replay;
}

void replay_free(struct replay *replay)
{
    if (!replay)
        return;
    snapshot_unref(replay->next);
    json_decref(replay->protocol);
    json_decref(replay->metadata);
    buf_done(&replay->scratch);
    free(replay);
}

static int put(struct live_set *set, struct span key, const struct action *action,
               struct error *err)
{
    struct live_entry entry = {key, action->vector_id, action->body, action->number};

    if (!live_set_put(set, &entry))
        return error_set(err, ERR_TOO_LARGE, "the action, or the table, is too large to hold");
    return 0;
}

static int replace_body(json_t **body, const struct action *action, struct error *err)
{
    json_decref(*body);
    *body = json_parse_lenient(action->body);
    if (!*body)
        return error_set(err, ERR_CORRUPT_LOG, "%s cannot be read", action_name(action->kind));
    return 0;
}

static int apply_action(void *context, const struct action *action, struct error *err)
{
    struct replay *replay = context;
    struct snapshot *next = replay->next;
    struct span key = action->subject;

    if (action_is_file(action->kind))
        key = path_key(next->table, action->subject, &replay->scratch).text;
    switch (action->kind) {
    case ACTION_ADD:
        return put(&next->files, key, action, err);
    case ACTION_REMOVE:
        live_set_remove(&next->files, key, action->vector_id);
        return 0;
    case ACTION_TXN:
        return put(&next->transactions, key, action, err);
    case ACTION_DOMAIN_METADATA:
        if (!value_is_true(value_member(action->body, "removed")))
            return put(&next->domains, key, action, err);
        live_set_remove(&next->domains, key, (struct span){0});
        return 0;
    case ACTION_PROTOCOL:
        return replace_body(&replay->protocol, action, err);
    case ACTION_METADATA:
        return replace_body(&replay->metadata, action, err);
    case ACTION_COMMIT_INFO:
        replay->has_commit_timestamp |= value_to_int64(
            value_member(action->body, "inCommitTimestamp"), &replay->commit_timestamp_ms);
        return 0;
    default:
        return 0;
    }
}

int replay_commit(struct replay *replay, const struct log_commit *commit, struct error *err)
{
    struct snapshot *next = replay->next;

    if (commit->version != next->summary.version + 1)
        return error_set(err, ERR_CORRUPT_LOG,
                         "version %" PRId64 " is missing from the log; found version %" PRId64,
                         next->summary.version + 1, commit->version);
    replay->has_commit_timestamp = false;
    if (actions_read((struct span){commit->data, commit->length}, apply_action, replay, err) < 0)
        return error_wrap(err, "version %" PRId64, commit->version);

    live_set_seal(&next->files);
    live_set_seal(&next->transactions);
    live_set_seal(&next->domains);
    next->summary.version = commit->version;
    next->summary.timestamp_ms = commit->modified_ms;
    return 0;
}

int replay_finish(struct replay *replay, struct snapshot **ret_snapshot, struct error *err)
{
    struct snapshot *next = replay->next;
    struct snapshot_summary *summary = &next->summary;

    if (!replay->protocol || !replay->metadata)
        return error_set(err, ERR_CORRUPT_LOG, "the log has no %s action",
                         replay->protocol ? "metaData" : "protocol");
    if (!next->config || next->config->protocol_action != replay->protocol ||
        next->config->metadata_action != replay->metadata) {
        if (protocol_check_readable(replay->protocol, err) < 0)
            return -1;
        table_config_unref(next->config);
        next->config = table_config_new(replay->protocol, replay->metadata);
    }

    summary->protocol = next->config->protocol_action;
    summary->metadata = next->config->metadata_action;
    summary->num_files = next->files.count;
    summary->size_bytes = (int64_t)MIN(next->files.total, INT64_MAX);
    if (replay->has_commit_timestamp && (next->config->active & FEATURE_IN_COMMIT_TIMESTAMP))
        summary->timestamp_ms = replay->commit_timestamp_ms;
    *ret_snapshot = TAKE(replay->next);
    return 0;
}

int snapshot_advance(struct snapshot *base, const struct log_commit *commit,
                     struct snapshot **ret_snapshot, struct error *err)
{
    CLEANUP(replay_freep) struct replay *replay = replay_new(base->table);
    struct snapshot *next = replay->next;

    replay->protocol = json_incref(base->config->protocol_action);
    replay->metadata = json_incref(base->config->metadata_action);
    next->summary.version = base->summary.version;
    next->config = table_config_ref(base->config);
    next->files = live_set_share(&base->files);
    next->transactions = live_set_share(&base->transactions);
    next->domains = live_set_share(&base->domains);
    if (replay_commit(replay, commit, err) < 0)
        return -1;
    return replay_finish(replay, ret_snapshot, err);
}

struct snapshot *snapshot_ref(struct snapshot *snapshot)
{
    if (snapshot)
        atomic_fetch_add(&snapshot->references, 1);
    return snapshot;
}

void snapshot_unref(struct snapshot *snapshot)
{
    if (!snapshot || atomic_fetch_sub(&snapshot->references, 1) > 1)
        return;
    live_set_done(&snapshot->files);
    live_set_done(&snapshot->transactions);
    live_set_done(&snapshot->domains);
    table_config_unref(snapshot->config);
    free(snapshot->table);
    free(snapshot);
}

const struct snapshot_summary *snapshot_summary(const struct snapshot *snapshot)
{
    return &snapshot->summary;
}

size_t snapshot_memory(const struct snapshot *snapshot)
{
    return sizeof(*snapshot) + snapshot->config->memory_bytes + snapshot->files.memory_bytes +
           snapshot->transactions.memory_bytes + snapshot->domains.memory_bytes;
}

bool snapshot_write_files(const struct snapshot *snapshot, size_t *cursor, size_t bytes_wanted,
                          struct buf *out)
{
    size_t start = out->length;
    struct live_entry file;

    while (live_set_next(&snapshot->files, cursor, &file)) {
        buf_append(out, file.body.data, file.body.length);
        buf_putc(out, '\n');
        if (out->length - start >= bytes_wanted)
            return true;
    }
    return false;
}
