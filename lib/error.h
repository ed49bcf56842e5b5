/* An error is a kind and a message. A function that can fail returns a negative number and fills
 * its last parameter; the error is logged or sent once, where the request ends.
 *
 * Each layer lists its kinds in one table, which gives the symbol, the API's code and the HTTP
 * status. Kinds compare by address: `err.kind == ERR_NOT_FOUND`. */
#pragma once

#include "lib/alloc.h"

struct error_kind {
    const char *code;
    unsigned status;
};

#define ERROR_KIND_DECLARE(name, status) extern const struct error_kind ERR_##name[1];
#define ERROR_KIND_DEFINE(name, status) const struct error_kind ERR_##name[1] = {{#name, status}};

#define BASE_ERROR_KINDS(X)                                            \
    X(INVALID_ARGUMENT, 400)                                           \
    X(UNAUTHENTICATED, 401)                                            \
    X(PERMISSION_DENIED, 403)                                          \
    X(NOT_FOUND, 404)                                                  \
    X(METHOD_NOT_ALLOWED, 405)                                         \
    X(ALREADY_EXISTS, 409)                                             \
    X(TOO_LARGE, 413)                                                  \
    X(INTERNAL, 500)                                                   \
    X(UNAVAILABLE, 503)       /* overloaded, starting or stopping */   \
    X(STORE_UNAVAILABLE, 503) /* down, full, throttling or too slow */ \
    X(STORE_REFUSED, 503)     /* our credentials or bucket are wrong */

BASE_ERROR_KINDS(ERROR_KIND_DECLARE)

#define ERROR_MESSAGE_BYTES_MAX 1024

struct error {
    const struct error_kind *kind;
    char message[ERROR_MESSAGE_BYTES_MAX]; /* valid UTF-8, cut to fit */
};

void error_format(struct error *err, const struct error_kind *kind, const char *format, ...)
    PRINTF_LIKE(3, 4);
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

static inline int error_result(void)
{
    return -1;
}

/* error_set(err, kind, format, ...) fills `err`. error_wrap(err, format, ...) puts "context: "
 * before its message. Both give -1, as macros so that the compiler's analyses see that. */
#define error_set(...) (error_format(__VA_ARGS__), error_result())
#define error_wrap(...) (error_prefix(__VA_ARGS__), error_result())
