#include "daemon/catalog/loader.h"

#include <inttypes.h>
#include <strings.h>

void table_state_done(struct table_state *state)
{
    snapshot_unref(TAKE(state->snapshot));
}

int64_t table_state_timestamp_ms(const struct table_state *state)
{
    const struct snapshot_summary *summary = snapshot_summary(state->snapshot);
    const json_t *properties = json_object_get(summary->metadata, "configuration");
    const char *stamped = json_get_text(properties, "delta.enableInCommitTimestamps");

    return stamped && strcasecmp(stamped, "true") == 0 ? summary->timestamp_ms
                                                       : state->anchor.info.modified_ms;
}

int table_not_found(const char *location, struct error *err)
{
    return error_set(err, ERR_TABLE_NOT_FOUND,
                     "there is no Delta table at %s: its %s has no commit", location, LOG_FOLDER);
}

static struct log_anchor anchor_of(const struct log_commit *commit, const struct store_info *info)
{
    return (struct log_anchor){commit->version, true, digest_of(commit->data, commit->length),
                               *info};
}

/* A commit that was listed, or that a later one implies, has to be there. */
static int blame_gap(const struct table_log *log, struct error *err)
{
    if (err->kind == ERR_NOT_FOUND)
        return error_set(err, ERR_CORRUPT_LOG, "the log of %s has a gap: %s", log->table,
                         err->message);
    return error_wrap(err, "table %s", log->table);
}

struct load {
    struct replay *replay;
    int64_t version;
    struct log_anchor anchor;
};

static int replay_next(void *context, const struct log_commit *commit,
                       const struct store_info *info, struct error *err)
{
    struct load *load = context;

    if (commit->version == load->version)
        load->anchor = anchor_of(commit, info);
    return replay_commit(load->replay, commit, err);
}

int table_load(const struct table_log *log, int64_t version, struct table_state *ret_state,
               struct error *err)
{
    CLEANUP(log_files_done) struct log_files files = {0};

    if (table_log_list(log, 0, INT64_MAX, &files, err) < 0)
        return -1;
    if (files.count == 0)
        return table_not_found(log->table, err);
    int64_t newest = files.items[files.count - 1].name.version;
    if (version != NEWEST_VERSION && version > newest)
        return error_set(err, ERR_VERSION_NOT_FOUND,
                         "version %" PRId64 " does not exist; the newest is %" PRId64, version,
                         newest);
    if (files.items[0].name.version > 0)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "the log of %s starts at version %" PRId64
                         ", and deltad does not read checkpoints",
                         log->table, files.items[0].name.version);

    CLEANUP(replay_freep) struct replay *replay = replay_new(log->table);
    struct load load = {.replay = replay, .version = MIN(version, newest)};
    if (table_log_read(log, 0, load.version, replay_next, &load, err) < 0 ||
        replay_finish(replay, &ret_state->snapshot, err) < 0)
        return blame_gap(log, err);
    ret_state->anchor = load.anchor;
    for (size_t i = 0; i < files.count; i++)
        if (files.items[i].name.version == load.version)
            ret_state->anchor.info.modified_ms = files.items[i].info.modified_ms;
    return 0;
}

static int advance_state(void *context, const struct log_commit *commit,
                         const struct store_info *info, struct error *err)
{
    struct table_state *state = context;
    struct snapshot *next = NULL;

    if (snapshot_advance(state->snapshot, commit, &next, err) < 0)
        return -1;
    table_state_done(state);
    *state = (struct table_state){next, anchor_of(commit, info)};
    return 0;
}

int table_catch_up(const struct table_log *log, struct table_state *state, int64_t version,
                   struct error *err)
{
    if (table_log_read(log, state->anchor.version + 1, version, advance_state, state, err) < 0)
        return blame_gap(log, err);
    return 0;
}
