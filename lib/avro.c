#include "lib/avro.h"

#define ZLIB_CONST
#include <zlib.h>

#include "lib/random.h"
#include "lib/text.h"

#define MAGIC "Obj\1"
#define MAGIC_BYTES 4
#define SYNC_BYTES 16
#define CODEC_KEY "avro.codec"
/* A negative number asks zlib for a stream without its wrapper. */
#define RAW_WINDOW_BITS (-MAX_WBITS)
#define MEMORY_LEVEL 8
#define INFLATE_STEP_BYTES (256 * KIB)

void avro_put_long(struct buf *out, int64_t value)
{
    uint64_t bits = value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1;

    for (; bits > 0x7F; bits >>= 7)
        buf_putc(out, (char)(bits | 0x80));
    buf_putc(out, (char)bits);
}

void avro_put_bytes(struct buf *out, const void *data, size_t length)
{
    avro_put_long(out, (int64_t)length);
    buf_append(out, data, length);
}

void avro_put_text(struct buf *out, const char *text)
{
    avro_put_bytes(out, text, strlen(text));
}

struct avro_cursor avro_cursor_of(const void *data, size_t length)
{
    const char *start = data ? data : "";

    return (struct avro_cursor){.at = start, .end = start + length};
}

const char *avro_get_fixed(struct avro_cursor *cursor, size_t length)
{
    cursor->failed |= length > (size_t)(cursor->end - cursor->at);
    if (cursor->failed)
        return NULL;
    cursor->at += length;
    return cursor->at - length;
}

int64_t avro_get_long(struct avro_cursor *cursor)
{
    uint64_t bits = 0;
    const char *byte;

    for (unsigned shift = 0; shift < 64 && (byte = avro_get_fixed(cursor, 1)); shift += 7) {
        bits |= (uint64_t)(*byte & 0x7F) << shift;
        if (!(*byte & 0x80))
            return (int64_t)(bits & 1 ? ~(bits >> 1) : bits >> 1);
    }
    cursor->failed = true;
    return 0;
}

const char *avro_get_bytes(struct avro_cursor *cursor, size_t *ret_length)
{
    size_t length = (size_t)avro_get_long(cursor);
    const char *data = avro_get_fixed(cursor, length);

    *ret_length = data ? length : 0;
    return data;
}

struct span avro_get_span(struct avro_cursor *cursor)
{
    struct span span = {0};

    span.data = avro_get_bytes(cursor, &span.length);
    return span;
}

void avro_file_done(struct avro_file *file)
{
    json_decref(file->header);
    buf_done(&file->records);
    *file = (struct avro_file){0};
}

/* With room for the bound, zlib fails only for lack of memory. */
static void put_deflated(struct buf *out, const struct buf *plain)
{
    CLEANUP(buf_done) struct buf packed = {0};
    z_stream stream = {.next_in = (const Bytef *)plain->data, .avail_in = (uInt)plain->length};

    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, RAW_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    stream.avail_out = (uInt)deflateBound(&stream, plain->length);
    stream.next_out = (Bytef *)buf_reserve(&packed, stream.avail_out);
    if (deflate(&stream, Z_FINISH) != Z_STREAM_END)
        abort();
    avro_put_bytes(out, packed.data, stream.total_out);
    deflateEnd(&stream);
}

void avro_file_write(const struct avro_file *file, bool deflated, struct buf *out)
{
    char sync[SYNC_BYTES];
    const char *key;
    json_t *value;

    random_bytes(sync, sizeof(sync));
    buf_append(out, MAGIC, MAGIC_BYTES);
    avro_put_long(out, (int64_t)json_object_size(file->header) + 1);
    avro_put_text(out, CODEC_KEY);
    avro_put_text(out, deflated ? "deflate" : "null");
    json_object_foreach (file->header, key, value) {
        avro_put_text(out, key);
        avro_put_text(out, json_string_value(value));
    }
    avro_put_long(out, 0);
    buf_append(out, sync, sizeof(sync));
    if (file->count == 0)
        return;
    avro_put_long(out, file->count);
    if (deflated)
        put_deflated(out, &file->records);
    else
        avro_put_bytes(out, file->records.data, file->records.length);
    buf_append(out, sync, sizeof(sync));
}

static bool inflate_block(const char *data, size_t length, size_t bytes_max, struct buf *out)
{
    z_stream stream = {.next_in = (const Bytef *)data, .avail_in = (uInt)length};
    int status = inflateInit2(&stream, RAW_WINDOW_BITS);

    while (status == Z_OK && out->length <= bytes_max) {
        stream.next_out = (Bytef *)buf_reserve(out, INFLATE_STEP_BYTES);
        stream.avail_out = INFLATE_STEP_BYTES;
        status = inflate(&stream, Z_NO_FLUSH);
        buf_commit(out, INFLATE_STEP_BYTES - stream.avail_out);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END && out->length <= bytes_max;
}

static bool read_header(struct avro_cursor *cursor, json_t *header)
{
    const char *magic = avro_get_fixed(cursor, MAGIC_BYTES);

    if (!magic || memcmp(magic, MAGIC, MAGIC_BYTES) != 0)
        return false;
    for (int64_t left = avro_get_long(cursor); left > 0; left--) {
        size_t key_length = 0, length = 0;
        const char *key = avro_get_bytes(cursor, &key_length);
        const char *value = avro_get_bytes(cursor, &length);

        if (!value ||
            json_object_setn_new(header, key, key_length, json_stringn(value, length)) < 0)
            return false;
    }
    return avro_get_long(cursor) == 0;
}

bool avro_file_read(const struct buf *bytes, size_t bytes_max, struct avro_file *file)
{
    struct avro_cursor cursor = avro_cursor_of(bytes->data, bytes->length);
    size_t length = 0;

    *file = (struct avro_file){.header = json_object()};
    if (!read_header(&cursor, file->header))
        return false;
    const char *sync = avro_get_fixed(&cursor, SYNC_BYTES);
    if (!sync || cursor.at == cursor.end)
        return sync != NULL;

    file->count = avro_get_long(&cursor);
    const char *block = avro_get_bytes(&cursor, &length);
    const char *again = avro_get_fixed(&cursor, SYNC_BYTES);
    if (!again || memcmp(sync, again, SYNC_BYTES) != 0 || cursor.at != cursor.end)
        return false;
    if (text_equal(json_get_text(file->header, CODEC_KEY), "deflate"))
        return inflate_block(block, length, bytes_max, &file->records);
    buf_append(&file->records, block, length);
    return true;
}
