#include "proto/iceberg/manifest.h"

#include <inttypes.h>

#include "proto/iceberg/avro_schemas.h"
#include "proto/iceberg/partition_tuple.h"

#define STATUS_EXISTING 0
#define STATUS_ADDED 1
#define CONTENT_DATA 0
/* The branch of an optional field that is not null. */
#define PRESENT 1
/* The entry that fills a manifest may be of any size. */
#define INFLATED_BYTES_MAX (8 * MANIFEST_BYTES_MAX)

/* A data file's maps by column, in the order of the schema. */
enum metric {
    VALUE_COUNT,
    NULL_COUNT,
    LOWER_BOUND,
    UPPER_BOUND,
    METRIC_COUNT,
};

struct manifest_draft {
    const struct iceberg_target *target;
    struct avro_file file;
    struct iceberg_totals added, existing;
    int64_t least_sequence;
    struct partition_summary *partitions;
    struct buf scratch;
    uint64_t hashes[MANIFEST_FILES_MAX];
};

static struct span bound_of(const struct iceberg_metrics *metrics, enum metric metric)
{
    return metric == LOWER_BOUND ? metrics->lower.bytes : metrics->upper.bytes;
}

static bool is_known(const struct iceberg_metrics *metrics, enum metric metric)
{
    return metric < LOWER_BOUND ? metrics->null_count >= 0 : bound_of(metrics, metric).data != NULL;
}

static void put_metric(struct buf *out, const struct iceberg_data_file *file, enum metric metric)
{
    int64_t count = 0;

    for (size_t i = 0; i < file->metrics_count; i++)
        count += is_known(&file->metrics[i], metric);
    avro_put_long(out, count > 0);
    if (count == 0)
        return;
    avro_put_long(out, count);
    for (size_t i = 0; i < file->metrics_count; i++) {
        const struct iceberg_metrics *metrics = &file->metrics[i];

        if (!is_known(metrics, metric))
            continue;
        avro_put_long(out, metrics->field_id);
        if (metric < LOWER_BOUND)
            avro_put_long(out, metric == VALUE_COUNT ? file->record_count : metrics->null_count);
        else
            avro_put_bytes(out, bound_of(metrics, metric).data, bound_of(metrics, metric).length);
    }
    avro_put_long(out, 0);
}

static void skip_metric(struct avro_cursor *cursor, enum metric metric)
{
    if (avro_get_long(cursor) != PRESENT)
        return;
    for (int64_t left = avro_get_long(cursor); left > 0 && !cursor->failed; left--) {
        avro_get_long(cursor);
        if (metric < LOWER_BOUND)
            avro_get_long(cursor);
        else
            avro_get_span(cursor);
    }
    avro_get_long(cursor);
}

static void read_data_file(const struct iceberg_mapping *mapping, struct avro_cursor *cursor,
                           struct iceberg_entry *entry)
{
    const char *start = cursor->at;

    avro_get_long(cursor); /* content */
    entry->url = avro_get_span(cursor);
    avro_get_span(cursor); /* format */
    entry->partition = partition_tuple_take(mapping, cursor);
    entry->totals.files = 1;
    entry->totals.rows = avro_get_long(cursor);
    entry->totals.bytes = avro_get_long(cursor);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        skip_metric(cursor, metric);
    entry->data_file = (struct span){start, (size_t)(cursor->at - start)};
}

static void put_present(struct buf *out, int64_t value)
{
    avro_put_long(out, PRESENT);
    avro_put_long(out, value);
}

static int64_t get_present(struct avro_cursor *cursor)
{
    return avro_get_long(cursor) == PRESENT ? avro_get_long(cursor) : 0;
}

bool iceberg_entries_read(const struct iceberg_mapping *mapping, const struct buf *bytes,
                          struct iceberg_entries *entries)
{
    struct avro_file *file = &entries->file;

    if (!avro_file_read(bytes, INFLATED_BYTES_MAX, file) || file->count > MANIFEST_FILES_MAX)
        return false;
    struct avro_cursor cursor = avro_cursor_of(file->records.data, file->records.length);

    for (int64_t i = 0; i < file->count; i++) {
        struct iceberg_entry entry;

        avro_get_long(&cursor); /* status */
        entry.snapshot_id = get_present(&cursor);
        entry.sequence = get_present(&cursor);
        get_present(&cursor); /* the same again */
        read_data_file(mapping, &cursor, &entry);
        entries->items =
            array_grow(entries->items, entries->count, &entries->capacity, sizeof(entry));
        entries->items[entries->count++] = entry;
    }
    return !cursor.failed && cursor.at == cursor.end;
}

void iceberg_entries_done(struct iceberg_entries *entries)
{
    avro_file_done(&entries->file);
    free(entries->items);
    *entries = (struct iceberg_entries){0};
}

struct manifest_draft *manifest_draft_new(const struct iceberg_target *target)
{
    struct manifest_draft *draft = xcalloc(1, sizeof(*draft));

    draft->target = target;
    draft->least_sequence = target->sequence;
    draft->partitions = partition_summary_new(target->mapping);
    return draft;
}

void manifest_draft_free(struct manifest_draft *draft)
{
    if (!draft)
        return;
    avro_file_done(&draft->file);
    partition_summary_free(draft->partitions);
    buf_done(&draft->scratch);
    free(draft);
}

static void put_entry(struct manifest_draft *draft, int status, const struct iceberg_entry *entry)
{
    struct buf *out = &draft->file.records;

    assert(!manifest_draft_is_full(draft));
    avro_put_long(out, status);
    put_present(out, entry->snapshot_id);
    put_present(out, entry->sequence);
    put_present(out, entry->sequence);
    buf_append(out, entry->data_file.data, entry->data_file.length);

    draft->hashes[draft->file.count++] = iceberg_url_hash(entry->url);
    draft->least_sequence = MIN(draft->least_sequence, entry->sequence);
    iceberg_totals_add(status == STATUS_ADDED ? &draft->added : &draft->existing, entry->totals);
    partition_summary_note(draft->partitions, entry->partition);
}

void manifest_draft_add(struct manifest_draft *draft, const char *url, int64_t size,
                        const struct iceberg_data_file *file)
{
    const struct iceberg_target *target = draft->target;
    struct iceberg_entry entry = {.snapshot_id = target->snapshot_id, .sequence = target->sequence};
    struct buf *out = &draft->scratch;

    buf_truncate(out, 0);
    avro_put_long(out, CONTENT_DATA);
    avro_put_text(out, url);
    avro_put_text(out, "PARQUET");
    partition_tuple_write(target->mapping, file->partition, out);
    avro_put_long(out, file->record_count);
    avro_put_long(out, size);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        put_metric(out, file, metric);

    struct avro_cursor cursor = avro_cursor_of(out->data, out->length);
    read_data_file(target->mapping, &cursor, &entry);
    put_entry(draft, STATUS_ADDED, &entry);
}

void manifest_draft_keep(struct manifest_draft *draft, const struct iceberg_entry *entry)
{
    put_entry(draft, STATUS_EXISTING, entry);
}

static bool is_filled(const struct manifest_draft *draft, unsigned divisor)
{
    return draft->file.count >= MANIFEST_FILES_MAX / divisor ||
           draft->file.records.length >= MANIFEST_BYTES_MAX / divisor;
}

bool manifest_draft_is_full(const struct manifest_draft *draft)
{
    return is_filled(draft, 1);
}

static json_t *number_text(int64_t number)
{
    return json_sprintf("%" PRId64, number);
}

static json_t *manifest_header(const struct iceberg_target *target)
{
    const struct iceberg_mapping *mapping = target->mapping;
    json_t *schema = json_copy(mapping->schema);

    json_object_set_new(schema, "schema-id", json_integer(target->schema_id));
    return json_pack("{so so so so so ss ss}", "avro.schema", iceberg_entry_schema(mapping),
                     "schema", json_quote_new(schema), "schema-id", number_text(target->schema_id),
                     "partition-spec", json_quote_new(json_incref(mapping->partition_spec)),
                     "partition-spec-id", number_text(ICEBERG_SPEC_ID), "format-version", "2",
                     "content", "data");
}

static void put_listing(const struct manifest_draft *draft, const char *url, size_t length,
                        struct buf *out)
{
    const int64_t numbers[] = {
        (int64_t)length,         ICEBERG_SPEC_ID,       CONTENT_DATA,
        draft->target->sequence, draft->least_sequence, draft->target->snapshot_id,
        draft->added.files,      draft->existing.files, 0, /* deleted */
        draft->added.rows,       draft->existing.rows,  0, /* deleted */
    };

    avro_put_text(out, url);
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        avro_put_long(out, numbers[i]);
    avro_put_long(out, PRESENT);
    partition_summary_write(draft->partitions, out);
}

struct iceberg_manifest manifest_draft_finish(struct manifest_draft *draft, const char *url,
                                              struct buf *out)
{
    struct iceberg_manifest manifest = {
        .url = xstrdup(url), .totals = draft->added, .is_small = !is_filled(draft, 2)};

    draft->file.header = manifest_header(draft->target);
    avro_file_write(&draft->file, true, out);
    manifest.digest = digest_of(out->data, out->length);
    iceberg_totals_add(&manifest.totals, draft->existing);
    put_listing(draft, url, out->length, &manifest.listing);
    iceberg_manifest_set_filter(&manifest, draft->hashes, (size_t)draft->file.count);
    return manifest;
}

void iceberg_list_write(const struct iceberg_target *target, const struct iceberg_index *index,
                        struct buf *out)
{
    CLEANUP(avro_file_done)
    struct avro_file file = {
        .header = json_pack("{so so so ss}", "avro.schema", iceberg_list_schema(), "snapshot-id",
                            number_text(target->snapshot_id), "sequence-number",
                            number_text(target->sequence), "format-version", "2"),
        .count = (int64_t)index->count};

    for (size_t i = 0; i < index->count; i++)
        buf_append(&file.records, index->manifests[i].listing.data,
                   index->manifests[i].listing.length);
    avro_file_write(&file, true, out);
}
