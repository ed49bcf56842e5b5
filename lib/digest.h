/* SHA-256, as a value. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define DIGEST_BYTES 32

struct digest {
    unsigned char bytes[DIGEST_BYTES];
};

struct digest_text {
    char text[DIGEST_BYTES * 2 + 1];
};

struct digest digest_of(const void *data, size_t length);
/* Of `count` strings, kept apart so that no two different lists give the same input. */
struct digest digest_of_texts(const char *const *texts, size_t count);
struct digest digest_hmac(const void *key, size_t key_length, const void *data, size_t length);
/* In constant time. */
bool digest_equal(const struct digest *a, const struct digest *b);
struct digest_text digest_hex(const struct digest *digest);

/* For input that comes in pieces. */
struct hasher;

struct hasher *hasher_new(void);
void hasher_add(struct hasher *hasher, const void *data, size_t length);
/* The digest of what was added since the last call. */
struct digest hasher_finish(struct hasher *hasher);
void hasher_free(struct hasher *hasher);
