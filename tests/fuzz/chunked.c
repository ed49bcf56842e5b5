/* Decodes an aws-chunked body whole, byte by byte and in uneven pieces, which must all agree. Then
 * it encodes the input as data, and decodes that.
 *
 * The input is a byte of options, a byte that chooses the pieces, and the body. Where a line of the
 * body ends in `@`, that becomes the right signature. */
#include "daemon/fronts/gateway/chunked.h"

#include "daemon/fronts/gateway/s3_error.h"
#include "tests/fuzz/fuzz.h"

#define TRAILER "x-amz-checksum-crc32"

enum option {
    HAS_SIGNATURES = 1,
    HAS_TRAILER = 2,
    IS_VERIFIED = 4,
};

struct outcome {
    struct buf data;
    char *trailer;
    struct error err; /* without a kind if all went well */
};

static void outcome_done(struct outcome *outcome)
{
    buf_done(&outcome->data);
    free(outcome->trailer);
}

static struct buf sign_body(struct span input, const struct signature *signature)
{
    struct digest previous = signature->seed;
    struct digest trailer_hash = {0};
    struct buf body = {0};

    while (input.length > 0) {
        const char *start = input.data;
        CLEANUP(freep) char *line = take_text(&input);
        size_t length = (size_t)(input.data - start);
        size_t plain = strcspn(line, "\r");
        bool is_trailer = text_after(line, "x-");
        struct span data = take_bytes(&input, strtoull(line, NULL, 16));

        if (plain > 0 && line[plain - 1] == '@') {
            struct digest hash = is_trailer ? trailer_hash : digest_of(data.data, data.length);

            previous = (is_trailer ? sigv4_sign_trailer : sigv4_sign_chunk)(
                &signature->key, &signature->scope, &previous, &hash);
            buf_append(&body, start, plain - 1);
            buf_puts(&body, digest_hex(&previous).text);
            buf_append(&body, start + plain, length - plain);
        } else {
            buf_append(&body, start, length);
            line[plain] = '\n';
            if (is_trailer)
                trailer_hash = digest_of(line, plain + 1);
        }
        buf_append(&body, data.data, data.length);
    }
    return body;
}

static int feed(struct chunked_decoder *decoder, struct span piece, struct outcome *outcome)
{
    /* A copy of its exact size, which is gone before the next piece comes. */
    CLEANUP(freep) char *copy = memcpy(xmalloc(piece.length), piece.data, piece.length);
    struct span data;

    for (piece.data = copy; piece.length > 0;) {
        if (chunked_decode(decoder, &piece, &data, &outcome->err) < 0)
            return -1;
        buf_append(&outcome->data, data.data, data.length);
    }
    return 0;
}

/* Pieces have from 1 to `piece_bytes_max` bytes. With 0 there is only one. */
static struct outcome decode(const struct chunked_format *format, struct span body,
                             size_t piece_bytes_max)
{
    struct chunked_decoder *decoder = chunked_decoder_new(format);
    unsigned short random[3] = {(unsigned short)piece_bytes_max, 1, 2};
    struct outcome outcome = {0};
    const char *trailer = NULL;
    int status = 0;

    while (status == 0 && body.length > 0) {
        size_t length = piece_bytes_max ? 1 + (size_t)nrand48(random) % piece_bytes_max : SIZE_MAX;

        status = feed(decoder, take_bytes(&body, length), &outcome);
    }
    if (status == 0 && chunked_decoder_finish(decoder, &trailer, &outcome.err) == 0)
        outcome.trailer = xstrdup(trailer);
    chunked_decoder_free(decoder);
    return outcome;
}

static void check_split(const struct chunked_format *format, struct span body,
                        size_t piece_bytes_max, const struct outcome *whole)
{
    CLEANUP(outcome_done) struct outcome split = decode(format, body, piece_bytes_max);

    REQUIRE(split.err.kind == whole->err.kind);
    REQUIRE(strcmp(split.err.message, whole->err.message) == 0);
    REQUIRE(span_equal(span_of_buf(&split.data), span_of_buf(&whole->data)));
    REQUIRE(whole->trailer ? text_equal(split.trailer, whole->trailer) : !split.trailer);
}

static void check_round_trip(struct span data, size_t piece_bytes)
{
    struct chunked_encoder encoder = {.remaining_bytes = (int64_t)data.length};
    CLEANUP(buf_done) struct buf body = {0};

    for (struct span rest = data; rest.length > 0;)
        chunked_encode(&encoder, take_bytes(&rest, piece_bytes), &body);
    chunked_encode_trailer(TRAILER, "sum", &body);
    REQUIRE((int64_t)body.length == chunked_encoded_length((int64_t)data.length, TRAILER, 3));

    CLEANUP(outcome_done)
    struct outcome back =
        decode(&(struct chunked_format){.trailer = TRAILER}, span_of_buf(&body), 0);
    REQUIRE(text_equal(back.trailer, "sum") && span_equal(span_of_buf(&back.data), data));
}

bool fuzz_one(struct span input)
{
    uint64_t options = take_number(&input, 1);
    size_t piece_bytes_max = 2 + take_number(&input, 1);
    const struct signature signature = {
        .scope = {"20260510T140000Z", "us-east-1", "s3"},
        .verified = options & IS_VERIFIED,
        .key = {{1}},
        .seed = {{2}},
    };
    const struct chunked_format format = {
        .has_signatures = options & HAS_SIGNATURES,
        .trailer = options & HAS_TRAILER ? TRAILER : NULL,
        .signature = &signature,
    };
    CLEANUP(buf_done) struct buf body = sign_body(input, &signature);
    CLEANUP(outcome_done) struct outcome whole = decode(&format, span_of_buf(&body), 0);

    check_split(&format, span_of_buf(&body), 1, &whole);
    check_split(&format, span_of_buf(&body), piece_bytes_max, &whole);
    check_round_trip(input, piece_bytes_max);
    if (!whole.err.kind)
        return true;
    REQUIRE(whole.err.kind->status == 400 || whole.err.kind == ERR_S3_BAD_SIGNATURE);
    return refused(&whole.err, s3_error_kind(whole.err.kind));
}
