#include "proto/snapshot.h"

#include <assert.h>

#include "proto/snapshot_state.h"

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
    live_set_done(&snapshot->tombstones);
    table_config_unref(snapshot->config);
    free(snapshot->table);
    free(snapshot);
}

const struct snapshot_summary *snapshot_summary(const struct snapshot *snapshot)
{
    return &snapshot->summary;
}

json_t *snapshot_transactions(const struct snapshot *snapshot)
{
    json_t *versions = json_object();
    struct live_entry entry;

    for (size_t cursor = 0; live_set_next(&snapshot->transactions, &cursor, &entry);)
        json_object_setn_new(versions, entry.key.data, entry.key.length,
                             json_integer(entry.number));
    return versions;
}

json_t *snapshot_domains(const struct snapshot *snapshot)
{
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};
    json_t *domains = json_object();
    struct live_entry entry;

    for (size_t cursor = 0; live_set_next(&snapshot->domains, &cursor, &entry);) {
        live_entry_unpack(&entry, &unpacker);
        json_t *configuration = json_parse_lenient(value_member(entry.body, "configuration"));
        json_object_setn_new(domains, entry.key.data, entry.key.length,
                             configuration ? configuration : json_null());
    }
    return domains;
}

size_t snapshot_memory(const struct snapshot *snapshot)
{
    return sizeof(*snapshot) + snapshot->config->memory_bytes + snapshot->files.memory_bytes +
           snapshot->transactions.memory_bytes + snapshot->domains.memory_bytes +
           snapshot->tombstones.memory_bytes;
}

bool snapshot_write_files(const struct snapshot *snapshot, size_t *cursor, size_t bytes_wanted,
                          struct buf *out)
{
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};
    size_t start = out->length;
    struct live_entry file;

    while (live_set_next(&snapshot->files, cursor, &file)) {
        live_entry_unpack(&file, &unpacker);
        buf_append(out, file.body.data, file.body.length);
        buf_putc(out, '\n');
        if (out->length - start >= bytes_wanted)
            return true;
    }
    return false;
}

bool snapshot_is_tombstone(const struct snapshot *snapshot, const struct live_entry *entry)
{
    struct span path = {entry->key.data, (size_t)entry->number};
    size_t skipped = MIN(path.length + 1, entry->key.length);
    struct span vector_id = {entry->key.data + skipped, entry->key.length - skipped};
    struct live_entry file;

    return !live_set_find(&snapshot->files, path, &file) || !span_equal(file.variant, vector_id);
}

static int visit_files(const struct snapshot *snapshot, enum action_kind kind,
                       action_visitor *visit, void *context, struct error *err)
{
    const struct live_set *set = kind == ACTION_ADD ? &snapshot->files : &snapshot->tombstones;
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};
    struct live_entry entry;

    for (size_t cursor = 0; live_set_next(set, &cursor, &entry);) {
        if (kind == ACTION_REMOVE && !snapshot_is_tombstone(snapshot, &entry))
            continue;
        live_entry_unpack(&entry, &unpacker);
        if (actions_read_file(kind, entry.body, visit, context, err) < 0)
            return -1;
    }
    return 0;
}

int snapshot_each_file(const struct snapshot *snapshot, action_visitor *visit, void *context,
                       struct error *err)
{
    return visit_files(snapshot, ACTION_ADD, visit, context, err);
}

int snapshot_each_tombstone(const struct snapshot *snapshot, action_visitor *visit, void *context,
                            struct error *err)
{
    assert(snapshot->keeps_tombstones);
    return visit_files(snapshot, ACTION_REMOVE, visit, context, err);
}
