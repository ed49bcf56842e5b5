#include "proto/snapshot.h"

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
           snapshot->transactions.memory_bytes + snapshot->domains.memory_bytes;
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
