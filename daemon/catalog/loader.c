#include "daemon/catalog/loader.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/location.h"
#include "lib/log.h"
#include "lib/text.h"
#include "proto/managed.h"

#define LAST_CHECKPOINT_BYTES_MAX (64 * KIB)
/* How far below an old version the first listing starts. Checkpoints are rarely further apart. */
#define LOOK_BACK_VERSIONS 500
#define CHECKPOINTS_TRIED_MAX 4

static bool refuses_managed;

void table_loads_refuse_managed(void)
{
    refuses_managed = true;
}

int table_loads_check(const json_t *protocol, struct error *err)
{
    return refuses_managed ? managed_check_absent(protocol, err) : 0;
}

void table_state_done(struct table_state *state)
{
    snapshot_unref(TAKE(state->snapshot));
}

struct version_time table_state_time(const struct table_state *state)
{
    bool stamped = snapshot_summary(state->snapshot)->in_commit_timestamps;

    return version_time_of(stamped ? state->anchor.stamp_ms : NO_STAMP,
                           state->anchor.info.modified_ms);
}

int table_not_found(const char *location, struct error *err)
{
    return error_set(err, ERR_TABLE_NOT_FOUND,
                     "there is no Delta table at %s: its %s has no commit", location, LOG_FOLDER);
}

static int finish(struct replay *replay, const struct log_anchor *anchor,
                  struct table_state *ret_state, struct error *err)
{
    replay_set_timestamp(replay,
                         version_time_of(anchor->stamp_ms, anchor->info.modified_ms).epoch_ms);
    if (replay_finish(replay, &ret_state->snapshot, err) < 0)
        return -1;
    if (table_loads_check(snapshot_summary(ret_state->snapshot)->protocol, err) < 0) {
        table_state_done(ret_state);
        return -1;
    }
    ret_state->anchor = *anchor;
    return 0;
}

struct load {
    const struct table_log *log;
    struct checkpoint_facts *origin; /* if set, tombstones are kept too */
    struct log_files files;
    int64_t version;

    /* One way to the version. */
    struct log_choice parts;
    struct log_choice steps;
    struct replay *replay;
    struct stored_object sidecar;
    struct log_anchor anchor;
};

static void load_done(struct load *load)
{
    log_files_done(&load->files);
    log_choice_done(&load->parts);
    log_choice_done(&load->steps);
    replay_free(load->replay);
    stored_object_done(&load->sidecar);
}

static char *url_of(const struct load *load, const struct log_file *file)
{
    if (file->name.kind == LOG_FILE_COMMIT)
        return log_commit_url(load->log->table, file->name.version);
    return xasprintf("%s/" LOG_FOLDER "/%s", load->log->table, file->text);
}

static int open_sidecar(void *context, const char *name, struct byte_source *ret_source,
                        struct error *err)
{
    struct load *load = context;
    char *url = xasprintf("%s/" LOG_FOLDER "/_sidecars/%s", load->log->table, path_base_name(name));

    stored_object_done(&load->sidecar);
    if (stored_object_open(&load->sidecar, load->log->store, url, SERIES_HEAD_BYTES_MIN, err) < 0)
        return -1;
    *ret_source = load->sidecar.source;
    return 0;
}

static bool is_json(const struct log_choice *parts)
{
    return text_ends_with(parts->items[0]->text, ".json");
}

static void note_naming(const struct log_file *file, struct checkpoint_facts *facts)
{
    facts->parts = file->name.parts;
    if (file->name.kind != LOG_FILE_CHECKPOINT_UUID)
        return;
    snprintf(facts->v2.name, sizeof(facts->v2.name), "%s", file->text);
    facts->v2.size_bytes = file->size;
    facts->v2.modified_ms = file->modified_ms;
}

static int read_checkpoint(struct load *load, struct error *err)
{
    const struct log_choice *parts = &load->parts;
    CLEANUP(freep) struct stored_object *objects = xcalloc(parts->count, sizeof(*objects));
    CLEANUP(freep) struct byte_source *sources = xcalloc(parts->count, sizeof(*sources));

    for (size_t i = 0; i < parts->count; i++) {
        stored_object_assume(&objects[i], load->log->store, url_of(load, parts->items[i]),
                             parts->items[i]->size);
        sources[i] = objects[i].source;
    }
    const struct checkpoint_files files = {
        .version = parts->items[0]->name.version,
        .parts = sources,
        .part_count = parts->count,
        .is_json = is_json(parts),
        .open_sidecar = open_sidecar,
        .context = load,
        .facts = load->origin,
    };
    int result = replay_checkpoint(load->replay, &files, err);
    for (size_t i = 0; i < parts->count; i++)
        stored_object_done(&objects[i]);
    if (load->origin)
        note_naming(parts->items[0], load->origin);
    return result;
}

static char *step_url(void *context, size_t index)
{
    const struct load *load = context;

    return url_of(load, load->steps.items[index]);
}

static int replay_step(void *context, size_t index, struct stored_object *object, struct error *err)
{
    struct load *load = context;
    const struct log_name *name = &load->steps.items[index]->name;
    bool is_commit = name->kind == LOG_FILE_COMMIT;

    if (is_commit && name->version == load->version)
        load->anchor = log_anchor_of(name->version, &object->head, &object->info);
    return replay_json(load->replay, name->version, is_commit ? name->version : name->last_version,
                       &object->source, err);
}

static int replay_way(struct load *load, struct table_state *ret_state, struct error *err)
{
    const struct object_series steps = {load->log->store, load->steps.count, step_url, replay_step,
                                        load};
    const struct log_file *listed = log_files_find(&load->files, load->version);

    replay_free(load->replay);
    load->replay = replay_new(load->log->table);
    if (load->origin) {
        replay_keep_tombstones(load->replay);
        *load->origin = (struct checkpoint_facts){.version = NO_VERSION};
    }
    load->anchor.version = NO_VERSION;
    if ((load->parts.count > 0 && read_checkpoint(load, err) < 0) ||
        stored_objects_visit(&steps, err) < 0)
        return -1;
    if (load->anchor.version == NO_VERSION &&
        table_log_anchor(load->log, load->version, &load->anchor, err) < 0)
        return -1;
    /* The anchor was read last, so if it is still the one listed, all came from one table. */
    if (!log_anchor_was_listed(&load->anchor, listed))
        return error_set(err, ERR_STORE_UNAVAILABLE,
                         "the log was replaced while it was being read");
    if (listed)
        load->anchor.info.modified_ms = listed->modified_ms;
    return finish(load->replay, &load->anchor, ret_state, err);
}

static bool uses_compaction(const struct log_choice *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        if (steps->items[i]->name.kind == LOG_FILE_COMPACTION)
            return true;
    return false;
}

/* Neither another checkpoint nor a longer listing would mend these. */
static bool is_final(const struct error *err)
{
    return err->kind->status >= 500 || err->kind == ERR_UNSUPPORTED_FEATURE;
}

/* From the checkpoint in `parts`, or from nothing. Returns the first version missing on the way, in
 * *ret_missing, without reading anything. */
static int load_from_parts(struct load *load, int64_t *ret_missing, struct table_state *ret_state,
                           struct error *err)
{
    int64_t from = load->parts.count > 0 ? load->parts.items[0]->name.version : NO_VERSION;

    *ret_missing = segment_steps(&load->files, from, load->version, true, &load->steps);
    if (*ret_missing == NO_VERSION && replay_way(load, ret_state, err) == 0)
        return 0;
    if ((*ret_missing == NO_VERSION && is_final(err)) || !uses_compaction(&load->steps) ||
        segment_steps(&load->files, from, load->version, false, &load->steps) != NO_VERSION)
        return -1;
    *ret_missing = NO_VERSION;
    return replay_way(load, ret_state, err);
}

static int refuse_version(const struct load *load, int64_t wanted, int64_t missing,
                          struct error *err)
{
    int64_t oldest = log_files_oldest(&load->files);
    int64_t newest = log_files_newest(&load->files);

    if (wanted != NEWEST_VERSION && oldest != NO_VERSION && (wanted < oldest || wanted > newest))
        return error_set(err, ERR_VERSION_NOT_FOUND,
                         "version %" PRId64 " is not in the log; it has versions %" PRId64
                         " to %" PRId64,
                         wanted, oldest, newest);
    if (wanted != NEWEST_VERSION && wanted > newest)
        return error_set(err, ERR_VERSION_NOT_FOUND,
                         "version %" PRId64 " does not exist; the newest is %" PRId64, wanted,
                         newest);
    return error_set(err, ERR_CORRUPT_LOG,
                     "the log of %s has a gap: %020" PRId64
                     ".json is missing, and no whole checkpoint covers it",
                     load->log->table, missing);
}

/* Tries the listing's checkpoints from the newest down, then none. Returns 1 if the listing has no
 * way to the version, and nothing was read. A failure is that of the first way tried. */
static int load_listed(struct load *load, int64_t *ret_missing, struct table_state *ret_state,
                       struct error *err)
{
    size_t cursor = 0;
    struct error later;

    for (int tried = 0; tried < CHECKPOINTS_TRIED_MAX; tried++) {
        bool has_checkpoint =
            segment_next_checkpoint(&load->files, load->version, &cursor, &load->parts);
        struct error *failure = tried == 0 ? err : &later;

        if (load_from_parts(load, ret_missing, ret_state, failure) == 0) {
            if (tried > 0)
                log_warning("passing over a checkpoint of %s: %s", load->log->table, err->message);
            return 0;
        }
        if (*ret_missing != NO_VERSION)
            return tried == 0 ? 1 : -1;
        if (is_final(failure))
            *err = *failure;
        /* A Parquet file that parses but says something wrong was not merely cut short. */
        if (is_final(failure) || !has_checkpoint ||
            (failure->kind == ERR_CORRUPT_LOG && !is_json(&load->parts)))
            break;
    }
    return -1;
}

static int64_t read_last_checkpoint(const struct table_log *log)
{
    CLEANUP(stored_object_done) struct stored_object hint = {0};
    struct error ignored; /* the listing does without it, or meets the same fault */

    if (stored_object_open(&hint, log->store,
                           xasprintf("%s/" LOG_FOLDER "/_last_checkpoint", log->table),
                           LAST_CHECKPOINT_BYTES_MAX, &ignored) < 0)
        return NO_VERSION;
    return last_checkpoint_version(buf_text(&hint.head), hint.head.length);
}

/* Lists the log from version `first` on. Returns 1 if a longer listing might help. */
static int load_from_listing(const struct table_log *log, int64_t first, int64_t wanted,
                             struct checkpoint_facts *origin, struct table_state *ret_state,
                             struct error *err)
{
    CLEANUP(load_done) struct load load = {.log = log, .origin = origin};
    bool whole = first <= 0;
    int64_t missing = NO_VERSION;

    if (table_log_list(log, first, whole ? INT64_MAX : wanted, &load.files, err) < 0)
        return -1;
    int64_t newest = log_files_newest(&load.files);
    if (newest == NO_VERSION)
        return whole ? table_not_found(log->table, err) : 1;

    load.version = wanted == NEWEST_VERSION ? newest : wanted;
    int result = load.version > newest ? 1 : load_listed(&load, &missing, ret_state, err);
    if (result > 0)
        return whole ? refuse_version(&load, wanted, missing, err) : 1;
    if (result < 0 && !whole && !is_final(err))
        return 1;
    if (result < 0 && err->kind == ERR_NOT_FOUND)
        return error_set(err, ERR_CORRUPT_LOG, "the log of %s lacks a file: %s", log->table,
                         err->message);
    return result < 0 ? error_wrap(err, "table %s", log->table) : 0;
}

static int load_table(const struct table_log *log, int64_t version, struct checkpoint_facts *origin,
                      struct table_state *ret_state, struct error *err)
{
    int64_t first =
        version == NEWEST_VERSION ? read_last_checkpoint(log) : version - LOOK_BACK_VERSIONS;
    int result = load_from_listing(log, first, version, origin, ret_state, err);

    return result > 0 ? load_from_listing(log, 0, version, origin, ret_state, err) : result;
}

int table_load(const struct table_log *log, int64_t version, struct table_state *ret_state,
               struct error *err)
{
    return load_table(log, version, NULL, ret_state, err);
}

int table_load_whole(const struct table_log *log, int64_t version, struct table_state *ret_state,
                     struct error *err)
{
    struct checkpoint_facts origin;

    return load_table(log, version, &origin, ret_state, err);
}

int table_load_with_origin(const struct table_log *log, int64_t version,
                           struct table_state *ret_state, struct checkpoint_facts *ret_origin,
                           struct error *err)
{
    return load_table(log, version, ret_origin, ret_state, err);
}

static int advance_state(void *context, int64_t version, struct stored_object *commit,
                         struct error *err)
{
    struct table_state *state = context;
    CLEANUP(replay_freep) struct replay *replay = replay_from(state->snapshot);
    struct log_anchor anchor = log_anchor_of(version, &commit->head, &commit->info);

    table_state_done(state);
    if (replay_json(replay, version, version, &commit->source, err) < 0)
        return -1;
    return finish(replay, &anchor, state, err);
}

int table_catch_up(const struct table_log *log, struct table_state *state, int64_t version,
                   struct error *err)
{
    const struct log_anchor start = state->anchor;
    struct log_anchor now;

    if (version <= start.version)
        return 0;
    int result = table_log_read(log, start.version + 1, version, advance_state, state, err);
    /* The commits may have come from a table that has replaced this one since it was listed. */
    if (result == 0)
        result = table_log_anchor(log, start.version, &now, err);
    if (result == 0 && !log_anchor_same_object(&start, &now))
        result = error_set(err, ERR_CORRUPT_LOG, "the log was replaced while it was being read");
    if (result < 0 && state->anchor.version != start.version)
        table_state_done(state);
    return result;
}

int table_refresh(const struct table_log *log, struct table_state *state, struct error *err)
{
    struct log_tail tail = {0};

    if (state->snapshot && table_log_check(log, &state->anchor, &tail, err) < 0)
        return -1;
    if (tail.intact && !tail.rewritten && table_catch_up(log, state, tail.newest, err) == 0)
        return 0;
    table_state_done(state);
    return table_load(log, NEWEST_VERSION, state, err);
}
