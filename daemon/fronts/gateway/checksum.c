#include "daemon/fronts/gateway/checksum.h"

#include <openssl/evp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <strings.h>
#include <zlib.h>

#include "lib/alloc.h"

/* For a reflected CRC of up to 64 bits, eight bytes at a time. */
struct crc_table {
    uint64_t slices[8][256];
};

static struct crc_table crc32c_table, crc64nvme_table;

/* With neither a digest nor a table, it is zlib's CRC-32. */
static const struct algorithm {
    const char *header;
    size_t bytes;
    const EVP_MD *(*digest)(void);
    const struct crc_table *table;
} algorithms[] = {
    {"content-md5", 16, EVP_md5, NULL},
    {"x-amz-checksum-crc32", 4, NULL, NULL},
    {"x-amz-checksum-crc32c", 4, NULL, &crc32c_table},
    {"x-amz-checksum-crc64nvme", 8, NULL, &crc64nvme_table},
    {"x-amz-checksum-sha1", 20, EVP_sha1, NULL},
    {"x-amz-checksum-sha256", 32, EVP_sha256, NULL},
};

struct checksum {
    const struct algorithm *algorithm;
    EVP_MD_CTX *digest;
    uint64_t crc;
};

static void fill_table(struct crc_table *table, uint64_t polynomial)
{
    for (unsigned byte = 0; byte < 256; byte++) {
        uint64_t crc = byte;
        for (unsigned slice = 0; slice < 8; slice++) {
            for (unsigned bit = 0; bit < 8; bit++)
                crc = (crc >> 1) ^ (crc & 1 ? polynomial : 0);
            table->slices[slice][byte] = crc;
        }
    }
}

static void fill_tables(void)
{
    fill_table(&crc32c_table, 0x82f63b78);
    fill_table(&crc64nvme_table, 0x9a6c9329ac4bc9b5);
}

static uint64_t crc_add(const struct algorithm *algorithm, uint64_t crc, const unsigned char *data,
                        size_t length)
{
    const struct crc_table *table = algorithm->table;
    const uint64_t ones = UINT64_MAX >> (64 - 8 * algorithm->bytes);

    crc ^= ones;
    for (; length >= 8; data += 8, length -= 8) {
        uint64_t next = 0;
#pragma GCC unroll 8
        for (unsigned i = 0; i < 8; i++)
            next ^= table->slices[7 - i][((crc >> (8 * i)) ^ data[i]) & 0xff];
        crc = next;
    }
    for (; length > 0; data++, length--)
        crc = (crc >> 8) ^ table->slices[0][(crc ^ *data) & 0xff];
    return crc ^ ones;
}

static void require(bool succeeded)
{
    if (!succeeded)
        abort();
}

struct checksum *checksum_new(const char *header)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, fill_tables);
    for (size_t i = 0; i < ARRAY_LEN(algorithms); i++) {
        if (strcasecmp(header, algorithms[i].header) != 0)
            continue;

        struct checksum *checksum = xcalloc(1, sizeof(*checksum));
        checksum->algorithm = &algorithms[i];
        if (algorithms[i].digest) {
            checksum->digest = EVP_MD_CTX_new();
            require(checksum->digest &&
                    EVP_DigestInit_ex(checksum->digest, algorithms[i].digest(), NULL));
        }
        return checksum;
    }
    return NULL;
}

const char *checksum_header(const struct checksum *checksum)
{
    return checksum->algorithm->header;
}

size_t checksum_text_length(const struct checksum *checksum)
{
    return (checksum->algorithm->bytes + 2) / 3 * 4;
}

void checksum_add(struct checksum *checksum, const void *data, size_t length)
{
    if (checksum->digest)
        require(EVP_DigestUpdate(checksum->digest, data, length));
    else if (checksum->algorithm->table)
        checksum->crc = crc_add(checksum->algorithm, checksum->crc, data, length);
    else if (length > 0)
        checksum->crc = crc32_z(checksum->crc, data, length);
}

struct checksum_text checksum_finish(struct checksum *checksum)
{
    size_t length = checksum->algorithm->bytes;
    unsigned char bytes[EVP_MAX_MD_SIZE];
    struct checksum_text out;

    if (checksum->digest)
        require(EVP_DigestFinal_ex(checksum->digest, bytes, NULL));
    else
        for (size_t i = 0; i < length; i++)
            bytes[i] = (unsigned char)(checksum->crc >> (8 * (length - 1 - i)));
    EVP_EncodeBlock((unsigned char *)out.text, bytes, (int)length);
    return out;
}

void checksum_free(struct checksum *checksum)
{
    if (!checksum)
        return;
    EVP_MD_CTX_free(checksum->digest);
    free(checksum);
}
