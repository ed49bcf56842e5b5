/* Lists of headers, and the allow-lists that select from them. */
#pragma once

#include "daemon/http/server.h"
#include "lib/sigv4.h"

/* Whether `name`, in any case, is among the space-separated `words`. A word that ends in `*` stands
 * for every name that starts so. */
bool word_listed(const char *words, const char *name);

/* The first header of that name in any case, or NULL. */
const char *request_header(const struct http_request *request, const char *name);

/* An owning list. `{0}` is an empty one. */
struct header_list {
    struct sigv4_header *items;
    size_t count;
    size_t capacity;
};

/* Adds copies of both. */
void header_list_add(struct header_list *list, const char *name, const char *value);
const char *header_list_get(const struct header_list *list, const char *name);
/* Removes the headers that word_listed() finds in `words`. */
void header_list_remove(struct header_list *list, const char *words);
void header_list_done(struct header_list *list);
