#include "proto/replay.h"

#include <inttypes.h>

#include "proto/feed.h"

struct replay *replay_new(const char *table)
{
    struct replay *replay = xcalloc(1, sizeof(*replay));

    replay->next = xcalloc(1, sizeof(*replay->next));
    atomic_init(&replay->next->references, 1);
    replay->next->table = xstrdup(table);
    replay->next->summary.version = -1;
    return replay;
}

void replay_keep_tombstones(struct replay *replay)
{
    replay->next->keeps_tombstones = true;
}

void replay_drop_add_bodies(struct replay *replay)
{
    replay->drops_add_bodies = true;
}

void replay_free(struct replay *replay)
{
    if (!replay)
        return;
    snapshot_unref(replay->next);
    json_decref(replay->protocol);
    json_decref(replay->metadata);
    free(replay);
}

static int put(struct live_set *set, const struct action *action, struct error *err)
{
    struct live_entry entry = {
        .key = action->subject, .body = action->body, .number = action->number};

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

int replay_apply(struct replay *replay, const struct action *action, struct error *err)
{
    struct snapshot *next = replay->next;
    struct span key = action->subject;

    switch (action->kind) {
    case ACTION_REMOVE:
        live_set_remove(&next->files, key, action->vector_id);
        return 0;
    case ACTION_TXN:
        return put(&next->transactions, action, err);
    case ACTION_DOMAIN_METADATA:
        if (!value_is_true(value_member(action->body, "removed")))
            return put(&next->domains, action, err);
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
    case ACTION_UNKNOWN:
        return replay->visit_unknown ? replay->visit_unknown(replay->unknown_context, action, err)
                                     : 0;
    default:
        return 0;
    }
}

static int begin_step(struct replay *replay, int64_t version, struct error *err)
{
    int64_t reached = replay->next->summary.version;

    if (version - 1 != reached)
        return error_set(err, ERR_CORRUPT_LOG,
                         "version %" PRId64 " is missing from the log; found version %" PRId64,
                         reached + 1, version);
    replay->has_commit_timestamp = false;
    return 0;
}

void replay_end_step(struct replay *replay, int64_t version)
{
    struct snapshot *next = replay->next;

    live_set_seal(&next->files);
    live_set_seal(&next->transactions);
    live_set_seal(&next->domains);
    live_set_seal(&next->tombstones);
    next->summary.version = version;
}

static int read_commit(const struct byte_source *source, int64_t offset, size_t length,
                       struct buf *out, UNUSED struct error *err)
{
    const struct log_commit *commit = source->context;

    buf_append(out, commit->data + offset, length);
    return 0;
}

int replay_commit(struct replay *replay, const struct log_commit *commit, struct error *err)
{
    struct log_commit copy = *commit;
    struct byte_source source = {"commit", (int64_t)commit->length, read_commit, &copy};

    if (begin_step(replay, commit->version, err) < 0)
        return -1;
    if (feed_lines(&source, 1, replay, err) < 0)
        return error_wrap(err, "version %" PRId64, commit->version);
    replay_end_step(replay, commit->version);
    replay_set_timestamp(replay, commit->modified_ms);
    return 0;
}

int replay_json(struct replay *replay, int64_t first, int64_t last,
                const struct byte_source *source, struct error *err)
{
    if (begin_step(replay, first, err) < 0)
        return -1;
    if (feed_lines(source, FEED_WORKERS_MAX, replay, err) < 0)
        return error_wrap(err, "%s", source->name);
    replay->has_commit_timestamp &= first == last;
    replay_end_step(replay, last);
    return 0;
}

void replay_set_timestamp(struct replay *replay, int64_t timestamp_ms)
{
    replay->next->summary.timestamp_ms = timestamp_ms;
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
    summary->num_records =
        next->files.uncounted > 0 ? -1 : (int64_t)MIN(next->files.rows, INT64_MAX);
    summary->in_commit_timestamps = next->config->active & FEATURE_IN_COMMIT_TIMESTAMP;
    summary->timestamps_since_version =
        property_number(next->config->properties, PROPERTY_TIMESTAMPS_SINCE_VERSION, 0);
    if (replay->has_commit_timestamp && summary->in_commit_timestamps)
        summary->timestamp_ms = replay->commit_timestamp_ms;
    *ret_snapshot = TAKE(replay->next);
    return 0;
}

struct replay *replay_from(struct snapshot *base)
{
    struct replay *replay = replay_new(base->table);
    struct snapshot *next = replay->next;

    replay->protocol = json_incref(base->config->protocol_action);
    replay->metadata = json_incref(base->config->metadata_action);
    next->summary.version = base->summary.version;
    next->config = table_config_ref(base->config);
    next->files = live_set_share(&base->files);
    next->transactions = live_set_share(&base->transactions);
    next->domains = live_set_share(&base->domains);
    next->keeps_tombstones = base->keeps_tombstones;
    next->tombstones = live_set_share(&base->tombstones);
    next->summary.timestamp_ms = base->summary.timestamp_ms;
    return replay;
}

int snapshot_advance(struct snapshot *base, const struct log_commit *commit,
                     struct snapshot **ret_snapshot, struct error *err)
{
    CLEANUP(replay_freep) struct replay *replay = replay_from(base);

    if (replay_commit(replay, commit, err) < 0)
        return -1;
    return replay_finish(replay, ret_snapshot, err);
}
