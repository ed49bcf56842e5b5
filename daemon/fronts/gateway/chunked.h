/* The aws-chunked encoding: `SIZE[;chunk-signature=HEX]\r\nDATA\r\n` repeated, a chunk of size 0,
 * and then perhaps a checksum as a trailer, which may have a signature of its own. */
#pragma once

#include "daemon/fronts/signature.h"
#include "proto/scan.h"

struct chunked_format {
    bool has_signatures;
    const char *trailer; /* the name of the one trailer expected, or NULL */
    /* The request's, which outlives the decoder. Unless it is verified, no other is checked. */
    const struct signature *signature;
};

struct chunked_decoder;

struct chunked_decoder *chunked_decoder_new(const struct chunked_format *format);
/* Advances `input` past the next piece of data, and gives that piece; or to its end, and gives an
 * empty one. A piece is given before its chunk's signature has been checked. */
int chunked_decode(struct chunked_decoder *decoder, struct span *input, struct span *ret_data,
                   struct error *err);
/* Checks that the body is whole, and gives the trailer's value, which the decoder owns. */
int chunked_decoder_finish(struct chunked_decoder *decoder, const char **ret_trailer,
                           struct error *err);
void chunked_decoder_free(struct chunked_decoder *decoder);

/* Encodes a known number of bytes without signatures. */
struct chunked_encoder {
    int64_t remaining_bytes; /* the caller sets this one */
    size_t chunk_remaining_bytes;
};

int64_t chunked_encoded_length(int64_t data_bytes, const char *trailer, size_t value_length);
void chunked_encode(struct chunked_encoder *encoder, struct span data, struct buf *out);
void chunked_encode_trailer(const char *trailer, const char *value, struct buf *out);
