/* The times of the week, in UTC, at which something may start. */
#pragma once

#include <stdint.h>

#include "lib/error.h"

struct window_span {
    int64_t start_ms; /* from Monday 00:00 */
    int64_t length_ms;
};

/* `{0}` is always open. */
struct window {
    char *text;
    struct window_span *spans;
    size_t count;
};

/* Reads a list such as `Mon-Fri 22:00-06:00, Sat-Sun` into a `{0}` window, which needs
 * window_done() after a failure too. Hours that pass midnight belong to the day they start on. */
int window_parse(const char *text, struct window *window, struct error *err);
void window_done(struct window *window);

/* The first time from `epoch_ms` on at which it is open. */
int64_t window_next_open(const struct window *window, int64_t epoch_ms);
