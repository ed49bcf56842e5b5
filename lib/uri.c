#include "lib/uri.h"

#include <ctype.h>
#include <string.h>

#include "lib/text.h"

void uri_encode(struct buf *out, const char *text, const char *keep)
{
    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr("-._~", *text) || strchr(keep, *text))
            buf_putc(out, *text);
        else
            buf_printf(out, "%%%02X", (unsigned char)*text);
    }
}

static char *decode(const char *text, size_t length, char plus_means)
{
    CLEANUP(freep) char *decoded = xmalloc(length + 1);
    size_t used = 0;

    for (size_t i = 0; i < length; i++) {
        int byte = text[i] == '+' ? plus_means : (unsigned char)text[i];
        if (byte == '%') {
            if (length - i < 3 || hex_digit(text[i + 1]) < 0 || hex_digit(text[i + 2]) < 0)
                return NULL;
            byte = hex_digit(text[i + 1]) * 16 + hex_digit(text[i + 2]);
            i += 2;
        }
        if (byte == 0)
            return NULL;
        decoded[used++] = (char)byte;
    }
    decoded[used] = '\0';
    return TAKE(decoded);
}

char *uri_decode(const char *text, size_t length)
{
    return decode(text, length, '+');
}

bool uri_query_parse(struct uri_query *query, const char *raw)
{
    for (raw += strspn(raw, "&"); *raw; raw += strspn(raw, "&")) {
        size_t length = strcspn(raw, "&");
        size_t name_length = strcspn(raw, "&=");
        size_t value_at = MIN(name_length + 1, length);
        CLEANUP(freep) char *name = decode(raw, name_length, ' ');
        CLEANUP(freep) char *value = decode(raw + value_at, length - value_at, ' ');

        if (!name || !value)
            return false;
        uri_query_add(query, name, value);
        raw += length;
    }
    return true;
}

void uri_query_add(struct uri_query *query, const char *name, const char *value)
{
    query->items = array_grow(query->items, query->count, &query->capacity, sizeof(*query->items));
    query->items[query->count++] = (struct uri_parameter){xstrdup(name), xstrdup(value)};
}

const char *uri_query_get(const struct uri_query *query, const char *name)
{
    for (size_t i = 0; i < query->count; i++)
        if (strcmp(query->items[i].name, name) == 0)
            return query->items[i].value;
    return NULL;
}

void uri_query_done(struct uri_query *query)
{
    for (size_t i = 0; i < query->count; i++) {
        free(query->items[i].name);
        free(query->items[i].value);
    }
    free(query->items);
    *query = (struct uri_query){0};
}
