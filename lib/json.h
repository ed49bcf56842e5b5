/* jansson with its traps closed: bounded depth, no duplicate keys, getters that check types. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/buf.h"
#include "lib/digest.h"
#include "lib/error.h"

#define JSON_DEPTH_MAX 256

/* Parses one object that a client sent; a leading byte order mark is ignored. `\u0000` is refused,
 * so every string in the result is a C string. Fails with ERR_INVALID_ARGUMENT. */
int json_parse_object(const char *text, size_t length, json_t **ret_object, struct error *err);

/* Appends `value` compactly. */
void json_append(struct buf *out, const json_t *value);

/* The same however the value was spaced, and its keys ordered. */
struct digest json_digest(const json_t *value);

/* The member if it is a string, else NULL. `object` may be NULL. */
const char *json_get_text(const json_t *object, const char *key);

enum json_need {
    JSON_OPTIONAL,
    JSON_REQUIRED,
};

/* Typed members. An optional one that is absent or null leaves *ret_value as it is. Otherwise a
 * wrong type fails with ERR_INVALID_ARGUMENT, naming the key. Values are borrowed. */
int json_read_text(const json_t *object, const char *key, enum json_need need,
                   const char **ret_value, struct error *err);
int json_read_int(const json_t *object, const char *key, enum json_need need, int64_t *ret_value,
                  struct error *err);
int json_read_bool(const json_t *object, const char *key, enum json_need need, bool *ret_value,
                   struct error *err);
int json_read_array(const json_t *object, const char *key, enum json_need need, json_t **ret_value,
                    struct error *err);
int json_read_object(const json_t *object, const char *key, enum json_need need, json_t **ret_value,
                     struct error *err);

/* Fails on a key that is not in the NULL-terminated `known`, listing those that are. */
int json_check_keys(const json_t *object, const char *const *known, struct error *err);

/* Whether some value lies more than `levels` objects and arrays deep in `value`. */
bool json_deeper_than(const json_t *value, int levels);
