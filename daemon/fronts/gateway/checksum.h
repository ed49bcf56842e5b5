/* The checksums that S3 clients send beside a body, each named by its header. */
#pragma once

#include <stddef.h>

#define CHECKSUM_HEADERS                                                   \
    "x-amz-checksum-crc32 x-amz-checksum-crc32c x-amz-checksum-crc64nvme " \
    "x-amz-checksum-sha1 x-amz-checksum-sha256"

struct checksum;

struct checksum_text {
    char text[48]; /* base64 */
};

/* `header` is Content-MD5 or one of CHECKSUM_HEADERS, in any case; else this returns NULL. */
struct checksum *checksum_new(const char *header);
/* In lower case. It outlives the checksum. */
const char *checksum_header(const struct checksum *checksum);
size_t checksum_text_length(const struct checksum *checksum);
void checksum_add(struct checksum *checksum, const void *data, size_t length);
struct checksum_text checksum_finish(struct checksum *checksum);
void checksum_free(struct checksum *checksum);
