#include "lib/digest.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/text.h"

struct hasher {
    EVP_MD_CTX *context;
};

/* Fetched once: OpenSSL 3 otherwise looks the algorithm up, under a lock, for every digest. */
static EVP_MD *sha256;

static void fetch_sha256(void)
{
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
}

static void require(bool succeeded)
{
    if (!succeeded)
        abort();
}

struct hasher *hasher_new(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct hasher *hasher = xmalloc(sizeof(*hasher));

    pthread_once(&once, fetch_sha256);
    hasher->context = EVP_MD_CTX_new();
    require(hasher->context && EVP_DigestInit_ex(hasher->context, sha256, NULL));
    return hasher;
}

void hasher_add(struct hasher *hasher, const void *data, size_t length)
{
    require(EVP_DigestUpdate(hasher->context, data, length));
}

struct digest hasher_finish(struct hasher *hasher)
{
    struct digest digest;

    require(EVP_DigestFinal_ex(hasher->context, digest.bytes, NULL) &&
            EVP_DigestInit_ex(hasher->context, sha256, NULL));
    return digest;
}

void hasher_free(struct hasher *hasher)
{
    if (!hasher)
        return;
    EVP_MD_CTX_free(hasher->context);
    free(hasher);
}
DEFINE_CLEANUP(struct hasher *, hasher_free)

struct digest digest_of(const void *data, size_t length)
{
    CLEANUP(hasher_freep) struct hasher *hasher = hasher_new();

    hasher_add(hasher, data, length);
    return hasher_finish(hasher);
}

struct digest digest_of_texts(const char *const *texts, size_t count)
{
    CLEANUP(hasher_freep) struct hasher *hasher = hasher_new();

    for (size_t i = 0; i < count; i++)
        hasher_add(hasher, texts[i], strlen(texts[i]) + 1);
    return hasher_finish(hasher);
}

struct digest digest_hmac(const void *key, size_t key_length, const void *data, size_t length)
{
    struct digest digest;

    require(EVP_Q_mac(NULL, "HMAC", NULL, "SHA256", NULL, key, key_length, data, length,
                      digest.bytes, sizeof(digest.bytes), NULL) != NULL);
    return digest;
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return CRYPTO_memcmp(a->bytes, b->bytes, DIGEST_BYTES) == 0;
}

struct digest_text digest_hex(const struct digest *digest)
{
    struct digest_text out;

    hex_encode(digest->bytes, DIGEST_BYTES, out.text);
    return out;
}
