#include "proto/iceberg/index.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "proto/iceberg/avro_schemas.h"

#define FILTER_BYTES_PER_FILE 2
#define FILTER_BYTES_MIN 64
#define FILTER_PROBES 11
#define STATE_KEY "deltad.state"
#define SCHEMA                                                                             \
    "{\"type\":\"record\",\"name\":\"deltad_index\",\"fields\":["                          \
    "{\"name\":\"url\",\"type\":\"string\"},{\"name\":\"sha256\",\"type\":\"bytes\"},"     \
    "{\"name\":\"files\",\"type\":\"long\"},{\"name\":\"rows\",\"type\":\"long\"},"        \
    "{\"name\":\"bytes\",\"type\":\"long\"},{\"name\":\"is_small\",\"type\":\"boolean\"}," \
    "{\"name\":\"listing\",\"type\":\"bytes\"},{\"name\":\"filter\",\"type\":\"bytes\"}]}"

/* A log may claim any size. */
static int64_t capped_sum(int64_t a, int64_t b)
{
    int64_t sum = 0;

    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

void iceberg_totals_add(struct iceberg_totals *totals, struct iceberg_totals more)
{
    totals->files = capped_sum(totals->files, more.files);
    totals->rows = capped_sum(totals->rows, more.rows);
    totals->bytes = capped_sum(totals->bytes, more.bytes);
}

void iceberg_manifest_done(struct iceberg_manifest *manifest)
{
    free(manifest->url);
    buf_done(&manifest->listing);
    buf_done(&manifest->filter);
    *manifest = (struct iceberg_manifest){0};
}

uint64_t iceberg_url_hash(struct span url)
{
    return url.data ? XXH64(url.data, url.length, 0) : 0;
}

/* Steps a linear congruential generator, whose high half is the better one. */
static size_t next_bit(const struct buf *filter, uint64_t *hash)
{
    *hash = *hash * UINT64_C(6364136223846793005) + 1;
    return (*hash >> 32) % (filter->length * 8);
}

void iceberg_manifest_set_filter(struct iceberg_manifest *manifest, const uint64_t *hashes,
                                 size_t count)
{
    size_t length = MAX(count * FILTER_BYTES_PER_FILE, FILTER_BYTES_MIN);
    unsigned char *bits = memset(buf_reserve(&manifest->filter, length), 0, length);

    buf_commit(&manifest->filter, length);
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = hashes[i];

        for (int probe = 0; probe < FILTER_PROBES; probe++) {
            size_t bit = next_bit(&manifest->filter, &hash);
            bits[bit / 8] |= BIT(bit % 8);
        }
    }
}

bool iceberg_manifest_may_list(const struct iceberg_manifest *manifest, uint64_t hash)
{
    for (int probe = 0; probe < FILTER_PROBES; probe++) {
        size_t bit = next_bit(&manifest->filter, &hash);

        if (!((unsigned char)manifest->filter.data[bit / 8] & BIT(bit % 8)))
            return false;
    }
    return true;
}

void iceberg_index_done(struct iceberg_index *index)
{
    for (size_t i = 0; i < index->count; i++)
        iceberg_manifest_done(&index->manifests[i]);
    free(index->manifests);
    json_decref(index->state);
    *index = (struct iceberg_index){0};
}

void iceberg_index_add(struct iceberg_index *index, struct iceberg_manifest *manifest)
{
    index->manifests =
        array_grow(index->manifests, index->count, &index->capacity, sizeof(*manifest));
    index->manifests[index->count++] = *manifest;
    *manifest = (struct iceberg_manifest){0};
}

struct iceberg_totals iceberg_index_totals(const struct iceberg_index *index)
{
    struct iceberg_totals totals = {0};

    for (size_t i = 0; i < index->count; i++)
        iceberg_totals_add(&totals, index->manifests[i].totals);
    return totals;
}

void iceberg_index_write(const struct iceberg_index *index, struct buf *out)
{
    CLEANUP(avro_file_done)
    struct avro_file file = {.header = json_pack("{ss so}", "avro.schema", SCHEMA, STATE_KEY,
                                                 json_quote_new(json_incref(index->state))),
                             .count = (int64_t)index->count};

    for (size_t i = 0; i < index->count; i++) {
        const struct iceberg_manifest *manifest = &index->manifests[i];

        avro_put_text(&file.records, manifest->url);
        avro_put_bytes(&file.records, manifest->digest.bytes, DIGEST_BYTES);
        avro_put_long(&file.records, manifest->totals.files);
        avro_put_long(&file.records, manifest->totals.rows);
        avro_put_long(&file.records, manifest->totals.bytes);
        buf_putc(&file.records, (char)manifest->is_small);
        avro_put_bytes(&file.records, manifest->listing.data, manifest->listing.length);
        avro_put_bytes(&file.records, manifest->filter.data, manifest->filter.length);
    }
    avro_file_write(&file, false, out);
}

static bool read_manifest(struct avro_cursor *cursor, struct iceberg_index *index)
{
    struct iceberg_manifest manifest = {0};
    struct span url = avro_get_span(cursor);
    struct span digest = avro_get_span(cursor);

    manifest.totals.files = avro_get_long(cursor);
    manifest.totals.rows = avro_get_long(cursor);
    manifest.totals.bytes = avro_get_long(cursor);
    const char *is_small = avro_get_fixed(cursor, 1);
    struct span listing = avro_get_span(cursor);
    struct span filter = avro_get_span(cursor);

    if (cursor->failed || digest.length != DIGEST_BYTES || filter.length == 0)
        return false;
    manifest.url = xmemdup(url.data, url.length);
    memcpy(manifest.digest.bytes, digest.data, DIGEST_BYTES);
    manifest.is_small = *is_small != 0;
    buf_append(&manifest.listing, listing.data, listing.length);
    buf_append(&manifest.filter, filter.data, filter.length);
    iceberg_index_add(index, &manifest);
    return true;
}

bool iceberg_index_read(const struct buf *bytes, struct iceberg_index *index)
{
    CLEANUP(avro_file_done) struct avro_file file = {0};

    if (!avro_file_read(bytes, bytes->length, &file) || !json_get_text(file.header, STATE_KEY))
        return false;
    struct avro_cursor cursor = avro_cursor_of(file.records.data, file.records.length);

    index->state = json_parse_lenient(span_of(json_get_text(file.header, STATE_KEY)));
    for (int64_t i = 0; i < file.count; i++)
        if (!read_manifest(&cursor, index))
            return false;
    return json_is_object(index->state);
}
