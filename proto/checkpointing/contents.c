#include "proto/checkpointing/contents.h"

#include <inttypes.h>

#include "lib/map.h"
#include "lib/text.h"

/* Engines read the checksum file whole as they open a table. Its lists are optional. */
#define CHECKSUM_LIST_BYTES_MAX (256 * KIB)

/* Takes `fallback`. Returns the member. */
static json_t *fill_in(json_t *object, const char *key, json_t *fallback)
{
    const json_t *member = json_object_get(object, key);

    if (!member || json_is_null(member))
        json_object_set(object, key, fallback);
    json_decref(fallback);
    return json_object_get(object, key);
}

static void complete_list(json_t *protocol, const char *key, bool is_needed)
{
    if (is_needed)
        fill_in(protocol, key, json_array());
    else if (json_array_size(json_object_get(protocol, key)) == 0)
        json_object_del(protocol, key);
}

static void complete_actions(struct checkpoint_contents *contents)
{
    const struct table_config *config = contents->snapshot->config;
    json_auto_t *protocol = json_deep_copy(config->protocol_action);
    json_auto_t *metadata = json_deep_copy(config->metadata_action);
    json_t *format = fill_in(metadata, "format", json_object());

    complete_list(protocol, "readerFeatures",
                  config->protocol.reader_version == READER_VERSION_FEATURES);
    complete_list(protocol, "writerFeatures",
                  config->protocol.writer_version == WRITER_VERSION_FEATURES);
    fill_in(format, "provider", json_string("parquet"));
    fill_in(format, "options", json_object());
    fill_in(metadata, "partitionColumns", json_array());
    fill_in(metadata, "configuration", json_object());
    json_append(&contents->protocol, protocol);
    json_append(&contents->metadata, metadata);
}

int checkpoint_contents_init(struct checkpoint_contents *contents, struct snapshot *snapshot,
                             int64_t now_ms, struct error *err)
{
    const struct table_config *config = snapshot->config;
    int64_t files_ms = 0;
    int64_t transactions_ms = 0;

    *contents = (struct checkpoint_contents){.snapshot = snapshot_ref(snapshot),
                                             .is_v2 = config->active & FEATURE_V2_CHECKPOINT};
    if (protocol_check_writable(config->protocol_action, err) < 0 ||
        property_duration_ms(config->properties, PROPERTY_FILE_RETENTION, FILE_RETENTION_MS_DEFAULT,
                             &files_ms, err) < 0 ||
        property_duration_ms(config->properties, PROPERTY_TRANSACTION_RETENTION,
                             TRANSACTION_RETENTION_MS_DEFAULT, &transactions_ms, err) < 0)
        return -1;
    contents->tombstone_cutoff_ms = now_ms - files_ms;
    contents->transaction_cutoff_ms = now_ms - transactions_ms;
    contents->transactions_expire = transactions_ms != TRANSACTION_RETENTION_MS_DEFAULT;
    complete_actions(contents);
    return 0;
}

void checkpoint_contents_done(struct checkpoint_contents *contents)
{
    snapshot_unref(TAKE(contents->snapshot));
    buf_done(&contents->protocol);
    buf_done(&contents->metadata);
}

const struct live_set *checkpoint_entries(const struct checkpoint_contents *contents,
                                          enum action_kind kind)
{
    const struct snapshot *snapshot = contents->snapshot;

    if (action_is_file(kind))
        return kind == ACTION_ADD ? &snapshot->files : &snapshot->tombstones;
    return kind == ACTION_TXN ? &snapshot->transactions : &snapshot->domains;
}

static int64_t time_in(struct span body, const char *key, int64_t fallback_ms)
{
    int64_t time_ms = 0;

    return value_to_int64(value_member(body, key), &time_ms) ? time_ms : fallback_ms;
}

/* Without a time, a tombstone has expired, as in every engine. A transaction has not, since losing
 * one would let its application write twice. */
bool checkpoint_keeps(const struct checkpoint_contents *contents, enum action_kind kind,
                      const struct live_entry *entry)
{
    if (kind == ACTION_REMOVE)
        return time_in(entry->body, "deletionTimestamp", 0) > contents->tombstone_cutoff_ms &&
               snapshot_is_tombstone(contents->snapshot, entry);
    return kind != ACTION_TXN ||
           time_in(entry->body, "lastUpdated", INT64_MAX) > contents->transaction_cutoff_ms;
}

/* Appends each body that is kept between `before` and `after`, and counts them. */
static int64_t write_entries(const struct checkpoint_contents *contents, enum action_kind kind,
                             const char *before, const char *after, struct buf *out)
{
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};
    struct live_entry entry;
    int64_t count = 0;

    for (size_t cursor = 0; live_set_next(checkpoint_entries(contents, kind), &cursor, &entry);) {
        live_entry_unpack(&entry, &unpacker);
        if (!checkpoint_keeps(contents, kind, &entry))
            continue;
        buf_puts(out, before);
        buf_append(out, entry.body.data, entry.body.length);
        buf_puts(out, after);
        count++;
    }
    return count;
}

int64_t checkpoint_write_manifest(const struct checkpoint_contents *contents, struct buf *out)
{
    int64_t count = 3;

    buf_printf(out,
               "{\"checkpointMetadata\":{\"version\":%" PRId64 "}}\n"
               "{\"protocol\":%s}\n{\"metaData\":%s}\n",
               contents->snapshot->summary.version, buf_text(&contents->protocol),
               buf_text(&contents->metadata));
    count += write_entries(contents, ACTION_TXN, "{\"txn\":", "}\n", out);
    return count +
           write_entries(contents, ACTION_DOMAIN_METADATA, "{\"domainMetadata\":", "}\n", out);
}

void checkpoint_write_sidecar(const char *name, int64_t size_bytes, int64_t modified_ms,
                              struct buf *out)
{
    buf_printf(out,
               "{\"sidecar\":{\"path\":\"%s\",\"sizeInBytes\":%" PRId64
               ",\"modificationTime\":%" PRId64 "}}\n",
               name, size_bytes, modified_ms);
}

static void write_list(const struct checkpoint_contents *contents, enum action_kind kind,
                       const char *key, struct buf *out)
{
    CLEANUP(buf_done) struct buf items = {0};

    write_entries(contents, kind, "", ",", &items);
    if (items.length <= CHECKSUM_LIST_BYTES_MAX)
        buf_printf(out, ",\"%s\":[%.*s]", key, MAX((int)items.length - 1, 0), buf_text(&items));
}

void checkpoint_write_checksum(const struct checkpoint_contents *contents, int64_t stamp_ms,
                               struct buf *out)
{
    const struct snapshot_summary *summary = &contents->snapshot->summary;

    buf_printf(out,
               "{\"tableSizeBytes\":%" PRId64 ",\"numFiles\":%" PRId64
               ",\"numMetadata\":1,\"numProtocol\":1",
               summary->size_bytes, summary->num_files);
    if (summary->in_commit_timestamps)
        buf_printf(out, ",\"inCommitTimestampOpt\":%" PRId64, stamp_ms);
    /* Which have expired depends on when a reader looks, so no list would stay true. */
    if (!contents->transactions_expire)
        write_list(contents, ACTION_TXN, "setTransactions", out);
    write_list(contents, ACTION_DOMAIN_METADATA, "domainMetadata", out);
    buf_printf(out, ",\"metadata\":%s,\"protocol\":%s}\n", buf_text(&contents->metadata),
               buf_text(&contents->protocol));
}

static uint64_t hash_of(struct span text)
{
    return hash_bytes(text.data, text.length);
}

static uint64_t sum_entries(const struct live_set *set)
{
    struct live_entry entry;
    uint64_t sum = 0;

    for (size_t cursor = 0; live_set_next(set, &cursor, &entry);) {
        const uint64_t parts[] = {hash_of(entry.key), hash_of(entry.variant),
                                  (uint64_t)entry.number};
        sum += hash_bytes(parts, sizeof(parts));
    }
    return sum;
}

uint64_t snapshot_fingerprint(const struct snapshot *snapshot)
{
    const struct table_config *config = snapshot->config;
    const char *schema = json_get_text(config->metadata_action, "schemaString");
    const uint64_t parts[] = {
        sum_entries(&snapshot->files),
        sum_entries(&snapshot->domains),
        hash_of(span_of(schema ? schema : "")),
        config->partition_count,
        json_object_size(config->properties),
        (uint64_t)config->protocol.reader_version,
        (uint64_t)config->protocol.writer_version,
        config->protocol.features,
    };

    return hash_bytes(parts, sizeof(parts));
}

void last_checkpoint_write(const struct checkpoint_facts *facts, struct buf *out)
{
    buf_printf(out, "{\"version\":%" PRId64 ",\"size\":%" PRId64, facts->version, facts->actions);
    if (facts->parts > 0)
        buf_printf(out, ",\"parts\":%" PRIu32, facts->parts);
    buf_printf(out, ",\"sizeInBytes\":%" PRId64 ",\"numOfAddFiles\":%" PRId64, facts->size_bytes,
               facts->add_files);
    if (facts->v2.name[0])
        buf_printf(out,
                   ",\"v2Checkpoint\":{\"path\":\"%s\",\"sizeInBytes\":%" PRId64
                   ",\"modificationTime\":%" PRId64 "}",
                   facts->v2.name, facts->v2.size_bytes, facts->v2.modified_ms);
    buf_puts(out, "}\n");
}

static bool says(const json_t *pointer, const char *key, int64_t number, bool may_lack)
{
    const json_t *value = json_object_get(pointer, key);

    if (!value || json_is_null(value))
        return may_lack;
    return json_is_integer(value) && json_integer_value(value) == number;
}

bool last_checkpoint_agrees(struct span text, const struct checkpoint_facts *facts)
{
    json_auto_t *pointer = json_parse_lenient(text);
    const char *path = json_get_text(json_object_get(pointer, "v2Checkpoint"), "path");

    return says(pointer, "version", facts->version, false) &&
           says(pointer, "size", facts->actions, false) &&
           says(pointer, "parts", facts->parts ? facts->parts : INT64_MIN, facts->parts == 0) &&
           says(pointer, "sizeInBytes", facts->size_bytes, true) &&
           says(pointer, "numOfAddFiles", facts->add_files, true) &&
           (!path || text_equal(path, facts->v2.name));
}
