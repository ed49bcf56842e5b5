/* A request's body: takes off the aws-chunked encoding, and checks the data against what the
 * headers claim of it. Nothing is to be trusted until payload_finish() has succeeded. */
#pragma once

#include "daemon/fronts/gateway/checksum.h"
#include "daemon/fronts/gateway/chunked.h"

#define PAYLOAD_BYTES_MAX ((int64_t)5 << 40)

struct payload {
    int64_t length;     /* of the data; -1 if the request does not say */
    const char *sha256; /* claimed, in hexadecimal; or NULL */
    /* Set if the checksum comes as a trailer; its value once finished. */
    const char *trailer;
    const char *trailer_value;

    int64_t seen_bytes;
    struct chunked_decoder *decoder;
    struct hasher *hasher;
    struct checksum *md5, *checksum;
    const char *claimed_md5, *claimed_checksum;
};

/* `payload` starts as `{0}`; payload_done() follows even a failure. The other two outlive it. */
int payload_init(struct payload *payload, const struct http_request *request,
                 const struct signature *signature, struct error *err);

/* For a body that goes on to the store with its headers: leaves the MD5 to the store, and also the
 * checksum in a header when the SHA-256 already proves the data. */
void payload_leave_to_store(struct payload *payload);
/* For a request whose checksum header is about something other than its body. */
void payload_ignore_checksum(struct payload *payload);

/* As chunked_decode(). It never gives more data than `length`. */
int payload_read(struct payload *payload, struct span *input, struct span *ret_data,
                 struct error *err);
int payload_finish(struct payload *payload, struct error *err);
/* Both of those for a whole body, which is decoded in place. Any thread. */
int payload_verify(struct payload *payload, struct buf *body, struct error *err);

void payload_done(struct payload *payload);
