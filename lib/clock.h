/* Units of time, clocks, and the spellings of a point in time. Everything is UTC. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SECONDS_PER_DAY INT64_C(86400)

#define MS_PER_SECOND INT64_C(1000)
#define MS_PER_MINUTE (60 * MS_PER_SECOND)
#define MS_PER_HOUR (60 * MS_PER_MINUTE)
#define MS_PER_DAY (24 * MS_PER_HOUR)
#define MS_PER_WEEK (7 * MS_PER_DAY)

#define US_PER_MS INT64_C(1000)
#define US_PER_SECOND (MS_PER_SECOND * US_PER_MS)
#define US_PER_MINUTE (MS_PER_MINUTE * US_PER_MS)
#define US_PER_DAY (MS_PER_DAY * US_PER_MS)

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND (MS_PER_SECOND * NS_PER_MS)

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
