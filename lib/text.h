/* Strings, lists of strings, and strict number parsing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define UUID_SHAPE "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

struct buf;

/* Two NULLs are equal. */
bool text_equal(const char *a, const char *b);
/* What follows `prefix` in `text`, or NULL if it does not start so. */
const char *text_after(const char *text, const char *prefix);
/* What follows the UUID with which `text` starts, or NULL if there is none. */
const char *text_after_uuid(const char *text);
bool text_ends_with(const char *text, const char *suffix);
/* Whether it is a token of HTTP, as a method or a header's name must be. */
bool text_is_token(const char *text);
/* Cuts white space off the end in place, and returns the first byte that is not white space. */
char *text_trim(char *text);
/* Decimal digits with an optional minus sign, nothing else, within range. */
bool text_to_int64(const char *text, int64_t *ret_value);

bool utf8_valid(const char *text, size_t length);
/* Replaces each byte that is not part of a valid sequence with '?'. */
void utf8_repair(char *text);

/* Writes 2 * `length` lower-case digits and a terminator. */
void hex_encode(const void *data, size_t length, char *out);
/* 0 to 15, or -1. */
int hex_digit(char digit);

/* An owning list. `{0}` is an empty one. */
struct text_list {
    char **items;
    size_t count;
    size_t capacity;
};

/* Takes ownership of `item`. */
void text_list_add(struct text_list *list, char *item);
bool text_list_has(const struct text_list *list, const char *item);
/* Sorts by bytes. */
void text_list_sort(struct text_list *list);
/* Appends the items, each with its terminator; and adds those of such bytes. */
void text_list_pack(const struct text_list *list, struct buf *out);
void text_list_unpack(const struct buf *packed, struct text_list *list);
void text_list_done(struct text_list *list);
