#include "proto/checkpoint.h"

#include <inttypes.h>

#include "lib/text.h"
#include "lib/uri.h"
#include "proto/feed.h"

#define SIDECARS_MAX 1000000

/* The actions that only a V2 checkpoint has. */
struct v2_actions {
    int64_t version;
    bool has_metadata;
    struct text_list sidecars;
};

static void v2_actions_done(struct v2_actions *v2)
{
    text_list_done(&v2->sidecars);
}

/* A sidecar is always in the table's own folder of them, so only its name counts. That also keeps
 * a copied table readable when its writer gave absolute paths. */
static int note_sidecar(struct v2_actions *v2, struct span body, struct error *err)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    struct span path = value_member(body, "path");

    if (!value_is_string(path))
        return error_set(err, ERR_CORRUPT_LOG, "sidecar: 'path' must be a string");
    path = value_text(path, &scratch);
    const char *slash = memrchr(path.data, '/', path.length);
    size_t start = slash ? (size_t)(slash - path.data) + 1 : 0;
    CLEANUP(freep) char *name = uri_decode(path.data + start, path.length - start);

    if (!name || name[strspn(name, ".")] == '\0' || strchr(name, '/'))
        return error_set(err, ERR_CORRUPT_LOG, "sidecar: '%.*s' names no file",
                         (int)MIN(path.length, 300), path.data);
    if (v2->sidecars.count >= SIDECARS_MAX)
        return error_set(err, ERR_CORRUPT_LOG, "there are more than %d sidecars", SIDECARS_MAX);
    text_list_add(&v2->sidecars, TAKE(name));
    return 0;
}

static int note_metadata(struct v2_actions *v2, struct span body, struct error *err)
{
    int64_t version = 0;

    if (!value_to_int64(value_member(body, "version"), &version))
        return error_set(err, ERR_CORRUPT_LOG, "checkpointMetadata: 'version' must be an integer");
    if (version != v2->version)
        return error_set(err, ERR_CORRUPT_LOG,
                         "checkpointMetadata is of version %" PRId64 ", not %" PRId64, version,
                         v2->version);
    v2->has_metadata = true;
    return 0;
}

static int note_v2_action(void *context, const struct action *action, struct error *err)
{
    if (span_equal(action->name, span_of("sidecar")))
        return note_sidecar(context, action->body, err);
    if (span_equal(action->name, span_of("checkpointMetadata")))
        return note_metadata(context, action->body, err);
    return 0;
}

static int read_parts(struct replay *replay, const struct checkpoint_files *files,
                      struct error *err)
{
    for (size_t i = 0; i < files->part_count; i++) {
        const struct byte_source *part = &files->parts[i];

        if (!files->is_json && feed_rows(part, ROWS_ALL, replay, err) < 0)
            return -1;
        if (files->is_json && feed_lines(part, FEED_WORKERS_MAX, replay, err) < 0)
            return error_wrap(err, "%s", part->name);
    }
    return 0;
}

static const char *missing_action(const struct replay *replay, const struct checkpoint_files *files,
                                  const struct v2_actions *v2)
{
    if (!replay->protocol)
        return "protocol";
    if (!replay->metadata)
        return "metaData";
    if (!v2->has_metadata && (files->is_json || v2->sidecars.count > 0))
        return "checkpointMetadata";
    return NULL;
}

static int read_top_level(struct replay *replay, const struct checkpoint_files *files,
                          struct v2_actions *v2, struct error *err)
{
    replay->visit_unknown = note_v2_action;
    replay->unknown_context = v2;
    int result = read_parts(replay, files, err);
    replay->visit_unknown = NULL;
    replay->unknown_context = NULL;
    if (result < 0)
        return -1;

    const char *missing = missing_action(replay, files, v2);
    if (missing)
        return error_set(err, ERR_CORRUPT_LOG, "%s: the checkpoint has no %s action",
                         files->part_count > 0 ? files->parts[0].name : "no file", missing);
    return 0;
}

int checkpoint_list_sidecars(struct replay *replay, const struct checkpoint_files *files,
                             struct text_list *names, struct error *err)
{
    CLEANUP(v2_actions_done) struct v2_actions v2 = {.version = files->version};

    if (read_top_level(replay, files, &v2, err) < 0)
        return -1;
    for (size_t i = 0; i < v2.sidecars.count; i++)
        text_list_add(names, TAKE(v2.sidecars.items[i]));
    return 0;
}

int replay_checkpoint(struct replay *replay, const struct checkpoint_files *files,
                      struct error *err)
{
    CLEANUP(v2_actions_done) struct v2_actions v2 = {.version = files->version};
    int64_t size_bytes = 0;

    if (read_top_level(replay, files, &v2, err) < 0)
        return -1;
    for (size_t i = 0; i < files->part_count; i++)
        size_bytes += files->parts[i].size;
    for (size_t i = 0; i < v2.sidecars.count; i++) {
        struct byte_source sidecar;

        if (files->open_sidecar(files->context, v2.sidecars.items[i], &sidecar, err) < 0 ||
            feed_rows(&sidecar, ROWS_ONLY_FILES, replay, err) < 0)
            return -1;
        size_bytes += sidecar.size;
    }
    if (files->facts)
        *files->facts = (struct checkpoint_facts){.version = files->version,
                                                  .actions = replay->action_count,
                                                  .add_files = replay->next->files.count,
                                                  .size_bytes = size_bytes};
    replay->has_commit_timestamp = false;
    replay_end_step(replay, files->version);
    return 0;
}
