/* Clocks, and the spellings of a point in time. Everything is UTC. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Milliseconds since the epoch. */
int64_t clock_wall_ms(void);
/* For deadlines and leases. It counts through a suspend of the machine. */
int64_t clock_steady_ms(void);
void clock_sleep_ms(int64_t duration_ms);

struct time_text {
    char text[40];
};

/* 2026-05-10T14:00:00.000Z */
struct time_text time_format(int64_t epoch_ms);

struct parsed_time {
    int64_t epoch_us; /* digits beyond microseconds are dropped */
    bool has_time;
    bool has_zone;
};

/* Reads `YYYY-MM-DD`, then optionally `T` or a space with `HH:MM[:SS[.fraction]]`, then optionally
 * a zone: `Z`, `UTC`, `+HH`, `+HHMM` or `+HH:MM`. A year may have a sign and up to six digits. */
bool time_parse(const char *text, struct parsed_time *ret_time);
