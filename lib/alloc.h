/* Allocation and scope-bound cleanup. Every input is bounded before it is buffered, so running out
 * of memory is an operating fault: these abort rather than return NULL. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (1U << (n))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define PRINTF_LIKE(format_at, first_at) \
    __attribute__((format(printf, format_at, first_at), nonnull(format_at)))
#define UNUSED __attribute__((unused))

#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* Calls `function(&variable)` when the variable leaves scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

/* Defines `<destructor>p`, the CLEANUP form of a destructor that takes `type`. */
#define DEFINE_CLEANUP(type, destructor)                          \
    UNUSED static inline void destructor##p(__typeof__(type) *at) \
    {                                                             \
        destructor(*at);                                          \
    }

/* Moves a pointer out of a variable, leaving NULL. */
#define TAKE(pointer)                          \
    __extension__({                            \
        __typeof__(pointer) taken = (pointer); \
        (pointer) = NULL;                      \
        taken;                                 \
    })

static inline void freep(void *at)
{
    free(*(void **)at);
}

/* Has `handler` called before that abort. For a process that has one thread so far. */
void alloc_on_exhaustion(void (*handler)(void));

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));

/* NULL stays NULL. */
char *xstrdup(const char *text);
/* Copies exactly `length` bytes and adds a terminator. */
char *xmemdup(const void *data, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

/* Returns `array` with room for element number `count`, doubling *capacity as needed. */
void *array_grow(void *array, size_t count, size_t *capacity, size_t element_size)
    __attribute__((returns_nonnull));
