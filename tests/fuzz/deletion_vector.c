/* Decodes a deletion vector, and counts its rows by walking the live runs.
 *
 * The input is a byte for the form, eight for the file's rows, four for the cardinality, and then
 * the bitmap. The frame, with its checksum, or the Z85 text is made here. In the raw forms the rest
 * is the frame or the text as it is. */
#include <endian.h>
#include <zlib.h>

#include "lib/z85.h"
#include "proto/data/deletion_vector.h"
#include "proto/errors.h"
#include "tests/fuzz/fuzz.h"

enum form {
    FRAMED,
    INLINE,
    RAW_FRAME,
    RAW_TEXT,
    FORM_COUNT,
};

static void put_big_endian(struct buf *out, size_t number)
{
    uint32_t bytes = htobe32((uint32_t)number);

    buf_append(out, &bytes, sizeof(bytes));
}

static void put_z85(struct buf *out, struct span bitmap)
{
    while (bitmap.length > 0) {
        uint32_t group = __builtin_bswap32((uint32_t)take_number(&bitmap, 4));

        for (uint32_t unit = 85 * 85 * 85 * 85; unit > 0; unit /= 85)
            buf_putc(out, Z85_ALPHABET[group / unit % 85]);
    }
}

/* Gives the descriptor's `sizeInBytes`. */
static size_t wrap(enum form form, struct span rest, struct buf *frame, struct buf *text)
{
    switch (form) {
    case FRAMED:
        put_big_endian(frame, rest.length);
        buf_append(frame, rest.data, rest.length);
        put_big_endian(frame, crc32_z(0, (const Bytef *)rest.data, rest.length));
        return rest.length;
    case INLINE:
        put_z85(text, rest);
        return rest.length;
    case RAW_FRAME:
        buf_append(frame, rest.data, rest.length);
        return rest.length - MIN(rest.length, VECTOR_FRAME_BYTES);
    default:
        buf_append(text, rest.data, rest.length);
        return rest.length / 5 * 4;
    }
}

static int64_t count_live(struct deletion_vector *vector, struct row_range rows)
{
    int64_t count = 0;

    for (bool is_first = true; rows.first < rows.end; is_first = false) {
        struct row_range live = deletion_vector_next_live(vector, rows);

        REQUIRE(rows.first <= live.first && live.first <= live.end && live.end <= rows.end);
        REQUIRE(live.first < live.end || live.first == rows.end);
        /* The run before ended at a deleted row. */
        REQUIRE(is_first || live.first > rows.first);
        count += live.end - live.first;
        rows.first = live.end;
    }
    return count;
}

bool fuzz_one(struct span input)
{
    enum form form = (enum form)(take_number(&input, 1) % FORM_COUNT);
    int64_t rows = (int64_t)(take_number(&input, 8) & INT64_MAX);
    int64_t cardinality = (int64_t)take_number(&input, 4);
    CLEANUP(buf_done) struct buf frame = {0};
    CLEANUP(buf_done) struct buf text = {0};
    size_t bytes = wrap(form, input, &frame, &text);
    const struct vector_descriptor descriptor = {
        .type = form == INLINE || form == RAW_TEXT ? 'i' : 'u',
        .place = buf_text(&text),
        .bytes = (int64_t)bytes,
        .cardinality = cardinality,
    };
    struct deletion_vector *vector = NULL;
    struct error err;

    if (deletion_vector_new(&descriptor, &frame, rows, &vector, &err) < 0)
        return refused(&err, ERR_CORRUPT_LOG);

    /* The later rows first, so that it must also seek backwards. */
    int64_t cut = MIN(rows, cardinality);
    int64_t live = count_live(vector, (struct row_range){cut, rows});

    live += count_live(vector, (struct row_range){0, cut});
    REQUIRE(live == rows - cardinality);
    deletion_vector_free(vector);
    return true;
}
