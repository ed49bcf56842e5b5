/* What the fuzz targets share. See docs/fuzzing.md. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "lib/error.h"
#include "lib/text.h"
#include "proto/scan.h"

/* Each target defines this. It returns whether the parser accepted the input, and aborts if the
 * parser broke a promise. */
bool fuzz_one(struct span input);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

static inline _Noreturn void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

/* A refusal is fit to send in JSON. Gives false, for fuzz_one() to return. */
static inline bool refused(const struct error *err, const struct error_kind *kind)
{
    REQUIRE(err->kind == kind);
    REQUIRE(err->message[0] != '\0' && utf8_valid(err->message, strlen(err->message)));
    return false;
}

/* Takes up to `length` bytes off the front. */
static inline struct span take_bytes(struct span *input, size_t length)
{
    struct span taken = {input->data, MIN(length, input->length)};

    input->data += taken.length;
    input->length -= taken.length;
    return taken;
}

/* Little-endian, of up to eight bytes. */
static inline uint64_t take_number(struct span *input, size_t length)
{
    struct span bytes = take_bytes(input, length);
    uint64_t number = 0;

    for (size_t i = 0; i < bytes.length; i++)
        number |= (uint64_t)(uint8_t)bytes.data[i] << (8 * i);
    return number;
}

/* Takes a line and its end, and gives the line. */
static inline struct span take_line(struct span *input)
{
    const char *end = memchr(input->data, '\n', input->length);
    struct span line = take_bytes(input, end ? (size_t)(end - input->data) : input->length);

    take_bytes(input, 1);
    return line;
}

/* The same as a string, which the caller frees. */
static inline char *take_text(struct span *input)
{
    struct span line = take_line(input);

    return xmemdup(line.data, line.length);
}
