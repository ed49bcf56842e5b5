#include "daemon/fronts/gateway/payload.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/fronts/gateway/s3_error.h"
#include "daemon/fronts/headers.h"
#include "lib/text.h"

static const struct streaming_mode {
    const char *word;
    bool has_signatures;
    bool has_trailer;
} streaming_modes[] = {
    {"STREAMING-AWS4-HMAC-SHA256-PAYLOAD", true, false},
    {"STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER", true, true},
    {"STREAMING-UNSIGNED-PAYLOAD-TRAILER", false, true},
};

static int expect_checksums(struct payload *payload, const struct http_request *request,
                            struct error *err)
{
    for (size_t i = 0; i < request->header_count; i++) {
        const struct http_header *header = &request->headers[i];
        bool is_md5 = word_listed("content-md5", header->name);
        struct checksum **slot = is_md5 ? &payload->md5 : &payload->checksum;

        if (!is_md5 && !word_listed(CHECKSUM_HEADERS, header->name))
            continue;
        if (*slot)
            return error_set(err, ERR_S3_INVALID_REQUEST, "send one checksum, not several");
        *slot = checksum_new(header->name);
        *(is_md5 ? &payload->claimed_md5 : &payload->claimed_checksum) = header->value;
    }
    if (payload->md5 && strlen(payload->claimed_md5) != checksum_text_length(payload->md5))
        return error_set(err, ERR_S3_INVALID_DIGEST, "Content-MD5 is not an MD5 in base64");
    return 0;
}

static int expect_chunks(struct payload *payload, const struct http_request *request,
                         const struct streaming_mode *mode, const struct signature *signature,
                         struct error *err)
{
    const char *length = request_header(request, "x-amz-decoded-content-length");
    const char *trailer = request_header(request, "x-amz-trailer");

    payload->length = -1;
    if (length && (!text_to_int64(length, &payload->length) || payload->length < 0))
        return error_set(err, ERR_S3_INVALID_ARGUMENT,
                         "x-amz-decoded-content-length is not a length");
    if (trailer) {
        if (!mode->has_trailer || payload->checksum || !word_listed(CHECKSUM_HEADERS, trailer))
            return error_set(err, ERR_S3_INVALID_REQUEST,
                             "x-amz-trailer needs a body with a trailer, and must name the "
                             "request's only checksum, one of: " CHECKSUM_HEADERS);
        payload->checksum = checksum_new(trailer);
        payload->trailer = checksum_header(payload->checksum);
    }
    payload->decoder = chunked_decoder_new(
        &(struct chunked_format){mode->has_signatures, payload->trailer, signature});
    return 0;
}

static int expect_plain(struct payload *payload, const struct http_request *request,
                        const char *hash, struct error *err)
{
    const char *encoding = request_header(request, "Content-Encoding");

    /* The framing would otherwise be stored as if it were the data. */
    if ((encoding && strcasestr(encoding, "aws-chunked")) ||
        request_header(request, "x-amz-trailer"))
        return error_set(err, ERR_S3_INVALID_REQUEST,
                         "an aws-chunked body needs x-amz-content-sha256: STREAMING-...");
    payload->length = request->content_length;
    if (!hash || text_equal(hash, SIGV4_UNSIGNED_PAYLOAD))
        return 0;
    if (strlen(hash) != 2 * DIGEST_BYTES || hash[strspn(hash, "0123456789abcdef")] != '\0')
        return error_set(err, ERR_S3_INVALID_ARGUMENT,
                         "x-amz-content-sha256 is neither a SHA-256 in lower-case hexadecimal nor "
                         "a known way of sending a body");
    payload->sha256 = hash;
    payload->hasher = hasher_new();
    return 0;
}

int payload_init(struct payload *payload, const struct http_request *request,
                 const struct signature *signature, struct error *err)
{
    const char *hash = request_header(request, "x-amz-content-sha256");
    const struct streaming_mode *mode = NULL;

    for (size_t i = 0; i < ARRAY_LEN(streaming_modes); i++)
        if (text_equal(hash, streaming_modes[i].word))
            mode = &streaming_modes[i];
    if (expect_checksums(payload, request, err) < 0 ||
        (mode ? expect_chunks(payload, request, mode, signature, err)
              : expect_plain(payload, request, hash, err)) < 0)
        return -1;
    if (payload->length > PAYLOAD_BYTES_MAX)
        return error_set(err, ERR_TOO_LARGE, "an object has at most %" PRId64 " bytes",
                         PAYLOAD_BYTES_MAX);
    return 0;
}

void payload_ignore_checksum(struct payload *payload)
{
    if (!payload->trailer)
        checksum_free(TAKE(payload->checksum));
}

void payload_leave_to_store(struct payload *payload)
{
    checksum_free(TAKE(payload->md5));
    if (payload->sha256)
        payload_ignore_checksum(payload);
}

static int wrong_length(const struct payload *payload, struct error *err)
{
    return error_set(err, ERR_S3_INCOMPLETE_BODY,
                     "the body does not have the %" PRId64 " bytes that its headers announce",
                     payload->length);
}

int payload_read(struct payload *payload, struct span *input, struct span *ret_data,
                 struct error *err)
{
    struct span data = *input;

    if (!payload->decoder)
        input->length = 0;
    else if (chunked_decode(payload->decoder, input, &data, err) < 0)
        return -1;
    payload->seen_bytes += (int64_t)data.length;
    if (payload->length >= 0 && payload->seen_bytes > payload->length)
        return wrong_length(payload, err);
    if (payload->hasher)
        hasher_add(payload->hasher, data.data, data.length);
    if (payload->md5)
        checksum_add(payload->md5, data.data, data.length);
    if (payload->checksum)
        checksum_add(payload->checksum, data.data, data.length);
    *ret_data = data;
    return 0;
}

static int compare(struct checksum *checksum, const char *claimed, struct error *err)
{
    if (checksum && !text_equal(checksum_finish(checksum).text, claimed))
        return error_set(err, ERR_S3_BAD_DIGEST, "the body does not match its %s",
                         checksum_header(checksum));
    return 0;
}

int payload_finish(struct payload *payload, struct error *err)
{
    if (payload->decoder &&
        chunked_decoder_finish(payload->decoder, &payload->trailer_value, err) < 0)
        return -1;
    if (payload->length >= 0 && payload->seen_bytes != payload->length)
        return wrong_length(payload, err);
    if (payload->hasher) {
        struct digest digest = hasher_finish(payload->hasher);
        if (!text_equal(digest_hex(&digest).text, payload->sha256))
            return error_set(err, ERR_S3_SHA256_MISMATCH,
                             "the body does not match its x-amz-content-sha256");
    }
    if (compare(payload->md5, payload->claimed_md5, err) < 0)
        return -1;
    return compare(payload->checksum,
                   payload->trailer ? payload->trailer_value : payload->claimed_checksum, err);
}

int payload_verify(struct payload *payload, struct buf *body, struct error *err)
{
    struct span input = {body->data, body->length}, data;
    size_t length = 0;

    while (input.length > 0) {
        if (payload_read(payload, &input, &data, err) < 0)
            return -1;
        if (data.data != body->data + length)
            memmove(body->data + length, data.data, data.length);
        length += data.length;
    }
    buf_truncate(body, length);
    return payload_finish(payload, err);
}

void payload_done(struct payload *payload)
{
    chunked_decoder_free(payload->decoder);
    hasher_free(payload->hasher);
    checksum_free(payload->md5);
    checksum_free(payload->checksum);
    *payload = (struct payload){0};
}
