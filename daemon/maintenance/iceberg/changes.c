#include "daemon/maintenance/iceberg/changes.h"

#include "daemon/maintenance/deleting/commit_walk.h"
#include "proto/path.h"

/* Of one file. It follows the rules of proto/live_set.h. */
struct change {
    uint64_t hash;
    struct buf add; /* the body of the live one; else empty */
    struct buf vector_id;
    int64_t added_in;
};

void changes_done(struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        buf_done(&changes->files[i]->add);
        buf_done(&changes->files[i]->vector_id);
        free(changes->files[i]);
    }
    free(changes->files);
    map_done(&changes->by_url);
    json_decref(changes->protocol);
    json_decref(changes->metadata);
    *changes = (struct changes){0};
}

char *file_action_url(const char *table, const struct action *action, bool *ret_foreign)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    struct file_key key = path_key(table, action->subject, &scratch);
    struct buf url = {0};

    if (!key.foreign)
        buf_printf(&url, "%s/", table);
    buf_append(&url, key.text.data, key.text.length);
    if (ret_foreign)
        *ret_foreign = key.foreign;
    return buf_take(&url);
}

static struct change *add_change(struct changes *changes, const char *url)
{
    struct change *change = xmalloc(sizeof(*change));

    *change = (struct change){.hash = iceberg_url_hash(span_of(url)), .added_in = NO_VERSION};
    changes->files =
        array_grow(changes->files, changes->count, &changes->capacity, sizeof(struct change *));
    changes->files[changes->count++] = change;
    map_put(&changes->by_url, url, change);
    return change;
}

static void note_file(struct changes *changes, const struct action *action)
{
    CLEANUP(freep) char *url = file_action_url(changes->table, action, NULL);
    struct change *change = map_get(&changes->by_url, url);

    changes->changes_data |= action->data_change;
    if (!change && action->kind == ACTION_REMOVE && action->vector_id.length > 0)
        return;
    if (!change)
        change = add_change(changes, url);
    if (action->kind == ACTION_ADD) {
        buf_done(&change->add);
        buf_done(&change->vector_id);
        buf_append(&change->add, action->body.data, action->body.length);
        buf_append(&change->vector_id, action->vector_id.data, action->vector_id.length);
        change->added_in = changes->version;
    } else if (change->added_in != changes->version &&
               span_equal(span_of_buf(&change->vector_id), action->vector_id)) {
        buf_done(&change->add);
    }
}

static int replace_body(json_t **body, const struct action *action, struct error *err)
{
    json_decref(*body);
    *body = json_parse_lenient(action->body);
    return *body ? 0 : error_set(err, ERR_CORRUPT_LOG, "an action cannot be read");
}

static bool is_vacuum(struct span commit_info)
{
    struct span operation = value_member(commit_info, "operation");

    return span_equal(operation, span_of("\"VACUUM START\"")) ||
           span_equal(operation, span_of("\"VACUUM END\""));
}

static int note_action(void *context, const struct action *action, struct error *err)
{
    struct changes *changes = context;

    if (action->kind == ACTION_PROTOCOL)
        return replace_body(&changes->protocol, action, err);
    if (action->kind == ACTION_METADATA)
        return replace_body(&changes->metadata, action, err);
    if (action->kind == ACTION_ADD || action->kind == ACTION_REMOVE)
        note_file(changes, action);
    else if (action->kind == ACTION_COMMIT_INFO)
        changes->has_vacuum |= is_vacuum(action->body);
    return 0;
}

static void note_end(void *context, int64_t version)
{
    ((struct changes *)context)->version = version + 1;
}

int changes_read(struct changes *changes, const struct task *task, int64_t first, int64_t last,
                 struct error *err)
{
    struct commit_walk walk = {
        .task = task, .visit = note_action, .context = changes, .finished = note_end};

    changes->table = task->log.table;
    changes->version = first;
    return commits_walk(&walk, first, last, err);
}

bool changes_displace(const struct changes *changes, struct span url)
{
    CLEANUP(freep) char *key = xmemdup(url.data, url.length);

    return map_get(&changes->by_url, key) != NULL;
}

bool changes_may_displace_from(const struct changes *changes,
                               const struct iceberg_manifest *manifest)
{
    for (size_t i = 0; i < changes->count; i++)
        if (iceberg_manifest_may_list(manifest, changes->files[i]->hash))
            return true;
    return false;
}

int changes_each_add(const struct changes *changes, action_visitor *visit, void *context,
                     struct error *err)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct buf *add = &changes->files[i]->add;

        if (add->length > 0 &&
            actions_read_file(ACTION_ADD, span_of_buf(add), visit, context, err) < 0)
            return -1;
    }
    return 0;
}
