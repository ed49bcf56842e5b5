#include "lib/parquet/codec.h"

#define ZLIB_CONST

#include <brotli/decode.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

#define ZLIB_DETECT_HEADER 32

static bool from_snappy(struct input in, char *out, size_t length)
{
    size_t made = length;

    return snappy_uncompress((const char *)in.at, input_left(&in), out, &made) == SNAPPY_OK &&
           made == length;
}

static bool from_gzip(struct input in, char *out, size_t length)
{
    z_stream stream = {
        .next_in = in.at,
        .avail_in = (uInt)input_left(&in),
        .next_out = (Bytef *)out,
        .avail_out = (uInt)length,
    };
    int status;

    if (inflateInit2(&stream, MAX_WBITS + ZLIB_DETECT_HEADER) != Z_OK)
        return false;
    /* A page may hold several gzip members. */
    do
        status = inflate(&stream, Z_FINISH);
    while (status == Z_STREAM_END && stream.avail_out > 0 && inflateReset(&stream) == Z_OK);
    inflateEnd(&stream);
    return status == Z_STREAM_END && stream.avail_out == 0;
}

static bool from_brotli(struct input in, char *out, size_t length)
{
    size_t made = length;

    return BrotliDecoderDecompress(input_left(&in), in.at, &made, (uint8_t *)out) ==
               BROTLI_DECODER_RESULT_SUCCESS &&
           made == length;
}

static bool from_zstd(struct input in, char *out, size_t length)
{
    return ZSTD_decompress(out, length, in.at, input_left(&in)) == length;
}

/* Returns how many bytes it made, or a negative number. */
static int lz4_block(struct input in, char *out, size_t room)
{
    return LZ4_decompress_safe((const char *)in.at, out, (int)input_left(&in), (int)room);
}

static bool from_lz4_raw(struct input in, char *out, size_t length)
{
    return lz4_block(in, out, length) == (int)length;
}

static bool take_big_endian(struct input *in, size_t *ret_value)
{
    struct input bytes;

    if (!input_take(in, 4, &bytes))
        return false;
    *ret_value = __builtin_bswap32(load_u32(bytes.at));
    return true;
}

/* Each frame is its decompressed length, then blocks that each follow their compressed length. */
static bool from_lz4_hadoop(struct input in, char *out, size_t length)
{
    size_t frame_left;

    while (take_big_endian(&in, &frame_left)) {
        if (frame_left > length)
            return false;
        length -= frame_left;
        while (frame_left > 0) {
            struct input block;
            size_t block_length;

            if (!take_big_endian(&in, &block_length) || !input_take(&in, block_length, &block))
                return false;

            int made = lz4_block(block, out, frame_left);

            if (made < 0)
                return false;
            out += made;
            frame_left -= (size_t)made;
        }
    }
    return length == 0 && input_left(&in) == 0;
}

/* Writers disagreed on what this codec meant, and a file does not say which it has. */
static bool from_lz4_legacy(struct input in, char *out, size_t length)
{
    return from_lz4_hadoop(in, out, length) || from_lz4_raw(in, out, length);
}

static const struct {
    const char *name;
    bool (*decompress)(struct input in, char *out, size_t length);
    /* Above the most bytes that one can expand to, so that a false length is not allocated. */
    uint64_t ratio_max;
} codecs[] = {
    [PARQUET_SNAPPY] = {"snappy", from_snappy, 32},
    [PARQUET_GZIP] = {"gzip", from_gzip, 1100},
    [PARQUET_BROTLI] = {"brotli", from_brotli, 1 << 23},
    [PARQUET_LZ4] = {"lz4", from_lz4_legacy, 256},
    [PARQUET_ZSTD] = {"zstd", from_zstd, 1 << 19},
    [PARQUET_LZ4_RAW] = {"lz4", from_lz4_raw, 256},
};

int codec_decompress(enum parquet_codec codec, struct input in, size_t length, struct buf *out,
                     struct error *err)
{
    if (codec == PARQUET_LZO)
        return unreadable(err, "LZO compression is not supported");
    if ((size_t)codec >= ARRAY_LEN(codecs) || !codecs[codec].decompress)
        return unreadable(err, "compression codec %d is not supported", (int)codec);
    if (length > input_left(&in) * codecs[codec].ratio_max)
        return unreadable(err, "%zu bytes of %s cannot hold a page of %zu", input_left(&in),
                          codecs[codec].name, length);
    buf_truncate(out, 0);

    char *room = buf_reserve(out, length);

    /* For an empty page some writers store nothing, which no codec takes as valid. */
    if (length > 0 && !codecs[codec].decompress(in, room, length))
        return unreadable(err, "a page's %s data is damaged", codecs[codec].name);
    buf_commit(out, length);
    return 0;
}

void compressor_done(struct compressor *compressor)
{
    ZSTD_freeCCtx(TAKE(compressor->state));
}

/* With room for the worst case, only a lack of memory can fail. */
void codec_compress(struct compressor *compressor, const struct buf *in, struct buf *out)
{
    size_t length = MAX(snappy_max_compressed_length(in->length), ZSTD_compressBound(in->length));

    buf_truncate(out, 0);

    char *room = buf_reserve(out, length);

    if (compressor->codec == PARQUET_SNAPPY) {
        if (snappy_compress(buf_text(in), in->length, room, &length) != SNAPPY_OK)
            abort();
    } else {
        if (!compressor->state && !(compressor->state = ZSTD_createCCtx()))
            abort();
        length = ZSTD_compressCCtx(compressor->state, room, length, buf_text(in), in->length,
                                   compressor->level);
        if (ZSTD_isError(length))
            abort();
    }
    buf_commit(out, length);
}
