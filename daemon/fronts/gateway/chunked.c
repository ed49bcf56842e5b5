#include "daemon/fronts/gateway/chunked.h"

#include <stdio.h>
#include <string.h>

#include "daemon/fronts/gateway/s3_error.h"
#include "lib/text.h"

#define LINE_BYTES_MAX 256
#define SIZE_DIGITS_MAX 15
#define TRAILER_LINES_MAX 8
/* Stores hold a chunk in memory, and S3 wants 8 KiB or more. */
#define ENCODED_CHUNK_BYTES (256 * KIB)

enum position {
    AT_SIZE,
    IN_DATA,
    AFTER_DATA,
    IN_TRAILERS,
};

struct chunked_decoder {
    struct chunked_format format;
    enum position position;
    struct buf line;
    uint64_t remaining_bytes;
    struct hasher *hasher; /* NULL if signatures go unchecked */
    struct digest previous;
    char *claimed;
    char *trailer_value;
    unsigned trailer_lines;
    bool trailer_signed;
};

struct chunked_decoder *chunked_decoder_new(const struct chunked_format *format)
{
    struct chunked_decoder *decoder = xcalloc(1, sizeof(*decoder));

    decoder->format = *format;
    if (format->has_signatures && format->signature->verified) {
        decoder->hasher = hasher_new();
        decoder->previous = format->signature->seed;
    }
    return decoder;
}

static int malformed(const char *why, struct error *err)
{
    return error_set(err, ERR_S3_INVALID_REQUEST, "the aws-chunked body is malformed: %s", why);
}

static int verify_chunk(struct chunked_decoder *decoder, struct error *err)
{
    const struct signature *signature = decoder->format.signature;
    CLEANUP(freep) char *claimed = TAKE(decoder->claimed);

    if (!decoder->hasher)
        return 0;

    struct digest hash = hasher_finish(decoder->hasher);
    decoder->previous =
        sigv4_sign_chunk(&signature->key, &signature->scope, &decoder->previous, &hash);
    if (!sigv4_matches(&decoder->previous, claimed))
        return error_set(err, ERR_S3_BAD_SIGNATURE, "the signature of a chunk does not match");
    return 0;
}

static int verify_trailer(struct chunked_decoder *decoder, const char *claimed, struct error *err)
{
    const struct signature *signature = decoder->format.signature;

    decoder->trailer_signed = true;
    if (!decoder->hasher)
        return 0;

    CLEANUP(freep)
    char *text = xasprintf("%s:%s\n", decoder->format.trailer, decoder->trailer_value);
    struct digest hash = digest_of(text, strlen(text));
    struct digest expected =
        sigv4_sign_trailer(&signature->key, &signature->scope, &decoder->previous, &hash);
    if (!sigv4_matches(&expected, claimed))
        return error_set(err, ERR_S3_BAD_SIGNATURE, "the signature of the trailer does not match");
    return 0;
}

static int read_size(struct chunked_decoder *decoder, const char *line, struct error *err)
{
    size_t digits = strspn(line, "0123456789abcdefABCDEF");
    const char *claimed = text_after(line + digits, ";chunk-signature=");

    if (digits == 0 || digits > SIZE_DIGITS_MAX || (line[digits] != '\0' && !claimed))
        return malformed("a chunk does not start with its size", err);
    if (decoder->format.has_signatures && !claimed)
        return malformed("a chunk has no signature", err);
    decoder->claimed = xstrdup(claimed);
    decoder->remaining_bytes = strtoull(line, NULL, 16);
    decoder->position = decoder->remaining_bytes > 0 ? IN_DATA : IN_TRAILERS;
    return decoder->remaining_bytes > 0 ? 0 : verify_chunk(decoder, err);
}

/* Clients differ in the blank lines that they put around trailers. */
static int read_trailer(struct chunked_decoder *decoder, char *line, struct error *err)
{
    const char *expected = decoder->format.trailer;

    if (++decoder->trailer_lines > TRAILER_LINES_MAX)
        return malformed("it goes on after its last chunk", err);
    if (*line == '\0')
        return 0;

    const char *name = strsep(&line, ":");
    if (line && expected && !decoder->trailer_value && strcasecmp(name, expected) == 0) {
        decoder->trailer_value = xstrdup(text_trim(line));
        return 0;
    }
    if (line && decoder->trailer_value && strcasecmp(name, "x-amz-trailer-signature") == 0)
        return verify_trailer(decoder, text_trim(line), err);
    return malformed("it has a trailer that x-amz-trailer does not announce", err);
}

static int read_line(struct chunked_decoder *decoder, struct error *err)
{
    struct buf *line = &decoder->line;

    if (strlen(line->data) != line->length)
        return malformed("it has a NUL outside its data", err);
    buf_truncate(line, line->length - (text_ends_with(line->data, "\r\n") ? 2 : 1));
    if (decoder->position == AT_SIZE)
        return read_size(decoder, line->data, err);
    if (decoder->position == IN_TRAILERS)
        return read_trailer(decoder, line->data, err);
    if (line->length > 0)
        return malformed("a chunk is longer than its size", err);
    decoder->position = AT_SIZE;
    return verify_chunk(decoder, err);
}

static struct span span_take(struct span *input, size_t length)
{
    struct span taken = {input->data, length};

    input->data += length;
    input->length -= length;
    return taken;
}

int chunked_decode(struct chunked_decoder *decoder, struct span *input, struct span *ret_data,
                   struct error *err)
{
    while (input->length > 0 && decoder->position != IN_DATA) {
        const char *end = memchr(input->data, '\n', input->length);
        struct span piece = span_take(input, end ? (size_t)(end - input->data) + 1 : input->length);

        if (decoder->line.length + piece.length > LINE_BYTES_MAX)
            return malformed("a line is too long", err);
        buf_append(&decoder->line, piece.data, piece.length);
        if (!end)
            break;
        if (read_line(decoder, err) < 0)
            return -1;
        buf_truncate(&decoder->line, 0);
    }

    *ret_data = span_take(input, MIN(input->length, decoder->remaining_bytes));
    if (ret_data->length == 0)
        return 0;
    if (decoder->hasher)
        hasher_add(decoder->hasher, ret_data->data, ret_data->length);
    decoder->remaining_bytes -= ret_data->length;
    if (decoder->remaining_bytes == 0)
        decoder->position = AFTER_DATA;
    return 0;
}

int chunked_decoder_finish(struct chunked_decoder *decoder, const char **ret_trailer,
                           struct error *err)
{
    const struct chunked_format *format = &decoder->format;

    if (decoder->position != IN_TRAILERS || decoder->line.length > 0)
        return error_set(err, ERR_S3_INCOMPLETE_BODY, "the aws-chunked body is cut short");
    if (format->trailer && !decoder->trailer_value)
        return malformed("the trailer that x-amz-trailer announces is missing", err);
    if (format->trailer && format->has_signatures && !decoder->trailer_signed)
        return malformed("the trailer has no signature", err);
    *ret_trailer = decoder->trailer_value;
    return 0;
}

void chunked_decoder_free(struct chunked_decoder *decoder)
{
    if (!decoder)
        return;
    hasher_free(decoder->hasher);
    buf_done(&decoder->line);
    free(decoder->claimed);
    free(decoder->trailer_value);
    free(decoder);
}

static int64_t chunk_length(size_t data_bytes)
{
    return data_bytes == 0 ? 0 : snprintf(NULL, 0, "%zx\r\n\r\n", data_bytes) + (int64_t)data_bytes;
}

int64_t chunked_encoded_length(int64_t data_bytes, const char *trailer, size_t value_length)
{
    const int64_t full = ENCODED_CHUNK_BYTES;

    return data_bytes / full * chunk_length(full) + chunk_length((size_t)(data_bytes % full)) +
           (int64_t)(strlen("0\r\n:\r\n\r\n") + strlen(trailer) + value_length);
}

void chunked_encode(struct chunked_encoder *encoder, struct span data, struct buf *out)
{
    while (data.length > 0) {
        if (encoder->chunk_remaining_bytes == 0) {
            encoder->chunk_remaining_bytes =
                MIN((size_t)encoder->remaining_bytes, ENCODED_CHUNK_BYTES);
            buf_printf(out, "%zx\r\n", encoder->chunk_remaining_bytes);
        }

        struct span piece = span_take(&data, MIN(data.length, encoder->chunk_remaining_bytes));
        buf_append(out, piece.data, piece.length);
        encoder->remaining_bytes -= (int64_t)piece.length;
        encoder->chunk_remaining_bytes -= piece.length;
        if (encoder->chunk_remaining_bytes == 0)
            buf_puts(out, "\r\n");
    }
}

void chunked_encode_trailer(const char *trailer, const char *value, struct buf *out)
{
    buf_printf(out, "0\r\n%s:%s\r\n\r\n", trailer, value);
}
