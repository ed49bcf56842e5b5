#include "daemon/fronts/headers.h"

#include <string.h>

bool word_listed(const char *words, const char *name)
{
    size_t name_length = strlen(name);

    for (words += strspn(words, " "); *words; words += strspn(words, " ")) {
        size_t length = strcspn(words, " ");
        bool is_prefix = words[length - 1] == '*';

        if ((is_prefix || length == name_length) &&
            strncasecmp(words, name, is_prefix ? length - 1 : length) == 0)
            return true;
        words += length;
    }
    return false;
}

const char *request_header(const struct http_request *request, const char *name)
{
    for (size_t i = 0; i < request->header_count; i++)
        if (strcasecmp(request->headers[i].name, name) == 0)
            return request->headers[i].value;
    return NULL;
}

void header_list_add(struct header_list *list, const char *name, const char *value)
{
    list->items = array_grow(list->items, list->count, &list->capacity, sizeof(*list->items));
    list->items[list->count++] = (struct sigv4_header){xstrdup(name), xstrdup(value)};
}

const char *header_list_get(const struct header_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcasecmp(list->items[i].name, name) == 0)
            return list->items[i].value;
    return NULL;
}

void header_list_remove(struct header_list *list, const char *words)
{
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++) {
        if (word_listed(words, list->items[i].name)) {
            free((char *)list->items[i].name);
            free((char *)list->items[i].value);
        } else {
            list->items[kept++] = list->items[i];
        }
    }
    list->count = kept;
}

void header_list_done(struct header_list *list)
{
    header_list_remove(list, "*");
    free(list->items);
    *list = (struct header_list){0};
}
