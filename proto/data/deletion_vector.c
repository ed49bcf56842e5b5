/* A vector is a portable 64-bit Roaring bitmap: buckets of 2^32 rows, made of containers of 2^16.
 * It stays in that form, and one container at a time is spread into bits. CRoaring would not spare
 * us this code, since it trusts what containers hold. */
#include "proto/data/deletion_vector.h"

#include <inttypes.h>
#include <zlib.h>

#include "lib/parquet/bits.h"
#include "lib/z85.h"

#define PORTABLE_MAGIC 1681511377
#define COOKIE_WITHOUT_RUNS 12346
#define COOKIE_WITH_RUNS 12347
#define CONTAINER_ROWS 65536
#define CONTAINER_WORDS (CONTAINER_ROWS / 64)
#define ARRAY_VALUES_MAX 4096
/* A bucket with runs and fewer containers than this has no table of offsets. */
#define OFFSETS_CONTAINERS_MIN 4

#define damaged(err, ...) error_set(err, ERR_CORRUPT_LOG, __VA_ARGS__)

struct container {
    int64_t first_row;
    unsigned cardinality;
    bool has_runs;
    struct input data;
};

struct deletion_vector {
    struct buf bytes;
    int64_t row_count;
    int64_t cardinality;
    struct container *containers; /* ascending */
    size_t count, capacity;

    size_t at; /* the container that `bits` holds */
    uint64_t bits[CONTAINER_WORDS];
};

int vector_descriptor_read(const json_t *json, struct vector_descriptor *ret_descriptor,
                           struct error *err)
{
    struct vector_descriptor found = {.offset = 1}; /* after the file's version */
    const char *type = NULL;

    if (json_read_text(json, "storageType", JSON_REQUIRED, &type, err) < 0 ||
        json_read_text(json, "pathOrInlineDv", JSON_REQUIRED, &found.place, err) < 0 ||
        json_read_int(json, "offset", JSON_OPTIONAL, &found.offset, err) < 0 ||
        json_read_int(json, "sizeInBytes", JSON_REQUIRED, &found.bytes, err) < 0 ||
        json_read_int(json, "cardinality", JSON_REQUIRED, &found.cardinality, err) < 0) {
        err->kind = ERR_CORRUPT_LOG;
        return -1;
    }
    if (strlen(type) != 1 || !strchr("iup", type[0]))
        return damaged(err, "its storageType '%.20s' is unknown", type);
    if (found.offset < 0 || found.offset > INT32_MAX || found.bytes < 0)
        return damaged(err, "its offset or size is out of range");
    if (found.bytes > VECTOR_BYTES_MAX)
        return error_set(err, ERR_TOO_LARGE, "it has %" PRId64 " bytes, and the limit is %" PRId64,
                         found.bytes, VECTOR_BYTES_MAX);
    found.type = type[0];
    *ret_descriptor = found;
    return 0;
}

static unsigned load_u16(const uint8_t *at)
{
    return at[0] | (unsigned)at[1] << 8;
}

static void set_bits(uint64_t *bits, unsigned first, unsigned end)
{
    while (first < end) {
        unsigned count = MIN(end - first, 64 - first % 64);

        bits[first / 64] |= UINT64_MAX >> (64 - count) << first % 64;
        first += count;
    }
}

/* False unless the container's values or runs ascend, and stay inside it. */
static bool spread(const struct container *container, uint64_t *bits)
{
    struct input data = container->data;
    unsigned end = 0;

    if (!container->has_runs && container->cardinality > ARRAY_VALUES_MAX) {
        memcpy(bits, data.at, CONTAINER_ROWS / 8);
        return true;
    }
    memset(bits, 0, CONTAINER_ROWS / 8);
    for (; data.at < data.end; data.at += container->has_runs ? 4 : 2) {
        unsigned first = load_u16(data.at);

        if (first < end)
            return false;
        end = first + 1 + (container->has_runs ? load_u16(data.at + 2) : 0);
        if (end > CONTAINER_ROWS)
            return false;
        set_bits(bits, first, end);
    }
    return true;
}

/* The first bit from `from` on that is `value`, or CONTAINER_ROWS. */
static int64_t find_bit(const uint64_t *bits, int64_t from, bool value)
{
    for (; from < CONTAINER_ROWS; from = (from | 63) + 1) {
        uint64_t word = (value ? bits[from / 64] : ~bits[from / 64]) >> from % 64;

        if (word)
            return from + __builtin_ctzll(word);
    }
    return CONTAINER_ROWS;
}

static int cut_short(struct error *err)
{
    return damaged(err, "its bitmap is cut short");
}

static int add_container(struct deletion_vector *vector, struct container container,
                         struct input *in, struct error *err)
{
    size_t bytes = MIN(2 * container.cardinality, CONTAINER_ROWS / 8);
    struct input runs;
    unsigned found = 0;

    if (container.has_runs) {
        if (!input_take(in, 2, &runs))
            return cut_short(err);
        bytes = 4 * (size_t)load_u16(runs.at);
    }
    if (!input_take(in, bytes, &container.data))
        return cut_short(err);
    if ((vector->count > 0 &&
         container.first_row <= vector->containers[vector->count - 1].first_row) ||
        !spread(&container, vector->bits))
        return damaged(err, "the rows of its bitmap are out of order");
    for (size_t i = 0; i < CONTAINER_WORDS; i++)
        found += (unsigned)__builtin_popcountll(vector->bits[i]);
    if (found != container.cardinality)
        return damaged(err, "a container of its bitmap claims %u rows and holds %u",
                       container.cardinality, found);
    if (find_bit(vector->bits, MAX(vector->row_count - container.first_row, 0), true) <
        CONTAINER_ROWS)
        return damaged(err, "it marks a row beyond the file's %" PRId64, vector->row_count);

    vector->containers =
        array_grow(vector->containers, vector->count, &vector->capacity, sizeof(container));
    vector->at = vector->count++;
    vector->containers[vector->at] = container;
    vector->cardinality += found;
    return 0;
}

static int add_bucket(struct deletion_vector *vector, struct input *in, struct error *err)
{
    struct input head, part, run_flags = {0}, keys;

    if (!input_take(in, 8, &head))
        return cut_short(err);
    uint32_t high = load_u32(head.at);
    uint32_t cookie = load_u32(head.at + 4);
    bool any_runs = (cookie & UINT16_MAX) == COOKIE_WITH_RUNS;
    uint64_t count = (cookie >> 16) + 1;

    if (high > INT32_MAX || (!any_runs && cookie != COOKIE_WITHOUT_RUNS))
        return damaged(err, "a bucket of its bitmap has a wrong header");
    if (any_runs ? !input_take(in, (count + 7) / 8, &run_flags) : !input_take(in, 4, &part))
        return cut_short(err);
    if (!any_runs)
        count = load_u32(part.at);
    if (!input_take(in, 4 * count, &keys) ||
        ((!any_runs || count >= OFFSETS_CONTAINERS_MIN) && !input_take(in, 4 * count, &part)))
        return cut_short(err);

    for (size_t i = 0; i < count; i++) {
        const struct container container = {
            .first_row = (int64_t)high << 32 | (int64_t)load_u16(keys.at + 4 * i) << 16,
            .cardinality = load_u16(keys.at + 4 * i + 2) + 1,
            .has_runs = any_runs && (run_flags.at[i / 8] >> i % 8 & 1),
        };
        if (add_container(vector, container, in, err) < 0)
            return -1;
    }
    return 0;
}

static int add_bitmap(struct deletion_vector *vector, struct input in, struct error *err)
{
    struct input head;

    if (!input_take(&in, 12, &head))
        return cut_short(err);
    if (load_u32(head.at) != PORTABLE_MAGIC)
        return damaged(err, "its magic number is %" PRIu32 ", not %d", load_u32(head.at),
                       PORTABLE_MAGIC);
    for (uint64_t left = load_u64(head.at + 4); left > 0; left--)
        if (add_bucket(vector, &in, err) < 0)
            return -1;
    return input_left(&in) == 0 ? 0 : damaged(err, "more bytes follow its bitmap");
}

/* The text spells the bitmap, padded to a multiple of four bytes. */
static int add_inline(struct deletion_vector *vector, const struct vector_descriptor *descriptor,
                      struct error *err)
{
    size_t length = strlen(descriptor->place);
    size_t bytes = (size_t)descriptor->bytes;
    char *bitmap = buf_reserve(&vector->bytes, length);

    if (length / 5 * 4 < bytes || !z85_decode(descriptor->place, length, (unsigned char *)bitmap))
        return damaged(err, "its text is not %zu bytes in Z85", bytes);
    return add_bitmap(vector, input_of(bitmap, bytes), err);
}

static int add_framed(struct deletion_vector *vector, size_t bytes, struct error *err)
{
    const uint8_t *frame = (const uint8_t *)vector->bytes.data;

    if (vector->bytes.length != bytes + VECTOR_FRAME_BYTES)
        return damaged(err, "its file is cut short");
    if (__builtin_bswap32(load_u32(frame)) != bytes)
        return damaged(err, "its file gives it another size than the log's %zu bytes", bytes);
    if (__builtin_bswap32(load_u32(frame + 4 + bytes)) != crc32_z(0, frame + 4, bytes))
        return damaged(err, "its checksum is wrong");
    return add_bitmap(vector, input_of(frame + 4, bytes), err);
}

int deletion_vector_new(const struct vector_descriptor *descriptor, struct buf *frame,
                        int64_t row_count, struct deletion_vector **ret_vector, struct error *err)
{
    struct deletion_vector *vector = xcalloc(1, sizeof(*vector));

    vector->bytes = buf_move(frame);
    vector->row_count = row_count;
    int result = descriptor->type == 'i' ? add_inline(vector, descriptor, err)
                                         : add_framed(vector, (size_t)descriptor->bytes, err);
    if (result == 0 && vector->cardinality != descriptor->cardinality)
        result = damaged(err, "it marks %" PRId64 " rows, but its cardinality is %" PRId64,
                         vector->cardinality, descriptor->cardinality);
    if (result < 0) {
        deletion_vector_free(vector);
        return -1;
    }
    *ret_vector = vector;
    return 0;
}

void deletion_vector_free(struct deletion_vector *vector)
{
    if (!vector)
        return;
    buf_done(&vector->bytes);
    free(vector->containers);
    free(vector);
}

/* Spreads the container that has the row, or else the next. NULL if there is none. */
static const struct container *seek(struct deletion_vector *vector, int64_t row)
{
    const struct container *containers = vector->containers;
    size_t at = vector->at;

    while (at > 0 && row - containers[at - 1].first_row < CONTAINER_ROWS)
        at--;
    while (at < vector->count && row - containers[at].first_row >= CONTAINER_ROWS)
        at++;
    if (at != vector->at && at < vector->count)
        spread(&containers[at], vector->bits);
    vector->at = at;
    return at < vector->count ? &containers[at] : NULL;
}

/* The first row of `rows` that is deleted, or that is not; else their end. */
static int64_t find_row(struct deletion_vector *vector, struct row_range rows, bool deleted)
{
    for (int64_t row = rows.first; row < rows.end;) {
        const struct container *container = seek(vector, row);

        if (!deleted && (!container || container->first_row > row))
            return row;
        if (!container)
            break;
        int64_t bit = find_bit(vector->bits, MAX(row - container->first_row, 0), deleted);
        if (bit >= rows.end - container->first_row)
            break;
        row = container->first_row + bit;
        if (bit < CONTAINER_ROWS)
            return row;
    }
    return rows.end;
}

struct row_range deletion_vector_next_live(struct deletion_vector *vector, struct row_range within)
{
    within.first = find_row(vector, within, false);
    within.end = find_row(vector, within, true);
    return within;
}
