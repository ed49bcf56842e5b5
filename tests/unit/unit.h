/* What every unit test program shares. Each defines add_tests(); main.c runs them. */
#pragma once

#include <check.h>
#include <string.h>

#include "lib/error.h"

void add_tests(TCase *tests);

/* `call` fills the `struct error` named `err` in the caller's scope. */
#define assert_ok(call)                                          \
    do {                                                         \
        if ((call) < 0)                                          \
            ck_abort_msg("%s failed: %s", #call, (err).message); \
    } while (0)

/* The call fails with `wanted_kind` and a message that contains `wanted_text`. */
#define assert_fails(call, wanted_kind, wanted_text)                                         \
    do {                                                                                     \
        ck_assert_msg((call) < 0, "%s succeeded", #call);                                    \
        ck_assert_msg(err.kind == (wanted_kind) && strstr(err.message, (wanted_text)),       \
                      "wanted %s with '%s', got %s: %s", (wanted_kind)->code, (wanted_text), \
                      err.kind->code, err.message);                                          \
    } while (0)
