#include "lib/clock.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

static int64_t read_clock_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t clock_wall_ms(void)
{
    return read_clock_ms(CLOCK_REALTIME);
}

int64_t clock_steady_ms(void)
{
    return read_clock_ms(CLOCK_BOOTTIME);
}

void clock_sleep_ms(int64_t duration_ms)
{
    struct timespec left = {.tv_sec = duration_ms / 1000, .tv_nsec = duration_ms % 1000 * 1000000};

    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

struct time_text time_format(int64_t epoch_ms)
{
    int millis = (int)((epoch_ms % 1000 + 1000) % 1000);
    time_t seconds = epoch_ms / 1000 - (epoch_ms % 1000 < 0);
    struct time_text out = {""};
    struct tm fields = {0};

    gmtime_r(&seconds, &fields);
    size_t length = strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%S", &fields);
    snprintf(out.text + length, sizeof(out.text) - length, ".%03dZ", millis);
    return out;
}

static bool take_char(const char **at, char wanted)
{
    if (toupper((unsigned char)**at) != wanted)
        return false;
    ++*at;
    return true;
}

static bool take_number(const char **at, int digits_min, int digits_max, int limit, int *ret_value)
{
    int value = 0;
    int digits = 0;

    for (; digits < digits_max && isdigit((unsigned char)**at); digits++, ++*at)
        value = value * 10 + (**at - '0');
    *ret_value = value;
    return digits >= digits_min && value <= limit;
}

static bool take_date(const char **at, int64_t *ret_seconds)
{
    /* Microseconds in 64 bits reach about 292,000 years. */
    enum {
        YEAR_MAX = 290000
    };
    bool negative = take_char(at, '-');
    int year = 0;
    int month = 0;
    int day = 0;

    if (!negative)
        take_char(at, '+');
    if (!take_number(at, 4, 6, YEAR_MAX, &year) || !take_char(at, '-') ||
        !take_number(at, 1, 2, 12, &month) || !take_char(at, '-') ||
        !take_number(at, 1, 2, 31, &day))
        return false;

    struct tm date = {
        .tm_year = (negative ? -year : year) - 1900, .tm_mon = month - 1, .tm_mday = day};
    *ret_seconds = timegm(&date);
    /* timegm() carries a day that does not exist into another month. */
    return date.tm_mon == month - 1 && date.tm_mday == day;
}

static bool take_time(const char **at, int64_t *ret_micros)
{
    int hour = 0;
    int minute = 0;
    int second = 0;
    int64_t fraction = 0;

    if (!take_number(at, 1, 2, 23, &hour) || !take_char(at, ':') ||
        !take_number(at, 2, 2, 59, &minute))
        return false;
    if (take_char(at, ':')) {
        if (!take_number(at, 2, 2, 59, &second))
            return false;
        if (take_char(at, '.')) {
            if (!isdigit((unsigned char)**at))
                return false;
            for (int64_t unit = US_PER_SECOND / 10; isdigit((unsigned char)**at); unit /= 10)
                fraction += unit * (*(*at)++ - '0');
        }
    }
    *ret_micros = (hour * 3600 + minute * 60 + second) * US_PER_SECOND + fraction;
    return true;
}

/* The zone is all that is left of the text. */
static bool parse_zone(const char *at, int *ret_offset_seconds)
{
    int hours = 0;
    int minutes = 0;

    take_char(&at, ' ');
    if (strcasecmp(at, "Z") == 0 || strcasecmp(at, "UTC") == 0)
        return true;
    bool west = take_char(&at, '-');
    if ((!west && !take_char(&at, '+')) || !take_number(&at, 2, 2, 23, &hours))
        return false;
    if ((take_char(&at, ':') || *at != '\0') && !take_number(&at, 2, 2, 59, &minutes))
        return false;
    *ret_offset_seconds = (west ? -60 : 60) * (hours * 60 + minutes);
    return *at == '\0';
}

bool time_parse(const char *text, struct parsed_time *ret_time)
{
    int64_t seconds = 0;
    int64_t micros = 0;
    int offset_seconds = 0;

    if (!take_date(&text, &seconds))
        return false;
    bool has_time = take_char(&text, 'T') || take_char(&text, ' ');
    if (has_time && !take_time(&text, &micros))
        return false;
    bool has_zone = *text != '\0';
    if (has_zone && (!has_time || !parse_zone(text, &offset_seconds)))
        return false;
    *ret_time = (struct parsed_time){
        .epoch_us = (seconds - offset_seconds) * US_PER_SECOND + micros,
        .has_time = has_time,
        .has_zone = has_zone,
    };
    return true;
}
