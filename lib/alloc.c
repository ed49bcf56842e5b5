#include "lib/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void (*on_exhaustion)(void);

void alloc_on_exhaustion(void (*handler)(void))
{
    on_exhaustion = handler;
}

static void *checked(void *memory)
{
    if (!memory) {
        if (on_exhaustion)
            on_exhaustion();
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

char *xstrdup(const char *text)
{
    return text ? xmemdup(text, strlen(text)) : NULL;
}

char *xmemdup(const void *data, size_t length)
{
    char *copy = xmalloc(length + 1);

    if (length > 0)
        memcpy(copy, data, length);
    copy[length] = '\0';
    return copy;
}

char *xasprintf(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void *array_grow(void *array, size_t count, size_t *capacity, size_t element_size)
{
    if (count < *capacity)
        return array;
    *capacity = MAX(count * 2, 8);
    return xreallocarray(array, *capacity, element_size);
}
